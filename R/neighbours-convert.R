# as_neighbors(): puts a search's result into the shapes that other packages take.

#' Convert neighbours for another package
#'
#' Converts a result of [neighbors_cuda()] or [neighbors_within()] to the form that another package
#' takes or returns. Packages differ in the names of the fields, and in whether a row counts as its
#' own first neighbour. None of them raises an error if given the wrong convention: the result is
#' only worse.
#'
#' @section Nearest neighbours:
#' | `format` | Fields | A row lists itself first | Replaces the result of, or is passed to |
#' |---|---|---|---|
#' | `"uwot"` | `idx`, `dist` | yes | `nn_method` of `umap()` and `umap_transform()` |
#' | `"Rtsne"` | `index`, `distance` | no | The first arguments of `Rtsne_neighbors()` |
#' | `"dbscan"` | `dist`, `id`, `k`, `sort`, `metric` | no | `kNN()`, `sNN()`, `jpclust()` |
#' | `"FNN"` | `nn.index`, `nn.dist` | no | `get.knn()` and `get.knnx()` |
#' | `"RANN"` | `nn.idx`, `nn.dists` | yes | `nn2()` |
#' | `"BiocNeighbors"` | `index`, `distance` | no | `findKNN()` and `queryKNN()` |
#' | `"Seurat"` | A `Neighbor` object | yes | `FindNeighbors(return.neighbor = TRUE)`, `RunUMAP()` |
#' | `"snn"` | A sparse matrix | yes | The `snn` graph of `FindNeighbors()`, `FindClusters()` |
#'
#' In the formats where a row lists itself, the matrices have `k + 1` columns. So search with
#' `k = 14` to get uwot's `n_neighbors = 15`, and with `k = 19` for Seurat's `k.param = 20`. To
#' match Rtsne's own search, use `k = 3 * perplexity`.
#'
#' If the search had a `query`, no format adds that column, since a query is not one of the samples.
#' `"Rtsne"` and `"snn"` are then an error.
#'
#' `"sparse"` gives a `dgCMatrix` of the Matrix package, with one row for each query and one column
#' for each sample. Cell `[i, j]` holds the distance from `i` to its neighbour `j`, so the matrix is
#' not symmetric. A duplicate's distance is a stored 0, which `Matrix::drop0()` would lose.
#'
#' Do not give the sparse matrix to uwot, which drops those zeros: on data with duplicate rows it
#' then fails, or builds another graph. Write
#' `uwot::umap(NULL, nn_method = as_neighbors(nn, "uwot"))`, which keeps the duplicates.
#'
#' A row that `na = "omit"` left out has `NA` for its neighbours, and is empty in the sparse matrix.
#' uwot, Rtsne, dbscan and Seurat cannot use such rows, so their formats and `"snn"` are then an
#' error.
#'
#' To use fewer neighbours, you may keep the same columns of `nn$index` and `nn$distance`. An edit
#' that leaves them inconsistent, such as removing rows, is an error that names the field.
#'
#' @section The shared-neighbour graph:
#' `"snn"` gives the graph that Seurat builds from the same neighbours, as a symmetric `dgCMatrix`.
#' Each row has a set of `k + 1` rows: itself and its neighbours. Cell `[i, j]` is the Jaccard index
#' of two such sets, or 0 if that is below `prune`. The diagonal is 1. The graph is pruned while it
#' is built, so memory follows the edges that remain.
#'
#' Seurat identifies cells by name, so `"snn"` and `"Seurat"` name rows by their numbers if they
#' have no names. To store the graph in a Seurat object, pass it through `SeuratObject::as.Graph()`,
#' as `vignette("neighbors", "cudakmeans")` shows.
#'
#' @section Pairs within a radius:
#' A result of [neighbors_within()] has three formats. In none of them does a row list itself.
#'
#' | `format` | Result | Replaces the result of, or is passed to |
#' |---|---|---|
#' | `"dbscan"` | The lists `dist` and `id`; `eps`, `metric`, `sort` | `frNN()`, `dbscan()` |
#' | `"BiocNeighbors"` | The lists `index` and `distance` | `findNeighbors()`, `queryNeighbors()` |
#' | `"sparse"` | A `dgCMatrix`, as above | |
#'
#' The lists have a vector for each query. Do not give `dbscan()` a search that had a `query`: as
#' with such a result of `frNN()`, it would take the samples' row numbers for those of queries.
#' `findNeighbors()` listed each row itself before version 2 of BiocNeighbors.
#'
#' You may remove or reorder pairs, in all three of `nn$query`, `nn$index` and `nn$distance`.
#'
#' @section Distances:
#' Distances are Euclidean and not squared, or angles under cosine. For dbscan, `metric` is
#' accordingly `"euclidean"` or `"angular"`. Only `"Seurat"` converts angles, to what Seurat's own
#' cosine search reports: the Euclidean distances between rows that are scaled to unit length.
#'
#' Negated inner products are not distances, so a search with `metric = "dot"` converts only to
#' `"sparse"` and `"snn"`.
#'
#' @param nn A result of [neighbors_cuda()] or [neighbors_within()].
#' @param format `"uwot"`, `"Rtsne"`, `"dbscan"`, `"FNN"`, `"RANN"`, `"BiocNeighbors"`, `"sparse"`,
#'   `"Seurat"` or `"snn"`. The default is `"uwot"`, or `"dbscan"` for pairs within a radius.
#'   `"sparse"` and `"snn"` need the Matrix package, and `"Seurat"` needs SeuratObject.
#' @param prune For `"snn"`, the smallest Jaccard index that is kept: Seurat's `prune.SNN`.
#' @return A list of the fields above, a sparse matrix, or a `Neighbor` object.
#' @seealso [NeighborsCudaParam()] to have Bioconductor's packages run the search themselves.
#' @examples
#' nn <- neighbors_cuda(iris[1:4], 14)
#' str(as_neighbors(nn, "uwot"))
#' str(as_neighbors(nn, "FNN"))
#'
#' if (requireNamespace("Matrix", quietly = TRUE)) {
#'   as_neighbors(neighbors_cuda(c(1, 2, 4, 8, 16), 2), "sparse")
#'   as_neighbors(nn, "snn")[1:5, 1:5]
#' }
#' if (requireNamespace("dbscan", quietly = TRUE)) {
#'   dbscan::dbscan(as_neighbors(neighbors_within(iris[1:4], 0.45)), minPts = 5)
#' }
#' @export
as_neighbors <- function(nn, format = c(
                           "uwot", "Rtsne", "dbscan", "FNN", "RANN", "BiocNeighbors", "sparse"
                         ), prune = 1 / 15) {
  is_radius <- inherits(nn, "neighbors_within")
  format <- check_neighbour_format(format, default = if (is_radius) "dbscan" else "uwot")
  if (!missing(prune) && format != "snn") {
    abort_argument("`prune` applies only to `format = \"snn\"`.")
  }
  prune <- check_number(prune, "prune", 0, 1)
  if (is_radius) convert_pairs(nn, format) else convert_nearest(nn, format, prune)
}

# The signature lists only the first seven, because a released default cannot change.
neighbour_formats <- c(eval(formals(as_neighbors)$format), "Seurat", "snn")

check_neighbour_format <- function(format, default) {
  if (identical(format, eval(formals(as_neighbors)$format))) {
    return(default)
  }
  if (!is_string(format) || !format %in% neighbour_formats) {
    abort_value("format", paste("one of", toString(quoted(neighbour_formats))), format)
  }
  format
}

# Checks what a format needs of the search's metric, and of the installed packages.
check_format_possible <- function(format, search) {
  if (identical(search$metric, "dot") && !format %in% c("sparse", "snn")) {
    abort_argument(
      "`nn` was made with `metric = \"dot\"`, and holds negated inner products, but ", format,
      " needs distances. Search with \"L2\" or \"cos\", or use `format = \"sparse\"`."
    )
  }
  package <- switch(format,
    sparse = ,
    snn = "Matrix",
    Seurat = "SeuratObject"
  )
  if (!is.null(package) && !requireNamespace(package, quietly = TRUE)) {
    abort(
      "missing_function", "`format = ", quoted(format), "` needs the ", package,
      " package. Install it."
    )
  }
}

convert_nearest <- function(nn, format, prune) {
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
  if (format %in% c("Rtsne", "snn") && search$query) {
    abort_argument(
      "`nn` was made with `query`, but ", format, " needs the neighbours of the samples among ",
      "themselves. Search without `query`."
    )
  }
  check_format_possible(format, search)
  if (format %in% c("sparse", "snn")) {
    check_sparse_size(length(nn$index) + if (format == "snn") search$samples else 0, "Lower `k`.")
  }
  nn[c("index", "distance")] <- lapply(nn[c("index", "distance")], to_base)
  check_neighbour_cells(nn, search, format)
  pair <- list(unname(nn$index), unname(nn$distance))
  if (format %in% c("uwot", "RANN", "Seurat", "snn") && !search$query) {
    pair <- list(cbind(seq_len(search$samples), pair[[1L]]), cbind(0, pair[[2L]]))
  }
  switch(format,
    uwot = stats::setNames(pair, c("idx", "dist")),
    RANN = stats::setNames(pair, c("nn.idx", "nn.dists")),
    FNN = stats::setNames(pair, c("nn.index", "nn.dist")),
    Rtsne = ,
    BiocNeighbors = stats::setNames(pair, c("index", "distance")),
    dbscan = dbscan_neighbours(nn, search),
    sparse = sparse_neighbours(nn, search),
    Seurat = seurat_neighbours(pair, query_names(nn), search$metric),
    snn = snn_graph(pair[[1L]], query_names(nn), prune)
  )
}

# Returns what a result records about its search. The user may have edited the result.
check_neighbours <- function(nn, arg) {
  if (!inherits(nn, "neighbors_cuda")) {
    abort_value(
      arg, "a result of `neighbors_cuda()` or `neighbors_within()`", nn,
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
  refuses_na <- format %in% c("uwot", "Rtsne", "dbscan", "Seurat", "snn")
  for (field in if (refuses_na) c("index", "distance")) {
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
  settings <- list(k = k, sort = all(rising), metric = dbscan_metric(search))
  structure(c(result, settings), class = c("kNN", "NN"))
}

dbscan_metric <- function(search) {
  if (search$metric == "cos") "angular" else "euclidean"
}

query_names <- function(nn) {
  or_default(rownames(nn$index), as.character(seq_len(nrow(nn$index))))
}

seurat_neighbours <- function(pair, names, metric) {
  class <- methods::getClass("Neighbor", where = asNamespace("SeuratObject"))
  new(class, nn.idx = pair[[1L]], nn.dist = angle_to_chord(pair[[2L]], metric), cell.names = names)
}

# Under cosine, Seurat and BiocNeighbors report the Euclidean distance between two unit vectors.
angle_to_chord <- function(distance, metric) {
  if (metric == "cos") 2 * sin(distance / 2) else distance
}

check_sparse_size <- function(entries, advice) {
  if (entries > .Machine$integer.max) {
    abort_argument(
      "The result needs at least ", whole(entries), " entries, and a sparse matrix holds at most ",
      .Machine$integer.max, ". ", advice
    )
  }
}

sparse_neighbours <- function(nn, search) {
  found <- which(!is.na(nn$index))
  pairs <- lapply(list(query = row(nn$index), index = nn$index, distance = nn$distance), `[`, found)
  sparse_pairs(pairs, nrow(nn$index), rownames(nn$index), search)
}

# `pairs` has the fields of a radius search, for that many `queries` with those `names`.
sparse_pairs <- function(pairs, queries, names, search) {
  sparse <- Matrix::sparseMatrix(
    i = pairs$query, j = pairs$index, x = as.double(pairs$distance),
    dims = c(queries, search$samples), dimnames = list(names, if (!search$query) names)
  )
  # sparseMatrix() would have added up the distances of such a pair.
  if (length(sparse@x) < length(pairs$index)) {
    abort_repeated_neighbour()
  }
  sparse
}

abort_repeated_neighbour <- function() {
  abort_argument("`nn$index` lists the same neighbour twice for one row. Search again.")
}
