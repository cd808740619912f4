// The R object of an array, and how to get from it to its layout and its buffer.
#ifndef CK_R_ARRAY_HANDLES_H
#define CK_R_ARRAY_HANDLES_H

#include "core/base/status.h"
#include "core/data/view.h"
#include "core/math/dtype.h"
#include "r/array/buffers.h"
#include "r/r_api.h"

#include <R_ext/Altrep.h>
#include <R_ext/Rdynload.h>

typedef struct {
  ck_view view;
  bool is_view;
} ckr_layout;

// What an R array points to. It is valid while the R object is protected.
typedef struct {
  ckr_layout *layout;
  ckr_buffer *buffer;
  SEXP owner;
} ckr_array;

// R's name for each ck_dtype, followed by NULL.
extern const char *const ckr_type_names[];

void ckr_register_handles(DllInfo *library);
bool ckr_is_array(SEXP x);
bool ckr_is_plain_array(SEXP x); // an array without names or dimnames

// Fails if `x` has no values. An array that was read from a file is uploaded here, on first use.
ck_status ckr_find_array(SEXP x, ckr_array *array, ck_error *error);

// As ckr_find_array(), but raises the failure.
ckr_array ckr_array_of(SEXP x);

// A new R array for some cells of the buffer of `owner`.
SEXP ckr_wrap(SEXP owner, const ck_view *view, bool is_view);

// A dense array without memory yet. The first operation on it allocates that.
SEXP ckr_unallocated_array(const ck_view *shape, ck_dtype type, int32_t gpu);

ck_dtype ckr_read_dtype(SEXP name);
ck_view ckr_read_shape(SEXP dim);

// For serialise.c:

R_altrep_class_t ckr_handle_class(void);

// Returns whether the array has memory, or is new and about to get it. The handle must not be one
// that holds a stored form.
bool ckr_read_handle(SEXP handle, ckr_array *array);

#endif
