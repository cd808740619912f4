# When a fit stops, and what it reports on the way.

moved_rows <- function(...) {
  lines <- utils::capture.output(invisible(kmeans_cuda(..., verbosity = 1)))
  testthat::expect_match(lines, "^iteration [0-9]+: [0-9]+ reassignments$")
  testthat::expect_identical(sub(":.*", "", lines), paste("iteration", seq_along(lines)))
  as.integer(sub(".*: ([0-9]+) .*", "\\1", lines))
}

test_backends("each pass reports the rows that it moved", {
  x <- blobs(500, 3, 5)
  centres <- x[1:4, ]
  labels <- integer(500)
  for (moved in moved_rows(x, centres, tolerance = 0)) {
    nearest <- reference_nearest(x, centres)$label
    expect_identical(moved, sum(nearest != labels))
    labels <- nearest
    centres <- cluster_means(x, labels)
  }
  expect_identical(moved, 0L)
})

test_backends("a fit stops at the first pass that moves at most the tolerated share", {
  x <- noise(2048, 4)
  moved <- moved_rows(x, x[1:10, ], tolerance = 0)
  for (tolerance in c(0.01, 0.2, moved[4] / 2048, (moved[4] - 0.5) / 2048)) {
    fit <- kmeans_cuda(x, x[1:10, ], tolerance)
    expect_identical(fit$iter, which(moved <= tolerance * 2048)[1])
    expect_identical(fit$ifault, 0L)
    expect_exact_fit(fit, x)
  }
})

test_backends("tolerance = 1 returns the start, even with an empty cluster", {
  start <- rbind(iris_rows()[c(1, 51), ], 100)
  fit <- kmeans_cuda(iris_rows(), start, tolerance = 1)
  expect_identical(unname(fit$centers), unname(start))
  expect_identical(c(fit$iter, fit$ifault, fit$size[3]), c(1L, 0L, 0L))
  expect_exact_fit(fit, iris_rows())
})

test_backends("reaching iter.max warns, and labels are nearest to the returned centres", {
  x <- noise(1000, 4)
  expect_warning(
    fit <- kmeans_cuda(x, x[1:10, ], tolerance = 0, iter.max = 2),
    "did not converge in 2 iterations",
    class = "cudakmeans_warning_convergence"
  )
  expect_identical(c(fit$iter, fit$ifault), c(3L, 2L))
  expect_exact_fit(fit, x)
})

test_backends("a fit whose last allowed pass moves nothing has converged", {
  x <- noise(300, 2)
  full <- kmeans_cuda(x, x[1:5, ], tolerance = 0, iter.max = .Machine$integer.max)
  expect_silent(just <- kmeans_cuda(x, x[1:5, ], tolerance = 0, iter.max = full$iter - 1))
  expect_identical(just, full)
  expect_identical(kmeans_quietly(x, x[1:5, ], tolerance = 0, iter.max = full$iter - 2)$ifault, 2L)
})

test_backends("verbosity 2 adds the time of each phase", {
  lines <- capture.output(fit <- kmeans_cuda(iris[1:4], 3, seed = 1, verbosity = 2))
  expect_identical(
    sub(": [0-9.]+ ms$", "", lines[-seq_len(fit$iter)]),
    c("upload", "seeding", "first pass", "later passes", "summary")
  )
  expect_named(
    last_profile(),
    c(
      "upload", "seeding", "first_pass", "later_passes", "summary", "passes", "shards",
      "streamed", "skipped", "backend_bytes", "batches"
    )
  )
  expect_equal(last_profile()$passes, fit$iter)
})
