// Runs fits, predictions, searches and array jobs without R, for the sanitizers to watch.
//
// Its arguments are one of:
// - kernels: runs each job on each kernel and in each layout, on enough rows to use two threads.
//   It also has a radius search run out of memory for its pairs.
// - LAYOUT STEP: runs each job, mostly on a few rows, and injects a fault at every STEPth event of
//   each kind, one fault in each run.
#include "core/array/array.h"
#include "core/backend/backend.h"
#include "core/backend/fault_injection.h"
#include "core/backend/scope.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/failpoint.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/base/test_settings.h"
#include "core/data/input.h"
#include "core/data/matrix.h"
#include "core/data/source.h"
#include "core/data/view.h"
#include "core/distributed/frame.h"
#include "core/distributed/resources.h"
#include "core/io/deviations.h"
#include "core/io/reader.h"
#include "core/kmeans/kmeans.h"
#include "core/kmeans/params.h"
#include "core/kmeans/predict.h"
#include "core/local/ball_cover.h"
#include "core/math/dtype.h"
#include "core/math/float_bits.h"
#include "core/math/operators.h"
#include "core/math/rng.h"
#include "core/neighbours/index.h"
#include "core/neighbours/neighbours.h"
#include "core/neighbours/params.h"
#include "cpu/cpu.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

// A search looks for clusters and duplicates only among MANY_ROWS, and for so many QUERIES.
enum { FEW_ROWS = 131, MANY_ROWS = 2203, QUERIES = 17 };

typedef enum { FIT, PREDICT, SEARCH, QUERY, ARRAYS, DEVIATIONS } job_kind;
typedef enum { COLUMNS, SPARSE, VIEW, READER } storage;

typedef struct {
  const char *name;
  job_kind kind;
  int32_t columns;
  int32_t k;
  double radius; // if it is not 0, the job is a radius search, after any for the k nearest
  storage storage;
  bool weighted;
  bool omits;    // every seventh row
  bool huge;     // so that the rows are scaled
  bool divided;  // by the source's divisors
  bool distinct; // the given centres
  bool repeats;  // the first 50 rows
  bool indexed;  // so that its searches share one index
  ck_metric metric;
  ck_dtype precision;
  ck_kmeans_params options;
} job;

static const job jobs[] = {
    {"k-means++", FIT, 37, 4, .options = {.n_init = 2, .average_distance = true}},
    {"random", FIT, 3, 3, .storage = VIEW, .omits = true, .huge = true,
     .options = {CK_INIT_RANDOM}},
    {"afkmc2", FIT, 5, 3, .storage = READER, .weighted = true,
     .options = {CK_INIT_AFKMC2, .chain = 10}},
    {"emptied", FIT, 7, 3, .metric = CK_METRIC_COSINE, .precision = CK_DTYPE_HALF,
     .options = {CK_INIT_GIVEN}},
    {"refine", FIT, 2, 2, .options = {.refine = true}},
    {"search", FIT, 2, 3, .options = {.refine = true, .effort = 1.5}},
    {"finish", FIT, 9, 3, .weighted = true,
     .options = {.tolerance = 0.5, .finish = CK_FINISH_HARTIGAN}},
    {"sizes", FIT, 3, 4, .options = {CK_INIT_RANDOM, .size_rule = CK_SIZES_EQUAL}},
    {"bounds", FIT, 4, 70, .options = {CK_INIT_RANDOM, .yinyang_t = 0.5}},
    {"batches", FIT, 3, 3, .weighted = true, .options = {.batch_size = 20}},
    {"sparse", FIT, 37, 3, .storage = SPARSE, .omits = true},
    {"divided array", FIT, 3, 2, .storage = VIEW, .omits = true, .divided = true,
     .precision = CK_DTYPE_HALF},
    {"divided reader", PREDICT, 5, 2, .storage = READER, .divided = true,
     .precision = CK_DTYPE_SINGLE},
    {"deviations", DEVIATIONS, 5, .storage = VIEW, .omits = true, .huge = true},
    {"sparse deviations", DEVIATIONS, 37, .storage = SPARSE, .omits = true},
    {"predict", PREDICT, 17, 50, .precision = CK_DTYPE_SINGLE},
    {"slices", PREDICT, 13, 1160, .distinct = true},
    {"neighbours", SEARCH, 6, 3, .omits = true},
    {"queries", QUERY, 9, 5, .metric = CK_METRIC_COSINE},
    {"radius", SEARCH, 3, .radius = 0.3},
    {"inner products", QUERY, 19, 4, .radius = -100, .metric = CK_METRIC_DOT, .storage = VIEW},
    {"scaled search", QUERY, 3, 2, .radius = 4e169, .huge = true},
    {"sparse search", QUERY, 37, 3, .radius = 1, .storage = SPARSE},
    {"duplicates", QUERY, 3, 4, .repeats = true},
    {"index", QUERY, 3, 2, .radius = 0.5, .repeats = true, .indexed = true},
    {"arrays", ARRAYS, .columns = 5}};

// The CPU stands in for each GPU, so that the placement of rows on GPUs runs too.
static const struct {
  const char *name;
  ck_resources resources;
} layouts[] = {{"resident", {.testing.batching = CK_BATCH_NEVER}},
               {"batch", {.testing.batching = CK_BATCH_ALWAYS}},
               {"shards", {.testing.shards = 2}},
               {"streamed", {.limit = 1, .testing.batching = CK_BATCH_NEVER}},
               {"devices", {.devices = 2, .limit = 1}}};

static const struct {
  ck_event event;
  ck_status status;
} faults[] = {{CK_EVENT_HOST, CK_ERROR_MEMORY},
              {CK_EVENT_ALLOC, CK_ERROR_MEMORY},
              {CK_EVENT_COPY, CK_ERROR_COPY},
              {CK_EVENT_LAUNCH, CK_ERROR_RUNTIME},
              {CK_EVENT_POLL, CK_INTERRUPTED}};

// A job's arrays have their exact sizes, so that a step past the end of any is caught.
typedef struct {
  const job *job;
  ck_arena memory;
  ck_view view;
  ck_csc compressed;
  ck_part part;
  ck_source source;
  ck_input input;
  const double *centres;
} job_data;

typedef struct {
  double *reals;
  int32_t *wholes;
  int64_t n_reals;
  int64_t n_wholes;
} result;

static void *allocate(job_data *work, int64_t count, size_t size) {
  void *memory = ck_arena_zeros(&work->memory, count, size);
  if (memory == NULL)
    abort();
  return memory;
}

static int poll_failpoint(void *unused) {
  (void)unused;
  return ck_failpoint_fires(CK_EVENT_POLL);
}

// Only the main thread may count, so the thread sanitizer reports a call that runs on another.
static int64_t main_thread_calls;

static void count_main_thread_call(void *unused) {
  (void)unused;
  main_thread_calls++;
}

static ck_status read_on_caller(ck_backend *backend, const ck_piece *piece, ck_matrix host) {
  if (backend->hooks->on_caller != NULL)
    backend->hooks->on_caller(backend->hooks->context, count_main_thread_call, NULL);
  for (int64_t i = 0; i < piece->source.rows; i++)
    for (int32_t j = 0; j < host.columns; j++) {
      const double value = (double)(ck_mix((uint64_t)(ck_piece_row(piece, i) * 64 + j)) % 100);
      ck_store_cells(&value, 1, ck_cell_address(&host, i, j), host.type, 1);
    }
  return CK_OK;
}

static void store(job_data *work, const double *cells, int32_t rows) {
  static const ck_reader reader = {read_on_caller};
  const int32_t width = work->job->columns;
  ck_column *columns = allocate(work, width, sizeof *columns);
  int32_t *starts = allocate(work, width + 1, sizeof *starts);
  int32_t *places = allocate(work, (int64_t)rows * width, sizeof *places);
  for (int32_t j = 0; j < width; j++) {
    columns[j] = (ck_column){cells + (int64_t)j * rows, CK_COLUMN_DOUBLE};
    starts[j + 1] = starts[j];
    for (int32_t i = j % 23; i < rows; i += 23)
      places[starts[j + 1]++] = i;
  }
  const storage kind = work->job->storage;
  work->compressed = (ck_csc){starts, places, cells, NULL};
  work->view = ck_view_matrix((void *)cells, CK_DTYPE_DOUBLE, rows, width, false);
  work->part = (ck_part){.rows = rows,
                         .columns = kind == COLUMNS ? columns : NULL,
                         .view = kind == VIEW ? &work->view : NULL,
                         .compressed = kind == SPARSE ? &work->compressed : NULL,
                         .reader = kind == READER ? &reader : NULL};
}

// Unless they are to be distinct, the given centres are all equal but the first, so clusters empty
// and distances tie.
static void make_job_data(job_data *work, const job *given, int32_t rows) {
  *work = (job_data){.job = given};
  const int64_t n_cells = (int64_t)rows * given->columns;
  double *cells = allocate(work, n_cells, sizeof *cells);
  double *weights = allocate(work, rows, sizeof *weights);
  double *centres = allocate(work, (int64_t)given->k * given->columns, sizeof *centres);
  int32_t *kept = allocate(work, rows - rows / 7, sizeof *kept);
  ck_random random = ck_random_stream(1, given->columns);
  for (int64_t at = 0; at < n_cells; at++)
    cells[at] = (ck_random_uniform(&random) + (double)(at % rows % 3)) * (given->huge ? 1e170 : 1);
  for (int64_t at = 0; given->repeats && at < n_cells; at++)
    cells[at] = cells[at - at % rows + at % rows % 50];
  for (int32_t at = 0; at < given->k * given->columns; at++)
    centres[at] = given->distinct ? 3 * ck_random_uniform(&random) : (at == 0 ? 2 : 1);
  for (int32_t i = 0; i < rows; i++) {
    weights[i] = i % 4 * 0.75;
    if (i % 7 != 6)
      kept[i - i / 7] = i;
  }
  double *divisors = allocate(work, given->columns, sizeof *divisors);
  for (int32_t j = 0; j < given->columns; j++)
    divisors[j] = 0.3 + j;
  store(work, cells, rows);
  work->centres = centres;
  work->source = (ck_source){.rows = given->omits ? rows - rows / 7 : rows,
                             .columns = given->columns,
                             .n_parts = 1,
                             .parts = &work->part,
                             .kept = given->omits ? kept : NULL,
                             .divisors = given->divided ? divisors : NULL};
  work->input = (ck_input){.source = &work->source,
                           .weights = given->weighted ? weights : NULL,
                           .metric = given->metric,
                           .precision = given->precision,
                           .hooks.poll = poll_failpoint};
}

static result make_result(job_data *work) {
  const job *given = work->job;
  const int64_t rows = work->source.rows;
  const int64_t lists = (given->kind == QUERY ? QUERIES : rows) * given->k;
  const int64_t sizes[][2] = {[FIT] = {3 + given->k * (given->columns + 1), given->k + rows},
                              [PREDICT] = {rows, rows},
                              [SEARCH] = {lists + 1, lists},
                              [QUERY] = {lists + 1, lists},
                              [ARRAYS] = {given->columns, 0},
                              [DEVIATIONS] = {given->columns, 0}};
  const int64_t *size = sizes[given->kind];
  return (result){allocate(work, size[0], sizeof(double)), allocate(work, size[1], sizeof(int32_t)),
                  size[0], size[1]};
}

static bool same(result a, result b) {
  return memcmp(a.reals, b.reals, (size_t)CK_BYTES(a.reals, a.n_reals)) == 0 &&
         memcmp(a.wholes, b.wholes, (size_t)CK_BYTES(a.wholes, a.n_wholes)) == 0;
}

static ck_status fit(const ck_resources *resources, const job_data *work, result out,
                     ck_error *error) {
  const int32_t k = work->job->k;
  ck_kmeans_params options = work->job->options;
  options.start = work->centres;
  options.n_init = (int32_t)ck_max(options.n_init, 1);
  options.max_updates = options.finish == CK_FINISH_NONE ? 2 : 100;
  ck_fit found = {.k = k,
                  .withinss = out.reals + 3,
                  .centres = out.reals + 3 + k,
                  .sizes = out.wholes,
                  .labels = out.wholes + k};
  ck_profile profile;
  CK_TRY(ck_kmeans(resources, &work->input, &options, &found, 1, &profile, error));
  memcpy(out.reals, (double[]){found.totss, found.passes, found.average_distance},
         3 * sizeof(double));
  return CK_OK;
}

typedef struct {
  ck_arena memory;
  ck_pair_vectors vectors;
  int64_t count;
} pair_result;

static ck_status allocate_pairs(void *context, int64_t count, ck_pair_vectors *vectors,
                                ck_error *error) {
  pair_result *pairs = context;
  pairs->count = count;
  vectors->query = ck_arena_alloc(&pairs->memory, count, sizeof *vectors->query);
  vectors->index = ck_arena_alloc(&pairs->memory, count, sizeof *vectors->index);
  vectors->distances = ck_arena_alloc(&pairs->memory, count, sizeof *vectors->distances);
  pairs->vectors = *vectors;
  return count == 0 ? ck_fail(error, CK_ERROR_ARGUMENT, "The job's radius gives no pair.")
                    : ck_arena_check(&pairs->memory, error);
}

static double digest_of(const pair_result *pairs) {
  const ck_pair_vectors *found = &pairs->vectors;
  uint64_t digest = 0;
  for (int64_t i = 0; i < pairs->count; i++)
    digest = ck_mix(ck_mix(digest + ck_bits(found->distances[i])) +
                    ((uint64_t)found->query[i] << 32 | (uint64_t)found->index[i]));
  return (double)(digest >> 11);
}

// `index` may be NULL.
static ck_status search_once(ck_index *index, const ck_resources *resources, const ck_input *input,
                             const ck_knn_params *request, ck_error *error) {
  ck_knn_profile profile;
  if (index == NULL)
    return ck_find_neighbours(resources, input, request, &profile, error);
  ck_index_suspend(index);
  CK_TRY(ck_index_resume(index));
  return ck_search_index(index, request, &profile);
}

// The queries are the last rows of the samples. The result's first number is a digest of the pairs
// within the radius.
static ck_status search_all(ck_index *index, const ck_resources *resources, const job_data *work,
                            result out, ck_error *error) {
  const job *given = work->job;
  const ck_source last = ck_source_slice(&work->source, work->source.rows - QUERIES, QUERIES);
  const ck_source *queries = given->kind == QUERY ? &last : NULL;
  const ck_knn_params nearest = {
      .queries = queries, .k = given->k, .index = out.wholes, .distances = out.reals + 1};
  if (given->k > 0)
    CK_TRY(search_once(index, resources, &work->input, &nearest, error));
  if (given->radius == 0)
    return CK_OK;
  pair_result pairs = {0};
  const ck_knn_params within = {
      .queries = queries, .radius = given->radius, .allocate = allocate_pairs, .context = &pairs};
  const ck_status status = search_once(index, resources, &work->input, &within, error);
  if (status == CK_OK)
    out.reals[0] = digest_of(&pairs);
  ck_arena_release(&pairs.memory);
  return status;
}

static ck_status search(const ck_resources *resources, const job_data *work, result out,
                        ck_error *error) {
  if (!work->job->indexed)
    return search_all(NULL, resources, work, out, error);
  ck_index index;
  ck_status status = ck_index_open(&index, resources, &work->input, INT32_MAX, work->job->k,
                                   (ck_targets){0}, error);
  if (status == CK_OK)
    status = ck_index_build(&index, (ck_given_clusters){0});
  if (status == CK_OK)
    status = search_all(&index, resources, work, out, error);
  return ck_index_close(&index, NULL, status);
}

// Adds an array's reversed rows to it, swaps two of them, and sums the columns.
static ck_status work_on_arrays(ck_scope *scope, const job_data *work, result out) {
  ck_view x;
  ck_view two;
  ck_view sums = ck_view_matrix(NULL, CK_DTYPE_DOUBLE, 1, work->job->columns, false);
  const int64_t rows = work->source.rows;
  CK_TRY(ck_array_scratch(scope, &work->view, CK_DTYPE_HALF, &x));
  CK_TRY(ck_array_upload(scope, work->view.data, CK_DTYPE_DOUBLE, &x));
  const ck_view reversed = ck_view_slice(&x, 0, rows - 1, rows, -1);
  CK_TRY(ck_array_map(scope, CK_OP_ADD, &x, &reversed, &x));
  ck_selection from = {ck_view_slice(&x, 0, 0, 2, 1), {(const int64_t[]){0, rows - 1}}, &x};
  CK_TRY(ck_array_scratch(scope, &from.shape, CK_DTYPE_HALF, &two));
  CK_TRY(ck_array_gather(scope, &from, &two));
  from.lists[0] = (const int64_t[]){rows - 1, 0};
  CK_TRY(ck_array_scatter(scope, &two, &from));
  CK_TRY(ck_array_scratch(scope, &sums, CK_DTYPE_DOUBLE, &sums));
  CK_TRY(ck_array_reduce(scope, CK_OP_ADD, false, &x, &sums));
  return ck_array_download(scope, &sums, CK_DTYPE_DOUBLE, out.reals);
}

static ck_status open_cpu(const ck_resources *resources, int32_t device, int32_t stream_slot,
                          int32_t threads, ck_backend **backend, ck_error *error) {
  (void)device;
  (void)stream_slot;
  CK_TRY(ck_cpu_open(threads, resources->testing.kernel, backend, error));
  return ck_inject_faults(backend);
}

static ck_status run(ck_resources resources, const job_data *work, result out, ck_error *error) {
  const job *given = work->job;
  resources.open = open_cpu;
  resources.testing.force_bounds = true; // in the jobs that have a yinyang_t
  *error = (ck_error){0};
  memset(out.reals, -1, (size_t)CK_BYTES(out.reals, out.n_reals));
  memset(out.wholes, -1, (size_t)CK_BYTES(out.wholes, out.n_wholes));
  if (given->kind == FIT)
    return fit(&resources, work, out, error);
  if (given->kind == PREDICT)
    return ck_predict(&resources, &work->input, work->centres, given->k, out.wholes, out.reals,
                      error);
  if (given->kind == ARRAYS) {
    ck_backend *backend = NULL;
    CK_TRY(open_cpu(&resources, CK_HOST, 0, resources.threads, &backend, error));
    ck_scope scope = ck_scope_open(backend);
    const ck_status status = ck_scope_close(&scope, work_on_arrays(&scope, work, out));
    ck_backend_close(backend);
    return status;
  }
  if (given->kind == DEVIATIONS) {
    ck_backend *backend = NULL;
    CK_TRY(open_cpu(&resources, CK_HOST, 0, resources.threads, &backend, error));
    backend->hooks = &work->input.hooks;
    const ck_status status = ck_standard_deviations(backend, &work->source, out.reals);
    ck_backend_close(backend);
    return status;
  }
  return search(&resources, work, out, error);
}

static void require(bool holds, const job_data *work, const char *problem, const ck_error *error) {
  if (holds)
    return;
  (void)fprintf(stderr, "%s: %s. %s\n", work->job->name, problem, error->message);
  _Exit(1);
}

static void expect(ck_resources resources, const job_data *work, result found, result expected) {
  ck_error error;
  require(run(resources, work, found, &error) == CK_OK, work, "it failed", &error);
  require(same(found, expected), work, "the result differs", &error);
}

// Windows as small as a limit of one byte makes them would take long over many rows.
static int64_t try_kernels(const job_data *work, result found, result expected) {
  int64_t runs = 0;
  for (int32_t kernel = 0; ck_cpu_kernel_name(kernel) != NULL; kernel++)
    for (size_t i = 0; i < COUNT(layouts); i++, runs++) {
      ck_resources resources = layouts[i].resources;
      resources.testing.kernel = ck_cpu_kernel_name(kernel);
      resources.threads = 2;
      resources.limit *= 1400000;
      expect(resources, work, found, expected);
    }
  return runs;
}

// A job may recover from a failed allocation, but from no other fault. Polls on threads vary in
// number. So few rows get the 8-bit filter, and its allocations, only if its kernel is named.
static int64_t try_faults(ck_resources resources, int64_t step, const job_data *work, result found,
                          result expected) {
  const int64_t blocks = ck_host_live_blocks();
  int64_t runs = 0;
  resources.threads = 1;
  resources.testing.kernel = ck_cpu_kernel_name(0);
  for (size_t i = 0; i < COUNT(faults); i++) {
    for (int64_t n = 1;; n += step, runs++) {
      ck_error error;
      (void)ck_failpoint_set(faults[i].event, n, n);
      const ck_status status = run(resources, work, found, &error);
      if (ck_failpoint_set(0, 0, 0) < n)
        break;
      const bool recovered = status == CK_OK && faults[i].status == CK_ERROR_MEMORY;
      require(recovered || status == faults[i].status, work, "the status is wrong", &error);
      require(recovered ? same(found, expected) : error.message[0] != '\0', work,
              "the result or the message is wrong", &error);
      require(ck_host_live_blocks() == blocks, work, "memory leaked", &error);
    }
    expect(resources, work, found, expected);
  }
  return runs;
}

static ck_status little_free_memory(ck_backend *backend, int64_t *bytes) {
  (void)backend;
  *bytes = 100000000;
  return CK_OK;
}

static ck_status open_small_cpu(const ck_resources *resources, int32_t device, int32_t stream_slot,
                                int32_t threads, ck_backend **backend, ck_error *error) {
  static ck_ops ops;
  CK_TRY(open_cpu(resources, device, stream_slot, threads, backend, error));
  if (ops.close == NULL) {
    ops = *(*backend)->ops;
    ops.memory.free_bytes = little_free_memory;
  }
  (*backend)->ops = &ops;
  return CK_OK;
}

// All pairs of MANY_ROWS rows are more than a search takes without asking for the free memory.
static void try_too_many_pairs(void) {
  static const job all_pairs = {"too many pairs", SEARCH, 2, .radius = INFINITY};
  job_data work;
  make_job_data(&work, &all_pairs, MANY_ROWS);
  const result found = make_result(&work);
  const int64_t blocks = ck_host_live_blocks();
  for (int32_t shards = 1; shards <= 2; shards++) {
    const ck_resources resources = {.open = open_small_cpu, .threads = 2, .testing.shards = shards};
    ck_error error = {0};
    require(search(&resources, &work, found, &error) == CK_ERROR_MEMORY &&
                error.data_error == CK_DATA_MANY_PAIRS,
            &work, "it was not refused", &error);
    require(fabs((double)error.count / MANY_ROWS / MANY_ROWS - 1) < 0.01, &work,
            "the estimate is wrong", &error);
    require(ck_host_live_blocks() == blocks, &work, "memory leaked", &error);
  }
  ck_arena_release(&work.memory);
}

int main(int count, char **arguments) {
  const ck_resources *layout = NULL;
  const int64_t step = count == 3 ? strtol(arguments[2], NULL, 10) : 0;
  for (size_t i = 0; step > 0 && i < COUNT(layouts); i++)
    layout = strcmp(arguments[1], layouts[i].name) == 0 ? &layouts[i].resources : layout;
  if (layout == NULL && (count != 2 || strcmp(arguments[1], "kernels") != 0)) {
    (void)fprintf(stderr, "usage: driver kernels | LAYOUT STEP\n");
    return 2;
  }
  ck_host_start();
  int64_t runs = 0;
  for (size_t i = 0; i < COUNT(jobs); i++) {
    job_data work;
    ck_error error;
    const bool many = layout == NULL || (jobs[i].repeats && layout == &layouts[0].resources);
    make_job_data(&work, &jobs[i], many ? MANY_ROWS : FEW_ROWS);
    const result expected = make_result(&work);
    const result found = make_result(&work);
    require(run((ck_resources){.threads = 1}, &work, expected, &error) == CK_OK, &work, "it failed",
            &error);
    runs += layout == NULL ? try_kernels(&work, found, expected)
                           : try_faults(*layout, step, &work, found, expected);
    ck_arena_release(&work.memory);
  }
  if (layout == NULL)
    try_too_many_pairs();
  printf("%s: %.0f %s\n", arguments[1], (double)runs, layout == NULL ? "runs" : "faults");
  return runs == 0;
}
