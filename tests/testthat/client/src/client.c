// Calls the C interface as another package would. A failure comes back as its status and message.
#include <cudakmeans.h>

static const cudakmeans_api *api;
static cudakmeans_error failure;

static SEXP outcome(cudakmeans_status status, SEXP value) {
  if (status == CUDAKMEANS_OK)
    return value;
  char text[600];
  snprintf(text, sizeof text, "%d: %s", (int)status, failure.message);
  return Rf_mkString(text);
}

SEXP client_load(SEXP version) {
  return outcome(cudakmeans_load_version(Rf_asInteger(version), &api, &failure), R_NilValue);
}

// An R matrix or a contiguous gpu_array. By row, it stands for its own transpose.
static cudakmeans_buffer buffer_of(SEXP x, int by_row) {
  cudakmeans_layout layout = {0};
  if (!Rf_isS4(x)) {
    layout.type = Rf_isReal(x) ? CUDAKMEANS_DOUBLE : CUDAKMEANS_INTEGER;
    layout.data = Rf_isReal(x) ? (void *)REAL(x) : (void *)INTEGER(x);
    layout.dim[0] = Rf_nrows(x);
    layout.dim[1] = Rf_ncols(x);
  } else if (api->array_layout(x, &layout, &failure) != CUDAKMEANS_OK) {
    Rf_error("%s", failure.message);
  }
  const int64_t bytes = layout.dim[0] * layout.dim[1] * (layout.type == CUDAKMEANS_DOUBLE ? 8 : 4);
  return (cudakmeans_buffer){layout.data, bytes,  layout.dim[by_row], layout.dim[!by_row],
                             layout.type, by_row, layout.gpu > 0,     0};
}

// `mistakes` asks for bad arguments: by how many bytes to understate the size of the samples,
// whether to mark the centroids read-only, and whether to claim that the samples are on a device.
SEXP client_kmeans(SEXP samples, SEXP centroids, SEXP assignments, SEXP by_row, SEXP mistakes) {
  const cudakmeans_job job = {0, 0, 0};
  const cudakmeans_options options = {.tolerance = 0, .seed = 7, .iter_max = 300, .nstart = 1};
  cudakmeans_buffer rows = buffer_of(samples, Rf_asLogical(by_row));
  cudakmeans_buffer centres = buffer_of(centroids, Rf_asLogical(by_row));
  const cudakmeans_buffer labels = buffer_of(assignments, 0);
  rows.bytes -= INTEGER(mistakes)[0];
  centres.read_only = INTEGER(mistakes)[1];
  rows.on_device |= INTEGER(mistakes)[2];
  cudakmeans_fit fit = {0, 0, 0};
  const cudakmeans_status status =
      api->kmeans(&job, &options, &rows, &centres, &labels, &fit, &failure);
  return outcome(status, Rf_ScalarReal(fit.tot_withinss));
}

SEXP client_neighbors(SEXP samples, SEXP k) {
  const cudakmeans_job job = {0, 0, 0};
  const cudakmeans_buffer rows = buffer_of(samples, 0);
  const int64_t dim[] = {rows.rows, Rf_asInteger(k)};
  SEXP index = R_NilValue;
  cudakmeans_status status = api->array_new(CUDAKMEANS_INTEGER, 2, dim, &index, &failure);
  PROTECT(index);
  if (status == CUDAKMEANS_OK) {
    const cudakmeans_buffer found = buffer_of(index, 0);
    status = api->neighbors(&job, &rows, NULL, &found, NULL, &failure);
  }
  UNPROTECT(1);
  return outcome(status, index);
}

SEXP client_index(SEXP samples, SEXP metric, SEXP device) {
  const cudakmeans_buffer rows = buffer_of(samples, 0);
  SEXP index = R_NilValue;
  const cudakmeans_status status = api->index_new(&rows, (cudakmeans_metric)Rf_asInteger(metric),
                                                  Rf_asInteger(device), 0, &index, &failure);
  return outcome(status, index);
}

// Gives NULL for R's NULL.
static const cudakmeans_buffer *optional(SEXP x, cudakmeans_buffer *buffer) {
  if (Rf_isNull(x))
    return NULL;
  *buffer = buffer_of(x, 0);
  return buffer;
}

SEXP client_nearest(SEXP index, SEXP query, SEXP nearest, SEXP distance) {
  cudakmeans_buffer buffers[3];
  const cudakmeans_status status =
      api->index_neighbors(index, optional(query, buffers), optional(nearest, buffers + 1),
                           optional(distance, buffers + 2), &failure);
  return outcome(status, R_NilValue);
}

SEXP client_within(SEXP index, SEXP query, SEXP radius) {
  cudakmeans_buffer buffer;
  SEXP pairs = R_NilValue;
  const cudakmeans_status status =
      api->index_within(index, optional(query, &buffer), Rf_asReal(radius), &pairs, &failure);
  return outcome(status, pairs);
}
