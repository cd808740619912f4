# neighbors_cuda() and knn_cuda(): check the arguments, call the native search and shape its result.

#' Exact nearest neighbours on the GPU or the CPU
#'
#' For each row of `samples`, or of `query` if that is given, `neighbors_cuda()` finds the `k`
#' nearest rows of `samples` and their distances. `knn_cuda()` runs the same search with the
#' arguments of the kmcuda library, in its order, and returns only the row numbers. To search the
#' same samples many times, make a [neighbors_index()] of them.
#'
#' @section Exactness and reproducibility:
#' **Exact.** Neighbours are ordered by the reference distance that [kmeans_cuda()] defines: the sum
#' of squared differences, as a plain loop in double precision computes it. Equally distant rows are
#' ordered by row number. Lower precision and clusters are used only to rule out rows that cannot be
#' among the nearest. If the squares of the data would overflow or underflow a double, the data is
#' first scaled by a power of two.
#'
#' Without `query`, a row is not its own neighbour, but its duplicates are, at distance 0. With
#' `query`, no row is left out.
#'
#' **Reproducible.** The result is [identical()] in every field but `backend` on the CPU and the
#' GPU, with any number of threads and any `centroids` and `assignments`. R's random number
#' generator is not used.
#'
#' @section Limits:
#' `samples` and `query` may each have at most 2,147,483,647 rows, and 1,048,576 columns. `k` is
#' limited only by the number of samples. The result takes 12 bytes for each neighbour, or 4 from
#' `knn_cuda()`. If main memory cannot hold that, the search is refused at once, with an error of
#' class `cudakmeans_error_memory`.
#'
#' @section Sparse rows:
#' The CPU keeps sparse samples and queries sparse if at most a sixteenth of their cells are stored,
#' or fewer where the stored cells crowd into some columns. Time and memory then follow the stored
#' cells. One case is slower: under cosine, all samples that share no column with a query are nearly
#' equally far from it, so if it shares one with fewer than `k`, it is compared with every sample.
#'
#' A GPU gets sparse rows dense, so `backend = "auto"` uses one only if that should be faster.
#'
#' @param samples The rows to search among, in any form that [kmeans_cuda()] takes, or a
#'   [neighbors_index()].
#' @param k The number of neighbours. It may be at most the number of rows of `samples`, and without
#'   `query` at most one less.
#' @param query `NULL`, or the rows to find neighbours for, in any form that `samples` takes. Its
#'   columns are matched to those of `samples` as `newdata` is matched to a fit in
#'   [predict.kmeans_cuda()]: by name if both have names, and otherwise by position.
#' @param metric `"L2"` (or `"l2"`, `"euclidean"`), `"cos"` (or `"cosine"`, `"angular"`), or
#'   `"dot"`. Under cosine each row is divided by its norm, and distances are angles in radians. A
#'   row of zeros then counts as incomplete: see `na`. Under `"dot"` the nearest rows are those with
#'   the largest inner products, summed as a plain loop would, and distances are their negatives.
#'   `NULL` stands for `"L2"`, or for an index's own metric.
#' @param ... Must be empty. Later arguments must be named in full.
#' @param centroids,assignments Optional clusters of `samples`, such as the `centers` and `cluster`
#'   of a fit by [kmeans_cuda()]. The search uses clusters to skip distant rows. `centroids` has a
#'   row for each cluster, and its columns are matched as those of `query` are. `assignments` has
#'   the cluster of each sample, from 1. Give either, both or neither: the search makes its own
#'   clusters if that saves time. Poor or outdated clusters make it slower, but never change the
#'   result. An index ignores them.
#' @param verbosity 0 prints nothing, 1 prints the share of all pairs of rows that the search
#'   examined, and 2 or more also the time that each phase took.
#' @param out `NULL`, or [gpu_array]s to receive the result, each with a row for each query and `k`
#'   columns. `knn_cuda()` takes one array for the index, and `neighbors_cuda()` takes
#'   `list(index, distance)`. The index holds integers or doubles, and the distances have a floating
#'   type.
#' @param precision As in [kmeans_cuda()]: `"single"` or `"half"` rounds the data to save memory.
#'   `query` is rounded too.
#' @param na `"error"` stops at the first `NA`, `NaN` or `Inf` and names its row and column. With
#'   `"omit"` such a row is no row's neighbour, and its own neighbours and distances are `NA`. All
#'   rows keep their numbers, and `assignments` may be `NA`.
#' @inheritParams kmeans_cuda
#' @return `neighbors_cuda()` returns a list of class `"neighbors_cuda"`, which is plain R data.
#'   * `index`: an integer matrix with `k` columns and one row for each row of `query`, or else of
#'     `samples`, named by their row names. It holds row numbers of `samples`, nearest first.
#'   * `distance`: the distances to those rows: Euclidean and not squared, or as `metric` says.
#'   * `backend`: `"cuda"` or `"cpu"`.
#'
#'   `knn_cuda()` returns the matrix `index` alone.
#' @seealso [as_neighbors()] to convert the result for UMAP, t-SNE or a graph, and
#'   [neighbors_within()] for all rows within a distance.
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
                           backend = "auto", threads = NULL, workers = NULL, out = NULL,
                           na = "error") {
  check_no_dots(list(...), "metric", "neighbors_cuda")
  check_search_given(c(samples = missing(samples), k = missing(k)))
  if (!missing(query) && nargs() == 3L + !missing(backend)) {
    found <- search_index_directly(samples, k, query, if (!missing(backend)) backend)
    if (!is.null(found)) {
      return(found)
    }
  }
  args <- search_arguments(environment(), missing(metric), missing(precision), missing(backend))
  find_neighbours(args, query, distances = TRUE)
}

#' @rdname neighbors_cuda
#' @export
knn_cuda <- function(k, samples, centroids = NULL, assignments = NULL, metric = "L2", device = 0,
                     verbosity = 0, ..., precision = "double", backend = "auto", threads = NULL,
                     workers = NULL, out = NULL, na = "error") {
  if (any(c("train", "test", "cl") %in% ...names())) {
    abort_argument(not_a_classifier)
  }
  check_no_dots(list(...), "verbosity", "knn_cuda")
  check_search_given(c(k = missing(k), samples = missing(samples)))
  check_not_classifying(match.call(function(...) NULL), k, samples, centroids, assignments)
  args <- search_arguments(environment(), missing(metric), missing(precision), missing(backend))
  find_neighbours(args, query = NULL, distances = FALSE)$index
}

not_a_classifier <- paste(
  "`knn_cuda()` is not a classifier, as `class::knn()` is: it returns the row numbers of",
  "neighbours. To classify, take a vote among",
  "`classes[neighbors_cuda(train, k, query = test)$index]`, as in `?neighbors_cuda`."
)

# Recognises the arguments of class::knn(train, test, cl, k). `call` has them as they were written.
# With numbers for classes such a call is a valid search, and so gets only a warning.
check_not_classifying <- function(call, k, samples, centroids, assignments) {
  if (is_table(k) && is_table(samples)) {
    abort_value("k", "a whole number from 1", k, " ", not_a_classifier)
  }
  if (is.factor(assignments) || is.character(assignments)) {
    abort_value("assignments", "a numeric vector", assignments, " ", not_a_classifier)
  }
  k_is_fourth <- identical(names(call)[2:5], c("", "", "", "k"))
  if (k_is_fourth && uses_few_rows(assignments, centroids)) {
    warn("argument", "`assignments` uses few of the rows of `centroids`. ", not_a_classifier)
  }
}

is_table <- function(x) {
  inherits(x, c("matrix", "data.frame"))
}

uses_few_rows <- function(labels, rows) {
  holds_numbers(labels) && is_table(rows) && 2 * length(unique(labels)) < nrow(rows)
}

# `args` is from search_arguments().
find_neighbours <- function(args, query, distances) {
  verbosity <- check_verbosity(args$verbosity)
  search <- describe_search(args, query)
  k <- check_neighbour_count(args$k, search)
  omits <- search$na == "omit" || !is.null(search$samples$kept)
  clusters <- check_clusters(args$centroids, args$assignments, search$samples, omits)
  shape <- c(search$queries$rows, k)
  out <- check_out(args$out, list(index = shape, distance = shape)[c(TRUE, distances)])
  # Arrays are filled afterwards, from R's own matrices, if they are not on the job's device or if
  # rows may be left out.
  direct_out <- function(resources) if (!is.null(out) && !omits) out_for(out, resources)
  search <- place_search(search, args, function(resources) {
    if (is.null(direct_out(resources))) {
      require_memory_for_neighbours(shape[1L], k, distances, resources)
    }
  })

  # All that can be refused without reading the rows has been checked by now.
  search <- prepare_search(search)
  samples <- search$samples
  queries <- search$queries
  if (omits) {
    check_neighbour_count(k, search)
    clusters$assignments <- clusters$assignments[kept_rows(samples) + 1L]
  }
  dimnames <- if (!is.null(queries$row_names)) list(queries$row_names, NULL)
  result <- run_search(search, function(resources) {
    c(clusters, list(
      k = k, distances = distances, dimnames = if (is.null(queries$kept)) dimnames,
      out = direct_out(resources)
    ))
  })
  report_search(result$profile, verbosity)
  result <- restore_omitted(result, samples, queries, dimnames)
  for (name in names(out)) {
    result[[name]] <- if (is.null(result[[name]])) {
      labelled(out[[name]], dimnames)
    } else {
      fill_out(out[[name]], result[[name]])
    }
  }
  new_neighbours(result, search_record(search))
}

new_neighbours <- function(result, record) {
  neighbours <- result[c("index", "distance", "backend")]
  attr(neighbours, "search") <- record
  `class<-`(neighbours, "neighbors_cuda")
}

# Core numbers only the rows in use. This gives the samples their own numbers again, and each query
# that was left out a row of NA.
restore_omitted <- function(result, samples, queries, dimnames) {
  if (!is.null(samples$kept)) {
    result$index[] <- (samples$kept + 1L)[as.vector(result$index)]
  }
  if (!is.null(queries$kept)) {
    rows <- unname(by_row(seq_along(queries$kept), queries))
    for (field in c("index", if (!is.null(result$distance)) "distance")) {
      result[[field]] <- `dimnames<-`(result[[field]][rows, , drop = FALSE], dimnames)
    }
  }
  result
}

check_neighbour_count <- function(k, search) {
  samples <- search$samples
  has_query <- search$has_query
  rows <- rows_in_use(samples)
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
      if (!is.null(samples$kept)) paste(" once", omitted_rows(search$metric), "are left out"),
      if (!has_query) ", and a row is not its own neighbour", ".",
      if (most > 0) paste0(" Ask for at most ", whole(most), ".")
    )
  }
  k
}

# Checks the clusters that a caller may give to speed up a search. Only their form matters: whether
# they suit the samples cannot affect the result. Returns the number of `clusters`, and whichever of
# `centroids` and `assignments` were given. If the search `omits` rows, an assignment may be NA.
check_clusters <- function(centroids, assignments, samples, omits) {
  hints <- list(clusters = 0)
  if (!is.null(centroids)) {
    given <- matched_source(centroids, "centroids", samples, "`samples`")
    if (given$rows == 0) {
      abort_argument("`centroids` has no rows.")
    }
    hints <- list(clusters = given$rows, centroids = finite_cells(given, "Centres must be finite."))
  }
  if (!is.null(assignments)) {
    count <- if (hints$clusters > 0) given$rows
    hints$assignments <- check_assignments(assignments, samples, count, omits)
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

# `clusters` is the number of centroids, or NULL if none were given.
check_assignments <- function(assignments, samples, clusters, omits) {
  labels <- as_doubles(assignments, "assignments")
  if (length(labels) != samples$rows) {
    abort_argument(
      "`assignments` must have one value for each of the ", counted(samples$rows, "row"),
      " of `samples`, not ", whole(length(labels)), "."
    )
  }
  if (omits) {
    labels[is.na(labels)] <- 1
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
  # Core keeps a centre for every number up to the largest label, so very large labels are
  # renumbered.
  if (is.null(clusters) && max(labels) > samples$rows) {
    labels <- match(labels, unique(labels))
  }
  as.integer(labels)
}

#' @rdname neighbors_cuda
#' @param x A result of `neighbors_cuda()`.
#' @export
print.neighbors_cuda <- function(x, ...) {
  search <- check_neighbours(x, "x")
  check_choice(x[["backend"]], "x$backend", c("cpu", "cuda"))
  cat(
    "The ", counted(ncol(x$index), "nearest neighbour"), " of ",
    if (isTRUE(search$query)) paste0(counted(nrow(x$index), "query", "queries"), " among "),
    counted(search$samples, "row"), name_metric(search$metric),
    ", found on the ", name_backend(x), "\nFields: ", listed(names(x)), "\n",
    sep = ""
  )
  invisible(x)
}
