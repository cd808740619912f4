// Opens and closes the CUDA back end, and puts its table of operations together.
#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/base/test_settings.h"
#include "cuda/array/blas.cuh"
#include "cuda/array/map.cuh"
#include "cuda/array/queue.cuh"
#include "cuda/array/reduce.cuh"
#include "cuda/array/subscripts.cuh"
#include "cuda/assign/assign.cuh"
#include "cuda/assign/int8_policy.cuh"
#include "cuda/assign/lists.cuh"
#include "cuda/assign/priced_search.cuh"
#include "cuda/assign/recheck.cuh"
#include "cuda/assign/total_distances.cuh"
#include "cuda/assign/yinyang.cuh"
#include "cuda/batch/problems.cuh"
#include "cuda/batch/sets.cuh"
#include "cuda/common/rates.cuh"
#include "cuda/common/scratch.cuh"
#include "cuda/common/state.cuh"
#include "cuda/common/transfer.cuh"
#include "cuda/filter/self_test.cuh"
#include "cuda/gpu.h"
#include "cuda/knn/brute_force.cuh"
#include "cuda/knn/knn.cuh"
#include "cuda/operands.cuh"
#include "cuda/runtime/device.cuh"
#include "cuda/runtime/pool.cuh"
#include "cuda/runtime/runtime.cuh"
#include "cuda/update/means.cuh"
#include "cuda/update/rows.cuh"
#include "cuda/update/sample.cuh"
#include "cuda/update/sums.cuh"

namespace ck {
namespace {

ck_status alloc(ck_backend *backend, int64_t bytes, void **memory) {
  return allocate(gpu_of(backend).guard, bytes, memory, backend->error);
}

void dealloc(ck_backend *backend, void *memory, int64_t bytes) {
  deallocate(gpu_of(backend).guard, memory, bytes);
}

ck_status free_bytes(ck_backend *backend, int64_t *bytes) {
  return available_bytes(*gpu_of(backend).guard.device, bytes, backend->error);
}

int64_t footprint(const ck_backend *backend, int64_t rows, int32_t columns, int32_t k) {
  const Gpu &gpu = gpu_of(backend);
  const int64_t bins = CK_BYTES(gpu.bins, ck_min(rows, max_batch_rows) / min_rows_per_key + k + 1);
  const int64_t copies = rows < copy_cells ? 0 : CK_BYTES(gpu.copies, copy_cells);
  const int64_t int8 = gpu.force_int8 ? int8_bytes(gpu, rows, columns, k) : 0; // or else optional
  return int8 + operand_bytes(gpu, rows, columns, k) + list_bytes(gpu, rows, columns) + bins +
         copies;
}

ck_status synchronize(ck_backend *backend) {
  return wait(gpu_of(backend));
}

// Frees the scratch memory, and gives the thread its earlier context back. The pool returns memory
// to the driver only when the stream is waited for, so this waits. The exception is work on arrays,
// which prepares no rows and uses the first stream slot: it is left to run while R goes on.
void suspend(ck_backend *backend) {
  Gpu &gpu = gpu_of(backend);
  for (ck_scope *memory : {&gpu.list_memory, &gpu.bin_memory, &gpu.sum_memory})
    (void)ck_scope_close(memory, CK_OK);
  gpu.list_rows = gpu.lists.pair_capacity = gpu.bin_count = 0;
  gpu.copies = nullptr;
  if (gpu.has_prepared_rows || gpu.guard.stream_slot != gpu.guard.device->stream_slots)
    (void)cudaStreamSynchronize(gpu.stream());
  (void)cudaGetLastError();
  if (gpu.guard.stream_slot->snapshot_reader == backend)
    gpu.guard.stream_slot->snapshot_reader = nullptr;
  leave_device(gpu.guard);
}

ck_status resume(ck_backend *backend) {
  DeviceGuard &guard = gpu_of(backend).guard;
  const auto stream_slot = static_cast<int32_t>(guard.stream_slot - guard.device->stream_slots);
  return enter_device(guard.device->index, stream_slot, &guard, backend->error);
}

void close(ck_backend *backend) {
  suspend(backend);
  ck_arena self = gpu_of(backend).self;
  ck_arena_release(&self);
}

constexpr ck_ops table(bool takes_snapshots) {
  ck_ops ops = {};
  ops.close = close;
  ops.synchronize = synchronize;
  ops.suspend = suspend;
  ops.resume = resume;
  ops.memory.alloc = alloc;
  ops.memory.dealloc = dealloc;
  ops.memory.free_bytes = free_bytes;
  ops.memory.upload = upload;
  ops.memory.download = download;
  ops.memory.fill = fill;
  ops.array.map = map;
  ops.array.reduce = reduce;
  ops.array.gather_scatter = gather_scatter;
  ops.array.select = select_positions;
  ops.array.gemm = gemm;
  ops.array.wait_for = wait_for;
  ops.array.overflow_flags = overflow_flags;
  ops.array.gemm_takes_narrow = true;
  ops.matrix.block_rows = block_rows;
  ops.matrix.load = load;
  ops.matrix.column_ranges = column_ranges;
  ops.matrix.rescale = rescale;
  ops.matrix.normalise = normalise;
  ops.matrix.gather = gather;
  ops.matrix.transpose = transpose;
  ops.filter.footprint = footprint;
  ops.filter.open_rows = open_rows;
  ops.filter.set_rows = set_rows;
  ops.filter.open_centres = open_centres;
  ops.filter.set_centres = set_centres;
  ops.kmeans.assign = assign;
  ops.kmeans.range_search = range_search;
  ops.kmeans.priced_search = priced_search;
  ops.kmeans.yinyang_config = yinyang_config;
  ops.kmeans.yinyang_drift = yinyang_drift;
  ops.kmeans.assign_yinyang = assign_yinyang;
  ops.kmeans.paired_distances = paired_distances;
  ops.kmeans.accumulate = accumulate;
  ops.kmeans.total_distances = total_distances;
  ops.kmeans.farthest = farthest;
  ops.kmeans.merge = merge;
  ops.kmeans.means = means;
  ops.kmeans.guarded_means = takes_snapshots ? guarded_means : nullptr;
  ops.kmeans.read_snapshot = takes_snapshots ? read_snapshot : nullptr;
  ops.kmeans.sample = sample;
  ops.batch.suits = suits_batch;
  ops.batch.set_bytes = set_bytes;
  ops.batch.problem_bytes = problem_bytes;
  ops.batch.prepare_sets = prepare_sets;
  ops.batch.run_problems = run_problems;
  ops.batch.ample_bytes = int64_t{4} << 30;
  ops.search.open_samples = open_samples;
  ops.search.uses_clusters = uses_clusters;
  ops.search.block_queries = block_queries;
  ops.search.knn = knn;
  return ops;
}

constexpr ck_ops ops = table(true);

// R code can run while a fit polls, and can start another fit on the same stream slot. That one
// must leave the first one's snapshot as it is.
constexpr ck_ops nested_ops = table(false);

// A value of the option cudakmeans.kernel. The names that end in "-streamed" use the WideRows
// configuration (filter/tile_config.cuh) however few the columns are. "mma-64k" chooses as for
// Turing's shared memory, and so uses both ShortStages. The names that end in "-int8" use the 8-bit
// filter whatever the shape and the data. They let tests reach those paths on any GPU.
enum Trait : unsigned { uses_wgmma = 1, forces_wide_rows = 2, turing_memory = 4, forces_int8 = 8 };

struct Kernel {
  const char *name;
  unsigned traits;

  bool has(Trait trait) const {
    return (traits & trait) != 0;
  }
};

constexpr Kernel kernels[] = {{"wgmma", uses_wgmma},
                              {"wgmma-streamed", uses_wgmma | forces_wide_rows},
                              {"wgmma-int8", uses_wgmma | forces_int8},
                              {"mma", 0},
                              {"mma-streamed", forces_wide_rows},
                              {"mma-int8", forces_int8},
                              {"mma-64k", turing_memory},
                              {"mma-64k-int8", turing_memory | forces_int8}};

// The kernel at `index` among those that the device can run, best first. Null past the last.
const Kernel *usable_kernel(const ck_gpu_device &device, int32_t index) {
  // This variable has the driver ignore machine code, and the portable PTX lacks wgmma.
  static const char *const forced = getenv("CUDA_FORCE_PTX_JIT");
  const bool has_wgmma = device.major == 9 && device.minor == 0 &&
                         strstr(CK_ARCHITECTURES, "sm_90a") != nullptr &&
                         (forced == nullptr || atoi(forced) == 0);
  for (const Kernel &kernel : kernels)
    if ((has_wgmma || !kernel.has(uses_wgmma)) && index-- == 0)
      return &kernel;
  return nullptr;
}

ck_status open(const DeviceGuard &guard, int32_t threads, const ck_test_settings &testing,
               ck_backend **backend, ck_error *error) {
  const ck_gpu_device &device = guard.device->description;
  const char *kernel = testing.kernel;
  const Kernel *chosen = usable_kernel(device, 0);
  for (int32_t i = 1; kernel != nullptr && chosen != nullptr && strcmp(chosen->name, kernel) != 0;
       i++)
    chosen = usable_kernel(device, i);
  if (chosen == nullptr)
    return ck_fail(error, CK_ERROR_UNSUPPORTED,
                   "The GPU has no kernel \"%.64s\". Unset the option cudakmeans.kernel.", kernel);
  ck_arena self = {};
  auto *gpu = static_cast<Gpu *>(ck_arena_zeros(&self, 1, sizeof(Gpu)));
  CK_TRY(ck_arena_check(&self, error));
  gpu->base.ops = guard.stream_slot->snapshot_reader == nullptr ? &ops : &nested_ops;
  gpu->base.error = error;
  gpu->self = self;
  gpu->guard = guard;
  gpu->base.threads = ck_threads_allowed(threads);
  gpu->wgmma = chosen->has(uses_wgmma);
  gpu->force_wide_rows = chosen->has(forces_wide_rows);
  gpu->force_int8 = chosen->has(forces_int8);
  const int32_t shared = device.shared_memory_per_multiprocessor;
  gpu->shared_memory =
      chosen->has(turing_memory)
          ? SharedMemory{64 << 10, 0}
          : SharedMemory{shared, static_cast<int32_t>(shared - device.shared_memory)};
  // Thresholds are divided by this ratio. If the driver gives none, assume a GeForce's.
  const int32_t slowdown = device.double_slowdown > 0 ? device.double_slowdown : 64;
  gpu->double_slowdown = testing.double_slowdown > 0 ? testing.double_slowdown : slowdown;
  gpu->launch_cycles = testing.launch_cycles > 0
                           ? testing.launch_cycles
                           : default_launch_cycles(device, gpu->double_slowdown);
  gpu->allowance_share =
      testing.allowance_share > 0 ? static_cast<float>(testing.allowance_share) : 1;
  gpu->list_memory = gpu->bin_memory = gpu->sum_memory = ck_scope_open(&gpu->base);
  *backend = &gpu->base;
  return CK_OK;
}

} // namespace
} // namespace ck

const char *ck_gpu_kernel_name(int32_t index) {
  ck_gpu_device device = {};
  ck_error ignored;
  (void)ck_gpu_describe(0, &device, &ignored);
  const ck::Kernel *kernel = ck::usable_kernel(device, index);
  return kernel == nullptr ? nullptr : kernel->name;
}

ck_status ck_gpu_open(int32_t device, int32_t stream_slot, int32_t threads,
                      const ck_test_settings *testing, ck_backend **backend, ck_error *error) {
  ck::DeviceGuard guard;
  CK_TRY(ck::enter_device(device, stream_slot, &guard, error));
  const ck_status status =
      ck::open(guard, threads, testing == nullptr ? ck_test_settings{} : *testing, backend, error);
  if (status != CK_OK)
    ck::leave_device(guard);
  return status;
}

ck_status ck_gpu_self_test(int32_t device, const ck_test_settings *testing,
                           ck_gpu_rounding *rounding, ck_error *error) {
  ck_backend *backend = nullptr;
  CK_TRY(ck_gpu_open(device, 0, 1, testing, &backend, error));
  const ck_status status = ck::self_test(ck::gpu_of(backend), rounding);
  ck_backend_close(backend);
  return status;
}

ck_status ck_gpu_count_overflow(int32_t device, int64_t *rows, int64_t *queries, ck_error *error) {
  ck_backend *backend = nullptr;
  CK_TRY(ck_gpu_open(device, 0, 1, nullptr, &backend, error));
  *queries = ck::count_brute_force_queries();
  const ck_status status = ck::count_dense_rows(ck::gpu_of(backend), rows);
  ck_backend_close(backend);
  return status;
}
