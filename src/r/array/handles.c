// The R object of an array. Its `handle` slot is an ALTREP vector, because R then asks for the
// array's values when it serialises one (serialise.c). A handle's two data fields hold the buffer's
// owner and the layout. In a handle that was unserialised and not yet used, they hold the stored
// form and NULL.
#include "r/array/handles.h"

#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/view.h"
#include "core/math/dtype.h"
#include "r/array/buffers.h"
#include "r/callback.h"
#include "r/conditions.h"
#include "r/lists.h"
#include "r/r_api.h"

#include <R_ext/Altrep.h>

const char *const ckr_type_names[] = {"double", "single", "half", "integer", "logical", NULL};

static R_altrep_class_t handle_class;

// Cached, since looking them up would be a noticeable share of a tiny operation.
static SEXP handle_symbol, shape_symbol, labels_symbol;

ck_dtype ckr_read_dtype(SEXP name) {
  return (ck_dtype)ckr_choice(name, ckr_type_names);
}

ck_view ckr_read_shape(SEXP dim) {
  const int32_t rank = Rf_length(dim);
  ck_error error = {0};
  if (rank < 1 || rank > CK_MAX_RANK)
    ckr_check(ck_fail(&error, CK_ERROR_ARGUMENT, "A gpu_array has 1 to %d dimensions, not %d.",
                      CK_MAX_RANK, rank),
              &error);
  const double *given = REAL_RO(PROTECT(Rf_coerceVector(dim, REALSXP)));
  int64_t extents[CK_MAX_RANK] = {0};
  for (int32_t axis = 0; axis < rank; axis++)
    extents[axis] = given[axis] >= 0 ? (int64_t)fmin(given[axis], 0x1p62) : -1;
  UNPROTECT(1);
  const ck_view shape = ck_view_dense(NULL, CK_DTYPE_DOUBLE, rank, extents);
  ckr_check(ck_view_check(&shape, &error), &error);
  return shape;
}

static SEXP handle_of(SEXP x) {
  return Rf_getAttrib(x, handle_symbol);
}

static void set_slot(SEXP x, SEXP name, SEXP value) {
  Rf_setAttrib(x, name, PROTECT(value));
  UNPROTECT(1);
}

static SEXP prototype_of(ck_dtype type) {
  static SEXP prototypes[CK_DTYPES];
  if (prototypes[type] == NULL) {
    SEXP prototype =
        PROTECT(ckr_call("array_prototype", Rf_list1(Rf_mkString(ckr_type_names[type]))));
    R_PreserveObject(prototype);
    prototypes[type] = prototype;
    UNPROTECT(1);
  }
  return prototypes[type];
}

SEXP ckr_wrap(SEXP owner, const ck_view *view, bool is_view) {
  PROTECT(owner);
  SEXP x = PROTECT(Rf_shallow_duplicate(prototype_of(view->type)));
  SEXP layout = PROTECT(Rf_allocVector(RAWSXP, sizeof(ckr_layout)));
  *(ckr_layout *)RAW(layout) = (ckr_layout){*view, is_view};
  set_slot(x, handle_symbol, R_new_altrep(handle_class, owner, layout));
  set_slot(x, shape_symbol, ckr_numbers(view->dim, view->rank));
  UNPROTECT(3);
  return x;
}

SEXP ckr_unallocated_array(const ck_view *shape, ck_dtype type, int32_t gpu) {
  const ck_view view = ck_view_dense(NULL, type, shape->rank, shape->dim);
  ck_error error = {0};
  ckr_check(ck_view_check(&view, &error), &error);
  const int64_t bytes = ck_max(ck_view_count(&view), 1) * ck_dtype_size(type);
  ckr_collect_before_alloc(gpu, bytes);
  SEXP owner = ckr_owner(NULL, R_NilValue);
  ckr_buffer *buffer = R_ExternalPtrAddr(owner);
  buffer->gpu = gpu;
  buffer->bytes = bytes;
  return ckr_wrap(owner, &view, false);
}

bool ckr_is_array(SEXP x) {
  return TYPEOF(x) == S4SXP && Rf_inherits(x, "gpu_array");
}

bool ckr_is_plain_array(SEXP x) {
  return ckr_is_array(x) && Rf_length(Rf_getAttrib(x, labels_symbol)) == 0;
}

bool ckr_read_handle(SEXP handle, ckr_array *array) {
  SEXP owner = R_altrep_data1(handle);
  *array = (ckr_array){(ckr_layout *)RAW(R_altrep_data2(handle)), R_ExternalPtrAddr(owner), owner};
  return array->buffer != NULL && (array->buffer->data != NULL || array->layout->view.data == NULL);
}

ck_status ckr_find_array(SEXP x, ckr_array *array, ck_error *error) {
  SEXP handle = handle_of(x);
  if (!ALTREP(handle) || !R_altrep_inherits(handle, handle_class))
    return ck_fail(error, CK_ERROR_ARGUMENT,
                   "This is not a gpu_array with values. Make one with gpu_array(), and save it in "
                   "serialisation version 3, R's default: version 2 drops the values.");
  if (Rf_isNull(R_altrep_data2(handle))) {
    SEXP restored = PROTECT(ckr_call("restore_array", Rf_list1(R_altrep_data1(handle))));
    if (!ckr_is_array(restored)) {
      const ck_status status = ckr_read_condition(restored, error);
      UNPROTECT(1);
      return status;
    }
    R_set_altrep_data1(handle, R_altrep_data1(handle_of(restored)));
    R_set_altrep_data2(handle, R_altrep_data2(handle_of(restored)));
    UNPROTECT(1);
  }
  if (ckr_read_handle(handle, array))
    return CK_OK;
  return ck_fail(error, CK_ERROR_NO_DEVICE,
                 "The array's memory was freed by gpu_shutdown(). Make the array again.");
}

ckr_array ckr_array_of(SEXP x) {
  ckr_array array = {0};
  ck_error error = {0};
  ckr_check(ckr_find_array(x, &array, &error), &error);
  return array;
}

// As a vector, a handle holds its own address, so that identical() tells two arrays apart.
static R_xlen_t handle_length(SEXP handle) {
  (void)handle;
  return sizeof(uintptr_t);
}

static void *handle_bytes(SEXP handle, Rboolean writable) {
  static uintptr_t addresses[16]; // a comparison holds two at once
  static unsigned next;
  (void)writable;
  uintptr_t *address = &addresses[next++ % 16];
  *address = (uintptr_t)handle;
  return address;
}

static SEXP same_handle(SEXP handle, Rboolean deep) {
  (void)deep;
  return handle;
}

void ckr_register_handles(DllInfo *library) {
  handle_symbol = Rf_install("handle");
  shape_symbol = Rf_install("shape");
  labels_symbol = Rf_install("labels");
  handle_class = R_make_altraw_class("gpu_array_handle", "cudakmeans", library);
  R_set_altrep_Length_method(handle_class, handle_length);
  R_set_altvec_Dataptr_method(handle_class, handle_bytes);
  R_set_altrep_Duplicate_method(handle_class, same_handle);
}

R_altrep_class_t ckr_handle_class(void) {
  return handle_class;
}
