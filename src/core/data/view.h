// Strided arrays: their shapes, their views and the loops that walk them. Nothing here reads a
// cell.
#ifndef CK_CORE_DATA_VIEW_H
#define CK_CORE_DATA_VIEW_H

#include "core/base/base.h"
#include "core/base/status.h"
#include "core/math/dtype.h"

CK_BEGIN_C

enum { CK_MAX_RANK = 8 };

// The limit on an array's cells and offsets, which keeps sizes in bytes far inside 64 bits.
#define CK_MAX_CELLS 0x1p48

// Cell (i, j, ...) is at data[i * stride[0] + j * stride[1] + ...]. Without `data`, every cell is
// `constant`.
typedef struct {
  void *data;
  double constant;
  ck_dtype type;
  int32_t rank;
  int64_t dim[CK_MAX_RANK];
  int64_t stride[CK_MAX_RANK];
} ck_view;

// In R's order, with the first index fastest.
ck_view ck_view_dense(void *data, ck_dtype type, int32_t rank, const int64_t *dim);
ck_view ck_view_matrix(void *data, ck_dtype type, int64_t rows, int64_t columns, bool by_row);
ck_view ck_view_constant(double value);

int64_t ck_view_count(const ck_view *view);
bool ck_view_is_dense(const ck_view *view);

// The addresses of the first byte that a view uses and of the one after its last.
typedef struct {
  uintptr_t begin;
  uintptr_t end;
} ck_extent;

ck_extent ck_view_extent(const ck_view *view);

// True if the views share a byte, and possibly true if they do not. Views that interleave, as two
// rows of one matrix do, are known not to overlap if the same pattern repeats along an axis.
bool ck_views_overlap(const ck_view *a, const ck_view *b);

// Fails for a shape or strides that are too large to compute with, or a misaligned address.
ck_status ck_view_check(const ck_view *view, ck_error *error);

// Fails unless the strides show that no two cells share an address.
ck_status ck_view_check_writable(const ck_view *view, ck_error *error);

ck_view ck_view_permute(const ck_view *view, const int32_t *order);
ck_view ck_view_transpose(const ck_view *matrix);

// Keeps `count` indices of one axis: first, first + step, and so on.
ck_view ck_view_slice(const ck_view *view, int32_t axis, int64_t first, int64_t count,
                      int64_t step);

// Gives the same cells the rank and extents that `shaped` has on entry. Returns false if no strides
// can express that.
bool ck_view_reshape(const ck_view *view, ck_view *shaped);

// The offset of the cell that comes at `position` in R's order.
CK_SHARED int64_t ck_view_offset(const ck_view *view, int64_t position) {
  int64_t offset = 0;
  CK_ROLLED
  for (int32_t axis = 0; axis + 1 < view->rank; axis++) {
    offset += position % view->dim[axis] * view->stride[axis];
    position /= view->dim[axis];
  }
  return offset + position * view->stride[view->rank - 1];
}

// The dense shape to which both broadcast: missing axes have extent 1, and an extent of 1 repeats.
ck_status ck_broadcast_shape(const ck_view *a, const ck_view *b, ck_view *shape, ck_error *error);
ck_status ck_broadcast_to(const ck_view *view, const ck_view *shape, ck_view *broadcast,
                          ck_error *error);

// A loop over the cells of up to three views of one shape. Its rank is at least 1.
enum { CK_LOOP_VIEWS = 3 };

typedef struct {
  int64_t count;
  int32_t rank;
  int64_t dim[CK_MAX_RANK];
  int64_t stride[CK_LOOP_VIEWS][CK_MAX_RANK];
} ck_loop;

// Orders the axes by the first view's strides, and merges those that are contiguous in all views.
ck_loop ck_loop_over(const ck_view *views, int32_t count);

// Each view's offset at one step of the loop.
CK_SHARED void ck_loop_offsets(const ck_loop *loop, int64_t step, int64_t *offsets) {
  for (int v = 0; v < CK_LOOP_VIEWS; v++)
    offsets[v] = 0;
  CK_ROLLED
  for (int32_t axis = 0; axis < loop->rank; axis++) {
    const int64_t rest = axis + 1 < loop->rank ? step / loop->dim[axis] : 0;
    for (int v = 0; v < CK_LOOP_VIEWS; v++)
      offsets[v] += (step - rest * loop->dim[axis]) * loop->stride[v][axis];
    step = rest;
  }
}

CK_END_C

#endif
