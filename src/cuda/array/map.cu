// Maps and picks cells of strided arrays. One kernel takes any map; two others speed up arithmetic
// on contiguous cells, and copies that transpose.
#include "core/backend/backend.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/array_args.h"
#include "core/data/view.h"
#include "core/math/dtype.h"
#include "core/math/operators.h"
#include "cuda/array/vector_io.cuh"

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

// The exponential of a narrow cell is the one that packed_kernel takes.
__device__ inline double maths(const ck_map &job, double a, double b) {
  const bool narrow = job.a.type == CK_DTYPE_SINGLE || job.a.type == CK_DTYPE_HALF;
  if (job.op == CK_OP_EXP && narrow && job.out.type == job.a.type && !isnan(a))
    return job.a.type == CK_DTYPE_HALF ? __expf(static_cast<float>(a))
                                       : expf(static_cast<float>(a));
  return ck_maths(job.op, a, b);
}

// A thread owns `Count` steps of the loop, a block apart. Maths functions are long, so their kernel
// holds one copy of them; plain operators need four loads in flight to fill the memory bus.
template <bool Maths, int Count>
__global__ void strided_kernel(const __grid_constant__ ck_map job) {
  const int64_t start = int64_t{blockIdx.x} * threads * Count + threadIdx.x;
  for (int64_t first = start; first < job.loop.count; first += thread_count() * Count) {
    int64_t at[CK_LOOP_VIEWS][Count];
#pragma unroll
    for (int i = 0; i < Count; i++) {
      int64_t offsets[CK_LOOP_VIEWS];
      const int64_t step = first + i * threads;
      ck_loop_offsets(&job.loop, step < job.loop.count ? step : first, offsets);
      for (int v = 0; v < CK_LOOP_VIEWS; v++)
        at[v][i] = offsets[v];
    }
    double a[Count];
    double b[Count];
    read(job.a, at[1], a);
    read(job.b, at[2], b);
#pragma unroll
    for (int i = 0; i < Count; i++)
      if (first + i * threads < job.loop.count && ck_writes(job.op, b[i]))
        ck_cell_write(job.out.data, job.out.type, at[0][i],
                      Maths ? maths(job, a[i], b[i]) : ck_plain(job.op, a[i], b[i]));
  }
}

template <class Cell, class Real> __device__ inline Cell narrow(Real value) {
  if constexpr (type_of<Cell> == CK_DTYPE_HALF)
    return __half_as_ushort(__float2half_rn(value));
  else
    return value;
}

// A thread owns one pack. Only a pack with a NaN among its results is searched for NA. The
// exponential has a kernel of its own: with one operand it needs few enough registers to fill the
// card with threads, and it takes that many loads to fill the memory bus.
template <class Cell, bool Exp>
__global__ void packed_kernel(ck_operator op, Pack<Cell> *out, const Pack<Cell> *left,
                              const Pack<Cell> *right, decltype(number(Cell{})) constant,
                              int64_t packs) {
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
  bool missing = false;
#pragma unroll
  for (int i = 0; i < count; i++) {
    result.cells[i] = narrow<Cell>(x[i]);
    missing |= isnan(x[i]);
  }
  if (missing) {
#pragma unroll
    for (int i = 0; i < count; i++)
      if (isnan(x[i]))
        ck_cell_write(result.cells, type_of<Cell>, i,
                      ck_keep_na(NAN, widen(a.cells[i]), widen(b.cells[i])));
  }
  out[at] = result;
}

constexpr int tile = 32;
constexpr int tile_lines = tile * tile / threads;

// Copies where the result runs along the loop's first axis and the operand along its second. A
// block owns 32 by 32 cells, so that a warp reads in a row and writes in a row.
__global__ void turning_kernel(const __grid_constant__ ck_map job) {
  __shared__ double cells[tile][tile + 1];
  const ck_loop &loop = job.loop;
  const auto along = static_cast<unsigned>(ck_ceil_div(loop.dim[0], tile));
  const int64_t first_i = int64_t{blockIdx.x % along} * tile;
  const int64_t first_j = int64_t{blockIdx.x / along} * tile;
  const int lane = lane_index();
  const int line = threadIdx.x / warp_size * tile_lines;
  int64_t at[tile_lines];
  double values[tile_lines];
#pragma unroll
  for (int i = 0; i < tile_lines; i++)
    at[i] = ck_min(first_i + line + i, loop.dim[0] - 1) * loop.stride[1][0] +
            ck_min(first_j + lane, loop.dim[1] - 1) * loop.stride[1][1];
  read(job.a, at, values);
#pragma unroll
  for (int i = 0; i < tile_lines; i++)
    cells[line + i][lane] = values[i];
  __syncthreads();
#pragma unroll
  for (int j = 0; j < tile_lines; j++)
    if (first_i + lane < loop.dim[0] && first_j + line + j < loop.dim[1])
      ck_cell_write(job.out.data, job.out.type,
                    (first_i + lane) * loop.stride[0][0] + (first_j + line + j) * loop.stride[0][1],
                    cells[lane][line + j]);
}

__global__ void pick_kernel(const __grid_constant__ ck_gather_args job) {
  for (int64_t step = thread_index(); step < job.loop.count; step += thread_count())
    ck_gather_scatter_cell(&job, step);
}

bool runs_with_result(const ck_map &job, const ck_operand &operand, int view) {
  return job.loop.rank == 1 && job.loop.stride[0][0] == 1 && job.loop.stride[view][0] == 1 &&
         operand.data != nullptr && operand.type == job.out.type;
}

bool packs(const ck_map &job, const ck_operand &operand, int view) {
  if (operand.data != nullptr)
    return runs_with_result(job, operand, view) && starts_pack(operand.data);
  const double constant = operand.constant;
  return constant == (job.out.type == CK_DTYPE_DOUBLE ? constant : static_cast<float>(constant));
}

// Below a block's worth of cells, a second launch for the last few would cost more than packs save.
bool packs(const ck_map &job) {
  const bool exponential = job.op == CK_OP_EXP && job.a.data != nullptr;
  return (exponential || (job.op >= CK_OP_ADD && job.op <= CK_OP_DIVIDE)) &&
         job.out.type <= CK_DTYPE_HALF && job.loop.count >= 4 * threads &&
         starts_pack(job.out.data) && (job.a.data != nullptr || job.b.data != nullptr) &&
         packs(job, job.a, 1) && packs(job, job.b, 2);
}

// Leaves in `job` the cells after the last whole pack.
template <class Cell> ck_status map_packs(const Gpu &gpu, ck_map &job) {
  const int64_t count = job.loop.count / Pack<Cell>::count;
  const auto kernel = job.op == CK_OP_EXP ? packed_kernel<Cell, true> : packed_kernel<Cell, false>;
  CK_TRY(launch(gpu, kernel, Grid{ck_ceil_div(count, threads), threads}, job.op,
                static_cast<Pack<Cell> *>(job.out.data), static_cast<Pack<Cell> *>(job.a.data),
                static_cast<Pack<Cell> *>(job.b.data),
                job.a.data == nullptr ? job.a.constant : job.b.constant, count));
  for (ck_operand *operand : {&job.out, &job.a, &job.b})
    if (operand->data != nullptr)
      operand->data = static_cast<Pack<Cell> *>(operand->data) + count;
  job.loop.count = job.loop.dim[0] = job.loop.count % Pack<Cell>::count;
  return CK_OK;
}

bool turns(const ck_map &job) {
  const ck_loop &loop = job.loop;
  return job.op == CK_OP_COPY && loop.rank == 2 && ck_min(loop.dim[0], loop.dim[1]) >= tile / 2 &&
         llabs(loop.stride[1][1]) == 1 && llabs(loop.stride[1][0]) > 1;
}

} // namespace

ck_status map(ck_backend *backend, const ck_map *whole) {
  const Gpu &gpu = gpu_of(backend);
  ck_map job = *whole;
  if (job.op == CK_OP_COPY && runs_with_result(job, job.a, 1) && job.a.data != job.out.data)
    return check(backend->error,
                 cudaMemcpyAsync(job.out.data, job.a.data,
                                 job.loop.count * ck_dtype_size(job.a.type),
                                 cudaMemcpyDeviceToDevice, gpu.stream()),
                 CK_ERROR_COPY, "copying an array");
  if (turns(job)) {
    const int64_t blocks = ck_ceil_div(job.loop.dim[0], tile) * ck_ceil_div(job.loop.dim[1], tile);
    return launch(gpu, turning_kernel, Grid{blocks, threads}, job);
  }
  if (packs(job))
    CK_TRY(job.out.type == CK_DTYPE_DOUBLE   ? map_packs<double>(gpu, job)
           : job.out.type == CK_DTYPE_SINGLE ? map_packs<float>(gpu, job)
                                             : map_packs<ck_half>(gpu, job));
  if (job.loop.count == 0)
    return CK_OK;
  if (ck_is_maths(job.op))
    return launch(gpu, strided_kernel<true, 1>, grid_for(gpu, job.loop.count, threads), job);
  return launch(gpu, strided_kernel<false, 4>, grid_for(gpu, job.loop.count / 4, threads), job);
}

ck_status gather_scatter(ck_backend *backend, const ck_gather_args *job) {
  const Gpu &gpu = gpu_of(backend);
  return launch(gpu, pick_kernel, grid_for(gpu, job->loop.count), *job);
}

} // namespace ck
