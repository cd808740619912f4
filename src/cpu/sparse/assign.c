// Labels compressed rows: a filter whose work follows their entries, then reference distances for
// the centres that it leaves in doubt.
//
// The filter works in double on the values as they are, so nothing is rounded beforehand and zeros
// stay zeros. For a row x and a centre c in d columns, let u = 2^-53, Q = |x|^2 + |c|^2 and
// g = 8 (d + 4) u. A kernel computes the score S = (1 - g) |c|^2 / 2 - x.c. To first order:
//
// 1. The reference distance R rounds each term at most d + 2 times, and |x - c|^2 <= 2 Q. So it is
//    within 2 (d + 2) u Q of |x|^2 + |c|^2 - 2 x.c.
// 2. The score's first term is rounded d + 2 times. The whole has at most d + 1 terms, whose sizes
//    add up to at most Q. So 2 S is off by at most (d + 2) u Q + 2 (d + 1) u Q.
// 3. Together, R is within e Q of |x|^2 + 2 S + g |c|^2, where e = 5 (d + 2) u. As e < g,
//      (1 - g) |x|^2 + 2 S  <=  R  <=  (1 + g) |x|^2 + 2 S + 2 g |c|^2.
// 4. So a centre with R below L has S < (L - (1 - g) |x|^2) / 2. And one that is as near as the
//    centre b has S <= S(b) + g (|x|^2 + |b|^2), however far out other centres lie.
//
// The (g - e) Q > 3 (d + 7) u Q to spare in 3 covers the higher orders and the rounding of the
// limits in 4. Each product that underflows loses under 2^-1074, which DBL_MIN covers for them all.
#include "cpu/assign.h"
#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/math/float_bits.h"
#include "core/math/topk.h"
#include "cpu/fetch.h"
#include "cpu/kernels/entries.h"
#include "cpu/kernels/kernel.h"
#include "cpu/pairs.h"
#include "cpu/sparse/sparse.h"
#include "cpu/state.h"

#include <float.h>

// A task takes its rows through one tile after another, so that a tile is read from a cache.
enum { TASK_ROWS = 1024 };

typedef struct {
  double best;
  double second;
  int32_t centre;
} leaders;

static double slack(const ck_cpu *cpu) {
  return (cpu->matrix.columns + 4) * 0x1p-50;
}

// A tile has as many centres as a panel has rows: their first terms, then their cells by column.
static double *tile_from(const ck_cpu *cpu, int64_t centre) {
  return cpu->exact_tiles + centre * (cpu->matrix.columns + 1);
}

static int32_t tile_count(const ck_cpu *cpu, int32_t first) {
  return (int32_t)ck_min(cpu->kernel->panel_rows, cpu->k - first);
}

static ck_status take_centres(ck_cpu *cpu, int32_t k) {
  const int64_t columns = cpu->matrix.columns;
  const int64_t listed = columns / CK_CELLS_PER_LISTED;
  ck_scope *memory = &cpu->centre_memory;
  (void)ck_scope_close(memory, CK_OK);
  cpu->capacity = 0;
  cpu->exact_tiles =
      CK_ALLOC(memory, double, ck_round_up(k, cpu->kernel->panel_rows) * (columns + 1));
  cpu->squares = CK_ALLOC(memory, double, k);
  cpu->lists = CK_ALLOC(memory, ck_entries, k);
  int32_t *indices = CK_ALLOC(memory, int32_t, (k * listed));
  double *values = CK_ALLOC(memory, double, (k * listed));
  CK_TRY(ck_scope_check(memory));
  for (int64_t c = 0; c < k; c++)
    cpu->lists[c] = (ck_entries){0, indices + c * listed, values + c * listed};
  cpu->capacity = k;
  return CK_OK;
}

static void fill_tile(const ck_cpu *cpu, int32_t first) {
  const int64_t columns = cpu->matrix.columns;
  const int64_t width = cpu->kernel->panel_rows;
  const int32_t count = tile_count(cpu, first);
  const double *centres = cpu->centres + first * columns;
  double *tile = tile_from(cpu, first);
  double squares[CK_WIDEST_PANEL] = {0};
  for (int64_t j = 0; j < columns; j++)
    for (int64_t lane = 0; lane < width; lane++) {
      const double cell = lane < count ? centres[lane * columns + j] : 0;
      tile[(j + 1) * width + lane] = cell;
      squares[lane] += cell * cell;
    }
  for (int64_t lane = 0; lane < width; lane++)
    tile[lane] = (1 - slack(cpu)) * squares[lane] / 2;
  for (int64_t lane = 0; lane < count; lane++) {
    cpu->squares[first + lane] = squares[lane];
    ck_list_entries(centres + lane * columns, cpu->matrix.columns, &cpu->lists[first + lane]);
  }
}

ck_status ck_sparse_set_centres(ck_cpu *cpu, ck_matrix centres) {
  const int32_t k = (int32_t)centres.rows;
  if (k > cpu->capacity)
    CK_TRY(take_centres(cpu, k));
  cpu->centres = centres.values;
  cpu->k = k;
  const int32_t width = cpu->kernel->panel_rows;
  const int32_t threads = ck_cpu_threads(&cpu->base, centres.rows * centres.columns, 4);
  CK_PARALLEL_FOR(threads)
  for (int32_t first = 0; first < k; first += width)
    fill_tile(cpu, first);
  return CK_OK;
}

// A row in a slot, which is spread out over all columns only if that is needed.
typedef struct {
  int64_t slot;
  ck_entries entries;
  const double *cells;
} subject;

static subject subject_at(const ck_searcher *job, int64_t slot) {
  return (subject){slot, ck_entries_of(&job->cpu->matrix, ck_span_row(job->span, slot)), NULL};
}

static double square_of(ck_entries row) {
  double square = 0;
  for (int32_t i = 0; i < row.count; i++)
    square += row.values[i] * row.values[i];
  return square;
}

// Returns a bit for each centre of a tile whose score is within the limit, and sets their reference
// distances: one by one from their entries, or, where that would take longer, all side by side.
static uint32_t measure_survivors(const ck_searcher *job, subject *row, int32_t first, double limit,
                                  double *distances) {
  const ck_cpu *cpu = job->cpu;
  const int32_t columns = cpu->matrix.columns;
  const double *tile = tile_from(cpu, first);
  double scores[CK_WIDEST_PANEL];
  cpu->kernel->sparse_scores(row->entries, tile, scores);
  uint32_t survivors = 0;
  int64_t merged = 0;
  for (int32_t lane = 0; lane < tile_count(cpu, first); lane++) {
    if (scores[lane] > limit)
      continue;
    survivors |= 1U << lane;
    merged += cpu->lists[first + lane].count + row->entries.count;
  }
  if (!ck_merging_pays(merged, 1, columns)) {
    if (row->cells == NULL)
      row->cells = ck_row(&cpu->matrix, ck_span_row(job->span, row->slot), 0);
    cpu->kernel->distances(tile + cpu->kernel->panel_rows, row->cells, columns, distances);
    return survivors;
  }
  for (uint32_t left = survivors; left != 0; left &= left - 1) {
    const int32_t lane = ck_trailing_zeros(left);
    distances[lane] = ck_merged_distance(row->entries, cpu->lists[first + lane]);
  }
  return survivors;
}

// Lists the row's pairs for `below`, or returns its nearest centre.
static int32_t settle(const ck_searcher *job, subject row, double limit) {
  ck_pair winner = ck_no_pair();
  for (int32_t first = 0; first < job->cpu->k; first += job->cpu->kernel->panel_rows) {
    double distances[CK_WIDEST_PANEL];
    ck_pair pairs[CK_WIDEST_PANEL];
    int64_t count = 0;
    for (uint32_t left = measure_survivors(job, &row, first, limit, distances); left != 0;
         left &= left - 1) {
      const int32_t lane = ck_trailing_zeros(left);
      const ck_pair pair = pairs[count] =
          (ck_pair){(int32_t)row.slot, first + lane, distances[lane]};
      count += job->nearest == NULL && pair.distance < job->distances[row.slot];
      winner = ck_precedes(pair, winner) ? pair : winner;
    }
    if (count > 0)
      ck_append_pairs(job->found, pairs, count);
  }
  return winner.id;
}

static void follow(leaders *row, const double *scores, int32_t first, int32_t count) {
  for (int32_t lane = 0; lane < count; lane++) {
    if (!(scores[lane] < row->second))
      continue;
    if (scores[lane] < row->best)
      *row = (leaders){scores[lane], row->best, first + lane};
    else
      row->second = scores[lane];
  }
}

static void assign_task(const ck_searcher *job, int64_t first, int64_t count) {
  const ck_cpu *cpu = job->cpu;
  leaders rows[TASK_ROWS];
  for (int64_t i = 0; i < count; i++)
    rows[i] = (leaders){INFINITY, INFINITY, 0};
  for (int32_t centre = 0; centre < cpu->k; centre += cpu->kernel->panel_rows)
    for (int64_t i = 0; i < count; i++) {
      double scores[CK_WIDEST_PANEL];
      cpu->kernel->sparse_scores(subject_at(job, first + i).entries, tile_from(cpu, centre),
                                 scores);
      follow(&rows[i], scores, centre, tile_count(cpu, centre));
    }
  for (int64_t i = 0; i < count; i++) {
    const subject row = subject_at(job, first + i);
    const double squares = square_of(row.entries) + cpu->squares[rows[i].centre];
    const double limit = rows[i].best + (slack(cpu) * squares + DBL_MIN);
    job->nearest[row.slot] = rows[i].second > limit ? rows[i].centre : settle(job, row, limit);
  }
}

static void below_task(const ck_searcher *job, int64_t first, int64_t count) {
  for (int64_t slot = first; slot < first + count && !ck_pairs_overflow(job->found); slot++) {
    const subject row = subject_at(job, slot);
    const double least_square = (1 - slack(job->cpu)) * square_of(row.entries);
    (void)settle(job, row, (job->distances[slot] - least_square) / 2 + DBL_MIN);
  }
}

ck_status ck_sparse_search(const ck_searcher *job) {
  const ck_cpu *cpu = job->cpu;
  const ck_span span = job->span;
  const int32_t threads =
      ck_cpu_threads(&cpu->base, span.count * (cpu->row_cells + 8), 4 + cpu->k / 4.0);
  const int64_t rows = ck_clamp(ck_ceil_div(span.count, 2 * (int64_t)threads), 1, TASK_ROWS);
  CK_PARALLEL_TASKS(threads)
  for (int64_t done = 0; done < span.count; done += rows)
    (job->nearest == NULL ? below_task : assign_task)(job, span.first + done,
                                                      ck_min(rows, span.count - done));
  return CK_OK;
}
