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
  SEXP (*body)(void *);
  void *call;
  const char *name;
  const SEXP *value;
  SEXP keeper; // keeps the value alive while R's handlers end
} value_call;

static SEXP keep_value(void *data) {
  const value_call *call = data;
  require(call->value != NULL, call->name, "is NULL");
  SET_VECTOR_ELT(call->keeper, 0, call->body(call->call));
  return R_NilValue;
}

// The same for a body whose value goes to the caller's argument `name`. That is R's NULL after a
// failure.
static cudakmeans_status guarded_value(SEXP (*body)(void *), void *call, const char *name,
                                       SEXP *value, cudakmeans_error *error) {
  value_call kept = {body, call, name, value, PROTECT(Rf_allocVector(VECSXP, 1))};
  const cudakmeans_status status = guarded(keep_value, &kept, error);
  if (value != NULL)
    *value = VECTOR_ELT(kept.keeper, 0);
  UNPROTECT(1);
  return status;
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
} new_call;

static SEXP run_new(void *data) {
  const new_call *call = data;
  require(call->dim != NULL && call->rank >= 1 && call->rank <= CK_MAX_RANK, "dim",
          "must have 1 to 8 extents");
  SEXP type = PROTECT(Rf_mkString(ckr_type_names[read_type(call->type, "type")]));
  SEXP dim = PROTECT(ckr_numbers(call->dim, call->rank));
  SEXP array = ckr_call("interface_array", Rf_list2(dim, type));
  UNPROTECT(2);
  return array;
}

static cudakmeans_status array_new(cudakmeans_type type, int rank, const int64_t *dim, SEXP *array,
                                   cudakmeans_error *error) {
  return guarded_value(run_new, &(new_call){type, rank, dim}, "array", array, error);
}

typedef struct {
  const cudakmeans_buffer *samples;
  cudakmeans_metric metric;
  cudakmeans_job job;
} index_call;

static SEXP run_index_new(void *data) {
  static const char *const metrics[] = {
      [CUDAKMEANS_L2] = "L2", [CUDAKMEANS_COSINE] = "cos", [CUDAKMEANS_DOT] = "dot"};
  const index_call *call = data;
  require((unsigned)call->metric <= CUDAKMEANS_DOT, "metric", "is unknown");
  const char *names[] = {"job", "samples", "metric", ""};
  SEXP list = PROTECT(Rf_mkNamed(VECSXP, names));
  set_job(list, &call->job);
  set_buffer(list, "samples", call->samples, false);
  ckr_set(list, "metric", Rf_mkString(metrics[call->metric]));
  SEXP index = ckr_call("interface_index", Rf_list1(list));
  UNPROTECT(1);
  return index;
}

static cudakmeans_status index_new(const cudakmeans_buffer *samples, cudakmeans_metric metric,
                                   int device, int threads, SEXP *index, cudakmeans_error *error) {
  index_call call = {samples, metric, {.device = device, .threads = threads}};
  return guarded_value(run_index_new, &call, "index", index, error);
}

typedef struct {
  SEXP index;
  const cudakmeans_buffer *query;
  const cudakmeans_buffer *nearest;
  const cudakmeans_buffer *distance;
  double radius;
} index_search_call;

// The list is for the caller to protect.
static SEXP index_search_list(const index_search_call *call) {
  require(call->index != NULL && Rf_inherits(call->index, "neighbors_index"), "index",
          "is not an index");
  const char *names[] = {"index", "query", "nearest", "distance", "radius", ""};
  SEXP list = PROTECT(Rf_mkNamed(VECSXP, names));
  ckr_set(list, "index", call->index);
  if (call->query != NULL)
    set_buffer(list, "query", call->query, false);
  UNPROTECT(1);
  return list;
}

static SEXP run_index_neighbours(void *data) {
  const index_search_call *call = data;
  SEXP list = PROTECT(index_search_list(call));
  set_buffer(list, "nearest", call->nearest, true);
  if (call->distance != NULL)
    set_buffer(list, "distance", call->distance, true);
  (void)ckr_call("interface_index_neighbours", Rf_list1(list));
  UNPROTECT(1);
  return R_NilValue;
}

static cudakmeans_status index_neighbours(SEXP index, const cudakmeans_buffer *query,
                                          const cudakmeans_buffer *nearest,
                                          const cudakmeans_buffer *distance,
                                          cudakmeans_error *error) {
  return guarded(run_index_neighbours, &(index_search_call){index, query, nearest, distance, 0},
                 error);
}

static SEXP run_index_within(void *data) {
  const index_search_call *call = data;
  SEXP list = PROTECT(index_search_list(call));
  ckr_set(list, "radius", Rf_ScalarReal(call->radius));
  SEXP pairs = ckr_call("interface_index_within", Rf_list1(list));
  UNPROTECT(1);
  return pairs;
}

static cudakmeans_status index_within(SEXP index, const cudakmeans_buffer *query, double radius,
                                      SEXP *pairs, cudakmeans_error *error) {
  index_search_call call = {.index = index, .query = query, .radius = radius};
  return guarded_value(run_index_within, &call, "pairs", pairs, error);
}

static const cudakmeans_api *table(void) {
  static const cudakmeans_api api = {.version = CUDAKMEANS_API_VERSION,
                                     .kmeans = kmeans,
                                     .neighbors = neighbours,
                                     .array_layout = array_layout,
                                     .array_new = array_new,
                                     .index_new = index_new,
                                     .index_neighbors = index_neighbours,
                                     .index_within = index_within};
  return &api;
}

void ckr_register_c_api(void) {
  R_RegisterCCallable("cudakmeans", "cudakmeans_api", (DL_FUNC)(void (*)(void))table);
}
