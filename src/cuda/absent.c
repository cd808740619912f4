// Stands in for the CUDA back end in a build without nvcc.
#include "core/backend/backend.h"
#include "core/base/memory_pool.h"
#include "core/base/status.h"
#include "core/base/test_settings.h"
#include "core/data/view.h"
#include "cuda/gpu.h"

static ck_status not_built(ck_error *error) {
  return ck_fail(error, CK_ERROR_NO_DEVICE,
                 "This build has no CUDA. Install the CUDA toolkit, then the package again.");
}

ck_gpu_discovery ck_gpu_discover(void) {
  return (ck_gpu_discovery){.state = CK_GPU_NOT_BUILT, .architectures = "", .detail = ""};
}

ck_status ck_gpu_describe(int32_t device, ck_gpu_device *description, ck_error *error) {
  (void)device;
  (void)description;
  return not_built(error);
}

void ck_gpu_probe(void) {}

bool ck_gpu_started(void) {
  return false;
}

ck_status ck_gpu_open(int32_t device, int32_t stream_slot, int32_t threads,
                      const ck_test_settings *testing, ck_backend **backend, ck_error *error) {
  (void)stream_slot;
  (void)threads;
  (void)testing;
  *backend = NULL;
  return ck_set_failed_gpu(error, device + 1, not_built(error));
}

const char *ck_gpu_kernel_name(int32_t index) {
  (void)index;
  return NULL;
}

// NOLINTBEGIN(readability-non-const-parameter): the CUDA build writes to `out`.
ck_status ck_gpu_self_test(int32_t device, const ck_test_settings *testing,
                           ck_gpu_rounding *rounding, ck_error *error) {
  (void)device;
  (void)testing;
  *rounding = (ck_gpu_rounding){0};
  return not_built(error);
}

ck_status ck_gpu_count_overflow(int32_t device, int64_t *rows, int64_t *queries, ck_error *error) {
  (void)device;
  *rows = *queries = 0;
  return not_built(error);
}

ck_status ck_gpu_multiply(int32_t device, const double *x, int64_t count, double scalar,
                          double *out, ck_error *error) {
  (void)device;
  (void)x;
  (void)count;
  (void)scalar;
  (void)out;
  return not_built(error);
}
// NOLINTEND(readability-non-const-parameter)

ck_status ck_gpu_pool(int32_t device, ck_pool *pool, ck_error *error) {
  (void)device;
  (void)pool;
  return not_built(error);
}

ck_status ck_gpu_spare_bytes(int32_t device, int64_t *bytes, ck_error *error) {
  *bytes = 0;
  return ck_set_failed_gpu(error, device + 1, not_built(error));
}

void ck_gpu_release(int32_t device, void *memory, int64_t bytes) {
  (void)device;
  (void)memory;
  (void)bytes;
}

int64_t ck_gpu_reserve(int32_t device) {
  (void)device;
  return 0;
}

ck_status ck_gpu_set_pool(int32_t device, int64_t reserve, int64_t limit, ck_error *error) {
  (void)device;
  (void)reserve;
  (void)limit;
  return not_built(error);
}

ck_status ck_gpu_trim(int32_t device, ck_error *error) {
  (void)device;
  return not_built(error);
}

ck_status ck_gpu_synchronize(int32_t device, ck_error *error) {
  (void)device;
  return not_built(error);
}

ck_status ck_gpu_locate(const void *address, int32_t *device, ck_extent *allocation,
                        ck_error *error) {
  (void)address;
  (void)allocation;
  *device = 0;
  return ck_not_device_memory(error);
}

int64_t ck_gpu_live_blocks(void) {
  return 0;
}

void ck_gpu_stop(void) {}
