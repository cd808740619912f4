# Rows that do not fit under a memory limit are streamed, with the same results.

test_backends("every call gives the same result when its rows stream", {
  calls <- spread_calls(if (backend == "cuda") 60000 else 6000)
  blocks <- live_blocks()
  local_limit(if (backend == "cuda") 8e6 else 1.3e6)
  expect_same_calls(calls)
  calls$plain()
  expect_gt(last_profile()$streamed, 0.5)
  expect_identical(live_blocks(), blocks)
})

test_backends("a limit of a tenth of the data is obeyed", {
  rows <- if (backend == "cuda") 4e5 else 4e4
  x <- withr::with_seed(1, matrix(stats::rnorm(rows * 64), rows) + sample(8, rows, TRUE))
  limit <- length(x) * 8 / 10
  calls <- list(
    fit = function(...) kmeans_cuda(x, 8, 0.05, seed = 1, ...),
    search = function(...) neighbors_cuda(x, 5, x[1:50, ] + 0.5, ...)
  )
  local_limit(limit)
  expect_same_calls(calls)
  for (call in calls) {
    call()
    expect_lte(last_profile()$backend_bytes, limit)
    expect_gt(last_profile()$streamed, 0.85)
  }
})

# With 100 centres a fit would store 8-bit panels, and with 260 it would keep bounds for 22 groups.
test_that("the CPU's bounds and stored panels keep within the limit, and make no row stream", {
  local_backend("cpu")
  withr::local_options(cudakmeans.force_bounds = TRUE)
  x <- blobs(1e5, 80, 9)
  for (k in c(100, 260)) {
    fit <- function(limit) {
      local_limit(limit)
      result <- kmeans_quietly(x, x[seq_len(k), ], tolerance = 0, iter.max = 2, threads = 1)
      c(last_profile(), result = list(result))
    }
    free <- fit(1e9)
    limit <- free$backend_bytes - 1
    limited <- fit(limit)
    expect_equal(limited$streamed, 0)
    expect_lte(limited$backend_bytes, limit)
    expect_identical(limited$result, free$result)
  }
})

test_that("the rows that fit stay on the GPU", {
  local_backend("cuda")
  x <- withr::with_seed(1, matrix(stats::rnorm(4e5 * 64), ncol = 64))
  local_limit(length(x) * 8)
  expect_same_calls(list(fit = function(...) kmeans_cuda(x, 8, 0.1, seed = 1, ...)))
  kmeans_cuda(x, 8, 0.1, seed = 1)
  expect_gt(last_profile()$streamed, 0.2)
  expect_lt(last_profile()$streamed, 0.8)
})
