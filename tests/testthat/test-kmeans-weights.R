# Weighted rows.

test_backends("whole weights give the fit of repeated rows", {
  x <- blobs(500, 6, 5)
  weights <- withr::with_seed(1, sample(0:5, 500, replace = TRUE))
  copies <- rep(1:500, weights)
  for (metric in c("L2", "cos")) {
    for (tolerance in c(0, 0.05)) {
      run <- function(...) {
        kmeans_cuda(...,
          clusters = x[1:7, ], tolerance = tolerance, metric = metric, average_distance = TRUE
        )
      }
      fit <- on_each_kernel(run, x, weights = weights)
      repeated <- run(x[copies, ])
      expect_identical(fit$centers, repeated$centers)
      expect_identical(fit$cluster[copies], repeated$cluster)
      expect_identical(fit$iter, repeated$iter)
      expect_identical(fit$size, tabulate(fit$cluster, 7))
      sums <- c("totss", "withinss", "average_distance")
      expect_close(unlist(fit[sums]), unlist(repeated[sums]))
    }
  }
})

test_backends("weights of any size give weighted means and sums", {
  x <- blobs(400, 3, 4)
  for (size in c(1, 1e-100, 1e100)) {
    weights <- size * exp(3 * noise(400, 1, seed = 2)[, 1])
    fit <- on_each_kernel(kmeans_cuda, x, 4, tolerance = 0, seed = 1, weights = weights)
    nearest <- reference_nearest(x, fit$centers)
    expect_identical(fit$cluster, nearest$label)
    expect_close(fit$centers, rowsum(weights * x, fit$cluster) / c(rowsum(weights, fit$cluster)))
    expect_close(fit$withinss, c(rowsum(weights * nearest$squared, fit$cluster)))
    mean <- t(colSums(weights * x) / sum(weights))
    expect_close(fit$totss, sum(weights * reference_distances(x, mean)))
  }
})

test_backends("a row of weight 0 gets a label, and is never a centre", {
  x <- rbind(noise(50, 2), 1e6 + noise(150, 2, seed = 2))
  weights <- rep(1:0, c(50, 150))
  for (init in c("k-means++", "afkmc2", "random")) {
    for (tolerance in 0:1) {
      fit <- on_each_kernel(kmeans_cuda, x, 5, tolerance, init, seed = 1, weights = weights)
      expect_lt(max(abs(fit$centers)), 10)
      expect_identical(fit$cluster, reference_nearest(x, fit$centers)$label)
    }
  }
})

test_backends("a cluster with no positive weight counts as empty", {
  fit <- kmeans_cuda(c(1, 2, 100), c(1, 100), tolerance = 0, weights = c(1, 1, 0))
  expect_identical(sort(c(fit$centers)), c(1, 2))
  expect_refusal(
    kmeans_cuda(1:10, 3, weights = rep(1:0, c(2, 8))),
    "3 clusters", "only 2 distinct rows of positive weight"
  )
})

test_that("bad weights are refused", {
  run <- function(weights) kmeans_cuda(c(a = 1, b = 2, c = 4), 2, weights = weights)
  expect_refusal(run(1:2), "3 rows", "not 2")
  expect_refusal(run(c(1, -1, 1)), "row 2 (\"b\") is -1")
  expect_refusal(run(c(1, 1, NA)), "row 3 (\"c\") is NA")
  expect_refusal(run(c(Inf, 1, 1)), "row 1 (\"a\") is Inf")
  expect_refusal(run(c(0, 0, 0)), "positive")
  expect_refusal(run(factor(1:3)), "`weights` must be a numeric vector")
})
