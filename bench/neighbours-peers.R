# Rscript neighbours-peers.R FOLDER WORKLOAD: times the exact searches of FNN, RANN and
# BiocNeighbors on one thread, and writes FOLDER/peers-WORKLOAD.csv.

arguments <- commandArgs(TRUE)
folder <- arguments[1]
workloads <- utils::read.csv(file.path(folder, "workloads.csv"))

share <- 0.01
longest_full_run <- 25

seconds <- function(code) {
  system.time(code)[["elapsed"]]
}

# A peer takes the data and k. It gives the seconds that its index took to `build`, and a function
# that gives the seconds of the `search` alone for some rows.

# FNN and RANN build their index within each call, so a call with one query gives the time to build.
# They count a row as its own neighbour, so they are asked for k + 1.
one_call_peer <- function(find) {
  function(x, k) {
    run <- function(rows) {
      query <- x[rows, , drop = FALSE]
      seconds(find(x, query, k + 1))
    }
    build <- run(1)
    list(build = build, search = function(rows) max(0, run(rows) - build))
  }
}

fnn_peer <- function(algorithm) {
  one_call_peer(function(x, query, k) FNN::get.knnx(x, query, k, algorithm))
}

rann_peer <- function(tree) {
  one_call_peer(function(x, query, k) RANN::nn2(x, query, k, tree))
}

# Without a subset, the rows are searched in the index's own order, which uses the cache better.
bioc_peer <- function(method) {
  function(x, k) {
    param <- getExportedValue("BiocNeighbors", paste0(method, "Param"))()
    index <- NULL
    build <- seconds(index <- BiocNeighbors::buildIndex(x, BNPARAM = param))
    list(build = build, search = function(rows) {
      subset <- if (length(rows) < nrow(x)) rows
      seconds(BiocNeighbors::findKNN(BNINDEX = index, k = k, subset = subset))
    })
  }
}

peers <- list(
  "RANN kd" = rann_peer("kd"),
  "RANN bd" = rann_peer("bd"),
  "FNN kd_tree" = fnn_peer("kd_tree"),
  "FNN brute" = fnn_peer("brute"),
  "BiocNeighbors Kmknn" = bioc_peer("Kmknn"),
  "BiocNeighbors Vptree" = bioc_peer("Vptree"),
  "BiocNeighbors Exhaustive" = bioc_peer("Exhaustive")
)
installed <- vapply(sub(" .*", "", names(peers)), requireNamespace, NA, quietly = TRUE)
cat(sprintf("not installed: %s\n", unique(names(which(!installed)))), sep = "")
peers <- peers[installed]

# Estimates the seconds for all `rows` from a search of the first `queries`. Those are a fair
# sample, since the rows are in random order.
scaled_up <- function(peer, queries, rows) {
  peer$build + peer$search(seq_len(queries)) * rows / queries
}

measure <- function(workload) {
  # In up to three columns only a k-d tree is timed, as the method that suits such data best.
  chosen <- peers[workload$columns > 3 | names(peers) == "RANN kd"]
  if (length(chosen) == 0) {
    return()
  }
  x <- .Call("bench_matrix", workload$rows, workload$columns, workload$data == "blobs")
  set.seed(1)
  built <- lapply(chosen, function(peer) peer(x, workload$k))
  times <- data.frame(peer = names(built), queries = ceiling(share * nrow(x)))
  times$seconds <- mapply(scaled_up, built, times$queries, nrow(x))
  best <- which.min(times$seconds)
  if (length(chosen) == 1 || times$seconds[best] <= longest_full_run) {
    times[best, -1] <- c(nrow(x), scaled_up(built[[best]], nrow(x), nrow(x)))
  }
  path <- file.path(folder, paste0("peers-", workload$workload, ".csv"))
  utils::write.csv(times, path, row.names = FALSE)
}

dyn.load(file.path(folder, "matrix.so"))
measure(workloads[workloads$workload == arguments[2], ])
