# The matrices of other packages, and slices of every kind of input.

counts <- small_counts(120, 6)
dimnames(counts) <- list(paste0("r", 1:120), letters[1:6])
holes <- replace(counts, c(247, 367, 121, 720), NA)

slice_bytes <- function(x, rows) {
  length(serialize(slice_source(as_source(x, "x"), 1, rows), NULL))
}

local_big_file <- function(x, type = "double", ..., env = parent.frame()) {
  withr::local_options(bigmemory.typecast.warning = FALSE)
  bigmemory::as.big.matrix(x, type,
    backingfile = "rows.bin", descriptorfile = "rows.desc",
    backingpath = withr::local_tempdir(.local_envir = env), ...
  )
}

test_that("matrices, data frames and arrays give any of their rows", {
  expect_rows_of(as_source(list(holes, as.data.frame(counts), counts > 0), "x"), rbind(
    holes, counts, counts > 0
  ))
  expect_selects_columns(counts, as.data.frame)
  expect_selects_columns(counts, gpu_array)
  expect_identical(source_rows(as_source(iris[1:4], "x"), c(9, 2)), iris_rows()[c(9, 2), ])
  expect_identical(source_rows(as_source(iris[1:4], "x"), integer()), iris_rows()[0, ])
  expect_lt(slice_bytes(matrix(1:50000, 10000), 1000), 4 * 5000 + 1000)
  skip_if_not_installed("bit64")
  long <- data.frame(id = bit64::as.integer64(2^40 + 1:30), x = 1:30)
  expect_rows_of(as_source(long, "x"), cbind(2^40 + 1:30, 1:30))
})

test_arrays("an array is read in blocks to find a data error or to count its rows", {
  x <- cbind(rep_len(1:3000, 70000), 1)
  expect_refusal(kmeans_cuda(list(x, gpu_array(replace(x, 139000, NA))), 2), "row 139000 ")
  expect_refusal(kmeans_cuda(gpu_array(x), 70001), "only 3000 distinct")
  holed <- replace(x, c(2, 66000), NA)
  fit <- kmeans_cuda(x, 3, 1, seed = 1)
  distances <- function(rows) predict(fit, rows, type = "distance", na = "omit")
  expect_identical(distances(gpu_array(holed)), distances(holed))
})

test_backends("a data.table gives the results of its matrix", {
  skip_if_not_installed("data.table")
  expect_reads_as(data.table::as.data.table(holes), `rownames<-`(holes, NULL))
})

test_backends("a sparse matrix gives the results of its dense form", {
  skip_if_not_installed("Matrix")
  sparse <- function(x) Matrix::Matrix(x, sparse = TRUE)
  expect_reads_as(sparse(counts), counts)
  expect_reads_as(sparse(holes), holes)
  expect_selects_columns(counts, sparse)
  expect_identical(kmeans_cuda(counts, sparse(counts[1:3, ])), kmeans_cuda(counts, counts[1:3, ]))
  expect_refusal(kmeans_cuda(sparse(counts * 1000), 2, precision = "half"), "too large")
})

test_that("Matrix's other classes give their values", {
  skip_if_not_installed("Matrix")
  sparse <- Matrix::Matrix(counts, sparse = TRUE)
  square <- Matrix::crossprod(sparse)
  for (x in list(
    methods::as(sparse, "TsparseMatrix"), methods::as(sparse, "RsparseMatrix"), sparse > 0,
    methods::as(sparse, "nMatrix"), square, Matrix::triu(square), Matrix::Diagonal(9),
    methods::as(c(2L, 1L, 3L, 1L, 2L), "indMatrix"), methods::as(square, "denseMatrix"),
    Matrix::Matrix(holes, sparse = FALSE), Matrix::Matrix(holes > 0, sparse = FALSE)
  )) {
    expect_rows_of(as_source(x, "x"), 1 * as.matrix(x))
  }
  expect_true(source_is_sparse(slice_source(as_source(list(sparse, sparse > 0), "x"), 100, 50)))
  expect_false(source_is_sparse(as_source(list(sparse, counts), "x")))
  sparse@i[5] <- 5000L
  expect_refusal(kmeans_cuda(sparse, 2), "`samples` is damaged")
})

test_that("a sparse matrix is right across blocks", {
  skip_if_not_installed("Matrix")
  local_backend("cpu")
  x <- withr::with_seed(1, Matrix::rsparsematrix(70000, 40, 0.02))
  x[c(66000, 5), 7] <- NA
  dense <- as.matrix(x)
  expect_identical(
    kmeans_cuda(x, 3, 1, seed = 1, na = "omit"), kmeans_cuda(dense, 3, 1, seed = 1, na = "omit")
  )
  expect_refusal(kmeans_cuda(x[-5, ], 3), "row 65999, column 7")
  distinct <- nrow(unique(dense[6:5000, ]))
  expect_refusal(kmeans_cuda(x[6:5000, ], 5000), paste("only", distinct, "distinct"))
})

test_backends("float32 gives the results of its values", {
  skip_if_not_installed("float")
  expect_reads_as(float::fl(counts), counts)
  thirds <- float::fl(holes / 3)
  expect_reads_as(thirds, float::dbl(thirds))
  expect_selects_columns(counts, float::fl)
  expect_identical(kmeans_cuda(float::fl(1:9), 2, seed = 1), kmeans_cuda(1:9, 2, seed = 1))
})

test_backends("a big.matrix of any type gives the results of its values", {
  skip_if_not_installed("bigmemory")
  withr::local_options(bigmemory.typecast.warning = FALSE)
  for (type in c("double", "float", "integer", "short", "char")) {
    expect_rows_of(as_source(bigmemory::as.big.matrix(holes, type), "x"), holes)
    backed <- local_big_file(holes, type)
    backed[9, 2] <- NA
    expect_identical(
      kmeans_cuda(backed, 3, seed = 1, na = "omit"),
      kmeans_cuda(replace(holes, 129, NA), 3, seed = 1, na = "omit")
    )
    expect_false(is.null(as_source(backed, "x")$parts[[1]]$file))
  }
  bytes <- abs(counts) + 128
  raws <- array(as.raw(bytes), dim(bytes), dimnames(bytes))
  expect_reads_as(bigmemory::as.big.matrix(raws, "raw"), bytes)
  expect_reads_as(local_big_file(raws, "raw"), bytes)
})

test_that("a big.matrix may be a window, have separate columns or have lost its file", {
  skip_if_not_installed("bigmemory")
  backed <- local_big_file(counts)
  expect_reads_as(bigmemory::sub.big.matrix(backed, 11, 90, 2, 5), counts[11:90, 2:5])
  expect_rows_of(as_source(local_big_file(counts, separated = TRUE), "x"), counts)
  expect_selects_columns(counts, function(x) backed)
  expect_selects_columns(counts, bigmemory::as.big.matrix)
  expect_lt(slice_bytes(backed, 100), 2000)

  saved <- unserialize(serialize(backed, NULL))
  expect_refusal(kmeans_cuda(saved, 2), "`samples`", "attach.big.matrix")
  expect_refusal(kmeans_cuda(list(counts, saved), 2), "`samples[[2]]`")
  expect_refusal(predict(kmeans_cuda(counts, 2), saved), "`newdata`")

  skip_on_os("windows")
  path <- as_source(backed, "x")$parts[[1]]$file$path
  unlink(path)
  expect_rows_of(as_source(backed, "x"), counts)
  writeBin(double(length(counts)), path)
  expect_rows_of(as_source(backed, "x"), counts)
})

test_backends("a DelayedMatrix gives the results of its values", {
  skip_if_not_installed("DelayedArray")
  delayed <- DelayedArray::DelayedArray
  expect_reads_as(delayed(holes) * 2, holes * 2)
  expect_selects_columns(counts, delayed)
  expect_rows_of(as_source(delayed(counts) > 0, "x"), 1 * (counts > 0))
  expect_lt(slice_bytes(delayed(noise(5000, 4)), 10), 2000)
  sparse <- as_source(delayed(Matrix::Matrix(counts, sparse = TRUE)), "x")
  expect_rows_of(sparse, counts)
  expect_true(source_is_sparse(slice_source(sparse, 0, 10)))
  expect_refusal(kmeans_cuda(delayed(iris3), 2), "3 dimensions")
  expect_refusal(kmeans_cuda(delayed(matrix("a")), 1), "character values")
})

test_backends("an HDF5 matrix is read from its file, and its failure is an error", {
  skip_if_not_installed("HDF5Array")
  path <- withr::local_tempfile(fileext = ".h5")
  stored <- HDF5Array::writeHDF5Array(unname(counts), path, "rows", chunkdim = c(50, 4))
  expect_reads_as(stored, unname(counts))
  expect_s4_class(slice_source(as_source(stored, "x"), 5, 50)$parts[[1]]$object, "DelayedMatrix")
  before <- .Call(C_live_blocks)
  source <- as_source(list(stored), "samples")
  unlink(path)
  expect_refusal(kmeans_cuda(stored, 2), "Rows of `samples` could not be read", basename(path))
  expect_refusal(handle_na(source, "omit"), "`samples[[1]]` could not be read", basename(path))
  expect_identical(.Call(C_live_blocks), before)
})

test_backends("an error in the middle of a DelayedMatrix comes after the clean-up", {
  skip_if_not_installed("DelayedArray")
  fussy <- function(cells) if (length(cells) > 6) stop("100%s ", strrep("\u00e9", 900)) else cells
  seed <- methods::new("DelayedUnaryIsoOpStack", seed = counts, OPS = list(fussy))
  x <- DelayedArray::DelayedArray(seed)
  before <- .Call(C_live_blocks)
  error <- expect_refusal(kmeans_cuda(x, 2), "Rows of `samples` could not be read", "100%s")
  expect_true(validEnc(conditionMessage(error)))
  expect_identical(.Call(C_live_blocks), before)
})

test_that("slices are read in a process that has loaded none of their packages", {
  skip_on_cran()
  skip_if_not_installed("bigmemory")
  skip_if_not_installed("HDF5Array")
  x <- unname(counts)
  forms <- list(
    gpu_array(x), Matrix::Matrix(x, sparse = TRUE), local_npy(x), local_big_file(x),
    bigmemory::as.big.matrix(x),
    HDF5Array::writeHDF5Array(x, withr::local_tempfile(fileext = ".h5"), "rows") + 1
  )
  path <- withr::local_tempfile()
  saveRDS(slice_source(as_source(forms, "x"), 100, 600), path)
  start_r(bquote(saveRDS(cudakmeans:::source_rows(readRDS(.(path)), 1:600), .(path))))
  expect_identical(readRDS(path), rbind(x, x, x, x, x, x + 1)[101:700, ])
})
