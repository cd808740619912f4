// Quantises rows and centres from half precision to 8 bits, each with a scale of its own, and
// measures the residuals that the bound needs (core/math/int8_bound.h).
#include "cuda/filter/quantise.cuh"

#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/span.h"
#include "core/math/error_bound.h"
#include "core/math/int8_bound.h"
#include "cuda/common/global_memory.cuh"
#include "cuda/common/launch.cuh"
#include "cuda/common/state.cuh"
#include "cuda/common/transfer.cuh"
#include "cuda/common/warp.cuh"
#include "cuda/filter/dispatch.cuh"
#include "cuda/filter/layout.cuh"
#include "cuda/filter/pieces.cuh"
#include "cuda/filter/prepared.cuh"
#include "cuda/filter/tile_config.cuh"

namespace ck {
namespace {

// `lanes` neighbouring lanes share a vector. Each takes eight columns at a time from load(piece),
// and passes their bytes to store(piece, bytes). `load` must give zeros past the last column.
template <class Load, class Store>
__device__ Quantised quantise_vector(int32_t steps, int lanes, Load load, Store store) {
  const int32_t pieces = 2 * steps * step_columns / piece_columns;
  float largest = floor_cell;
  for (int32_t piece = lane_index() % lanes; piece < pieces; piece += lanes)
    for (const float cell : widen(load(piece)).cells)
      largest = fmaxf(largest, fabsf(cell));
  largest = warp_max(largest, lanes);
  const float scale = largest / CK_INT8_LEVELS;
  const float factor = CK_INT8_LEVELS / largest;
  float square = 0;
  for (int32_t piece = lane_index() % lanes; piece < pieces; piece += lanes) {
    const Widened values = widen(load(piece));
    alignas(8) int8_t bytes[piece_columns];
#pragma unroll
    for (int j = 0; j < piece_columns; j++) {
      const float level = rintf(values.cells[j] * factor);
      const float gap = fmaf(-level, scale, values.cells[j]);
      square = fmaf(gap, gap, square);
      bytes[j] = static_cast<int8_t>(level);
    }
    store(piece, *reinterpret_cast<const uint2 *>(bytes));
  }
  return Quantised{scale, ck_int8_residual(warp_sum(square, lanes))};
}

// `lanes` lanes own a row, as in round_rows_kernel.
__global__ void quantise_rows_kernel(PreparedRows in, Int8Rows out, ck_span span, int lanes) {
  const int64_t items = ck_round_up(span.count * lanes, warp_size);
  for (int64_t i = thread_index(); i < items; i += thread_count()) {
    const int64_t item = i >> (__ffs(lanes) - 1);
    const int64_t row = span.first + ck_min(item, span.count - 1);
    const Quantised result = quantise_vector(
        out.steps, lanes,
        [&](int32_t piece) {
          return piece < pieces_of(in.steps)
                     ? row_piece(in.cells, row, piece, in.steps, in.variant == Variant::wide_rows)
                     : uint4{};
        },
        [&](int32_t piece, uint2 bytes) {
          if (item < span.count)
            store_in_row(out.cells, row, 4 * piece, out.steps, out.variant == Variant::wide_rows,
                         bytes);
        });
    if (item < span.count && lane_index() % lanes == 0)
      out.quantised[row] = result;
  }
}

// A warp owns one position, which holds a centre or pads the last tile. The cells are already
// negated.
__global__ void quantise_centres_kernel(Operands half, Int8Input int8) {
  grid_dependency_sync();
  const Operands &out = int8.filter.operands;
  const auto position = static_cast<int32_t>(thread_index() / warp_size);
  const bool is_centre = position < half.k;
  const int32_t pieces = is_centre ? pieces_of(half.steps) : 0;
  uint4 *copy = int8.half_centres + int64_t{position} * pieces;
  for (int32_t piece = lane_index(); piece < pieces; piece += warp_size)
    copy[piece] = centre_piece(half, position, piece);
  const Quantised result = quantise_vector(
      out.steps, warp_size, [&](int32_t piece) { return piece < pieces ? copy[piece] : uint4{}; },
      [&](int32_t piece, uint2 bytes) { store_in_centre(out, position, 4 * piece, bytes); });
  if (lane_index() != 0)
    return;
  float *bias = out.biases + bias_cell(position);
  bias[0] = is_centre ? half.biases[bias_cell(position)] : CK_PADDING_SCORE;
  bias[2] = result.scale;
  if (!is_centre)
    return;
  atomic_max_float(&int8.worst->scale, result.scale);
  atomic_max_float(&int8.worst->norm, sqrtf(half.rounded_centres[position].square) / result.scale);
  atomic_max_float(&int8.worst->residual, result.residual / result.scale);
}

} // namespace

int64_t quantised_bytes(int64_t rows, int32_t columns, int32_t k) {
  const size_t cells = sizeof(Cell) * step_columns * int8_steps_for(columns);
  const size_t per_row = cells + sizeof(Quantised) + sizeof(int32_t);
  const size_t per_centre = 3 * cells + 2 * sizeof(float); // with its copy in half precision
  return static_cast<int64_t>(per_row * ck_round_up(rows, 8) +
                              per_centre * ck_round_up(k, WideRows<false>::centres) +
                              sizeof(WorstQuantised));
}

ck_status open_int8_rows(ck_scope *scope, PreparedRows *rows) {
  int32_t *labels = CK_ALLOC(scope, int32_t, rows->matrix.rows);
  rows->int8 = CK_ALLOC_HOST(scope, Int8Rows, 1);
  CK_TRY(ck_scope_check(scope));
  Int8Rows &int8 = *rows->int8 = Int8Rows{};
  int8.scope = scope;
  int8.steps = int8_steps_for(rows->matrix.columns);
  int8.variant = choose_variant(gpu_of(scope->backend), int8.steps);
  int8.labels = labels;
  return fill(scope->backend, labels, 0, CK_BYTES(labels, rows->matrix.rows));
}

ck_status reserve_int8_rows(const PreparedRows &rows) {
  Int8Rows &int8 = *rows.int8;
  if (int8.quantised != nullptr)
    return CK_OK;
  const int64_t count = ck_round_up(rows.matrix.rows, 8);
  int8.cells = CK_ALLOC(int8.scope, Cell, (count * int8.steps * step_columns));
  int8.quantised = CK_ALLOC(int8.scope, Quantised, count);
  return ck_scope_check(int8.scope);
}

ck_status quantise_rows(const Gpu &gpu, const PreparedRows &rows, int64_t end) {
  Int8Rows &int8 = *rows.int8;
  const ck_span span = {int8.quantised_rows, end - int8.quantised_rows, nullptr};
  if (span.count <= 0)
    return CK_OK;
  int8.quantised_rows = end;
  const int lanes = lanes_for(ck_max(8, int8.steps));
  return launch(gpu, quantise_rows_kernel, grid_for(gpu, span.count * lanes), rows, int8, span,
                lanes);
}

ck_status quantise_centres(ck_scope *scope, const FilterInput &half, const Int8Rows &rows,
                           Int8Input *int8) {
  const Gpu &gpu = gpu_of(scope->backend);
  *int8 =
      Int8Input{half, rows.quantised, CK_ALLOC(scope, WorstQuantised, 1),
                CK_ALLOC(scope, uint4, int64_t{half.operands.k} * pieces_of(half.operands.steps))};
  int8->filter.variant = rows.variant;
  Operands &operands = int8->filter.operands;
  operands.rows = rows.cells;
  operands.steps = rows.steps;
  operands.tile_centres = tile_centres_of(gpu, rows.variant);
  const int64_t positions = ck_round_up(operands.k, operands.tile_centres);
  operands.tiles = CK_ALLOC(scope, Cell, (positions * rows.steps * step_columns));
  operands.biases = CK_ALLOC(scope, float, 2 * positions);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(fill(scope->backend, int8->worst, 0, sizeof *int8->worst));
  return launch_dependent(gpu, quantise_centres_kernel, Grid{positions / 4, 4 * warp_size},
                          half.operands, *int8);
}

} // namespace ck
