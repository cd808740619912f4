# The GPU's 8-bit filter. A kernel whose name ends in "-int8" uses it on every shape and all data. A
# prediction then has the first centre as every row's previous centre, and a fit has its
# previous labels.

test_that("sums of the largest levels are exact at the limit on columns, and beyond it", {
  backend <- local_backend("cuda")
  for (columns in c(65536, 65537)) {
    rows <- largest_levels(columns)
    expect_exact_labels(rows$x, rows$centres, backend = backend)
  }
})

test_that("columns may end on either side of a step and of each size of tile", {
  backend <- local_backend("cuda")
  for (columns in c(1, 16, 17, 64, 65, 128, 129, 192, 256, 257, 400, 512, 513, 700)) {
    x <- blobs(300, columns, 7)
    expect_exact_labels(x, x[1:30, , drop = FALSE], backend = backend)
    expect_exact_passes(x, x[1:131, , drop = FALSE], bounds = FALSE, backend = backend)
  }
})

# A row has room for 32 candidates beside its previous centre. With more it goes to the filter in
# half precision.
test_that("equal and nearly equal centres may fill a row's list of candidates", {
  backend <- local_backend("cuda")
  x <- noise(200, 40)
  for (copies in c(8:10, 32:34)) {
    for (apart in c(0, 1e-3)) {
      centres <- rbind(x[rep(1, copies), ] + apart * noise(copies, 40, seed = 2), x[1:60, ] + 50)
      expect_exact_labels(x, centres, backend = backend)
    }
  }
})

test_that("results are exact on data that 8 bits cannot resolve", {
  backend <- local_backend("cuda")
  for (x in unresolved_inputs()) {
    expect_exact_labels(x, x[1:20, ], backend = backend)
    expect_exact_passes(x, distinct_start(x, 160), bounds = FALSE, backend = backend)
  }
})

test_that("a large fit quantises its rows after the first pass, whether or not that pays", {
  local_backend("cuda")
  x <- noise(60000, 512)
  is_turing <- gpu_devices()$capability[1] == "7.5"
  for (rows in list(x, x + 100 * (col(x) == 1) * (row(x) %% 2))) {
    bytes <- function(...) {
      expect_cpu_result(list(), kmeans_quietly, rows, rows[1:2048, ], yinyang_t = 0, ...)
      last_profile()$backend_bytes
    }
    added <- bytes(tolerance = 0, iter.max = 2) - bytes(tolerance = 1)
    expect_identical(added > length(x) / 2, !is_turing)
  }
})
