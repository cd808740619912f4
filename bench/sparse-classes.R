# Rscript sparse-classes.R ROOT HARDWARE: prints, as Markdown, what a fit of the same sparse rows
# costs in each container.
library(cudakmeans)

arguments <- commandArgs(TRUE)
source(file.path(arguments[1], "bench", "common.R"))
options(cudakmeans.backend = "cpu", cudakmeans.threads = 1)

set.seed(1)
x <- Matrix::rsparsematrix(20000, 50000, nnz = 2e6, rand.x = stats::runif)
delayed <- DelayedArray::DelayedArray
containers <- list(
  "`dgCMatrix`" = x,
  "`dgTMatrix`" = methods::as(x, "TsparseMatrix"),
  "A list, with the last row dense" = list(x[-20000, ], as.matrix(x[20000, , drop = FALSE])),
  "A list, with the first 200 rows dense" = list(as.matrix(x[1:200, ]), x[-(1:200), ]),
  "`DelayedMatrix`" = delayed(x),
  "`DelayedMatrix`, transposed and scaled" = DelayedArray::t(delayed(Matrix::t(2 * x))) / 2
)

expected <- kmeans_cuda(x, 10, seed = 1)
seconds <- vapply(containers, function(samples) {
  min(replicate(3, {
    times <- system.time(fit <- kmeans_cuda(samples, 10, seed = 1))
    stopifnot(identical(fit, expected))
    sum(times[1:2])
  }))
}, 0)

writeLines(head(c(
  "# Sparse rows in other containers", "",
  "Written by `bench/run-sparse-classes`. The default fit with k = 10, on one thread, of 20,000 x",
  "50,000 rows with 2 million non-zeros. All fits are identical. A time is the least of three.", "",
  paste0(arguments[2], ", commit ", Sys.getenv("CUDAKMEANS_COMMIT"), ", ", Sys.Date()), "",
  markdown_table(
    Container = names(containers), "Processor time, s" = seconds,
    "Times the `dgCMatrix`" = seconds / seconds[[1]]
  )
), -1))
