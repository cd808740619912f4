# Rscript sweep.R FOLDER BACKEND SCALE COMMON: times a pass on awkward shapes, under cosine, on
# Fashion-MNIST and on data that low precision cannot resolve. Lists the cases in
# FOLDER/workloads.csv, and writes FOLDER/ours-CASE.csv for each.
library(cudakmeans)

arguments <- commandArgs(TRUE)
folder <- arguments[1]
share <- as.numeric(arguments[3])
common <- new.env()
sys.source(arguments[4], common)
dyn.load(file.path(folder, "matrix.so"))

cases <- NULL
wrong <- 0

unit_rows <- function(x) {
  x / sqrt(Reduce(`+`, lapply(seq_len(ncol(x)), function(column) x[, column]^2)))
}

# Records one case: the median time of a pass over three fits from the first k rows. Without `name`,
# the case is named after its data, shape and metric. `scale` goes to check_labels().
measure <- function(x, k, data, name = NULL, metric = "L2", scale = 1) {
  k <- min(k, nrow(x) %/% 10)
  name <- if (is.null(name)) paste(data, ncol(x), k, metric, sep = "-") else name
  times <- numeric(3)
  for (i in seq_along(times)) {
    fit <- suppressWarnings(kmeans_cuda(
      x, x[seq_len(k), ],
      metric = metric, tolerance = 0, iter.max = 20, backend = arguments[2]
    ))
    times[i] <- common$pass_ms(cudakmeans:::last_profile())
  }
  checked <- common$check_labels(x, fit, if (metric == "cos") unit_rows else identity, scale)
  wrong <<- wrong + checked$labels_wrong
  figures <- data.frame(pass_ms = stats::median(times), passes = fit$iter, checked)
  utils::write.csv(figures, file.path(folder, paste0("ours-", name, ".csv")), row.names = FALSE)
  case <- data.frame(workload = name, data, rows = nrow(x), columns = ncol(x), k, metric)
  cases <<- unique(rbind(cases, cbind(case, updates = 20)))
  whole <- lapply(cases, function(x) if (is.numeric(x)) as.integer(x) else x)
  utils::write.csv(whole, file.path(folder, "workloads.csv"), row.names = FALSE)
}

blobs <- function(rows, columns) {
  .Call("bench_matrix", max(100, round(share * rows)), columns, TRUE)
}

# The Fashion-MNIST images, one a row, or NULL if they are not installed.
fashion <- function() {
  directory <- Sys.getenv("CUDAKMEANS_FASHION", "/usr/share/datasets/fashion-mnist")
  paths <- file.path(directory, paste0(c("train", "t10k"), "-images-idx3-ubyte.gz"))
  do.call(rbind, lapply(paths[file.exists(paths)], function(path) {
    file <- gzfile(path, "rb")
    on.exit(close(file))
    rows <- max(100, round(share * readBin(file, "integer", 4, size = 4, endian = "big")[2]))
    matrix(as.double(readBin(file, "raw", rows * 784)), rows, byrow = TRUE)
  }))
}

with_last_column <- function(z, values) {
  z[, ncol(z)] <- values
  z
}

# Data that low precision cannot resolve. Each function makes its case from N(0, 1) noise.
precision_cases <- list(
  "plain" = identity,
  "an offset of 1000" = function(z) z + 1000,
  "map coordinates in metres" = function(z) 50 * z + rep(c(5e5, 5e6), each = nrow(z)),
  "a city in degrees" = function(z) 0.01 * z + rep(c(52.52, 13.405), each = nrow(z)),
  "epoch seconds" = function(z) 1.7e9 + 60 * z,
  "a constant column of 1e6" = function(z) with_last_column(z, 1e6),
  "a column that is 0 or 1e5" = function(z) with_last_column(z, 1e5 * (seq_len(nrow(z)) %% 2)),
  "two sites 1e8 apart" = function(z) z + 1e8 * (seq_len(nrow(z)) %% 2),
  "an outlier of 1e9" = function(z) replace(z, 700, 1e9),
  "a fill value of 1e37" = function(z) replace(z, seq(1, length(z), by = 100003), 1e37)
)

for (columns in c(2, 3, 17, 100, 1000, 3072)) {
  x <- blobs(if (columns <= 100) 1e6 else 1e5, columns)
  for (k in c(2, 10, 257, 5000)) {
    measure(x, k, "blobs")
  }
}

x <- blobs(1e6, 128)
for (k in c(10, 1024)) {
  measure(x, k, "blobs", metric = "cos")
}

x <- fashion()
if (!is.null(x)) {
  writeBin(c(t(x)), file.path(folder, "fashion"))
  for (k in c(10, 256)) {
    measure(x, k, "fashion")
  }
}

set.seed(1)
z <- matrix(stats::rnorm(32 * max(1000, round(share * 1e6))), ncol = 32)
for (name in names(precision_cases)) {
  measure(precision_cases[[name]](z), 256, "precision", name)
}
for (size in c(1e20, 1e39, 1e-25, 1e160, 1e-170)) {
  measure(z * size, 256, "precision", paste("values times", size), scale = 2^-round(log2(size)))
}

if (wrong > 0) {
  stop(wrong, " labels are wrong", call. = FALSE)
}
