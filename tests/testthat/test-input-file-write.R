# write_matrix_file(), and the formats that start with two counts.

x <- small_counts(60, 3)
colnames(x) <- c("a", "l\u00e4nge, \"b\"\n", "")

blocks_of <- function(...) {
  blocks <- list(...)
  function() {
    block <- if (length(blocks) > 0L) blocks[[1L]]
    blocks <<- blocks[-1L]
    if (is.function(block)) block() else block
  }
}

test_that("a written file has the bytes that docs/formats.md gives", {
  path <- withr::local_tempfile(fileext = ".npy")
  expect_invisible(write_matrix_file(cbind(u = 1:2, vw = 3:4), path))
  header <- "{'descr': '<f8', 'fortran_order': False, 'shape': (2, 2)} # column names: 5"
  expect_identical(readBin(path, "raw", 1000), c(
    npy_header(formatC(header, width = -117)), writeBin(c(1, 3, 2, 4), raw(), endian = "little"),
    as.raw(c(0x75, 0, 0x76, 0x77, 0))
  ))
})

test_backends("a written file is read with its values and column names", {
  path <- withr::local_tempfile(fileext = ".npy")
  file <- write_matrix_file(x, path)
  expect_identical(file, matrix_file(path))
  expect_identical(as.matrix(file), x)
  expect_identical(colnames(file), colnames(x))
  expect_identical(file[3:2, "a", drop = FALSE], x[3:2, "a", drop = FALSE])
  expect_reads_as(file, x)
  wide <- `colnames<-`(small_counts(60, 6), letters[1:6])
  expect_selects_columns(wide, function(rows) write_matrix_file(rows, path))
})

test_that("any input can be written, also over the file that it is read from", {
  path <- withr::local_tempfile(fileext = ".npy")
  written <- function(rows) as.matrix(write_matrix_file(rows, path))
  expect_identical(written(iris[1:4]), `rownames<-`(as.matrix(iris[1:4]), NULL))
  expect_identical(written(c(1, NA, Inf)), cbind(c(1, NA, Inf)))
  expect_identical(written(x[0, ]), x[0, ])
  expect_identical(written(gpu_array(x)), x)
  expect_identical(written(list(matrix_file(path), x)), rbind(x, x))
  long <- small_counts(2^18 + 1, 4)
  expect_identical(written(long), long)
  expect_identical(written(blocks_of(unname(x), x[0, ], x)), rbind(x, x))
})

test_that("a failure leaves no partial file, and an existing one untouched", {
  folder <- withr::local_tempdir()
  path <- file.path(folder, "rows.npy")
  write_matrix_file(x, path)
  connections <- nrow(showConnections())
  expect_failure_of(write_matrix_file(blocks_of(x, function() stop("lost")), path), "io", "lost")
  expect_refusal(write_matrix_file(blocks_of(x, x[, 1:2]), path), "block 2", "2 columns")
  expect_refusal(write_matrix_file(blocks_of(x, x[, 3:1]), path), "Column 1 is")
  expect_refusal(write_matrix_file(blocks_of(), path), "no columns")
  expect_refusal(write_matrix_file(iris, path), "Species")
  expect_refusal(write_matrix_file(x, folder), "regular file")
  expect_refusal(write_matrix_file(x, file.path(folder, "rows.fbin")), ".npy")
  expect_refusal(write_matrix_file(x, NA), "`path`")
  expect_failure_of(write_matrix_file(x, file.path(folder, "absent", "a.npy")), "io", "absent")
  # The last write of the smaller matrix fails only when the file is closed.
  output <- run_with_file_limit(blocks = 8, bquote(for (rows in c(1e5, 520)) {
    writeLines(class(tryCatch(write_matrix_file(double(rows), .(path)), error = identity))[1])
  }))
  expect_identical(output, rep("cudakmeans_error_io", 2))
  expect_identical(list.files(folder), "rows.npy")
  expect_identical(as.matrix(matrix_file(path)), x)
  expect_identical(nrow(showConnections()), connections)
})

test_that("a link is written through, and a named pipe is not replaced", {
  skip_on_os("windows")
  paths <- file.path(withr::local_tempdir(), c("file.npy", "link.npy", "pipe.npy"))
  write_matrix_file(1, paths[1])
  file.symlink(paths[1], paths[2])
  write_matrix_file(x, paths[2])
  expect_identical(as.matrix(matrix_file(paths[1])), x)
  close(fifo(paths[3], "w+"))
  expect_refusal(write_matrix_file(x, paths[3]), "regular file")
})

test_that("column names that are damaged or that differ between files are refused", {
  paths <- file.path(withr::local_tempdir(), c("a.npy", "b.npy"))
  write_matrix_file(x, paths[1])
  write_matrix_file(x[, 3:1], paths[2])
  expect_refusal(matrix_file(paths), "Column 1 is")
  bytes <- readBin(paths[1], "raw", 1e4)
  expect_refusal(matrix_file(local_bytes(head(bytes, -1))), "is truncated")
  expect_refusal(matrix_file(local_bytes(c(head(bytes, -1), as.raw(65)))), "damaged column names")
})

test_backends(".fbin, .u8bin and .i8bin files give their values", {
  bytes_of <- function(rows, type, size) {
    c(
      writeBin(dim(rows), raw(), endian = "little"),
      writeBin(as.vector(t(rows), type), raw(), size = size, endian = "little")
    )
  }
  signed <- unname(x)
  floats <- bytes_of(signed / 4, "double", 4)
  expect_reads_as(matrix_file(local_bytes(floats, ".fbin")), signed / 4)
  expect_reads_as(matrix_file(local_bytes(bytes_of(signed, "integer", 1), ".i8bin")), signed)
  expect_reads_as(matrix_file(local_bytes(bytes_of(signed, "integer", 1), ".u8bin")), signed %% 256)
  expect_refusal(matrix_file(local_bytes(floats[1:7], ".fbin")), "within its header")
  expect_refusal(matrix_file(local_bytes(head(floats, -1), ".fbin")), "is truncated")
  expect_refusal(matrix_file(local_bytes(floats, ".u8bin")), "holds more")
  expect_refusal(matrix_file(local_bytes(as.raw(rep(255, 9)), ".fbin")), "more rows")
})
