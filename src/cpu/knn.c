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
#include "cpu/kernels/kernel.h"
#include "cpu/operands.h"
#include "cpu/prepared.h"
#include "cpu/row_access.h"
#include "cpu/state.h"

#include <stdatomic.h>

// A batch's heaps hold at most about this many pairs, unless one panel alone needs more.
enum { HEAP_PAIRS = 1 << 20 };

// Work is counted in multiply-adds of the filter. These are the work between polls, about a tenth
// of a second, and that of one column of a reference distance and of one level of a heap.
#define WORK_PER_POLL ((int64_t)1 << 32)
enum { EXACT_WORK = 4, HEAP_WORK = 500 };

enum { RANKS_PER_STEP = 1 << 14 };

// One panel of queries, with the state of their searches.
typedef struct {
  int32_t count;
  int32_t rows[CK_MAX_PANEL_ROWS];
  float limits[CK_MAX_PANEL_ROWS];         // on each query's scores
  double kth_distances[CK_MAX_PANEL_ROWS]; // to the k-th neighbour so far, not squared
  double to_pivot[CK_MAX_PANEL_ROWS];      // not squared
  double pivot_radius; // the largest sum of those two: no neighbour is farther from the pivot
  float *rounded;      // the queries as the filter reads them
  double *exact;       // and before rounding
  ck_pair *heaps;      // k pairs for each query
} query_panel;

typedef struct {
  const ck_cpu_operands *operands;
  const ck_knn_args *knn;
  int64_t examined;     // pairs of a query and a sample
  uint32_t *candidates; // the result of the kernel's `collect` for one slice
  int64_t work;         // since the last poll
  int64_t pair_work;    // of one change to a heap

  // The current batch, which has no queries if there is none.
  int64_t queries;
  query_panel *panels;
  int32_t n_panels;
  int32_t pivot;
  int32_t probes; // clusters begun

  // The cluster that is being scanned: its positions, its next tile, and the panels that need it.
  int32_t first;
  int32_t end;
  int32_t tile;
  query_panel *near[CK_BATCH_PANELS];
  int32_t n_near;

  int64_t written; // neighbours, counted over the batch's queries in turn
} knn_thread;

static const double *cluster_centre(const knn_thread *self, int32_t cluster) {
  return self->knn->centres + (int64_t)cluster * self->operands->columns;
}

// The work of comparing a panel with one row by reference distances.
static int64_t panel_work(const knn_thread *self) {
  return (int64_t)EXACT_WORK * CK_MAX_PANEL_ROWS * (self->operands->columns + 8);
}

// Recomputes what depends on the k-th neighbours, after the heaps of `lanes` have changed.
static void update_limits(const knn_thread *self, query_panel *panel, uint32_t lanes) {
  const ck_cpu_operands *operands = self->operands;
  for (; lanes != 0; lanes &= lanes - 1) {
    const int64_t lane = ck_trailing_zeros(lanes);
    const double last = panel->heaps[lane * self->knn->k].distance;
    panel->kth_distances[lane] = sqrt(last);
    panel->limits[lane] =
        ck_score_limit(&operands->centres.filter, operands->rows.rounded[panel->rows[lane]],
                       ck_framed_distance(last, operands->rows.frame.scale));
  }
  panel->pivot_radius = 0;
  for (int32_t lane = 0; lane < panel->count; lane++) {
    const double radius = panel->to_pivot[lane] + panel->kth_distances[lane];
    panel->pivot_radius = radius > panel->pivot_radius ? radius : panel->pivot_radius;
  }
}

static void open_panel(const knn_thread *self, query_panel *panel, ck_span span,
                       const double *pivot) {
  const ck_cpu_operands *operands = self->operands;
  int32_t slots[CK_MAX_PANEL_ROWS];
  panel->count = (int32_t)span.count;
  for (int32_t lane = 0; lane < CK_MAX_PANEL_ROWS; lane++) {
    slots[lane] = (int32_t)(span.first + ck_min(lane, span.count - 1));
    panel->rows[lane] = span.list[slots[lane]];
    panel->limits[lane] = lane < span.count ? INFINITY : -INFINITY;
    panel->kth_distances[lane] = INFINITY;
  }
  panel->pivot_radius = INFINITY;
  ck_pack_rounded(operands, span, slots, panel->count, panel->rounded);
  ck_pack_exact(operands, span, slots, panel->count, panel->exact);
  operands->kernel->distances(panel->exact, pivot, operands->columns, panel->to_pivot);
  for (int32_t lane = 0; lane < panel->count; lane++)
    panel->to_pivot[lane] = sqrt(panel->to_pivot[lane]);
  for (int64_t i = 0; i < span.count * self->knn->k; i++)
    panel->heaps[i] = ck_no_pair();
}

// Whether the ball around a cluster's centre comes as near to any query as its k-th neighbour.
static bool may_have_neighbours(const knn_thread *self, const query_panel *panel,
                                const double *centre, double radius) {
  double distances[CK_MAX_PANEL_ROWS];
  self->operands->kernel->distances(panel->exact, centre, self->operands->columns, distances);
  for (int32_t lane = 0; lane < panel->count; lane++)
    if (!ck_beyond(distances[lane], panel->kth_distances[lane] + radius))
      return true;
  return false;
}

// Pushes a sample into the heaps of `lanes` where it precedes the k-th neighbour, and returns the
// lanes whose heaps changed. A query is not its own neighbour.
static uint32_t push_sample(knn_thread *self, const query_panel *panel, int32_t sample,
                            uint32_t lanes) {
  const ck_matrix *matrix = &self->operands->rows.matrix;
  double distances[CK_MAX_PANEL_ROWS];
  self->operands->kernel->distances(panel->exact, ck_dense_row(matrix, sample, 0), matrix->columns,
                                    distances);
  uint32_t changed = 0;
  self->work += panel_work(self);
  for (; lanes != 0; lanes &= lanes - 1) {
    const int64_t lane = ck_trailing_zeros(lanes);
    const ck_pair pair = {0, sample, distances[lane]};
    ck_pair *heap = panel->heaps + lane * self->knn->k;
    if (ck_precedes(pair, heap[0]) && sample != panel->rows[lane]) {
      ck_heap_replace(heap, self->knn->k, pair);
      changed |= 1U << lane;
      self->work += self->pair_work;
    }
  }
  return changed;
}

static bool all_final(const knn_thread *self, const query_panel *panel, int32_t sample) {
  int64_t lane = 0;
  while (lane < panel->count && ck_is_final(panel->heaps[lane * self->knn->k], sample))
    lane++;
  return lane == panel->count;
}

// Filters a panel against a slice of samples, and pushes the candidates. A tile may straddle two
// clusters, so only the positions of the current one count.
static void scan_slice(knn_thread *self, query_panel *panel, ck_tiles slice) {
  const ck_cpu_operands *operands = self->operands;
  operands->kernel->collect(panel->rounded, slice, panel->limits, self->candidates);
  const int64_t stop =
      ck_min(self->end - slice.first_centre, (int64_t)slice.count * operands->kernel->tile_centres);
  self->work += stop * CK_MAX_PANEL_ROWS * (operands->columns + 8);
  uint32_t changed = 0;
  for (int64_t i = ck_max(0, self->first - slice.first_centre); i < stop; i++)
    if (self->candidates[i] != 0)
      changed |= push_sample(self, panel, operands->centres.order[slice.first_centre + i],
                             self->candidates[i]);
  if (changed != 0)
    update_limits(self, panel, changed);
}

// Begins the next cluster. A panel skips it if the distance from the pivot to its centre rules it
// out, which is cheap to test, or else if the queries' own distances do.
static void probe_cluster(knn_thread *self) {
  const int64_t columns = self->operands->columns;
  const int32_t cluster = ck_nth_probe(self->knn, self->pivot, self->probes++);
  const double *centre = cluster_centre(self, cluster);
  const double *pivot = cluster_centre(self, self->pivot);
  const double radius = ck_radius(self->knn, cluster);
  self->first = self->knn->starts[cluster];
  self->end = self->knn->starts[cluster + 1];
  self->tile = self->first / self->operands->kernel->tile_centres;
  self->work += self->n_panels * panel_work(self);
  double pivot_distance = 0;
  for (int64_t j = 0; j < columns; j++)
    pivot_distance += (centre[j] - pivot[j]) * (centre[j] - pivot[j]);
  for (query_panel *panel = self->panels; panel < self->panels + self->n_panels; panel++) {
    if (self->first == self->end || ck_beyond(pivot_distance, panel->pivot_radius + radius) ||
        !may_have_neighbours(self, panel, centre, radius))
      continue;
    self->near[self->n_near++] = panel;
    self->examined += (int64_t)panel->count * (self->end - self->first);
  }
}

static void scan_next_slice(knn_thread *self) {
  const ck_cpu_operands *operands = self->operands;
  const int32_t last_tile = (int32_t)ck_ceil_div(self->end, operands->kernel->tile_centres);
  const ck_tiles slice = ck_tile_slice(operands, self->tile, last_tile);
  const int32_t sample = operands->centres.order[ck_max(self->first, slice.first_centre)];
  for (int32_t p = self->n_near - 1; p >= 0; p--) {
    if (all_final(self, self->near[p], sample))
      self->near[p] = self->near[--self->n_near];
    else
      scan_slice(self, self->near[p], slice);
  }
  self->tile += slice.count;
  if (self->tile == last_tile)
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
  ck_drain_heap(self->knn, panel->rows[lane], panel->heaps + lane * k, size, size - count);
  self->work += count * self->pair_work;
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
  for (self->work = 0; !atomic_load_explicit(&queue->poll_is_due, memory_order_relaxed);) {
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
    if (self->work >= WORK_PER_POLL)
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
  self.candidates =
      ck_arena_alloc(arena, operands->kernel->tile_centres, CK_SLICE_TILES * sizeof(uint32_t));
  self.panels = ck_arena_alloc(arena, n_panels, sizeof *self.panels);
  for (int64_t p = 0; self.panels != NULL && p < n_panels; p++) {
    self.panels[p].rounded = ck_arena_alloc(arena, width * operands->columns, sizeof(float));
    self.panels[p].exact = ck_arena_alloc(arena, width * operands->columns, sizeof(double));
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
