# What follows from a GPU's rates: which rows go to the kernels in double precision, and how work is
# cut into short launches with a poll for interrupts between them.

test_that("with slow double precision, a row may have more survivors before it overflows", {
  local_backend("cuda")
  x <- noise(100, 20)
  for (centres in list(near_duplicates(8, 64, 20), near_duplicates(2, 12, 20))) {
    fit <- fit_with_centres(centres)
    expect_equal(expect_cpu_result(list(double_slowdown = 2), predict, fit, x)$rows, 100)
    expect_lt(expect_cpu_result(list(double_slowdown = 32), predict, fit, x)$rows, 10)
    expect_lt(expect_cpu_result(list(double_slowdown = 64), predict, fit, x)$rows, 10)
  }
})

test_that("the filter searches for up to 21,717 neighbours", {
  local_backend("cuda")
  x <- blobs(22000, 20, 6)
  query <- blobs(3, 20, 6) + 0.25
  overflowed <- function(k) expect_cpu_result(list(), neighbors_cuda, x, k, query)$queries
  expect_equal(vapply(c(128, 1025, 4097, 21717, 21718), overflowed, 0), c(0, 0, 0, 0, 3))
})

test_that("a query with many near-ties gets a longer list, and then a search in double precision", {
  local_backend("cuda")
  overflowed <- function(each) {
    # Most rows are noise, so that the frame suits the queries.
    x <- rbind(near_duplicates(1, each, 20), noise(2 * each, 20, seed = 4))
    expect_cpu_result(list(), neighbors_cuda, x, 5, x[1:3, ] + 0.01)$queries
  }
  expect_equal(vapply(c(2000, 20000), overflowed, 0), c(0, 0))
  expect_equal(overflowed(30000), 3)
})

test_that("a search can stop after each tile of samples", {
  local_backend("cuda")
  for (columns in c(12, 40, 70, 200, 300)) {
    # In noise of so many columns, hardly a cluster can be skipped. A tile has at most 128 samples.
    x <- noise(2100, columns)
    for (kernel in kernel_names("cuda")) {
      polls <- function(k, cycles) {
        settings <- list(kernel = kernel, launch_cycles = cycles)
        expect_cpu_result(settings, neighbors_cuda, x, k, noise(300, columns, seed = 2))$polls
      }
      expect_gte(polls(7, 500) - polls(7, NULL), 2100 / 128)
    }
  }
})

test_that("a search that skips clusters finds the same neighbours in short launches", {
  local_backend("cuda")
  x <- blobs(6000, 3, 40)
  # Rows that half precision cannot tell apart overflow their lists.
  x[1:600, ] <- rep(x[1, ], each = 600) + 1e-9 * noise(600, 3)
  for (cycles in c(2e4, 3e5)) {
    expect_gte(expect_cpu_result(list(launch_cycles = cycles), neighbors_cuda, x, 9)$queries, 600)
  }
  expect_cpu_result(list(launch_cycles = 2e4), neighbors_cuda, x, 300, x[spread_rows(6000, 200), ])
})

test_that("a search in double precision can stop after every 16 samples and every neighbour", {
  local_backend("cuda")
  # With one cycle each launch takes one step, and a failed self-test sends all queries this way.
  settings <- list(launch_cycles = 1, allowance_share = 2^-10)
  polls <- function(samples, k) {
    expect_cpu_result(settings, neighbors_cuda, noise(samples, 5), k, noise(40, 5, seed = 2))$polls
  }
  fewest <- polls(160, 10)
  expect_gte(polls(160, 110) - fewest, 100)
  expect_gte(polls(960, 10) - fewest, 800 / 16)
})

test_that("a search in double precision resumes in each cluster and each split", {
  local_backend("cuda")
  x <- blobs(5000, 4, 6)
  for (precision in c("double", "half")) {
    search <- function(backend) {
      neighbors_cuda(x, 1100, x[1:700, ] + 0.5, precision = precision, backend = backend)
    }
    settings <- list(launch_cycles = 1e6, allowance_share = 2^-10)
    expect_equal(expect_cpu_result(settings, search)$queries, 700)
  }
})

test_that("overflowed rows go to the dense kernel a few at a time", {
  local_backend("cuda")
  x <- noise(3000, 20)
  for (k in c(60, 300)) {
    for (kernel in kernel_names("cuda")) {
      settings <- list(kernel = kernel, launch_cycles = 300, double_slowdown = 64)
      label <- function(centres) expect_cpu_result(settings, predict, fit_with_centres(centres), x)
      overflowing <- label(near_duplicates(1, k, 20))
      expect_equal(overflowing$rows, 3000)
      # A launch takes 64 rows. The first launch of each batch runs even if no row overflows, and a
      # batch has at least 128 rows.
      expect_gte(overflowing$polls - label(noise(k, 20, seed = 2))$polls, 3000 %/% 128)
    }
  }
})

test_that("fits are the same in short launches", {
  local_backend("cuda")
  x <- rbind(blobs(1200, 20, 30), near_duplicates(2, 150, 20), 1e30)
  for (slowdown in c(2, 64)) {
    settings <- list(launch_cycles = 100 * slowdown, double_slowdown = slowdown)
    expect_cpu_result(settings, kmeans_quietly, x, 9, seed = 1)
    expect_cpu_result(settings, kmeans_quietly, x, 9, batch_size = 1000, iter.max = 3, seed = 1)
    expect_cpu_result(c(settings, force_bounds = TRUE), kmeans_quietly, x, x[1100:1400, ])
  }
  settings <- list(launch_cycles = 1e4, double_slowdown = 64, allowance_share = 2^-10)
  expect_cpu_result(settings, kmeans_quietly, x, 140, seed = 1)
})

test_that("an interrupt or a failure between short launches leaves nothing behind", {
  local_backend("cuda")
  local_no_collections()
  withr::local_options(cudakmeans.launch_cycles = 2e4, cudakmeans.double_slowdown = 64)
  x <- rbind(noise(300, 20), near_duplicates(1, 450, 20))
  fit <- fit_with_centres(x[301:750, ])
  calls <- list(search = function() neighbors_cuda(x, 4), predict = function() predict(fit, x))
  expect_survival(calls, 4)
})
