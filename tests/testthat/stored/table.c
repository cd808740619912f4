// The C interface, as a client that is already built has it on a 64-bit system. This compiles only
// while the header agrees. Add lines for later versions, and change none.
#include <cudakmeans.h>

#include <stddef.h>

#define SAME(a, b) _Static_assert((a) == (b), #a " has changed")
// NOLINTBEGIN(bugprone-macro-parentheses)
#define FIELD(record, field, offset, type)                                                         \
  SAME(offsetof(record, field), offset);                                                           \
  SAME(_Generic(((record *)NULL)->field, type : 1, default : 0), 1)
// NOLINTEND(bugprone-macro-parentheses)

SAME(CUDAKMEANS_OK, 0);
SAME(CUDAKMEANS_ERROR_ARGUMENT, 1);
SAME(CUDAKMEANS_ERROR_NO_DEVICE, 2);
SAME(CUDAKMEANS_ERROR_MEMORY, 3);
SAME(CUDAKMEANS_ERROR_COPY, 4);
SAME(CUDAKMEANS_ERROR_RUNTIME, 5);
SAME(CUDAKMEANS_ERROR_UNSUPPORTED, 6);
SAME(CUDAKMEANS_ERROR_MISSING_FUNCTION, 7);
SAME(CUDAKMEANS_INTERRUPTED, 8);
SAME(CUDAKMEANS_ERROR_WORKER, 9);

SAME(CUDAKMEANS_DOUBLE, 0);
SAME(CUDAKMEANS_SINGLE, 1);
SAME(CUDAKMEANS_HALF, 2);
SAME(CUDAKMEANS_INTEGER, 3);
SAME(CUDAKMEANS_LOGICAL, 4);

// The client allocates these, so they cannot grow either.
SAME(sizeof(cudakmeans_error), 512);
FIELD(cudakmeans_error, message, 0, char *);

SAME(sizeof(cudakmeans_buffer), 48);
FIELD(cudakmeans_buffer, data, 0, void *);
FIELD(cudakmeans_buffer, bytes, 8, int64_t);
FIELD(cudakmeans_buffer, rows, 16, int64_t);
FIELD(cudakmeans_buffer, columns, 24, int64_t);
FIELD(cudakmeans_buffer, type, 32, cudakmeans_type);
FIELD(cudakmeans_buffer, by_row, 36, int);
FIELD(cudakmeans_buffer, on_device, 40, int);
FIELD(cudakmeans_buffer, read_only, 44, int);

SAME(sizeof(cudakmeans_layout), 152);
FIELD(cudakmeans_layout, data, 0, void *);
FIELD(cudakmeans_layout, type, 8, cudakmeans_type);
FIELD(cudakmeans_layout, gpu, 12, int);
FIELD(cudakmeans_layout, rank, 16, int);
FIELD(cudakmeans_layout, dim, 24, int64_t *);
FIELD(cudakmeans_layout, strides, 88, int64_t *);

SAME(sizeof(cudakmeans_job), 12);
FIELD(cudakmeans_job, cosine, 0, int);
FIELD(cudakmeans_job, device, 4, int);
FIELD(cudakmeans_job, threads, 8, int);

SAME(sizeof(cudakmeans_options), 32);
FIELD(cudakmeans_options, tolerance, 0, double);
FIELD(cudakmeans_options, seed, 8, int64_t);
FIELD(cudakmeans_options, iter_max, 16, int);
FIELD(cudakmeans_options, nstart, 20, int);
FIELD(cudakmeans_options, given_start, 24, int);

SAME(sizeof(cudakmeans_fit), 16);
FIELD(cudakmeans_fit, tot_withinss, 0, double);
FIELD(cudakmeans_fit, passes, 8, int);
FIELD(cudakmeans_fit, converged, 12, int);

typedef const cudakmeans_buffer *buffer;
typedef cudakmeans_status (*kmeans)(const cudakmeans_job *, const cudakmeans_options *, buffer,
                                    buffer, buffer, cudakmeans_fit *, cudakmeans_error *);
typedef cudakmeans_status (*neighbors)(const cudakmeans_job *, buffer, buffer, buffer, buffer,
                                       cudakmeans_error *);
typedef cudakmeans_status (*array_layout)(SEXP, cudakmeans_layout *, cudakmeans_error *);
typedef cudakmeans_status (*array_new)(cudakmeans_type, int, const int64_t *, SEXP *,
                                       cudakmeans_error *);

FIELD(cudakmeans_api, version, 0, int);
FIELD(cudakmeans_api, kmeans, 8, kmeans);
FIELD(cudakmeans_api, neighbors, 16, neighbors);
FIELD(cudakmeans_api, array_layout, 24, array_layout);
FIELD(cudakmeans_api, array_new, 32, array_new);

// Version 2.
SAME(CUDAKMEANS_L2, 0);
SAME(CUDAKMEANS_COSINE, 1);
SAME(CUDAKMEANS_DOT, 2);

typedef cudakmeans_status (*index_new)(buffer, cudakmeans_metric, int, int, SEXP *,
                                       cudakmeans_error *);
typedef cudakmeans_status (*index_neighbors)(SEXP, buffer, buffer, buffer, cudakmeans_error *);
typedef cudakmeans_status (*index_within)(SEXP, buffer, double, SEXP *, cudakmeans_error *);

FIELD(cudakmeans_api, index_new, 40, index_new);
FIELD(cudakmeans_api, index_neighbors, 48, index_neighbors);
FIELD(cudakmeans_api, index_within, 56, index_within);
