# Runs calls under the settings with which one GPU acts as another (R/testing.R).

# lintr does not see the other helper files.
# nolint start: object_usage_linter.

# Calls `f` on the GPU under these settings, named without "cudakmeans.", and expects the CPU's
# result. Returns how many `rows` and `queries` overflowed, and how many `polls` there were.
expect_cpu_result <- function(settings, f, ...) {
  expected <- f(..., backend = "cpu")
  names(settings) <- sprintf("cudakmeans.%s", names(settings))
  before <- overflow_counts()
  outcome <- withr::with_options(settings, with_failpoint("poll", 0L, 0L, f(..., backend = "cuda")))
  testthat::expect_identical(without_backend(outcome$value), without_backend(expected))
  c(as.list(overflow_counts() - before), polls = outcome$seen)
}

# A fit that has exactly these centres.
fit_with_centres <- function(centres) {
  kmeans_cuda(centres, centres, tolerance = 1, backend = "cpu")
}

# Groups of `each` centres that half precision cannot tell apart.
near_duplicates <- function(groups, each, columns) {
  distinct <- noise(groups, columns, seed = 2)
  distinct[rep(seq_len(groups), each = each), ] + 1e-9 * noise(groups * each, columns, seed = 3)
}
# nolint end
