// Opens the CPU back end: its choice of kernel, its memory and its table of operations.
#include "cpu/cpu.h"

#include "core/backend/backend.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/math/error_bound.h"
#include "cpu/array.h"
#include "cpu/assign.h"
#include "cpu/batches.h"
#include "cpu/free_memory.h"
#include "cpu/kernels/entries.h"
#include "cpu/kernels/int8_kernel.h"
#include "cpu/kernels/kernel.h"
#include "cpu/knn.h"
#include "cpu/operands.h"
#include "cpu/panels.h"
#include "cpu/priced_search.h"
#include "cpu/rows.h"
#include "cpu/sample.h"
#include "cpu/sparse/compress.h"
#include "cpu/state.h"
#include "cpu/sums.h"
#include "cpu/total_distances.h"
#include "cpu/yinyang.h"

// A kernel by its name, with the 8-bit kernel that goes with it, if any.
typedef struct {
  const char *name;
  const ck_kernel *kernel;
  const ck_int8_kernel *int8;
} kernel_choice;

// The fastest come first. AVX-512 in single precision is as fast as AVX2 is in 8 bits.
static const kernel_choice choices[] = {
#ifdef CK_HAS_AMX_KERNEL
    {"amx", &ck_kernel_avx512, &ck_int8_amx},
#endif
#ifdef CK_HAS_AVX512_VNNI_KERNEL
    {"avx512-vnni", &ck_kernel_avx512, &ck_int8_avx512_vnni},
#endif
#ifdef CK_HAS_X86_KERNELS
    {"avx512", &ck_kernel_avx512, NULL},
#endif
#ifdef CK_HAS_AVX_VNNI_KERNEL
    {"avx-vnni", &ck_kernel_avx2, &ck_int8_avx_vnni},
#endif
#ifdef CK_HAS_X86_KERNELS
    {"avx2-int8", &ck_kernel_avx2, &ck_int8_avx2},
    {"avx2", &ck_kernel_avx2, NULL},
#endif
#ifdef CK_HAS_NEON_DOT_KERNEL
    {"neon-dot", &ck_kernel_neon, &ck_int8_neon_dot},
#endif
#ifdef CK_HAS_NEON_KERNEL
    {"neon", &ck_kernel_neon, NULL},
#endif
    {"portable", &ck_kernel_portable, NULL}};

static const kernel_choice *usable_kernel(int32_t index) {
  for (size_t i = 0; i < sizeof choices / sizeof *choices; i++) {
    const kernel_choice *choice = &choices[i];
    if (choice->kernel->usable() && (choice->int8 == NULL || choice->int8->usable()) &&
        index-- == 0)
      return choice;
  }
  return NULL;
}

const char *ck_cpu_kernel_name(int32_t index) {
  const kernel_choice *choice = usable_kernel(index);
  return choice == NULL ? NULL : choice->name;
}

// Each allocation is an arena of one block, so that it is aligned and counted like other host
// memory. The arena itself is stored in a header before the caller's bytes.
enum { HEADER = 64 };

static ck_status alloc(ck_backend *backend, int64_t bytes, void **memory) {
  ck_arena arena = {0};
  char *block = ck_arena_alloc(&arena, bytes + HEADER, 1);
  CK_TRY(ck_arena_check(&arena, backend->error));
  memcpy(block, &arena, sizeof arena);
  *memory = block + HEADER;
  return CK_OK;
}

static void dealloc(ck_backend *backend, void *memory, int64_t bytes) {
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

// Sized so that a thread's share of a block takes a few hundredths of a second, or a third of a
// second if the filter rules nothing out. Reading a cell and adding it to a sum costs about as much
// as comparing it with 64 centres. A compressed row costs its entries, plus a little for each
// column, since its reference distances may read them all.
static int64_t block_rows(const ck_backend *backend, const ck_matrix *matrix, int32_t k) {
  const int64_t columns = matrix->columns;
  const int64_t cells =
      ck_is_compressed(matrix) ? ck_mean_row_cells(matrix) + columns / 64 : columns;
  const int64_t work = (cells + 8) * ((int64_t)k + 64);
  const int64_t panels = ((int64_t)1 << 29) / work / CK_MAX_PANEL_ROWS;
  return ck_max(panels, 1) * CK_MAX_PANEL_ROWS * backend->threads;
}

// The four terms are: the rounded rows; the centres in their three forms; each thread's panels,
// lists and private copy of small sums; and the extractors for sums that span the whole range of a
// double.
static int64_t footprint(const ck_backend *backend, int64_t rows, int32_t columns, int32_t k) {
  enum { THREAD_BYTES = 1 << 20, MOST_LIMBS = 2 * 2098 / 32 + 1 };
  const int64_t row = columns * (int64_t)sizeof(float) + (int64_t)sizeof(ck_rounded) +
                      (int64_t)sizeof(ck_quantised);
  const int64_t panels = (int64_t)columns * (5 * CK_BATCH_ROWS + 26 * CK_MAX_PANEL_ROWS);
  const ck_int8_kernel *int8 = ck_cpu_int8((const ck_cpu *)backend, columns);
  const int64_t in_int8 = int8 != NULL && int8->in_lines
                              ? ck_int8_centre_cells(int8, columns) * (int64_t)sizeof(int32_t)
                              : 5 * (int64_t)columns / 4;
  return rows * row + (k + (int64_t)CK_MAX_PANEL_ROWS) * (2 * row + in_int8) +
         backend->threads * (panels + THREAD_BYTES) +
         ((int64_t)columns + CK_LIMB_GROUP) * MOST_LIMBS * (int64_t)sizeof(double);
}

static void close_cpu(ck_backend *backend) {
  ck_arena self = ((ck_cpu *)backend)->self;
  ck_arena_release(&self);
}

// Every operation has finished when it returns.
static ck_status synchronize(ck_backend *backend) {
  (void)backend;
  return CK_OK;
}

// The process may have forked meanwhile, which leaves it one thread.
static ck_status resume(ck_backend *backend) {
  backend->threads = ck_threads_allowed(backend->threads);
  return CK_OK;
}

static const ck_ops ops = {.close = close_cpu,
                           .resume = resume,
                           .synchronize = synchronize,
                           .memory = {.alloc = alloc,
                                      .dealloc = dealloc,
                                      .free_bytes = ck_cpu_free_bytes,
                                      .upload = copy,
                                      .download = copy,
                                      .fill = fill},
                           .array = {.map = ck_cpu_map,
                                     .reduce = ck_cpu_reduce,
                                     .gather_scatter = ck_cpu_gather_scatter,
                                     .select = ck_cpu_select,
                                     .gemm = ck_cpu_gemm,
                                     .wait_for = ck_cpu_wait_for,
                                     .overflow_flags = ck_cpu_overflow_flags,
                                     .on_host = true},
                           .matrix = {.block_rows = block_rows,
                                      .load = ck_cpu_load,
                                      .compressed_bytes = ck_cpu_compressed_bytes,
                                      .compress = ck_cpu_compress,
                                      .column_ranges = ck_cpu_column_ranges,
                                      .rescale = ck_cpu_rescale,
                                      .normalise = ck_cpu_normalise,
                                      .gather = ck_cpu_gather,
                                      .transpose = ck_cpu_transpose},
                           .filter = {.footprint = footprint,
                                      .open_rows = ck_cpu_open_rows,
                                      .set_rows = ck_cpu_set_rows,
                                      .open_centres = ck_cpu_open_centres,
                                      .set_centres = ck_cpu_set_centres},
                           .kmeans = {.assign = ck_cpu_assign,
                                      .range_search = ck_cpu_range_search,
                                      .yinyang_config = ck_cpu_yinyang_config,
                                      .yinyang_drift = ck_cpu_yinyang_drift,
                                      .assign_yinyang = ck_cpu_assign_yinyang,
                                      .paired_distances = ck_cpu_paired_distances,
                                      .accumulate = ck_cpu_accumulate,
                                      .priced_search = ck_cpu_priced_search,
                                      .total_distances = ck_cpu_total_distances,
                                      .farthest = ck_cpu_farthest,
                                      .merge = ck_cpu_merge,
                                      .means = ck_cpu_means,
                                      .sample = ck_cpu_sample},
                           .batch = {.suits = ck_cpu_suits_batch,
                                     .set_bytes = ck_cpu_set_bytes,
                                     .problem_bytes = ck_cpu_problem_bytes,
                                     .prepare_sets = ck_cpu_prepare_sets,
                                     .run_problems = ck_cpu_run_problems,
                                     .ample_bytes = 4 << 20},
                           .search = {.open_samples = ck_cpu_open_samples,
                                      .uses_clusters = ck_cpu_uses_clusters,
                                      .block_queries = ck_cpu_block_queries,
                                      .knn = ck_cpu_knn}};

ck_status ck_cpu_open(int32_t threads, const char *kernel, ck_backend **backend, ck_error *error) {
  const kernel_choice *chosen = usable_kernel(0);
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
                  .kernel = chosen->kernel,
                  .int8 = chosen->int8,
                  .forces_int8 = kernel != NULL};
  *backend = &cpu->base;
  return CK_OK;
}
