// Opens the CPU back end: its choice of kernel, its memory and its table of operations.
#include "cpu/cpu.h"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/math/error_bound.h"
#include "cpu/assign.h"
#include "cpu/kernels/kernel.h"
#include "cpu/sparse/sparse.h"
#include "cpu/state.h"

static const ck_kernel *const kernels[] = {
#ifdef CK_HAS_X86_KERNELS
    &ck_kernel_avx512, &ck_kernel_avx2,
#endif
#ifdef CK_HAS_NEON_KERNEL
    &ck_kernel_neon,
#endif
    &ck_kernel_portable, NULL};

static const ck_kernel *usable_kernel(int32_t index) {
  const ck_kernel *const *kernel = kernels;
  while (*kernel != NULL && !((*kernel)->usable() && index-- == 0))
    kernel++;
  return *kernel;
}

const char *ck_cpu_kernel_name(int32_t index) {
  const ck_kernel *kernel = usable_kernel(index);
  return kernel == NULL ? NULL : kernel->name;
}

// Each allocation is an arena of one block, and starts with that arena.
enum { HEADER = 64 };

static ck_status take(ck_backend *backend, int64_t bytes, void **memory) {
  ck_arena arena = {0};
  char *block = ck_arena_alloc(&arena, bytes + HEADER, 1);
  CK_TRY(ck_arena_check(&arena, backend->error));
  memcpy(block, &arena, sizeof arena);
  *memory = block + HEADER;
  return CK_OK;
}

static void release(ck_backend *backend, void *memory, int64_t bytes) {
  ck_arena arena;
  memcpy(&arena, (char *)memory - HEADER, sizeof arena);
  (void)backend;
  (void)bytes;
  ck_arena_release(&arena);
}

static ck_status copy(ck_backend *backend, void *to, const void *from, int64_t bytes) {
  (void)backend;
  memcpy(to, from, (size_t)bytes);
  return CK_OK;
}

static ck_status fill(ck_backend *backend, void *to, int byte, int64_t bytes) {
  (void)backend;
  memset(to, byte, (size_t)bytes);
  return CK_OK;
}

// A thread's share of a block takes a few hundredths of a second, and a third of one if the filter
// rules nothing out. Reading a cell and adding it to a sum costs about as much as 64 centres do.
// Once compressed rows are prepared only their entries count, but for their reference distances.
static int64_t block_rows(const ck_backend *backend, int32_t columns, int32_t k) {
  const ck_cpu *cpu = (const ck_cpu *)backend;
  const bool compressed = ck_is_compressed(&cpu->matrix) && columns == cpu->matrix.columns;
  const int64_t cells = compressed ? cpu->row_cells + columns / 64 : columns;
  const int64_t work = (cells + 8) * ((int64_t)k + 64);
  const int64_t panels = ((int64_t)1 << 29) / work / CK_WIDEST_PANEL;
  return ck_max(panels, 1) * CK_WIDEST_PANEL * backend->threads;
}

// The rounded rows and centres; each thread's batch, waiting panel, lists and copy of small sums;
// and the cutters of sums as wide as a double's whole range.
static int64_t footprint(const ck_backend *backend, int64_t rows, int32_t columns, int32_t k) {
  enum { THREAD_BYTES = 512 << 10, MOST_LIMBS = 2 * 2098 / 32 + 1 };
  const int64_t copy = (columns + 1) * (int64_t)sizeof(float) + (int64_t)sizeof(ck_rounded);
  const int64_t panels = (int64_t)columns * (CK_BATCH_ROWS + 3 * CK_WIDEST_PANEL) * 4;
  return (rows + k + 2 * (int64_t)CK_WIDEST_PANEL) * copy +
         backend->threads * (panels + THREAD_BYTES) +
         ((int64_t)columns + CK_CUT_COLUMNS) * MOST_LIMBS * (int64_t)sizeof(double);
}

static void close_cpu(ck_backend *backend) {
  ck_cpu *cpu = (ck_cpu *)backend;
  (void)ck_scope_close(&cpu->row_memory, CK_OK);
  (void)ck_scope_close(&cpu->centre_memory, CK_OK);
  ck_arena self = cpu->self;
  ck_arena_release(&self);
}

static const ck_ops ops = {.close = close_cpu,
                           .take = take,
                           .release = release,
                           .put = copy,
                           .get = copy,
                           .fill = fill,
                           .room = ck_cpu_free_bytes,
                           .footprint = footprint,
                           .map = ck_cpu_map,
                           .reduce = ck_cpu_reduce,
                           .pick = ck_cpu_gather_scatter,
                           .product = ck_cpu_gemm,
                           .block_rows = block_rows,
                           .load = ck_cpu_load,
                           .compressed_bytes = ck_cpu_compressed_bytes,
                           .compress = ck_cpu_compress,
                           .survey = ck_cpu_column_ranges,
                           .rescale = ck_cpu_rescale,
                           .normalise = ck_cpu_normalise,
                           .gather = ck_cpu_gather,
                           .transpose = ck_cpu_transpose,
                           .prepare = ck_cpu_set_rows,
                           .aim = ck_cpu_set_centres,
                           .assign = ck_cpu_assign,
                           .below = ck_cpu_range_search,
                           .offer = ck_cpu_yinyang_config,
                           .drift = ck_cpu_yinyang_drift,
                           .reassign = ck_cpu_assign_yinyang,
                           .block_queries = ck_cpu_block_queries,
                           .neighbours = ck_cpu_knn,
                           .measure = ck_cpu_paired_distances,
                           .accumulate = ck_cpu_accumulate,
                           .merge = ck_cpu_merge,
                           .means = ck_cpu_means,
                           .farthest = ck_cpu_farthest,
                           .draw = ck_cpu_sample};

ck_status ck_cpu_open(int32_t threads, const char *kernel, ck_backend **backend, ck_error *error) {
  const ck_kernel *chosen = usable_kernel(0);
  for (int32_t i = 1; kernel != NULL && chosen != NULL && strcmp(chosen->name, kernel) != 0; i++)
    chosen = usable_kernel(i);
  if (chosen == NULL)
    return ck_fail(error, CK_ERROR_UNSUPPORTED,
                   "This processor has no kernel \"%.64s\". Unset the option cudakmeans.kernel.",
                   kernel);
  ck_arena self = {0};
  ck_cpu *cpu = ck_arena_alloc(&self, 1, sizeof *cpu);
  CK_TRY(ck_arena_check(&self, error));
  *cpu = (ck_cpu){.base = {.ops = &ops, .error = error, .threads = ck_threads_allowed(threads)},
                  .self = self,
                  .kernel = chosen,
                  .row_memory = ck_scope_open(&cpu->base),
                  .centre_memory = ck_scope_open(&cpu->base)};
  *backend = &cpu->base;
  return CK_OK;
}
