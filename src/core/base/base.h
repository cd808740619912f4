// What every C and CUDA file includes: the floating-point rules, portability macros, and small
// integer helpers. CK_SHARED marks a function that is compiled for both the host and the device.
#ifndef CK_CORE_BASE_BASE_H
#define CK_CORE_BASE_BASE_H

#if defined(__FAST_MATH__)
#error "cudakmeans cannot be exact under -ffast-math or -Ofast: remove it from ~/.R/Makevars"
#endif

// A fused multiply-add rounds once where the reference distance rounds twice, so compilers may not
// introduce one. nvcc is told the same by -fmad=false.
#if defined(__CUDACC__)
#elif defined(__clang__)
#pragma STDC FP_CONTRACT OFF
#elif defined(__GNUC__)
#pragma GCC optimize("fp-contract=off")
#endif

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __CUDACC__
#define CK_SHARED static inline __host__ __device__
#else
#define CK_SHARED static inline
#endif

// Keeps nvcc from unrolling the loop that follows.
#ifdef __CUDA_ARCH__
#define CK_ROLLED _Pragma("unroll 1")
#else
#define CK_ROLLED
#endif

// For a host's loop whose count is a constant once its function is inlined. Given a number, Clang
// would unroll by it before inlining, and leave a shorter loop rolled and its vectors in memory.
#if defined(__CUDACC__)
#define CK_UNROLLED
#elif defined(__clang__)
#define CK_UNROLLED _Pragma("clang loop unroll(full)")
#else
#define CK_UNROLLED _Pragma("GCC unroll 16")
#endif

#ifdef __cplusplus
#define CK_BEGIN_C extern "C" {
#define CK_END_C }
#else
#define CK_BEGIN_C
#define CK_END_C
#endif

#if defined(__GNUC__) && !defined(_WIN32)
#define CK_PRINTF(text, first) __attribute__((format(printf, text, first)))
#else
#define CK_PRINTF(text, first)
#endif

#ifdef _OPENMP
#define CK_PRAGMA(text) _Pragma(#text)
#define CK_OMP(text) CK_PRAGMA(omp text)
#else
#define CK_OMP(text)
#endif

CK_SHARED int64_t ck_min(int64_t a, int64_t b) {
  return a < b ? a : b;
}

CK_SHARED int64_t ck_max(int64_t a, int64_t b) {
  return a > b ? a : b;
}

CK_SHARED int64_t ck_clamp(int64_t value, int64_t least, int64_t most) {
  return ck_max(least, ck_min(value, most));
}

CK_SHARED int64_t ck_ceil_div(int64_t a, int64_t b) {
  return (a + b - 1) / b;
}

CK_SHARED int64_t ck_round_up(int64_t a, int64_t b) {
  return ck_ceil_div(a, b) * b;
}

// The bytes in a cache line, as the CPU's loops assume when they prefetch.
enum { CK_CACHE_LINE = 64 };

#endif
