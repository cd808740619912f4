# as_neighbors() for a result of neighbors_within().

convert_pairs <- function(nn, format) {
  if (!format %in% c("dbscan", "BiocNeighbors", "sparse")) {
    abort_value(
      "format", "\"dbscan\", \"BiocNeighbors\" or \"sparse\" for a result of `neighbors_within()`",
      format, " The other formats need `k` neighbours for every row, from `neighbors_cuda()`."
    )
  }
  search <- check_pairs(nn, "nn")
  check_pair_record(search)
  check_format_possible(format, search)
  check_pair_values(nn, search, format)
  if (format == "sparse") {
    check_sparse_size(length(nn$index), "Lower `radius`.")
    return(sparse_pairs(nn, search$queries, search$names, search))
  }
  if (has_repeated_pair(nn$query, nn$index)) {
    abort_repeated_neighbour()
  }
  lists <- pair_lists(nn, search$queries)
  if (format == "dbscan") dbscan_pairs(lists, nn, search) else lists
}

check_pair_record <- function(search) {
  queries <- check_whole(search$queries, "attr(nn, \"search\")$queries", 0)
  samples <- check_whole(search$samples, "attr(nn, \"search\")$samples", 1)
  check_search_metric(search$metric)
  check_radius(search$radius, search$metric)
  has_query <- check_flag(search$query, "attr(nn, \"search\")$query")
  if ((!has_query && queries != samples) || !length(search$names) %in% c(0, queries)) {
    abort_argument("The \"search\" attribute of `nn` is inconsistent. Search again.")
  }
}

# Other packages use the row numbers in native code, without checking them.
check_pair_values <- function(nn, search, format) {
  check_pair_rows(nn$query, "nn$query", search$queries)
  check_pair_rows(nn$index, "nn$index", search$samples)
  if (!is.numeric(nn$distance) || anyNA(nn$distance)) {
    abort_argument("`nn$distance` must hold numbers, and no NA.")
  }
  itself <- if (!search$query && format != "sparse") which(nn$query == nn$index)
  if (length(itself) > 0L) {
    abort_argument(
      "Pair ", whole(itself[1L]), " of `nn` joins a row to itself. Give the result of the search ",
      "as it was: dbscan counts each row itself."
    )
  }
}

check_pair_rows <- function(values, arg, rows) {
  if (length(values) > 0L && (anyNA(values) || !are_row_numbers(values, rows))) {
    abort_argument("`", arg, "` must hold row numbers from 1 to ", whole(rows), ".")
  }
}

has_repeated_pair <- function(query, index) {
  sorted <- order(query, index)
  same_index <- which(diff(index[sorted]) == 0)
  any(query[sorted[same_index]] == query[sorted[same_index + 1L]])
}

# The `index` and `distance` of `pairs` as two lists, with a vector for each of that many `queries`.
pair_lists <- function(pairs, queries) {
  # factor() would convert every row number to a string.
  groups <- structure(
    as.integer(pairs$query),
    levels = as.character(seq_len(queries)), class = "factor"
  )
  list(
    index = unname(split(as.integer(pairs$index), groups)),
    distance = unname(split(as.double(pairs$distance), groups))
  )
}

dbscan_pairs <- function(lists, nn, search) {
  if (any(nn$distance > search$radius)) {
    abort_argument(
      "`nn$distance` has values above the search's radius of ", describe(search$radius),
      ", which dbscan would take as its `eps`. Search again."
    )
  }
  structure(
    list(
      dist = stats::setNames(lists$distance, search$names),
      id = stats::setNames(lists$index, search$names),
      eps = search$radius, metric = dbscan_metric(search),
      sort = !is.unsorted(order(nn$query, nn$distance))
    ),
    class = c("frNN", "NN")
  )
}
