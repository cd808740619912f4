// Runs an operation on arrays in the back end that holds them, and raises its failure in R.
#include "r/array/run.h"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/view.h"
#include "cuda/gpu.h"
#include "r/array/buffers.h"
#include "r/array/handles.h"
#include "r/callback.h"
#include "r/conditions.h"
#include "r/device.h"
#include "r/lists.h"
#include "r/r_api.h"

static ck_status open_place(int32_t gpu, ck_backend **backend, ck_error *error) {
  SEXP option = Rf_GetOption1(Rf_install("cudakmeans.threads"));
  const double wanted = Rf_isNumeric(option) ? Rf_asReal(option) : 0;
  const int32_t threads = wanted >= 1 ? (int32_t)fmin(wanted, INT32_MAX) : 0;
  return ckr_open_backend((ckr_device){.gpu = gpu, .threads = threads}, backend, error);
}

const ck_view *ckr_add_operand(ckr_operation *operation, SEXP x) {
  const int32_t at = operation->count++;
  if (TYPEOF(x) != S4SXP) {
    operation->views[at] = ck_view_constant(Rf_asReal(x));
    return &operation->views[at];
  }
  operation->arrays[at] = ckr_array_of(x);
  return &operation->arrays[at].layout->view;
}

int32_t ckr_operation_place(const ckr_operation *operation) {
  int32_t places[2] = {-1, -1};
  for (int32_t i = 0; i < operation->count; i++) {
    const ckr_buffer *buffer = operation->arrays[i].buffer;
    if (buffer != NULL && buffer->gpu != places[0])
      places[places[0] >= 0] = buffer->gpu;
  }
  if (places[1] >= 0)
    (void)ckr_call("abort_places", Rf_list1(ckr_numbers((int64_t[]){places[0], places[1]}, 2)));
  return (int32_t)ck_max(places[0], 0);
}

const ck_view *ckr_ready_view(SEXP x) {
  if (Rf_isNull(x))
    return NULL;
  const ckr_array array = ckr_array_of(x);
  ck_error error = {0};
  if (array.buffer->shared && array.buffer->gpu > 0)
    ckr_check(ck_gpu_synchronize(array.buffer->gpu - 1, &error), &error);
  return &array.layout->view;
}

static ck_status run_in(ck_scope *scope, ckr_operation *operation, int32_t gpu) {
  bool waits = false;
  for (int32_t i = 0; i < operation->count; i++) {
    const ckr_array array = operation->arrays[i];
    if (array.buffer == NULL)
      continue;
    if (array.layout->view.data == NULL) {
      CK_TRY(ckr_buffer_allocate(array.buffer, scope->backend));
      array.layout->view.data = array.buffer->data;
    }
    operation->views[i] = array.layout->view;
    waits = waits || (array.buffer->shared && gpu > 0);
  }
  if (waits)
    CK_TRY(ck_gpu_synchronize(gpu - 1, scope->backend->error));
  CK_TRY(operation->run(scope, operation));
  return waits ? ck_gpu_synchronize(gpu - 1, scope->backend->error) : CK_OK;
}

static ck_status attempt(ckr_operation *operation, int32_t gpu, ck_error *error) {
  ck_backend *backend = NULL;
  CK_TRY(open_place(gpu, &backend, error));
  ck_scope scope = ck_scope_open(backend);
  const ck_status status = ck_scope_close(&scope, run_in(&scope, operation, gpu));
  ck_backend_close(backend);
  return status;
}

void ckr_run_operation(ckr_operation *operation) {
  const int32_t gpu = ckr_operation_place(operation);
  ck_error error = {0};
  ck_status status = attempt(operation, gpu, &error);
  if (status == CK_ERROR_MEMORY && ckr_reclaim()) {
    // cuBLAS and newly loaded kernels take their memory outside the pool.
    status = gpu > 0 ? ck_gpu_trim(gpu - 1, &error) : CK_OK;
    status = status == CK_OK ? attempt(operation, gpu, &error) : status;
  }
  ckr_check(status, &error);
}
