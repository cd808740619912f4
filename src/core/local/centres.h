// Converts centres and distances between the caller's form and a back end's.
#ifndef CK_CORE_LOCAL_CENTRES_H
#define CK_CORE_LOCAL_CENTRES_H

#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/local/dataset.h"

// Lowers *zero_row to the first row that has no direction.
ck_status ck_normalise_rows(const ck_dataset *data, ck_matrix matrix, int32_t *zero_row);

ck_status ck_fail_zero_vector(ck_error *error, ck_data_error kind, int64_t row);

// Copies centres from the caller's form, by column and unscaled, to the back end's.
ck_status ck_upload_centres(const ck_dataset *data, const double *host, int32_t k, bool normalise,
                            double *centres);

// The distance that users see, from a reference distance.
double ck_reported_distance(const ck_dataset *data, double distance);

#endif
