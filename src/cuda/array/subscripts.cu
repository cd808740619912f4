// Gathers and scatters on strided arrays, and the positions that a mask selects.
#include "cuda/array/subscripts.cuh"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/array_args.h"
#include "core/math/rng.h"
#include "cuda/common/global_memory.cuh"
#include "cuda/common/launch.cuh"
#include "cuda/common/state.cuh"
#include "cuda/common/transfer.cuh"
#include "cuda/runtime/error.cuh"

#include <cub/device/device_select.cuh>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

namespace ck {
namespace {

// A thread owns one step of the loop at a time.
__global__ void gather_scatter_kernel(const __grid_constant__ ck_gather_args args) {
  for (int64_t step = thread_index(); step < args.loop.count; step += thread_count())
    ck_gather_scatter_cell(&args, step);
}

// A hash table with linear probing, which finds the last occurrence of each position. An entry is 0
// if it is free, and otherwise an index, from 1, into `positions`. At least half stay free.
struct LastOccurrences {
  const double *positions;
  int64_t count;
  int64_t *entries;
  int64_t size;
};

// A thread owns one position at a time.
__global__ void insert_kernel(LastOccurrences table) {
  for (int64_t i = thread_index(); i < table.count; i += thread_count()) {
    const double position = table.positions[i];
    if (isnan(position))
      continue;
    const auto own = static_cast<unsigned long long>(i + 1);
    int64_t at = ck_mix(static_cast<uint64_t>(position)) % table.size;
    unsigned long long held = 0;
    while ((held = atomicCAS(as_atomic(table.entries + at), 0, own)) != 0 &&
           table.positions[held - 1] != position)
      at = (at + 1) % table.size;
    if (held != 0 && held < own)
      atomicMax(as_atomic(table.entries + at), own);
  }
}

// A thread owns one entry at a time, and copies the position that it stands for.
__global__ void keep_last_kernel(LastOccurrences table, double *kept) {
  for (int64_t at = thread_index(); at < table.size; at += thread_count())
    if (table.entries[at] != 0)
      kept[table.entries[at] - 1] = table.positions[table.entries[at] - 1];
}

// Replaces `positions` by a copy in which all but the last occurrence of each is 0, and so names no
// cell. The threads of a scatter then never write to the same cell.
ck_status drop_repeats(ck_scope *scope, const double *&positions, int64_t count) {
  const Gpu &gpu = gpu_of(scope->backend);
  const LastOccurrences table = {positions, count, CK_ALLOC(scope, int64_t, 2 * count), 2 * count};
  double *kept = CK_ALLOC(scope, double, count);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(fill(scope->backend, table.entries, 0, CK_BYTES(table.entries, table.size)));
  CK_TRY(fill(scope->backend, kept, 0, CK_BYTES(kept, count)));
  CK_TRY(launch(gpu, insert_kernel, grid_for(gpu, count), table));
  positions = kept;
  return launch(gpu, keep_last_kernel, grid_for(gpu, table.size), table, kept);
}

ck_status gather_scatter_in(ck_scope *scope, ck_gather_args args) {
  const Gpu &gpu = gpu_of(scope->backend);
  for (int32_t axis = 0; args.repeats && axis < args.loop.rank; axis++)
    if (args.positions[axis] != nullptr)
      CK_TRY(drop_repeats(scope, args.positions[axis], args.loop.dim[axis]));
  return launch(gpu, gather_scatter_kernel, grid_for(gpu, args.loop.count), args);
}

struct PositionOf {
  const int32_t *mask;
  __host__ __device__ double operator()(int64_t at) const {
    return ck_selected_position(mask, at);
  }
};

struct IsSelected {
  __host__ __device__ bool operator()(double position) const {
    return position != 0;
  }
};

// In CUDA 12, CUB counts items in an int.
constexpr int64_t most_items = 1 << 30;

ck_status select_in(ck_scope *scope, const ck_select_args &args) {
  ck_backend *backend = scope->backend;
  int32_t *selected = CK_ALLOC(scope, int32_t, 1);
  double *next = args.positions;
  for (int64_t first = 0; first < args.count; first += most_items) {
    const auto items = static_cast<int>(ck_min(most_items, args.count - first));
    const auto positions = thrust::make_transform_iterator(
        thrust::counting_iterator<int64_t>(first), PositionOf{args.mask});
    size_t bytes = 0;
    const auto select = [&](void *temp_storage) {
      return check(backend->error,
                   cub::DeviceSelect::If(temp_storage, bytes, positions, next, selected, items,
                                         IsSelected{}, gpu_of(backend).stream()),
                   CK_ERROR_RUNTIME, "selecting cells");
    };
    CK_TRY(select(nullptr));
    char *temp_storage = CK_ALLOC(scope, char, static_cast<int64_t>(bytes));
    CK_TRY(ck_scope_check(scope));
    CK_TRY(select(temp_storage));
    int32_t count = 0;
    if (first + items < args.count)
      CK_TRY(download(backend, &count, selected, sizeof count));
    next += count;
  }
  return CK_OK;
}

} // namespace

ck_status gather_scatter(ck_backend *backend, const ck_gather_args *args) {
  ck_scope scope = ck_scope_open(backend);
  return ck_scope_close(&scope, gather_scatter_in(&scope, *args));
}

ck_status select_positions(ck_backend *backend, const ck_select_args *args) {
  ck_scope scope = ck_scope_open(backend);
  return ck_scope_close(&scope, select_in(&scope, *args));
}

} // namespace ck
