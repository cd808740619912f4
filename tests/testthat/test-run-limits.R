# The stated limits can be reached, and a job past them or past memory is refused at once.

# A sparse matrix without entries, which takes almost no memory at any size.
empty_matrix <- function(rows, columns) {
  testthat::skip_if_not_installed("Matrix")
  Matrix::sparseMatrix(integer(), integer(), x = double(), dims = c(rows, columns))
}

# Expects a lack of memory that is found before R has allocated 200 MB.
# nolint start: object_usage_linter. It does not see the helper files.
expect_out_of_memory <- function(code, ...) {
  before <- gc(reset = TRUE)["Vcells", "used"]
  expect_failure_of(code, "memory", "has only", "GB available", ...)
  testthat::expect_lt(gc()["Vcells", "max used"] - before, 200e6 / 8)
}
# nolint end

test_backends("1,048,576 columns are exact", {
  load_plain_loops()
  x <- withr::with_seed(1, matrix(sample.int(9L, 4 * 2^20, TRUE), 4))
  fit <- kmeans_cuda(x, x[1:2, ], tolerance = 1)
  expect_identical(fit$cluster, c(plain_nearest(x[1:2, ], x)$index))
  expect_identical(knn_cuda(2, x), plain_nearest(x, NULL, 2)$index)
})

test_backends("there may be more than 65,535 clusters", {
  fit <- kmeans_cuda(1:2, 2)
  fit$centers <- matrix(2 * seq_len(70000))
  expect_identical(predict(fit, c(0, 131071, 131073.5, 1e6)), c(1L, 65535L, 65537L, 70000L))
})

test_that("a fit with too many centres is refused", {
  fit <- kmeans_cuda(1:2, 2)
  fit$centers <- matrix(0L, 2^24 + 1)
  expect_refusal(predict(fit, 1), "16777217 centres", "16777216")
})

test_backends("too many rows or columns are refused by every call", {
  wide <- empty_matrix(3, 2^20 + 1)
  expect_refusal(kmeans_cuda(wide, 1), "1048577 columns", "1048576")
  expect_refusal(knn_cuda(1, wide), "1048577 columns", "1048576")
  expect_refusal(knn_cuda(1, seq_len(2^31)), "2147483648 rows", "2147483647")
  expect_refusal(neighbors_cuda(1:9, 1, seq_len(2^31)), "2147483648 rows", "2147483647")
  expect_refusal(predict(kmeans_cuda(1:2, 2), seq_len(2^31)), "2147483648 rows", "2147483647")
})

test_backends("centres that no memory holds are refused", {
  x <- empty_matrix(2e7, 1e6)
  place <- if (backend == "cuda") "GPU" else "the host"
  expect_out_of_memory(kmeans_cuda(x, 1e7), "10000000 centres of 1000000 columns", place)
  expect_out_of_memory(kmeans_path(x, c(2, 1e7)), "10000000 centres")
  expect_out_of_memory(kmeans_cuda(x, x), "As a dense matrix, `clusters`")
  expect_out_of_memory(knn_cuda(1, x, x), "As a dense matrix, `centroids`")
})

test_backends("what the system would grant, but cannot supply, is refused", {
  free <- host_free_bytes()
  skip_if(free < 2^28 || free > 2^44, "The host's free memory is unknown")
  k <- ceiling(2 * free / 12 / 1e7)
  expect_out_of_memory(neighbors_cuda(seq_len(1e7), k), "`k` =")
  k <- ceiling(2 * free / 56 / 1e6)
  expect_out_of_memory(kmeans_cuda(empty_matrix(1e6, 1e6), k, backend = "cpu"), "the host")
})

test_that("centres beyond the limit of a GPU's pool are refused", {
  local_backend("cuda")
  local_limit(1e8)
  expect_out_of_memory(kmeans_cuda(empty_matrix(1e4, 1e4), 1000), "0.5 GB", "0.1 GB", "\"cpu\"")
})
