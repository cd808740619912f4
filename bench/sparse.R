# Rscript sparse.R ROOT HARDWARE: prints, as Markdown, what a dgCMatrix costs on the CPU.
library(cudakmeans)

arguments <- commandArgs(TRUE)
source(file.path(arguments[1], "bench", "common.R"))
options(cudakmeans.backend = "cpu")
k <- 100L

# A sparse matrix with k clusters. Row i and column j belong to the topics i mod k and j mod k, and
# a twentieth of a column's non-zeros lie in rows of its own topic. The matrix's vectors are filled
# in place, so that the process's peak memory is that of the fit and not of this function.
topics <- function(rows, columns, per_row) {
  each <- as.integer(rows / columns * per_row)
  own <- each %/% 20L
  i <- integer(each * columns)
  x <- numeric(each * columns)
  set.seed(1)
  for (j in seq_len(columns)) {
    inside <- (sample.int(rows %/% k, own) - 1L) * k
    outside <- sample.int(rows %/% k * (k - 1L), each - own, useHash = TRUE) - 1L
    drawn <- c(inside, outside + outside %/% (k - 1L) + 1L)
    at <- (j - 1L) * each + seq_len(each)
    i[at] <- sort.int((drawn + j) %% rows, method = "radix")
    x[at] <- stats::runif(each)
    if (j %% (1e6 %/% each) == 0) gc(full = FALSE)
  }
  class <- methods::getClass("dgCMatrix", where = asNamespace("Matrix"))
  methods::new(class, i = i, x = x, p = each * 0:columns, Dim = c(rows, columns))
}

timed <- function(code) {
  system.time(suppressWarnings(code, classes = "cudakmeans_warning_convergence"))
}

labels_wrong <- function(x, fit, count) {
  rows <- round(seq(1, nrow(x), length.out = count))
  nearest <- apply(as.matrix(x[rows, ]), 1, function(row) {
    which.min(colSums((t(fit$centers) - row)^2))
  })
  sum(nearest != fit$cluster[rows])
}

whole_fit <- function() {
  x <- topics(1000000L, 20000L, 200L)
  seconds <- sum(timed(fit <- kmeans_cuda(x, k, seed = 1, finish = FALSE))[1:2])
  peak <- 1024 * as.numeric(sub("kB", "", read.dcf("/proc/self/status", "VmHWM")))
  stopifnot(labels_wrong(x, fit, 100) == 0)
  list(
    Rows = nrow(x), Columns = ncol(x), "Non-zeros" = length(x@x), Passes = fit$iter,
    "The matrix, GB" = as.numeric(utils::object.size(x)) / 1e9, "Peak, GB" = peak / 1e9,
    "Processor time, s" = seconds
  )
}

pass_ms <- function(rows, columns, per_row) {
  x <- topics(rows, columns, per_row)
  start <- matrix(stats::runif(k * columns), k) * 2 * per_row / columns
  min(replicate(2, {
    times <- timed(kmeans_cuda(x, start, tolerance = 0, iter.max = 3, threads = 1))
    profile <- cudakmeans:::last_profile()
    1000 * profile$later_passes / (profile$passes - 1) * sum(times[1:2]) / times[[3]]
  }))
}

pass_table <- function(columns, per_row, rows = 50000L) {
  ms <- mapply(pass_ms, rows, columns, per_row)
  list(
    Columns = columns, "Non-zeros in a row" = per_row, "Pass, ms" = ms,
    "For each non-zero, ns" = 1e6 * ms / (rows * per_row)
  )
}

writeLines(head(c(
  "# Sparse input", "",
  "Written by `bench/run-sparse`. Values are U(0, 1), in 100 overlapping topics, and k is 100.", "",
  paste0(arguments[2], ", commit ", Sys.getenv("CUDAKMEANS_COMMIT"), ", ", Sys.Date()), "",
  "## A whole fit", "",
  "The call has `finish = FALSE` and seed 1. The peak is the process's (`VmHWM`), so it includes",
  "R and the `dgCMatrix`. The labels of 100 rows are checked in plain R.", "",
  do.call(markdown_table, whole_fit()),
  "## A pass", "",
  "One thread and 50,000 rows, from random centres. A time is the mean of up to three passes after",
  "the first, by the package's clock, times the share of a processor that the call had; it is the",
  "lesser of two runs. A pass also takes the k x columns means, whatever the rows hold, and with",
  "more columns less of the centres stays in the caches.", "",
  do.call(markdown_table, pass_table(rep(20000L, 4), c(50L, 100L, 200L, 400L))),
  do.call(markdown_table, pass_table(c(5000L, 10000L, 40000L, 80000L), rep(200L, 4)))
), -1))
