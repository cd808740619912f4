// Opens the CUDA back end: its memory, its copies and its table of operations.
#include "state.cuh"

namespace ck {

ck_status wait(Gpu &gpu) {
  gpu.unawaited_work = 0;
  return check(gpu.base.error, cudaStreamSynchronize(gpu.stream()), CK_ERROR_RUNTIME,
               "running a kernel");
}

ck_status fill(ck_backend *backend, void *to, int byte, int64_t bytes) {
  return check(backend->error, cudaMemsetAsync(to, byte, bytes, gpu_of(backend).stream()),
               CK_ERROR_RUNTIME, "filling memory");
}

namespace {

ck_status take(ck_backend *backend, int64_t bytes, void **memory) {
  return allocate(*gpu_of(backend).visit.card, bytes, memory, backend->error);
}

void release(ck_backend *backend, void *memory, int64_t bytes) {
  deallocate(*gpu_of(backend).visit.card, memory, bytes);
}

// The pool gives memory back to the card when the stream is waited for. Work on arrays, which
// prepares no rows, is left to run.
void close(ck_backend *backend) {
  Gpu &gpu = gpu_of(backend);
  for (ck_scope *memory : {&gpu.row_memory, &gpu.centre_memory, &gpu.queue_memory, &gpu.sum_memory})
    (void)ck_scope_close(memory, CK_OK);
  if (gpu.matrix.rows > 0)
    (void)cudaStreamSynchronize(gpu.stream());
  (void)cudaGetLastError();
  leave(gpu.visit);
  ck_arena self = gpu.self;
  ck_arena_release(&self);
}

constexpr ck_ops table() {
  ck_ops ops = {};
  ops.close = close;
  ops.take = take;
  ops.release = release;
  ops.put = put;
  ops.get = get;
  ops.fill = fill;
  ops.map = map;
  ops.reduce = reduce;
  ops.pick = pick;
  ops.product = product;
  ops.multiplies_narrow = true;
  ops.block_rows = block_rows;
  ops.load = load;
  ops.survey = survey;
  ops.rescale = rescale;
  ops.normalise = normalise;
  ops.gather = gather;
  ops.transpose = transpose;
  ops.prepare = prepare;
  ops.aim = aim;
  ops.assign = assign;
  ops.below = below;
  ops.offer = offer;
  ops.drift = drift;
  ops.reassign = reassign;
  ops.block_queries = block_queries;
  ops.neighbours = neighbours;
  ops.measure = measure;
  ops.accumulate = accumulate;
  ops.merge = merge;
  ops.means = means;
  ops.farthest = farthest;
  ops.draw = draw;
  return ops;
}

constexpr ck_ops ops = table();

// Rows of up to 256 columns are held in registers, unless the kernel is a streamed one.
struct Kernel {
  const char *name;
  bool wgmma;
  bool streamed;
};

constexpr Kernel kernels[] = {{"wgmma", true, false},
                              {"wgmma-streamed", true, true},
                              {"mma", false, false},
                              {"mma-streamed", false, true}};

// Best first, and null past the last.
const Kernel *usable_kernel(int32_t card, int32_t index) {
  ck_gpu_card description;
  ck_error ignored;
  const bool has_wgmma = ck_gpu_describe(card, &description, &ignored) == CK_OK &&
                         description.major == 9 && description.minor == 0 &&
                         strstr(CK_ARCHITECTURES, "sm_90a") != nullptr;
  for (const Kernel &kernel : kernels)
    if ((has_wgmma || !kernel.wgmma) && index-- == 0)
      return &kernel;
  return nullptr;
}

} // namespace
} // namespace ck

const char *ck_gpu_kernel_name(int32_t index) {
  const ck::Kernel *kernel = ck::usable_kernel(0, index);
  return kernel == nullptr ? nullptr : kernel->name;
}

ck_status ck_gpu_open(int32_t card, int32_t threads, const char *kernel, ck_backend **backend,
                      ck_error *error) {
  const ck::Kernel *chosen = ck::usable_kernel(card, 0);
  for (int32_t i = 1; kernel != nullptr && chosen != nullptr && strcmp(chosen->name, kernel) != 0;
       i++)
    chosen = ck::usable_kernel(card, i);
  if (chosen == nullptr)
    return ck_fail(error, CK_ERROR_UNSUPPORTED,
                   "The GPU has no kernel \"%.64s\". Unset the option cudakmeans.kernel.", kernel);
  ck_arena self = {};
  auto *gpu = static_cast<ck::Gpu *>(ck_arena_zeros(&self, 1, sizeof(ck::Gpu)));
  CK_TRY(ck_arena_check(&self, error));
  const ck_status status = ck::enter(card, &gpu->visit, error);
  if (status != CK_OK) {
    ck_arena_release(&self);
    return status;
  }
  gpu->base.ops = &ck::ops;
  gpu->base.error = error;
  gpu->self = self;
  gpu->base.threads = ck_threads_allowed(threads);
  gpu->wgmma = chosen->wgmma;
  gpu->force_streamed = chosen->streamed;
  gpu->row_memory = gpu->centre_memory = gpu->queue_memory = gpu->sum_memory =
      ck_scope_open(&gpu->base);
  *backend = &gpu->base;
  return CK_OK;
}
