# neighbors_within(): the radius search.

#' All pairs of rows within a distance
#'
#' For each row of `samples`, or of `query` if that is given, `neighbors_within()` finds every row
#' of `samples` whose distance is at most `radius`. Use it to find duplicates, or for DBSCAN.
#'
#' The distances are those that [neighbors_cuda()] reports, and a pair at exactly `radius` is
#' included. The result is exact and reproducible in the same way. Without `query`, a row is not
#' paired with itself, and each pair appears in both orders.
#'
#' @section Limits:
#' The result takes 16 bytes for each pair, and the search as much again. If main memory cannot hold
#' that, the error has the class `cudakmeans_error_memory`, and its field `pairs` has an estimate of
#' their number. A large search is first tried on a sample of the rows, so that this error usually
#' comes at once.
#'
#' @inheritParams neighbors_cuda
#' @param radius The largest distance: Euclidean, or an angle in radians under cosine. Under `"dot"`
#'   the distances are negated inner products, so `radius = -5` finds the products of at least 5.
#' @param na `"error"` stops at the first `NA`, `NaN` or `Inf`. With `"omit"` such a row keeps its
#'   number, and is in no pair.
#' @return A list of class `"neighbors_within"`, which is plain R data. Its first three fields have
#'   an element for each pair, and are sorted by query, then by distance, and then by index.
#'   * `query`: the row number in `query`, or else in `samples`.
#'   * `index`: the row number in `samples`.
#'   * `distance`: their distance.
#'   * `backend`: `"cuda"` or `"cpu"`.
#'
#'   `as.data.frame()` gives the first three as columns.
#' @seealso [as_neighbors()] to convert the result for dbscan, or to a sparse matrix.
#' @examples
#' # The rows of iris that are equal
#' as.data.frame(neighbors_within(iris[1:4], 0))
#'
#' pairs <- neighbors_within(iris[1:4], 0.4)
#' pairs
#' tabulate(pairs$query, nrow(iris)) # the neighbours of each row
#' @export
neighbors_within <- function(samples, radius, query = NULL, metric = "L2", ..., device = 0,
                             verbosity = 0, precision = "double", backend = "auto", threads = NULL,
                             workers = NULL, na = "error") {
  check_no_dots(list(...), "metric", "neighbors_within")
  check_search_given(c(samples = missing(samples), radius = missing(radius)), "a radius")
  verbosity <- check_verbosity(verbosity)
  args <- search_arguments(environment(), missing(metric), missing(precision), missing(backend))
  search <- describe_search(args, query)
  radius <- check_radius(radius, search$metric)
  search <- prepare_search(place_search(search, args))
  request <- function(resources) list(k = 0, radius = radius)
  refuse_many_pairs(search, request)
  result <- run_search(search, request)
  report_search(result$profile, verbosity)
  own_numbers <- function(rows, source) if (is.null(source$kept)) rows else source$kept[rows] + 1L
  structure(
    list(
      query = own_numbers(result$query, search$queries),
      index = own_numbers(result$index, search$samples),
      distance = result$distance,
      backend = result$backend
    ),
    search = c(search_record(search), list(
      queries = as.integer(search$queries$rows), names = search$queries$row_names, radius = radius
    )),
    class = "neighbors_within"
  )
}

check_radius <- function(radius, metric) {
  radius <- plain_number(radius, "radius")
  is_one <- is.numeric(radius) && length(radius) == 1L && !is.na(radius)
  if (!is_one || (radius < 0 && metric != "dot")) {
    abort_value("radius", if (metric == "dot") "a number" else "a number from 0", radius)
  }
  as.double(radius)
}

# A pair's bytes in the search and in the result.
pair_bytes <- 32

# If the pairs might be too many for the memory, estimates their number from a sample of the queries
# and one of the samples. The search itself refuses what this lets through.
refuse_many_pairs <- function(search, request) {
  all <- as.double(rows_in_use(search$queries)) * rows_in_use(search$samples)
  if (all <= 2^26 || host_has_memory(pair_bytes * all)) {
    return(invisible())
  }
  count <- max(32, min(1024, sqrt(2^29 / search$samples$columns)))
  search$queries <- subsample_source(search$queries, count, 0)
  search$samples <- subsample_source(search$samples, count, 0.5)
  search$has_query <- TRUE
  search$index <- search$resources$workers <- NULL
  result <- try_search(search, request)
  found <- if (failed(result)) 0 else length(result$index)
  pairs <- all * found / rows_in_use(search$queries) / rows_in_use(search$samples)
  if (found >= 30 && !host_has_memory(0.75 * pair_bytes * pairs)) {
    abort_many_pairs(pairs)
  }
}

# Keeps one row from each of `count` equal ranges of those in use, at an irregular place in the half
# of the range that starts at `from`. So the two halves give different rows.
subsample_source <- function(source, count, from) {
  rows <- rows_in_use(source)
  if (rows > count) {
    ranges <- seq_len(count) - 1
    picked <- as.integer((ranges + from + (ranges * 0.618034) %% 0.5) * rows / length(ranges))
    source$kept <- if (is.null(source$kept)) picked else source$kept[picked + 1L]
  }
  source
}

abort_many_pairs <- function(pairs) {
  abort(
    "memory", "About ", whole(signif(pairs, 2L)), " pairs are within `radius`. They need about ",
    gigabytes(pair_bytes * pairs), ", which is more than the host has available. Lower `radius`, ",
    "or search for fewer rows at a time with `query`.",
    fields = list(pairs = pairs)
  )
}

# Returns what a result records about its search. The user may have edited the result.
check_pairs <- function(x, arg) {
  search <- attr(x, "search", exact = TRUE)
  if (!is.list(search) || !all(c("samples", "queries", "query", "radius") %in% names(search))) {
    abort_argument("`", arg, "` has lost its \"search\" attribute. Search again.")
  }
  require_fields(x, arg, pair_fields, "Search again")
  if (length(unique(lengths(unclass(x)[pair_fields]))) != 1L) {
    abort_argument("The `query`, `index` and `distance` of `", arg, "` must have the same length.")
  }
  search
}

pair_fields <- c("query", "index", "distance")

#' @rdname neighbors_within
#' @param x A result of `neighbors_within()`.
#' @export
print.neighbors_within <- function(x, ...) {
  search <- check_pairs(x, "x")
  check_choice(x[["backend"]], "x$backend", c("cpu", "cuda"))
  cat(
    counted(length(x$index), "pair"), " within ", format(search$radius), " of ",
    if (isTRUE(search$query)) paste0(counted(search$queries, "query", "queries"), " and "),
    counted(search$samples, "row"), name_metric(search$metric), ", found on the ", name_backend(x),
    "\nFields: ", listed(names(x)), "\n",
    sep = ""
  )
  invisible(x)
}

#' @rdname neighbors_within
#' @param row.names,optional As in [as.data.frame()].
#' @export
as.data.frame.neighbors_within <- function(x, row.names = NULL, # nolint: object_name_linter.
                                           optional = FALSE, ...) {
  check_pairs(x, "x")
  as.data.frame(unclass(x)[pair_fields], row.names = row.names, optional = optional)
}
