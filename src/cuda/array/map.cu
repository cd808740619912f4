// Element-wise maps on strided arrays. One kernel can do any map. Two others are faster for
// arithmetic on contiguous cells, and for copies that transpose.
#include "cuda/array/map.cuh"

#include "core/backend/backend.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/array_args.h"
#include "core/data/view.h"
#include "core/math/dtype.h"
#include "core/math/operators.h"
#include "cuda/array/vector_io.cuh"
#include "cuda/common/launch.cuh"
#include "cuda/common/state.cuh"
#include "cuda/common/warp.cuh"
#include "cuda/runtime/error.cuh"

#include <cuda_fp16.h>

namespace ck {
namespace {

constexpr int threads = 256;

template <class Cell, int Count>
__device__ inline void read_as(const void *data, const int64_t (&at)[Count],
                               double (&values)[Count]) {
  Cell cells[Count];
#pragma unroll
  for (int i = 0; i < Count; i++)
    cells[i] = static_cast<const Cell *>(data)[at[i]];
#pragma unroll
  for (int i = 0; i < Count; i++)
    values[i] = widen(cells[i]);
}

// The type is chosen once, so that all loads are in flight together.
template <int Count>
__device__ inline void read(const ck_operand &operand, const int64_t (&at)[Count],
                            double (&values)[Count]) {
  if (operand.data == nullptr) {
    for (double &value : values)
      value = operand.constant;
  } else if (operand.type == CK_DTYPE_DOUBLE) {
    read_as<double>(operand.data, at, values);
  } else if (operand.type == CK_DTYPE_SINGLE) {
    read_as<float>(operand.data, at, values);
  } else if (operand.type == CK_DTYPE_HALF) {
    read_as<ck_half>(operand.data, at, values);
  } else {
    read_as<int32_t>(operand.data, at, values);
  }
}

// The exponential of a narrow cell uses the same function as packed_kernel, so that a result does
// not depend on which kernel computed it. One that is too large for a single is computed again in
// double precision, so that its overflow is noticed when it is stored.
__device__ inline double maths(const ck_map &args, double a, double b) {
  const bool narrow = args.a.type == CK_DTYPE_SINGLE || args.a.type == CK_DTYPE_HALF;
  if (args.op == CK_OP_EXP && narrow && args.out.type == args.a.type) {
    const auto power = static_cast<float>(a);
    const float result = args.a.type == CK_DTYPE_HALF ? __expf(power) : expf(power);
    if (isfinite(result))
      return result;
  }
  return ck_maths(args.op, a, b);
}

// A thread owns `Count` steps of the loop at a time, 256 apart so that a warp's are adjacent. Plain
// operators need four loads in flight to saturate the memory bus. Maths functions are long, so
// their kernel has a `Count` of one, and one copy of their code.
template <bool Maths, int Count>
__global__ void strided_kernel(const __grid_constant__ ck_map args) {
  const int64_t start = int64_t{blockIdx.x} * threads * Count + threadIdx.x;
  for (int64_t first = start; first < args.loop.count; first += thread_count() * Count) {
    int64_t at[CK_LOOP_VIEWS][Count];
#pragma unroll
    for (int i = 0; i < Count; i++) {
      int64_t offsets[CK_LOOP_VIEWS];
      const int64_t step = first + i * threads;
      ck_loop_offsets(&args.loop, step < args.loop.count ? step : first, offsets);
      for (int v = 0; v < CK_LOOP_VIEWS; v++)
        at[v][i] = offsets[v];
    }
    double a[Count];
    double b[Count];
    read(args.a, at[1], a);
    read(args.b, at[2], b);
#pragma unroll
    for (int i = 0; i < Count; i++)
      if (first + i * threads < args.loop.count && ck_writes(args.op, b[i]))
        ck_operand_write(&args.out, at[0][i],
                         Maths ? maths(args, a[i], b[i]) : ck_plain(args.op, a[i], b[i]));
  }
}

template <class Cell, class Real> __device__ inline Cell narrow(Real value) {
  if constexpr (type_of<Cell> == CK_DTYPE_HALF)
    return __half_as_ushort(__float2half_rn(value));
  else
    return value;
}

// Whether an infinite result of packed_kernel would have been finite in double precision.
__device__ inline bool is_overflow(ck_operator op, float a, float b) {
  if (op == CK_OP_EXP)
    return a < 709.78272F; // the least single above the logarithm of the largest double
  return isfinite(a) && isfinite(b) && (op != CK_OP_DIVIDE || b != 0);
}

// A thread owns one pack. It is checked for NA and overflow only if a result is not finite. The
// exponential has a kernel of its own: with one operand it needs few enough registers for full
// occupancy, and it takes that many loads in flight to saturate the memory bus.
template <class Cell, bool Exp>
__global__ void packed_kernel(ck_operator op, Pack<Cell> *out, const Pack<Cell> *left,
                              const Pack<Cell> *right, decltype(number(Cell{})) constant,
                              int64_t packs, int32_t *overflowed) {
  constexpr int count = Pack<Cell>::count;
  const int64_t at = thread_index();
  if (at >= packs)
    return;
  const bool has_left = Exp || left != nullptr;
  const bool has_right = !Exp && right != nullptr;
  const Pack<Cell> a = has_left ? left[at] : Pack<Cell>{};
  const Pack<Cell> b = has_right ? right[at] : Pack<Cell>{};
  decltype(constant) x[count];
  decltype(constant) y[count];
#pragma unroll
  for (int i = 0; i < count; i++) {
    x[i] = has_left ? number(a.cells[i]) : constant;
    y[i] = has_right ? number(b.cells[i]) : constant;
  }
  const auto each = [&](auto function) {
#pragma unroll
    for (int i = 0; i < count; i++)
      x[i] = function(x[i], y[i]);
  };
  if (Exp)
    each([](auto p, auto) { return type_of<Cell> == CK_DTYPE_HALF ? __expf(p) : exp(p); });
  else if (op == CK_OP_ADD)
    each([](auto p, auto q) { return p + q; });
  else if (op == CK_OP_SUBTRACT)
    each([](auto p, auto q) { return p - q; });
  else if (op == CK_OP_MULTIPLY)
    each([](auto p, auto q) { return p * q; });
  else
    each([](auto p, auto q) { return p / q; });
  Pack<Cell> result;
  constexpr decltype(constant) limit = type_of<Cell> == CK_DTYPE_HALF ? 65520 : INFINITY;
  bool finite = true;
#pragma unroll
  for (int i = 0; i < count; i++) {
    result.cells[i] = narrow<Cell>(x[i]);
    finite &= fabs(x[i]) < limit;
  }
  if (!finite) {
#pragma unroll
    for (int i = 0; i < count; i++)
      if (isnan(x[i]))
        ck_cell_write(result.cells, type_of<Cell>, i,
                      ck_keep_na(NAN, widen(a.cells[i]), widen(b.cells[i])));
      else if (type_of<Cell> != CK_DTYPE_DOUBLE && overflowed != nullptr && fabs(x[i]) >= limit &&
               is_overflow(Exp ? CK_OP_EXP : op, has_left ? number(a.cells[i]) : constant, y[i]))
        ck_flag_overflow(overflowed);
  }
  out[at] = result;
}

constexpr int side = 32;
constexpr int warp_lines = side * side / threads;

// Copies where the result is contiguous along the loop's first axis, and the operand along its
// second. A block owns a square of 32 by 32 cells, which it transposes in shared memory, so that a
// warp both reads and writes adjacent cells.
__global__ void transposing_copy_kernel(const __grid_constant__ ck_map args) {
  __shared__ double cells[side][side + 1];
  const ck_loop &loop = args.loop;
  const auto along = static_cast<unsigned>(ck_ceil_div(loop.dim[0], side));
  const int64_t first_i = int64_t{blockIdx.x % along} * side;
  const int64_t first_j = int64_t{blockIdx.x / along} * side;
  const int lane = lane_index();
  const int line = threadIdx.x / warp_size * warp_lines;
  int64_t at[warp_lines];
  double values[warp_lines];
#pragma unroll
  for (int i = 0; i < warp_lines; i++)
    at[i] = ck_min(first_i + line + i, loop.dim[0] - 1) * loop.stride[1][0] +
            ck_min(first_j + lane, loop.dim[1] - 1) * loop.stride[1][1];
  read(args.a, at, values);
#pragma unroll
  for (int i = 0; i < warp_lines; i++)
    cells[line + i][lane] = values[i];
  __syncthreads();
#pragma unroll
  for (int j = 0; j < warp_lines; j++)
    if (first_i + lane < loop.dim[0] && first_j + line + j < loop.dim[1])
      ck_operand_write(&args.out,
                       (first_i + lane) * loop.stride[0][0] +
                           (first_j + line + j) * loop.stride[0][1],
                       cells[lane][line + j]);
}

bool is_contiguous_like_result(const ck_map &args, const ck_operand &operand, int view) {
  return args.loop.rank == 1 && args.loop.stride[0][0] == 1 && args.loop.stride[view][0] == 1 &&
         operand.data != nullptr && operand.type == args.out.type;
}

bool can_pack(const ck_map &args, const ck_operand &operand, int view) {
  if (operand.data != nullptr)
    return is_contiguous_like_result(args, operand, view) && starts_pack(operand.data);
  const double constant = operand.constant;
  return constant == (args.out.type == CK_DTYPE_DOUBLE ? constant : static_cast<float>(constant));
}

// Whether packed_kernel applies. For a small array, a second launch for the cells after the last
// whole pack would cost more than packs save.
bool can_pack(const ck_map &args) {
  const bool exponential = args.op == CK_OP_EXP && args.a.data != nullptr;
  return (exponential || (args.op >= CK_OP_ADD && args.op <= CK_OP_DIVIDE)) &&
         args.out.type <= CK_DTYPE_HALF && args.loop.count >= 4 * threads &&
         starts_pack(args.out.data) && (args.a.data != nullptr || args.b.data != nullptr) &&
         can_pack(args, args.a, 1) && can_pack(args, args.b, 2);
}

// On return, `args` describes only the cells after the last whole pack.
template <class Cell> ck_status map_packs(const Gpu &gpu, ck_map &args) {
  const int64_t count = args.loop.count / Pack<Cell>::count;
  const auto kernel = args.op == CK_OP_EXP ? packed_kernel<Cell, true> : packed_kernel<Cell, false>;
  CK_TRY(launch(gpu, kernel, Grid{ck_ceil_div(count, threads), threads}, args.op,
                static_cast<Pack<Cell> *>(args.out.data), static_cast<Pack<Cell> *>(args.a.data),
                static_cast<Pack<Cell> *>(args.b.data),
                args.a.data == nullptr ? args.a.constant : args.b.constant, count,
                args.out.overflowed));
  for (ck_operand *operand : {&args.out, &args.a, &args.b})
    if (operand->data != nullptr)
      operand->data = static_cast<Pack<Cell> *>(operand->data) + count;
  args.loop.count = args.loop.dim[0] = args.loop.count % Pack<Cell>::count;
  return CK_OK;
}

bool is_transposing_copy(const ck_map &args) {
  const ck_loop &loop = args.loop;
  return args.op == CK_OP_COPY && loop.rank == 2 && ck_min(loop.dim[0], loop.dim[1]) >= side / 2 &&
         llabs(loop.stride[1][1]) == 1 && llabs(loop.stride[1][0]) > 1;
}

} // namespace

ck_status map(ck_backend *backend, const ck_map *whole) {
  const Gpu &gpu = gpu_of(backend);
  ck_map args = *whole;
  if (args.op == CK_OP_COPY && is_contiguous_like_result(args, args.a, 1) &&
      args.a.data != args.out.data)
    return check(backend->error,
                 cudaMemcpyAsync(args.out.data, args.a.data,
                                 args.loop.count * ck_dtype_size(args.a.type),
                                 cudaMemcpyDeviceToDevice, gpu.stream()),
                 CK_ERROR_COPY, "copying an array");
  if (is_transposing_copy(args)) {
    const int64_t blocks =
        ck_ceil_div(args.loop.dim[0], side) * ck_ceil_div(args.loop.dim[1], side);
    return launch(gpu, transposing_copy_kernel, Grid{blocks, threads}, args);
  }
  if (can_pack(args))
    CK_TRY(args.out.type == CK_DTYPE_DOUBLE   ? map_packs<double>(gpu, args)
           : args.out.type == CK_DTYPE_SINGLE ? map_packs<float>(gpu, args)
                                              : map_packs<ck_half>(gpu, args));
  if (args.loop.count == 0)
    return CK_OK;
  if (ck_is_maths(args.op))
    return launch(gpu, strided_kernel<true, 1>, grid_for(gpu, args.loop.count, threads), args);
  return launch(gpu, strided_kernel<false, 4>, grid_for(gpu, args.loop.count / 4, threads), args);
}

} // namespace ck
