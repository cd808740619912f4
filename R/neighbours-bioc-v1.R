# The methods for version 1 of BiocNeighbors, whose generics dispatch on `BNINDEX` and `BNPARAM`,
# and pass all options in the dots. The arguments have its names, and its order.

# nolint start: object_name_linter.

define_bioc_v1_methods <- function(bioc, where) {
  searches <- list(
    findKNN = v1_find_knn, queryKNN = v1_query_knn,
    findNeighbors = v1_find_neighbors, queryNeighbors = v1_query_neighbors
  )
  signatures <- list(
    c("missing", "CudaParamBase"), c("CudaIndexBase", "missing"),
    c("CudaIndexBase", "CudaParamBase")
  )
  for (name in names(searches)) {
    for (signature in signatures) {
      setMethod(bioc[[name]], signature, searches[[name]], where = where)
    }
  }
  setMethod(bioc$buildIndex, "CudaParamBase", v1_build_index, where = where)
  setMethod(bioc$bndata, "CudaIndexBase", v1_data, where = where)
  setMethod(bioc$bnorder, "CudaIndexBase", function(x) seq_len(nrow(x)), where = where)
}

v1_build_index <- function(X, transposed = FALSE, ..., BNPARAM) {
  check_no_dots(list(...), "transposed", "buildIndex")
  build_bioc_index(X, BNPARAM, transposed)
}

# The samples as columns, as they are searched.
v1_data <- function(x) {
  index <- unwrap_bioc_index(x)
  rows <- as.matrix(index$samples)
  t(rows / if (index$metric == "cos") sqrt(rowSums(rows^2)) else 1)
}

# In these four, `raw.index` changes nothing because an index keeps the samples in their order.

v1_find_knn <- function(X, k, get.index = TRUE, get.distance = TRUE, last = k, BPPARAM = NULL, ...,
                        subset = NULL, transposed = FALSE, raw.index = FALSE, warn.ties = TRUE,
                        BNINDEX, BNPARAM) {
  check_no_dots(list(...), "BPPARAM", "findKNN")
  index <- if (missing(BNINDEX)) build_bioc_index(X, BNPARAM, transposed) else BNINDEX
  v1_nearest(own_request(index, subset), k, last, get.index, get.distance)
}

v1_query_knn <- function(X, query, k, get.index = TRUE, get.distance = TRUE, last = k,
                         BPPARAM = NULL, ..., subset = NULL, transposed = FALSE, raw.index = FALSE,
                         warn.ties = TRUE, BNINDEX, BNPARAM) {
  check_no_dots(list(...), "BPPARAM", "queryKNN")
  index <- if (missing(BNINDEX)) build_bioc_index(X, BNPARAM, FALSE) else BNINDEX
  v1_nearest(query_request(index, query, subset, transposed), k, last, get.index, get.distance)
}

v1_find_neighbors <- function(X, threshold, get.index = TRUE, get.distance = TRUE, BPPARAM = NULL,
                              ..., subset = NULL, transposed = FALSE, raw.index = FALSE, BNINDEX,
                              BNPARAM) {
  check_no_dots(list(...), "BPPARAM", "findNeighbors")
  index <- if (missing(BNINDEX)) build_bioc_index(X, BNPARAM, transposed) else BNINDEX
  bioc_within(own_request(index, subset), threshold, get.index, get.distance, lists_itself = TRUE)
}

v1_query_neighbors <- function(X, query, threshold, get.index = TRUE, get.distance = TRUE,
                               BPPARAM = NULL, ..., subset = NULL, transposed = FALSE,
                               raw.index = FALSE, BNINDEX, BNPARAM) {
  check_no_dots(list(...), "BPPARAM", "queryNeighbors")
  index <- if (missing(BNINDEX)) build_bioc_index(X, BNPARAM, FALSE) else BNINDEX
  bioc_within(query_request(index, query, subset, transposed), threshold, get.index, get.distance)
}

# nolint end

# The `last` of the `k` nearest neighbours.
v1_nearest <- function(request, k, last, get_index, get_distance) {
  wanted <- c(check_flag(get_index, "get.index"), check_flag(get_distance, "get.distance"))
  k <- cap_bioc_k(check_number(k, "k", 0, Inf), request)
  columns <- utils::tail(seq_len(k), min(trunc(check_number(last, "last", 0, Inf)), k))
  lapply(bioc_nearest(request, k)[wanted], function(cells) cells[, columns, drop = FALSE])
}
