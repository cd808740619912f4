// Rounds rows and centres to half precision in the filter's layout, and measures the rounding
// errors that its bound needs (core/math/error_bound.h).
#include "cuda/operands.cuh"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/math/error_bound.h"
#include "core/math/yinyang.h"
#include "cuda/assign/int8_policy.cuh"
#include "cuda/assign/lists.cuh"
#include "cuda/common/global_memory.cuh"
#include "cuda/common/launch.cuh"
#include "cuda/common/rates.cuh"
#include "cuda/common/state.cuh"
#include "cuda/common/transfer.cuh"
#include "cuda/common/warp.cuh"
#include "cuda/filter/dispatch.cuh"
#include "cuda/filter/layout.cuh"
#include "cuda/filter/pieces.cuh"
#include "cuda/filter/prepared.cuh"
#include "cuda/filter/quantise.cuh"
#include "cuda/filter/rounding.cuh"
#include "cuda/filter/self_test.cuh"
#include "cuda/gpu.h"

#include <utility>

namespace ck {
namespace {

// `lanes` lanes own a row, so that a warp reads adjacent cells and has few idle lanes even if rows
// are short. A row that was clamped gets an infinite residual, which takes it out of the filter.
// So does every row on a GPU that has failed the self-test.
template <bool Narrow>
__global__ void round_rows_kernel(PreparedRows out, ck_span span, int lanes) {
  const bool wide_rows = out.variant == Variant::wide_rows;
  const int64_t items = ck_round_up(span.count * lanes, warp_size);
  for (int64_t i = thread_index(); i < items; i += thread_count()) {
    const int64_t row = span.first + (i >> (__ffs(lanes) - 1));
    const bool is_row = row < span.first + span.count;
    Rounding result =
        round_vector([&](int32_t j) { return read<Narrow>(out.matrix, row, j); },
                     is_row ? out.matrix.columns : 0, out.frame, out.steps, 1, lanes,
                     [&](int32_t column, uint2 cells) {
                       if (is_row)
                         store_in_row(out.cells, row, column, out.steps, wide_rows, cells);
                     });
    if (result.clamped || out.all_overflow)
      result.rounded.residual = INFINITY;
    if (is_row && lane_index() % lanes == 0)
      out.rounded[row] = result.rounded;
  }
}

// A warp owns one position, which holds a centre or pads the last tile. Cells are negated and the
// bias is |c|^2 / 2, or 0 with `dot`, so that bias + x.(-c) is the score.
template <bool Narrow>
__global__ void round_centres_kernel(ck_matrix centres, ck_frame frame, Operands out, bool dot,
                                     int64_t first) {
  grid_dependency_sync();
  if (thread_index() == 0)
    *out.next_worst = ck_rounded{0, 0};
  const auto position = static_cast<int32_t>(first + thread_index() / warp_size);
  const bool is_centre = position < out.k;
  const int64_t row = is_centre ? ck_centre_at(out.order, position) : 0;
  Rounding result = round_vector(
      [&](int32_t j) { return read<Narrow>(centres, row, j); }, is_centre ? centres.columns : 0,
      frame, out.steps, -1, warp_size,
      [&](int32_t column, uint2 cells) { store_in_centre(out, position, column, cells); });
  if (lane_index() != 0)
    return;
  float *bias = out.biases + bias_cell(position);
  bias[0] = bias[2] = !is_centre ? CK_PADDING_SCORE : dot ? 0 : result.rounded.square / 2;
  atomic_max_float(&out.worst->square, result.rounded.square);
  atomic_max_float(&out.worst->residual, result.rounded.residual);
  if (result.clamped)
    result.rounded.residual = INFINITY;
  out.rounded_centres[position] = result.rounded;
}

ck_status allocate_centres(Gpu &gpu, ck_scope *scope, ck_frame frame, int32_t columns,
                           int64_t capacity, ck_prepared_centres **prepared) {
  PreparedCentres *centres = CK_ALLOC_HOST(scope, PreparedCentres, 1);
  CK_TRY(ck_scope_check(scope));
  const int32_t steps = steps_for(columns, gpu.force_wide_rows);
  *centres = PreparedCentres{{}, frame, choose_variant(gpu, steps), {}};
  Operands &operands = centres->operands;
  operands.steps = steps;
  operands.tile_centres = tile_centres_of(gpu, centres->variant);
  operands.filter = half_filter(step_allowance(gpu), steps);
  const int64_t positions = ck_round_up(capacity, operands.tile_centres);
  const int64_t cells = positions * steps * step_columns;
  operands.tiles = CK_ALLOC(scope, Cell, cells);
  operands.biases = CK_ALLOC(scope, float, 2 * positions);
  operands.rounded_centres = CK_ALLOC(scope, ck_rounded, positions + 2);
  CK_TRY(ck_scope_check(scope));
  // round_centres() swaps these two before its kernel runs, so `next_worst` is the one to zero.
  operands.worst = operands.rounded_centres + positions;
  operands.next_worst = operands.worst + 1;
  *prepared = reinterpret_cast<ck_prepared_centres *>(centres);
  return fill(&gpu.base, operands.next_worst, 0, sizeof(ck_rounded));
}

// `positions` gives the row of `matrix` for each position.
ck_status round_centres(Gpu &gpu, ck_prepared_centres *prepared, ck_matrix matrix,
                        ck_span positions, bool dot) {
  PreparedCentres &centres = *reinterpret_cast<PreparedCentres *>(prepared);
  Operands &operands = centres.operands;
  centres.matrix = matrix;
  operands.k = static_cast<int32_t>(positions.count);
  operands.order = positions.list;
  std::swap(operands.worst, operands.next_worst);
  const auto kernel =
      ck_is_narrow(&matrix) ? round_centres_kernel<true> : round_centres_kernel<false>;
  // In a search the centres are all the samples. Most of a short one's time goes to its sums and
  // roots, which take the whole warp.
  const double cycles = (1024 + 16 * matrix.columns) / double_rate(gpu);
  return for_each_launch(gpu, ck_round_up(operands.k, operands.tile_centres), cycles,
                         operands.tile_centres, [&](ck_span part) {
                           return launch_dependent(gpu, kernel, Grid{part.count / 4, 4 * warp_size},
                                                   matrix, centres.frame, operands, dot,
                                                   part.first);
                         });
}

} // namespace

ck_status open_rows(ck_backend *backend, ck_scope *scope, ck_matrix matrix, ck_frame frame,
                    ck_planned_fit fit, ck_prepared_rows **prepared) {
  Gpu &gpu = gpu_of(backend);
  gpu.has_prepared_rows = true;
  ck_gpu_rounding rounding;
  CK_TRY(self_test(gpu, &rounding));
  PreparedRows *rows = CK_ALLOC_HOST(scope, PreparedRows, 1);
  CK_TRY(ck_scope_check(scope));
  *rows = PreparedRows{};
  rows->matrix = matrix;
  rows->frame = frame;
  rows->spare_bytes = fit.spare_bytes;
  rows->all_overflow = !rounding.passed;
  rows->steps = steps_for(matrix.columns, gpu.force_wide_rows);
  rows->variant = choose_variant(gpu, rows->steps);
  rows->tile_centres = tile_centres_of(gpu, rows->variant);
  const int64_t cells = ck_round_up(matrix.rows, 8) * rows->steps * step_columns;
  rows->cells = CK_ALLOC(scope, Cell, cells);
  rows->rounded = CK_ALLOC(scope, ck_rounded, matrix.rows);
  CK_TRY(ck_scope_check(scope));
  if (int8_suits_fit(gpu, *rows, fit))
    CK_TRY(open_int8_rows(scope, rows));
  *prepared = reinterpret_cast<ck_prepared_rows *>(rows);
  return fit.searches ? CK_OK : reserve_lists(gpu, matrix);
}

ck_status set_rows(ck_backend *backend, ck_prepared_rows *prepared, ck_span span) {
  const Gpu &gpu = gpu_of(backend);
  const PreparedRows &rows = rows_of(prepared);
  const int lanes = lanes_for(rows.steps * step_columns / 4);
  return launch(gpu,
                ck_is_narrow(&rows.matrix) ? round_rows_kernel<true> : round_rows_kernel<false>,
                grid_for(gpu, span.count * lanes), rows, span, lanes);
}

ck_status open_centres(ck_backend *backend, ck_scope *scope, const ck_prepared_rows *like,
                       int32_t capacity, ck_prepared_centres **prepared) {
  const PreparedRows &rows = rows_of(like);
  return allocate_centres(gpu_of(backend), scope, rows.frame, rows.matrix.columns, capacity,
                          prepared);
}

ck_status set_centres(ck_backend *backend, ck_prepared_centres *prepared, ck_matrix matrix,
                      const int32_t *order) {
  return round_centres(gpu_of(backend), prepared, matrix, ck_span{0, matrix.rows, order}, false);
}

ck_status open_samples(ck_backend *backend, ck_scope *scope, ck_samples_args args,
                       ck_prepared_centres **prepared) {
  Gpu &gpu = gpu_of(backend);
  gpu.has_prepared_rows = true;
  CK_TRY(allocate_centres(gpu, scope, args.frame, args.matrix.columns, args.positions.count,
                          prepared));
  return round_centres(gpu, *prepared, args.matrix, args.positions, args.dot);
}

int64_t operand_bytes(const Gpu &gpu, int64_t rows, int32_t columns, int32_t k) {
  constexpr int64_t widest_tile = WideRows<false>::centres;
  const size_t per_row =
      sizeof(Cell) * step_columns * steps_for(columns, gpu.force_wide_rows) + sizeof(ck_rounded);
  const size_t per_centre = per_row + 2 * sizeof(float); // with its bias
  const size_t worst = 2 * sizeof(ck_rounded);
  return static_cast<int64_t>(per_row * ck_round_up(rows, 8) +
                              per_centre * ck_round_up(k, widest_tile) + worst);
}

} // namespace ck
