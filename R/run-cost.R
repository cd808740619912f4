# Estimates how long a job takes on the CPU and on a GPU. A job's `size` is a list of its `rows`,
# `columns`, `k` and `passes`. It has `filtered = FALSE` if a GPU computes every reference distance.

# A job's time on one CPU thread, to within a factor of about three. The constants here and in
# gpu_is_worthwhile() are fitted to bench/results/small-cuda.md.
cpu_seconds <- function(size) {
  5e-11 * size$rows * (size$columns + 8) * (size$k + 64) * size$passes
}

# A call on a GPU takes at least 3 ms, and threads gain little on jobs that short. So a job of up to
# this many seconds on one thread stays on the CPU.
least_gpu_seconds <- 0.006

# Whether a job of this many single-thread `seconds` should be faster on a GPU that takes `delay`
# seconds longer than an H100. The first call also pays a third of a second to start CUDA.
gpu_is_worthwhile <- function(seconds, threads, started = .Call(C_gpu_started), delay = 0) {
  if (seconds <= least_gpu_seconds) {
    return(FALSE)
  }
  seconds / job_threads(threads) > delay + if (started) 0 else 0.35
}

# How many threads a large job would get.
job_threads <- function(threads) {
  .Call(C_thread_count, threads, Inf)
}

# The rates of the H100 SXM, as discover_gpus() gives them.
h100 <- list(
  multiprocessors = 132, clock_rate = 1.98e9, memory_clock_rate = 2.619e9, memory_bus_width = 5120,
  double_slowdown = 2
)

# How many times slower than an H100 a GPU is at reading `memory`, and at arithmetic in `single` and
# in `double` precision.
gpu_slowdowns <- function(device) {
  # A driver gives 0 for a rate that it does not know.
  ratio <- function(rates) {
    ratios <- unlist(h100[rates]) / unlist(device[rates])
    prod(ratios[is.finite(ratios)])
  }
  single <- ratio(c("multiprocessors", "clock_rate"))
  list(
    memory = ratio(c("memory_clock_rate", "memory_bus_width")),
    single = single, double = single / ratio("double_slowdown")
  )
}

# The time of a job's kernels on a GPU. The constants for reading the rows and for the filter's
# product are fitted to the passes in bench/results/kmeans-cuda.md, and scaled by the GPU's rates.
# In every pass each row also takes some reference distances, of whose terms an H100 computes
# 4.5e12 a second. With the filter, two is assumed. That part is the largest on consumer GPUs.
gpu_seconds <- function(device, size) {
  distances <- if (isFALSE(size$filtered)) size$k else 2
  slower <- gpu_slowdowns(device)
  per_cell <- 1.5e-12 * slower$memory + 4e-15 * size$k * slower$single +
    2.2e-13 * distances * slower$double
  per_cell * size$rows * (size$columns + 8) * size$passes
}

# How much longer a job takes on this GPU than on an H100.
gpu_delay <- function(device, size) {
  max(0, gpu_seconds(device, size) - gpu_seconds(h100, size))
}

# A GPU that fails the self-test of its rounding computes every reference distance. Raises an error
# if that is so for this GPU, and the CPU would then be faster.
require_fast_gpu <- function(gpu, size, threads) {
  unfiltered <- gpu_seconds(discover_gpus()$devices[[gpu]], replace(size, "filtered", FALSE))
  if (unfiltered > cpu_seconds(size) / job_threads(threads) && !gpu_self_test(gpu)$passed) {
    abort(
      "unsupported", "GPU ", gpu, " failed the self-test of its rounding, so it would compute ",
      "every distance in double precision, more slowly than the CPU. See `gpu_diagnose()`.",
      fields = list(gpu = gpu)
    )
  }
}

# Whether a search should stay on the CPU because its samples are sparse. The CPU's work is about
# the pairs of entries that share a column. A GPU must start, and be sent every cell, and is taken
# to be a tenth as fast as an H100. The constants are rough.
sparse_search_is_faster <- function(samples, queries) {
  if (!source_is_sparse(samples)) {
    return(FALSE)
  }
  entries <- Reduce(`+`, lapply(samples$parts, function(part) {
    if (is.null(part$sparse)) 0 else as.double(column_entries(part))
  }))
  on_cpu <- 2e-9 * sum(entries^2) * queries$rows / samples$rows / job_threads(0)
  size <- list(rows = queries$rows, columns = samples$columns, k = samples$rows, passes = 1)
  cells <- (samples$rows + queries$rows) * samples$columns
  on_cpu < 0.35 + 2e-9 * cells + 10 * gpu_seconds(h100, size)
}
