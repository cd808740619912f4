# NeighborsCudaParam(): the classes of the parameter and its index, and their registration with
# whichever version of BiocNeighbors is loaded. neighbours-bioc-v1.R and -v2.R have the methods.

#' Search from Bioconductor's packages
#'
#' `NeighborsCudaParam()` makes a `BNPARAM` for the BiocNeighbors package. With it, `findKNN()`,
#' `queryKNN()`, `findNeighbors()`, `queryNeighbors()`, `findMutualNN()` and `buildIndex()` run this
#' package's exact search. So do the functions of scran, scater and bluster that call them.
#'
#' Arguments and results follow the installed version of BiocNeighbors:
#'
#' | | Version 1 | Version 2 |
#' |---|---|---|
#' | An index is given as | `BNINDEX` | `X` |
#' | `findNeighbors()` lists a row itself | yes, first | no |
#' | `transposed` in a query applies to | `query` | `X` and `query` |
#' | The distance to the last neighbour | `last = 1` | `findDistance()`, `queryDistance()` |
#' | A `k` for each row, and `get.index = "transposed"` | no | yes |
#'
#' Both take `subset`, `get.index`, `get.distance` and a `threshold` for each row. A `k` that is too
#' large is lowered with a warning. Columns are matched by position, whatever their names.
#'
#' @section Differences from BiocNeighbors' own algorithms:
#' * Neighbours are always sorted by distance, and ties by row number. There is no warning of ties.
#' * `BPPARAM` and `num.threads` are ignored. Set `threads` here instead.
#' * `X` must have a row, and under `"Cosine"` a row of zeros is an error.
#' * There is no `defineBuilder()` method, so packages that call version 2 from C++ cannot use this
#'   parameter.
#'
#' The methods for version 2 are tested against its documented interface, not the package itself.
#'
#' @section Saving, and parallel workers:
#' A parameter or an index may be saved with [saveRDS()], or sent to a BiocParallel worker on which
#' cudakmeans is installed. An index is then prepared again by its first search, as
#' [neighbors_index()] describes. `saveIndex()` works too, in the versions that have it.
#'
#' @param distance `"Euclidean"`, or `"Cosine"` for the Euclidean distance between rows that are
#'   scaled to unit length. That is BiocNeighbors' convention, whereas [neighbors_cuda()] reports
#'   angles. `"Manhattan"` is not supported.
#' @inheritParams neighbors_index
#' @return A `BiocNeighborParam` with the slots `distance` and `arguments`. The latter lists the
#'   other arguments that were given.
#' @seealso [as_neighbors()] to convert the result of a search that has already run.
#' @examples
#' \donttest{
#' if (requireNamespace("BiocNeighbors", quietly = TRUE)) {
#'   x <- as.matrix(iris[1:4])
#'   str(BiocNeighbors::findKNN(x, k = 5, BNPARAM = NeighborsCudaParam()))
#' }
#' }
#' @export
NeighborsCudaParam <- function(distance = "Euclidean", ..., # nolint: object_name_linter.
                               device = 0, precision = "double", backend = "auto", threads = NULL) {
  check_no_dots(list(...), "distance", "NeighborsCudaParam")
  if (!requireNamespace("BiocNeighbors", quietly = TRUE)) {
    abort("missing_function", "`NeighborsCudaParam()` needs the BiocNeighbors package. Install it.")
  }
  bioc_metric(distance)
  check_precision(precision)
  arguments <- list(device = device, precision = precision, backend = backend, threads = threads)
  given <- !c(missing(device), missing(precision), missing(backend), missing(threads))
  new("NeighborsCudaParam", distance = distance, arguments = arguments[given])
}

# The `metric` for one of BiocNeighbors' distances.
bioc_metric <- function(distance) {
  metrics <- c(Euclidean = "L2", Cosine = "cos")
  if (identical(distance, "Manhattan")) {
    abort(
      "unsupported", "cudakmeans has no Manhattan distance. Use \"Euclidean\" or \"Cosine\", or ",
      "search with `BiocNeighbors::VptreeParam(distance = \"Manhattan\")`."
    )
  }
  metrics[[check_choice(distance, "distance", names(metrics))]]
}

build_bioc_index <- function(x, param, transposed) {
  metric <- bioc_metric(param@distance)
  rows <- bioc_rows(x, "X", transposed)
  if (nrow(rows) == 0L) {
    abort_argument("`X` has no observations.")
  }
  usable <- usable_rows(as_source(rows, "X"), metric, "double")
  if (!is.null(usable)) {
    abort_argument(
      "Observation ", setdiff(seq_len(nrow(rows)), usable + 1L)[1L], " of `X` has NA, NaN or Inf",
      if (metric == "cos") ", or only zeros and so no direction", ". Remove it."
    )
  }
  index <- do.call(function(...) neighbors_index(rows, metric, ...), param@arguments)
  # A `subset` of scaled rows loses the attributes of scale(), and must not be taken for unscaled.
  index["scaling"] <- list(NULL)
  new("NeighborsCudaIndex", index = index, distance = param@distance)
}

# Any input as a matrix or a dgCMatrix with a row for each observation.
bioc_rows <- function(x, arg, transposed) {
  check_flag(transposed, "transposed")
  # A transposed matrix may have more columns than a source can.
  rows <- if (is_index_matrix(x)) x else kept_samples(x, as_source(x, arg))
  if (!transposed) rows else if (isS4(rows)) Matrix::t(rows) else t(rows)
}

# The neighbors_index() inside a NeighborsCudaIndex, which may have been read from a file.
unwrap_bioc_index <- function(x) {
  check_index(x@index, "BNINDEX")
  x@index
}

# The classes extend those of BiocNeighbors, so they can exist only once it is loaded. The
# environment `where` receives the definitions.
#
# In a new process, the dispatch on a saved object may be what loads this package. R then looks for
# the class in this namespace, and only for inherited methods. So BiocNeighbors' generics get their
# methods on two virtual parents.
define_bioc_classes <- function(where) {
  bioc <- asNamespace("BiocNeighbors")
  setClass("CudaParamBase", contains = c("BiocNeighborParam", "VIRTUAL"), where = where)
  setClass("CudaIndexBase", contains = c("BiocNeighborIndex", "VIRTUAL"), where = where)
  setClass("NeighborsCudaParam",
    contains = "CudaParamBase", slots = c(arguments = "list"), where = where
  )
  setClass("NeighborsCudaIndex",
    contains = "CudaIndexBase", slots = c(index = "ANY", distance = "character"), where = where
  )
  setMethod("show", "NeighborsCudaParam", show_param, where = where)
  setMethod("dim", "NeighborsCudaIndex", function(x) dim(x@index), where = where)
  setMethod("dimnames", "NeighborsCudaIndex", function(x) list(rownames(x@index$samples), NULL),
    where = where
  )
  if (package_version(getNamespaceVersion(bioc)) < "1.99") {
    define_bioc_v1_methods(bioc, where)
  } else {
    define_bioc_v2_methods(bioc, where)
  }
}

# At loading rather than at first use, so that a saved parameter or index works in a new process.
methods::setLoadAction(function(namespace) {
  setHook(packageEvent("BiocNeighbors", "onLoad"), function(...) {
    # This namespace is sealed by then.
    define_bioc_classes(list2env(list(.packageName = "cudakmeans"), parent = namespace))
  })
  if (isNamespaceLoaded("BiocNeighbors")) define_bioc_classes(namespace)
}, "BiocNeighbors")
