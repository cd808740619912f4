// The CUDA back end's entry points, which are all that C code sees of it. A build without CUDA
// takes them from absent.c.
#ifndef CK_CUDA_GPU_H
#define CK_CUDA_GPU_H

#include "core/backend/backend.h"
#include "core/base/base.h"
#include "core/base/memory_pool.h"
#include "core/base/status.h"
#include "core/base/test_settings.h"
#include "core/data/view.h"

CK_BEGIN_C

typedef enum {
  CK_GPU_READY,      // the driver lists at least one device
  CK_GPU_NOT_BUILT,  // this build has no CUDA
  CK_GPU_NO_DRIVER,  // no NVIDIA driver is loaded
  CK_GPU_OLD_DRIVER, // the driver is older than the runtime that this build carries
  CK_GPU_NO_DEVICE,  // the driver shows no device
  CK_GPU_FORKED,     // the parent of this process had started CUDA
  CK_GPU_LOST,       // CUDA has failed for good in this process, for the reason in `detail`
  CK_GPU_FAILED      // CUDA did not start, for the reason in `detail`
} ck_gpu_state;

typedef struct {
  ck_gpu_state state;
  int32_t count;
  int32_t runtime_version;   // 13000 for 13.0; 0 without CUDA
  int32_t driver_version;    // the newest CUDA that the driver runs; 0 without a driver
  const char *architectures; // as configure chose them, such as "sm_80 sm_90 compute_90"
  const char *detail;
} ck_gpu_discovery;

typedef struct {
  char name[256];
  int32_t major;
  int32_t minor;
  int32_t multiprocessors;
  int64_t memory;
  int64_t shared_memory; // the most that a block can have
  int32_t shared_memory_per_multiprocessor;
  int32_t registers; // of 32 bits, in each multiprocessor
  int32_t warp_size;
  int32_t clock_khz;
  int32_t memory_clock_khz;
  int32_t memory_bus_bits;
  int32_t double_slowdown; // how many times slower double precision is than single
  int32_t compute_mode;    // a value of CUDA's cudaComputeMode
  bool is_integrated;      // its memory is the host's
  bool has_ecc;
  bool has_watchdog;     // the driver ends a kernel that runs for more than a few seconds
  bool has_code;         // this build has code that the device can run
  const char *rejection; // why the driver refused that code when the device was started, or NULL
} ck_gpu_device;

// Neither of these creates a CUDA context. Devices are numbered from 0.
ck_gpu_discovery ck_gpu_discover(void);
ck_status ck_gpu_describe(int32_t device, ck_gpu_device *description, ck_error *error);

// Lets ck_gpu_discover() know of a fatal error that no call has met yet, such as one in another
// library's kernel. It does not wait, and starts no device.
void ck_gpu_probe(void);

// Whether this process has started a device already, so that a call need not wait for a new
// context.
bool ck_gpu_started(void);

enum { CK_GPU_STREAM_SLOTS = 64 };

// A back end is opened, used and closed on one thread. A stream slot is a CUDA stream with its
// buffers, and back ends on different stream slots or devices run at the same time. Arrays use
// stream slot 0. A back end on another one sees all that was done to the arrays before it was
// opened, and has finished its work when it is closed.
//
// `threads` is the number of host threads for copies, or 0 for the default. `testing` may be NULL.
ck_status ck_gpu_open(int32_t device, int32_t stream_slot, int32_t threads,
                      const ck_test_settings *testing, ck_backend **backend, ck_error *error);

// The names that testing->kernel can have on the first device, best first; NULL past the last.
const char *ck_gpu_kernel_name(int32_t index);

// How the tensor cores rounded in the self-test (filter/self_test.cuh). Both figures are shares of
// the sum of the magnitudes of the terms in one step of a product.
typedef struct {
  double error;     // the largest that the test found
  double allowance; // the largest that the filter's error bound covers
  bool passed;      // if not, the device computes every distance in double precision
} ck_gpu_rounding;

// Runs the self-test, unless a call in this process has done so already. `testing` may be NULL.
ck_status ck_gpu_self_test(int32_t device, const ck_test_settings *testing,
                           ck_gpu_rounding *rounding, ck_error *error);

// For tests: how many rows have gone to the dense kernel on this device, and how many queries to
// the brute-force kernel on any.
ck_status ck_gpu_count_overflow(int32_t device, int64_t *rows, int64_t *queries, ck_error *error);

// Computes out = x * scalar on the device, as a test that it works. `x` and `out` are on the host.
ck_status ck_gpu_multiply(int32_t device, const double *x, int64_t count, double scalar,
                          double *out, ck_error *error);

ck_status ck_gpu_pool(int32_t device, ck_pool *pool, ck_error *error);

// The bytes that a job could have if the pool had no limit. The figure may be a second old.
ck_status ck_gpu_spare_bytes(int32_t device, int64_t *bytes, ck_error *error);

// Frees a block that was allocated on stream slot 0. In a forked child, or after a fatal error, the
// block is only counted as freed.
void ck_gpu_release(int32_t device, void *memory, int64_t bytes);

// The pool's reserve, or 0 for a device that has not started. It does not ask the driver.
int64_t ck_gpu_reserve(int32_t device);

// If the reserve is raised, the pool gets that memory from the driver at once.
ck_status ck_gpu_set_pool(int32_t device, int64_t reserve, int64_t limit, ck_error *error);

// Gives the pool's cached memory back to the driver.
ck_status ck_gpu_trim(int32_t device, ck_error *error);

// Waits for all work on the device, that of other libraries included.
ck_status ck_gpu_synchronize(int32_t device, ck_error *error);

// Finds the device and the allocation that hold an address. Fails if it is not device memory.
ck_status ck_gpu_locate(const void *address, int32_t *device, ck_extent *allocation,
                        ck_error *error);

// Device allocations made and not yet freed.
int64_t ck_gpu_live_blocks(void);

// Frees the streams, the staging buffers and the pools. Call it before the library is unloaded.
void ck_gpu_stop(void);

CK_END_C

#endif
