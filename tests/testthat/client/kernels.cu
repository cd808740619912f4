// The client's own CUDA code: kernels, memory to lend, and a context of its own.
#include <cudakmeans.h>

#include <cuda.h>
#include <dlfcn.h>

__global__ void square(double *values, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count)
    values[i] *= values[i];
}

extern "C" SEXP client_square(SEXP pointer, SEXP count) {
  const int cells = Rf_asInteger(count);
  square<<<cells / 256 + 1, 256>>>(static_cast<double *>(R_ExternalPtrAddr(pointer)), cells);
  return Rf_ScalarInteger(cudaGetLastError());
}

extern "C" SEXP client_allocate(SEXP count) {
  void *memory = nullptr;
  (void)cudaMalloc(&memory, Rf_asInteger(count) * sizeof(double));
  return R_MakeExternalPtr(memory, R_NilValue, R_NilValue);
}

extern "C" SEXP client_free(SEXP pointer) {
  return Rf_ScalarInteger(cudaFree(R_ExternalPtrAddr(pointer)));
}

__global__ void give_up() {
  __trap();
}

// A kernel that fails leaves CUDA unusable in this process.
extern "C" SEXP client_fail() {
  give_up<<<1, 1>>>();
  return Rf_ScalarInteger(cudaDeviceSynchronize());
}

template <class... Arguments> void call_driver(const char *name, Arguments... arguments) {
  void *function = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), name);
  if (reinterpret_cast<CUresult (*)(Arguments...)>(function)(arguments...) != CUDA_SUCCESS)
    Rf_error("%s failed", name);
}

// Whether a context other than the runtime's is still current after `call` has run.
extern "C" SEXP client_keeps_context(SEXP call) {
  CUcontext own = nullptr;
  CUcontext after = nullptr;
  call_driver("cuInit", 0U);
  call_driver("cuCtxCreate_v2", &own, 0U, CUdevice{0});
  Rf_eval(call, R_GlobalEnv);
  call_driver("cuCtxGetCurrent", &after);
  call_driver("cuCtxDestroy_v2", own);
  return Rf_ScalarLogical(after == own);
}
