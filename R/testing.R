# Internal views of the native code, for the tests and the benchmarks.

# What the latest fit cost: seconds for each phase, its passes, the passes' worth of work that
# bounds skipped, and the back end's peak bytes. After a search for neighbours, the share of pairs
# examined takes the place of the passes.
last_profile <- function() {
  the$profile
}

# The threads that a call may use or, given its `work` in simple operations, that one step does.
thread_count <- function(threads = NULL, work = Inf) {
  .Call(C_thread_count, check_threads(threads), as.double(work))
}

# Native allocations that have not been freed.
live_blocks <- function() {
  .Call(C_live_blocks)
}

# The values that options(cudakmeans.kernel) takes for a back end, best first.
kernel_names <- function(backend) {
  .Call(C_kernel_names, check_choice(backend, "backend", c("cpu", "cuda")) == "cuda")
}

# Prints a list of seconds from a profile.
print_phases <- function(phases) {
  cat(sprintf("%s: %.3f ms\n", chartr("_", " ", names(phases)), 1000 * unlist(phases)), sep = "")
}
