// Carries tasks and replies as raw vectors between core and R/run-workers.R, and keeps a worker's
// shard.
#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/source.h"
#include "core/distributed/resources.h"
#include "core/shard/execute.h"
#include "core/shard/memory_plan.h"
#include "core/shard/shard.h"
#include "core/shard/task.h"
#include "r/glue.h"

// A request is the order, then `in`, then the rows. All shards share the centres.
static SEXP request_of(const ck_task *task) {
  const ck_task_header *header = &task->header;
  const int64_t list_bytes = CK_BYTES(task->rows, header->count);
  SEXP request = Rf_allocVector(RAWSXP, (R_xlen_t)sizeof *header + header->in_bytes + list_bytes);
  Rbyte *after = RAW(request) + sizeof *header;
  memcpy(RAW(request), header, sizeof *header);
  if (header->in_bytes > 0)
    memcpy(after, task->in, (size_t)header->in_bytes);
  if (list_bytes > 0)
    memcpy(after + header->in_bytes, task->rows, (size_t)list_bytes);
  return request;
}

typedef struct {
  SEXP function;
  const int64_t *starts;
  ck_task *tasks;
  int32_t count;
} errand;

// The R function returns a reply for each request, or raises an error.
static SEXP call_workers(void *data) {
  const errand *call = data;
  const ck_task_header *header = &call->tasks->header;
  const char *names[] = {"starts", "requests", "centres", "topic", "replaces", ""};
  SEXP work = PROTECT(Rf_mkNamed(VECSXP, names));
  SEXP starts = ckr_set(work, "starts", Rf_allocVector(REALSXP, call->count + 1));
  SEXP requests = ckr_set(work, "requests", Rf_allocVector(VECSXP, call->count));
  SEXP centres = ckr_set(work, "centres", Rf_allocVector(REALSXP, header->cells));
  for (int32_t i = 0; i <= call->count; i++)
    REAL(starts)[i] = (double)call->starts[i];
  for (int32_t i = 0; i < call->count; i++)
    SET_VECTOR_ELT(requests, i, request_of(&call->tasks[i]));
  if (header->cells > 0)
    memcpy(REAL(centres), call->tasks->centres, (size_t)header->cells * sizeof(double));
  bool replaces = false;
  ckr_set(work, "topic", Rf_ScalarInteger(ck_topic_of(header, &replaces)));
  ckr_set(work, "replaces", Rf_ScalarLogical(replaces));
  SEXP replies = PROTECT(Rf_eval(PROTECT(Rf_lang2(call->function, work)), R_BaseEnv));
  for (int32_t i = 0; i < call->count; i++) {
    SEXP reply = VECTOR_ELT(replies, i);
    ck_task *task = &call->tasks[i];
    if (TYPEOF(reply) != RAWSXP || Rf_xlength(reply) > task->header.out_bytes)
      Rf_error("internal error in cudakmeans: a worker's reply does not fit its task");
    if (Rf_xlength(reply) > 0)
      memcpy(task->out, RAW(reply), (size_t)Rf_xlength(reply));
  }
  UNPROTECT(3);
  return R_NilValue;
}

ck_status ckr_exchange(const ck_resources *engine, const int64_t *starts, ck_task *tasks,
                       int32_t count, ck_error *error) {
  const ckr_places *places = engine->context;
  errand call = {places->exchange, starts, tasks, count};
  return ckr_guarded(places->guard, call_workers, &call) == 0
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
SEXP ckr_shard_new(SEXP input, SEXP engine) {
  SEXP handle = PROTECT(R_MakeExternalPtr(NULL, engine, input));
  R_RegisterCFinalizer(handle, finalise);
  R_SetExternalPtrAddr(handle, R_Calloc(1, kept_shard));
  UNPROTECT(1);
  return handle;
}

static ck_status serve(kept_shard *kept, const ck_resources *engine, const ck_input *input,
                       ck_task *task) {
  if (kept->backend == NULL) {
    CK_TRY(engine->open(engine, engine->devices > 0 ? 0 : CK_HOST, 0, engine->threads,
                        &kept->backend, &kept->error));
    ck_shard_open(&kept->shard, kept->backend, input, 0, input->source->rows, 0);
    kept->shard.streams = engine->streams;
    CK_TRY(ck_budget(kept->backend, engine->limit, &kept->shard.budget));
  }
  // These two last only for one entry point.
  kept->shard.source = *input->source;
  kept->backend->hooks = &input->hooks;
  return ck_shard_execute(&kept->shard, task);
}

SEXP ckr_shard_serve(SEXP handle, SEXP request, SEXP centres) {
  kept_shard *kept = R_ExternalPtrAddr(handle);
  ckr_guard guard = {.jump = PROTECT(R_MakeUnwindCont())};
  const ck_source source = ckr_source(ckr_field(R_ExternalPtrProtected(handle), "source"));
  const ck_input input = ckr_read_input(R_ExternalPtrProtected(handle), &source, &guard);
  ckr_places places;
  ckr_read_places(R_ExternalPtrTag(handle), &guard, &places);
  ck_task task = {.centres = REAL_RO(centres), .in = RAW(request) + sizeof task.header};
  memcpy(&task.header, RAW(request), sizeof task.header);
  task.rows = (const int32_t *)(const void *)((const char *)task.in + task.header.in_bytes);
  SEXP reply = PROTECT(Rf_allocVector(RAWSXP, (R_xlen_t)task.header.out_bytes));
  task.out = RAW(reply);
  const ck_status status = serve(kept, &places.engine, &input, &task);
  ckr_resume(&guard);
  if (status != CK_OK)
    reply = ckr_failure(status, &kept->error);
  else if (task.header.out_bytes < Rf_xlength(reply))
    reply = Rf_xlengthgets(reply, (R_xlen_t)task.header.out_bytes);
  UNPROTECT(2);
  return reply;
}
