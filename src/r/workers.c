// Turns core's tasks into raw vectors for R/run-workers.R, and the workers' replies back.
#include "r/workers.h"

#include "core/base/status.h"
#include "core/shard/message.h"
#include "core/shard/task.h"
#include "r/hooks.h"
#include "r/lists.h"
#include "r/r_api.h"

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

ck_status ckr_exchange(SEXP function, ckr_guard *guard, const int64_t *starts, const ck_task *tasks,
                       int32_t count, ck_error *error) {
  exchange_call call = {function, starts, tasks, count};
  return ckr_guarded(guard, call_workers, &call) == 0
             ? CK_OK
             : ck_fail(error, CK_INTERRUPTED, "Interrupted.");
}
