// Converts centres and distances between the caller's form and a back end's.
#ifndef CK_CORE_LOCAL_CENTRES_H
#define CK_CORE_LOCAL_CENTRES_H

#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/local/dataset.h"

// Scales the rows to unit length, and lowers *zero_row to the first that is all zeros.
ck_status ck_normalise_rows(const ck_dataset *data, ck_matrix matrix, int32_t *zero_row);

// The error for a row or a centre that is all zeros, under cosine.
ck_status ck_fail_zero_vector(ck_error *error, ck_data_error kind, int64_t row);

// Copies centres from the caller's form (on the host, by column, unscaled) to the back end's (by
// row, times 2^shift).
ck_status ck_upload_centres(const ck_dataset *data, const double *host, int32_t k, bool normalise,
                            double *centres);

// Converts a reference distance to what users see: unsquared and unscaled, or under cosine an
// angle.
double ck_reported_distance(const ck_dataset *data, double distance);

#endif
