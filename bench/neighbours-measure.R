# Rscript neighbours-measure.R FOLDER WORKLOAD COMMON: times the search on one workload, checks some
# rows, and writes FOLDER/ours-WORKLOAD.csv.
library(cudakmeans)

arguments <- commandArgs(TRUE)
folder <- arguments[1]
common <- new.env()
sys.source(arguments[3], common)
workloads <- utils::read.csv(file.path(folder, "workloads.csv"))
workload <- workloads[workloads$workload == arguments[2], ]

search <- function(x) {
  threads <- if (workload$backend == "cpu") 1
  neighbors_cuda(x, workload$k, backend = workload$backend, threads = threads)
}

x <- common$workload_matrix(folder, workload)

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

checked <- common$check_neighbours(x, nn)
figures <- list(
  resident_s = stats::median(costs[, "clustering"] + costs[, "search"]),
  call_s = cost$call,
  upload_s = cost$upload,
  clustering_s = cost$clustering,
  download_s = cost$download,
  examined = cost$examined,
  memory_ratio = cost$backend_bytes / (8 * length(x))
)
path <- file.path(folder, paste0("ours-", workload$workload, ".csv"))
utils::write.csv(c(figures, checked), path, row.names = FALSE)
if (checked$rows_wrong > 0) {
  stop(
    checked$rows_wrong, " of ", checked$rows_checked, " rows have a wrong neighbour or distance",
    call. = FALSE
  )
}
