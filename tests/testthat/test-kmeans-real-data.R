# Real data against stats::kmeans(), from the same start.

# lintr does not see the helper files.
# nolint start: object_usage_linter.
expect_lloyd <- function(x, k, updates = 300) {
  start <- distinct_start(x, k)
  expected <- suppressWarnings(stats::kmeans(x, start, updates, algorithm = "Lloyd"))
  stopifnot(expected$size > 0)
  fit <- on_each_kernel(kmeans_quietly, x, start, tolerance = 0, iter.max = updates)
  expect_close(fit$centers, expected$centers)
  expect_close(fit$totss, expected$totss)
  expect_exact_fit(fit, x)
  testthat::expect_identical(fit$iter, expected$iter)
  if (expected$iter <= updates) {
    testthat::expect_identical(fit$cluster, expected$cluster)
  }
  if (all(x == round(x))) {
    testthat::expect_identical(fit$centers, expected$centers)
  }
}
# nolint end

test_backends("iris agrees with Lloyd's algorithm in R", {
  expect_lloyd(iris_rows(), 3)
})

test_backends("LetterRecognition agrees with Lloyd's algorithm in R", {
  expect_lloyd(mlbench_rows("LetterRecognition"), 26)
})

test_backends("Shuttle agrees with Lloyd's algorithm in R", {
  expect_lloyd(mlbench_rows("Shuttle"), 7)
})

test_backends("Satellite agrees with Lloyd's algorithm in R", {
  expect_lloyd(mlbench_rows("Satellite"), 6)
})

test_backends("Fashion-MNIST agrees with Lloyd's algorithm in R", {
  expect_lloyd(fashion_rows(3000), 10)
})

test_backends("a fit that iter.max stops has R's centres", {
  expect_lloyd(mlbench_rows("Satellite"), 6, updates = 3)
})

test_backends("ties in LetterRecognition go to the lowest index", {
  x <- mlbench_rows("LetterRecognition")
  start <- distinct_start(x, 100)
  distances <- reference_distances(x, start)
  expect_gt(sum(max.col(-distances, "first") != max.col(-distances, "last")), 100)
  expect_exact_fit(on_each_kernel(kmeans_cuda, x, start, tolerance = 1), x)
})
