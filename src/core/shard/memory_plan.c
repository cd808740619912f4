// Estimates the memory that a job takes, and plans its shards. The estimates err on the high side.
#include "core/shard/memory_plan.h"

#include "core/backend/backend.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/matrix.h"
#include "core/data/source.h"
#include "core/io/load.h"
#include "core/math/dtype.h"
#include "core/math/hartigan.h"
#include "core/math/prices.h"
#include "core/math/topk.h"
#include "core/shard/workload.h"

#include <math.h>

// What each thing costs, in bytes.
enum {
  // A cell of a centre: its double, and its rounded copy.
  CENTRE_CELL_BYTES = 12,
  // The same cell while it is being fitted: its limbs in the exact sums, and copies on their way.
  SUM_CELL_BYTES = 36,
  // A row in a back end: its distance, weight, length and nearest centre; and a label for each
  // model.
  ROW_BYTES = 28,
  LABEL_BYTES = 4,
  // A borrowed row, in place of its cells: its shift.
  BORROWED_ROW_BYTES = 2,
  // A row that streams, on the host: its distance, its label and the label's copy.
  STREAMED_ROW_BYTES = 16,
  // A row of a fit with limits on the sizes, on the host: two labels, and in the first pass about
  // three options, each with its copies and its place in the graph.
  LIMITED_ROW_BYTES = 200,
  // A row of the pool of k-means++, beside its cells: the pairs that it may be part of.
  POOL_ROW_BYTES = 1100,
  // A sample of a search: its place in the order by cluster, and its share of the shortest list of
  // pairs or candidates. If it is compressed, also its inner product for each thread.
  SAMPLE_BYTES = 48,
  SPARSE_SUM_BYTES = 13,
  // A query in flight: its list of candidates and the buffers that sort it, in part for each
  // neighbour.
  CANDIDATE_LIST_BYTES = 4608,
  CANDIDATE_BYTES = 36,
  // A cell of given centres in R: three copies exist at once.
  COPIED_CELL_BYTES = 3 * sizeof(double)
};

enum {
  MIN_WINDOW_ROWS = 64,
  WINDOW_CELLS = 1 << 25, // uploading this many takes milliseconds, which hides a window's waits
  SEARCH_WINDOW_CELLS = 1 << 27, // larger, since a search prunes better among more samples
  SEARCH_WINDOW_ROWS = 1 << 22,
  QUERIES_IN_FLIGHT = 1 << 16,
  QUERY_BLOCK_CELLS = 1 << 25,
  QUERY_BLOCK_PAIRS = 1 << 25,
  // A GPU streams through two shards, so that one uploads while the other's kernels run.
  STREAMING_SHARDS = 2,
  STREAMING_BYTES = 3 << 28, // for those two, beside a resident shard
  // Keeping fewer than one row in this many resident saves less time than larger windows do.
  MIN_RESIDENT_SHARE = 8,
  // Asking for the free memory takes too long for rows, or for centres and results, smaller than
  // this.
  UNCHECKED_ROW_BYTES = 1 << 24,
  UNCHECKED_MIN_BYTES = 1 << 27
};

static double centre_bytes(const ck_workload *workload, double columns) {
  const double cell = CENTRE_CELL_BYTES + (workload->fits ? SUM_CELL_BYTES : 0);
  return cell * workload->k * columns * workload->models;
}

// The pool's size follows size_round() in kmeans/init_plusplus.c.
static double init_bytes(const ck_workload *workload, double rows, double columns) {
  const double pool = fmin(fmax(1024, 8.0 * workload->k), fmax(128, rows / 2));
  return workload->fits ? pool * (POOL_ROW_BYTES + sizeof(double) * columns) : 0;
}

int64_t ck_move_pairs(int64_t rows, int32_t k) {
  return ck_max(k, ck_min(rows * k, 3 * (int64_t)CK_PAIR_BLOCK_ROWS));
}

// Few rows of a large cluster can gain by a move, but most rows of a small one can.
// A round of single moves has a list of pairs, a copy of its rows, and two copies of the centres.
static double single_move_bytes(const ck_workload *workload, int64_t rows, int64_t columns) {
  const int64_t pairs = ck_move_pairs(rows, workload->k);
  const int64_t copied = ck_move_capacity(rows, columns, workload->k) + 2 * (int64_t)workload->k;
  return workload->moves_single_rows
             ? (double)pairs * sizeof(ck_pair) + (double)copied * (double)columns * sizeof(double)
             : 0;
}

// A priced search has a list of pairs, and on a GPU a table of distances.
static double priced_search_bytes(const ck_backend *backend, const ck_workload *workload,
                                  int64_t rows, int32_t columns) {
  const int32_t k = workload->k;
  if (!workload->limits_sizes)
    return 0;
  const int64_t table = ck_table_rows(rows, columns, k) * ck_table_row_bytes(columns, k);
  return (double)ck_min(rows, CK_PAIR_BLOCK_ROWS) * CK_MAX_OPTIONS * sizeof(ck_pair) +
         (backend->ops->array.on_host ? 0 : (double)table);
}

static double neighbour_bytes(double neighbours, bool distances) {
  return neighbours * (double)(sizeof(int32_t) + (distances ? sizeof(double) : 0));
}

// What a block of queries takes: their cells, as they are loaded and as doubles; their results; and
// the candidates of those in flight. Compressed queries are on the host, and have no candidates.
static double query_bytes(const ck_backend *backend, int64_t queries, int32_t columns,
                          bool compressed, int32_t k) {
  const double own = (double)queries * (ROW_BYTES + (double)k * sizeof(ck_pair));
  if (compressed)
    return own;
  return own + (double)queries * columns * (sizeof(double) + sizeof(float)) +
         (double)backend->ops->filter.footprint(backend, queries, columns, 1) +
         (double)ck_min(queries, QUERIES_IN_FLIGHT) * (CANDIDATE_BYTES * k + CANDIDATE_LIST_BYTES);
}

// The queries that the plan of a resident shard allows for. More go into its spare memory.
static int64_t planned_queries(const ck_workload *workload, int64_t samples) {
  return ck_min(ck_min(workload->queries, QUERIES_IN_FLIGHT), ck_ceil_div(samples, 8));
}

int64_t ck_block_queries(const ck_backend *backend, const ck_workload *workload,
                         const ck_matrix *samples, int32_t k, int64_t spare_bytes) {
  const bool compressed = ck_is_compressed(samples);
  const double budget =
      (double)spare_bytes + query_bytes(backend, planned_queries(workload, samples->rows),
                                        samples->columns, compressed, workload->neighbours);
  int64_t queries = ck_host_block_queries(compressed ? 1 : samples->columns, k, 0);
  while (queries > MIN_WINDOW_ROWS &&
         query_bytes(backend, queries, samples->columns, compressed, k) > budget)
    queries -= queries / 4;
  return queries;
}

int64_t ck_host_block_queries(int32_t columns, int32_t k, int32_t shards) {
  const int64_t pairs = shards == 0 ? QUERY_BLOCK_PAIRS : QUERY_BLOCK_PAIRS / 2 / shards;
  return ck_max(1, ck_min(QUERY_BLOCK_CELLS / ck_max(columns, 8), pairs / ck_max(k, 1)));
}

bool ck_holds_all_neighbours(int64_t rows, int32_t k, int64_t spare_bytes) {
  const double candidates = CANDIDATE_BYTES * (double)k + CANDIDATE_LIST_BYTES;
  return neighbour_bytes((double)rows * k, true) +
             (double)ck_min(rows, QUERIES_IN_FLIGHT) * candidates <=
         (double)spare_bytes;
}

bool ck_compresses(const ck_backend *backend, const ck_source *source,
                   const ck_workload *workload) {
  return backend->ops->matrix.compress != NULL && !workload->limits_sizes &&
         backend->ops->matrix.compressed_bytes(backend, source, workload->k) > 0;
}

// A search reads its samples one row at a time, which is fast only if each row is contiguous.
bool ck_borrows(const ck_backend *backend, const ck_source *source, const ck_workload *workload) {
  return ck_is_in_columns(source) && !ck_is_search(workload) && backend->ops->array.on_host;
}

// Some rows of a job on one device.
typedef struct {
  const ck_backend *backend;
  const ck_workload *workload;
  ck_dtype precision;
  ck_source source;
} job_rows;

static job_rows slice_of(job_rows job, int64_t first, int64_t rows) {
  job.source = ck_source_slice(&job.source, first, rows);
  return job;
}

// What samples take beyond their state, if their cells take `matrix` bytes. Compressed ones are
// kept by row and by column. A window is searched for as many queries at once as it has rows.
static double search_bytes(const job_rows *job, const ck_source *samples, double matrix,
                           bool resident) {
  const ck_backend *backend = job->backend;
  const int64_t rows = samples->rows;
  const bool compressed = resident && ck_compresses(backend, samples, job->workload);
  const double held =
      compressed ? 2 * (double)backend->ops->matrix.compressed_bytes(backend, samples, 0) +
                       (double)rows * backend->threads * SPARSE_SUM_BYTES
                 : matrix + (double)backend->ops->filter.footprint(backend, rows, samples->columns,
                                                                   (int32_t)rows);
  return held + (double)rows * SAMPLE_BYTES +
         query_bytes(backend, resident ? planned_queries(job->workload, rows) : rows,
                     samples->columns, compressed, job->workload->neighbours);
}

// The bytes for holding the first `rows` rows: for good, or as a window.
static double bytes_for(const job_rows *job, int64_t rows, bool resident) {
  const ck_backend *backend = job->backend;
  const ck_ops *ops = backend->ops;
  const ck_workload *workload = job->workload;
  const ck_source source = ck_source_slice(&job->source, 0, rows);
  const int32_t columns = source.columns;
  const double state = (double)rows * (ROW_BYTES + LABEL_BYTES * workload->models);
  const double cells = (double)rows * columns;
  const double matrix = resident && ck_borrows(backend, &source, workload)
                            ? (double)rows * BORROWED_ROW_BYTES
                            : cells * (double)ck_dtype_size(job->precision);
  if (ck_is_search(workload))
    return state + search_bytes(job, &source, matrix, resident);
  const double fixed = state + centre_bytes(workload, columns) +
                       fmax(init_bytes(workload, (double)job->source.rows, columns),
                            fmax(single_move_bytes(workload, rows, columns),
                                 priced_search_bytes(backend, workload, rows, columns)));
  if (resident && ck_compresses(backend, &source, workload))
    return fixed + (double)ops->matrix.compressed_bytes(backend, &source, workload->k);
  return fixed + matrix + (double)ops->filter.footprint(backend, rows, columns, workload->k);
}

// The most rows, up to `rows`, that fit the budget, to within a sixteenth.
static int64_t rows_within(const job_rows *job, int64_t budget, int64_t rows, bool resident) {
  while (rows > 0 && bytes_for(job, rows, resident) > (double)budget)
    rows -= ck_ceil_div(rows, 16);
  return rows;
}

// Where no window seems to fit, the smallest is still worth a try.
static int64_t window_rows(const job_rows *job, int64_t budget) {
  const int64_t columns = job->source.columns;
  const int64_t wanted = ck_is_search(job->workload)
                             ? ck_min(SEARCH_WINDOW_CELLS / columns, SEARCH_WINDOW_ROWS)
                             : ck_min(WINDOW_CELLS / columns, job->source.rows);
  return ck_max(MIN_WINDOW_ROWS, rows_within(job, budget, wanted, false));
}

// An eighth of the free memory is left for what the estimates miss, and for other programs.
static ck_status find_budget(ck_backend *backend, int64_t limit, int64_t *budget) {
  CK_TRY(backend->ops->memory.free_bytes(backend, budget));
  *budget = ck_min(*budget / 8 * 7, limit > 0 ? limit : INT64_MAX);
  return CK_OK;
}

// Appends equal shards for the rows from `first` to `end`, with equal shares of the budget. Each
// shard has its own copy of the centres, so one may have to stream although all rows would fit in
// one.
static void add_shards(const job_rows *job, int64_t first, int64_t end, int32_t shards,
                       int64_t budget, bool fits, ck_shard_plan *plans, int32_t *count) {
  budget /= shards;
  for (int32_t i = 0; i < shards; i++) {
    ck_shard_plan plan = {.first = first + (end - first) * i / shards};
    plan.rows = first + (end - first) * (i + 1) / shards - plan.first;
    if (plan.rows == 0)
      continue;
    const job_rows own = slice_of(*job, plan.first, plan.rows);
    const double spare = (double)budget - bytes_for(&own, plan.rows, true);
    plan.streams = !fits || (shards > 1 && spare < 0);
    plan.spare_bytes = (int64_t)fmax(spare, 0);
    plan.window_rows = plan.streams ? window_rows(&own, budget) : 0;
    plans[(*count)++] = plan;
  }
}

ck_status ck_plan_device(ck_backend *backend, const ck_input *input, const ck_workload *workload,
                         ck_plan_options options, ck_shard_plan *plans, int32_t *count) {
  const job_rows job = {backend, workload, input->precision, *input->source};
  const bool single = options.only_device && options.shards <= 1;
  const int64_t rows = job.source.rows;
  const double bytes = bytes_for(&job, rows, true);
  // A search's queries go into the spare memory, so that must be known too if they are many.
  const double wanted =
      bytes + (ck_is_search(workload) ? query_bytes(backend, workload->queries, job.source.columns,
                                                    false, workload->neighbours)
                                      : 0);
  int64_t budget = (int64_t)2 * UNCHECKED_ROW_BYTES; // so that as much again is spare
  if (wanted > UNCHECKED_ROW_BYTES || options.limit > 0 || options.must_stream || !single)
    CK_TRY(find_budget(backend, options.limit, &budget));
  const bool fits = !options.must_stream && bytes <= (double)budget;

  *count = 0;
  int64_t resident = 0;
  if (!fits && options.may_split && !options.must_stream && !ck_is_search(workload)) {
    const int64_t for_windows = ck_min(budget / 2, STREAMING_BYTES);
    resident = rows_within(&job, budget - for_windows, rows, true);
    resident = resident < rows / MIN_RESIDENT_SHARE ? 0 : resident;
    add_shards(&job, 0, resident, 1, budget - for_windows, true, plans, count);
    budget = resident > 0 ? for_windows : budget;
  }
  const bool overlaps = options.may_split && (options.must_stream || bytes > (double)budget);
  const int32_t shards = options.shards > 0 ? options.shards : overlaps ? STREAMING_SHARDS : 1;
  add_shards(&job, resident, rows, shards, budget, fits, plans, count);
  return CK_OK;
}

ck_min_memory ck_min_memory_for_centres(const ck_workload *workload, double rows, double columns,
                                        double results, double all_centres) {
  return (ck_min_memory){.centres = centre_bytes(workload, columns),
                         .working = STREAMED_ROW_BYTES * rows,
                         .results = sizeof(double) * all_centres * columns +
                                    LABEL_BYTES * rows * results +
                                    (workload->limits_sizes ? LIMITED_ROW_BYTES * rows : 0)};
}

ck_min_memory ck_min_memory_for_knn(double neighbours, bool distances) {
  return (ck_min_memory){.results = neighbour_bytes(neighbours, distances)};
}

ck_min_memory ck_min_memory_for_copy(double cells) {
  return (ck_min_memory){.results = COPIED_CELL_BYTES * cells};
}

bool ck_is_worth_checking(double bytes) {
  return bytes >= UNCHECKED_MIN_BYTES;
}

ck_status ck_check_min_bytes(ck_backend *backend, double bytes, ck_shortfall *shortfall) {
  CK_TRY(backend->ops->memory.free_bytes(backend, &shortfall->available));
  shortfall->needed = bytes > (double)shortfall->available ? bytes : 0;
  return CK_OK;
}
