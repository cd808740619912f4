# Rscript arrays.R PEER HARDWARE: times operations on arrays, and prints them beside the figures in
# the file PEER.
library(cudakmeans)
options(cudakmeans.backend = "cuda")

arguments <- commandArgs(TRUE)
side <- 16384
product_side <- 8192
transferred <- 2^25

# The time of one call: the median of three rounds of `calls` calls, after a round to warm up. The
# garbage collection of the results is part of the time.
measure <- function(operation, type, calls, run) {
  rounds <- replicate(4, {
    gpu_synchronize()
    start <- Sys.time()
    for (call in seq_len(calls)) run()
    gpu_synchronize()
    as.double(Sys.time() - start, units = "secs") / calls
  })
  data.frame(operation, type, ours = 1000 * stats::median(rounds[-1]))
}

time_type <- function(type) {
  x <- gpu_array(matrix(stats::runif(side)), type) + t(stats::runif(side))
  x <- x %% 1 - 0.5
  y <- x + 1
  a <- gpu_copy(x[seq_len(product_side), seq_len(product_side)])
  rbind(
    measure("add", type, 20, function() x + y),
    measure("exp", type, 20, function() exp(x)),
    measure("sum", type, 20, function() sum(x)),
    measure("rowSums", type, 20, function() rowSums(x)),
    measure("colSums", type, 20, function() colSums(x)),
    measure("transposed copy", type, 20, function() gpu_copy(t(x))),
    measure("product", type, 4, function() a %*% a)
  )
}

set.seed(1)
host <- rep_len(stats::runif(2^20 + 1), transferred)
resident <- gpu_array(host)
tiny <- gpu_array(rep(1, 4))
figures <- rbind(
  do.call(rbind, lapply(c("double", "single", "half"), time_type)),
  measure("upload", "double", 1, function() gpu_array(host)),
  measure("download", "double", 1, function() as.vector(resident)),
  measure("tiny add", "double", 5000, function() tiny + tiny)
)
figures <- merge(figures, utils::read.csv(arguments[1]), sort = FALSE)
writeLines(c(
  "# Arrays", "",
  paste0("Commit ", Sys.getenv("CUDAKMEANS_COMMIT"), " on ", arguments[2], "."),
  "Written by `bench/run-arrays`.", "",
  "| Operation | Type | Ours, ms | PyTorch, ms | Our speed over PyTorch's |",
  "|---|---|---|---|---|",
  with(figures, {
    sprintf("| %s | %s | %.4g | %.4g | %.2f |", operation, type, ours, peer, peer / ours)
  })
))
