# Writes matrix files, and compares any form of input with the plain matrix of its values.

npy_header <- function(dictionary) {
  text <- charToRaw(paste0(dictionary, "\n"))
  size <- writeBin(length(text), raw(), size = 2, endian = "little")
  c(as.raw(0x93), charToRaw("NUMPY"), as.raw(1:0), size, text)
}

local_bytes <- function(bytes, extension = ".npy", env = parent.frame()) {
  path <- withr::local_tempfile(fileext = extension, .local_envir = env)
  writeBin(bytes, path)
  path
}

# `type` is as NumPy writes it, such as "<f4".
npy_bytes <- function(x, type = "<f8", by_column = FALSE) {
  cells <- as.vector(if (by_column) x else t(x), if (grepl("f", type)) "double" else "integer")
  c(
    npy_header(sprintf(
      "{'descr': '%s', 'fortran_order': %s, 'shape': (%d, %d), }",
      type, if (by_column) "True" else "False", nrow(x), ncol(x)
    )),
    writeBin(cells, raw(),
      size = as.integer(substring(type, 3)), endian = if (startsWith(type, ">")) "big" else "little"
    )
  )
}

local_npy <- function(x, ..., env = parent.frame()) {
  matrix_file(local_bytes(npy_bytes(x, ...), env = env))
}

vecs_bytes <- function(x, size = 4) {
  cells <- matrix(writeBin(as.vector(t(x)), raw(), size = size, endian = "little"), ncol = nrow(x))
  as.vector(rbind(matrix(writeBin(ncol(x), raw(), endian = "little"), 4, nrow(x)), cells))
}

# Whole numbers from -100 to 100, half of them zeros, which every type holds exactly.
small_counts <- function(rows, columns, seed = 1) {
  cells <- withr::with_seed(seed, sample(c(-100:100, double(200)), rows * columns, replace = TRUE))
  matrix(cells, rows, columns)
}

# Reads the rows in use through the native block reader.
rows_through_reader <- function(source) {
  .Call(C_read_rows, source)
}

# `x` has the values and names of `samples`, and may have NA.
expect_reads_as <- function(samples, x) {
  storage.mode(x) <- "double"
  same <- function(f) testthat::expect_identical(f(samples), f(x))
  fit <- kmeans_cuda(x, 3, seed = 1, na = "omit")
  same(function(rows) kmeans_cuda(rows, 3, seed = 1, na = "omit"))
  same(function(rows) kmeans_cuda(list(x, rows, rows), 3, seed = 1, na = "omit"))
  same(function(rows) kmeans_cuda(rows, 3, seed = 1, na = "omit", precision = "half"))
  same(function(rows) predict(fit, rows, type = "distance", na = "omit"))
  refusal <- function(code, text) testthat::expect_error(code, text, class = "cudakmeans_error")
  if (anyNA(x)) {
    same(function(rows) refusal(kmeans_cuda(rows, 3), "NA, NaN or Inf")[c("row", "column")])
  } else {
    same(function(rows) neighbors_cuda(rows, 2, query = rows, precision = "single"))
    same(function(rows) conditionMessage(refusal(kmeans_cuda(rows, nrow(x) + 1), "distinct")))
  }
  expect_rows_of(as_source(samples, "samples"), x)
}

# Any rows of a source, and any slice of it, have the values that they have in `x`.
expect_rows_of <- function(source, x) {
  values <- function(cells) unname(replace(cells, is.na(cells), NA))
  n <- nrow(x)
  chosen <- withr::with_seed(1, c(n, sample(n, 20, replace = TRUE), 1, 2, 2, 3))
  testthat::expect_identical(values(source_rows(source, chosen)), values(x[chosen, , drop = FALSE]))
  for (kept in list(NULL, sort(as.integer(chosen)) - 1L)) {
    source$kept <- kept
    in_use <- if (is.null(kept)) seq_len(n) else kept + 1L
    count <- length(in_use) - 3
    slice <- unserialize(serialize(slice_source(source, 2, count), NULL))
    testthat::expect_identical(
      values(rows_through_reader(slice)), values(x[in_use[2 + seq_len(count)], , drop = FALSE])
    )
  }
}

# Further rows are matched by name, whatever holds them.
expect_selects_columns <- function(x, convert) {
  fit <- kmeans_cuda(x[, c(5, 2, 3)], 3, seed = 1)
  testthat::expect_identical(predict(fit, convert(x)), fit$cluster)
  source <- as_source(convert(x), "x", choose_columns = function(names, count) c(5L, 2L, 3L))
  expect_rows_of(source, x[, c(5, 2, 3)])
}
