// The CUDA back end's state, and its operations as backend.h describes them.
#ifndef CK_CUDA_COMMON_STATE_CUH
#define CK_CUDA_COMMON_STATE_CUH

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/array_args.h"
#include "core/data/kmeans_args.h"
#include "core/data/matrix.h"
#include "core/data/source.h"
#include "core/data/span.h"
#include "core/math/cluster_sums.h"
#include "core/math/error_bound.h"
#include "core/math/float_bits.h"
#include "core/math/knn_args.h"
#include "core/math/rng.h"
#include "core/math/topk.h"
#include "core/math/weighted_sample.h"
#include "core/math/yinyang.h"
#include "cuda/runtime/runtime.cuh"

#include <cuda_fp16.h>

namespace ck {

constexpr int warp_size = 32;
constexpr unsigned full_mask = 0xffffffffU;

// The filter's kernels, by how many steps of 16 columns a warp holds in registers.
enum class Variant {
  register_rows_1,
  register_rows_4,
  register_rows_8,
  register_rows_16,
  wide_rows
};

// Rounded rows and centres, in the order in which the filter's threads read them (layout.cuh).
struct Operands {
  __half *rows;
  ck_rounded *rounded_rows;
  __half *tiles;
  float *biases;
  ck_rounded *rounded_centres; // by position
  ck_rounded *worst;
  ck_rounded *next_worst; // cleared for the next centres, when the two change places
  const int32_t *order;
  int32_t steps;
  int32_t tile_centres;
  int32_t k;
  ck_filter filter; // but for `worst`
};

// What a ck_prepared_rows points to.
struct PreparedRows {
  ck_matrix matrix;
  ck_frame frame;
  Variant variant;
  int32_t steps;
  int32_t tile_centres; // of the variant
  __half *cells;
  ck_rounded *rounded;
};

// What a ck_prepared_centres points to.
struct PreparedCentres {
  ck_matrix matrix;
  ck_frame frame;
  Variant variant;
  Operands operands; // but for the rows
};

inline const PreparedRows &rows_of(const ck_prepared_rows *rows) {
  return *reinterpret_cast<const PreparedRows *>(rows);
}

inline const PreparedCentres &centres_of(const ck_prepared_centres *centres) {
  return *reinterpret_cast<const PreparedCentres *>(centres);
}

// What one operation of the filter reads.
struct FilterInput {
  ck_matrix matrix; // of the rows
  const double *centres;
  ck_frame frame;
  Variant variant;
  Operands operands;
};

inline FilterInput filter_input(const ck_prepared_rows *prepared_rows,
                                const ck_prepared_centres *prepared_centres) {
  const PreparedRows &rows = rows_of(prepared_rows);
  const PreparedCentres &centres = centres_of(prepared_centres);
  FilterInput input = {rows.matrix, centres.matrix.values, rows.frame, rows.variant,
                       centres.operands};
  input.operands.rows = rows.cells;
  input.operands.rounded_rows = rows.rounded;
  return input;
}

struct Ambiguous {
  int32_t slot;
  float limit;
};

struct Counts {
  int32_t ambiguous;
  int32_t pairs;
  int32_t overflow;
  int32_t queued;
};

// The lists that one span's search passes from kernel to kernel (search.cu).
struct Lists {
  Counts *counts;
  Counts *next_counts; // cleared for the next search, when the two change places
  Ambiguous *ambiguous;
  ck_pair *pairs;
  int32_t pair_capacity;
  int32_t *overflow;
  uint64_t *min_distance; // the bits of a row's least distance so far, by its place in the span
  ck_pair *partials;
};

// The rows of a span that their bounds leave in doubt, sorted by the position of their centre.
struct Queue {
  struct alignas(8) Entry {
    int32_t number; // a rank among the rows of one centre, or once sorted the slot
    uint32_t groups;
  };
  Entry *ranked; // by place in the span
  Entry *sorted;
};

// One key of a counting sort (sorting.cuh). It has a sector to itself, since atomic additions to
// one sector take turns.
struct alignas(32) Bin {
  int32_t count; // zero between sorts
  int32_t start;
};

// The most rows that `Lists` are made for, which caps their memory.
constexpr int64_t max_batch_rows = 1 << 21;

// The size of Gpu::copies.
constexpr int64_t copy_cells = 1 << 16;

struct Gpu {
  ck_backend base;
  ck_arena self;
  DeviceGuard guard;
  bool wgmma;
  bool force_wide_rows;
  int64_t shared_bytes; // the most for a block
  double queued_work;
  bool has_prepared_rows; // or has tried to

  // Scratch memory for labelling, which grows to suit the largest rows that have been prepared.
  ck_scope list_memory;
  int64_t list_rows;
  Lists lists;
  Queue queue;

  ck_scope bin_memory;
  Bin *bins;
  int32_t bin_count;

  ck_scope sum_memory;
  int64_t *copies;

  cudaStream_t stream() const {
    return guard.stream_slot->stream;
  }
  int multiprocessors() const {
    return guard.device->description.multiprocessors;
  }
};

inline Gpu &gpu_of(ck_backend *backend) {
  return *reinterpret_cast<Gpu *>(backend);
}

inline const Gpu &gpu_of(const ck_backend *backend) {
  return *reinterpret_cast<const Gpu *>(backend);
}

// The terms of reference distances that the card takes in about half a second. That is 2^41 on an
// H100, and a hundredth of it on a small card with few double-precision units.
inline double work_budget(const Gpu &gpu) {
  return 0x1p35 * gpu.multiprocessors() / gpu.guard.device->double_slowdown;
}

// Calls `use` on each part of a span that has `rows` rows or is the last.
template <class Use> ck_status for_each_batch(ck_span span, int64_t rows, Use use) {
  for (int64_t done = 0; done < span.count; done += rows)
    CK_TRY(use(ck_span{span.first + done, ck_min(rows, span.count - done), span.list}));
  return CK_OK;
}

struct Grid {
  int64_t blocks;
  int threads;
  size_t shared_bytes = 0;
};

// For kernels that stride over their items: a thread for each, up to a few waves of blocks.
inline Grid grid_for(const Gpu &gpu, int64_t items, int threads = 256) {
  return Grid{ck_clamp(ck_ceil_div(items, threads), 1, 32 * gpu.multiprocessors()), threads};
}

template <class... Parameters, class... Arguments>
ck_status launch(const Gpu &gpu, void (*kernel)(Parameters...), Grid grid, Arguments... arguments) {
  kernel<<<static_cast<unsigned>(grid.blocks), grid.threads, grid.shared_bytes, gpu.stream()>>>(
      arguments...);
  return check(gpu.base.error, cudaGetLastError(), CK_ERROR_RUNTIME, "starting a kernel");
}

// For a kernel that takes more than 48 KB of shared memory in all.
template <class Kernel>
ck_status allow_shared(const Gpu &gpu, Kernel kernel, size_t dynamic_bytes) {
  return check(gpu.base.error,
               cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                    static_cast<int>(dynamic_bytes)),
               CK_ERROR_UNSUPPORTED, "asking for shared memory");
}

// A pass is a chain of short kernels. On Hopper, one that begins with `grid_dependency_sync` can be
// set up while the one before it still runs.
template <class... Parameters, class... Arguments>
ck_status launch_dependent(const Gpu &gpu, void (*kernel)(Parameters...), Grid grid,
                           Arguments... arguments) {
  cudaLaunchAttribute early = {};
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config = {dim3(static_cast<unsigned>(grid.blocks)),
                                     dim3(grid.threads),
                                     grid.shared_bytes,
                                     gpu.stream(),
                                     &early,
                                     gpu.wgmma ? 1U : 0U};
  return check(gpu.base.error, cudaLaunchKernelEx(&config, kernel, arguments...), CK_ERROR_RUNTIME,
               "starting a kernel");
}

// Waits until all earlier kernels have ended, and lets the next be set up.
__device__ inline void grid_dependency_sync() {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  asm volatile("griddepcontrol.wait;\ngriddepcontrol.launch_dependents;" ::: "memory");
#endif
}

__device__ inline void prefetch(const void *address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

__device__ inline int64_t thread_index() {
  return static_cast<int64_t>(blockIdx.x) * blockDim.x + threadIdx.x;
}

__device__ inline int64_t thread_count() {
  return static_cast<int64_t>(gridDim.x) * blockDim.x;
}

__device__ inline int lane_index() {
  return static_cast<int>(threadIdx.x) % warp_size;
}

// A cell, in kernels that are compiled apart for narrow rows so that doubles pay nothing for them.
template <bool Narrow>
__device__ inline double read(const ck_matrix &matrix, int64_t row, int64_t column) {
  return Narrow ? ck_at(&matrix, row, column)
                : __ldg(matrix.values + row * matrix.columns + column);
}

// The double that lies `rows` rows below `top`. With unsigned 32-bit factors, its address takes one
// instruction.
__device__ inline double read_in_column(const double *top, uint32_t rows, int32_t columns) {
  const auto row_bytes = static_cast<uint32_t>(columns * sizeof(double));
  return __ldg(reinterpret_cast<const double *>(reinterpret_cast<const char *>(top) +
                                                uint64_t{rows} * row_bytes));
}

// The fewest lanes, a power of two up to a warp, that give each of `items` its own.
inline int lanes_for(int64_t items) {
  int lanes = 1;
  while (lanes < items && lanes < warp_size)
    lanes *= 2;
  return lanes;
}

// The sum over each aligned run of `lanes` lanes, in all of them.
template <class Value> __device__ inline Value warp_sum(Value value, int lanes = warp_size) {
  for (int gap = lanes / 2; gap > 0; gap /= 2)
    value += __shfl_xor_sync(full_mask, value, gap);
  return value;
}

// The largest over the warp, in all lanes.
template <class Value> __device__ inline Value warp_max(Value value) {
  for (int gap = warp_size / 2; gap > 0; gap /= 2)
    value = max(value, __shfl_xor_sync(full_mask, value, gap));
  return value;
}

// The sum over the lanes up to and with this one.
__device__ inline int warp_inclusive_sum(int value) {
  for (int gap = 1; gap < warp_size; gap *= 2) {
    const int before = __shfl_up_sync(full_mask, value, gap);
    value += lane_index() >= gap ? before : 0;
  }
  return value;
}

// Gives each lane of a whole warp room for `count` items of a list, with one atomic addition.
template <class Counter> __device__ inline Counter warp_reserve(Counter *counter, int count) {
  if (!__any_sync(full_mask, count > 0))
    return 0;
  const int end = warp_inclusive_sum(count);
  const Counter first = lane_index() == warp_size - 1 ? atomicAdd(counter, Counter(end)) : 0;
  return __shfl_sync(full_mask, first, warp_size - 1) + end - count;
}

__device__ inline unsigned long long *as_atomic(void *word) {
  return static_cast<unsigned long long *>(word);
}

ck_status wait(Gpu &gpu);
ck_status fill(ck_backend *backend, void *to, int byte, int64_t bytes);
ck_status upload(ck_backend *backend, void *to, const void *host, int64_t bytes);
ck_status download(ck_backend *backend, void *host, const void *from, int64_t bytes);

ck_status map(ck_backend *backend, const ck_map *job);
ck_status reduce(ck_backend *backend, const ck_reduction *job);
ck_status gather_scatter(ck_backend *backend, const ck_gather_args *job);
ck_status gemm(ck_backend *backend, const ck_gemm_args *job);

ck_status load(ck_backend *backend, const ck_source *source, ck_span span, ck_matrix matrix);
ck_status column_ranges(ck_backend *backend, ck_matrix matrix, ck_span span, ck_range *ranges);
ck_status rescale(ck_backend *backend, ck_matrix matrix, ck_span span, int32_t shift);
ck_status normalise(ck_backend *backend, ck_matrix matrix, ck_span span, int32_t *zero_row);
ck_status gather(ck_backend *backend, ck_matrix matrix, ck_span span, double *to);

ck_status transpose(ck_backend *backend, ck_matrix matrix, int32_t shift, double *to);
ck_status farthest(ck_backend *backend, ck_farthest_args outliers);

ck_status open_rows(ck_backend *backend, ck_scope *scope, ck_matrix matrix, ck_frame frame,
                    ck_prepared_rows **prepared);
ck_status set_rows(ck_backend *backend, ck_prepared_rows *prepared, ck_span span);
ck_status open_centres(ck_backend *backend, ck_scope *scope, const ck_prepared_rows *like,
                       int32_t capacity, ck_prepared_centres **prepared);
ck_status set_centres(ck_backend *backend, ck_prepared_centres *prepared, ck_matrix matrix,
                      const int32_t *order);

int64_t footprint(const ck_backend *backend, int64_t rows, int32_t columns, int32_t k);
int64_t block_rows(const ck_backend *backend, const ck_matrix *matrix, int32_t k);
ck_status assign(ck_backend *backend, const ck_prepared_rows *rows,
                 const ck_prepared_centres *centres, ck_span span, int32_t *nearest);
ck_status range_search(ck_backend *backend, const ck_prepared_rows *rows,
                       const ck_prepared_centres *centres, ck_span span, const double *limits,
                       ck_pairs found);
ck_status paired_distances(ck_backend *backend, ck_paired_args paired, ck_span span);

ck_yinyang_config yinyang_config(const ck_backend *backend, const ck_prepared_rows *prepared,
                                 int32_t k);
ck_status yinyang_drift(ck_backend *backend, const ck_prepared_centres *prepared,
                        ck_yinyang_bounds bounds);
ck_status assign_yinyang(ck_backend *backend, const ck_prepared_rows *rows,
                         const ck_prepared_centres *centres, ck_span span, ck_yinyang_bounds bounds,
                         int32_t *nearest);

int64_t block_queries(const ck_backend *backend, const ck_prepared_centres *samples, int32_t k);
ck_status knn(ck_backend *backend, const ck_prepared_rows *queries,
              const ck_prepared_centres *samples, ck_span span, ck_knn_args args);

ck_status accumulate(ck_backend *backend, ck_update_args update, ck_span span,
                     ck_cluster_sums sums);
ck_status merge(ck_backend *backend, const int64_t *from, int64_t records, int64_t width,
                int64_t *to);
ck_status means(ck_backend *backend, ck_cluster_sums sums, double *centres);

ck_status sample(ck_backend *backend, ck_sampler sampler, ck_random random, int64_t count,
                 int32_t *rows, double *total);

} // namespace ck

#endif
