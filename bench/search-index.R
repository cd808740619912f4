# Rscript search-index.R FOLDER COMMON BACKEND: times searches of an index for a few queries, and
# one query without an index. Writes FOLDER/index.csv and FOLDER/no-index.csv.
library(cudakmeans)

arguments <- commandArgs(TRUE)
folder <- arguments[1]
common <- new.env()
sys.source(arguments[2], common)
backend <- arguments[3]

rows <- 1e6
counts <- c(1, 100, 10000)
k <- 10
x <- common$workload_matrix(folder, list(data = "blobs", rows = rows + max(counts), columns = 128))
queries <- x[-seq_len(rows), ]
x <- x[seq_len(rows), ]

# Whether the neighbours and distances of one query are those of a plain loop.
is_right <- function(found, query) {
  squared <- 0
  for (column in seq_len(ncol(x))) {
    squared <- squared + (x[, column] - queries[query, column])^2
  }
  nearest <- order(squared)[seq_len(k)]
  identical(found$index[query, ], nearest) &&
    identical(found$distance[query, ], sqrt(squared[nearest]))
}

invisible(neighbors_cuda(x[1:5000, ], k, backend = backend)) # starts CUDA
build <- common$typical_call(function() neighbors_index(x, backend = backend), most = 1)
figures <- do.call(rbind, lapply(counts, function(count) {
  query <- queries[seq_len(count), , drop = FALSE]
  run <- common$typical_call(function() neighbors_cuda(build$value, k, query))
  data.frame(
    rows,
    columns = ncol(x), k, queries = count, build_s = build$seconds, seconds = run$seconds,
    right = is_right(run$value, count)
  )
}))
utils::write.csv(figures, file.path(folder, "index.csv"), row.names = FALSE)

build <- NULL
query <- queries[1, ]
ours <- common$typical_call(function() neighbors_cuda(x, k, query, backend = backend), most = 3)
base <- common$typical_call(function() order(colSums((t(x) - query)^2)), most = 3)
alone <- data.frame(seconds = ours$seconds, base_s = base$seconds, right = is_right(ours$value, 1))
utils::write.csv(alone, file.path(folder, "no-index.csv"), row.names = FALSE)

if (!all(figures$right, alone$right)) {
  stop("a query has a wrong neighbour or distance", call. = FALSE)
}
