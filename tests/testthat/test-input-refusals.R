# What can be refused without reading large data is refused before that, and long reads can be
# interrupted. Each block that is read checks for an interrupt, so counting the checks counts reads.

# nolint start: object_usage_linter. It does not see the helper files.

# 5 million bytes, in which no row is all zeros.
local_large_file <- function(columns = 100, env = parent.frame()) {
  header <- npy_header(sprintf(
    "{'descr': '|u1', 'fortran_order': False, 'shape': (%d, %d), }", 5e6 / columns, columns
  ))
  matrix_file(local_bytes(c(header, rep_len(as.raw(1:251), 5e6)), env = env))
}

expect_early_refusal <- function(code, ..., reads = 0) {
  outcome <- with_failpoint("poll", 0L, 0L, code)
  expect_refusal(stop(outcome$value), ...)
  testthat::expect_lte(outcome$seen, reads)
}
# nolint end

test_backends("more clusters than the rows of large data are refused without reading it", {
  x <- local_large_file()
  for (na in c("error", "omit")) {
    expect_early_refusal(kmeans_cuda(x, 50001, na = na), "50001 clusters", "only 50000 rows")
  }
  expect_early_refusal(kmeans_cuda(x, 1e12, batch_size = 10), "Ask for fewer")
  expect_early_refusal(kmeans_path(x, c(2, 50001)), "only 50000 rows")
  expect_early_refusal(
    kmeans_cuda(x, 4, weights = c(1, 1, 1, double(49997))), "only 3 rows of positive weight",
    reads = 1
  )
  expect_early_refusal(
    kmeans_cuda(list(x, matrix(NA, 5, 100)), 50001, na = "omit"), "only 50000 rows once incomplete",
    reads = 4
  )
})

test_backends("bad arguments are refused before the rows are read for na = \"omit\"", {
  x <- local_large_file()
  bad <- list(
    clusters = 0, init = "none", weights = 1:3, precision = "quad", seed = "1", backend = "gpu",
    device = -1, threads = 0, workers = 2, out = list()
  )
  for (arg in names(bad)) {
    call <- replace(list(samples = x, clusters = 3, na = "omit"), arg, bad[arg])
    expect_early_refusal(do.call(kmeans_cuda, call), paste0("`", arg, "`"))
  }
  expect_early_refusal(kmeans_cuda(x, matrix(0, 1, 100), metric = "cos"), "Centre 1", reads = 1)
  fit <- kmeans_cuda(x[1:9, ], 2)
  expect_early_refusal(predict(fit, x, na = "omit", threads = 0), "`threads`")
  expect_early_refusal(neighbors_cuda(x, 50000, na = "omit"), "at most 49999")
  expect_early_refusal(neighbors_cuda(x, 1, noise(2, 3), na = "omit"), "`query` has 3 columns")
  expect_early_refusal(knn_cuda(1, x, NULL, 1:3, na = "omit"), "`assignments`")
})

test_backends("a bad value in the first rows of large data is refused before the rest is read", {
  x <- local_large_file()
  first <- x[1:5, ]
  fit <- kmeans_cuda(first, 2)
  holed <- list(replace(first, c(5, 8), NA), x)
  expect_early_refusal(kmeans_cuda(holed, 2), "row 3 (row 3 of `samples[[1]]`)", reads = 2)
  expect_early_refusal(predict(fit, holed), "`newdata`", "column 2", reads = 2)
  expect_early_refusal(neighbors_cuda(x, 1, holed), "`query`", "column 2", reads = 3)
  expect_early_refusal(
    kmeans_cuda(list(replace(first, 7, 65520), x), 2, precision = "half"), "too large", "row 2",
    reads = 1
  )
  expect_early_refusal(
    kmeans_cuda(list(first * (1:5 != 4), x), 2, metric = "cos"), "only zeros in row 4",
    reads = 1
  )
  largest <- kmeans_cuda(list(replace(first, 7, 65519), x), 1, 1, precision = "half")
  expect_identical(largest$size, 50005L)
})

test_backends("a bad value further into a large file stops its load", {
  x <- local_large_file()
  hole <- local_npy(replace(matrix(1, 2, 100), 6, NaN))
  reads <- function(copies, precision) {
    holed <- matrix_file(c(x$paths, hole$paths, rep(x$paths, copies)))
    outcome <- with_failpoint("poll", 0L, 0L, kmeans_cuda(holed, 2, precision = precision))
    expect_refusal(stop(outcome$value), "row 50002", "column 3")
    outcome$seen
  }
  for (precision in c("double", "single", "half")) {
    expect_identical(reads(8, precision), reads(4, precision))
  }
})

test_that("reading more than memory holds is an error of the package's", {
  free <- host_free_bytes()
  skip_if(free > 2^40, "The host's free memory is unknown")
  wide <- local_large_file(1e5)
  wide <- matrix_file(rep(wide$paths, ceiling(2 * free / 4e7)))
  expect_failure_of(as.matrix(wide), "memory", "has only", "Read fewer rows or columns with `[`")
  expect_failure_of(wide[-1, ], "memory", "has only")
  expect_identical(wide[1:2, 1:2], rbind(1:2, 1e5 %% 251 + 1:2))

  # R itself may refuse memory that the system has.
  long <- matrix_file(rep(local_large_file(1)$paths, 100))
  fit <- kmeans_cuda(1:2, 2)
  limit <- mem.maxVSize()
  withr::defer(mem.maxVSize(limit))
  skip_if(mem.maxVSize(1800) != 1800, "R's heap is already larger")
  expect_failure_of(as.matrix(long), "memory", "GB")
  expect_failure_of(kmeans_cuda(long, 2, na = "omit", backend = "cpu"), "memory", "GB")
  expect_failure_of(predict(fit, long, na = "omit", backend = "cpu"), "memory", "GB")
})

test_that("long reads can be interrupted", {
  skip_without_sigint()
  interrupted <- function(code) {
    before <- live_blocks()
    expect_s3_class(with_failpoint("poll", 2L, 2L, code)$value, "interrupt")
    expect_identical(live_blocks(), before)
  }
  local_backend("cpu")
  # One column is a single block of rows, but takes many reads.
  path <- local_bytes(npy_header("{'descr': '<f8', 'fortran_order': False, 'shape': (300, 32768)}"))
  file <- file(path, "r+b")
  seek(file, file.size(path) + 300 * 32768 * 8 - 1, rw = "write")
  writeBin(raw(1), file)
  close(file)
  interrupted(matrix_file(path)[, 1])
  in_memory <- as_source(matrix(TRUE, 50000, 100), "x")
  interrupted(source_rows(in_memory))
  interrupted(slice_source(as_source(matrix(1, 50000, 100), "x"), 0, 50000))

  skip_if_not_installed("Matrix")
  full <- methods::new(methods::getClass("dgCMatrix", where = asNamespace("Matrix")),
    i = rep(0:2999, 3000), p = 3000L * 0:3000, x = rep(1, 9e6), Dim = c(3000L, 3000L)
  )
  interrupted(handle_na(as_source(full, "x"), "omit"))
})
