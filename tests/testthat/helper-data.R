# Data for the tests: drawn from a seed, or real.

iris_rows <- function() {
  as.matrix(datasets::iris[1:4])
}

noise <- function(rows, columns, seed = 1) {
  withr::with_seed(seed, matrix(stats::rnorm(rows * columns), rows, columns))
}

# Overlapping groups, so that a fit takes several passes.
blobs <- function(rows, columns, groups, seed = 1) {
  centres <- 2 * noise(groups, columns, seed + 1000)
  centres[rep_len(seq_len(groups), rows), , drop = FALSE] + noise(rows, columns, seed)
}

distinct_start <- function(x, k, seed = 1) {
  drawn <- withr::with_seed(seed, sample.int(nrow(x), min(nrow(x), 4 * k)))
  unique(x[drawn, , drop = FALSE])[seq_len(k), , drop = FALSE]
}

mlbench_rows <- function(name) {
  testthat::skip_if_not_installed("mlbench")
  found <- new.env()
  utils::data(list = name, package = "mlbench", envir = found)
  as.matrix(Filter(is.numeric, found[[name]]))
}

fashion_rows <- function(rows) {
  folder <- Sys.getenv("CUDAKMEANS_FASHION", "/usr/share/datasets/fashion-mnist")
  path <- file.path(folder, "t10k-images-idx3-ubyte.gz")
  testthat::skip_if_not(file.exists(path), "Fashion-MNIST is not installed")
  file <- gzfile(path, "rb")
  on.exit(close(file))
  header <- readBin(file, "integer", 4, size = 4, endian = "big")
  stopifnot(header[1] == 2051L, header[2] >= rows, header[3:4] == 28L)
  matrix(as.integer(readBin(file, "raw", rows * 784)), rows, byrow = TRUE)
}
