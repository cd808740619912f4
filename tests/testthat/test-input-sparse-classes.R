# Sparse rows stay sparse, whatever class holds them and whatever they are stacked with.

skip_if_not_installed("Matrix")

sparse <- withr::with_seed(1, Matrix::rsparsematrix(3000, 1000, 0.004))
dense <- as.matrix(sparse)

# Expects the fit of `expected`, a dgCMatrix, from about as much memory. Dense rows would take more
# than ten times as much.
# nolint start: object_usage_linter. It does not see the helper files.
expect_held_sparse <- function(samples, expected = sparse, ...) {
  fit <- function(x) kmeans_cuda(x, 3, 0.2, seed = 1, ...)
  result <- fit(expected)
  bytes <- last_profile()$backend_bytes
  testthat::expect_identical(fit(samples), result)
  testthat::expect_lt(last_profile()$backend_bytes, 1.1 * bytes)
  testthat::expect_true(source_is_sparse(as_source(samples, "samples")))
}
# nolint end

test_backends("dense rows beside sparse ones are held as sparse", {
  expect_held_sparse(list(sparse, matrix(0, 1, 1000)), rbind(sparse, 0))
  few <- dense[1:40, ]
  for (part in list(few, local_npy(few), Matrix::Matrix(few, sparse = FALSE))) {
    expect_held_sparse(list(part, sparse[-(1:40), ]))
  }
  expect_held_sparse(list(sparse, few != 0, few + 1), rbind(sparse, few != 0, few + 1))
  holed <- replace(few, c(2, 45), c(NA, Inf))
  expect_held_sparse(list(sparse, holed), rbind(sparse, holed), na = "omit", metric = "cos")
  expect_refusal(kmeans_cuda(list(sparse, holed), 3), "row 3002 (row 2 of `samples[[2]]`)")
})

test_that("dense rows are converted only if the whole is then sparse enough", {
  held <- function(...) {
    parts <- hold_sparse(as_source(list(...), "x"), compress_dense = TRUE)$parts
    vapply(parts, function(part) !is.null(part$sparse), NA)
  }
  expect_true(all(held(sparse[1:10, ], dense)))
  expect_identical(held(sparse, dense[1:5, ], dense + 1), c(TRUE, FALSE, FALSE))
  expect_identical(held(dense[1:5, ], dense[1:5, ]), c(FALSE, FALSE))
  nearly_symmetric <- matrix(c(0, 1, 1 + 2^-52, 0), 2)
  x <- as_source(list(sparse[1:50, 1:2], nearly_symmetric), "x")
  expect_identical(source_rows(hold_sparse(x, TRUE), 51:52), nearly_symmetric)
})

test_backends("a sparse DelayedMatrix is held as sparse", {
  skip_if_not_installed("DelayedArray")
  delayed <- DelayedArray::DelayedArray(sparse)
  expect_held_sparse(delayed)
  if (methods::isClass("SparseArraySeed", where = asNamespace("DelayedArray"))) {
    expect_held_sparse(methods::as(sparse, "SparseArraySeed"))
  }
  expect_held_sparse(DelayedArray::t(DelayedArray::DelayedArray(Matrix::t(sparse))))
  expect_held_sparse(log1p(abs(delayed) * 2), log1p(abs(sparse) * 2))
  expect_held_sparse(delayed != 0, sparse != 0)
  expect_held_sparse(list(delayed[1:2990, ], dense[2991:3000, ]))
  expect_identical(neighbors_cuda(delayed[1:99, ], 2), neighbors_cuda(dense[1:99, ], 2))
  holed <- sparse
  holed[2999, 7] <- NA
  expect_refusal(kmeans_cuda(DelayedArray::DelayedArray(holed) * 2, 3), "row 2999, column 7.")
  counts <- `colnames<-`(small_counts(120, 6), letters[1:6])
  expect_selects_columns(counts, function(x) {
    DelayedArray::DelayedArray(Matrix::Matrix(x / 2, sparse = TRUE)) * 2
  })
})

test_that("a sparse DelayedMatrix in a file is held as sparse, if memory allows", {
  skip_if_not_installed("HDF5Array")
  local_backend("cpu")
  path <- withr::local_tempfile(fileext = ".h5")
  stored <- HDF5Array::writeHDF5Array(sparse[1:600, ], path, "rows", as.sparse = TRUE)
  expect_held_sparse(stored, sparse[1:600, ])
  part <- as_source(stored, "x")$parts[[1]]
  expect_length(compressed_parts(part, Inf), 1)
  # The same first block, but in a matrix so long that no memory would hold the rest.
  part$object <- DelayedArray::rbind(stored, stored, stored, stored)
  part$rows <- 1e15
  expect_null(compressed_parts(part, Inf))
})

test_backends("the sparse classes of spam, SparseM and slam are held as sparse", {
  stand_in <- function(class, ...) {
    slots <- vapply(list(...), function(slot) "numeric", "")
    where <- new.env()
    make <- methods::setClass(class, slots = slots, where = where, package = ".GlobalEnv")
    on.exit(methods::removeClass(class, where))
    make(...)
  }
  rows <- methods::as(sparse, "RsparseMatrix")
  cells <- Matrix::summary(sparse)
  size <- dim(sparse)
  triplets <- structure(
    list(i = cells$i, j = cells$j, v = cells$x, nrow = size[1], ncol = size[2], dimnames = NULL),
    class = c("DocumentTermMatrix", "simple_triplet_matrix")
  )
  for (x in list(
    stand_in("spam",
      entries = rows@x, colindices = rows@j + 1L, rowpointers = rows@p + 1L, dimension = size
    ),
    stand_in("matrix.csr", ra = rows@x, ja = rows@j + 1L, ia = rows@p + 1L, dimension = size),
    stand_in("matrix.csc", ra = sparse@x, ja = sparse@i + 1L, ia = sparse@p + 1L, dimension = size),
    stand_in("matrix.coo", ra = cells$x, ja = cells$j, ia = cells$i, dimension = size),
    triplets, list(triplets)
  )) {
    expect_held_sparse(x)
  }
  triplets$nrow <- 5L
  expect_refusal(kmeans_cuda(triplets, 3), "`samples` could not be read")
})

test_backends("distinct sparse rows are counted from their entries", {
  rows <- rbind(c(1, 0, 2), c(2, 0, 4), c(0, 1, 2), c(1, 1e-9, 2))
  wide <- function(x) cbind(Matrix::Matrix(x, sparse = TRUE), Matrix::Matrix(0, nrow(x), 9))
  both <- list(wide(rows), cbind(rows, matrix(0, 4, 9)), cbind(rows + 1, matrix(1, 4, 9)))
  expect_refusal(kmeans_cuda(both, 13), "only 8 distinct rows")
  expect_refusal(kmeans_cuda(wide(rows), 5, precision = "half"), "only 3 distinct rows")
  expect_refusal(kmeans_cuda(wide(rows), 5, metric = "cos"), "only 3 distinct directions")
  expect_refusal(kmeans_cuda(wide(rows), 5, weights = c(0, 0, 1, 1)), "only 2 distinct rows")

  # Each block that is read checks once for an interrupt. As dense blocks, these rows are 480.
  local_backend("cpu")
  x <- Matrix::sparseMatrix(1:20000, rep(1:4, 5000), x = 1, dims = c(20000, 50000))
  polls <- function(k) with_failpoint("poll", 0L, 0L, kmeans_cuda(x, k, 1, "random", seed = 1))
  refused <- polls(5)
  expect_match(conditionMessage(refused$value), "only 4 distinct rows")
  expect_lt(refused$seen, polls(4)$seen + 50)
})

test_that("workers get their share of mixed rows as sparse, also when rows are left out", {
  skip_on_cran()
  local_backend("cpu")
  cluster <- local_cluster(2)
  mixed <- list(sparse[1:300, ], replace(dense[301:310, ], 2, NA), sparse[311:600, ])
  for (call in list(
    function(...) kmeans_cuda(mixed, 3, seed = 1, metric = "cos", na = "omit", ...),
    function(...) neighbors_cuda(mixed, 2, mixed[2:3], "cos", na = "omit", ...)
  )) {
    expect_identical(call(workers = cluster), call())
  }
  source <- prepare_source(as_source(mixed, "x"), "omit", "L2", "double", on_cpu = TRUE)
  expect_true(all(vapply(slice_source(source, 290, 30)$parts, is_sparse_part, NA)))
})
