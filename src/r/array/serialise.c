// Writes an array's stored form when R serialises its handle. A handle that is read back holds that
// form until its first use, when restore_array() in R/array.R checks and uploads it.
#include "r/array/serialise.h"

#include "core/base/status.h"
#include "core/data/view.h"
#include "core/math/dtype.h"
#include "cuda/gpu.h"
#include "r/array/arrays.h"
#include "r/array/buffers.h"
#include "r/array/handles.h"
#include "r/array/run.h"
#include "r/lists.h"
#include "r/r_api.h"

#include <R_ext/Altrep.h>

enum { STORED_FORMAT = 1 };

static bool is_lost(const ckr_buffer *buffer) {
  ck_error ignored;
  return buffer->gpu > 0 && ck_gpu_synchronize(buffer->gpu - 1, &ignored) != CK_OK &&
         ck_gpu_discover().state == CK_GPU_LOST;
}

// Only the cells that the array shows are stored, and not the rest of its buffer. An array whose
// memory was freed by gpu_shutdown() or lost with its GPU is stored without cells, so that saving a
// workspace succeeds and the error comes when the array is used.
static SEXP stored_form(SEXP handle) {
  if (Rf_isNull(R_altrep_data2(handle)))
    return R_altrep_data1(handle);
  ckr_array array;
  const bool alive = ckr_read_handle(handle, &array) && !is_lost(array.buffer);
  const ck_view *view = &array.layout->view;
  const uint16_t one = 1;
  const char *names[] = {"format", "type", "dim", "endian", "cells", ""};
  SEXP form = PROTECT(Rf_mkNamed(VECSXP, names));
  ckr_set(form, "format", Rf_ScalarInteger(STORED_FORMAT));
  ckr_set(form, "type", Rf_mkString(ckr_type_names[view->type]));
  ckr_set(form, "dim", ckr_numbers(view->dim, view->rank));
  ckr_set(form, "endian", Rf_mkString(*(const char *)&one ? "little" : "big"));
  if (alive) {
    const R_xlen_t bytes = (R_xlen_t)(ck_view_count(view) * ck_dtype_size(view->type));
    ckr_require_host_memory(bytes);
    SEXP cells = ckr_set(form, "cells", Rf_allocVector(RAWSXP, bytes));
    ckr_download(array, view->type, RAW(cells), CKR_REPORT_LATER);
  }
  UNPROTECT(1);
  return form;
}

static SEXP from_stored_form(SEXP class, SEXP form) {
  (void)class;
  return R_new_altrep(ckr_handle_class(), form, R_NilValue);
}

void ckr_register_serialisation(void) {
  R_set_altrep_Serialized_state_method(ckr_handle_class(), stored_form);
  R_set_altrep_Unserialize_method(ckr_handle_class(), from_stored_form);
}
