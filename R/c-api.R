# The functions that src/r/c_api.c calls, once it has wrapped the C caller's buffers as arrays.

# `job` holds the fields of a cudakmeans_job.
job_arguments <- function(job) {
  list(
    metric = if (job[1L] != 0) "cos" else "L2",
    device = if (job[2L] == -1) 0 else job[2L],
    backend = if (job[2L] == -1) "cpu",
    threads = if (job[3L] != 0) job[3L]
  )
}

interface_kmeans <- function(call) {
  options <- stats::setNames(call$options, c("seed", "iter.max", "nstart", "given_start"))
  if (ncol(call$assignments) != 1L) {
    abort_argument("`assignments` must have one column, not ", ncol(call$assignments), ".")
  }
  args <- c(job_arguments(call$job), options[1:3], list(
    samples = call$samples,
    clusters = if (options[["given_start"]] != 0) call$centroids else nrow(call$centroids),
    tolerance = call$tolerance,
    out = list(call$centroids, keep_axes(call$assignments, 1L))
  ))
  suppressWarnings(do.call(kmeans_cuda, args), classes = "cudakmeans_warning_convergence")
}

interface_neighbours <- function(call) {
  fill_neighbours(c(job_arguments(call$job), call["samples"]), call, call$index)
}

interface_index <- function(call) {
  args <- replace(job_arguments(call$job), "metric", call$metric)
  do.call(neighbors_index, c(args, call["samples"]))
}

interface_index_neighbours <- function(call) {
  fill_neighbours(list(samples = call$index, device = 0), call, call$nearest)
}

interface_index_within <- function(call) {
  neighbors_within(call$index, call$radius, call$query)
}

# Searches for the call's `query`, and fills `nearest` and the call's `distance`, if it has one.
fill_neighbours <- function(args, call, nearest) {
  out <- c(list(nearest), if (!is.null(call$distance)) list(call$distance))
  args <- c(args, list(k = ncol(nearest), verbosity = 0, na = "error", out = out))
  find_neighbours(args, call$query, distances = !is.null(call$distance))
}

interface_array <- function(dim, type) {
  in_active_place(function(place) .Call(C_array_new, NULL, dim, type, place))
}
