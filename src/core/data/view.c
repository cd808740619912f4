// The arithmetic of shapes and strides.
#include "core/data/view.h"

#include "core/base/base.h"
#include "core/base/status.h"
#include "core/math/dtype.h"

#include <stdlib.h>

ck_view ck_view_dense(void *data, ck_dtype type, int32_t rank, const int64_t *dim) {
  ck_view view = {.data = data, .type = type, .rank = rank};
  uint64_t stride = 1; // wraps for a shape that ck_view_check refuses
  for (int32_t axis = 0; axis < rank; axis++) {
    view.dim[axis] = dim[axis];
    view.stride[axis] = (int64_t)stride;
    stride *= (uint64_t)ck_max(dim[axis], 1);
  }
  return view;
}

ck_view ck_view_matrix(void *data, ck_dtype type, int64_t rows, int64_t columns, bool by_row) {
  return (ck_view){.data = data,
                   .type = type,
                   .rank = 2,
                   .dim = {rows, columns},
                   .stride = {by_row ? columns : 1, by_row ? 1 : rows}};
}

ck_view ck_view_constant(double value) {
  return (ck_view){.constant = value, .rank = 1, .dim = {1}};
}

int64_t ck_view_count(const ck_view *view) {
  int64_t count = 1;
  for (int32_t axis = 0; axis < view->rank; axis++)
    count *= view->dim[axis];
  return count;
}

bool ck_view_is_dense(const ck_view *view) {
  int64_t stride = 1;
  bool dense = true;
  for (int32_t axis = 0; axis < view->rank; axis++) {
    dense = dense && (view->dim[axis] == 1 || view->stride[axis] == stride);
    stride *= view->dim[axis];
  }
  return dense || stride == 0;
}

ck_extent ck_view_extent(const ck_view *view) {
  const uintptr_t start = (uintptr_t)view->data;
  if (view->data == NULL || ck_view_count(view) == 0)
    return (ck_extent){start, start};
  const int64_t size = ck_dtype_size(view->type);
  ck_extent extent = {start, start + (uintptr_t)size};
  for (int32_t axis = 0; axis < view->rank; axis++) {
    const int64_t distance = (view->dim[axis] - 1) * view->stride[axis] * size;
    *(distance < 0 ? &extent.begin : &extent.end) += (uintptr_t)distance;
  }
  return extent;
}

// The bytes that a view uses, if addresses a multiple of `period` apart count as one.
static ck_extent extent_within(const ck_view *view, int64_t period) {
  ck_view folded = *view;
  for (int32_t axis = 0; axis < view->rank; axis++)
    if (view->dim[axis] > 1 && view->stride[axis] * ck_dtype_size(view->type) % period == 0)
      folded.dim[axis] = 1;
  return ck_view_extent(&folded);
}

// Whether, along some axis of `a`, the two views use disjoint ranges of bytes within every stride.
static bool interleaves(const ck_view *a, const ck_view *b) {
  for (int32_t axis = 0; axis < a->rank; axis++) {
    if (a->dim[axis] < 2 || a->stride[axis] == 0)
      continue;
    const uintptr_t period = (uintptr_t)(llabs(a->stride[axis]) * ck_dtype_size(a->type));
    const ck_extent first = extent_within(a, (int64_t)period);
    const ck_extent second = extent_within(b, (int64_t)period);
    const uintptr_t gap = (second.begin % period + period - first.begin % period) % period;
    if (first.end - first.begin <= gap && second.end - second.begin <= period - gap)
      return true;
  }
  return false;
}

bool ck_views_overlap(const ck_view *a, const ck_view *b) {
  const ck_extent first = ck_view_extent(a);
  const ck_extent second = ck_view_extent(b);
  return first.begin < second.end && second.begin < first.end && !interleaves(a, b) &&
         !interleaves(b, a);
}

ck_status ck_view_check(const ck_view *view, ck_error *error) {
  double cells = 1;
  double distance = 0;
  for (int32_t axis = 0; axis < view->rank; axis++) {
    if (view->dim[axis] < 0)
      return ck_fail(error, CK_ERROR_ARGUMENT, "Extent %d of an array is negative.", axis + 1);
    cells *= (double)ck_max(view->dim[axis], 1);
    distance += (double)ck_max(view->dim[axis] - 1, 0) * fabs((double)view->stride[axis]);
  }
  if (cells > CK_MAX_CELLS || distance > CK_MAX_CELLS)
    return ck_fail(error, CK_ERROR_ARGUMENT, "An array cannot span %.3g cells: the limit is 2^48.",
                   cells > CK_MAX_CELLS ? cells : distance);
  if ((uintptr_t)view->data % (uintptr_t)ck_dtype_size(view->type) != 0)
    return ck_fail(error, CK_ERROR_ARGUMENT, "The address is not a multiple of a cell's %d bytes.",
                   (int)ck_dtype_size(view->type));
  return CK_OK;
}

ck_status ck_view_check_writable(const ck_view *view, ck_error *error) {
  const ck_loop loop = ck_loop_over(view, 1);
  int64_t distance = 0;
  for (int32_t axis = 0; loop.count > 1 && axis < loop.rank; axis++) {
    if (llabs(loop.stride[0][axis]) <= distance)
      return ck_fail(
          error, CK_ERROR_ARGUMENT,
          "The strides of the array to write to let its cells overlap. Write to a copy.");
    distance += (loop.dim[axis] - 1) * llabs(loop.stride[0][axis]);
  }
  return CK_OK;
}

ck_view ck_view_permute(const ck_view *view, const int32_t *order) {
  ck_view permuted = *view;
  for (int32_t axis = 0; axis < view->rank; axis++) {
    permuted.dim[axis] = view->dim[order[axis]];
    permuted.stride[axis] = view->stride[order[axis]];
  }
  return permuted;
}

ck_view ck_view_transpose(const ck_view *matrix) {
  return ck_view_permute(matrix, (const int32_t[CK_MAX_RANK]){1, 0});
}

ck_view ck_view_slice(const ck_view *view, int32_t axis, int64_t first, int64_t count,
                      int64_t step) {
  ck_view slice = *view;
  slice.dim[axis] = count;
  slice.stride[axis] *= count > 1 ? step : 1;
  if (ck_view_count(&slice) > 0)
    slice.data = (char *)view->data + first * view->stride[axis] * ck_dtype_size(view->type);
  return slice;
}

// Each new axis must fit into a run of old axes that are contiguous in memory.
bool ck_view_reshape(const ck_view *view, ck_view *shaped) {
  *shaped = ck_view_dense(view->data, view->type, shaped->rank, shaped->dim);
  if (ck_view_is_dense(view))
    return true;
  int32_t next = 0;
  int64_t left = 1;
  int64_t stride = 1;
  for (int32_t axis = 0; axis < shaped->rank; axis++) {
    for (; left % shaped->dim[axis] != 0; left *= view->dim[next++]) {
      if (left == 1)
        stride = view->stride[next];
      else if (view->dim[next] > 1 && view->stride[next] != stride * left)
        return false;
    }
    shaped->stride[axis] = stride;
    stride *= shaped->dim[axis];
    left /= shaped->dim[axis];
  }
  return true;
}

static int64_t extent_of(const ck_view *view, int32_t axis) {
  return axis < view->rank ? view->dim[axis] : 1;
}

static ck_status unconformable(int32_t axis, int64_t a, int64_t b, ck_error *error) {
  return ck_fail(error, CK_ERROR_ARGUMENT,
                 "The arrays do not conform: dimension %d has the extents %.0f and %.0f. Only an "
                 "operand's extent of 1 is repeated.",
                 axis + 1, (double)a, (double)b);
}

ck_status ck_broadcast_shape(const ck_view *a, const ck_view *b, ck_view *shape, ck_error *error) {
  const int32_t rank = (int32_t)ck_max(a->rank, b->rank);
  int64_t dim[CK_MAX_RANK] = {0};
  for (int32_t axis = 0; axis < rank; axis++) {
    const int64_t first = extent_of(a, axis);
    const int64_t second = extent_of(b, axis);
    if (first != second && first != 1 && second != 1)
      return unconformable(axis, first, second, error);
    dim[axis] = first == 1 ? second : first;
  }
  *shape = ck_view_dense(NULL, a->type, rank, dim);
  return ck_view_check(shape, error);
}

ck_status ck_broadcast_to(const ck_view *view, const ck_view *shape, ck_view *broadcast,
                          ck_error *error) {
  *broadcast = *view;
  broadcast->rank = shape->rank;
  for (int32_t axis = 0; axis < ck_max(view->rank, shape->rank); axis++) {
    const int64_t extent = extent_of(view, axis);
    broadcast->dim[axis] = extent_of(shape, axis);
    if (extent == 1)
      broadcast->stride[axis] = 0;
    else if (extent != broadcast->dim[axis])
      return unconformable(axis, broadcast->dim[axis], extent, error);
  }
  return CK_OK;
}

ck_loop ck_loop_over(const ck_view *views, int32_t count) {
  int32_t order[CK_MAX_RANK] = {0};
  int32_t axes = 0;
  for (int32_t axis = 0; axis < views->rank; axis++) {
    if (views->dim[axis] == 1)
      continue;
    int32_t at = axes++;
    for (; at > 0 && llabs(views->stride[order[at - 1]]) > llabs(views->stride[axis]); at--)
      order[at] = order[at - 1];
    order[at] = axis;
  }
  ck_loop loop = {.count = ck_view_count(views), .dim = {1}};
  for (int32_t i = 0; i < axes; i++) {
    const int32_t last = loop.rank - 1;
    bool joins = last >= 0;
    for (int32_t v = 0; joins && v < count; v++)
      joins = views[v].stride[order[i]] == loop.stride[v][last] * loop.dim[last];
    if (joins) {
      loop.dim[last] *= views->dim[order[i]];
      continue;
    }
    for (int32_t v = 0; v < count; v++)
      loop.stride[v][loop.rank] = views[v].stride[order[i]];
    loop.dim[loop.rank++] = views->dim[order[i]];
  }
  loop.rank = (int32_t)ck_max(loop.rank, 1);
  return loop;
}
