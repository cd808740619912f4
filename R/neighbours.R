# neighbors_cuda() and knn_cuda(): check the arguments, call the native search and shape its result.

#' Exact nearest neighbours on the GPU or the CPU
#'
#' `neighbors_cuda()` finds the `k` rows of `samples` that are nearest to each row of `samples`, or
#' of `query`, and their distances. `knn_cuda()` is the call of the kmcuda library, with its
#' arguments in its order, and returns only the indices.
#'
#' @section The promise:
#' **Exact.** The reference distance between rows `x` and `y` is the sum, in column order, of
#' `(x - y)^2` in double precision. Neighbours come in the order of this distance, and equally
#' distant ones in the order of their indices. Lower precision and clusters serve only to rule out
#' rows that cannot be among the nearest. Data whose squares would leave the range of a double is
#' first scaled by one power of two.
#'
#' Without `query`, a row is left out of its own list by its index, so its duplicates stay in, at
#' distance 0. With `query`, no row is left out.
#'
#' **Reproducible.** The result is [identical()] in every field but `backend` on the CPU and the
#' GPU, with any number of threads and any `centroids` and `assignments`. R's random number
#' generator is not used.
#'
#' @section Limits:
#' At most 2,147,483,647 rows in `samples` and `query` together, and 1,048,576 columns. `k` may be
#' as large as the samples allow. The result takes 12 bytes a neighbour, or 4 from `knn_cuda()`, and
#' the CPU back end needs as much again. A search that the host has no room for is refused at once,
#' with an error of class `cudakmeans_error_memory`.
#'
#' @param samples The rows to search among, in any form that [kmeans_cuda()] takes. `NA`, `NaN` or
#'   `Inf` is an error that names its row and column.
#' @param k The number of neighbours: a whole number from 1 to one less than the rows of `samples`,
#'   or with `query` to all of them.
#' @param query `NULL`, or the rows to find neighbours for, in any form that `samples` takes. If
#'   both have column names, columns are matched by name: others are ignored, and a missing or
#'   ambiguous one is an error. Otherwise they are matched by position. For samples of several
#'   columns, a vector is one row.
#' @param metric `"L2"` (or `"l2"`, `"euclidean"`), or `"cos"` (or `"cosine"`, `"angular"`). Under
#'   cosine each row is divided by its norm, and distances are angles in radians. A row of zeros is
#'   an error.
#' @param ... Must be empty. Later arguments must be named in full.
#' @param centroids,assignments Clusters of `samples`, such as those of [kmeans_cuda()]: a matrix
#'   with one row for each cluster, whose columns are matched as those of `query` are, and the
#'   cluster of each sample, from 1. Give either, both or neither; the search makes its own clusters
#'   where that pays. They change only the speed: poor or stale ones cost time, never a neighbour.
#' @param verbosity 0 prints nothing, 1 prints the share of all pairs of rows that the search
#'   examined, and 2 also the time that each phase took.
#' @param out `NULL`, or [gpu_array]s to fill and return, with a row for each query and `k` columns:
#'   the index for `knn_cuda()`, and `list(index, distance)` for `neighbors_cuda()`. The index holds
#'   integers or doubles, and the distances have a floating type.
#' @param precision `"double"`, `"single"` or `"half"`. The last two round the values as given and
#'   hold them in 4 or 2 bytes, to save memory; a value that overflows is an error. The result is
#'   that of the rounded data, to the last bit. `query` is rounded too.
#' @inheritParams kmeans_cuda
#' @return `neighbors_cuda()` returns a list of class `"neighbors_cuda"`, which is plain R data.
#'   * `index`: an integer matrix with `k` columns and one row for each row of `query`, or else of
#'     `samples`, named by their row names. It holds row numbers of `samples`, nearest first.
#'   * `distance`: the distances to those rows: Euclidean and unsquared, or angles under cosine.
#'   * `backend`: `"cuda"` or `"cpu"`.
#'
#'   `knn_cuda()` returns the matrix `index` alone.
#' @seealso [as_neighbors()] to hand the result to UMAP, t-SNE or a graph.
#' @examples
#' nn <- neighbors_cuda(iris[1:4], 5)
#' nn
#' head(nn$index)
#'
#' # Label each even row by a vote among the odd ones
#' odd <- seq(1, 150, by = 2)
#' nearest <- neighbors_cuda(iris[odd, 1:4], 5, query = iris[-odd, ])$index
#' votes <- apply(nearest, 1, function(rows) names(which.max(table(iris$Species[odd][rows]))))
#' table(votes, iris$Species[-odd])
#'
#' # kmcuda's call, with the clusters of a fit
#' fit <- kmeans_cuda(iris[1:4], 3, seed = 1)
#' identical(knn_cuda(5, iris[1:4], fit$centroids, fit$assignments), nn$index)
#' @export
neighbors_cuda <- function(samples, k, query = NULL, metric = "L2", ..., centroids = NULL,
                           assignments = NULL, device = 0, verbosity = 0, precision = "double",
                           backend = "auto", threads = NULL, workers = NULL, out = NULL) {
  check_no_dots(list(...), "metric", "neighbors_cuda")
  check_search_given(c(samples = missing(samples), k = missing(k)))
  if (missing(backend)) {
    backend <- NULL
  }
  find_neighbours(environment(), query, distances = TRUE)
}

#' @rdname neighbors_cuda
#' @export
knn_cuda <- function(k, samples, centroids = NULL, assignments = NULL, metric = "L2", device = 0,
                     verbosity = 0, ..., precision = "double", backend = "auto", threads = NULL,
                     workers = NULL, out = NULL) {
  check_no_dots(list(...), "verbosity", "knn_cuda")
  check_search_given(c(k = missing(k), samples = missing(samples)))
  if (missing(backend)) {
    backend <- NULL
  }
  find_neighbours(environment(), query = NULL, distances = FALSE)$index
}

check_search_given <- function(absent) {
  if (any(absent)) {
    abort_argument(
      "`", names(which(absent))[1L], "` is missing. A call needs the data and the number of ",
      "neighbours."
    )
  }
}

# `args` holds the arguments that both calls have, with NULL for a `backend` that was not given.
find_neighbours <- function(args, query, distances) {
  precision <- check_precision(args$precision)
  verbosity <- check_whole(args$verbosity, "verbosity", 0, 2)
  metric <- check_metric(args$metric)
  samples <- check_samples(args$samples, "error")
  has_query <- !is.null(query)
  k <- check_neighbour_count(args$k, samples$rows, has_query)
  queries <- if (has_query) matched_source(query, "query", samples, "`samples`") else samples
  options <- c(check_clusters(args$centroids, args$assignments, samples), list(
    samples = samples$rows,
    queries = queries$rows,
    k = k,
    distances = distances,
    dimnames = if (!is.null(queries$row_names)) list(queries$row_names, NULL)
  ))
  source <- if (has_query) stack_sources(samples, queries) else samples
  resources <- choose_resources(
    args$backend, args$device, args$threads, queries$rows, samples$columns, samples$rows,
    source = source, workers = args$workers
  )
  shape <- c(queries$rows, k)
  out <- check_out(args$out, list(index = shape, distance = shape)[c(TRUE, distances)])
  # Arrays that lie elsewhere are filled from R's own matrices.
  options$out <- out_for(out, resources)
  require_memory_for_neighbours(queries$rows, k, distances, resources, is.null(options$out))

  input <- list(source = source, metric = metric, precision = precision)
  result <- run_native(input, resources, function(input, resources) {
    .Call(C_neighbours, input, options, resources)
  })
  if (failed(result)) {
    abort_search(result, samples, queries)
  }
  report_search(result$profile, verbosity)
  result[names(out)] <- Map(function(x, values) {
    if (is.null(values)) labelled(x, options$dimnames) else fill_out(x, values)
  }, out, result[names(out)])
  structure(
    list(
      index = result$index,
      distance = result$distance,
      backend = result$backend
    ),
    search = list(samples = as.integer(samples$rows), query = has_query, metric = metric),
    class = "neighbors_cuda"
  )
}

check_neighbour_count <- function(k, rows, has_query) {
  if (length(k) > 1L && rows == 1) {
    abort_value(
      "k", "a whole number from 1", k,
      " Mind the order: `neighbors_cuda(samples, k)`, but `knn_cuda(k, samples)`."
    )
  }
  k <- check_whole(k, "k", 1, Inf, wanted = "a whole number from 1")
  most <- if (has_query) rows else rows - 1
  if (k > most) {
    abort_argument(
      "`k` asks for ", counted(k, "neighbour"), ", but `samples` has only ", counted(rows, "row"),
      if (!has_query) ", and a row is not its own neighbour", ".",
      if (most > 0) paste0(" Ask for at most ", whole(most), ".")
    )
  }
  k
}

# Returns the number of `clusters`, and whichever of `centroids` and `assignments` were given.
check_clusters <- function(centroids, assignments, samples) {
  hints <- list(clusters = 0)
  if (!is.null(centroids)) {
    given <- matched_source(centroids, "centroids", samples, "`samples`")
    if (given$rows == 0) {
      abort_argument("`centroids` has no rows.")
    }
    hints <- list(clusters = given$rows, centroids = finite_cells(given, "Centres must be finite."))
  }
  if (!is.null(assignments)) {
    hints$assignments <- check_assignments(assignments, samples, if (hints$clusters > 0) given$rows)
    hints$clusters <- max(hints$clusters, hints$assignments)
  }
  if (hints$clusters > the$limits$clusters) {
    abort_argument(
      "`", if (is.null(centroids)) "assignments" else "centroids", "` has ", whole(hints$clusters),
      " clusters, and the limit is ", whole(the$limits$clusters), "."
    )
  }
  hints
}

# `clusters` is NULL without centroids.
check_assignments <- function(assignments, samples, clusters) {
  labels <- as_doubles(assignments, "assignments")
  if (length(labels) != samples$rows) {
    abort_argument(
      "`assignments` must have one value for each of the ", counted(samples$rows, "row"),
      " of `samples`, not ", whole(length(labels)), "."
    )
  }
  most <- if (is.null(clusters)) Inf else clusters
  wrong <- which(!is.finite(labels) | labels < 1 | labels > most | labels != trunc(labels))
  if (length(wrong) > 0L) {
    row <- wrong[1L]
    abort_argument(
      "`assignments` must be whole numbers from 1",
      if (!is.null(clusters)) paste0(" to ", whole(most), ", the number of `centroids`"),
      ", but that of ", name_row(samples, row), " is ", describe(labels[row]), ".",
      if (identical(labels[row], 0)) " If they count from 0, add 1.",
      fields = list(row = row)
    )
  }
  # Core keeps a centre for every number up to the largest.
  if (is.null(clusters) && max(labels) > samples$rows) {
    labels <- match(labels, unique(labels))
  }
  as.integer(labels)
}

# Core counts the rows of `query` on from those of `samples`.
abort_search <- function(failure, samples, queries) {
  source <- samples
  names_row <- failure$data_error %in% c("not_finite", "overflow", "zero_row")
  if (names_row && failure$row > samples$rows) {
    failure$row <- failure$row - as.integer(samples$rows)
    source <- queries
  }
  abort_failure(failure, source, advice = "Replace it, or remove that row.")
}

report_search <- function(profile, verbosity) {
  the$profile <- profile
  if (verbosity >= 1) {
    cat("examined ", format(100 * profile$examined, digits = 3L), "% of all pairs\n", sep = "")
  }
  if (verbosity >= 2) {
    print_phases(profile[c("upload", "clustering", "search", "download")])
  }
}

#' @rdname neighbors_cuda
#' @param x A result of `neighbors_cuda()`.
#' @export
print.neighbors_cuda <- function(x, ...) {
  search <- attr(x, "search", exact = TRUE)
  cat(
    "The ", counted(ncol(x$index), "nearest neighbour"), " of ",
    if (isTRUE(search$query)) paste0(counted(nrow(x$index), "query", "queries"), " among "),
    counted(search$samples, "row"), if (identical(search$metric, "cos")) ", by cosine",
    ", found on the ", name_backend(x), "\nFields: ", listed(names(x)), "\n",
    sep = ""
  )
  invisible(x)
}
