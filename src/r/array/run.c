// Runs an operation on arrays in the back end that holds them, and raises its failure, its
// interrupt or its overflow in R.
#include "r/array/run.h"

#include "core/array/array.h"
#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/hooks.h"
#include "core/base/status.h"
#include "core/data/view.h"
#include "core/math/dtype.h"
#include "cuda/gpu.h"
#include "r/array/buffers.h"
#include "r/array/handles.h"
#include "r/callback.h"
#include "r/conditions.h"
#include "r/device.h"
#include "r/hooks.h"
#include "r/lists.h"
#include "r/r_api.h"

// What has run in a place since it last reported its overflows. Unless an operation that may
// overflow has run, the back end's flags are not read, and their values mean nothing.
typedef struct {
  bool any;
  bool may_overflow;
} unreported;

static unreported since_report[CKR_PLACES];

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

static ck_status record_overflows(ck_backend *backend, unreported *earlier) {
  CK_TRY(backend->ops->array.overflow_flags(backend, &backend->overflowed));
  if (!earlier->may_overflow)
    CK_TRY(backend->ops->memory.fill(backend, backend->overflowed, 0,
                                     CK_BYTES(backend->overflowed, CK_DTYPES)));
  earlier->may_overflow = true;
  return CK_OK;
}

static ck_status read_overflows(ck_backend *backend, unreported *earlier, int32_t *overflowed) {
  if (earlier->may_overflow) {
    int32_t *flags = NULL;
    CK_TRY(backend->ops->array.overflow_flags(backend, &flags));
    CK_TRY(ck_array_wait(backend));
    CK_TRY(backend->ops->memory.download(backend, overflowed, flags, CK_BYTES(flags, CK_DTYPES)));
  }
  *earlier = (unreported){0};
  return CK_OK;
}

// `overflowed` gets a flag for each type if the operation reports.
static ck_status run_in(ck_scope *scope, ckr_operation *operation, int32_t gpu,
                        int32_t *overflowed) {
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
  since_report[gpu].any = true;
  if (operation->may_overflow)
    CK_TRY(record_overflows(scope->backend, &since_report[gpu]));
  CK_TRY(operation->run(scope, operation));
  if (operation->report == CKR_REPORT_NOW || (operation->report == CKR_REPORT_ON_HOST && gpu == 0))
    CK_TRY(read_overflows(scope->backend, &since_report[gpu], overflowed));
  return waits ? ck_gpu_synchronize(gpu - 1, scope->backend->error) : CK_OK;
}

static ck_status attempt(ckr_operation *operation, int32_t gpu, int32_t *overflowed,
                         ck_error *error) {
  ckr_guard guard = {.jump = PROTECT(R_MakeUnwindCont())};
  const ck_hooks hooks = ckr_hooks_without_bar(&guard);
  ck_backend *backend = NULL;
  ck_status status = open_place(gpu, &backend, error);
  if (status == CK_OK) {
    backend->hooks = &hooks;
    ck_scope scope = ck_scope_open(backend);
    status = ck_scope_close(&scope, run_in(&scope, operation, gpu, overflowed));
    ck_backend_close(backend);
  }
  ckr_resume(&guard);
  UNPROTECT(1);
  return status;
}

static void run_in_place(ckr_operation *operation, int32_t gpu) {
  int32_t overflowed[CK_DTYPES] = {0};
  ck_error error = {0};
  ck_status status = attempt(operation, gpu, overflowed, &error);
  if (status == CK_ERROR_MEMORY && ckr_reclaim()) {
    // cuBLAS and newly loaded kernels take their memory outside the pool.
    status = gpu > 0 ? ck_gpu_trim(gpu - 1, &error) : CK_OK;
    status = status == CK_OK ? attempt(operation, gpu, overflowed, &error) : status;
  }
  ckr_check(status, &error);
  for (int32_t type = 0; type < CK_DTYPES; type++)
    if (overflowed[type])
      (void)ckr_call("warn_overflow", Rf_list1(Rf_mkString(ckr_type_names[type])));
}

void ckr_run_operation(ckr_operation *operation) {
  run_in_place(operation, ckr_operation_place(operation));
}

SEXP ckr_run_into(ckr_operation *operation, SEXP out, const ck_view *shape) {
  out = PROTECT(Rf_isString(out) ? ckr_unallocated_array(shape, ckr_read_dtype(out),
                                                         ckr_operation_place(operation))
                                 : out);
  (void)ckr_add_operand(operation, out);
  ckr_run_operation(operation);
  UNPROTECT(1);
  return out;
}

bool ckr_narrows(ck_dtype from, ck_dtype type) {
  // The types in the order of their largest finite values.
  static const int width[] = {[CK_DTYPE_LOGICAL] = 0,
                              [CK_DTYPE_HALF] = 1,
                              [CK_DTYPE_INTEGER] = 2,
                              [CK_DTYPE_SINGLE] = 3,
                              [CK_DTYPE_DOUBLE] = 4};
  return type != CK_DTYPE_LOGICAL && width[type] < width[from];
}

static ck_status await(ck_scope *scope, const ckr_operation *operation) {
  (void)operation;
  return ck_array_wait(scope->backend);
}

void ckr_await_operations(int32_t gpu) {
  if (since_report[gpu].any)
    run_in_place(&(ckr_operation){.run = await, .report = CKR_REPORT_NOW}, gpu);
}

void ckr_forget_operations(void) {
  memset(since_report, 0, sizeof since_report);
}

static ck_status require_memory(ck_scope *scope, const ckr_operation *operation) {
  return ck_array_require_memory(scope->backend, *(const int64_t *)operation->context);
}

void ckr_require_host_memory(int64_t bytes) {
  if (bytes >= CK_LEAST_CHECKED_BYTES)
    run_in_place(
        &(ckr_operation){.run = require_memory, .context = &bytes, .report = CKR_REPORT_LATER}, 0);
}
