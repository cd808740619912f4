// Finds neighbours. A thread compares a batch of queries with one cluster of samples after another,
// and skips the clusters that the triangle inequality rules out. The filter lists the samples that
// may be nearer than a query's k-th neighbour so far. Those enter the query's heap by their
// reference distance, which in turn lowers the filter's limit.
//
// A batch's pivot is the centre of the cluster of its middle query.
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
#include "core/math/error_bound.h"
#include "core/math/float_bits.h"
#include "core/math/knn_args.h"
#include "core/math/topk.h"
#include "cpu/kernels/int8_kernel.h"
#include "cpu/kernels/kernel.h"
#include "cpu/near_pairs.h"
#include "cpu/panels.h"
#include "cpu/prepared.h"
#include "cpu/state.h"

#include <stdatomic.h>

// A batch's heaps hold at most about this many pairs, unless one panel alone needs more.
enum { HEAP_PAIRS = 1 << 20 };

// Work is counted in terms of the filter in single precision. These are the work between polls,
// about a tenth of a second, and that of one level of a heap.
#define WORK_PER_POLL ((int64_t)1 << 32)
enum { HEAP_WORK = 500 };

enum { RANKS_PER_STEP = 1 << 14 };

// One panel of queries, with the state of their searches.
typedef struct {
  ck_panel filter;
  double kth_distances[CK_MAX_PANEL_ROWS]; // to the k-th neighbour so far, not squared
  double to_pivot[CK_MAX_PANEL_ROWS];      // not squared
  double pivot_radius; // the largest sum of those two: no neighbour is farther from the pivot
  double pivot_slack;  // the largest difference: some query needs every ball this near the pivot
  ck_pair *heaps;      // k pairs for each query
} query_panel;

typedef struct {
  const ck_cpu_operands *operands;
  const ck_knn_args *knn;
  int64_t examined;      // pairs of a query and a sample
  ck_pair_finder finder; // its work is that since the last poll
  int64_t pair_work;     // of one change to a heap

  // The current batch, which has no queries if there is none.
  int64_t queries;
  query_panel *panels;
  int32_t n_panels;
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
  return self->knn->centres + (int64_t)cluster * self->operands->columns;
}

// Recomputes what depends on the k-th neighbours, after the heaps of `lanes` have changed.
static void update_limits(const knn_thread *self, query_panel *panel, uint32_t lanes) {
  const ck_cpu_operands *operands = self->operands;
  for (; lanes != 0; lanes &= lanes - 1) {
    const int64_t lane = ck_trailing_zeros(lanes);
    const double last = panel->heaps[lane * self->knn->k].distance;
    panel->kth_distances[lane] = sqrt(last);
    panel->filter.limits[lane] =
        ck_score_limit(&operands->centres.filter, operands->rows.rounded[panel->filter.rows[lane]],
                       ck_framed_distance(last, operands->rows.frame.scale));
  }
  double radius = 0;
  double slack = -INFINITY;
  for (int32_t lane = 0; lane < panel->filter.count; lane++) {
    const double sum = panel->kth_distances[lane] + panel->to_pivot[lane];
    const double difference = panel->kth_distances[lane] - panel->to_pivot[lane];
    radius = sum > radius ? sum : radius;
    slack = difference > slack ? difference : slack;
  }
  panel->pivot_radius = radius;
  panel->pivot_slack = slack;
}

static void open_panel(knn_thread *self, query_panel *panel, ck_span span, const double *pivot) {
  panel->filter.count = (int32_t)span.count;
  for (int32_t lane = 0; lane < span.count; lane++) {
    panel->filter.rows[lane] = span.list[span.first + lane];
    panel->filter.limits[lane] = INFINITY;
    panel->kth_distances[lane] = INFINITY;
  }
  panel->pivot_radius = panel->pivot_slack = INFINITY;
  ck_panel_start(self->operands, &panel->filter);
  ck_panel_distances(&self->finder, &panel->filter, pivot, panel->to_pivot);
  for (int32_t lane = 0; lane < span.count; lane++)
    panel->to_pivot[lane] = sqrt(panel->to_pivot[lane]);
  for (int64_t i = 0; i < span.count * self->knn->k; i++)
    panel->heaps[i] = ck_no_pair();
}

// Whether the ball around a cluster's centre comes as near to any query as its k-th neighbour. The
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
    if (!ck_beyond(distances[lane], panel->kth_distances[lane] + radius))
      return true;
  return false;
}

// The context of push_samples().
typedef struct {
  query_panel *panel;
  int32_t k;
  uint32_t changed; // a bit for each query whose heap has
  int64_t pushed;
} heap_update;

// Pushes samples into the heaps where they precede the k-th neighbour. A query is not its own
// neighbour.
static void push_samples(void *context, const ck_pair *pairs, int32_t count) {
  heap_update *update = context;
  for (const ck_pair *pair = pairs; pair < pairs + count; pair++) {
    ck_pair *heap = update->panel->heaps + (int64_t)pair->query * update->k;
    if (ck_precedes(*pair, heap[0]) && pair->id != update->panel->filter.rows[pair->query]) {
      ck_heap_replace(heap, update->k, *pair);
      update->panel->filter.cutoffs[pair->query] = heap[0].distance;
      update->changed |= 1U << pair->query;
      update->pushed++;
    }
  }
}

static bool all_final(const knn_thread *self, const query_panel *panel, int32_t sample) {
  int64_t lane = 0;
  while (lane < panel->filter.count && ck_is_final(panel->heaps[lane * self->knn->k], sample))
    lane++;
  return lane == panel->filter.count;
}

// Filters a panel against the cluster's positions up to `end`, and pushes the candidates.
static void scan_slice(knn_thread *self, query_panel *panel, int32_t end) {
  heap_update update = {.panel = panel, .k = self->knn->k};
  ck_find_pairs(&self->finder, &panel->filter, self->first, end,
                (ck_collector){push_samples, &update});
  self->finder.work += update.pushed * self->pair_work;
  if (update.changed != 0)
    update_limits(self, panel, update.changed);
}

// Begins the next cluster, with the panels that may have neighbours in it.
static void probe_cluster(knn_thread *self) {
  const int64_t columns = self->operands->columns;
  const int32_t cluster = ck_nth_probe(self->knn, self->pivot, self->probes++);
  const double *centre = cluster_centre(self, cluster);
  const double *pivot = cluster_centre(self, self->pivot);
  const double radius = ck_radius(self->knn, cluster);
  self->first = self->knn->starts[cluster];
  self->end = self->knn->starts[cluster + 1];
  self->finder.work += CK_BATCH_ROWS * (columns + 8);
  double pivot_distance = 0;
  for (int64_t j = 0; j < columns; j++)
    pivot_distance += (centre[j] - pivot[j]) * (centre[j] - pivot[j]);
  for (query_panel *panel = self->panels; panel < self->panels + self->n_panels; panel++) {
    if (self->first == self->end ||
        !may_have_neighbours(self, panel, centre, radius, pivot_distance))
      continue;
    self->near[self->n_near++] = panel;
    self->examined += (int64_t)panel->filter.count * (self->end - self->first);
  }
}

static void scan_next_slice(knn_thread *self) {
  const int32_t end = ck_slice_end(self->operands, self->first, self->end);
  const int32_t sample = self->operands->centres.order[self->first];
  for (int32_t p = self->n_near - 1; p >= 0; p--) {
    if (all_final(self, self->near[p], sample))
      self->near[p] = self->near[--self->n_near];
    else
      scan_slice(self, self->near[p], end);
  }
  self->first = end;
  if (end == self->end)
    self->n_near = 0;
}

// Moves some neighbours of one query from its heap to the result. The last of them ends the batch.
static void write_neighbours(knn_thread *self) {
  const int64_t k = self->knn->k;
  const int64_t width = self->operands->kernel->panel_rows;
  const query_panel *panel = &self->panels[self->written / k / width];
  const int64_t lane = self->written / k % width;
  const int32_t size = (int32_t)(k - self->written % k);
  const int32_t count = (int32_t)ck_min(size, RANKS_PER_STEP);
  ck_drain_heap(self->knn, panel->filter.rows[lane], panel->heaps + lane * k, size, size - count);
  self->finder.work += count * self->pair_work;
  self->written += count;
  if (self->written == self->queries * k)
    self->queries = 0;
}

static void open_batch(knn_thread *self, ck_span span) {
  const int64_t width = self->operands->kernel->panel_rows;
  self->queries = span.count;
  self->n_panels = (int32_t)ck_ceil_div(span.count, width);
  self->pivot = self->knn->labels[span.list[span.first + span.count / 2]];
  self->written = self->probes = 0;
  for (int32_t p = 0; p < self->n_panels; p++) {
    const ck_span slots_of_panel = {span.first + p * width, ck_min(width, span.count - p * width),
                                    span.list};
    open_panel(self, &self->panels[p], slots_of_panel, cluster_centre(self, self->pivot));
  }
}

// The queries that the threads share out in batches.
typedef struct {
  ck_span span;
  int64_t batch_rows;
  atomic_int_fast64_t taken; // may exceed span.count
  atomic_bool poll_is_due;
} query_queue;

// Works until a poll is due or no query is left.
static void run_thread(knn_thread *self, query_queue *queue) {
  const ck_span span = queue->span;
  for (self->finder.work = 0; !atomic_load_explicit(&queue->poll_is_due, memory_order_relaxed);) {
    if (self->queries == 0) {
      const int64_t done = atomic_fetch_add(&queue->taken, queue->batch_rows);
      if (done >= span.count)
        return;
      open_batch(self, (ck_span){span.first + done, ck_min(queue->batch_rows, span.count - done),
                                 span.list});
    } else if (self->n_near > 0) {
      scan_next_slice(self);
    } else if (self->probes < self->knn->clusters) {
      probe_cluster(self);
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
  knn_thread self = {.operands = operands, .knn = knn};
  self.pair_work = (int64_t)HEAP_WORK * ck_range_of(knn->k).high;
  self.finder = ck_pair_finder_open(arena, operands);
  self.panels = ck_arena_alloc(arena, n_panels, sizeof *self.panels);
  for (int64_t p = 0; self.panels != NULL && p < n_panels; p++) {
    self.panels[p].filter = ck_panel_open(arena, operands);
    self.panels[p].heaps = ck_arena_alloc(arena, ck_min(width, rows) * knn->k, sizeof(ck_pair));
  }
  return self;
}

// The search polls for itself, so it takes any number of queries.
int64_t ck_cpu_block_queries(const ck_backend *backend, const ck_prepared_centres *prepared,
                             int32_t k) {
  (void)backend;
  (void)prepared;
  (void)k;
  return INT32_MAX;
}

ck_status ck_cpu_knn(ck_backend *backend, const ck_prepared_rows *queries,
                     const ck_prepared_centres *samples, ck_span span, ck_knn_args knn) {
  const ck_cpu_operands operands = ck_cpu_operands_of(backend, queries, samples);
  const int32_t threads =
      ck_cpu_threads(backend, span.count * (operands.columns + 8), operands.centres.k / 8.0);
  const int64_t wanted = ck_min(ck_ceil_div(span.count, threads), HEAP_PAIRS / knn.k + 1);
  const int64_t rows =
      ck_min(ck_min(CK_BATCH_ROWS, span.count), ck_round_up(wanted, CK_MAX_PANEL_ROWS));
  ck_arena arena = {0};
  knn_thread *states = ck_arena_alloc(&arena, threads, sizeof *states);
  for (int32_t t = 0; states != NULL && t < threads; t++)
    states[t] = open_thread(&arena, &operands, &knn, rows);
  ck_status status = ck_arena_check(&arena, backend->error);
  if (status == CK_OK && states != NULL) {
    query_queue queue = {.span = span, .batch_rows = rows};
    status = run_threads(backend, states, threads, &queue);
    for (int32_t t = 0; t < threads; t++)
      *knn.examined += states[t].examined;
  }
  ck_arena_release(&arena);
  return status;
}
