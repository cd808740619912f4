# The CPU back end reads matrices and data frames in place, and copies the rows of a file.

# lintr does not see the helper files.
# nolint start: object_usage_linter.

# `x` has the values of `samples`. The arguments are those of kmeans_cuda().
expect_same_as_copy <- function(samples, x, ..., na = "error") {
  results <- function(rows) {
    fit <- kmeans_quietly(rows, ..., seed = 1, iter.max = 4, na = na)
    distances <- predict(fit, rows, type = "distance", na = na)
    lapply(c(fit[c("cluster", "centers", "withinss", "totss", "iter")], list(distances)), unname)
  }
  testthat::expect_identical(on_each_kernel(results, samples), results(local_npy(x)))
}

# Runs `action` at a poll halfway through the fit, which then goes on.
fit_around <- function(rows, action, polls) {
  resume <- function(condition) {
    action()
    invokeRestart("resume")
  }
  fit <- function() kmeans_quietly(rows, 4, seed = 1, iter.max = 5)
  half <- polls %/% 2L
  with_failpoint("poll", half, half, withCallingHandlers(fit(), interrupt = resume))
}
# nolint end

bytes_held <- function(rows, start, ...) {
  kmeans_cuda(rows, start, tolerance = 1, ...)
  last_profile()$backend_bytes
}

test_that("rows in R's memory are not copied", {
  local_backend("cpu")
  x <- noise(20000, 64)
  start <- x[1:2, ]
  in_place <- bytes_held(x, start)
  # The sums' size depends a little on the values.
  expect_extra <- function(bytes, extra = 0) expect_lt(abs(bytes - in_place - extra), 1e4)
  expect_extra(bytes_held(local_npy(x), start), 8 * length(x))
  forms <- list(as.data.frame(x), list(x[1:7, ], x[-(1:7), ]), small_counts(20000, 64) > 0)
  for (rows in forms) {
    expect_extra(bytes_held(rows, start))
  }
  expect_extra(bytes_held(rbind(NA, x), start, na = "omit"))
  expect_extra(bytes_held(x, start, precision = "single"))
  expect_extra(bytes_held(x * 1e200, start * 1e200))
  expect_extra(bytes_held(x, start, metric = "cos"), 8 * nrow(x))
})

test_that("rows stay resident under a limit that is less than their own size", {
  local_backend("cpu")
  x <- noise(40000, 128)
  local_limit(0.9 * 8 * length(x))
  expect_lte(bytes_held(x, x[1:2, ]), 0.9 * 8 * length(x))
  expect_identical(last_profile()$streamed, 0)
  bytes_held(local_npy(x), x[1:2, ])
  expect_identical(last_profile()$streamed, 1)
})

test_that("each number of columns gives the results of a copy", {
  local_backend("cpu")
  for (columns in c(1:5, 7, 8, 33, 257)) {
    x <- blobs(if (columns < 30) 2051 else 301, columns, 4)
    expect_same_as_copy(x, x, 5)
  }
})

test_that("each type of column, in parts and with rows left out, gives the results of a copy", {
  local_backend("cpu")
  frame <- data.frame(blobs(2300, 3, 4), small_counts(2300, 3))
  frame[[4]] <- as.integer(frame[[4]])
  frame[[5]] <- frame[[5]] > 0
  frame[c(1, 1030, 2300), 4] <- NA
  x <- as.matrix(frame)
  parts <- list(frame[1:2, ], x[3:1100, ], frame[1101:1101, ], frame[1102:2300, ])
  complete <- stats::complete.cases(x)
  for (metric in c("L2", "cos")) {
    for (precision in c("double", "single", "half")) {
      expect_same_as_copy(parts, x, 6, metric = metric, precision = precision, na = "omit")
    }
    expect_same_as_copy(frame[complete, ], x[complete, ], 6, metric = metric)
    expect_same_as_copy(parts, x, 6, metric = metric, batch_size = 200, na = "omit")
    expect_same_as_copy(parts, x, 6, metric = metric, weights = (1:2300 %% 7) / 3, na = "omit")
  }
})

test_that("threads that share large sums give the results of a copy", {
  local_backend("cpu")
  for (columns in c(7, 42)) {
    x <- noise(4e5 %/% columns, columns)
    start <- x[seq_len(11000 / columns), ]
    for (weights in list(NULL, seq_len(nrow(x)) %% 3 / 7)) {
      fit <- function(rows, threads) {
        kmeans_quietly(rows, start, iter.max = 2, weights = weights, threads = threads)$centers
      }
      expect_identical(fit(x, most_threads()), fit(local_npy(x), 1))
    }
  }
})

test_that("extreme values give the results of a copy, and stay as they are", {
  local_backend("cpu")
  x <- blobs(1200, 6, 4)
  for (factor in c(1e300, 1e-310)) {
    scaled <- x * factor
    expect_same_as_copy(scaled, scaled, 4)
    expect_identical(scaled, x * factor)
  }
  factors <- rep_len(c(1, 1e300, 1e-310, 2^c(-403:-398, 476:481)), nrow(x))
  scaled <- x * factors
  expect_same_as_copy(scaled, scaled, 4, metric = "cos")
  expect_identical(scaled, x * factors)
})

test_that("halves are rounded on reading as they are in a copy", {
  local_backend("cpu")
  ties <- outer(c(1024:1027, 2046:2047) + 0.5, 2^(-24:4))
  x <- c(ties, ties * (1 + 2^-52), ties * (1 - 2^-52), 0:7 * 2^-25, 65519.99, 1e-320)
  for (value in list(x, -x)) {
    rows <- matrix(c(value, seq_along(x)), ncol = 2)
    start <- rounded_to(rows, "half")
    expect_identical(unname(kmeans_cuda(rows, start, precision = "half")$centers), start)
  }
})

test_that("overwriting the rows during a call neither crashes nor hangs R", {
  skip_on_os("windows")
  skip_if_not_installed("data.table")
  local_backend("cpu")
  x <- blobs(1500, 5, 4)
  calls <- list(
    function(rows) kmeans_quietly(rows, 4, seed = 1, iter.max = 5),
    function(rows) kmeans_quietly(rows, 4, seed = 1, iter.max = 5, weights = 1:1500 / 7),
    function(rows) kmeans_quietly(rows, 4, seed = 1, iter.max = 5, init = "random"),
    function(rows) kmeans_quietly(rows, 4, seed = 1, iter.max = 5, metric = "cos")
  )
  for (call in calls) {
    polls <- with_failpoint("poll", 0L, 0L, call(as.data.frame(x)))$seen
    for (poll in unique(round(seq(1, polls, length.out = 25)))) {
      for (value in c(NaN, 1e300, 1e-300, 0)) {
        table <- data.table::as.data.table(x)
        overwrite <- function(condition) {
          data.table::set(table, 1:1500, 1:5, value)
          invokeRestart("resume")
        }
        result <- with_failpoint(
          "poll", poll, poll, withCallingHandlers(call(table), interrupt = overwrite)
        )$value
        expect_identical(table[[1]][1], value)
        expect_true(inherits(result, "cudakmeans_error") || all(result$cluster %in% 1:4))
      }
    }
  }
})

test_that("the cells of a wrapped matrix outlive its taking a duplicate of them", {
  skip_on_os("windows")
  local_backend("cpu")
  plain <- blobs(30000, 20, 4)
  expected <- fit_around(plain, NULL, 0L)
  shared <- list(plain + 0)
  wrapped <- structure(shared[[1]], note = "R does not copy the cells for an attribute")
  rm(shared)
  reuse_memory <- function() {
    colMeans(wrapped)
    gc()
    replicate(4, plain * 0, simplify = FALSE)
  }
  fit <- fit_around(wrapped, reuse_memory, expected$seen)$value
  expect_identical(fit$centers, expected$value$centers)
})

test_that("a column that is removed from a data.table during a fit stays in the fit", {
  skip_on_os("windows")
  skip_if_not_installed("data.table")
  local_backend("cpu")
  table <- data.table::as.data.table(blobs(1500, 5, 4))
  expected <- fit_around(data.table::copy(table), NULL, 0L)
  fit <- fit_around(table, function() data.table::set(table, j = 5L, value = NULL), expected$seen)
  expect_length(table, 4)
  expect_identical(fit$value$centers, expected$value$centers)
})
