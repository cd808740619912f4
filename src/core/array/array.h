// Core's entry points for arrays, whose views lie in the back end's memory. Operands may have any
// type and strides, and may overlap the result. Scratch memory lasts as long as the scope. All of
// it is allocated before the result is written, so a call that ran out of memory can be repeated.
//
// A long operation polls the back end's hooks. If it is interrupted, its result is partly written.
#ifndef CK_CORE_ARRAY_ARRAY_H
#define CK_CORE_ARRAY_ARRAY_H

#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/view.h"
#include "core/math/dtype.h"
#include "core/math/operators.h"

CK_BEGIN_C

// Smaller requests are not checked, since asking the system would be a large share of their time.
enum { CK_LEAST_CHECKED_BYTES = 1 << 26 };

// Fails if the back end's memory is the host's, and less than `bytes` of it is free. An allocation
// would not tell: the system may grant it, and end the process when the memory is touched.
ck_status ck_array_require_memory(ck_backend *backend, int64_t bytes);

// Returns when all earlier operations have finished, or on an interrupt.
ck_status ck_array_wait(ck_backend *backend);

// Allocate a dense array of the same shape in the scope. The second also copies the cells.
ck_status ck_array_scratch(ck_scope *scope, const ck_view *like, ck_dtype type, ck_view *scratch);
ck_status ck_array_dense_copy(ck_scope *scope, const ck_view *view, ck_dtype type, ck_view *copy);

// The operands are broadcast to the shape of `out`.
ck_status ck_array_map(ck_scope *scope, ck_operator op, const ck_view *a, const ck_view *b,
                       const ck_view *out);
ck_status ck_array_copy(ck_scope *scope, const ck_view *from, const ck_view *to);

// Between a view and the host's dense array of the same shape.
ck_status ck_array_upload(ck_scope *scope, const void *host, ck_dtype host_type, const ck_view *to);
ck_status ck_array_download(ck_scope *scope, const ck_view *from, ck_dtype host_type, void *host);

// Fills a dense view with zeros.
ck_status ck_array_clear(ck_backend *backend, const ck_view *view);

// Folds the axes in which the dense `out` has extent 1.
ck_status ck_array_reduce(ck_scope *scope, ck_operator op, bool skip_na, const ck_view *in,
                          const ck_view *out);

// A selection of cells from the view `whole`. `shape` has that view's data and the selection's
// extents. Each axis has a list of offsets on the host, or NULL to follow the stride in `shape`.
typedef struct {
  ck_view shape;
  const int64_t *lists[CK_MAX_RANK];
  const ck_view *whole;
} ck_selection;

// `out` is new memory of the selection's shape.
ck_status ck_array_gather(ck_scope *scope, const ck_selection *from, const ck_view *out);

// `value` is broadcast. No list may name an offset twice.
ck_status ck_array_scatter(ck_scope *scope, const ck_view *value, const ck_selection *to);

// Some cells of `whole`, named by positions in the back end's memory, as ck_gather_args describes
// them. `shape` has the selection's extents, and one axis if the positions are among all cells. An
// axis without positions is taken whole.
typedef struct {
  const ck_view *whole;
  ck_view shape;
  const double *positions[CK_MAX_RANK];
  bool repeats; // whether an axis may have a position twice
} ck_subscripts;

// As ck_array_gather() and ck_array_scatter(). A cell that is named twice gets the last value.
ck_status ck_array_read_at(ck_scope *scope, const ck_subscripts *from, const ck_view *out);
ck_status ck_array_write_at(ck_scope *scope, const ck_view *value, const ck_subscripts *to);

// Fills `positions` as ck_select_args describes it. Both views are dense.
ck_status ck_array_select(ck_backend *backend, const ck_view *mask, const ck_view *positions);

CK_END_C

#endif
