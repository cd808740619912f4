// Prepares a dataset's rows for the filter, and compares them with centres.
#ifndef CK_CORE_LOCAL_ASSIGN_H
#define CK_CORE_LOCAL_ASSIGN_H

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/data/kmeans_args.h"
#include "core/data/span.h"
#include "core/local/dataset.h"
#include "core/math/prices.h"

// Allocates nothing until ck_prepare_rows(). Closing it frees everything, and returns `status`.
ck_prepared ck_prepared_open(ck_backend *backend);
ck_status ck_prepared_close(ck_prepared *prepared, ck_status status);

// Frees only the centres, until the next ck_prepare_centres().
void ck_free_prepared_centres(ck_prepared *prepared);

// Replaces data->prepared->rows. Call it whenever the values of data->matrix have changed.
ck_status ck_prepare_rows(const ck_dataset *data, ck_planned_fit fit);

// Replaces data->prepared->centres. `order` is NULL, or the centre for each position.
ck_status ck_prepare_centres(const ck_dataset *data, const double *centres, int32_t k,
                             const int32_t *order);

// Finds the nearest of k centres for each slot of the span.
ck_status ck_assign(const ck_dataset *data, ck_span span, const double *centres, int32_t k,
                    int32_t *nearest);

// Lists the pairs of a slot and a centre whose distance is below the slot's limit, and copies their
// count to the host. A count above the list's capacity means only that there are too many.
ck_status ck_range_search(const ck_dataset *data, ck_span span, const double *centres, int32_t k,
                          const double *limits, ck_pairs found, int64_t *count);

// The same for the pairs of math/prices.h.
ck_status ck_priced_search(const ck_dataset *data, ck_span span, const double *centres, int32_t k,
                           ck_priced_args args, int64_t *count);

#endif
