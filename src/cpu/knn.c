// Finds neighbours. A thread compares a batch of queries with one cluster of samples after another,
// and skips the clusters that the triangle inequality rules out. The filter lists the samples that
// may be nearer than a query's k-th neighbour so far. Those enter the query's heap by their
// reference distance, which in turn lowers the filter's limit.
//
// A batch's pivot is the centre of the cluster of its middle query.
#include "cpu/knn.h"

#include "core/backend/backend.h"
#include "core/base/arena.h"
#include "core/base/base.h"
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

// A batch's heaps hold at most about this many pairs, unless one panel alone needs more.
enum { HEAP_PAIRS = 1 << 20 };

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
  query_panel *panels;  // of one batch
} knn_thread;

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
static uint32_t push_sample(const knn_thread *self, const query_panel *panel, int32_t sample,
                            uint32_t lanes) {
  const ck_matrix *matrix = &self->operands->rows.matrix;
  double distances[CK_MAX_PANEL_ROWS];
  self->operands->kernel->distances(panel->exact, ck_dense_row(matrix, sample, 0), matrix->columns,
                                    distances);
  uint32_t changed = 0;
  for (; lanes != 0; lanes &= lanes - 1) {
    const int64_t lane = ck_trailing_zeros(lanes);
    const ck_pair pair = {0, sample, distances[lane]};
    ck_pair *heap = panel->heaps + lane * self->knn->k;
    if (ck_precedes(pair, heap[0]) && sample != panel->rows[lane]) {
      ck_heap_replace(heap, self->knn->k, pair);
      changed |= 1U << lane;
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
// clusters, so only the positions from `first` to before `end` count.
static void scan_slice(const knn_thread *self, query_panel *panel, ck_tiles slice, int32_t first,
                       int32_t end) {
  const ck_cpu_operands *operands = self->operands;
  operands->kernel->collect(panel->rounded, slice, panel->limits, self->candidates);
  const int64_t stop =
      ck_min(end - slice.first_centre, (int64_t)slice.count * operands->kernel->tile_centres);
  uint32_t changed = 0;
  for (int64_t i = ck_max(0, first - slice.first_centre); i < stop; i++)
    if (self->candidates[i] != 0)
      changed |= push_sample(self, panel, operands->centres.order[slice.first_centre + i],
                             self->candidates[i]);
  if (changed != 0)
    update_limits(self, panel, changed);
}

// Compares the batch with one cluster. A panel skips the cluster if the distance from the pivot to
// its centre rules it out, which is cheap to test, or else if the queries' own distances do.
static void scan_cluster(knn_thread *self, int32_t n_panels, const double *pivot, int32_t cluster) {
  const ck_cpu_operands *operands = self->operands;
  const int64_t columns = operands->columns;
  const int32_t first = self->knn->starts[cluster];
  const int32_t end = self->knn->starts[cluster + 1];
  const double *centre = self->knn->centres + cluster * columns;
  const double radius = ck_radius(self->knn, cluster);
  double pivot_distance = 0;
  for (int64_t j = 0; j < columns; j++)
    pivot_distance += (centre[j] - pivot[j]) * (centre[j] - pivot[j]);
  query_panel *near[CK_BATCH_PANELS];
  int32_t n_near = 0;
  for (query_panel *panel = self->panels; panel < self->panels + n_panels; panel++) {
    if (first == end || ck_beyond(pivot_distance, panel->pivot_radius + radius) ||
        !may_have_neighbours(self, panel, centre, radius))
      continue;
    near[n_near++] = panel;
    self->examined += (int64_t)panel->count * (end - first);
  }
  const int32_t last_tile = (int32_t)ck_ceil_div(end, operands->kernel->tile_centres);
  for (int32_t tile = first / operands->kernel->tile_centres; n_near > 0 && tile < last_tile;) {
    const ck_tiles slice = ck_tile_slice(operands, tile, last_tile);
    const int32_t sample = operands->centres.order[ck_max(first, slice.first_centre)];
    for (int32_t p = n_near - 1; p >= 0; p--) {
      if (all_final(self, near[p], sample))
        near[p] = near[--n_near];
      else
        scan_slice(self, near[p], slice, first, end);
    }
    tile += slice.count;
  }
}

static void search_batch(knn_thread *self, ck_span span) {
  const ck_knn_args *knn = self->knn;
  const int64_t width = self->operands->kernel->panel_rows;
  const int32_t n_panels = (int32_t)ck_ceil_div(span.count, width);
  const int32_t first_cluster = knn->labels[span.list[span.first + span.count / 2]];
  const double *pivot = knn->centres + (int64_t)first_cluster * self->operands->columns;
  for (int32_t p = 0; p < n_panels; p++) {
    const ck_span slots_of_panel = {span.first + p * width, ck_min(width, span.count - p * width),
                                    span.list};
    open_panel(self, &self->panels[p], slots_of_panel, pivot);
  }
  for (int32_t n = 0; n < knn->clusters; n++)
    scan_cluster(self, n_panels, pivot, ck_nth_probe(knn, first_cluster, n));
  for (const query_panel *panel = self->panels; panel < self->panels + n_panels; panel++)
    for (int64_t lane = 0; lane < panel->count; lane++)
      ck_write_heap(knn, panel->rows[lane], panel->heaps + lane * knn->k);
}

static knn_thread open_thread(ck_arena *arena, const ck_cpu_operands *operands,
                              const ck_knn_args *knn, int64_t rows) {
  const int64_t width = operands->kernel->panel_rows;
  const int64_t n_panels = ck_ceil_div(rows, width);
  knn_thread self = {.operands = operands, .knn = knn};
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

// Ties and pruning change a query's cost a hundredfold either way. So the first block has one panel
// for each thread, and a later one is sized to take a fifth of a second at the last block's rate.
// It is also capped at a fifth of a second of filtering with no cluster skipped, where a step down
// a heap counts as 200 multiply-adds.
int64_t ck_cpu_block_queries(const ck_backend *backend, const ck_prepared_centres *prepared,
                             int32_t k) {
  const ck_cpu *cpu = (const ck_cpu *)backend;
  const ck_cpu_centres *samples = (const ck_cpu_centres *)prepared;
  const double work = (double)samples->k * (samples->columns + 8) + (double)k * 200 * 64;
  const int64_t least = (int64_t)CK_MAX_PANEL_ROWS * backend->threads;
  const double by_time = fmin(0x1p33 / work * backend->threads, cpu->queries_per_second / 5);
  return ck_max((int64_t)by_time / least, 1) * least;
}

ck_status ck_cpu_knn(ck_backend *backend, const ck_prepared_rows *queries,
                     const ck_prepared_centres *samples, ck_span span, ck_knn_args knn) {
  const ck_cpu_operands operands = ck_cpu_operands_of(backend, queries, samples);
  const double started = ck_seconds();
  const int32_t threads =
      ck_cpu_threads(backend, span.count * (operands.columns + 8), operands.centres.k / 8.0);
  const int64_t wanted = ck_min(ck_ceil_div(span.count, threads), HEAP_PAIRS / knn.k + 1);
  const int64_t rows =
      ck_min(ck_min(CK_BATCH_ROWS, span.count), ck_round_up(wanted, CK_MAX_PANEL_ROWS));
  ck_arena arena = {0};
  knn_thread *states = ck_arena_alloc(&arena, threads, sizeof *states);
  for (int32_t t = 0; states != NULL && t < threads; t++)
    states[t] = open_thread(&arena, &operands, &knn, rows);
  const ck_status status = ck_arena_check(&arena, backend->error);
  if (status == CK_OK && states != NULL) {
    CK_PARALLEL_DYNAMIC(threads)
    for (int64_t done = 0; done < span.count; done += rows) {
      knn_thread self = states[ck_thread_index()];
      search_batch(&self, (ck_span){span.first + done, ck_min(rows, span.count - done), span.list});
      CK_OMP(atomic)
      *knn.examined += self.examined;
    }
  }
  ck_arena_release(&arena);
  ((ck_cpu *)backend)->queries_per_second = (double)span.count / (ck_seconds() - started + 1e-9);
  return status;
}
