// Finds neighbours. A thread compares a batch of queries with one cluster of samples after another,
// and skips the clusters that the triangle inequality rules out. The filter lists the samples that
// may be within a query's cutoff, and a collector gets their reference distances. In a radius
// search the cutoff is fixed. Otherwise it is the distance of the k-th neighbour so far, and falls
// as samples enter the query's heap.
//
// A batch's pivot is the centre of the cluster of its middle query. If the batches are fewer than
// the threads, several threads take each, and split the samples of every cluster.
//
// Ties, pruning and k change the cost of a batch a thousandfold. So a thread goes through its batch
// in short steps and counts its work, and all threads pause for a poll when one has done enough.
#include "cpu/knn.h"

#include "core/backend/backend.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/hooks.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/math/float_bits.h"
#include "core/math/knn_args.h"
#include "core/math/topk.h"
#include "cpu/kernels/int8_kernel.h"
#include "cpu/kernels/kernel.h"
#include "cpu/near_pairs.h"
#include "cpu/pairs.h"
#include "cpu/panels.h"
#include "cpu/prepared.h"
#include "cpu/sparse/knn.h"
#include "cpu/state.h"

#include <stdatomic.h>

// A batch's heaps hold at most about this many pairs, unless one panel alone needs more.
enum { HEAP_PAIRS = 1 << 20 };

// Work is counted in terms of the filter in single precision. These are the work between polls,
// about a tenth of a second, and that of one level of a heap.
#define WORK_PER_POLL ((int64_t)1 << 32)
enum { HEAP_WORK = 500 };

enum { RANKS_PER_STEP = 1 << 14 };

// The samples are split only if a thread would have fewer queries than this. Each split fills its
// own heaps, so it must have at least so many samples, and so many for each neighbour.
enum { MIN_THREAD_QUERIES = 64, MIN_SPLIT_SAMPLES = 4096, SPLIT_SAMPLES_PER_NEIGHBOUR = 64 };

// One panel of queries, with the state of their searches.
typedef struct {
  ck_panel filter;
  double radii[CK_MAX_PANEL_ROWS];    // the cutoffs, not squared
  double to_pivot[CK_MAX_PANEL_ROWS]; // not squared
  double pivot_radius; // the largest sum of those two: no neighbour is farther from the pivot
  double pivot_slack;  // the largest difference: some query needs every ball this near the pivot
  ck_pair *heaps;      // k pairs for each query
} query_panel;

typedef struct {
  const ck_cpu_operands *operands;
  ck_knn_args knn;       // its `lists` are those of the current split, if there are several
  int64_t examined;      // pairs of a query and a sample
  ck_pair_finder finder; // its work is that since the last poll
  int64_t pair_work;     // of one change to a heap
  ck_pair_buffer within;

  // The current batch, which has no queries if there is none.
  int64_t queries;
  query_panel *panels;
  int32_t n_panels;
  int32_t split;
  int32_t splits;
  int32_t pivot;
  int32_t probes; // clusters begun

  // The cluster that is being scanned: its positions that are left, and the panels that need it.
  int32_t first;
  int32_t end;
  query_panel *near[CK_BATCH_PANELS];
  int32_t n_near;

  int64_t written; // neighbours, counted over the batch's queries in turn
} knn_thread;

static const double *cluster_centre(const knn_thread *self, int32_t cluster) {
  return self->knn.centres + (int64_t)cluster * self->operands->columns;
}

// Recomputes what depends on the cutoffs, after those of `lanes` have changed.
static void update_limits(const knn_thread *self, query_panel *panel, uint32_t lanes) {
  const ck_cpu_operands *operands = self->operands;
  for (; lanes != 0; lanes &= lanes - 1) {
    const int64_t lane = ck_trailing_zeros(lanes);
    const double cutoff = panel->filter.cutoffs[lane];
    panel->radii[lane] = self->knn.clusters > 0 ? sqrt(cutoff) : 0;
    panel->filter.limits[lane] =
        ck_search_limit(&self->knn, &operands->centres.filter,
                        operands->rows.rounded[panel->filter.rows[lane]], cutoff);
  }
  double radius = 0;
  double slack = -INFINITY;
  for (int32_t lane = 0; lane < panel->filter.count; lane++) {
    const double sum = panel->radii[lane] + panel->to_pivot[lane];
    const double difference = panel->radii[lane] - panel->to_pivot[lane];
    radius = sum > radius ? sum : radius;
    slack = difference > slack ? difference : slack;
  }
  panel->pivot_radius = radius;
  panel->pivot_slack = slack;
}

static void open_panel(knn_thread *self, query_panel *panel, ck_span span) {
  const ck_knn_args *knn = &self->knn;
  panel->filter.count = (int32_t)span.count;
  for (int32_t lane = 0; lane < span.count; lane++)
    panel->filter.rows[lane] = (int32_t)ck_span_row(span, span.first + lane);
  ck_panel_start(self->operands, &panel->filter);
  if (knn->clusters > 0)
    ck_panel_distances(&self->finder, &panel->filter, cluster_centre(self, self->pivot),
                       panel->to_pivot);
  for (int32_t lane = 0; lane < span.count; lane++) {
    panel->to_pivot[lane] = knn->clusters > 0 ? sqrt(panel->to_pivot[lane]) : 0;
    panel->filter.cutoffs[lane] = knn->k == 0 ? knn->cutoff : INFINITY;
  }
  for (int64_t i = 0; i < span.count * knn->k; i++)
    panel->heaps[i] = ck_no_pair();
  update_limits(self, panel, (uint32_t)(((uint64_t)1 << span.count) - 1));
}

// Whether the ball around a cluster's centre comes within any query's cutoff. The
// distance from the pivot to the centre often decides that, and is cheaper than the queries' own.
static bool may_have_neighbours(knn_thread *self, query_panel *panel, const double *centre,
                                double radius, double pivot_distance) {
  if (ck_beyond(pivot_distance, panel->pivot_radius + radius))
    return false;
  if (sqrt(pivot_distance) <= panel->pivot_slack + radius)
    return true;
  double distances[CK_MAX_PANEL_ROWS];
  ck_panel_distances(&self->finder, &panel->filter, centre, distances);
  for (int32_t lane = 0; lane < panel->filter.count; lane++)
    if (!ck_beyond(distances[lane], panel->radii[lane] + radius))
      return true;
  return false;
}

// The context of the two collectors.
typedef struct {
  knn_thread *self;
  query_panel *panel;
  uint32_t changed; // a bit for each query whose cutoff has
} collection;

// Pushes samples into the heaps where they precede the k-th neighbour.
static void collect_nearest(void *context, const ck_pair *pairs, int32_t count) {
  collection *job = context;
  const ck_knn_args *knn = &job->self->knn;
  ck_panel *filter = &job->panel->filter;
  for (const ck_pair *pair = pairs; pair < pairs + count; pair++) {
    ck_pair *heap = job->panel->heaps + (int64_t)pair->query * knn->k;
    if (ck_precedes(*pair, heap[0]) &&
        !ck_is_own_sample(knn, filter->rows[pair->query], pair->id)) {
      ck_heap_replace(heap, knn->k, *pair);
      filter->cutoffs[pair->query] = heap[0].distance;
      job->changed |= 1U << pair->query;
      job->self->finder.work += job->self->pair_work;
    }
  }
}

static void collect_within(void *context, const ck_pair *pairs, int32_t count) {
  const collection *job = context;
  const ck_knn_args *knn = &job->self->knn;
  for (const ck_pair *pair = pairs; pair < pairs + count; pair++) {
    const int32_t row = job->panel->filter.rows[pair->query];
    if (pair->distance <= knn->cutoff && !ck_is_own_sample(knn, row, pair->id))
      ck_buffer_pair(&job->self->within, knn->found, (ck_pair){row, pair->id, pair->distance});
  }
}

// Begins this split's share of the positions from `first` to before `end`.
static void set_positions(knn_thread *self, int32_t first, int32_t end) {
  const ck_span share =
      ck_cpu_share((ck_span){first, end - first, NULL}, self->split, self->splits);
  self->first = (int32_t)share.first;
  self->end = (int32_t)(share.first + share.count);
}

static void add_near(knn_thread *self, query_panel *panel) {
  self->near[self->n_near++] = panel;
  self->examined += (int64_t)panel->filter.count * (self->end - self->first);
}

// Begins the next cluster, with the panels that may have neighbours in it.
static void probe_cluster(knn_thread *self) {
  const int64_t columns = self->operands->columns;
  const int32_t cluster = ck_nth_probe(&self->knn, self->pivot, self->probes++);
  const double *centre = cluster_centre(self, cluster);
  const double *pivot = cluster_centre(self, self->pivot);
  const double radius = ck_radius(&self->knn, cluster);
  set_positions(self, self->knn.starts[cluster], self->knn.starts[cluster + 1]);
  self->finder.work += CK_BATCH_ROWS * (columns + 8);
  double pivot_distance = 0;
  for (int64_t j = 0; j < columns; j++)
    pivot_distance += (centre[j] - pivot[j]) * (centre[j] - pivot[j]);
  for (query_panel *panel = self->panels; panel < self->panels + self->n_panels; panel++)
    if (self->first < self->end && may_have_neighbours(self, panel, centre, radius, pivot_distance))
      add_near(self, panel);
}

static void scan_next_slice(knn_thread *self) {
  const int32_t end = ck_slice_end(self->operands, self->first, self->end);
  for (int32_t p = 0; p < self->n_near; p++) {
    collection job = {self, self->near[p], 0};
    ck_find_pairs(&self->finder, &job.panel->filter, self->first, end,
                  (ck_collector){self->knn.k > 0 ? collect_nearest : collect_within, &job});
    if (job.changed != 0)
      update_limits(self, job.panel, job.changed);
  }
  self->first = end;
  if (end == self->end)
    self->n_near = 0;
}

// Moves some neighbours of one query from its heap to the result. The last of them ends the batch.
static void write_neighbours(knn_thread *self) {
  const int64_t k = self->knn.k;
  const int64_t width = self->operands->kernel->panel_rows;
  const query_panel *panel = &self->panels[self->written / k / width];
  const int64_t lane = self->written / k % width;
  const int32_t size = (int32_t)(k - self->written % k);
  const int32_t count = (int32_t)ck_min(size, RANKS_PER_STEP);
  ck_drain_heap(&self->knn, panel->filter.rows[lane], panel->heaps + lane * k, size, size - count);
  self->finder.work += count * self->pair_work;
  self->written += count;
  if (self->written == self->queries * k)
    self->queries = 0;
}

static void open_batch(knn_thread *self, ck_span span) {
  const int64_t width = self->operands->kernel->panel_rows;
  const ck_knn_args *knn = &self->knn;
  self->queries = span.count;
  self->n_panels = (int32_t)ck_ceil_div(span.count, width);
  self->pivot = knn->clusters > 0 ? knn->labels[ck_span_row(span, span.first + span.count / 2)] : 0;
  self->written = self->probes = 0;
  set_positions(self, 0, self->operands->centres.k);
  for (int32_t p = 0; p < self->n_panels; p++) {
    const ck_span slots_of_panel = {span.first + p * width, ck_min(width, span.count - p * width),
                                    span.list};
    open_panel(self, &self->panels[p], slots_of_panel);
    if (knn->clusters == 0)
      add_near(self, &self->panels[p]);
  }
}

// The work that the threads share out: each batch of queries, once for each split.
typedef struct {
  ck_span span;
  int64_t batch_rows;
  int32_t splits;
  ck_pair
      *split_lists; // with several splits, `split_pairs` for each, as the `lists` of ck_knn_args
  int64_t split_pairs;
  atomic_int_fast64_t taken;
  atomic_bool poll_is_due;
} query_queue;

static bool take_batch(knn_thread *self, query_queue *queue) {
  const ck_span span = queue->span;
  const int64_t taken = atomic_fetch_add(&queue->taken, 1);
  const int64_t done = taken / queue->splits * queue->batch_rows;
  if (done >= span.count)
    return false;
  self->splits = queue->splits;
  self->split = (int32_t)(taken % queue->splits);
  if (queue->split_lists != NULL)
    self->knn.lists = queue->split_lists + self->split * queue->split_pairs;
  open_batch(self,
             (ck_span){span.first + done, ck_min(queue->batch_rows, span.count - done), span.list});
  return true;
}

// Works until a poll is due, no query is left, or a radius search's list has overflowed.
static void run_thread(knn_thread *self, query_queue *queue) {
  const bool has_radius = self->knn.k == 0;
  for (self->finder.work = 0; !atomic_load_explicit(&queue->poll_is_due, memory_order_relaxed);) {
    if (self->queries == 0) {
      if (!take_batch(self, queue))
        return;
    } else if (self->n_near > 0) {
      if (has_radius && ck_pairs_overflow(self->knn.found))
        return;
      scan_next_slice(self);
    } else if (self->probes < self->knn.clusters) {
      probe_cluster(self);
    } else if (has_radius) {
      ck_flush_buffer(&self->within, self->knn.found);
      self->queries = 0;
    } else {
      write_neighbours(self);
    }
    if (self->finder.work >= WORK_PER_POLL)
      atomic_store(&queue->poll_is_due, true);
  }
}

// A thread works on a copy of its state, so that no two threads write to one cache line.
static ck_status run_threads(ck_backend *backend, knn_thread *states, int32_t threads,
                             query_queue *queue) {
  while (true) {
    CK_PARALLEL_FOR(threads)
    for (int32_t t = 0; t < threads; t++) {
      knn_thread self = states[t];
      run_thread(&self, queue);
      ck_int8_release(self.operands->int8);
      states[t] = self;
    }
    if (!atomic_exchange(&queue->poll_is_due, false))
      return CK_OK;
    CK_TRY(ck_poll_hooks(backend->hooks, backend->error));
  }
}

static knn_thread open_thread(ck_arena *arena, const ck_cpu_operands *operands,
                              const ck_knn_args *knn, int64_t rows) {
  const int64_t width = operands->kernel->panel_rows;
  const int64_t n_panels = ck_ceil_div(rows, width);
  knn_thread self = {.operands = operands, .knn = *knn};
  self.pair_work = (int64_t)HEAP_WORK * ck_range_of(knn->k + 1).high;
  self.finder = ck_pair_finder_open(arena, operands);
  self.panels = ck_arena_alloc(arena, n_panels, sizeof *self.panels);
  for (int64_t p = 0; self.panels != NULL && p < n_panels; p++) {
    self.panels[p].filter = ck_panel_open(arena, operands);
    self.panels[p].heaps = ck_arena_alloc(arena, ck_min(width, rows) * knn->k, sizeof(ck_pair));
  }
  return self;
}

static void merge_splits(const query_queue *queue, const ck_knn_args *knn, int32_t threads) {
  const ck_span span = queue->span;
  CK_PARALLEL_FOR(threads)
  for (int64_t slot = span.first; slot < span.first + span.count; slot++) {
    const int64_t row = ck_span_row(span, slot);
    ck_pair *list = queue->split_lists + row * knn->k;
    for (int32_t split = 1; split < queue->splits; split++)
      ck_merge_topk(list, knn->k, list + split * queue->split_pairs, knn->k);
    for (int32_t rank = 0; rank < knn->k; rank++)
      ck_write_neighbour(knn, row, rank, list[rank]);
  }
}

static query_queue plan_queue(const ck_cpu_operands *operands, ck_span span, int32_t k,
                              int32_t threads) {
  const int64_t most =
      ck_min(CK_BATCH_ROWS, ck_round_up(HEAP_PAIRS / (k + 1) + 1, CK_MAX_PANEL_ROWS));
  const int64_t useful =
      operands->centres.k / (MIN_SPLIT_SAMPLES + (int64_t)SPLIT_SAMPLES_PER_NEIGHBOUR * k);
  const int64_t splits = span.count >= (int64_t)MIN_THREAD_QUERIES * threads
                             ? 1
                             : ck_clamp(threads / ck_ceil_div(span.count, most), 1, useful);
  const int64_t wanted = ck_round_up(ck_ceil_div(span.count, threads / splits), CK_MAX_PANEL_ROWS);
  return (query_queue){.span = span,
                       .batch_rows = ck_min(ck_min(most, span.count), wanted),
                       .splits = (int32_t)splits,
                       .split_pairs = operands->rows.matrix.rows * k};
}

static ck_status search_dense(ck_arena *arena, ck_backend *backend, const ck_cpu_operands *operands,
                              ck_span span, const ck_knn_args *knn, int64_t *examined) {
  const int64_t lanes = ck_round_up(span.count, operands->kernel->panel_rows);
  const int32_t threads =
      ck_cpu_threads(backend, lanes * (operands->columns + 8), operands->centres.k / 8.0);
  query_queue queue = plan_queue(operands, span, knn->k, threads);
  if (queue.splits > 1 && knn->k > 0)
    queue.split_lists = ck_arena_alloc(arena, queue.splits * queue.split_pairs, sizeof(ck_pair));
  knn_thread *states = ck_arena_alloc(arena, threads, sizeof *states);
  CK_TRY(ck_arena_check(arena, backend->error));
  for (int32_t t = 0; t < threads; t++)
    states[t] = open_thread(arena, operands, knn, queue.batch_rows);
  CK_TRY(ck_arena_check(arena, backend->error));
  CK_TRY(run_threads(backend, states, threads, &queue));
  for (int32_t t = 0; t < threads; t++)
    *examined += states[t].examined;
  if (queue.split_lists != NULL)
    merge_splits(&queue, knn, threads);
  return CK_OK;
}

// Even if none is skipped, a query's own cluster lowers its cutoff early.
bool ck_cpu_uses_clusters(const ck_backend *backend, ck_search_shape shape) {
  (void)backend;
  (void)shape;
  return true;
}

// The search of dense samples polls for itself, so it takes any number of queries.
int64_t ck_cpu_block_queries(const ck_backend *backend, const ck_prepared_centres *prepared,
                             int32_t k) {
  const ck_cpu_centres *samples = (const ck_cpu_centres *)prepared;
  (void)k;
  return samples->inverted == NULL ? INT32_MAX : ck_sparse_block_queries(backend, samples);
}

ck_status ck_cpu_knn(ck_backend *backend, const ck_prepared_rows *queries,
                     const ck_prepared_centres *samples, ck_span span, ck_knn_args knn,
                     int64_t *examined) {
  const ck_cpu_operands operands = ck_cpu_operands_of(backend, queries, samples);
  if (operands.centres.inverted != NULL)
    return ck_sparse_knn(backend, &operands, span, &knn, examined);
  ck_arena arena = {0};
  const ck_status status = search_dense(&arena, backend, &operands, span, &knn, examined);
  ck_arena_release(&arena);
  return status;
}
