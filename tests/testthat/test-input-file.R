# Matrices in files. Those in npy/ are NumPy's own, from tools/fixtures/write-npy.py.

numpy_values <- function(type) {
  counts <- matrix(as.double(0:14), 5, byrow = TRUE)
  bits <- 8 * as.integer(substring(type, 2))
  extremes <- switch(substring(type, 1, 1),
    b = return(1 * (counts %% 4 == 0)),
    i = c(-2^(bits - 1), 2^(bits - 1) - 1),
    u = c(0, 2^bits - 1),
    f = list(
      f2 = c(-65504, 2^-24), f4 = c(2^104 - 2^128, 2^-149), f8 = c(-.Machine$double.xmax, 2^-1074)
    )[[type]]
  )
  replace(if (startsWith(type, "f")) counts / 4 - 2 else counts, c(1, 6), extremes)
}

numpy_file <- function(name) {
  matrix_file(testthat::test_path("npy", paste0(name, ".npy")))
}

test_that("NumPy's files give their values, in every version, order and type", {
  paths <- list.files(test_path("npy"), "-[CF]-[123][.]npy$", full.names = TRUE)
  expect_length(paths, 24)
  expected <- lapply(substring(basename(paths), 1, 2), numpy_values)
  for (i in seq_along(paths)) {
    expect_identical(as.matrix(matrix_file(paths[i])), expected[[i]], label = basename(paths[i]))
  }
  expect_rows_of(as_source(matrix_file(paths), "x"), do.call(rbind, expected))
  expect_identical(as.matrix(numpy_file("vector")), matrix(as.double(0:4)))
  expect_identical(as.matrix(numpy_file("no-rows")), matrix(0, 0, 3))
})

test_that("NumPy's files that are no matrix of numbers are refused", {
  expect_refusal(numpy_file("no-columns"), "no-columns.npy", "has no columns")
  expect_refusal(numpy_file("scalar"), "0 dimensions")
  expect_refusal(numpy_file("cube"), "3 dimensions")
  expect_refusal(numpy_file("complex"), "'<c8'")
  expect_refusal(numpy_file("text"), "'<U1'")
  expect_refusal(numpy_file("records"), "named fields")
  expect_refusal(kmeans_cuda(numpy_file("no-rows"), 1), "no rows")
})

test_that("the headers of other writers are understood", {
  x <- matrix(as.double(1:6), 3, byrow = TRUE)
  for (dictionary in c(
    "{\"shape\":(3,2),\"fortran_order\":False,\"descr\":\"<f8\"}",
    "{ 'descr' : '<f8' ,\t'fortran_order' : False , 'shape' : ( 3L , 2L , ) , }   "
  )) {
    bytes <- c(npy_header(dictionary), writeBin(as.vector(t(x)), raw(), endian = "little"))
    expect_identical(as.matrix(matrix_file(local_bytes(bytes, ".bin"))), x)
  }
})

test_backends("a file gives the results of its matrix", {
  x <- small_counts(300, 11)
  holes <- replace(x, c(1207, 2100, 3001), c(NA, Inf, NaN))
  expect_reads_as(local_npy(x, "<f4"), x)
  expect_reads_as(local_npy(x, ">i2", by_column = TRUE), x)
  expect_reads_as(local_npy(holes, ">f8"), holes)
  expect_reads_as(local_npy(holes, "<f4", by_column = TRUE), holes)
  expect_reads_as(matrix_file(local_bytes(vecs_bytes(x), ".FVECS")), x)
  expect_refusal(kmeans_cuda(local_npy(x * 1000), 2, precision = "half"), "too large")
})

test_backends("files of different formats are stacked by row", {
  x <- abs(small_counts(90, 4)) + 128
  whole <- array(as.integer(x), dim(x))
  files <- matrix_file(c(
    local_bytes(vecs_bytes(whole[1:30, ], size = 1), ".bvecs"),
    local_bytes(npy_bytes(x[0, ])),
    local_bytes(vecs_bytes(whole[31, , drop = FALSE]), ".ivecs"),
    local_bytes(npy_bytes(x[32:90, ], by_column = TRUE))
  ))
  expect_identical(dim(files), c(90L, 4L))
  expect_reads_as(files, x)
  expect_output(print(files), "90 x 4 matrix in 4 files\n.*: 30 rows of uint8\n.*1 row of int32")
  holed <- local_npy(replace(x, 95, NA))
  expect_refusal(kmeans_cuda(list(x, holed), 2), "row 95 (row 5 of", basename(holed$paths))
  expect_refusal(matrix_file(c(files$paths, local_npy(t(x))$paths)), "has 90 columns", "has 4")
})

test_that("rows are right across the boundaries of reads and blocks, whether all are read or few", {
  for (shape in list(c(70001, 3), c(9000, 250), c(5, 70000))) {
    x <- matrix(seq_len(prod(shape)) / 4, shape[1])
    forms <- list(
      local_npy(x), local_npy(x, ">f4", by_column = TRUE),
      matrix_file(local_bytes(vecs_bytes(x), ".fvecs"))
    )
    fit <- kmeans_cuda(x, 2, 1, seed = 1)
    distances <- predict(fit, x, type = "distance")
    for (file in forms) {
      expect_identical(predict(fit, file, type = "distance", threads = most_threads()), distances)
      for (count in c(7, shape[1] / 2)) {
        rows <- withr::with_seed(1, sample(shape[1], count, replace = TRUE))
        expect_true(identical(source_rows(as_source(file, "x"), rows), x[rows, ]))
      }
    }
  }
})

test_that("a truncated, foreign or absurd file is named", {
  expect_refused_file <- function(bytes, ..., extension = ".npy") {
    path <- local_bytes(bytes, extension)
    expect_refusal(matrix_file(path), basename(path), ...)
  }
  good <- npy_bytes(matrix(1:6, 3))
  for (length in c(7, 9, 40, length(good) - 1)) {
    expect_refused_file(good[seq_len(length)], "is truncated")
  }
  expect_refused_file(raw(), "is empty")
  expect_refused_file(c(good, good), "more than its header")
  expect_refused_file(replace(good, 7, as.raw(4)), "version 4.0")
  expect_refused_file(replace(good, 7, as.raw(2)), "claims a header of")
  expect_refused_file(replace(good, 12, as.raw(0)), "damaged header")
  expect_refused_file(charToRaw("a,b\n1,2\n"), "is not a .npy file")
  expect_refused_file(c(charToRaw("PK\3\4"), good), ".npz")
  expect_refused_file(as.raw(c(0x1f, 0x8b, 8)), "gzip")
  claim <- function(shape, type = "<f8") {
    npy_header(sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%s)}", type, shape))
  }
  expect_refused_file(claim("2147483647, 1048576"), "is truncated")
  expect_refused_file(claim("2147483648, 1"), "more rows than the limit")
  expect_refused_file(claim("18446744073709551617, 1"), "more rows than the limit")
  expect_refused_file(claim("1, 1048577"), "more columns than the limit")
  expect_refused_file(claim("-1, 1"), "damaged header")
  expect_refused_file(claim("1, 1", "%s%n"), "'%s%n'")

  rows <- vecs_bytes(matrix(as.double(1:6), 3))
  expect_refused_file(rows[-36], "is truncated", extension = ".fvecs")
  expect_refused_file(charToRaw("a,b\n1,2\n"), "not of the format", extension = ".bvecs")
  ragged <- matrix_file(local_bytes(replace(rows, 25, as.raw(3)), ".fvecs"))
  expect_refusal(kmeans_cuda(ragged, 1), basename(ragged$paths), "different lengths")

  expect_refusal(matrix_file(file.path(tempdir(), "100%s.npy")), "100%s.npy", "cannot be read")
  expect_refusal(matrix_file(tempdir()), "cannot be read")
  for (paths in list(character(), NA_character_, "", 1)) {
    expect_refusal(matrix_file(paths), "`paths` must be")
  }
})

test_that("a named pipe is refused without waiting for a writer", {
  skip_on_os("windows")
  path <- withr::local_tempfile(fileext = ".npy")
  close(fifo(path, "w+"))
  expect_refusal(matrix_file(path), "not a regular file")
})

test_that("a file that changes, shrinks or vanishes is named", {
  x <- noise(50, 2)
  file <- local_npy(x)
  name <- basename(file$paths)
  writeBin(npy_bytes(x[-1, ]), file$paths)
  expect_refusal(kmeans_cuda(file, 2), name, "now holds 49 x 2")

  # Reading the first part of this stack is what changes the file, so that it changes in mid-run.
  during <- function(harm) {
    writeBin(npy_bytes(x), file$paths)
    source <- as_source(list(x, file), "x")
    source$parts[[1]]$object <- structure(list(rows = x, harm = harm), class = "harmful")
    or_abort(.Call(C_read_rows, source))
  }
  .S3method("[", "harmful", function(x, ...) {
    x$harm(file$paths)
    x$rows[...]
  })
  before <- .Call(C_live_blocks)
  expect_identical(during(identity), rbind(x, x))
  expect_refusal(during(unlink), name, "can no longer be read")
  expect_refusal(during(function(path) writeBin(npy_bytes(x[-1, ]), path)), name, "shorter")
  expect_refusal(during(function(path) Sys.setFileTime(path, Sys.time() - 60)), name, "has changed")
  expect_identical(.Call(C_live_blocks), before)
})

test_that("a relative path outlasts a change of folder, and a slice holds no rows", {
  x <- noise(5000, 4)
  path <- local_bytes(npy_bytes(x))
  file <- withr::with_dir(dirname(path), matrix_file(basename(path)))
  expect_identical(as.matrix(file), x)
  expect_lt(length(serialize(slice_source(as_source(file, "x"), 10, 4000), NULL)), 2000)
})

test_that("subscripts, head() and tail() read some rows of the files", {
  x <- small_counts(30, 4)
  files <- matrix_file(c(local_npy(x[1:10, ])$paths, local_npy(x[11:30, ], "<i2", TRUE)$paths))
  for (rows in list(c(30, 1, 11, 1), -(2:29), c(TRUE, FALSE), 7, 0)) {
    expect_identical(files[rows, ], x[rows, ])
    expect_identical(files[rows, 3, drop = FALSE], x[rows, 3, drop = FALSE])
  }
  expect_identical(files[, -1], x[, -1])
  expect_identical(utils::head(files), x[1:6, ])
  expect_identical(unname(utils::tail(files, 2)), x[29:30, ])
  for (rows in list(31, NA, "a", c(-1, 1))) {
    expect_refusal(files[rows, ], "`i`", "30 rows")
  }
  expect_refusal(files[1, 5], "`j`", "4 columns")
  expect_output(utils::str(files), "paths")
})

test_that("any columns can be read from a file of any layout", {
  x <- small_counts(40, 700)
  long <- small_counts(3, 40000)
  choices <- list(
    1, 700, 2:3, c(1, 3, 4, 600, 690), c(690, 3, 3, 1), -5, 1:699, c(TRUE, FALSE), integer()
  )
  for (file in list(
    local_npy(x), local_npy(x, ">f4"), local_npy(x, "<i2", TRUE), local_npy(x, "|i1"),
    matrix_file(local_bytes(vecs_bytes(x), ".fvecs"))
  )) {
    for (columns in choices) {
      expect_identical(file[, columns], x[, columns])
      expect_identical(file[c(40, 2, 3, 3, 9), columns], x[c(40, 2, 3, 3, 9), columns])
    }
    expect_rows_of(keep_columns(as_source(file, "x"), c(690L, 3L, 3L, 1L)), x[, c(690, 3, 3, 1)])
  }
  for (columns in list(40000, -7, seq(1, 40000, by = 3))) {
    expect_identical(local_npy(long)[, columns], long[, columns])
  }
  ragged <- matrix_file(local_bytes(replace(vecs_bytes(x), 2805, as.raw(3)), ".fvecs"))
  for (column in c(1, 2, 700)) {
    expect_refusal(ragged[, column], "different lengths")
  }
})

test_that("a subscript reads and allocates only what it asks for", {
  x <- noise(2000, 1000)
  # Linux counts the bytes that a process has read. Elsewhere only the memory is checked.
  bytes_read <- function() {
    if (file.exists("/proc/self/io")) as.double(read.dcf("/proc/self/io", "rchar")) else 0
  }
  for (by_column in c(FALSE, TRUE)) {
    file <- local_npy(x, by_column = by_column)
    for (part in list(function(m) m[, 1], function(m) m[, c(900, 2)], function(m) m[7:9, ])) {
      expect_identical(part(file), part(x))
      cells <- gc(reset = TRUE)["Vcells", "used"]
      bytes <- bytes_read()
      part(file)
      expect_lt(bytes_read() - bytes, 8 * length(x) / 50)
      expect_lt(gc()["Vcells", "max used"] - cells, length(x) / 20)
    }
  }
  files <- matrix_file(c(local_npy(x[1:5, ])$paths, file$paths, local_npy(x[1:5, ])$paths))
  unlink(files$paths[-2])
  expect_identical(files[c(2005, 6), 3], x[c(2000, 1), 3])
})

test_that("a path that R cannot use is an error of the package's", {
  expect_refusal(matrix_file(strrep("a/", 5000)), "a/a/")
  expect_refusal(matrix_file(`Encoding<-`("caf\xe9.npy", "bytes")), "caf", "Rename the file")
  expect_refusal(matrix_file("caf\xe9.npy"), "caf")
  expect_refusal(matrix_file("caf\xe9/rows.npy"), "rows.npy")
})
