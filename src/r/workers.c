// Carries tasks and replies as raw vectors between core and R/run-workers.R, and keeps a worker's
// shard.
#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/source.h"
#include "core/distributed/resources.h"
#include "core/shard/execute.h"
#include "core/shard/memory_plan.h"
#include "core/shard/message.h"
#include "core/shard/shard.h"
#include "core/shard/task.h"
#include "core/shard/workload.h"
#include "r/glue.h"

static SEXP request_of(const ck_task *task) {
  SEXP request = Rf_allocVector(RAWSXP, (R_xlen_t)ck_request_bytes(task));
  ck_write_request(task, RAW(request));
  return request;
}

typedef struct {
  SEXP function;
  const int64_t *starts;
  const ck_task *tasks;
  int32_t count;
} exchange_call;

// The R function returns a reply for each request, or raises an error.
static SEXP call_workers(void *data) {
  const exchange_call *call = data;
  const ck_task_array common = ck_task_common(call->tasks);
  const ck_task_effect effect = ck_effect_of(call->tasks);
  const char *names[] = {"starts", "requests", "centres", "state_part", "replaces", ""};
  SEXP work = PROTECT(Rf_mkNamed(VECSXP, names));
  SEXP starts = ckr_set(work, "starts", Rf_allocVector(REALSXP, call->count + 1));
  SEXP requests = ckr_set(work, "requests", Rf_allocVector(VECSXP, call->count));
  SEXP centres =
      ckr_set(work, "centres", Rf_allocVector(REALSXP, common.bytes / (R_xlen_t)sizeof(double)));
  for (int32_t i = 0; i <= call->count; i++)
    REAL(starts)[i] = (double)call->starts[i];
  for (int32_t i = 0; i < call->count; i++)
    SET_VECTOR_ELT(requests, i, request_of(&call->tasks[i]));
  if (common.bytes > 0)
    memcpy(REAL(centres), common.values, (size_t)common.bytes);
  ckr_set(work, "state_part", Rf_ScalarInteger(effect.part));
  ckr_set(work, "replaces", Rf_ScalarLogical(effect.replaces));
  SEXP replies = PROTECT(Rf_eval(PROTECT(Rf_lang2(call->function, work)), R_BaseEnv));
  for (int32_t i = 0; i < call->count; i++) {
    SEXP reply = VECTOR_ELT(replies, i);
    const ck_task_array to = ck_task_reply(&call->tasks[i]);
    if (TYPEOF(reply) != RAWSXP || Rf_xlength(reply) > to.bytes)
      Rf_error("internal error in cudakmeans: a worker's reply does not fit its task");
    if (Rf_xlength(reply) > 0)
      memcpy(to.values, RAW(reply), (size_t)Rf_xlength(reply));
  }
  UNPROTECT(3);
  return R_NilValue;
}

ck_status ckr_exchange(const ck_resources *resources, const int64_t *starts, const ck_task *tasks,
                       int32_t count, ck_error *error) {
  const ckr_resources *resolved = resources->context;
  exchange_call call = {resolved->exchange, starts, tasks, count};
  return ckr_guarded(resolved->guard, call_workers, &call) == 0
             ? CK_OK
             : ck_fail(error, CK_INTERRUPTED, "Interrupted.");
}

typedef struct {
  ck_backend *backend;
  ck_shard shard;
  ck_error error;
} kept_shard;

SEXP ckr_shard_drop(SEXP handle) {
  kept_shard *kept = R_ExternalPtrAddr(handle);
  R_ClearExternalPtr(handle);
  if (kept != NULL && kept->backend != NULL) {
    kept->backend->hooks = NULL;
    ck_shard_close(&kept->shard);
    ck_backend_close(kept->backend);
  }
  R_Free(kept);
  return R_NilValue;
}

static void finalise(SEXP handle) {
  (void)ckr_shard_drop(handle);
}

// The handle keeps the rows and the engine alive. Its first task opens the back end.
SEXP ckr_shard_new(SEXP input, SEXP resources) {
  SEXP handle = PROTECT(R_MakeExternalPtr(NULL, resources, input));
  R_RegisterCFinalizer(handle, finalise);
  R_SetExternalPtrAddr(handle, R_Calloc(1, kept_shard));
  UNPROTECT(1);
  return handle;
}

// The first task is the load task, which says what the job needs.
static ck_status open_shard(kept_shard *kept, const ck_resources *resources, const ck_input *input,
                            const ck_workload *workload) {
  CK_TRY(resources->open(resources, resources->devices > 0 ? 0 : CK_HOST, 0, resources->threads,
                         &kept->backend, &kept->error));
  const ck_plan_options options = {.limit = resources->limit, .must_stream = resources->streams};
  ck_shard_plan plans[CK_MAX_SHARDS + 1];
  int32_t count = 0;
  const ck_status status =
      ck_plan_device(kept->backend, input, input->source->rows, workload, options, plans, &count);
  if (status == CK_OK) {
    ck_shard_open(&kept->shard, kept->backend, input, plans[0]);
  } else {
    ck_backend_close(kept->backend);
    kept->backend = NULL;
  }
  return status;
}

static ck_status execute(kept_shard *kept, const ck_resources *resources, const ck_input *input,
                         const ck_task *task) {
  if (kept->backend == NULL)
    CK_TRY(open_shard(kept, resources, input, &task->load.workload));
  // These two last only for one entry point.
  kept->shard.source = *input->source;
  kept->backend->hooks = &input->hooks;
  return ck_shard_execute(&kept->shard, task);
}

SEXP ckr_shard_execute(SEXP handle, SEXP request, SEXP centres) {
  kept_shard *kept = R_ExternalPtrAddr(handle);
  ckr_guard guard = {.jump = PROTECT(R_MakeUnwindCont())};
  const ck_source source = ckr_source(ckr_field(R_ExternalPtrProtected(handle), "source"));
  const ck_input input = ckr_read_input(R_ExternalPtrProtected(handle), &source, &guard);
  ckr_resources resolved;
  ckr_read_resources(R_ExternalPtrTag(handle), &guard, &resolved);
  ck_task task = ck_read_request(RAW(request), REAL_RO(centres));
  SEXP reply = PROTECT(Rf_allocVector(RAWSXP, (R_xlen_t)ck_task_reply(&task).bytes));
  ck_task_set_reply(&task, RAW(reply));
  const ck_status status = execute(kept, &resolved.core, &input, &task);
  ckr_resume(&guard);
  if (status != CK_OK)
    reply = ckr_failure(status, &kept->error);
  else if (ck_reply_used_bytes(&task) < Rf_xlength(reply))
    reply = Rf_xlengthgets(reply, (R_xlen_t)ck_reply_used_bytes(&task));
  UNPROTECT(2);
  return reply;
}
