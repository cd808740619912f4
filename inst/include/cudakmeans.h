// The C interface of the R package cudakmeans, for C, C++ and CUDA code in other packages. Put
// `LinkingTo: cudakmeans` and `Imports: cudakmeans` into DESCRIPTION, then:
//
//   const cudakmeans_api *api;
//   cudakmeans_error error;
//   if (cudakmeans_load(&api, &error) != CUDAKMEANS_OK)
//     Rf_error("%s", error.message);
//
// Call it on R's own thread. Calls report a failure or an interrupt by their status, not by a jump,
// and may run R's collector. They wait for the whole GPU before they read device memory and after
// they write it. Later versions only append to the table and to the enumerations.
#ifndef CUDAKMEANS_H
#define CUDAKMEANS_H

#include <stdint.h>
#include <stdio.h>

#include <R_ext/Rdynload.h>
#include <Rinternals.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CUDAKMEANS_API_VERSION 2

// One for each class of error in R.
typedef enum {
  CUDAKMEANS_OK,
  CUDAKMEANS_ERROR_ARGUMENT,
  CUDAKMEANS_ERROR_NO_DEVICE,
  CUDAKMEANS_ERROR_MEMORY,
  CUDAKMEANS_ERROR_COPY,
  CUDAKMEANS_ERROR_RUNTIME,
  CUDAKMEANS_ERROR_UNSUPPORTED,
  CUDAKMEANS_ERROR_MISSING_FUNCTION,
  CUDAKMEANS_INTERRUPTED,
  CUDAKMEANS_ERROR_WORKER
} cudakmeans_status;

typedef struct {
  char message[512];
} cudakmeans_error;

// Integers and logicals are int32_t, as in R.
typedef enum {
  CUDAKMEANS_DOUBLE,
  CUDAKMEANS_SINGLE,
  CUDAKMEANS_HALF,
  CUDAKMEANS_INTEGER,
  CUDAKMEANS_LOGICAL
} cudakmeans_type;

// A matrix in the caller's memory. It is used where it lies, unless the job runs elsewhere.
typedef struct {
  void *data;
  int64_t bytes; // how many the caller owns from `data` on
  int64_t rows;
  int64_t columns;
  cudakmeans_type type;
  int by_row;    // row-major, as in C; otherwise column-major, as in R
  int on_device; // the GPU is found from the address
  int read_only;
} cudakmeans_buffer;

// Where a gpu_array lies. Cell (i, j, ...) is at data[i * strides[0] + j * strides[1] + ...].
typedef struct {
  void *data;
  cudakmeans_type type;
  int gpu; // from 1, or 0 for the host's memory
  int rank;
  int64_t dim[8];
  int64_t strides[8];
} cudakmeans_layout;

// Zeros stand for the Euclidean metric, and for the GPU that holds the samples or else R's default.
typedef struct {
  int cosine;
  int device; // a bit mask of GPUs, or -1 for the CPU
  int threads;
} cudakmeans_job;

// As the arguments of kmeans_cuda(). Since `tolerance` is given, the fit is not finished.
typedef struct {
  double tolerance;
  int64_t seed;
  int iter_max;
  int nstart;
  int given_start; // start from the values in `centroids`, and not from k-means++
} cudakmeans_options;

typedef struct {
  double tot_withinss;
  int passes;
  int converged;
} cudakmeans_fit;

// Since version 2. Under CUDAKMEANS_DOT, distances are negated inner products.
typedef enum { CUDAKMEANS_L2, CUDAKMEANS_COSINE, CUDAKMEANS_DOT } cudakmeans_metric;

typedef struct {
  int version;

  // The rows of `centroids` give k. `assignments` has one column, and counts from 1.
  cudakmeans_status (*kmeans)(const cudakmeans_job *job, const cudakmeans_options *options,
                              const cudakmeans_buffer *samples, const cudakmeans_buffer *centroids,
                              const cudakmeans_buffer *assignments, cudakmeans_fit *fit,
                              cudakmeans_error *error);

  // The columns of `index`, which counts from 1, give k. `query` and `distance` may be NULL.
  cudakmeans_status (*neighbors)(const cudakmeans_job *job, const cudakmeans_buffer *samples,
                                 const cudakmeans_buffer *query, const cudakmeans_buffer *index,
                                 const cudakmeans_buffer *distance, cudakmeans_error *error);

  // The address is valid while `array` is protected, and until gpu_shutdown().
  cudakmeans_status (*array_layout)(SEXP array, cudakmeans_layout *layout, cudakmeans_error *error);

  // A gpu_array of zeros on the active GPU, for the caller to protect.
  cudakmeans_status (*array_new)(cudakmeans_type type, int rank, const int64_t *dim, SEXP *array,
                                 cudakmeans_error *error);

  // Version 2 adds the rest.

  // A result of neighbors_index(), for the caller to protect. It has its own copy of the samples,
  // and R's collector frees it. `device` and `threads` are as in a cudakmeans_job.
  cudakmeans_status (*index_new)(const cudakmeans_buffer *samples, cudakmeans_metric metric,
                                 int device, int threads, SEXP *index, cudakmeans_error *error);

  // As `neighbors`, among the samples of an index, which R code may also have made.
  cudakmeans_status (*index_neighbors)(SEXP index, const cudakmeans_buffer *query,
                                       const cudakmeans_buffer *nearest,
                                       const cudakmeans_buffer *distance, cudakmeans_error *error);

  // A result of neighbors_within(), for the caller to protect. It is a list whose first three
  // elements have a value for each pair: the query and the sample, as integers that count from 1,
  // and their distance. `query` may be NULL.
  cudakmeans_status (*index_within)(SEXP index, const cudakmeans_buffer *query, double radius,
                                    SEXP *pairs, cudakmeans_error *error);
} cudakmeans_api;

static inline SEXP cudakmeans_find_table(void *api) {
  SEXP call = PROTECT(Rf_lang2(Rf_install("loadNamespace"), PROTECT(Rf_mkString("cudakmeans"))));
  Rf_eval(call, R_BaseEnv);
  UNPROTECT(2);
  typedef const cudakmeans_api *(*getter)(void);
  *(const cudakmeans_api **)api =
      ((getter)(void (*)(void))R_GetCCallable("cudakmeans", "cudakmeans_api"))();
  return R_NilValue;
}

static inline SEXP cudakmeans_no_table(SEXP condition, void *unused) {
  (void)unused;
  return condition;
}

// Loads the package, and fails unless it has at least this version of the table.
static inline cudakmeans_status cudakmeans_load_version(int version, const cudakmeans_api **api,
                                                        cudakmeans_error *error) {
  *api = NULL;
  R_tryCatchError(cudakmeans_find_table, (void *)api, cudakmeans_no_table, NULL);
  if (*api != NULL && (*api)->version >= version)
    return CUDAKMEANS_OK;
  *api = NULL;
  (void)snprintf(
      error->message, sizeof error->message,
      "No cudakmeans with version %d of the C interface was found. Install or update it.", version);
  return CUDAKMEANS_ERROR_MISSING_FUNCTION;
}

static inline cudakmeans_status cudakmeans_load(const cudakmeans_api **api,
                                                cudakmeans_error *error) {
  return cudakmeans_load_version(CUDAKMEANS_API_VERSION, api, error);
}

#ifdef __cplusplus
}
#endif

#endif
