// The operations that read or rewrite each row once.
#ifndef CK_CUDA_UPDATE_ROWS_CUH
#define CK_CUDA_UPDATE_ROWS_CUH

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/data/kmeans_args.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/math/float_bits.h"

namespace ck {

// core/backend/backend.h says what these do.
ck_status column_ranges(ck_backend *backend, ck_matrix matrix, ck_span span, ck_range *ranges);
ck_status rescale(ck_backend *backend, ck_matrix matrix, ck_span span, int32_t shift);
ck_status normalise(ck_backend *backend, ck_matrix matrix, ck_span span, int32_t *zero_row);
ck_status gather(ck_backend *backend, ck_matrix matrix, ck_span span, double *to);
ck_status farthest(ck_backend *backend, ck_farthest_args args);

} // namespace ck

#endif
