// Makes views of arrays, gives out their addresses, and wraps the memory of other code as arrays.
#include "r/array/views.h"

#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/view.h"
#include "cuda/gpu.h"
#include "r/array/buffers.h"
#include "r/array/handles.h"
#include "r/conditions.h"
#include "r/lists.h"
#include "r/r_api.h"

SEXP ckr_array_layout(SEXP x) {
  const ckr_array array = ckr_array_of(x);
  const ck_view *view = &array.layout->view;
  const char *names[] = {"type", "dim", "strides", "contiguous", "view", "gpu", ""};
  SEXP layout = PROTECT(Rf_mkNamed(VECSXP, names));
  ckr_set(layout, "type", Rf_mkString(ckr_type_names[view->type]));
  ckr_set(layout, "dim", ckr_numbers(view->dim, view->rank));
  ckr_set(layout, "strides", ckr_numbers(view->stride, view->rank));
  ckr_set(layout, "contiguous", Rf_ScalarLogical(ck_view_is_dense(view)));
  ckr_set(layout, "view", Rf_ScalarLogical(array.layout->is_view));
  ckr_set(layout, "gpu", Rf_ScalarInteger(array.buffer->gpu));
  UNPROTECT(1);
  return layout;
}

// R code computes a view from the object's slots, which a user can overwrite, so the result is
// checked against the native layout.
static void require_intact(bool intact) {
  ck_error error = {0};
  if (!intact)
    ckr_check(ck_fail(&error, CK_ERROR_ARGUMENT, "The slots of this gpu_array have been altered."),
              &error);
}

SEXP ckr_array_permute(SEXP x, SEXP order) {
  const ckr_array array = ckr_array_of(x);
  int32_t axes[CK_MAX_RANK] = {0};
  require_intact(Rf_length(order) == array.layout->view.rank);
  for (int32_t axis = 0; axis < array.layout->view.rank; axis++)
    axes[axis] = INTEGER_ELT(order, axis) - 1;
  const ck_view view = ck_view_permute(&array.layout->view, axes);
  return ckr_wrap(array.owner, &view, true);
}

// `first`, `count` and `step` each have a double for every dimension. `first` counts from 1.
SEXP ckr_array_slice(SEXP x, SEXP first, SEXP count, SEXP step) {
  const ckr_array array = ckr_array_of(x);
  ck_view view = array.layout->view;
  require_intact(Rf_length(count) == view.rank);
  for (int32_t axis = 0; axis < view.rank; axis++) {
    const int64_t from = (int64_t)REAL_ELT(first, axis) - 1;
    const int64_t extent = (int64_t)REAL_ELT(count, axis);
    const int64_t by = (int64_t)REAL_ELT(step, axis);
    require_intact(extent == 0 || ck_max(from, from + (extent - 1) * by) < view.dim[axis]);
    view = ck_view_slice(&view, axis, from, extent, by);
  }
  return ckr_wrap(array.owner, &view, true);
}

// Returns NULL if no strides give this shape, so that the cells would have to be copied.
SEXP ckr_array_reshape(SEXP x, SEXP dim) {
  const ckr_array array = ckr_array_of(x);
  ck_view view = ckr_read_shape(dim);
  require_intact(ck_view_count(&view) == ck_view_count(&array.layout->view));
  return ck_view_reshape(&array.layout->view, &view)
             ? ckr_wrap(array.owner, &view, array.layout->is_view)
             : R_NilValue;
}

SEXP ckr_array_pointer(SEXP x) {
  const ckr_array array = ckr_array_of(x);
  ck_error error = {0};
  if (array.buffer->gpu > 0)
    ckr_check(ck_gpu_synchronize(array.buffer->gpu - 1, &error), &error);
  array.buffer->shared = true;
  return R_MakeExternalPtr(array.layout->view.data, R_NilValue, array.owner);
}

SEXP ckr_array_overlap(SEXP a, SEXP b) {
  const ckr_array first = ckr_array_of(a);
  return Rf_ScalarLogical(ck_views_overlap(&first.layout->view, &ckr_array_of(b).layout->view));
}

// Finds the place of a view's memory, and checks that the view lies inside one allocation. `buffer`
// becomes NULL if that memory is not the package's.
static ck_status locate(const ck_view *view, int32_t *gpu, ckr_buffer **buffer, ck_error *error) {
  CK_TRY(ck_view_check(view, error));
  ck_extent allocation = {0, 0};
  *buffer = ckr_buffer_holding(view->data);
  if (*buffer == NULL) {
    CK_TRY(ck_gpu_locate(view->data, gpu, &allocation, error));
    ++*gpu;
  } else {
    *gpu = (*buffer)->gpu;
    allocation.begin = (uintptr_t)(*buffer)->data;
    allocation.end = allocation.begin + (uintptr_t)(*buffer)->bytes;
  }
  const uintptr_t start = (uintptr_t)view->data;
  const ck_extent used = ck_view_extent(view);
  if (start - used.begin <= start - allocation.begin && used.end - start <= allocation.end - start)
    return CK_OK;
  return ck_fail(error, CK_ERROR_ARGUMENT,
                 "The array does not fit its allocation: it uses %.0f bytes before the pointer and "
                 "%.0f from it on, and the allocation has %.0f and %.0f.",
                 (double)(start - used.begin), (double)(used.end - start),
                 (double)(start - allocation.begin), (double)(allocation.end - start));
}

SEXP ckr_borrow(const ck_view *view, bool located, SEXP kept) {
  PROTECT(kept);
  int32_t gpu = 0;
  ckr_buffer *buffer = NULL;
  ck_error error = {0};
  if (located)
    ckr_check(locate(view, &gpu, &buffer, &error), &error);
  SEXP new_owner = ckr_owner(buffer, kept);
  if (buffer == NULL) {
    buffer = R_ExternalPtrAddr(new_owner);
    buffer->data = view->data;
    buffer->gpu = gpu;
    buffer->borrowed = true;
  }
  buffer->shared = true;
  UNPROTECT(1);
  return ckr_wrap(new_owner, view, true);
}

// `pointer` is an external pointer, or an address as a double.
SEXP ckr_array_borrow(SEXP pointer, SEXP dim, SEXP strides, SEXP type, SEXP owner) {
  ck_view view = ckr_read_shape(dim);
  view.type = ckr_read_dtype(type);
  if (Rf_isReal(pointer))
    // NOLINTNEXTLINE(performance-no-int-to-ptr): Python's libraries give addresses as numbers.
    view.data = (void *)(uintptr_t)Rf_asReal(pointer);
  else
    view.data = R_ExternalPtrAddr(pointer);
  for (int32_t axis = 0; axis < Rf_length(strides); axis++)
    view.stride[axis] = (int64_t)REAL_ELT(strides, axis);
  return ckr_borrow(&view, true, Rf_list2(pointer, owner));
}
