// The functions behind inst/include/cudakmeans.h. They wrap the caller's buffers as arrays, without
// a copy, and call R/c-api.R, so that a C caller gets the same checks as an R caller.
#include "r/c_api.h"

#include "../../inst/include/cudakmeans.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/view.h"
#include "core/math/dtype.h"
#include "r/array/handles.h"
#include "r/array/views.h"
#include "r/callback.h"
#include "r/conditions.h"
#include "r/lists.h"
#include "r/r_api.h"

_Static_assert((int)CUDAKMEANS_INTERRUPTED == (int)CK_INTERRUPTED, "the statuses must agree");
_Static_assert((int)CUDAKMEANS_LOGICAL == (int)CK_DTYPE_LOGICAL, "the types must agree");

static void require(bool holds, const char *name, const char *problem) {
  ck_error error = {0};
  if (!holds)
    ckr_raise(ck_fail(&error, CK_ERROR_ARGUMENT, "`%s` %s.", name, problem), &error);
}

static ck_dtype read_type(cudakmeans_type type, const char *name) {
  require((unsigned)type <= CUDAKMEANS_LOGICAL, name, "has an unknown type");
  return (ck_dtype)type;
}

static void set_buffer(SEXP list, const char *name, const cudakmeans_buffer *buffer, bool written) {
  require(buffer != NULL && buffer->data != NULL, name, "is NULL");
  require(!written || !buffer->read_only, name, "is read-only, and a result is to go there");
  const ck_view view = ck_view_matrix(buffer->data, read_type(buffer->type, name), buffer->rows,
                                      buffer->columns, buffer->by_row);
  ck_error error = {0};
  ckr_check(ck_view_check(&view, &error), &error);
  require(ck_max(buffer->rows, buffer->columns) <= INT32_MAX, name, "has an extent above 2^31 - 1");
  require(ck_view_count(&view) * ck_dtype_size(view.type) <= buffer->bytes, name,
          "has fewer bytes than its rows and columns need");
  ckr_set(list, name, ckr_borrow(&view, buffer->on_device, R_NilValue));
}

static void set_job(SEXP list, const cudakmeans_job *job) {
  require(job != NULL, "job", "is NULL");
  ckr_set(list, "job", ckr_numbers((int64_t[]){job->cosine, job->device, job->threads}, 3));
}

typedef struct {
  cudakmeans_error *error;
  ck_status status;
} outcome;

static SEXP note_failure(SEXP condition, void *data) {
  outcome *result = data;
  ck_error error = {0};
  result->status = Rf_inherits(condition, "interrupt")
                       ? ck_fail(&error, CK_INTERRUPTED, "Interrupted.")
                       : ckr_read_condition(condition, &error);
  if (result->error != NULL)
    (void)snprintf(result->error->message, sizeof result->error->message, "%s", error.message);
  return R_NilValue;
}

// Runs `body`, and turns an R error or an interrupt into a status, so that neither jumps past the
// caller.
static cudakmeans_status guarded(SEXP (*body)(void *), void *call, cudakmeans_error *error) {
  outcome result = {error, CK_OK};
  SEXP classes = PROTECT(Rf_allocVector(STRSXP, 2));
  SET_STRING_ELT(classes, 0, Rf_mkChar("error"));
  SET_STRING_ELT(classes, 1, Rf_mkChar("interrupt"));
  R_tryCatch(body, call, classes, note_failure, &result, NULL, NULL);
  UNPROTECT(1);
  return (cudakmeans_status)result.status;
}

typedef struct {
  const cudakmeans_job *job;
  const cudakmeans_options *options;
  const cudakmeans_buffer *samples;
  const cudakmeans_buffer *centroids;
  const cudakmeans_buffer *assignments;
  cudakmeans_fit *fit;
} fit_call;

static SEXP run_fit(void *data) {
  const fit_call *call = data;
  const cudakmeans_options *options = call->options;
  require(options != NULL, "options", "is NULL");
  require(call->fit != NULL, "fit", "is NULL");
  const char *names[] = {"job", "samples", "centroids", "assignments", "tolerance", "options", ""};
  SEXP list = PROTECT(Rf_mkNamed(VECSXP, names));
  set_job(list, call->job);
  set_buffer(list, "samples", call->samples, false);
  set_buffer(list, "centroids", call->centroids, true);
  set_buffer(list, "assignments", call->assignments, true);
  ckr_set(list, "tolerance", Rf_ScalarReal(options->tolerance));
  const int64_t whole[] = {options->seed, options->iter_max, options->nstart, options->given_start};
  ckr_set(list, "options", ckr_numbers(whole, 4));
  SEXP fit = PROTECT(ckr_call("interface_kmeans", Rf_list1(list)));
  *call->fit = (cudakmeans_fit){ckr_double_field(fit, "tot.withinss"), ckr_int_field(fit, "iter"),
                                ckr_int_field(fit, "ifault") == 0};
  UNPROTECT(2);
  return R_NilValue;
}

static cudakmeans_status kmeans(const cudakmeans_job *job, const cudakmeans_options *options,
                                const cudakmeans_buffer *samples,
                                const cudakmeans_buffer *centroids,
                                const cudakmeans_buffer *assignments, cudakmeans_fit *fit,
                                cudakmeans_error *error) {
  return guarded(run_fit, &(fit_call){job, options, samples, centroids, assignments, fit}, error);
}

typedef struct {
  const cudakmeans_job *job;
  const cudakmeans_buffer *samples;
  const cudakmeans_buffer *query;
  const cudakmeans_buffer *index;
  const cudakmeans_buffer *distance;
} search_call;

static SEXP run_search(void *data) {
  const search_call *call = data;
  const char *names[] = {"job", "samples", "query", "index", "distance", ""};
  SEXP list = PROTECT(Rf_mkNamed(VECSXP, names));
  set_job(list, call->job);
  set_buffer(list, "samples", call->samples, false);
  set_buffer(list, "index", call->index, true);
  if (call->query != NULL)
    set_buffer(list, "query", call->query, false);
  if (call->distance != NULL)
    set_buffer(list, "distance", call->distance, true);
  (void)ckr_call("interface_neighbours", Rf_list1(list));
  UNPROTECT(1);
  return R_NilValue;
}

static cudakmeans_status neighbours(const cudakmeans_job *job, const cudakmeans_buffer *samples,
                                    const cudakmeans_buffer *query, const cudakmeans_buffer *index,
                                    const cudakmeans_buffer *distance, cudakmeans_error *error) {
  return guarded(run_search, &(search_call){job, samples, query, index, distance}, error);
}

typedef struct {
  SEXP array;
  cudakmeans_layout *layout;
} layout_call;

static SEXP run_layout(void *data) {
  const layout_call *call = data;
  require(call->array != NULL && call->layout != NULL, "array` or `layout", "is NULL");
  (void)ckr_call("gpu_pointer", Rf_list1(call->array));
  const ckr_array array = ckr_array_of(call->array);
  const ck_view *view = &array.layout->view;
  *call->layout = (cudakmeans_layout){.data = view->data,
                                      .type = (cudakmeans_type)view->type,
                                      .gpu = array.buffer->gpu,
                                      .rank = view->rank};
  memcpy(call->layout->dim, view->dim, sizeof view->dim);
  memcpy(call->layout->strides, view->stride, sizeof view->stride);
  return R_NilValue;
}

static cudakmeans_status array_layout(SEXP array, cudakmeans_layout *layout,
                                      cudakmeans_error *error) {
  return guarded(run_layout, &(layout_call){array, layout}, error);
}

typedef struct {
  cudakmeans_type type;
  int rank;
  const int64_t *dim;
  SEXP keeper; // keeps the array alive while R's handlers end
  const SEXP *array;
} new_call;

static SEXP run_new(void *data) {
  const new_call *call = data;
  require(call->dim != NULL && call->rank >= 1 && call->rank <= CK_MAX_RANK, "dim",
          "must have 1 to 8 extents");
  require(call->array != NULL, "array", "is NULL");
  SEXP type = PROTECT(Rf_mkString(ckr_type_names[read_type(call->type, "type")]));
  SEXP dim = PROTECT(ckr_numbers(call->dim, call->rank));
  SET_VECTOR_ELT(call->keeper, 0, ckr_call("interface_array", Rf_list2(dim, type)));
  UNPROTECT(2);
  return R_NilValue;
}

static cudakmeans_status array_new(cudakmeans_type type, int rank, const int64_t *dim, SEXP *array,
                                   cudakmeans_error *error) {
  new_call call = {type, rank, dim, PROTECT(Rf_allocVector(VECSXP, 1)), array};
  const cudakmeans_status status = guarded(run_new, &call, error);
  if (array != NULL)
    *array = VECTOR_ELT(call.keeper, 0);
  UNPROTECT(1);
  return status;
}

static const cudakmeans_api *table(void) {
  static const cudakmeans_api api = {CUDAKMEANS_API_VERSION, kmeans, neighbours, array_layout,
                                     array_new};
  return &api;
}

void ckr_register_c_api(void) {
  R_RegisterCCallable("cudakmeans", "cudakmeans_api", (DL_FUNC)(void (*)(void))table);
}
