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
  distances <- !is.null(call$distance)
  args <- c(job_arguments(call$job), list(
    samples = call$samples, k = ncol(call$index), verbosity = 0, precision = "double", na = "error",
    out = c(list(call$index), if (distances) list(call$distance))
  ))
  find_neighbours(args, call$query, distances)
}

interface_array <- function(dim, type) {
  in_active_place(function(place) .Call(C_array_new, NULL, dim, type, place))
}
