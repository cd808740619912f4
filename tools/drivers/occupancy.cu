// For tools/occupancy. Each line of input has an architecture, the registers of a thread, the
// static shared memory and the mangled name of one compiled kernel.
//
// For each architecture this asks the package's own code which tile it would choose, for every
// number of columns and of centres, and asks CUDA's calculator how many blocks of each kernel with
// that tile fit a multiprocessor. It fails if they have too few warps, or if they are fewer than
// the package assumes when it sizes its grids.
#include "cuda/assign/small_k_config.cuh"
#include "cuda/filter/dispatch.cuh"

#include <cuda_occupancy.h>
#include <cxxabi.h>

#include <algorithm>
#include <cstdio>
#include <iostream>
#include <string>
#include <typeinfo>
#include <vector>

namespace {

// The figures of a multiprocessor, from the table of compute capabilities in CUDA's guide.
struct Architecture {
  int number;
  int shared_kb;
  int threads;
};

constexpr Architecture architectures[] = {{75, 64, 1024},  {80, 164, 2048}, {86, 100, 1536},
                                          {89, 100, 1536}, {90, 228, 2048}, {100, 228, 2048},
                                          {120, 100, 1536}};

struct Compiled {
  int architecture;
  int registers;
  int shared_bytes;
  std::string name;
};

// One architecture, as the package sees it and as the calculator does.
struct Target {
  std::string name;
  ck::Gpu gpu;
  cudaOccDeviceProp properties;
  std::vector<Compiled> kernels;
};

int failures = 0;

std::string demangled(const char *name) {
  char *text = abi::__cxa_demangle(name, nullptr, nullptr, nullptr);
  const std::string result = text == nullptr ? name : text;
  free(text);
  return result;
}

// A GPU runs the newest machine code of its major version that is not newer than itself.
Target target_of(Architecture architecture, bool wgmma, const std::vector<Compiled> &all) {
  const int reserved = architecture.number < 80 ? 0 : 1 << 10;
  const int shared = architecture.shared_kb << 10;
  Target target = {"sm_" + std::to_string(architecture.number) + (wgmma ? "a" : ""), {}, {}, {}};
  target.gpu.wgmma = wgmma;
  target.gpu.shared_memory = ck::SharedMemory{shared, reserved};
  cudaOccDeviceProp &properties = target.properties;
  properties.computeMajor = architecture.number / 10;
  properties.computeMinor = architecture.number % 10;
  properties.maxThreadsPerBlock = 1024;
  properties.maxThreadsPerMultiprocessor = architecture.threads;
  properties.regsPerBlock = properties.regsPerMultiprocessor = 1 << 16;
  properties.warpSize = ck::warp_size;
  properties.sharedMemPerBlock = 48 << 10;
  properties.sharedMemPerMultiprocessor = shared;
  properties.sharedMemPerBlockOptin = shared - reserved;
  properties.reservedSharedMemPerBlock = reserved;
  properties.numSms = 1;

  int code = 0;
  for (const Compiled &kernel : all)
    if (kernel.architecture / 10 == properties.computeMajor &&
        kernel.architecture <= architecture.number)
      code = std::max(code, kernel.architecture);
  for (Compiled kernel : all) {
    // From Hopper on, a kernel's own figure includes the reserved memory.
    kernel.shared_bytes -= code >= 90 ? reserved : 0;
    if (kernel.architecture == code)
      target.kernels.push_back(kernel);
  }
  return target;
}

// Checks the kernels that have this configuration, and returns the fewest blocks of any.
template <class Config>
int check(const Target &target, size_t dynamic_bytes, int assumed, int columns) {
  const std::string config = demangled(typeid(Config).name());
  int fewest = INT32_MAX;
  for (const Compiled &kernel : target.kernels) {
    if (kernel.name.find(config) == std::string::npos)
      continue;
    cudaOccFuncAttributes attributes;
    attributes.maxThreadsPerBlock = Config::threads;
    attributes.numRegs = kernel.registers;
    attributes.sharedSizeBytes = kernel.shared_bytes;
    attributes.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
    attributes.maxDynamicSharedSizeBytes = dynamic_bytes;
    const cudaOccDeviceState state;
    cudaOccResult result;
    const cudaOccError status = cudaOccMaxActiveBlocksPerMultiprocessor(
        &result, &target.properties, &attributes, &state, Config::threads, dynamic_bytes);
    const int blocks = status == CUDA_OCC_SUCCESS ? result.activeBlocksPerMultiprocessor : 0;
    const int needed = std::max(assumed, ck::min_resident_warps * ck::warp_size / Config::threads);
    fewest = std::min(fewest, blocks);
    if (blocks < needed) {
      failures++;
      std::fprintf(stderr,
                   "FAILED: %s, %d columns: %d of %d blocks, with %d registers and %zu bytes: %s\n",
                   target.name.c_str(), columns, blocks, needed, kernel.registers,
                   kernel.shared_bytes + dynamic_bytes, kernel.name.c_str());
    }
  }
  if (fewest < INT32_MAX)
    return fewest;
  failures++;
  std::fprintf(stderr, "FAILED: %s has no kernel with %s\n", target.name.c_str(), config.c_str());
  return 0;
}

// The most columns of each width of tile, and the fewest of wide rows.
constexpr int widths[] = {16, 64, 128, 256, 257};

void print_row(const Target &target) {
  const ck::Gpu &gpu = target.gpu;
  std::string row = "| " + target.name + " |";
  for (int columns : widths) {
    const ck::Variant variant = ck::choose_variant(gpu, ck::steps_for(columns, false));
    row += ck::with_config(gpu, variant, [&](auto config) {
      using Config = decltype(config);
      const int blocks =
          check<Config>(target, Config::pipeline_bytes, ck::resident_blocks(gpu, variant), columns);
      return " " + std::to_string(blocks) + " x " +
             std::to_string(Config::threads / ck::warp_size) +
             (Config::stage_steps < Config::steps ? ", short stages |" : " |");
    });
  }
  int fewest = INT32_MAX;
  for (int columns = 16; columns <= 256; columns = columns / 32 * 32 + 32) {
    const int steps = ck::steps_for(columns, false);
    for (int k = ck::small_k_min_centres; ck::suits_small_k(gpu.shared_memory, k, steps); k += 16)
      fewest = std::min(fewest, ck::with_small_k_config(k, steps, [&](auto config) {
                          using Config = decltype(config);
                          return check<Config>(target, ck::small_k_tile_bytes<Config>(steps),
                                               ck::small_k_blocks<Config>(gpu.shared_memory, steps),
                                               columns);
                        }));
  }
  std::printf("%s %d x %d |\n", row.c_str(), fewest, ck::pair_warps);
}

} // namespace

int main() {
  std::vector<Compiled> all;
  for (Compiled kernel;
       std::cin >> kernel.architecture >> kernel.registers >> kernel.shared_bytes >> kernel.name;) {
    kernel.name = demangled(kernel.name.c_str());
    all.push_back(kernel);
  }
  std::puts("Blocks x warps on a multiprocessor, for the kernel with the fewest\n\n"
            "| Architecture | 1 to 16 columns | 17 to 64 | 65 to 128 | 129 to 256 | More | Few "
            "centres |\n"
            "|---|---|---|---|---|---|---|");
  for (Architecture architecture : architectures) {
    if (architecture.number >= 100 && CUDART_VERSION < 12080)
      continue; // this toolkit cannot build for it
    print_row(target_of(architecture, false, all));
    if (architecture.number == 90)
      print_row(target_of(architecture, true, all));
  }
  return failures > 0;
}
