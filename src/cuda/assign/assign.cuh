// Assignment and range search: the nearest centre of each row, or all centres within its limit.
//
// A centre survives the filter if its score is within the row's limit (core/math/error_bound.h).
// Rows go through these kernels in batches, and pass from one to the next in lists
// (common/scratch.cuh) whose lengths the host never waits for:
//
//   top2      finds each row's best scores. A single survivor is the label. Up to four whose
//             positions are known become pairs of a row and a centre. A row that may have others
//             is ambiguous.
//   collect   repeats the product for the ambiguous rows, and makes a pair of every survivor.
//   recheck   computes the reference distance of each pair, and each row's minimum.
//   dense     computes the reference distances to all centres for the rows that overflowed: those
//             outside the range of half precision, those with so many survivors that this is
//             cheaper, and those whose pairs did not fit the list.
//   select    labels each row with the lowest centre at its minimum distance.
//
// Where the 8-bit filter pays (int8_policy.cuh), three more go first, and top2 gets only the rows
// that they give up:
//
//   previous  scores each row with its centre of an earlier pass, which gives the row a limit.
//   int8      lists the other centres that may be within that limit. A row with none is labelled.
//   rescore   scores those candidates in half precision, and labels the row or makes pairs.
//
// A range search is given its limits, so it treats every row as ambiguous, and has no top2 or
// select. With few centres, one kernel (small_k.cu) does the work of all but the dense one.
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
