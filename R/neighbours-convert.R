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
#' | `"dbscan"` | `dist`, `id`, `k`, `sort`, `metric` | no | `kNN()`, `sNN()`, `jpclust()` |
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
#' not symmetric. A duplicate's distance is a stored 0, which `Matrix::drop0()` would lose.
#'
#' Do not give the sparse matrix to uwot, which drops those zeros: on data with duplicate rows it
#' then fails, or builds another graph. Write
#' `uwot::umap(NULL, nn_method = as_neighbors(nn, "uwot"))`, which keeps the duplicates.
#'
#' Distances are not converted: they are Euclidean and not squared, or angles under cosine. For
#' dbscan, `metric` is accordingly `"euclidean"` or `"angular"`, and the result has `kNN()`'s class.
#'
#' A row that `na = "omit"` left out has `NA` for its neighbours, and is empty in the sparse matrix.
#' uwot, Rtsne and dbscan cannot use such rows, so their formats are then an error.
#'
#' To use fewer neighbours, you may keep the same columns of `nn$index` and `nn$distance`. An edit
#' that leaves them inconsistent, such as removing rows, is an error that names the field.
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
  search <- check_neighbours(nn, "nn")
  require_fields(nn, "nn", "distance", "Search again")
  if (!identical(dim(nn$index), dim(nn$distance))) {
    abort_argument("`nn$index` and `nn$distance` must be matrices of the same size.")
  }
  if (!search$query && nrow(nn$index) != search$samples) {
    abort_argument(
      "`nn$index` has ", counted(nrow(nn$index), "row"), ", but the search had ", search$samples,
      ". For some rows only, search with `query`."
    )
  }
  if (format == "Rtsne" && search$query) {
    abort_argument(
      "`nn` was made with `query`, but Rtsne needs the neighbours of the samples among ",
      "themselves. Search without `query`."
    )
  }
  if (format == "sparse") {
    check_sparse_possible(nn)
  }
  nn[c("index", "distance")] <- lapply(nn[c("index", "distance")], to_base)
  check_neighbour_cells(nn, search, format)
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
    dbscan = dbscan_neighbours(nn, search),
    sparse = sparse_neighbours(nn, search)
  )
}

# Returns what a result records about its search. The user may have edited the result.
check_neighbours <- function(nn, arg) {
  if (!inherits(nn, "neighbors_cuda")) {
    abort_value(
      arg, "a result of `neighbors_cuda()`", nn,
      if (is.matrix(nn)) " That of `knn_cuda()` has no distances."
    )
  }
  search <- attr(nn, "search", exact = TRUE)
  if (!is.list(search) || !all(c("samples", "query", "metric") %in% names(search))) {
    abort_argument("`", arg, "` has lost its \"search\" attribute. Search again.")
  }
  require_fields(nn, arg, "index", "Search again")
  if (length(dim(nn$index)) != 2L) {
    abort_value(paste0(arg, "$index"), "a matrix", nn$index)
  }
  search
}

# Other packages use the row numbers in native code, without checking them.
check_neighbour_cells <- function(nn, search, format) {
  if (!are_row_numbers(nn$index, search$samples)) {
    abort_argument("`nn$index` must hold row numbers from 1 to ", search$samples, ".")
  }
  if (!is.numeric(nn$distance)) {
    abort_value("nn$distance", "a matrix of numbers", nn$distance)
  }
  for (field in if (format %in% c("uwot", "Rtsne", "dbscan")) c("index", "distance")) {
    if (anyNA(nn[[field]])) {
      abort_argument(
        "Row ", arrayInd(which(is.na(nn[[field]]))[1L], dim(nn$index))[1L], " of `nn$", field,
        "` has NA, which ", format, " cannot use.",
        if (field == "index") " Remove the incomplete rows before the search."
      )
    }
  }
  itself <- if (!search$query && format != "sparse") which(nn$index == seq_len(search$samples))
  if (length(itself) > 0L) {
    abort_argument(
      "Row ", arrayInd(itself[1L], dim(nn$index))[1L], " of `nn$index` lists itself. Give the ",
      "result of the search as it was: the formats that need each row itself add it."
    )
  }
}

dbscan_neighbours <- function(nn, search) {
  k <- ncol(nn$index)
  result <- lapply(list(dist = nn$distance, id = nn$index), `colnames<-`, seq_len(k))
  # The columns may have been reordered, or the distances transformed.
  rising <- vapply(seq_len(k)[-1L], function(j) all(nn$distance[, j] >= nn$distance[, j - 1L]), NA)
  metric <- if (search$metric == "cos") "angular" else "euclidean"
  structure(c(result, list(k = k, sort = all(rising), metric = metric)), class = c("kNN", "NN"))
}

check_sparse_possible <- function(nn) {
  if (!requireNamespace("Matrix", quietly = TRUE)) {
    abort("missing_function", "`format = \"sparse\"` needs the Matrix package. Install it.")
  }
  if (length(nn$index) > .Machine$integer.max) {
    abort_argument(
      "`nn` has ", whole(length(nn$index)), " neighbours in all, and a sparse matrix holds at ",
      "most ", .Machine$integer.max, ". Lower `k`."
    )
  }
}

sparse_neighbours <- function(nn, search) {
  names <- rownames(nn$index)
  found <- which(!is.na(nn$index))
  sparse <- Matrix::sparseMatrix(
    i = row(nn$index)[found], j = nn$index[found], x = nn$distance[found],
    dims = c(nrow(nn$index), search$samples), dimnames = list(names, if (!search$query) names)
  )
  # sparseMatrix() would have added up the distances of such a pair.
  if (length(sparse@x) < length(found)) {
    abort_argument("A row of `nn$index` lists the same neighbour twice. Search again.")
  }
  sparse
}
