# Rscript install-check.R LIBRARY: compares the package in that library with base R.
library(cudakmeans, lib.loc = commandArgs(TRUE))

x <- as.matrix(datasets::USArrests)
start <- x[1:4, ]
fit <- kmeans_cuda(x, start, tolerance = 0)
print(summary(fit))

distances <- as.matrix(stats::dist(x)) + diag(Inf, nrow(x))
stopifnot(
  identical(fit$cluster, stats::kmeans(x, start, 100, algorithm = "Lloyd")$cluster),
  identical(neighbors_cuda(x, 1)$index[, 1], apply(distances, 1, which.min)),
  length(utils::help("kmeans_cuda")) == 1,
  nzchar(system.file("include", "cudakmeans.h", package = "cudakmeans"))
)
