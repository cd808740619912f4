# All R code that exists only for the tests, tools and benchmarks. The entry points that it calls
# are in src/r/testing.c, apart from the count of threads.

# The options with which a test reaches code that its machine or its small data would not. None
# changes a result. Native code reads this list as a ck_test_settings.
# * `cudakmeans.kernel`: one of kernel_names(), to use in place of the best.
# * `cudakmeans.shards`: how many shards to make on each device, or 0 for as few as will do.
# * `cudakmeans.batch`: TRUE to run every fit that can be in a batch, or FALSE for none.
# * `cudakmeans.force_bounds`: whether to keep Yinyang bounds on, even where they cost time.
# * `cudakmeans.simulate_gpus`: whether the CPU back end stands in for each GPU of a job.
# * `cudakmeans.double_slowdown`: how many times slower than single precision a GPU's double
#   precision is taken to be.
# * `cudakmeans.launch_cycles`: the cycles of a GPU's clock that one launch may take.
# * `cudakmeans.allowance_share`: scales the allowance for the rounding of tensor cores, both in the
#   error bound and in the self-test.
test_settings <- function() {
  shards <- getOption("cudakmeans.shards")
  shards <- if (is.null(shards)) 0 else check_whole(shards, "options(cudakmeans.shards)", 0, 32)
  kernel <- getOption("cudakmeans.kernel")
  if (!is.null(kernel) && !is_string(kernel)) {
    abort_value("options(cudakmeans.kernel)", "NULL or the name of a kernel", kernel)
  }
  force_bounds <- isTRUE(getOption("cudakmeans.force_bounds"))
  simulates <- isTRUE(getOption("cudakmeans.simulate_gpus"))
  batch <- getOption("cudakmeans.batch")
  list(
    batching = if (is.null(batch)) 0L else if (isTRUE(batch)) 2L else 1L,
    kernel = kernel, shards = shards, force_bounds = force_bounds, simulates_gpus = simulates,
    double_slowdown = gpu_setting("cudakmeans.double_slowdown", check_whole, 1, 1024),
    launch_cycles = gpu_setting("cudakmeans.launch_cycles", check_whole, 1, 2^30),
    allowance_share = gpu_setting("cudakmeans.allowance_share", check_number, 2^-20, 1)
  )
}

# An option's value, or 0 for the GPU's own.
gpu_setting <- function(name, check, least, most) {
  value <- getOption(name)
  if (is.null(value)) 0 else check(value, paste0("options(", name, ")"), least, most)
}

# How many `rows` and `queries` have gone to the GPU's kernels in double precision so far.
overflow_counts <- function(gpu = 1L) {
  stats::setNames(.Call(C_overflow_counts, gpu), c("rows", "queries"))
}

# The profile of the latest fit: the seconds of each phase, the number of passes, how many passes'
# worth of distances the bounds skipped, how the rows were placed, and the back end's peak bytes.
# After a search it has the share of pairs examined in place of the passes.
last_profile <- function() {
  the$profile
}

# How many threads a call may use or, given `work` in simple operations, how many a step of that
# size would use.
thread_count <- function(threads = NULL, work = Inf) {
  .Call(C_thread_count, check_threads(threads), as.double(work))
}

# How many native allocations have not been freed, on the `host` and on any `device`.
live_blocks <- function() {
  .Call(C_live_blocks)
}

# How many more bytes of the host's memory this process can use.
host_free_bytes <- function() {
  .Call(C_host_free_bytes)
}

# The `processors` and `free_bytes` that this process's control groups allow, or Inf, according to
# the folders proc/ and sys/ in `root`.
cgroup_limits <- function(root = "") {
  .Call(C_cgroup_limits, enc2native(root))
}

# The values that options(cudakmeans.kernel) takes for a back end, best first.
kernel_names <- function(backend) {
  .Call(C_kernel_names, check_choice(backend, "backend", c("cpu", "cuda")) == "cuda")
}

# The values of ck_event in src/core/base/failpoint.h.
failpoint_events <- c(host = 1L, alloc = 2L, copy = 4L, launch = 8L, poll = 16L)

# Evaluates `code` while the events numbered `first` to `last` fail, counting only the kinds in
# `events`. A failing poll sends a real SIGINT. Returns the `value`, which may be an error or an
# interrupt, and how many events were `seen`.
with_failpoint <- function(events, first, last, code) {
  clear <- function() .Call(C_failpoint_set, 0L, 0L, 0L)
  on.exit(clear())
  .Call(C_failpoint_set, sum(failpoint_events[events]), first, last)
  value <- tryCatch(code, error = identity, interrupt = identity)
  list(value = value, seen = clear())
}
