// The stages of a search over one span, which hand rows to each other through `Lists`.
//
//   screen    finds each row's best scores. One survivor is the label, and up to four known ones
//             become pairs. A row that may have more is in doubt.
//   collect   runs the product again for the rows in doubt, and makes a pair of every survivor.
//   recheck   takes the reference distance of each pair.
//   dense     takes all reference distances of the crowded rows: those outside half's range, those
//             with so many survivors that this is cheaper, and those whose pairs found no room.
//   pick      gives each row the lowest centre at its least distance.
//
// Among few centres, one kernel (few.cu) does the work of all but the dense one.
#ifndef CK_CUDA_ASSIGN_ASSIGN_CUH
#define CK_CUDA_ASSIGN_ASSIGN_CUH

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/data/kmeans_args.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/math/yinyang.h"

namespace ck {

// core/backend/backend.h says what these do.
int64_t block_rows(const ck_backend *backend, const ck_matrix *matrix, int32_t k);
ck_status assign(ck_backend *backend, const ck_prepared_rows *rows,
                 const ck_prepared_centres *centres, ck_span span, int32_t *nearest);
ck_status assign_yinyang(ck_backend *backend, const ck_prepared_rows *rows,
                         const ck_prepared_centres *centres, ck_span span, ck_yinyang_bounds bounds,
                         int32_t *nearest);
ck_status range_search(ck_backend *backend, const ck_prepared_rows *rows,
                       const ck_prepared_centres *centres, ck_span span, const double *limits,
                       ck_pairs found);

} // namespace ck

#endif
