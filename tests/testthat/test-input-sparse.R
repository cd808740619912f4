# The CPU keeps a sparse matrix compressed, and its results are those of the same matrix dense.

skip_if_not_installed("Matrix")
withr::local_options(cudakmeans.backend = "cpu")

# A dense matrix with `each` non-zeros in a row, half of them in the columns of the row's group.
thin <- function(rows, columns, each, values = stats::rnorm, seed = 1) {
  withr::with_seed(seed, {
    x <- matrix(0, rows, columns)
    for (i in seq_len(rows)) {
      own <- seq_len(columns) %% 5 == i %% 5
      x[i, sample.int(columns, each, prob = 1 + 3 * own)] <- values(each)
    }
    x
  })
}

ones <- function(n) rep(1, n)

# Cells in `stored` are entries even if they are zero.
compressed <- function(x, stored = is.na(x) | x != 0) {
  Matrix::sparseMatrix(row(x)[stored], col(x)[stored], x = x[stored], dims = dim(x))
}

# nolint start: object_usage_linter.
expect_as_dense <- function(x, ..., sparse = compressed(x)) {
  fit <- function(x) kmeans_quietly(x, ..., seed = 1, iter.max = 8, average_distance = TRUE)
  expected <- fit(x)
  testthat::expect_identical(on_each_kernel(function() fit(sparse)), expected)
  invisible(expected)
}

expect_nearest <- function(x, centres) {
  fit <- kmeans_cuda(centres, centres, tolerance = 1)
  expected <- reference_nearest(x, centres)$label
  testthat::expect_identical(on_each_kernel(function() predict(fit, compressed(x))), expected)
}
# nolint end

test_that("sparse rows take memory for their entries alone", {
  x <- compressed(thin(4000, 1000, 5))
  kmeans_cuda(x, 2, seed = 1)
  expect_lt(last_profile()$backend_bytes, prod(dim(x)))
})

test_that("every start, metric and weighting gives the dense result", {
  x <- thin(400, 150, 6)
  for (metric in c("L2", "cos")) {
    for (weights in list(NULL, rep_len(c(0, 1, 2.5, 1e-3), 400))) {
      for (init in c("k-means++", "afkmc2", "random")) {
        expect_as_dense(x, 35, metric = metric, weights = weights, init = init, nstart = 2)
      }
      expect_as_dense(x, x[1:7, ], metric = metric, weights = weights)
      expect_as_dense(x, 6, metric = metric, weights = weights, refine = TRUE)
    }
    for (precision in c("single", "half")) {
      expect_as_dense(replace(x, 1:2, c(1e-9, -1e-60)), 9, metric = metric, precision = precision)
    }
  }
  expect_exact_fit(kmeans_cuda(compressed(x), 5, tolerance = 0, seed = 1), x)
})

test_that("shapes around a tile, a panel and a strip give the dense result", {
  for (columns in c(7, 1024, 1025, 2500)) {
    x <- thin(70, columns, ceiling(columns / 10))
    for (k in c(1, 16, 33)) {
      expect_as_dense(x, k)
    }
  }
  expect_as_dense(thin(1, 40, 2), 1)
  expect_as_dense(matrix(0, 5, 20), 1)
})

test_that("threads and several blocks change nothing", {
  x <- thin(12000, 100, 8)
  expected <- kmeans_quietly(x, 40, seed = 1, iter.max = 3)
  for (threads in 1:2) {
    fit <- kmeans_quietly(compressed(x), 40, seed = 1, iter.max = 3, threads = threads)
    expect_identical(fit, expected)
  }
})

test_that("empty and full rows, stored zeros, empty clusters and forced bounds are handled", {
  x <- thin(300, 80, 3)
  x[c(1, 17, 300), ] <- 0
  x[5, ] <- 1:80
  x[, c(1, 80)] <- 0
  expect_as_dense(x, 12, sparse = compressed(x, x != 0 | col(x) == 1))
  expect_as_dense(x, rbind(x[2:4, ], 1e3, -1e3))
  withr::local_options(cudakmeans.force_bounds = TRUE)
  expect_as_dense(x, 40, yinyang_t = 0.5)
})

test_that("ties go to the lowest centre, and near-ties as the reference distance has them", {
  x <- thin(300, 400, 3, ones)
  expect_nearest(x, unique(x)[1:50, ])
  for (metric in c("L2", "cos")) {
    expect_as_dense(x, 40, metric = metric)
  }
  # Each centre has the same cells in another order, so only the order of rounding tells them apart.
  for (filled in c(12, 300)) {
    cells <- noise(filled, 1)
    centres <- withr::with_seed(1, t(replicate(40, c(sample(cells), numeric(400 - filled)))))
    centres <- centres[, 400:1]
    x <- cbind(30 * thin(300, 100, 2), matrix(0, 300, 300))
    expect_gt(length(unique(reference_nearest(x, centres)$label)), 1)
    expect_nearest(x, centres)
  }
})

test_that("offsets, outliers and extreme sizes give the dense result", {
  x <- thin(250, 60, 4)
  hard <- list(
    cbind(x, 1e6), cbind(1e9, x), cbind(x, 1e8 * (1:250 %% 2)), replace(x, 700, 1e37),
    x * 1e200, x * 1e-200, x * 1e-310, sweep(x, 2, 10^seq(-150, 140, length.out = 60), "*")
  )
  for (x in hard) {
    expect_as_dense(x, 20)
    expect_as_dense(x, 20, metric = "cos")
  }
})

test_that("omitted rows and predictions are those of the dense matrix", {
  x <- thin(300, 90, 5)
  x[cbind(c(1, 2, 150, 300), c(3, 90, 1, 44))] <- c(NA, Inf, NaN, NA)
  for (metric in c("L2", "cos")) {
    fit <- expect_as_dense(x, 20, na = "omit", metric = metric)
    for (type in c("cluster", "distance")) {
      expect_identical(
        predict(fit, compressed(x), type, na = "omit"), predict(fit, x, type, na = "omit")
      )
    }
  }
})

test_that("a stack of sparse matrices and columns matched by name are read in place", {
  x <- thin(200, 50, 3)
  parts <- lapply(list(1:90, 91, 92:200), function(rows) compressed(x[rows, , drop = FALSE]))
  expect_as_dense(x, 8, sparse = parts)
  x[91, 2] <- NA
  parts[[2]] <- compressed(x[91, , drop = FALSE])
  expect_as_dense(x, 8, na = "omit", sparse = parts)
  x <- x[-91, ]
  sparse <- compressed(x)
  colnames(x) <- colnames(sparse) <- paste0("v", 1:50)
  fit <- kmeans_cuda(x, 8, seed = 1)
  expect_identical(predict(fit, sparse[, 50:1], "distance"), predict(fit, x, "distance"))
})

test_that("data errors in sparse rows are named", {
  x <- thin(60, 40, 2)
  expect_refusal(kmeans_cuda(compressed(replace(x, 67, NA)), 3), "NA, NaN or Inf", "row 7")
  expect_refusal(kmeans_cuda(compressed(replace(x, 67, 1e6)), 3, precision = "half"), "too large")
  expect_refusal(kmeans_cuda(compressed(x[rep(1:3, 20), ]), 4), "only 3 distinct rows")
  x[9, ] <- 0
  expect_refusal(kmeans_cuda(compressed(x), 3, metric = "cos"), "row 9")
})
