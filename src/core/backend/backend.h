// What core asks of a back end: one table of operations for each job.
//
// Pointers are to the back end's memory unless they are named as the host's. Operations run in the
// order of their calls. They may still be running when they return, unless they write to the host.
#ifndef CK_CORE_BACKEND_BACKEND_H
#define CK_CORE_BACKEND_BACKEND_H

#include "core/base/base.h"
#include "core/base/hooks.h"
#include "core/base/status.h"
#include "core/data/array_args.h"
#include "core/data/kmeans_args.h"
#include "core/data/matrix.h"
#include "core/data/source.h"
#include "core/data/span.h"
#include "core/math/cluster_sums.h"
#include "core/math/dtype.h"
#include "core/math/error_bound.h"
#include "core/math/float_bits.h"
#include "core/math/knn_args.h"
#include "core/math/prices.h"
#include "core/math/problem.h"
#include "core/math/rng.h"
#include "core/math/topk.h"
#include "core/math/weighted_sample.h"
#include "core/math/yinyang.h"

CK_BEGIN_C

typedef struct ck_backend ck_backend;
struct ck_scope;

typedef struct {
  ck_status (*alloc)(ck_backend *backend, int64_t bytes, void **memory);
  void (*dealloc)(ck_backend *backend, void *memory, int64_t bytes);
  // The bytes that `alloc` could still give, within the user's limit.
  ck_status (*free_bytes)(ck_backend *backend, int64_t *host_bytes);
  ck_status (*upload)(ck_backend *backend, void *to, const void *host, int64_t bytes);
  ck_status (*download)(ck_backend *backend, void *host, const void *from, int64_t bytes);
  ck_status (*fill)(ck_backend *backend, void *to, int byte, int64_t bytes);
} ck_memory_ops;

// Strided arrays. data/array_args.h says what each operation does.
typedef struct {
  ck_status (*map)(ck_backend *backend, const ck_map *args);
  ck_status (*reduce)(ck_backend *backend, const ck_reduction *args);
  ck_status (*gather_scatter)(ck_backend *backend, const ck_gather_args *args);
  ck_status (*select)(ck_backend *backend, const ck_select_args *args);
  ck_status (*gemm)(ck_backend *backend, const ck_gemm_args *args);
  // Waits until all earlier operations have finished, but for no more than `seconds`.
  ck_status (*wait_for)(ck_backend *backend, double seconds, bool *host_finished);
  // Gives the address of CK_DTYPES flags in the back end's memory, for `overflowed` below. They
  // outlast the back end, so that they can be read after later operations.
  ck_status (*overflow_flags)(ck_backend *backend, int32_t **flags);
  bool on_host;           // whether the back end's memory is the host's
  bool gemm_takes_narrow; // whether `gemm` takes singles and halves as well as doubles
} ck_array_ops;

// Loading a matrix of rows, and the operations that read or rewrite each row once.
typedef struct {
  // The longest span that one operation should be given, so that an interrupt is noticed in time.
  // The rows are compared with k centres, or with none if k is 0.
  int64_t (*block_rows)(const ck_backend *backend, const ck_matrix *matrix, int32_t k);
  ck_status (*load)(ck_backend *backend, const ck_source *host, ck_span span, ck_matrix matrix);
  // These two are NULL in a back end that does not keep sparse rows compressed. The first gives the
  // most bytes that it needs to hold the rows so and label them by k centres, or 0 if they are too
  // dense. For a search k is 0. The second allocates and loads the matrix, which only this back end
  // can read.
  int64_t (*compressed_bytes)(const ck_backend *backend, const ck_source *host, int32_t k);
  ck_status (*compress)(ck_backend *backend, struct ck_scope *scope, const ck_source *host,
                        ck_dtype precision, ck_matrix *matrix);
  // Widens each column's range of bits to hold the span's values.
  ck_status (*column_ranges)(ck_backend *backend, ck_matrix matrix, ck_span span, ck_range *ranges);
  // Multiplies rows that are not borrowed by 2^shift.
  ck_status (*rescale)(ck_backend *backend, ck_matrix matrix, ck_span span, int32_t shift);
  // Scales the rows to unit length, and lowers *zero_row to the first that is all zeros. Narrow and
  // borrowed rows stay as they are, and get `matrix.lengths`. `zero_row` is NULL for means: see
  // math/normalise.h.
  ck_status (*normalise)(ck_backend *backend, ck_matrix matrix, ck_span span, int32_t *zero_row);
  // Copies the row of each slot, as doubles, to row `slot` of `to`.
  ck_status (*gather)(ck_backend *backend, ck_matrix matrix, ck_span span, double *to);
  // Writes the rows, times 2^shift, as the columns of `to`.
  ck_status (*transpose)(ck_backend *backend, ck_matrix matrix, int32_t shift, double *to);
} ck_matrix_ops;

// Rows and centres as the filter reads them: rounded to low precision, with the error of that
// rounding. Each back end defines its own layout. An object lives in the scope that it was opened
// in, and may allocate there later. A back end can have any number. It points to the matrix that it
// was made from, which the recheck reads, so that matrix must not change while the object is in
// use.
typedef struct ck_prepared_rows ck_prepared_rows;
typedef struct ck_prepared_centres ck_prepared_centres;

// A fit that will label some rows in pass after pass, or a search that has them as its queries. It
// affects only speed and memory.
typedef struct {
  int32_t k;           // the most centres, or 0 if there is no such fit
  int64_t spare_bytes; // that the rows may take beyond their footprint, to make passes faster
  bool searches;
} ck_planned_fit;

typedef struct {
  // The most bytes that the back end takes, beyond the matrices, to label so many rows by k
  // centres.
  int64_t (*footprint)(const ck_backend *backend, int64_t rows, int32_t columns, int32_t k);
  ck_status (*open_rows)(ck_backend *backend, struct ck_scope *scope, ck_matrix matrix,
                         ck_frame frame, ck_planned_fit fit, ck_prepared_rows **rows);
  // Rounds a span that has no list, and starts at a multiple of `block_rows` for k = 0.
  ck_status (*set_rows)(ck_backend *backend, ck_prepared_rows *rows, ck_span span);
  // Allocates for up to `capacity` centres. They can be used with `like`, and with any other rows
  // that have its columns and its frame, and are compressed if it is.
  ck_status (*open_centres)(ck_backend *backend, struct ck_scope *scope,
                            const ck_prepared_rows *like, int32_t capacity,
                            ck_prepared_centres **centres);
  // Replaces the centres by the rows of `matrix`. `order` is NULL, or the centre for each position.
  ck_status (*set_centres)(ck_backend *backend, ck_prepared_centres *centres, ck_matrix matrix,
                           const int32_t *order);
} ck_filter_ops;

enum { CK_MAX_SNAPSHOT_CELLS = 8192 };

typedef struct {
  // Finds each row's nearest centre by the reference distance. Ties go to the lowest centre.
  ck_status (*assign)(ck_backend *backend, const ck_prepared_rows *rows,
                      const ck_prepared_centres *centres, ck_span span, int32_t *nearest);
  // Appends every pair of a slot and a centre whose reference distance is below the slot's limit.
  ck_status (*range_search)(ck_backend *backend, const ck_prepared_rows *rows,
                            const ck_prepared_centres *centres, ck_span span, const double *limits,
                            ck_pairs found);
  // Appends the pairs that math/prices.h describes.
  ck_status (*priced_search)(ck_backend *backend, const ck_prepared_rows *rows,
                             const ck_prepared_centres *centres, ck_span span, ck_priced_args args);

  // How Yinyang bounds (math/yinyang.h) should be set up for these rows and k centres.
  ck_yinyang_config (*yinyang_config)(const ck_backend *backend, const ck_prepared_rows *rows,
                                      int32_t k);
  // Records how far each centre is from bounds.previous, and then sets that to the centres.
  ck_status (*yinyang_drift)(ck_backend *backend, const ck_prepared_centres *centres,
                             ck_yinyang_bounds bounds);
  // `assign` with bounds, for a span without a list and centres in the order of the bounds. If the
  // bounds are initialised, `nearest` must hold the previous pass's labels.
  ck_status (*assign_yinyang)(ck_backend *backend, const ck_prepared_rows *rows,
                              const ck_prepared_centres *centres, ck_span span,
                              ck_yinyang_bounds bounds, int32_t *nearest);

  // data/kmeans_args.h says what these four do.
  ck_status (*paired_distances)(ck_backend *backend, ck_paired_args args, ck_span span);
  ck_status (*accumulate)(ck_backend *backend, ck_update_args args, ck_span span,
                          ck_cluster_sums sums);
  ck_status (*total_distances)(ck_backend *backend, ck_totals_args args);
  ck_status (*farthest)(ck_backend *backend, ck_farthest_args args);

  // Adds `records` consecutive records of `width` limbs to the record at `to`.
  ck_status (*merge)(ck_backend *backend, const int64_t *from, int64_t records, int64_t width,
                     int64_t *to);
  // Sets each centre to its cluster's mean. The centre of an empty cluster stays as it is.
  ck_status (*means)(ck_backend *backend, ck_cluster_sums sums, double *centres);
  // These two let the host start a pass before it knows how the previous one ended. They are NULL
  // in a back end that does not support that. The first is `means`, but only if no cluster is empty
  // and more than `min_moved` rows have moved. It also takes a snapshot of the cells of the sums
  // from the first weight on, which may be at most CK_MAX_SNAPSHOT_CELLS. The second waits only for
  // the first, copies those cells to the host, and says whether the centres have moved.
  ck_status (*guarded_means)(ck_backend *backend, ck_cluster_sums sums, int64_t min_moved,
                             double *centres);
  ck_status (*read_snapshot)(ck_backend *backend, int64_t *host, int64_t cells, bool *host_moved);
  // Draws `count` rows, the ith by ck_random_at(random, i), and gives the total sampling weight.
  // If that is 0, no row is drawn.
  ck_status (*sample)(ck_backend *backend, ck_sampler sampler, ck_random random, int64_t count,
                      int32_t *rows, double *host_total);
} ck_kmeans_ops;

// The samples of a search, as they are to be prepared.
typedef struct {
  ck_matrix matrix;
  ck_frame frame;
  ck_span positions; // the sample at each, from 0 on
  bool dot;          // as in ck_knn_args
  int64_t queries;   // that are expected in all, which affects only speed and memory
} ck_samples_args;

// What decides whether a search gains from the samples' clusters.
typedef struct {
  int64_t queries; // at once
  int64_t samples;
  int32_t columns;
  bool overlap; // the clusters overlap so much that few will be skipped
} ck_search_shape;

// Neighbours. The filter takes the queries as its rows, and the samples as its centres.
typedef struct {
  ck_status (*open_samples)(ck_backend *backend, struct ck_scope *scope, ck_samples_args args,
                            ck_prepared_centres **samples);
  // Whether `knn` should be given clusters.
  bool (*uses_clusters)(const ck_backend *backend, ck_search_shape shape);
  // The longest span for the next call of `knn`.
  int64_t (*block_queries)(const ck_backend *backend, const ck_prepared_centres *samples,
                           int32_t k);
  // Adds the pairs of a query and a sample that it has examined to *host_examined. The queries'
  // frame has the samples' origin, and but for inner products their scale too.
  ck_status (*knn)(ck_backend *backend, const ck_prepared_rows *queries,
                   const ck_prepared_centres *samples, ck_span span, ck_knn_args args,
                   int64_t *host_examined);
} ck_search_ops;

// What decides whether a fit gains from being a problem of a batch.
typedef struct {
  int32_t rows;
  int32_t columns;
  int32_t k;
  bool is_trial;          // its start is a fit with a few centres moved
  int32_t n_local_trials; // of a start by k-means++, or 0 for any other
  double count;           // how many such problems would be as much work as all that the call has
} ck_problem_shape;

// Many small fits at once: see math/problem.h. `host` is the host's copy of the array that follows
// it.
typedef struct {
  bool (*suits)(const ck_backend *backend, ck_problem_shape shape);
  // The bytes that `prepared` must have in a row set, and in a problem.
  int64_t (*set_bytes)(const ck_backend *backend, int32_t rows, int32_t columns);
  int64_t (*problem_bytes)(const ck_backend *backend, int32_t rows, int32_t k, int32_t columns);
  // Runs ck_scan_rows() on all rows of each set, and then fills its `prepared`.
  ck_status (*prepare_sets)(ck_backend *backend, const ck_row_set *host, const ck_row_set *sets,
                            int32_t count);
  // Runs until every problem has ended, and polls meanwhile.
  ck_status (*run_problems)(ck_backend *backend, const ck_problem *host, ck_problem *problems,
                            int32_t count);
  int64_t ample_bytes; // a batch that takes more memory than this is no faster for each problem
} ck_batch_ops;

typedef struct {
  void (*close)(ck_backend *backend);
  // Returns when all earlier operations have finished.
  ck_status (*synchronize)(ck_backend *backend);
  // Between these two the thread may do other work, and must not use or close the back end. The
  // first may be NULL.
  void (*suspend)(ck_backend *backend);
  ck_status (*resume)(ck_backend *backend);
  ck_memory_ops memory;
  ck_array_ops array;
  ck_matrix_ops matrix;
  ck_filter_ops filter;
  ck_kmeans_ops kmeans;
  ck_batch_ops batch;
  ck_search_ops search;
} ck_ops;

// The first member of every back end's own state.
struct ck_backend {
  const ck_ops *ops;
  ck_error *error;       // where a failing operation says why
  const ck_hooks *hooks; // polled inside an operation whose length core cannot foresee
  int64_t bytes;         // allocated through scopes, and not yet freed
  int64_t peak_bytes;
  int32_t threads;     // that it may use on the host
  int32_t gpu;         // from 1, or 0 for the CPU
  int32_t *overflowed; // NULL, or a flag for each type, which operations on arrays set on overflow
};

// Frees a back end, whose scopes must be closed by now. NULL is allowed.
void ck_backend_close(ck_backend *backend);

CK_END_C

#endif
