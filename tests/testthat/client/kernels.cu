// The client's own CUDA code: a kernel on a gpu_pointer(), and memory of its own to lend.
#include <cudakmeans.h>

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
