test_backends("the cost is a linear program's optimum, duplicate rows included", {
  skip_if_not_installed("lpSolve")
  withr::local_seed(1)
  for (case in 1:60) {
    rows <- sample(12:70, 1)
    k <- sample(2:12, 1)
    x <- uneven_groups(rows, sample(4, 1), seed = case)
    x <- if (case %% 2 == 0) round(x / 2) else x
    x <- if (case %% 3 == 0) x[sample(rows %/% 2, rows, TRUE), , drop = FALSE] else x
    k <- min(k, nrow(unique(x)))
    size <- c(sample(rows %/% k, 1), ceiling(rows / k) + sample(0:8, 1))
    size <- if (case %% 4 == 0) "equal" else size
    fit <- kmeans_quietly(x, k, size = size, seed = case, iter.max = sample(c(1, 2, 300), 1))
    expect_best_within(fit, x, size)
    optimum <- optimal_cost(reference_distances(x, fit$centers), size_range(size, rows, k))
    expect_equal(fit$tot.withinss, optimum, tolerance = 1e-9)
  }
})

test_that("the check of optimality finds labels that are not optimal", {
  x <- uneven_groups(200, 2)
  fit <- kmeans_cuda(x, 5, size = "equal", seed = 1)
  costs <- reference_distances(x, fit$centers)
  pair <- match(1:2, fit$cluster)
  expect_gt(best_saving(costs, replace(fit$cluster, pair, 2:1), c(40, 40), 0), 0)
  expect_gt(best_saving(costs, fit$cluster, c(39, 41), 0), 0)
})

test_backends("every pass is optimal, with many rows or many clusters", {
  cases <- list(
    list(x = uneven_groups(16000, 2), k = 6, size = "equal"),
    list(x = uneven_groups(5000, 2), k = 130, size = c(30, 45)),
    list(x = uneven_groups(4001, 37), k = 33, size = "equal"),
    list(x = round(uneven_groups(6000, 2) / 2), k = 14, size = c(1, 450)),
    list(x = uneven_groups(3000, 5), k = 20, size = c(140, Inf))
  )
  for (case in cases) {
    start <- distinct_start(case$x, case$k)
    expect_best_within(kmeans_cuda(case$x, start, 1, size = case$size), case$x, case$size)
    for (updates in c(1, 6)) {
      fit <- kmeans_quietly(case$x, start, size = case$size, iter.max = updates)
      expect_best_within(fit, case$x, case$size)
    }
  }
})

test_backends("all kernels give the same optimum on data that defeats low precision", {
  for (x in hard_inputs(2200)) {
    fit <- on_each_kernel(kmeans_quietly, x, 10, size = "equal", seed = 1, iter.max = 3)
    expect_best_within(fit, x, "equal")
  }
})

test_backends("prices from a bad start do not hide the distances within distant groups", {
  x <- noise(2400, 2) + 1e8 * rep(0:1, each = 1200)
  fit <- kmeans_cuda(x, x[1:6, ], size = "equal")
  expect_lt(fit$tot.withinss, 2400 * 2)
  expect_best_within(fit, x, "equal")
})

test_backends("small fits to distant groups are optimal, although their prices pass 1e20", {
  withr::local_seed(1)
  for (case in 1:60) {
    rows <- sample(20:60, 1)
    x <- noise(rows, 2, case) + 1e10 * sample(3, rows, TRUE)
    fit <- kmeans_cuda(x, rows %/% 4, size = c(2, 6), seed = case)
    expect_best_within(fit, x, c(2, 6))
  }
})

test_backends("one outlier leaves the labels of the other clusters optimal", {
  x <- replace(noise(1000, 2), 1, 1e10)
  for (size in list("equal", c(80, 120))) {
    fit <- kmeans_cuda(x, 10, size = size, seed = 1)
    others <- fit$cluster != fit$cluster[1]
    costs <- reference_distances(x[others, ], fit$centers[-fit$cluster[1], ])
    labels <- as.integer(factor(fit$cluster[others]))
    expect_lte(best_saving(costs, labels, size_range(size, 1000, 10), 1e-9), 0)
  }
})

test_backends("equal rows that fill many clusters stay where they are", {
  x <- noise(5000, 2)
  x[1:3500, ] <- 0
  fit <- on_each_kernel(kmeans_quietly, x, 40, size = "equal", seed = 1, iter.max = 6)
  expect_best_within(fit, x, "equal")
  expect_lt(attr(fit, "model")$moved[fit$iter], 250)
})

test_backends("a finished fit is a fixed point, although duplicates lie in several clusters", {
  x <- round(uneven_groups(2500, 2) / 4)
  fit <- expect_no_warning(kmeans_cuda(x, 9, size = "equal", seed = 1))
  expect_gt(nrow(unique(cbind(x, fit$cluster))), nrow(unique(x)))
  expect_identical(attr(fit, "model")$ending, "fixed_point")
  expect_equal(unname(fit$centers), unname(rowsum(x, fit$cluster) / fit$size))
  expect_best_within(fit, x, "equal")
})

test_backends("limits that do not bind give Lloyd's algorithm, and predict() ignores limits", {
  x <- uneven_groups(2500, 3)
  start <- distinct_start(x, 7)
  expected <- kmeans(x, start, 300, algorithm = "Lloyd")
  fit <- kmeans_cuda(x, start, size = c(0, Inf))
  expect_identical(fit$cluster, expected$cluster)
  fit <- kmeans_cuda(x, start, size = "equal")
  expect_identical(predict(fit, x), max.col(-reference_distances(x, fit$centers), "first"))
  expect_gt(sum(predict(fit, x) != fit$cluster), 0)
})

test_backends("the extremes work: one cluster, one row in each, and a least size of 0", {
  x <- noise(40, 2)
  expect_identical(kmeans_cuda(x, 1, size = "equal")$size, 40L)
  expect_identical(kmeans_cuda(x, 40, size = c(1, 1), seed = 1)$tot.withinss, 0)
  start <- rbind(x[1:2, ], 100)
  expect_identical(kmeans_cuda(x, start, 1, size = c(0, 20))$size, c(20L, 20L, 0L))
  expect_true(all(kmeans_cuda(x, start, size = c(0, 20))$size %in% 1:20))
})

test_backends("shards, windows and threads do not change the result", {
  x <- round(uneven_groups(9000, 3))[, rep(1:3, 30)]
  fit_with <- function(...) kmeans_quietly(x, 11, size = "equal", seed = 1, iter.max = 5, ...)
  expected <- without_backend(fit_with(backend = "cpu", threads = 1))
  expect_identical(without_backend(fit_with()), expected)
  withr::with_options(
    list(cudakmeans.shards = 3), expect_identical(without_backend(fit_with()), expected)
  )
  local_limit(if (backend == "cuda") 8e6 else 1.3e6)
  expect_identical(without_backend(fit_with()), expected)
  expect_gt(last_profile()$streamed, 0)
})

test_backends("it goes with the other arguments", {
  x <- uneven_groups(2100, 4)
  fit_of <- function(samples, ...) kmeans_cuda(samples, 6, size = c(300, 400), seed = 1, ...)
  fit <- fit_of(x, metric = "cos")
  expect_best_within(fit, x / sqrt(rowSums(x^2)), c(300, 400))
  fit <- fit_of(x, scale = TRUE)
  scaled <- function(rows) sweep(rows, 2, apply(x, 2, sd), "/")
  expect_best_within(fit, scaled(x), c(300, 400), scaled(fit$centers))
  expect_identical(fit_of(round(x), precision = "half"), fit_of(round(x)))
  expect_identical(fit_of(x * 2^600)$cluster, fit_of(x)$cluster)
  expect_identical(fit_of(rbind(x, NA), na = "omit")$cluster, c(fit_of(x)$cluster, NA))
  best <- fit_of(x, nstart = 4)
  expect_lte(best$tot.withinss, fit_of(x)$tot.withinss)
  expect_best_within(best, x, c(300, 400))
  skip_if_not_installed("Matrix")
  x <- cbind(x, matrix(0, nrow(x), 30))
  expect_identical(fit_of(Matrix::Matrix(x, sparse = TRUE)), fit_of(x))
})

test_backends("paths and groups have the limits in each fit", {
  local_batches(TRUE)
  x <- uneven_groups(301, 2)
  path <- kmeans_path(x, c(2, 5), size = "equal", seed = 1)
  expect_identical(path$fits[["5"]], kmeans_cuda(x, 5, size = "equal", seed = 1))
  expect_identical(sort(path$fits[["2"]]$size), 150:151)
  expect_identical(kmeans_path(x, size = c(50, 100), seed = 1)$clusters, 4:6)
  fits <- kmeans_by(list(a = x, b = x[1:50, ]), 4, size = "equal", seed = 1)
  expect_identical(fits$b, kmeans_cuda(x[1:50, ], 4, size = "equal", seed = 1))
  expect_identical(range(fits$a$size), 75:76)
  expect_refusal(kmeans_by(list(a = x, b = x[1:50, ]), 4, size = c(20, 90)), "\"b\"", "4 * 20 = 80")
})

test_that("a plot shows the fitted rows with their labels, and other rows with the nearest", {
  x <- uneven_groups(300, 2)
  fit <- kmeans_cuda(x, 5, size = "equal", seed = 1)
  withr::local_pdf(NULL)
  points <- plot(fit, x)$rows
  expect_equal(points$cluster, fit$cluster[points$row])
  for (other in list(x[-1, ], x[300:1, ])) {
    points <- plot(fit, other)$rows
    expect_equal(points$cluster, predict(fit, other)[points$row])
  }
})

test_that("limits that cannot be met are an error with the numbers", {
  x <- noise(100, 2)
  expect_refusal(kmeans_cuda(x, 3, size = c(34, 50)), "rows, 100, is below", "3 * 34 = 102")
  expect_refusal(kmeans_cuda(x, 3, size = c(1, 33)), "rows, 100, is above", "3 * 33 = 99")
  expect_refusal(kmeans_cuda(rbind(x[-1, ], NA), 2, size = c(50, 50), na = "omit"), "rows, 99,")
  expect_refusal(kmeans_path(x, 2:6, size = c(20, 50)), "6 * 20 = 120")
  expect_refusal(kmeans_cuda(x, 3, size = c(50, 20)), "at least 50", "at most 20")
  for (size in list(30, "same", c(1, NA), c(-1, 50), c(1.5, 50), c(Inf, Inf), 1:3, list(1, 50))) {
    expect_refusal(kmeans_cuda(x, 3, size = size), "`size` must be")
  }
})

test_that("a combination that is not supported says so", {
  x <- noise(100, 2)
  expect_refusal(kmeans_cuda(x, 3, size = "equal", batch_size = 10), "`size`", "`batch_size`")
  expect_refusal(kmeans_cuda(x, 3, size = "equal", refine = TRUE), "`size`", "`refine`")
  expect_refusal(kmeans_cuda(x, 3, size = "equal", weights = 1:100), "`size`", "`weights`")
  expect_refusal(kmeans_by(list(x), 3, size = "equal", weights = 1:100), "`size`", "`weights`")
  expect_message(kmeans_cuda(x, 3, size = "equal", algorithm = "Hartigan-Wong"), "`size`")
})
