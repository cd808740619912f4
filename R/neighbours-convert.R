# as_neighbors(): puts a search's result into the shapes that other packages take.

#' Convert neighbours for another package
#'
#' Converts a result of [neighbors_cuda()] to the form that another package takes or returns.
#' Packages differ in the names of the two matrices, and in whether a row counts as its own first
#' neighbour. None of them raises an error if given the wrong convention: the result is only worse.
#'
#' | `format` | Fields | A row lists itself first | Replaces the result of, or is passed to |
#' |---|---|---|---|
#' | `"uwot"` | `idx`, `dist` | yes | `nn_method` of `umap()` and `umap_transform()` |
#' | `"Rtsne"` | `index`, `distance` | no | The first arguments of `Rtsne_neighbors()` |
#' | `"dbscan"` | `dist`, `id`, `k`, `sort` | no | `kNN()`, with its class; `sNN()`, `jpclust()` |
#' | `"FNN"` | `nn.index`, `nn.dist` | no | `get.knn()` and `get.knnx()` |
#' | `"RANN"` | `nn.idx`, `nn.dists` | yes | `nn2()` |
#' | `"BiocNeighbors"` | `index`, `distance` | no | `findKNN()` and `queryKNN()` |
#'
#' In the formats where a row lists itself, the matrices have `k + 1` columns. So search with
#' `k = 14` to get uwot's `n_neighbors = 15`. To match Rtsne's own search, use `k = 3 * perplexity`.
#'
#' If the search had a `query`, no format adds that column, since a query is not one of the samples.
#' Rtsne cannot use such a result, so `"Rtsne"` is then an error.
#'
#' `"sparse"` gives a `dgCMatrix` of the Matrix package, with one row for each query and one column
#' for each sample. Cell `[i, j]` holds the distance from `i` to its neighbour `j`, so the matrix is
#' not symmetric. A duplicate's distance is a stored 0, which `Matrix::drop0()` would lose. uwot
#' reads such a matrix by column: give it the transpose.
#'
#' Distances are not converted: they are Euclidean and not squared, or angles under cosine.
#'
#' @param nn A result of [neighbors_cuda()].
#' @param format The package whose convention to follow, or `"sparse"`. Only `"sparse"` needs a
#'   package to be installed.
#' @return A list of the fields above, or a sparse matrix.
#' @examples
#' nn <- neighbors_cuda(iris[1:4], 14)
#' str(as_neighbors(nn, "uwot"))
#' str(as_neighbors(nn, "FNN"))
#'
#' if (requireNamespace("Matrix", quietly = TRUE)) {
#'   as_neighbors(neighbors_cuda(c(1, 2, 4, 8, 16), 2), "sparse")
#' }
#' @export
as_neighbors <- function(nn, format = c(
                           "uwot", "Rtsne", "dbscan", "FNN", "RANN", "BiocNeighbors", "sparse"
                         )) {
  formats <- eval(formals(as_neighbors)$format)
  format <- if (identical(format, formats)) formats[1L] else check_choice(format, "format", formats)
  if (inherits(nn, "neighbors_cuda")) {
    nn[c("index", "distance")] <- lapply(nn[c("index", "distance")], to_base)
  }
  search <- check_neighbours(nn)
  if (format == "Rtsne" && search$query) {
    abort_argument(
      "`nn` was made with `query`, but Rtsne needs the neighbours of the samples among ",
      "themselves. Search without `query`."
    )
  }
  pair <- list(unname(nn$index), unname(nn$distance))
  if (format %in% c("uwot", "RANN") && !search$query) {
    pair <- list(cbind(seq_len(search$samples), pair[[1L]]), cbind(0, pair[[2L]]))
  }
  switch(format,
    uwot = stats::setNames(pair, c("idx", "dist")),
    RANN = stats::setNames(pair, c("nn.idx", "nn.dists")),
    FNN = stats::setNames(pair, c("nn.index", "nn.dist")),
    Rtsne = ,
    BiocNeighbors = stats::setNames(pair, c("index", "distance")),
    dbscan = dbscan_neighbours(nn),
    sparse = sparse_neighbours(nn, search)
  )
}

# Returns what `nn` records about its search.
check_neighbours <- function(nn) {
  search <- attr(nn, "search", exact = TRUE)
  if (!inherits(nn, "neighbors_cuda") || !is.list(search)) {
    abort_value(
      "nn", "a result of `neighbors_cuda()`", nn,
      if (is.matrix(nn)) " That of `knn_cuda()` has no distances."
    )
  }
  if (!is.matrix(nn$index) || !identical(dim(nn$index), dim(nn$distance))) {
    abort_argument("`nn$index` and `nn$distance` must be matrices of the same size.")
  }
  if (anyNA(to_base(nn$index))) {
    abort_argument(
      "`nn` has rows without neighbours, which other packages do not take. Remove the incomplete ",
      "rows from the data, and search again."
    )
  }
  if (!search$query && nrow(nn$index) != search$samples) {
    abort_argument(
      "`nn$index` has ", counted(nrow(nn$index), "row"), ", but the search had ", search$samples,
      ". For some rows only, search with `query`."
    )
  }
  search
}

dbscan_neighbours <- function(nn) {
  k <- ncol(nn$index)
  result <- lapply(list(dist = nn$distance, id = nn$index), `colnames<-`, seq_len(k))
  structure(c(result, list(k = k, sort = TRUE)), class = c("kNN", "NN"))
}

sparse_neighbours <- function(nn, search) {
  if (!requireNamespace("Matrix", quietly = TRUE)) {
    abort("missing_function", "`format = \"sparse\"` needs the Matrix package. Install it.")
  }
  if (length(nn$index) > .Machine$integer.max) {
    abort_argument(
      "`nn` has ", whole(length(nn$index)), " neighbours in all, and a sparse matrix holds at ",
      "most ", .Machine$integer.max, ". Lower `k`."
    )
  }
  names <- rownames(nn$index)
  Matrix::sparseMatrix(
    i = as.vector(row(nn$index)), j = as.vector(nn$index), x = as.vector(nn$distance),
    dims = c(nrow(nn$index), search$samples), dimnames = list(names, if (!search$query) names)
  )
}
