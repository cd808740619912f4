# Yinyang bounds change the work, and never the result.

# Expects runs with bounds, on every kernel, to equal the CPU's run without. Returns the share of
# distances that was skipped.
# nolint start: object_usage_linter. It does not see the helper files.
expect_same_with_bounds <- function(x, clusters, ...) {
  fit <- function(yinyang_t, ...) {
    kmeans_quietly(x, clusters, tolerance = 0, seed = 1, yinyang_t = yinyang_t, ...)
  }
  plain <- without_backend(fit(0, ..., backend = "cpu"))
  testthat::expect_identical(last_profile()$skipped, 0)
  withr::local_options(cudakmeans.force_bounds = TRUE)
  for (yinyang_t in c(0.001, 0.5)) {
    testthat::expect_identical(without_backend(on_each_kernel(fit, yinyang_t, ...)), plain)
  }
  testthat::expect_identical(without_backend(fit(0.1, ...)), plain)
  last_profile()$skipped / last_profile()$passes
}
# nolint end

test_backends("bounds skip work on separate groups, at every width", {
  for (columns in c(2, 40, 100, 200, 300)) {
    x <- blobs(2000, columns, 5)
    expect_gt(expect_same_with_bounds(x, x[1:200, ], iter.max = 8), 0.05)
  }
})

test_backends("bounds keep ties, weights, directions and empty clusters right", {
  whole <- round(noise(3000, 4) * 2)
  expect_same_with_bounds(whole, 150, iter.max = 15)
  x <- blobs(3000, 9, 30)
  expect_same_with_bounds(x, 140, weights = rep_len(0:4, 3000), iter.max = 15)
  expect_same_with_bounds(x, 140, metric = "cos", iter.max = 15)
  expect_same_with_bounds(x, x[rep(1:70, 2), ], iter.max = 15)
  expect_same_with_bounds(x, 1)
})

test_backends("bounds hold where rounding is coarse", {
  x <- blobs(2000, 8, 20)
  expect_same_with_bounds(x + 1e3 * (seq_len(2000) %% 2), 130, iter.max = 15)
  expect_same_with_bounds(x + 1e8 * (seq_len(2000) %% 2), 130, iter.max = 15)
  expect_same_with_bounds(rbind(x, 1e9, -1e37), 130, iter.max = 15)
  expect_same_with_bounds(x * 1e-170, 130, iter.max = 15)
})

# So many centres are grouped by their leaders, and the GPU has over 32 groups for them.
test_backends("bounds skip work among thousands of centres", {
  shapes <- list(c(1100, 130), c(2500, 200), c(8192, 330))
  for (shape in if (backend == "cuda") shapes else shapes[1]) {
    x <- blobs(2 * shape[1], shape[2], 25)
    fit <- function(...) kmeans_quietly(x, x[seq_len(shape[1]), ], tolerance = 0, iter.max = 4, ...)
    plain <- fit(yinyang_t = 0, backend = "cpu")
    bounded <- withr::with_options(list(cudakmeans.force_bounds = TRUE), fit())
    expect_gt(last_profile()$skipped, 0.1)
    expect_identical(without_backend(bounded), without_backend(plain))
  }
})

test_that("the GPU sorts the rows that bounds do not prune in several chunks", {
  local_backend("cuda")
  x <- blobs(600000, 3, 40)
  settings <- list(force_bounds = TRUE)
  expect_cpu_result(settings, kmeans_quietly, x, x[1:260, ], tolerance = 0, iter.max = 4)
  expect_gt(last_profile()$skipped, 0.5)
})

test_that("while many rows move, bounds come on only where most centres are far", {
  skipped <- function(x) {
    kmeans_quietly(x, x[1:128, ], tolerance = 0, iter.max = 10, backend = "cpu")
    last_profile()$skipped
  }
  expect_gt(skipped(blobs(20000, 64, 32)), 0)
  expect_identical(skipped(noise(20000, 64)), 0)
})

test_that("bounds come on once few rows move, even with few centres and none far", {
  x <- noise(4000, 300)
  fit <- function(...) kmeans_quietly(x, x[1:4, ], tolerance = 0, backend = "cpu", ...)
  bounded <- fit(iter.max = 50)
  expect_gt(last_profile()$skipped, 0)
  expect_identical(bounded, fit(iter.max = 50, yinyang_t = 0))
  expect_gt(mean(fit(iter.max = 3)$cluster != fit(iter.max = 4)$cluster), 0.05)
  expect_identical(last_profile()$skipped, 0)
})
