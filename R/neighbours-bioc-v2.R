# The methods for version 2 of BiocNeighbors. Its calls first run buildIndex(), and then dispatch on
# the index: up to 2.4 in findKNN() and its like, and from 2.6 in findKnnFromIndex() and its like.

# nolint start: object_name_linter.

define_bioc_v2_methods <- function(bioc, where) {
  searches <- list(
    findKNN = v2_find_knn, queryKNN = v2_query_knn,
    findNeighbors = v2_find_neighbors, queryNeighbors = v2_query_neighbors,
    findDistance = v2_find_distance, queryDistance = v2_query_distance
  )
  for (name in names(searches)) {
    generic <- or_default(bioc[[paste0(sub("KNN", "Knn", name), "FromIndex")]], bioc[[name]])
    setMethod(generic, "CudaIndexBase", as_method_of(generic, searches[[name]]), where = where)
  }
  # Where the generic dispatches on `X` too, "ANY" would lose to its own method for a matrix.
  build <- bioc$buildIndex
  signature <- c(X = "matrix", BNPARAM = "CudaParamBase")[build@signature]
  setMethod(build, signature, as_method_of(build, v2_build_index), where = where)
  if (!is.null(bioc$saveIndex)) {
    setMethod(bioc$saveIndex, "CudaIndexBase", v2_save_index, where = where)
    bioc$registerLoadIndexFunction(v2_algorithm, v2_load_index)
  }
}

# A function with the arguments of `generic`, whose names and order differ between releases. It
# passes to `search` the first of them, and by name the others that `search` has. The rest, such as
# `num.threads` and the options of other algorithms in the dots, are ignored.
as_method_of <- function(generic, search) {
  arguments <- formals(generic)
  named <- intersect(names(formals(search))[-1L], names(arguments))
  passed <- lapply(c(names(arguments)[1L], stats::setNames(nm = named)), as.name)
  as.function(c(arguments, as.call(c(quote(search), passed))))
}

v2_build_index <- function(x, BNPARAM, transposed) {
  build_bioc_index(x, BNPARAM, transposed)
}

v2_find_knn <- function(index, k, get.index, get.distance, subset) {
  v2_nearest(own_request(index, subset), k, get.index, get.distance)
}

v2_query_knn <- function(index, query, k, get.index, get.distance, subset, transposed) {
  v2_nearest(query_request(index, query, subset, transposed), k, get.index, get.distance)
}

v2_find_neighbors <- function(index, threshold, get.index, get.distance, subset) {
  bioc_within(own_request(index, subset), threshold, get.index, get.distance)
}

v2_query_neighbors <- function(index, query, threshold, get.index, get.distance, subset,
                               transposed) {
  bioc_within(query_request(index, query, subset, transposed), threshold, get.index, get.distance)
}

v2_find_distance <- function(index, k, subset) {
  v2_last_distance(own_request(index, subset), k)
}

v2_query_distance <- function(index, query, k, subset, transposed) {
  v2_last_distance(query_request(index, query, subset, transposed), k)
}

# loadIndex() chooses its function by the name in the file ALGORITHM.
v2_algorithm <- "cudakmeans::NeighborsCuda"

v2_save_index <- function(BNINDEX, dir, ...) {
  if (!is_string(dir) || !dir.exists(dir)) {
    abort_value("dir", "the path of an existing folder", dir)
  }
  saveRDS(BNINDEX, file.path(dir, "index.rds"))
  writeLines(v2_algorithm, file.path(dir, "ALGORITHM"))
}

v2_load_index <- function(dir, ...) {
  readRDS(file.path(dir, "index.rds"))
}

# nolint end

# Matrices for a single `k`. Lists for a `k` for each query, which I() marks if there is only one.
v2_nearest <- function(request, k, get_index, get_distance) {
  layouts <- c(v2_layout(get_index, "get.index"), v2_layout(get_distance, "get.distance"))
  is_single <- length(k) == 1L && !inherits(k, "AsIs")
  k <- cap_bioc_k(k, request)
  if (is_single) {
    found <- bioc_nearest(request, k)
    found[layouts == "transposed"] <- lapply(found[layouts == "transposed"], t)
  } else {
    found <- search_by_limit(request, per_query(k, "k", request), 2, function(part, limit) {
      lapply(bioc_nearest(part, max(limit)), function(cells) {
        lapply(seq_along(limit), function(i) cells[i, seq_len(limit[i])])
      })
    })
  }
  found[layouts != "absent"]
}

v2_layout <- function(get, arg) {
  if (is.character(get)) {
    check_choice(get, arg, c("normal", "transposed"))
  } else if (check_flag(get, arg)) {
    "normal"
  } else {
    "absent"
  }
}

# The distance from each query to its k-th neighbour, or 0 where `k` is 0.
v2_last_distance <- function(request, k) {
  distance <- v2_nearest(request, k, FALSE, TRUE)$distance
  if (is.list(distance)) {
    vapply(distance, function(row) max(0, row), 0)
  } else if (ncol(distance) > 0L) {
    distance[, ncol(distance)]
  } else {
    numeric(request$count)
  }
}
