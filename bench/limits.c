// Measures the processor's peak rates: of 8-bit dot products, of single-precision fused
// multiply-adds (FMA), and of reading memory. Each is the best of several trials.
#include <Rinternals.h>
#include <math.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

enum { TRIALS = 7, STEPS = 1 << 23, ACCUMULATORS = 12, STREAMS = 8, LINE_BYTES = 64 };

// Far more than any cache holds.
enum { READ_BYTES = 1 << 30 };

typedef struct {
  const char *name;
  void (*loop)(void); // NULL if the processor has no such instruction
  int multiply_adds;  // in one instruction
} instruction;

// Defines a function that executes `code` STEPS times on each of ACCUMULATORS registers of `bytes`
// bytes. There are enough of them that no instruction waits for the result of another.
// NOLINTBEGIN(bugprone-macro-parentheses): an asm statement takes only bare string literals
#define DEFINE_LOOP(name, features, bytes, registers, code)                                        \
  __attribute__((target(features))) static void name(void) {                                       \
    typedef float vector __attribute__((vector_size(bytes)));                                      \
    const vector factor = {0};                                                                     \
    vector sums[ACCUMULATORS] = {{0}};                                                             \
    for (int step = 0; step < STEPS; step++) {                                                     \
      _Pragma("GCC unroll 12") for (int i = 0; i < ACCUMULATORS; i++) {                            \
        __asm__ volatile(code : "+" registers(sums[i]) : registers(factor));                       \
      }                                                                                            \
    }                                                                                              \
  }
// NOLINTEND(bugprone-macro-parentheses)

#if defined(__x86_64__)
DEFINE_LOOP(dot_avx512, "avx512f", 64, "v", "vpdpbusd %1, %1, %0")
DEFINE_LOOP(dot_avx_vnni, "avx2", 32, "x", "%{vex%} vpdpbusd %1, %1, %0")
DEFINE_LOOP(dot_avx2, "avx2", 32, "x", "vpmaddubsw %1, %1, %0")
DEFINE_LOOP(fma_avx512, "avx512f", 64, "v", "vfmadd231ps %1, %1, %0")
DEFINE_LOOP(fma_avx2, "avx2", 32, "x", "vfmadd231ps %1, %1, %0")

static int has_avx_vnni(void) {
  unsigned eax, ebx, ecx, edx;
  return __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && (eax & bit_AVXVNNI);
}
#elif defined(__aarch64__)
DEFINE_LOOP(dot_neon, "arch=armv8.2-a+dotprod", 16, "w", "sdot %0.4s, %1.16b, %1.16b")
DEFINE_LOOP(fma_neon, "arch=armv8-a", 16, "w", "fmla %0.4s, %1.4s, %1.4s")
#endif

static instruction widest_dot(void) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512vnni"))
    return (instruction){"512-bit vpdpbusd", dot_avx512, 64};
  if (__builtin_cpu_supports("avx2"))
    return has_avx_vnni() ? (instruction){"256-bit vpdpbusd", dot_avx_vnni, 32}
                          : (instruction){"256-bit vpmaddubsw", dot_avx2, 32};
#elif defined(__aarch64__)
  if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP)
    return (instruction){"128-bit sdot", dot_neon, 16};
#endif
  return (instruction){"none", NULL, 0};
}

static instruction widest_fma(void) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512f"))
    return (instruction){"512-bit vfmadd231ps", fma_avx512, 16};
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    return (instruction){"256-bit vfmadd231ps", fma_avx2, 8};
#elif defined(__aarch64__)
  return (instruction){"128-bit fmla", fma_neon, 4};
#endif
  return (instruction){"none", NULL, 0};
}

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static double multiply_adds_per_second(instruction timed, int threads) {
  if (timed.loop == NULL)
    return NA_REAL;
  double least = INFINITY;
  for (int trial = 0; trial < TRIALS; trial++) {
    const double started = seconds();
#ifdef _OPENMP
#pragma omp parallel for num_threads(threads)
#endif
    for (int thread = 0; thread < threads; thread++)
      timed.loop();
    least = fmin(least, seconds() - started);
  }
  return (double)threads * STEPS * ACCUMULATORS * timed.multiply_adds / least;
}

// Loading one byte fetches its whole cache line. Each thread reads several streams at once, which
// keeps more lines in flight than one stream does.
static double bytes_per_second(int threads) {
  char *buffer = R_alloc(READ_BYTES, 1);
  memset(buffer, 1, READ_BYTES);
  const volatile char *bytes = buffer;
  const int64_t stream_bytes = (int64_t)(READ_BYTES / STREAMS / LINE_BYTES - 1) * LINE_BYTES;
  double least = INFINITY;
  for (int trial = 0; trial < TRIALS; trial++) {
    const double started = seconds();
#ifdef _OPENMP
#pragma omp parallel for num_threads(threads) schedule(static)
#else
    (void)threads;
#endif
    for (int64_t at = 0; at < stream_bytes; at += LINE_BYTES)
      for (int stream = 0; stream < STREAMS; stream++)
        (void)bytes[stream * stream_bytes + at];
    least = fmin(least, seconds() - started);
  }
  return (double)(STREAMS * stream_bytes) / least;
}

SEXP bench_limits(SEXP thread_count);

// Gives the instructions' names, and the rates in billions of multiply-adds or bytes a second.
SEXP bench_limits(SEXP thread_count) {
  const int threads = Rf_asInteger(thread_count);
  const instruction dot = widest_dot();
  const instruction single = widest_fma();
  const char *names[] = {"dot_name", "dot_gmacs", "fma_name", "fma_gmacs", "read_gbs", ""};
  SEXP result = PROTECT(Rf_mkNamed(VECSXP, names));
  SET_VECTOR_ELT(result, 0, Rf_mkString(dot.name));
  SET_VECTOR_ELT(result, 1, Rf_ScalarReal(1e-9 * multiply_adds_per_second(dot, threads)));
  SET_VECTOR_ELT(result, 2, Rf_mkString(single.name));
  SET_VECTOR_ELT(result, 3, Rf_ScalarReal(1e-9 * multiply_adds_per_second(single, threads)));
  SET_VECTOR_ELT(result, 4, Rf_ScalarReal(1e-9 * bytes_per_second(threads)));
  UNPROTECT(1);
  return result;
}
