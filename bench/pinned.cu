// Prints the bytes a second at which the first card copies from pinned host memory.
#include <chrono>
#include <cstdio>

int main() {
  constexpr size_t bytes = size_t{1} << 28;
  constexpr int copies = 16;
  void *host = nullptr;
  void *card = nullptr;
  if (cudaMallocHost(&host, bytes) != cudaSuccess || cudaMalloc(&card, bytes) != cudaSuccess ||
      cudaMemcpy(card, host, bytes, cudaMemcpyHostToDevice) != cudaSuccess)
    return 1;
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < copies; i++)
    cudaMemcpyAsync(card, host, bytes, cudaMemcpyHostToDevice);
  if (cudaDeviceSynchronize() != cudaSuccess)
    return 1;
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  std::printf("%.0f\n", copies * bytes / seconds.count());
}
