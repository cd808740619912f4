// Runs the filter in single precision with the prices added to the centres' first terms. A row has
// only one option if its label has the lowest score, and the next is higher by a margin. The other
// rows get reference distances to their label, and to the centres within that margin.
#include "cpu/priced_search.h"

#include "core/backend/backend.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/math/error_bound.h"
#include "core/math/prices.h"
#include "core/math/topk.h"
#include "cpu/assign.h"
#include "cpu/assign_args.h"
#include "cpu/assign_single.h"
#include "cpu/batch.h"
#include "cpu/kernels/kernel.h"
#include "cpu/near_pairs.h"
#include "cpu/pairs.h"
#include "cpu/panels.h"
#include "cpu/prepared.h"
#include "cpu/row_access.h"
#include "cpu/state.h"

#include <math.h>
#include <string.h>

// A price or a margin above this, in the units of scores, rules nothing out.
#define LARGEST_SCORE 1e30

// Rows wait for their reference distances until they have about this many cells. They are then
// copied together, which reads borrowed columns several times as fast as a panel at a time.
enum { WAITING_CELLS = 1 << 16, MOST_WAITING = 1024 };

typedef struct {
  ck_assign_args filter; // whose tiles include the prices
  ck_priced_args args;
  double largest_price; // in size, and in the units of scores
} search_job;

typedef struct {
  _Alignas(CK_CACHE_LINE) const search_job *job;
  float *panels; // of a batch
  int32_t waiting;
  int32_t slots[MOST_WAITING];
  int32_t rows[MOST_WAITING];
  float limits[MOST_WAITING];
  ck_cpu_operands copied; // the job's, but with the copy of the waiting rows as the rows' matrix
  ck_panel panel;
  ck_pair_finder finder;
  ck_row_options options[CK_MAX_PANEL_ROWS];
  ck_pair_buffer found;
} search_thread;

static double as_score(const ck_cpu_operands *operands, double distance) {
  return distance * operands->rows.frame.scale * operands->rows.frame.scale / 2;
}

// The most by which the difference between two scores of a batch's row can be off. With R for
// |x| + |c| and r for both residuals, steps 1 and 2 of math/error_bound.h put a score within
// noise / 2 + r (R + r / 2) of half the squared distance, less a term that is the same for all
// centres. A price adds its own rounding, and its share in that of the partial sums. There are two
// scores, and doubling once more covers the rounding of the reference distances and of the limits.
static double allowance_for(const search_job *job, ck_rounded worst_row) {
  const ck_cpu_operands *operands = &job->filter.operands;
  const ck_filter *filter = &operands->centres.filter;
  const float row_norm = ck_sqrt(worst_row.square);
  const float centre_norm = ck_sqrt(filter->worst.square);
  const double residuals = (double)worst_row.residual + filter->worst.residual;
  const double error = ck_noise(filter, row_norm, centre_norm) / 2 +
                       residuals * (row_norm + centre_norm + residuals / 2) +
                       (filter->gamma + 0x1p-22) * job->largest_price;
  return operands->centres.clamped || job->largest_price >= LARGEST_SCORE ? INFINITY : 4 * error;
}

static void show_centres(void *context, const ck_pair *pairs, int32_t count) {
  search_thread *self = context;
  for (const ck_pair *pair = pairs; pair < pairs + count; pair++)
    ck_show_centre(&self->job->args, pair->id, pair->distance, &self->options[pair->query]);
}

// Lists the options of a panel of the waiting rows, from the row `start` on.
static void measure_panel(search_thread *self, int32_t start) {
  const ck_cpu_operands *operands = &self->copied;
  const ck_collector collector = {show_centres, self};
  ck_panel *panel = &self->panel;
  panel->count = (int32_t)ck_min(operands->kernel->panel_rows, self->waiting - start);
  for (int32_t lane = 0; lane < panel->count; lane++) {
    ck_start_options(&self->job->args, self->slots[start + lane], &self->options[lane]);
    panel->rows[lane] = self->rows[start + lane];
    panel->limits[lane] = self->limits[start + lane];
  }
  ck_panel_start(operands, panel);
  // The panel has found its rounded rows. From here on it needs only the copy.
  for (int32_t lane = 0; lane < CK_MAX_PANEL_ROWS; lane++)
    panel->rows[lane] = start + (int32_t)ck_min(lane, panel->count - 1);
  for (int32_t first = 0, end = 0; first < operands->centres.k; first = end) {
    end = ck_slice_end(operands, first, operands->centres.k);
    ck_find_pairs(&self->finder, panel, first, end, collector);
  }
  for (int32_t lane = 0; lane < panel->count; lane++) {
    const ck_pair own = self->options[lane].own;
    const ck_pair drawn = self->options[lane].drawn;
    if (own.distance == INFINITY)
      ck_queue_pair(&self->finder, lane, panel->rows[lane], own.id, collector);
    if (drawn.distance == INFINITY && drawn.id != own.id)
      ck_queue_pair(&self->finder, lane, panel->rows[lane], drawn.id, collector);
  }
  ck_flush_pairs(&self->finder, collector);
  for (ck_row_options *row = self->options; row < self->options + panel->count; row++)
    for (int32_t i = 0, count = ck_end_options(&self->job->args, row); i < count; i++)
      ck_buffer_pair(&self->found, self->job->args.found, row->pairs[i]);
}

static void measure_waiting_rows(search_thread *self) {
  const ck_cpu_operands *operands = &self->job->filter.operands;
  ck_copy_cells(&operands->rows.matrix, (ck_span){0, self->waiting, self->rows}, 0,
                operands->columns, self->copied.rows.matrix.values, operands->columns, 1);
  for (int32_t start = 0; start < self->waiting; start += operands->kernel->panel_rows)
    measure_panel(self, start);
  self->waiting = 0;
}

static void search_batch(search_thread *self, ck_batch *batch) {
  const search_job *job = self->job;
  const ck_priced_args *args = &job->args;
  const ck_cpu_operands *operands = &job->filter.operands;
  const int32_t width = operands->kernel->panel_rows;
  ck_top2 panels[CK_BATCH_PANELS];
  ck_complete_batch(&job->filter, batch);
  ck_find_lowest_scores(&job->filter, batch, self->panels, panels);
  const double allowance = allowance_for(job, batch->worst);
  const double wide_margin = (allowance + as_score(operands, args->slack)) * CK_REL_MARGIN;
  const float margin = wide_margin < LARGEST_SCORE ? (float)wide_margin : INFINITY;
  const double per_score = 1 / as_score(operands, CK_REL_MARGIN);
  const ck_top2 *lowest = panels;
  for (int32_t i = 0; i < batch->count; lowest++)
    for (int32_t lane = 0; lane < width && i < batch->count; lane++, i++) {
      const int32_t slot = batch->slots[i];
      const float limit = lowest->best[lane] + margin;
      if (args->gaps != NULL && args->skip_above < 0)
        args->gaps[slot] =
            ((double)lowest->second[lane] - lowest->best[lane] - allowance) * per_score;
      if (lowest->second[lane] > limit && (int32_t)lowest->centre[lane] == args->labels[slot])
        continue;
      if (args->gaps != NULL)
        args->gaps[slot] = 0;
      self->slots[self->waiting] = slot;
      self->rows[self->waiting] = batch->rows[i];
      self->limits[self->waiting] = limit;
      if (++self->waiting == self->copied.rows.matrix.rows)
        measure_waiting_rows(self);
    }
}

// Searches the slots from `first` to before `end`, or those of them that their gaps do not rule
// out.
static void search_chunk(search_thread *self, int64_t first, int64_t end) {
  const ck_priced_args *args = &self->job->args;
  ck_batch batch;
  while (first < end) {
    ck_start_batch(&self->job->filter, first, ck_min(CK_BATCH_ROWS, end - first), &batch);
    if (args->gaps == NULL || args->skip_above < 0) {
      first += batch.count;
    } else {
      batch.consecutive = false;
      for (batch.count = 0; batch.count < CK_BATCH_ROWS && first < end; first++) {
        batch.slots[batch.count] = (int32_t)first;
        batch.count += !(args->gaps[first] > args->skip_above);
      }
    }
    if (batch.count > 0)
      search_batch(self, &batch);
  }
}

// Gives the job a copy of the centres' tiles, with the prices added.
static void add_prices(search_job *job, float *tiles, int64_t cells) {
  ck_cpu_operands *operands = &job->filter.operands;
  const int64_t width = operands->kernel->tile_centres;
  memcpy(tiles, operands->centres.tiles, (size_t)cells * sizeof *tiles);
  operands->centres.tiles = tiles;
  for (int64_t c = 0; c < operands->centres.k; c++) {
    const double price = as_score(operands, job->args.prices[c]);
    job->largest_price = fmax(job->largest_price, fabs(price));
    if (fabs(price) < LARGEST_SCORE)
      tiles[c / width * width * (operands->columns + 1) + c % width] += (float)price;
  }
}

// The caller checks the arena.
static void open_thread(ck_arena *arena, const search_job *job, search_thread *self) {
  const ck_cpu_operands *operands = &job->filter.operands;
  const int32_t columns = operands->columns;
  const int64_t rows =
      ck_min(MOST_WAITING, ck_round_up(1 + WAITING_CELLS / columns, CK_MAX_PANEL_ROWS));
  const int64_t panels = CK_BATCH_ROWS / operands->kernel->panel_rows;
  self->job = job;
  self->waiting = self->found.count = 0;
  self->panels = ck_arena_alloc(arena, panels * ck_panel_cells(operands), sizeof(float));
  self->copied = *operands;
  self->copied.rows.matrix =
      ck_doubles(ck_arena_alloc(arena, rows * columns, sizeof(double)), rows, columns);
  self->panel = ck_panel_open(arena, &self->copied);
  self->finder = ck_pair_finder_open(arena, &self->copied);
}

static ck_status search(ck_arena *arena, const ck_backend *backend, search_job *job) {
  const ck_cpu_operands *operands = &job->filter.operands;
  const ck_kernel *kernel = operands->kernel;
  const ck_span span = job->filter.span;
  const int32_t k = operands->centres.k;
  const int32_t threads =
      ck_cpu_threads(backend, span.count * (operands->columns + 8), 2 + k / 8.0);
  const int64_t tile_cells = ck_round_up(k, kernel->tile_centres) * (operands->columns + 1);
  float *tiles = ck_arena_alloc(arena, tile_cells, sizeof *tiles);
  search_thread *states = ck_arena_alloc(arena, threads, sizeof *states);
  CK_TRY(ck_arena_check(arena, backend->error));
  add_prices(job, tiles, tile_cells);
  for (search_thread *self = states; self < states + threads; self++)
    open_thread(arena, job, self);
  CK_TRY(ck_arena_check(arena, backend->error));
  const int64_t chunk =
      ck_round_up(ck_ceil_div(span.count, (int64_t)8 * threads), CK_MAX_PANEL_ROWS);
  CK_PARALLEL_DYNAMIC(threads)
  for (int64_t done = 0; done < span.count; done += chunk)
    search_chunk(&states[ck_thread_index()], span.first + done,
                 span.first + ck_min(done + chunk, span.count));
  CK_PARALLEL_FOR(threads)
  for (int32_t t = 0; t < threads; t++) {
    measure_waiting_rows(&states[t]);
    ck_flush_buffer(&states[t].found, job->args.found);
  }
  return CK_OK;
}

ck_status ck_cpu_priced_search(ck_backend *backend, const ck_prepared_rows *rows,
                               const ck_prepared_centres *centres, ck_span span,
                               ck_priced_args args) {
  search_job job = {
      .filter = {.operands = ck_cpu_operands_of(backend, rows, centres), .span = span},
      .args = args};
  job.filter.operands.int8 = NULL;
  ck_arena arena = {0};
  const ck_status status = search(&arena, backend, &job);
  ck_arena_release(&arena);
  return status;
}
