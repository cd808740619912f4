# Rscript silhouette.R ROOT FOLDER BACKEND HARDWARE: prints the record of bench/run-silhouette.
library(cudakmeans)

arguments <- commandArgs(TRUE)
source(file.path(arguments[1], "bench", "common.R"))
backend <- arguments[3]
rows <- if (backend == "cuda") 1000000L else 20000L
x <- workload_matrix(arguments[2], list(data = "blobs", rows = rows, columns = 50L))
labels <- kmeans_cuda(x, 20, seed = 1, finish = FALSE, backend = backend)$cluster

before <- reset_peak()
ours <- typical_call(function() silhouette_cuda(x, labels, backend = backend), 3)
growth <- (peak_resident_bytes() - before) / 1e6

plain_width <- function(row) {
  squares <- 0
  for (j in seq_len(ncol(x))) {
    squares <- squares + (x[, j] - x[row, j])^2
  }
  own <- labels[row]
  means <- rowsum(sqrt(squares), labels) / (tabulate(labels) - (1:20 == own))
  (min(means[-own]) - means[own]) / max(min(means[-own]), means[own])
}

checked <- if (backend == "cuda") round(seq(1, rows, length.out = 4)) else seq_len(rows)
peer <- if (backend == "cuda") {
  list(seconds = NA_real_, value = vapply(checked, plain_width, 0))
} else {
  typical_call(function() cluster::silhouette(labels, stats::dist(x))[, 3], 1)
}
error <- max(abs(ours$value[checked, 3] - peer$value))
stopifnot(error < 1e-10)

writeLines(utils::head(c(
  "# Silhouettes of all rows", "",
  "Written by `bench/run-silhouette`. The rows are blobs of 50 columns, in 20 clusters from a fit.",
  "Our time is of whole calls on an R matrix: the median of up to three that start within two",
  "seconds. Memory is the growth of the process's peak. On the CPU every width is checked against",
  "`cluster::silhouette()` from `dist()`, which is timed once. On the GPU four are checked against",
  "a plain loop.", "",
  paste0(arguments[4], ", commit ", Sys.getenv("CUDAKMEANS_COMMIT"), ", ", Sys.Date()), "",
  markdown_table(
    Rows = rows, "Ours, s" = ours$seconds, "Memory, MB" = growth, "From `dist()`, s" = peer$seconds,
    Ratio = peer$seconds / ours$seconds, "Largest difference" = sprintf("%.1e", error)
  )
), -1))
