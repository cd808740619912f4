// The entry points that describe this build and this machine.
#ifndef CK_R_MACHINE_H
#define CK_R_MACHINE_H

#include "r/r_api.h"

// The state of CUDA, and a list for each GPU. R/gpu-diagnose.R words each state.
SEXP ckr_gpu_discover(void);

// Whether this process has started CUDA.
SEXP ckr_gpu_started(void);

// `x * scalar`, computed on the GPU with this index, or a failure.
SEXP ckr_gpu_multiply(SEXP gpu, SEXP x, SEXP scalar);

// The fields of ck_gpu_rounding (cuda/gpu.h) for the GPU with this index, under the test settings.
SEXP ckr_gpu_self_test(SEXP gpu, SEXP settings);

// The bytes that a job could have on this GPU if its pool had no limit. It starts the GPU.
SEXP ckr_gpu_spare_bytes(SEXP gpu);

// Whether the build has `openmp`, the `threads` that a call may use, and the CPU's best `kernel`.
SEXP ckr_host_info(SEXP threads);

// How many threads a step of `work` simple operations would run on.
SEXP ckr_thread_count(SEXP threads, SEXP work);

// The most `rows`, `columns` and `clusters` that core supports.
SEXP ckr_limits(void);

#endif
