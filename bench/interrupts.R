# Writes the record of bench/run-interrupts. Arguments: the checkout, a scratch folder, the back
# end, the hardware.
arguments <- commandArgs(TRUE)
source(file.path(arguments[1], "bench", "common.R"))
library(cudakmeans)
options(cudakmeans.backend = arguments[3], cudakmeans.progress = FALSE)

set.seed(1)
tall <- matrix(stats::runif(4e5 * 4), ncol = 4)
wide <- matrix(stats::runif(2e4 * 512), ncol = 512)
square <- gpu_array(matrix(stats::runif(25e6), 5000))
long_calls <- alist(
  "64 queries among 400,000 x 4, k = 300,000" = neighbors_cuda(tall, 3e5, tall[1:64, ]),
  "All rows of 20,000 x 512, k = 2000" = neighbors_cuda(wide, 2000),
  "400,000 x 4 in 200,000 clusters" = kmeans_cuda(tall, 2e5),
  "20,000 x 512 in 1000 clusters, refined" = kmeans_cuda(wide, 1000, refine = TRUE, nstart = 99),
  "A product of two 5000 x 5000 arrays" = sum(square %*% square)
)

# Another process sends the signal of Ctrl-C. The call is repeated, so that it still runs then.
delay_after <- function(seconds, call) {
  gc()
  started <- proc.time()[["elapsed"]]
  system(sprintf("(sleep %g; kill -INT %d)", seconds, Sys.getpid()), wait = FALSE)
  waited <- function() proc.time()[["elapsed"]] - started - seconds
  tryCatch(
    {
      while (waited() < 20) suppressWarnings(eval(call))
      stop("this process ignores SIGINT")
    },
    interrupt = function(condition) waited()
  )
}

path <- write_npy(wide, file.path(arguments[2], "rows.npy"))
in_file <- matrix_file(rep(path, 25))
impossible_calls <- alist(
  "`kmeans_path(x, 1:1e6)` on 100 rows" = kmeans_path(tall[1:100, ], 1:1e6),
  "More clusters than the rows of 2 GB of files" = kmeans_cuda(in_file, 1e6),
  "More neighbours than the rows of those files" = neighbors_cuda(in_file, 1e6)
)

refusal_seconds <- function(call) {
  seconds <- system.time(error <- tryCatch(eval(call), error = identity))[["elapsed"]]
  stopifnot(inherits(error, "cudakmeans_error_argument"))
  seconds
}

moments <- c(0.3, 0.7, 1.5)
delays <- vapply(long_calls, function(call) max(vapply(moments, delay_after, 0, call)), 0)
writeLines(c(
  "# Interrupts and refusals", "",
  "Written by `bench/run-interrupts`. Each long call is run three times, and gets SIGINT after",
  paste(toString(moments), "seconds."),
  "The figure is the longest of the times from the signal to the return to R.", "",
  paste0(arguments[4], ", commit ", Sys.getenv("CUDAKMEANS_COMMIT"), ", ", Sys.Date()), "",
  markdown_table("Long call" = names(long_calls), "Seconds to stop" = delays),
  utils::head(markdown_table(
    "Impossible call" = names(impossible_calls),
    "Seconds to refuse" = vapply(impossible_calls, refusal_seconds, 0)
  ), -1)
))
