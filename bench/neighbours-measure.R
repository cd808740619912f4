# Rscript neighbours-measure.R FOLDER WORKLOAD: times the search on one workload, checks some rows,
# and writes FOLDER/ours-WORKLOAD.csv.
library(cudakmeans)

arguments <- commandArgs(TRUE)
folder <- arguments[1]
workloads <- utils::read.csv(file.path(folder, "workloads.csv"))
workload <- workloads[workloads$workload == arguments[2], ]

search <- function(x) {
  threads <- if (workload$backend == "cpu") 1
  neighbors_cuda(x, workload$k, backend = workload$backend, threads = threads)
}

dyn.load(file.path(folder, "matrix.so"))
x <- .Call("bench_matrix", workload$rows, workload$columns, workload$data == "blobs")

# Starts CUDA and loads its kernels.
invisible(search(x[1:5000, ]))

costs <- NULL
while (NROW(costs) < 5 && sum(costs[, "call"]) < 0.5) {
  nn <- NULL
  gc()
  seconds <- system.time(nn <- search(x), gcFirst = FALSE)[["elapsed"]]
  costs <- rbind(costs, c(unlist(cudakmeans:::last_profile()), call = seconds))
}
cost <- as.list(apply(costs, 2, stats::median))

rows <- as.integer(round(seq(1, nrow(x), length.out = 64)))
expected <- .Call("bench_nearest", x, rows, workload$k)
right <- t(nn$index[rows, ]) == expected$index & t(nn$distance[rows, ]) == sqrt(expected$squared)
wrong <- sum(colSums(right, na.rm = TRUE) < workload$k)

figures <- list(
  resident_s = stats::median(costs[, "clustering"] + costs[, "search"]),
  call_s = cost$call,
  upload_s = cost$upload,
  clustering_s = cost$clustering,
  download_s = cost$download,
  examined = cost$examined,
  memory_ratio = cost$backend_bytes / (8 * length(x)),
  rows_checked = length(rows),
  rows_wrong = wrong
)
path <- file.path(folder, paste0("ours-", workload$workload, ".csv"))
utils::write.csv(figures, path, row.names = FALSE)
if (wrong > 0) {
  stop(wrong, " of ", length(rows), " rows have a wrong neighbour or distance", call. = FALSE)
}
