# Fits with `batch_size`.

test_backends("mini-batches come close to the full fit, with exact labels and sums", {
  withr::local_seed(1)
  groups <- sort(sample(12, 40000, TRUE))
  x <- matrix(stats::rnorm(12 * 5, sd = 6), 12)[groups, ] + stats::rnorm(2e5) + 1000
  fit <- on_each_kernel(kmeans_cuda, x, 12, batch_size = 500, nstart = 3, seed = 1)
  ideal <- sum((x - (rowsum(x, groups) / tabulate(groups))[groups, ])^2)
  expect_lt(fit$tot.withinss, 1.005 * ideal)
  distances <- vapply(1:12, function(i) colSums((t(x) - fit$centers[i, ])^2), x[, 1])
  expect_identical(fit$cluster, max.col(-distances, "first"))
  expect_equal(fit$withinss, c(rowsum(distances[cbind(1:40000, fit$cluster)], fit$cluster)))
  expect_equal(fit$totss, sum(scale(x, scale = FALSE)^2), tolerance = 1e-12)
  expect_identical(fit$size, tabulate(fit$cluster))
  expect_identical(fit$ifault, 0L)
})

test_backends("a batch of all rows is a step of Lloyd's algorithm", {
  x <- as.matrix(iris[1:4])
  start <- x[c(1, 51, 101), ]
  lloyd <- suppressWarnings(stats::kmeans(x, start, 1, algorithm = "Lloyd"))
  expect_warning(
    fit <- kmeans_cuda(x, start, batch_size = 1e6, iter.max = 1),
    class = "cudakmeans_warning_convergence"
  )
  expect_equal(fit$centers, lloyd$centers)
  expect_identical(fit$iter, 2L)
  expect_equal(kmeans_cuda(x, start, 1, batch_size = 10)$centers, start, ignore_attr = TRUE)
})

test_backends("mini-batches follow the weights and the metric", {
  x <- withr::with_seed(1, matrix(stats::runif(20000), ncol = 2))
  weights <- 1e200 * (x[, 1] < 0.2)
  fit <- kmeans_cuda(x, 3, 0.05, weights = weights, batch_size = 300, seed = 1)
  expect_true(all(fit$centers[, 1] < 0.2))
  expect_equal(fit$totss, 1e200 * sum(scale(x[weights > 0, ], scale = FALSE)^2))
  fit <- kmeans_cuda(x, 3, 0.05, metric = "cos", batch_size = 300, seed = 1)
  expect_equal(unname(rowSums(fit$centers^2)), rep(1, 3))
})

test_backends("rows that a sample misses still count", {
  x <- replace(numeric(50000), c(7, 30001), 1:2)
  expect_identical(sort(kmeans_cuda(x, 3, batch_size = 10, seed = 1)$size), c(1L, 1L, 49998L))
  expect_refusal(kmeans_cuda(x, 4, batch_size = 10), "only 3 distinct rows")
  expect_refusal(kmeans_cuda(replace(x, c(9, 20000:50000), NA), 2, batch_size = 10), "row 9,")
})

test_that("a path takes mini-batches, and a bad size is refused", {
  path <- kmeans_path(faithful, 2:3, batch_size = 50, seed = 1)
  expect_identical(path$fits[[2]], kmeans_cuda(faithful, 3, batch_size = 50, seed = 1))
  for (size in list(0, 2.5, NA, "10", 1:2)) {
    expect_refusal(kmeans_cuda(faithful, 2, batch_size = size), "`batch_size`")
  }
})

test_that("a printed fit tells mini-batches from passes", {
  fit <- kmeans_cuda(faithful, 2, batch_size = 50, seed = 1)
  expect_output(print(fit), paste("after", fit$iter - 1, "mini-batches and a pass"))
  expect_output(print(summary(fit), digits = NULL), "mini-batches and a pass")
})
