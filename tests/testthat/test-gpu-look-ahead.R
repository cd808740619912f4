# The GPU starts a short pass before the host knows whether the previous one ends the fit. The CPU
# does not, so its fits show where each must stop.

test_that("a fit stops at the same pass for a tolerance on either side of what that pass moves", {
  local_backend("cuda")
  x <- blobs(20000, 6, 12)
  start <- x[1 + 12 * 0:11, ]
  moved <- fit_model(kmeans_quietly(x, start, tolerance = 0, backend = "cpu"))$moved
  for (updates in 2:6) {
    expect_cpu_result(list(), kmeans_quietly, x, start, tolerance = 0, iter.max = updates)
    for (rows in moved[updates + 1] + -2:1) {
      expect_cpu_result(list(), kmeans_quietly, x, start, tolerance = rows / nrow(x))
    }
  }
})

test_that("a cluster that empties while the next pass is running is relocated as on the CPU", {
  local_backend("cuda")
  x <- withr::with_seed(19, matrix(stats::rexp(4000)^2, 2000))
  x <- x[order(rowSums(x)), ]
  empties_by <- function(passes) {
    fit <- suppressWarnings(stats::kmeans(x, x[1:30, ], passes, algorithm = "Lloyd"))
    any(fit$size == 0)
  }
  expect_identical(c(empties_by(4), empties_by(5)), c(FALSE, TRUE))
  for (force_bounds in c(FALSE, TRUE)) {
    settings <- list(force_bounds = force_bounds)
    expect_cpu_result(settings, kmeans_quietly, x, x[1:30, ], tolerance = 0, iter.max = 12)
  }
})

test_that("a fit that starts during another's poll leaves that one as it would be", {
  local_backend("cuda")
  skip_without_sigint()
  x <- blobs(20000, 6, 12)
  fit <- function(k) kmeans_quietly(x, x[1 + 12 * seq_len(k), ], tolerance = 0, iter.max = 8)
  expected <- with_failpoint("poll", 0L, 0L, fit(12))
  nested <- 0
  fit_another <- function(condition) {
    nested <<- nested + 1
    fit(5)
    invokeRestart("resume")
  }
  for (poll in seq_len(expected$seen)) {
    outcome <- with_failpoint(
      "poll", poll, poll, withCallingHandlers(fit(12), interrupt = fit_another)
    )
    expect_identical(outcome$value, expected$value)
  }
  expect_gt(nested, 8)
})
