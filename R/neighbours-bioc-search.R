# The searches behind NeighborsCudaParam(), with the conventions that all versions of BiocNeighbors
# share.
#
# A request is a list of the `index` to search and the `count` of its queries. Those are the rows of
# the matrix `query`, or else the index's own samples with the row numbers `own`.

own_request <- function(bioc_index, subset) {
  index <- unwrap_bioc_index(bioc_index)
  own <- subset_rows(subset, index$samples)
  list(index = index, count = length(own), own = own)
}

query_request <- function(bioc_index, query, subset, transposed) {
  index <- unwrap_bioc_index(bioc_index)
  query <- bioc_rows(query, "query", transposed)
  if (ncol(query) != ncol(index)) {
    abort_argument(
      "`query` has ", counted(ncol(query), "dimension"), ", but `X` has ", ncol(index), "."
    )
  }
  if (!is.null(subset)) {
    query <- query[subset_rows(subset, query), , drop = FALSE]
  }
  # Without names, the columns are matched by position.
  dimnames(query) <- list(NULL, NULL)
  list(index = index, count = nrow(query), query = query)
}

# The row numbers that `subset` selects from `x`.
subset_rows <- function(subset, x) {
  rows <- seq_len(nrow(x))
  if (is.null(subset)) {
    return(rows)
  }
  rows <- if (is.character(subset)) {
    match(subset, rownames(x))
  } else if (is.numeric(subset) || is.logical(subset)) {
    tryCatch(rows[c(subset)], error = function(error) NA)
  }
  if (is.null(rows) || anyNA(rows)) {
    abort_argument(
      "`subset` must select among the ", counted(nrow(x), "observation"),
      ", by number, by name or with TRUE and FALSE."
    )
  }
  rows
}

# The same request for only the queries at those ascending `positions`.
request_part <- function(request, positions) {
  if (length(positions) < request$count) {
    request$count <- length(positions)
    request$own <- request$own[positions]
    request$query <- request$query[positions, , drop = FALSE]
  }
  request
}

# The `query` for a search: NULL stands for all samples in their order.
request_query <- function(request) {
  if (is.null(request$own)) {
    request$query
  } else if (!identical(request$own, seq_len(nrow(request$index)))) {
    request$index$samples[request$own, , drop = FALSE]
  }
}

# A radius that includes every pair within `threshold`. Under cosine the radius is an angle, and the
# threshold a chord. The margin covers the rounding of asin() and sin(), and the caller drops the
# pairs that it lets in.
bioc_radius <- function(threshold, index) {
  if (index$metric != "cos") {
    return(threshold)
  }
  half_chord <- threshold / 2 * (1 + 1e-12)
  if (half_chord < 1) 2 * asin(half_chord) else Inf
}

# `k`, which may have a value for each query, lowered to the number of possible neighbours.
cap_bioc_k <- function(k, request) {
  if (!is.numeric(k) || anyNA(k) || any(k < 0)) {
    abort_value("k", "a number from 0", k)
  }
  most <- nrow(request$index) - !is.null(request$own)
  if (any(trunc(k) > most)) {
    warn(
      "argument", "`k` was capped at ", most, ", the number of observations",
      if (!is.null(request$own)) " minus 1", "."
    )
  }
  as.integer(pmin(k, most))
}

# One value of `x` for each query.
per_query <- function(x, arg, request) {
  if (length(x) != 1L && length(x) != request$count) {
    abort_argument(
      "`", arg, "` must have one value, or one for each of the ",
      counted(request$count, "query", "queries"), ", not ", whole(length(x)), "."
    )
  }
  rep_len(x, request$count)
}

# The matrices `index` and `distance`, with a row for each query and `k` columns.
bioc_nearest <- function(request, k) {
  if (k == 0L || request$count == 0L) {
    return(list(index = matrix(0L, request$count, k), distance = matrix(0, request$count, k)))
  }
  query <- request_query(request)
  finds_itself <- !is.null(query) && !is.null(request$own)
  found <- neighbors_cuda(request$index, k + finds_itself, query)
  found <- lapply(unclass(found)[c("index", "distance")], unname)
  if (finds_itself) {
    # A row is absent from its own results if it has more than k duplicates before it.
    dropped <- found$index == request$own
    dropped[rowSums(dropped) == 0, k + 1L] <- TRUE
    found <- lapply(found, function(cells) matrix(t(cells)[!t(dropped)], ncol = k, byrow = TRUE))
  }
  found$distance <- angle_to_chord(found$distance, request$index$metric)
  found
}

# The lists `index` and `distance`, with a vector for each query. `search(part, limit)` gives those
# for a part of the request and its queries' `limit`s, and searches as far as the largest of them.
# So that one large limit does not apply to all, a part has limits within a factor of `ratio`.
search_by_limit <- function(request, limit, ratio, search) {
  band <- ceiling(log(limit, ratio))
  lists <- list(index = vector("list", request$count), distance = vector("list", request$count))
  for (positions in split(seq_along(band), match(band, unique(band)))) {
    found <- search(request_part(request, positions), limit[positions])
    lists$index[positions] <- found$index
    lists$distance[positions] <- found$distance
  }
  lists
}

# The result of findNeighbors() or queryNeighbors(). With `lists_itself`, a sample is its own first
# neighbour.
bioc_within <- function(request, threshold, get_index, get_distance, lists_itself = FALSE) {
  wanted <- c(check_flag(get_index, "get.index"), check_flag(get_distance, "get.distance"))
  if (!is.numeric(threshold) || anyNA(threshold) || any(threshold < 0)) {
    abort_value("threshold", "one or more numbers from 0", threshold)
  }
  threshold <- per_query(as.double(threshold), "threshold", request)
  # The ratio is small because the pairs grow as a high power of the radius.
  lists <- search_by_limit(request, threshold, 1.02, function(part, limit) {
    pair_lists(bioc_pairs(part, limit, lists_itself), part$count)
  })
  if (any(wanted)) lists[wanted] else lengths(lists$index)
}

bioc_pairs <- function(request, threshold, lists_itself) {
  radius <- bioc_radius(max(threshold), request$index)
  pairs <- unclass(neighbors_within(request$index, radius, request_query(request)))[pair_fields]
  pairs$distance <- angle_to_chord(pairs$distance, request$index$metric)
  kept <- pairs$distance <= threshold[pairs$query]
  if (!is.null(request$own)) {
    kept <- kept & pairs$index != request$own[pairs$query]
  }
  pairs <- lapply(pairs, `[`, kept)
  if (lists_itself) {
    itself <- list(query = seq_len(request$count), index = request$own, distance = 0 * request$own)
    pairs <- Map(c, itself, pairs)
  }
  pairs
}
