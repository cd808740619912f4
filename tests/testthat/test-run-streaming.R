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

test_that("the rows that fit stay on the GPU", {
  local_backend("cuda")
  x <- withr::with_seed(1, matrix(stats::rnorm(4e5 * 64), ncol = 64))
  local_limit(length(x) * 8)
  expect_same_calls(list(fit = function(...) kmeans_cuda(x, 8, 0.1, seed = 1, ...)))
  kmeans_cuda(x, 8, 0.1, seed = 1)
  expect_gt(last_profile()$streamed, 0.2)
  expect_lt(last_profile()$streamed, 0.8)
})
