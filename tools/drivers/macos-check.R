# Rscript macos-check.R LIBRARY: checks that the package in that library runs a fit on two of
# libomp's threads, with the result of one thread and of base R.
library(cudakmeans, lib.loc = commandArgs(TRUE))

count_threads <- function() length(list.files("/proc/self/task"))

set.seed(1)
x <- matrix(stats::runif(4e4), ncol = 8)
start <- x[1:20, ]
fit_with <- function(threads) {
  kmeans_cuda(x, start, algorithm = "Lloyd", backend = "cpu", threads = threads)
}

before <- count_threads()
one <- fit_with(1)
after_one <- count_threads()
two <- fit_with(2)

stopifnot(
  "libomp is loaded" = any(grepl("/libomp[.-]", readLines("/proc/self/maps"))),
  "one thread starts no other" = after_one == before,
  "two threads start one more" = count_threads() == before + 1,
  identical(two[c("cluster", "centers", "withinss")], one[c("cluster", "centers", "withinss")]),
  identical(two$cluster, stats::kmeans(x, start, 1000, algorithm = "Lloyd")$cluster)
)
