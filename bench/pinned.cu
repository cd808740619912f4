// Prints the bytes a second at which the first GPU copies from pinned host memory.
#include <chrono>
#include <cstdio>

int main() {
  constexpr size_t bytes = size_t{1} << 28;
  constexpr int copies = 16;
  void *host = nullptr;
  void *device = nullptr;
  if (cudaMallocHost(&host, bytes) != cudaSuccess || cudaMalloc(&device, bytes) != cudaSuccess ||
      cudaMemcpy(device, host, bytes, cudaMemcpyHostToDevice) != cudaSuccess)
    return 1;
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < copies; i++)
    cudaMemcpyAsync(device, host, bytes, cudaMemcpyHostToDevice);
  if (cudaDeviceSynchronize() != cudaSuccess)
    return 1;
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  std::printf("%.0f\n", copies * bytes / seconds.count());
}
