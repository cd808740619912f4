# `precision` rounds the rows, and the result is then that of the rounded doubles.

test_backends("a narrow fit is that of the rounded rows", {
  withr::local_options(cudakmeans.force_bounds = TRUE)
  for (precision in c("single", "half")) {
    for (columns in c(3, 40, 300)) {
      x <- blobs(700, columns, 6)
      x[1:3] <- c(1e-6, 0, 6e4)
      for (metric in c("L2", "cos")) {
        fit <- function(x, ...) kmeans_quietly(x, 70, metric = metric, seed = 1, iter.max = 3, ...)
        expect_identical(fit(x, precision = precision), fit(rounded_to(x, precision)))
      }
    }
    x <- blobs(500, 12, 5) + 3e4 * (seq_len(500) %% 2)
    fit <- kmeans_cuda(x, 40, weights = rep(1:4, 125), seed = 1, precision = precision)
    expect_identical(fit$cluster, reference_nearest(rounded_to(x, precision), fit$centers)$label)
    resident <- kmeans_cuda(gpu_array(x), 40, weights = rep(1:4, 125), seed = 1,
      precision = precision
    )
    expect_identical(resident, fit)
  }
})

test_backends("narrow neighbours are those of the rounded rows", {
  for (precision in c("single", "half")) {
    for (columns in c(3, 40)) {
      x <- blobs(2200, columns, 6)[c(1:2200, rep(1, 450)), ]
      for (metric in c("L2", "cos")) {
        nn <- neighbors_cuda(x, 4, metric = metric, precision = precision)
        rows <- spread_rows(nrow(x), 40)
        expected <- reference_neighbours(rounded_to(x, precision), 4, NULL, metric, rows)
        expect_same_neighbours(lapply(nn[1:2], function(all) all[rows, ]), expected)
      }
    }
  }
})

test_backends("a narrow copy of the rows takes less memory", {
  x <- noise(20000, 64)
  file <- local_npy(x)
  bytes <- vapply(c("double", "single", "half"), function(precision) {
    kmeans_cuda(file, x[1:2, ], tolerance = 1, precision = precision)
    last_profile()$backend_bytes
  }, 0)
  expect_equal(unname(bytes[1] - bytes[2:3]) / length(x), c(4, 6), tolerance = 0.02)
})

test_backends("what a narrow type cannot hold is an error that says where", {
  x <- iris_rows()
  x[7, 2] <- 65520
  expect_refusal(kmeans_cuda(x, 3, precision = "half"), "too large", "row 7", "Sepal.Width")
  expect_refusal(kmeans_cuda(x * 1e36, 3, precision = "single"), "too large", "row 7")
  expect_refusal(neighbors_cuda(iris_rows(), 3, x, precision = "half"), "`query`", "row 7")
  x[7, 2] <- NA
  expect_refusal(kmeans_cuda(x, 3, precision = "half"), "NA, NaN or Inf", "row 7")
  expect_refusal(kmeans_cuda(1 + 1:9 * 1e-5, 2, precision = "half"), "only 1 distinct row")
  expect_refusal(kmeans_cuda(rbind(1:2, 1e-9), 1, metric = "cos", precision = "half"), "row 2")
  expect_refusal(kmeans_cuda(1:9, c(1, 1e200), precision = "single"), "too large")
})
