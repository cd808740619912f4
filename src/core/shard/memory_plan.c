// Estimates the memory that a job takes, and plans its shards. The estimates err on the high side.
#include "core/shard/memory_plan.h"

#include "core/backend/backend.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/source.h"
#include "core/math/dtype.h"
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
  // A row of the pool of k-means++, beside its cells: the pairs that it may be part of.
  POOL_ROW_BYTES = 1100,
  // A query in flight: its list of candidates, in part for each neighbour.
  CANDIDATE_LIST_BYTES = 3072,
  CANDIDATE_BYTES = 24,
  // A cell of given centres in R: three copies exist at once.
  COPIED_CELL_BYTES = 3 * sizeof(double)
};

enum {
  MIN_WINDOW_ROWS = 64,
  WINDOW_CELLS = 1 << 25, // uploading this many takes milliseconds, which hides a window's waits
  SEARCH_WINDOW_CELLS = 1 << 27, // larger, since a search prunes better among more samples
  SEARCH_WINDOW_ROWS = 1 << 22,
  QUERIES_IN_FLIGHT = 1 << 16,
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
  return ck_max(k, ck_min(rows * k, 3 * (int64_t)CK_MOVE_BLOCK_ROWS));
}

// Few rows of a large cluster can gain by a move, but most rows of a small one can.
int64_t ck_move_capacity(int64_t rows, int64_t columns, int32_t k) {
  enum { MIN_ROWS = 256, SHARE = 8, ROWS_PER_CLUSTER = 16, MAX_CELLS = 1 << 21 };
  const int64_t wanted = ck_max(MIN_ROWS, ck_max(rows / SHARE, ROWS_PER_CLUSTER * (int64_t)k));
  return ck_min(ck_min(wanted, rows), MAX_CELLS / columns);
}

// A round of single moves has a list of pairs, a copy of its rows, and two copies of the centres.
static double single_move_bytes(const ck_workload *workload, int64_t rows, int64_t columns) {
  const int64_t pairs = ck_move_pairs(rows, workload->k);
  const int64_t copied = ck_move_capacity(rows, columns, workload->k) + 2 * (int64_t)workload->k;
  return workload->moves_single_rows
             ? (double)pairs * sizeof(ck_pair) + (double)copied * (double)columns * sizeof(double)
             : 0;
}

static double neighbour_bytes(double neighbours, bool distances) {
  return neighbours * (double)(sizeof(int32_t) + (distances ? sizeof(double) : 0));
}

// The results, the order of the queries, and the candidates of those in flight.
static double search_bytes(const ck_workload *workload, int64_t queries) {
  const double k = workload->neighbours;
  return neighbour_bytes((double)queries * k, true) + (double)queries * sizeof(int32_t) +
         (double)ck_min(queries, QUERIES_IN_FLIGHT) * (CANDIDATE_BYTES * k + CANDIDATE_LIST_BYTES);
}

bool ck_compresses(const ck_backend *backend, const ck_source *source,
                   const ck_workload *workload) {
  return workload->neighbours == 0 && backend->ops->matrix.compress != NULL &&
         backend->ops->matrix.compressed_bytes(backend, source, workload->k) > 0;
}

// A search reads its samples one row at a time, which is fast only if each row is contiguous.
bool ck_borrows(const ck_backend *backend, const ck_source *source, const ck_workload *workload) {
  for (int32_t i = 0; i < source->n_parts; i++)
    if (source->parts[i].columns == NULL)
      return false;
  return workload->neighbours == 0 && backend->ops->array.on_host;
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
  if (workload->neighbours > 0 && resident)
    return state + matrix +
           search_bytes(workload, rows > workload->samples ? rows - workload->samples : rows) +
           (double)ops->filter.footprint(backend, rows, columns, (int32_t)workload->samples);
  // A search copies its window of samples, and as many queries, to one matrix of doubles.
  if (workload->neighbours > 0)
    return 3 * state + matrix + 2 * cells * sizeof(double) + search_bytes(workload, rows) +
           (double)ops->filter.footprint(backend, 2 * rows, columns, (int32_t)rows);
  const double fixed = state + centre_bytes(workload, columns) +
                       fmax(init_bytes(workload, (double)job->source.rows, columns),
                            single_move_bytes(workload, rows, columns));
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
  const int64_t wanted = job->workload->neighbours > 0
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

ck_status ck_plan_device(ck_backend *backend, const ck_input *input, int64_t rows,
                         const ck_workload *workload, ck_plan_options options, ck_shard_plan *plans,
                         int32_t *count) {
  const job_rows job = {backend, workload, input->precision, *input->source};
  const bool single = options.only_device && options.shards <= 1;
  const bool search = workload->neighbours > 0;
  const double bytes = bytes_for(&job, job.source.rows, true);
  int64_t budget = (int64_t)2 * UNCHECKED_ROW_BYTES; // so that as much again is spare
  if (bytes > UNCHECKED_ROW_BYTES || options.limit > 0 || options.must_stream || !single)
    CK_TRY(find_budget(backend, options.limit, &budget));
  // A search among several shards runs window by window, whatever their sizes.
  const bool fits = !options.must_stream && bytes <= (double)budget && (single || !search);

  *count = 0;
  int64_t resident = 0;
  if (!fits && options.may_split && !options.must_stream && !search) {
    const int64_t for_windows = ck_min(budget / 2, STREAMING_BYTES);
    resident = rows_within(&job, budget - for_windows, rows, true);
    resident = resident < rows / MIN_RESIDENT_SHARE ? 0 : resident;
    add_shards(&job, 0, resident, 1, budget - for_windows, true, plans, count);
    budget = resident > 0 ? for_windows : budget;
  }
  const bool overlaps = options.may_split && (options.must_stream || bytes > (double)budget);
  const int32_t shards = options.shards > 0 ? options.shards : overlaps ? STREAMING_SHARDS : 1;
  add_shards(&job, resident, rows, shards, budget, fits, plans, count);
  plans[*count - 1].rows += job.source.rows - rows;
  return CK_OK;
}

ck_min_memory ck_min_memory_for_centres(const ck_workload *workload, double rows, double columns,
                                        double results, double all_centres) {
  return (ck_min_memory){.centres = centre_bytes(workload, columns),
                         .working = STREAMED_ROW_BYTES * rows,
                         .results =
                             sizeof(double) * all_centres * columns + LABEL_BYTES * rows * results};
}

// The CPU back end has lists of its own, from which the caller's are filled.
ck_min_memory ck_min_memory_for_knn(double neighbours, bool distances, bool to_host) {
  const double bytes = neighbour_bytes(neighbours, distances);
  return (ck_min_memory){.working = bytes, .results = to_host ? bytes : 0};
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
