# Rscript search-awkward.R FOLDER COMMON BACKEND: times whole calls of searches that could be slow,
# each beside an ordinary one. Writes FOLDER/awkward.csv.
library(cudakmeans)

arguments <- commandArgs(TRUE)
folder <- arguments[1]
common <- new.env()
sys.source(arguments[2], common)
backend <- arguments[3]
rows <- if (backend == "cuda") 1e6 else 1e5

blobs <- function(rows, columns) {
  common$workload_matrix(folder, list(data = "blobs", rows = rows, columns = columns))
}

nearest <- function(...) {
  list(...) # evaluates the arguments before the timing starts
  common$typical_call(function() neighbors_cuda(..., backend = backend), most = 3)
}

figures <- NULL

# `right` says whether the awkward search's result has passed its check.
record <- function(case, beside, awkward, ordinary, right) {
  figures <<- rbind(figures, data.frame(
    case, beside,
    seconds = awkward$seconds, ordinary_s = ordinary$seconds, right
  ))
  utils::write.csv(figures, file.path(folder, "awkward.csv"), row.names = FALSE)
}

size_of <- function(x) {
  sprintf("%d x %d", nrow(x), ncol(x))
}

# The radius at which the average row has 15 pairs, judged from the 500 nearest of 2,000 rows.
radius_for_15 <- function(x) {
  distances <- neighbors_cuda(x, 501, x[1:2000, ], backend = backend)$distance[, -1]
  sort(distances)[15 * 2000]
}

# The pairs must agree with the nearest 15, which are checked against a plain loop.
compare_radius <- function(x, ordinary) {
  radius <- radius_for_15(x)
  run <- common$typical_call(function() neighbors_within(x, radius, backend = backend), most = 3)
  is_first <- sequence(tabulate(run$value$query, nrow(x))) <= 15
  within <- t(ordinary$value$distance) <= radius
  right <- identical(run$value$index[is_first], t(ordinary$value$index)[within]) &&
    common$check_neighbours(x, ordinary$value)$rows_wrong == 0
  case <- sprintf("%s, a radius with %.1f pairs a row", size_of(x), length(is_first) / nrow(x))
  record(case, "k = 15", run, ordinary, right)
}

invisible(neighbors_cuda(blobs(5000, 50), 15, backend = backend)) # starts CUDA

x <- blobs(rows, 50)
ordinary <- nearest(x, 15)
compare_radius(x, ordinary)

options(cudakmeans.shards = 2)
run <- nearest(x, 15)
options(cudakmeans.shards = NULL)
right <- identical(run$value, ordinary$value)
record(paste0(size_of(x), ", k = 15, two shards"), "One shard", run, ordinary, right)

query <- x[seq_len(rows / 100), ] + 0.01
ordinary <- nearest(x, 1000, query)
run <- nearest(x, 1100, query)
right <- identical(run$value$index[, 1:1000], ordinary$value$index)
case <- sprintf("%d queries among %s, k = 1100", nrow(query), size_of(x))
record(case, "k = 1000", run, ordinary, right)

x <- blobs(rows, 3)
compare_radius(x, nearest(x, 15))

set.seed(1)
x <- matrix(stats::rnorm(rows * 32), rows)
ones <- matrix(as.double(stats::runif(rows * 32) < 0.1), rows)
run <- nearest(ones, 15)
right <- common$check_neighbours(ones, run$value)$rows_wrong == 0
case <- paste0(size_of(x), ", k = 15, a tenth ones and else zeros")
record(case, "N(0, 1)", run, nearest(x, 15), right)

query <- x[seq_len(rows / 10), ] + 0.01
run <- nearest(x[rep(1, rows), ], 15, query)
right <- all(run$value$index == col(run$value$index))
case <- sprintf("%d queries among %s equal rows, k = 15", nrow(query), size_of(x))
record(case, "N(0, 1)", run, nearest(x, 15, query), right)

if (!all(figures$right)) {
  stop("wrong results: ", toString(figures$case[!figures$right]), call. = FALSE)
}
