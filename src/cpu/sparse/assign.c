// Assignment and range search for compressed rows: a filter whose work is in proportion to their
// entries, then a recheck of the centres that it does not rule out. bound.h has its arithmetic.
#include "cpu/sparse/assign.h"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/span.h"
#include "core/math/float_bits.h"
#include "core/math/topk.h"
#include "cpu/assign_args.h"
#include "cpu/kernels/entries.h"
#include "cpu/kernels/kernel.h"
#include "cpu/pairs.h"
#include "cpu/prepared.h"
#include "cpu/row_access.h"
#include "cpu/sparse/bound.h"
#include "cpu/state.h"

#include <float.h>

// A thread compares a chunk of this many rows with one tile after another, so that the tile is read
// from a cache.
enum { CHUNK_ROWS = 1024 };

typedef struct {
  double best;
  double second;
  int32_t centre;
} row_top2;

// The tile that starts at `centre`. Here vector lanes hold centres, so a tile has as many centres
// as a panel of dense rows has rows. It holds their terms (1 - g) |c|^2 / 2, then their cells,
// column after column.
static double *tile_from(const ck_cpu_centres *centres, int64_t centre) {
  return centres->exact_tiles + centre * (centres->columns + 1);
}

static int32_t tile_count(const ck_cpu_operands *operands, int32_t first) {
  return (int32_t)ck_min(operands->kernel->panel_rows, operands->centres.k - first);
}

ck_status ck_sparse_open_centres(ck_scope *scope, ck_cpu_centres *centres, int32_t capacity) {
  const int64_t columns = centres->columns;
  const int64_t listed = columns / CK_CELLS_PER_LISTED;
  const int64_t padded = ck_round_up(capacity, ck_cpu_kernel(scope->backend)->panel_rows);
  centres->exact_tiles = CK_ALLOC(scope, double, (columns + 1) * padded);
  centres->squares = CK_ALLOC(scope, double, capacity);
  centres->lists = CK_ALLOC(scope, ck_entries, capacity);
  int32_t *indices = CK_ALLOC(scope, int32_t, (capacity * listed));
  double *values = CK_ALLOC(scope, double, (capacity * listed));
  CK_TRY(ck_scope_check(scope));
  for (int64_t c = 0; c < capacity; c++)
    centres->lists[c] = (ck_entries){0, indices + c * listed, values + c * listed};
  return CK_OK;
}

static void fill_tile(const ck_cpu_centres *prepared, int64_t width, int32_t first) {
  const int64_t columns = prepared->columns;
  const int64_t count = ck_min(width, prepared->k - first);
  const double *centres = prepared->matrix.values + first * columns;
  double *tile = tile_from(prepared, first);
  double squares[CK_MAX_PANEL_ROWS] = {0};
  for (int64_t j = 0; j < columns; j++)
    for (int64_t lane = 0; lane < width; lane++) {
      const double cell = lane < count ? centres[lane * columns + j] : 0;
      tile[(j + 1) * width + lane] = cell;
      squares[lane] += cell * cell;
    }
  for (int64_t lane = 0; lane < width; lane++)
    tile[lane] = ck_sparse_bias(columns, squares[lane]);
  for (int64_t lane = 0; lane < count; lane++) {
    prepared->squares[first + lane] = squares[lane];
    ck_list_entries(centres + lane * columns, prepared->columns, &prepared->lists[first + lane]);
  }
}

void ck_sparse_set_centres(const ck_backend *backend, const ck_cpu_centres *centres) {
  const int32_t width = ck_cpu_kernel(backend)->panel_rows;
  const int32_t threads = ck_cpu_threads(backend, (int64_t)centres->k * centres->columns, 4);
  CK_PARALLEL_FOR(threads)
  for (int32_t first = 0; first < centres->k; first += width)
    fill_tile(centres, width, first);
}

// The row in a slot. `cells` is its dense form, and is NULL until that is needed.
typedef struct {
  int64_t slot;
  ck_entries entries;
  const double *cells;
} sparse_row;

static sparse_row row_at(const ck_assign_args *args, int64_t slot) {
  return (sparse_row){
      slot, ck_entries_of(&args->operands.rows.matrix, ck_span_row(args->span, slot)), NULL};
}

// Returns a bit for each centre of a tile whose score is within the limit, and sets the reference
// distances of those candidates. It merges the entries of each with the row's, or, where that would
// take longer, runs the dense kernel on the whole tile.
static uint32_t measure_candidates(const ck_assign_args *args, sparse_row *row, int32_t first,
                                   double limit, double *distances) {
  const ck_cpu_operands *operands = &args->operands;
  const int32_t columns = operands->columns;
  const double *tile = tile_from(&operands->centres, first);
  double scores[CK_MAX_PANEL_ROWS];
  operands->kernel->sparse_scores(row->entries, tile, scores);
  uint32_t candidates = 0;
  int64_t merged = 0;
  for (int32_t lane = 0; lane < tile_count(operands, first); lane++) {
    if (scores[lane] > limit)
      continue;
    candidates |= 1U << lane;
    merged += operands->centres.lists[first + lane].count + row->entries.count;
  }
  if (!ck_merging_is_faster(merged, 1, columns)) {
    if (row->cells == NULL)
      row->cells = ck_dense_row(&operands->rows.matrix, ck_span_row(args->span, row->slot), 0);
    operands->kernel->distances(tile + operands->kernel->panel_rows, row->cells, columns,
                                distances);
    return candidates;
  }
  for (uint32_t left = candidates; left != 0; left &= left - 1) {
    const int32_t lane = ck_trailing_zeros(left);
    distances[lane] = ck_merged_distance(row->entries, operands->centres.lists[first + lane]);
  }
  return candidates;
}

// Measures a row against every centre whose score is within `limit`, and returns the nearest. In a
// range search it also appends the pairs that are in range.
static int32_t recheck(const ck_assign_args *args, sparse_row row, double limit) {
  ck_pair nearest = ck_no_pair();
  for (int32_t first = 0; first < args->operands.centres.k;
       first += args->operands.kernel->panel_rows) {
    double distances[CK_MAX_PANEL_ROWS];
    ck_pair pairs[CK_MAX_PANEL_ROWS];
    int64_t count = 0;
    for (uint32_t left = measure_candidates(args, &row, first, limit, distances); left != 0;
         left &= left - 1) {
      const int32_t lane = ck_trailing_zeros(left);
      const ck_pair pair = pairs[count] =
          (ck_pair){(int32_t)row.slot, first + lane, distances[lane]};
      count += args->nearest == NULL && pair.distance < args->limits[row.slot];
      nearest = ck_precedes(pair, nearest) ? pair : nearest;
    }
    if (count > 0)
      ck_append_pairs(args->found, pairs, count);
  }
  return nearest.id;
}

static void update_top2(row_top2 *row, const double *scores, int32_t first, int32_t count) {
  for (int32_t lane = 0; lane < count; lane++) {
    if (!(scores[lane] < row->second))
      continue;
    if (scores[lane] < row->best)
      *row = (row_top2){scores[lane], row->best, first + lane};
    else
      row->second = scores[lane];
  }
}

static void assign_chunk(const ck_assign_args *args, int64_t first, int64_t count) {
  const ck_cpu_operands *operands = &args->operands;
  row_top2 rows[CHUNK_ROWS];
  for (int64_t i = 0; i < count; i++)
    rows[i] = (row_top2){INFINITY, INFINITY, 0};
  for (int32_t centre = 0; centre < operands->centres.k; centre += operands->kernel->panel_rows)
    for (int64_t i = 0; i < count; i++) {
      double scores[CK_MAX_PANEL_ROWS];
      operands->kernel->sparse_scores(row_at(args, first + i).entries,
                                      tile_from(&operands->centres, centre), scores);
      update_top2(&rows[i], scores, centre, tile_count(operands, centre));
    }
  for (int64_t i = 0; i < count; i++) {
    const sparse_row row = row_at(args, first + i);
    const double squares = ck_square_of(row.entries) + operands->centres.squares[rows[i].centre];
    const double limit = rows[i].best + (ck_sparse_error(operands->columns) * squares + DBL_MIN);
    args->nearest[row.slot] = rows[i].second > limit ? rows[i].centre : recheck(args, row, limit);
  }
}

static void range_search_chunk(const ck_assign_args *args, int64_t first, int64_t count) {
  for (int64_t slot = first; slot < first + count && !ck_pairs_overflow(args->found); slot++) {
    const sparse_row row = row_at(args, slot);
    const double square = ck_square_of(row.entries);
    (void)recheck(args, row, ck_sparse_limit(args->operands.columns, square, args->limits[slot]));
  }
}

ck_status ck_sparse_assign(const ck_backend *backend, const ck_assign_args *args) {
  const ck_cpu_operands *operands = &args->operands;
  const ck_span span = args->span;
  const int32_t threads = ck_cpu_threads(backend, span.count * (operands->rows.mean_cells + 8),
                                         4 + operands->centres.k / 4.0);
  const int64_t rows = ck_clamp(ck_ceil_div(span.count, 2 * (int64_t)threads), 1, CHUNK_ROWS);
  CK_PARALLEL_DYNAMIC(threads)
  for (int64_t done = 0; done < span.count; done += rows)
    (args->nearest == NULL ? range_search_chunk : assign_chunk)(args, span.first + done,
                                                                ck_min(rows, span.count - done));
  return CK_OK;
}
