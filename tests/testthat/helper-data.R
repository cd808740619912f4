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

# Groups of very different sizes, so that limits move many rows far.
uneven_groups <- function(rows, columns, groups = 6, seed = 1) {
  group <- withr::with_seed(seed, sample(groups, rows, TRUE, prob = 1 / seq_len(groups)^2))
  8 * noise(groups, columns, seed + 1)[group, , drop = FALSE] + noise(rows, columns, seed)
}

# Data on which distances in low precision go wrong, with at least 1,200 rows.
hard_inputs <- function(rows = 1500) {
  z <- noise(rows, 8)
  halves <- rep_len(0:1, nrow(z))
  list(
    "an offset of 1000" = z + 1000,
    "map coordinates in metres" = cbind(5e5 + 50 * z[, 1], 5e6 + 50 * z[, 2]),
    "a city in degrees" = cbind(52.52 + 0.01 * z[, 1], 13.405 + 0.01 * z[, 2]),
    "epoch seconds" = 1.7e9 + 60 * z[, 1:3],
    "a constant column of 1e6" = cbind(z, 1e6),
    "a column that is 0 or 1e5" = cbind(z, 1e5 * halves),
    "two sites 1e8 apart" = z + 1e8 * halves,
    "values times 1e20" = z * 1e20,
    "values times 1e39" = z * 1e39,
    "values times 1e-25" = z * 1e-25,
    "an outlier of 1e9" = replace(z, 700, 1e9),
    "a fill value of 1e37" = replace(z, c(20, 1700, 9001), 1e37),
    "columns from 1e-12 to 1e9" = sweep(z, 2, 1000^(-4:3), "*")
  )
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

# Distant groups on a grid, and a start with all its centres in the first of them.
grid_groups <- function(side, each = 30) {
  group <- rep(seq_len(side^2), each = each)
  x <- 40 * as.matrix(expand.grid(seq_len(side), seq_len(side)))[group, ] + noise(length(group), 2)
  list(x = unname(x), group = group, start = unname(x[seq_len(side^2), ]))
}
