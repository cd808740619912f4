// The functions of OpenMP's runtime that the package calls. They are declared here because on macOS
// R has the runtime, libomp, but neither R nor Apple's compiler has omp.h.
#ifndef CK_CORE_BASE_OPENMP_H
#define CK_CORE_BASE_OPENMP_H

int omp_get_max_threads(void);
int omp_get_num_procs(void);
int omp_get_thread_limit(void);
int omp_get_thread_num(void);

// From LLVM 19 (Xcode 16.3) on, clang calls this after each loop with a dynamic schedule. R's
// libomp may be older, and lack it. configure then defines CK_OLD_LIBOMP, and the package has it.
#ifdef CK_OLD_LIBOMP
void __kmpc_dispatch_deinit(void *location, int thread);
#endif

#endif
