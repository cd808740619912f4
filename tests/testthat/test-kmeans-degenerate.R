# Data with few rows, repeated rows or clusters that empty.

inits <- c("k-means++", "afkmc2", "random")

test_backends("an empty cluster gets a new centre", {
  fit <- on_each_kernel(kmeans_cuda, c(1, 2, 3), c(4, 0, 1), tolerance = 0)
  expect_identical(sort(c(fit$centers)), c(1, 2, 3))
  expect_identical(fit$withinss, c(0, 0, 0))
})

test_backends("no cluster is empty, however a fit from equal or distant centres stops", {
  x <- blobs(400, 3, 4)
  for (start in list(x[rep(1, 6), ], 1e6 + x[1:6, ])) {
    for (stop in list(c(0, 300), c(0, 1), c(0.9, 300))) {
      fit <- on_each_kernel(kmeans_quietly, x, start, tolerance = stop[1], iter.max = stop[2])
      expect_gt(min(fit$size), 0)
      expect_exact_fit(fit, x)
    }
  }
})

test_backends("one cluster is the mean", {
  fit <- on_each_kernel(kmeans_cuda, iris_rows(), 1, seed = 1)
  expect_close(fit$centers[1, ], colMeans(iris_rows()), 1e-15)
  expect_identical(fit$cluster, rep(1L, 150))
  expect_close(fit$tot.withinss, fit$totss, 1e-14)
})

test_backends("as many clusters as distinct rows have a sum of squares of 0", {
  x <- noise(20, 3)[c(rep(1, 500), rep(1:20, 3)), ]
  for (init in inits) {
    for (tolerance in c(0, 0.01, 1)) {
      fit <- on_each_kernel(kmeans_cuda, x, 20, tolerance, init, seed = 1)
      expect_identical(fit$tot.withinss, 0)
      expect_identical(unname(fitted(fit)), x)
    }
  }
})

test_backends("one row, one column and constant data work", {
  row <- kmeans_cuda(matrix(c(1.5, -2, 3), 1), 1)
  expect_identical(c(row$centers), c(1.5, -2, 3))
  expect_identical(c(row$totss, row$withinss), c(0, 0))
  expect_identical(c(kmeans_cuda(7, 1)$centers), 7)
  expect_identical(c(kmeans_cuda(matrix(0, 40, 2), 1)$centers), c(0, 0))
  expect_identical(sort(c(kmeans_cuda(c(1, 2, 11, 12), 2, seed = 1)$centers)), c(1.5, 11.5))
})

test_backends("more clusters than distinct rows is an error that gives both numbers", {
  x <- noise(4, 3)[rep(1:4, 25), ]
  for (init in inits) {
    expect_refusal(kmeans_cuda(x, 5, init = init), "5 clusters", "only 4 distinct rows")
  }
  expect_refusal(kmeans_cuda(x, noise(6, 3)), "6 clusters", "only 4 distinct rows")
  expect_refusal(kmeans_cuda(x, noise(200, 3)), "200 clusters", "only 4 distinct rows")
  expect_refusal(kmeans_cuda(x, 101), "101 clusters", "only 4 distinct rows")
  expect_refusal(kmeans_cuda(x, 1e12), "1000000000000 clusters", "only 4 distinct rows")
  expect_refusal(kmeans_cuda(iris[1:4], 150), "150 clusters", "only 149 distinct rows")
  expect_refusal(kmeans_cuda(c(0, -0, 0), 2), "only 1 distinct row.")
})

test_backends("a few relocated clusters among many take the rows that are nearest, ties too", {
  x <- withr::with_seed(1, matrix(sample(14, 12000, TRUE), ncol = 3))
  start <- distinct_start(x, 260)
  start[c(1, 130, 260), ] <- 1000 + 1:9
  for (shards in c(0, 3)) {
    withr::local_options(list(cudakmeans.shards = shards))
    fit <- on_each_kernel(kmeans_quietly, x, start, 0, iter.max = 1, yinyang_t = 0)
    expect_exact_fit(fit, x)
    # With weights, all rows are labelled again.
    expect_identical(fit, kmeans_quietly(x, start, 0, iter.max = 1, weights = rep(1, 4000)))
  }
})

test_backends("hundreds of equal starting centres are relocated in a few passes", {
  x <- noise(1500, 128)
  launches <- function(start, ...) {
    outcome <- with_failpoint("launch", 0L, 0L, kmeans_quietly(x, start, 0, iter.max = 1, ...))
    expect_gt(min(outcome$value$size), 0)
    expect_identical(outcome$value$cluster, predict(outcome$value, x))
    outcome$seen
  }
  for (weights in list(NULL, rep(1, 1500), 1 / (1:1500))) {
    distinct <- launches(x[1:300, ], weights = weights)
    expect_lt(launches(x[rep(1, 300), ], weights = weights), 4 * distinct)
    expect_lt(launches(1000 + x[1:300, ], weights = weights), 4 * distinct)
  }
})

test_backends("drawn centres for empty clusters skip repeated rows, and leave bounds right", {
  x <- noise(90, 40)[c(1:90, rep(1:3, 200)), ]
  fit <- on_each_kernel(kmeans_cuda, x, x[rep(1, 90), ], 0)
  expect_identical(fit$tot.withinss, 0)
  expect_refusal(kmeans_cuda(x, x[rep(1, 91), ], 0), "91 clusters", "only 90 distinct rows")
  x <- noise(900, 40)
  plain <- kmeans_cuda(x, x[rep(1, 200), ], 0, yinyang_t = 0)
  withr::local_options(list(cudakmeans.force_bounds = TRUE))
  expect_identical(kmeans_cuda(x, x[rep(1, 200), ], 0), plain)
})
