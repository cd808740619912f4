// Rounds rows and centres to half precision, and measures what the rounding lost.
#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/math/error_bound.h"
#include "core/math/yinyang.h"
#include "cuda/assign/assign.cuh"
#include "cuda/filter/layout.cuh"
#include "cuda/gpu.h"

#include <utility>

namespace ck {
namespace {

// Cells are flushed to zero below the least normal half.
constexpr double floor_cell = 0x1p-14;

struct Rounding {
  ck_rounded rounded; // with the residual from the clamped vector
  bool clamped;
};

// `lanes` lanes share a vector, four cells at a time. Row -1 is all zeros.
template <bool Narrow, class Store>
__device__ Rounding round_vector(const ck_matrix &matrix, int64_t row, ck_frame frame,
                                 int32_t steps, double sign, int lanes, Store store) {
  double square = 0;
  double residual = 0;
  int outside = 0;
  for (int32_t first = lane_index() % lanes * 4; first < steps * step_columns; first += 4 * lanes) {
    alignas(8) __half cells[4];
#pragma unroll
    for (int32_t j = first; j < first + 4; j++) {
      const bool is_cell = row >= 0 && j < matrix.columns;
      const double framed =
          is_cell ? sign * (read<Narrow>(matrix, row, j) - frame.origin[j]) * frame.scale : 0;
      const double inside = fmin(fmax(framed, -box), box);
      cells[j - first] = __double2half(fabs(inside) < floor_cell ? 0 : inside);
      const double cell = __half2float(cells[j - first]);
      outside |= inside != framed;
      square += cell * cell;
      residual += (inside - cell) * (inside - cell);
    }
    store(first, *reinterpret_cast<const uint2 *>(cells));
  }
  return Rounding{ck_rounded_of(sum_lanes(square, lanes), sum_lanes(residual, lanes)),
                  sum_lanes(outside, lanes) > 0};
}

template <bool Narrow>
__global__ void round_rows_kernel(ck_matrix matrix, ck_frame frame, ck_span span, int lanes,
                                  bool streamed, Operands out) {
  const int64_t items = ck_round_up(span.count * lanes, warp_size);
  for (int64_t i = thread_index(); i < items; i += thread_count()) {
    const int64_t row = span.first + (i >> (__ffs(lanes) - 1));
    const bool is_row = row < span.first + span.count;
    Rounding result = round_vector<Narrow>(
        matrix, is_row ? row : -1, frame, out.steps, 1, lanes, [&](int32_t column, uint2 cells) {
          if (is_row)
            *reinterpret_cast<uint2 *>(out.rows + row_cell(row, column, out.steps, streamed)) =
                cells;
        });
    if (result.clamped)
      result.rounded.residual = INFINITY;
    if (is_row && lane_index() % lanes == 0)
      out.rounded_rows[row] = result.rounded;
  }
}

// Floats that are not negative order as their bits do.
__device__ inline void raise_to(float *most, float value) {
  if (value > __ldcg(most))
    atomicMax(reinterpret_cast<int *>(most), __float_as_int(value));
}

// A warp owns a position. Cells are negated, so that the product adds to the bias.
template <bool Narrow>
__global__ void round_centres_kernel(ck_matrix centres, ck_frame frame, Operands out) {
  follow();
  if (thread_index() == 0)
    *out.next_worst = ck_rounded{0, 0};
  const auto position = static_cast<int32_t>(thread_index() / warp_size);
  const bool is_centre = position < out.k;
  Rounding result = round_vector<Narrow>(
      centres, is_centre ? ck_centre_at(out.order, position) : -1, frame, out.steps, -1, warp_size,
      [&](int32_t column, uint2 cells) {
        const auto two = [&](int32_t first) {
          return reinterpret_cast<uint32_t *>(
              out.tiles + centre_cell(position, first, out.steps, out.tile_centres));
        };
        *two(column) = cells.x;
        *two(column + 2) = cells.y;
      });
  if (lane_index() != 0)
    return;
  float *bias = out.biases + bias_cell(position);
  bias[0] = bias[2] = is_centre ? result.rounded.square / 2 : CK_PADDING_SCORE;
  raise_to(&out.worst->square, result.rounded.square);
  raise_to(&out.worst->residual, result.rounded.residual);
  if (result.clamped)
    result.rounded.residual = INFINITY;
  out.rounded_centres[position] = result.rounded;
}

// Products of halves are exact in single precision. Hopper adds the 16 of a step and the running
// sum with two spare bits and truncates, which loses at most 21 * 2^-25 of the sum of their sizes
// (arXiv 2512.07004); 32 are allowed. Other cards add in smaller blocks with fewer spare bits, and
// are allowed 128. The screen then overwrites a score's last five bits, and the bias is rounded.
ck_filter half_filter(const ck_gpu_device &card, int32_t steps) {
  const float per_step = card.major == 9 ? 0x1p-20F : 0x1p-18F;
  const float adding = per_step * static_cast<float>(steps);
  ck_filter filter = {};
  filter.gamma = (adding + 0x1.2p-18F) * (1 + 2 * adding);
  filter.unit = 0x1p-11F;
  filter.floor = sqrtf(static_cast<float>(steps * step_columns)) * floor_cell * CK_REL_MARGIN;
  return filter;
}

} // namespace

ck_status prepare(ck_backend *backend, ck_matrix matrix, ck_frame frame, ck_span span) {
  Gpu &gpu = gpu_of(backend);
  Operands &operands = gpu.operands;
  if (span.first == 0) {
    ck_scope *memory = &gpu.row_memory;
    (void)ck_scope_close(memory, CK_OK);
    gpu.matrix = matrix;
    gpu.frame = frame;
    gpu.capacity = 0;
    operands.steps = steps_for(matrix.columns, gpu.force_streamed);
    operands.filter = half_filter(gpu.visit.card->description, operands.steps);
    const int64_t cells = ck_round_up(matrix.rows, 8) * operands.steps * step_columns;
    operands.rows = CK_ALLOC(memory, __half, cells);
    operands.rounded_rows = CK_ALLOC(memory, ck_rounded, matrix.rows);
    operands.worst = CK_ALLOC(memory, ck_rounded, 2);
    choose_variant(gpu);
    CK_TRY(open_lists(gpu));
    operands.next_worst = operands.worst + 1;
    CK_TRY(fill(backend, operands.next_worst, 0, sizeof(ck_rounded)));
  }
  const int lanes = lanes_for(operands.steps * step_columns / 4);
  return launch(gpu, ck_is_narrow(&matrix) ? round_rows_kernel<true> : round_rows_kernel<false>,
                grid_for(gpu, span.count * lanes), matrix, frame, span, lanes,
                gpu.variant == Variant::streamed, operands);
}

ck_status aim(ck_backend *backend, ck_matrix centres, const int32_t *order) {
  const auto k = static_cast<int32_t>(centres.rows);
  Gpu &gpu = gpu_of(backend);
  Operands &operands = gpu.operands;
  const int64_t positions = ck_round_up(k, operands.tile_centres);
  if (k > gpu.capacity) {
    ck_scope *memory = &gpu.centre_memory;
    (void)ck_scope_close(memory, CK_OK);
    gpu.capacity = 0;
    const int64_t cells = positions * operands.steps * step_columns;
    operands.tiles = CK_ALLOC(memory, __half, cells);
    operands.biases = CK_ALLOC(memory, float, 2 * positions);
    operands.rounded_centres = CK_ALLOC(memory, ck_rounded, positions);

    CK_TRY(ck_scope_check(memory));
    gpu.capacity = k;
  }
  gpu.centres = centres.values;
  operands.k = k;
  operands.order = order;
  std::swap(operands.worst, operands.next_worst);
  return chain(gpu,
               ck_is_narrow(&centres) ? round_centres_kernel<true> : round_centres_kernel<false>,
               Grid{positions / 4, 4 * warp_size}, centres, gpu.frame, operands);
}

} // namespace ck
