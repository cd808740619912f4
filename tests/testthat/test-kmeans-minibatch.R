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

test_backends("one row with half of the weight gets a centre", {
  x <- c(rep(0:1, 5000), 100)
  weights <- c(rep(1, 1e4), 1e4)
  fit <- on_each_kernel(kmeans_cuda, x, 2, weights = weights, batch_size = 100, seed = 1)
  expect_equal(sort(c(fit$centers)), c(0.5, 100), tolerance = 0.05)
  expect_equal(fit$tot.withinss, 2500, tolerance = 0.01)
})

test_backends("weighted mini-batches come within 5% of the full fit, from memory and a file", {
  rows <- 20000
  x <- noise(rows, 2)
  file <- local_npy(x)
  log_normal <- withr::with_seed(2, stats::rlnorm(rows, sdlog = 2))
  for (weights in list(rep(2.5, rows), log_normal, 1 / seq_len(rows)^2)) {
    for (seed in 1:10) {
      fit <- function(x, ...) kmeans_quietly(x, 10, weights = weights, seed = seed, ...)
      batched <- fit(x, batch_size = 1000)
      expect_lt(batched$tot.withinss, 1.05 * fit(x, iter.max = 50)$tot.withinss)
      expect_identical(fit(file, batch_size = 1000), batched)
    }
  }
})

test_backends("equal weights draw the batches that no weights do", {
  x <- noise(9000, 3)
  plain <- kmeans_cuda(x, x[1:7, ], batch_size = 200, seed = 1)
  weighted <- kmeans_cuda(x, x[1:7, ], weights = rep(0.3, 9000), batch_size = 200, seed = 1)
  expect_identical(weighted$centers, plain$centers)
  expect_equal(weighted$withinss, 0.3 * plain$withinss)
})

test_backends("batches estimate the weighted mean, however the weights are spread", {
  rows <- 30000
  x <- as.double(seq_len(rows) > rows / 2)
  half <- rep(1, rows / 2)
  cases <- list(
    light = c(half, 3 * half), heavy_and_light = c(half, 20000, 0 * half[-1]),
    few_positive = replace(numeric(rows), c(5, 29000), c(1, 3)),
    huge = 5e307 * c(half, 3 * half), subnormal = 5e-324 * c(half, 3 * half),
    wide = replace(rep(1e-300, rows), c(5, 29000), c(1e300, 3e300)),
    falling = 0.5^abs(seq_len(rows) - 15002)
  )
  for (name in names(cases)) {
    weights <- cases[[name]]
    for (size in c(1, 400)) {
      fit <- kmeans_quietly(x, 1, weights = weights, batch_size = size, seed = 1)
      expected <- stats::weighted.mean(x, weights / max(weights))
      expect_equal(c(fit$centers), expected, tolerance = 0.005, label = name)
    }
  }
})

test_backends("a weighted batch of all rows is a step of Lloyd's algorithm", {
  x <- iris_rows()
  weights <- withr::with_seed(1, stats::rlnorm(150, sdlog = 3)) * (1:150 %% 7 > 0)
  start <- x[c(1, 51, 101), ]
  labels <- apply(x, 1, function(row) which.min(colSums((t(start) - row)^2)))
  fit <- kmeans_quietly(x, start, weights = weights, batch_size = 150, iter.max = 1)
  expect_equal(fit$centers, rowsum(x * weights, labels) / c(rowsum(weights, labels)))
})

test_backends("later weighted batches still count if the first has all rows", {
  x <- iris_rows()
  after <- function(updates) {
    kmeans_quietly(x, x[1:3, ], 0,
      weights = 1 + 1:150 %% 3, batch_size = 50, iter.max = updates, seed = 1
    )
  }
  expect_lt(after(30)$tot.withinss, 0.9 * after(1)$tot.withinss)
})

test_backends("rows of almost no weight get centres if the others are too few", {
  x <- c(1, 2, rep(50, 9000))
  fit <- kmeans_cuda(x, 3, weights = c(1e300, 1e300, rep(1e-300, 9000)), batch_size = 10, seed = 1)
  expect_identical(sort(c(fit$centers)), c(1, 2, 50))
})
