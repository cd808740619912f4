# Nearest neighbours, and the pairs within a radius, by a plain loop over the reference distance.

# lintr does not see the other helper files.
# nolint start: object_usage_linter.

negated_products <- function(x, asked) {
  total <- 0
  for (j in seq_len(ncol(x))) {
    total <- total - as.double(x[, j]) * rep(as.double(asked[, j]), each = nrow(x))
  }
  matrix(total, nrow(x))
}

# The reference distance from each sample (a row) to each of the given `rows` of `query`, or of `x`
# itself (a column). A row's distance to itself is NA.
search_distances <- function(x, query, metric, rows) {
  x <- as.matrix(x)
  asked <- as.matrix((if (is.null(query)) x else query)[rows, , drop = FALSE])
  distances <- switch(metric,
    L2 = reference_distances(x, asked),
    cos = reference_distances(unit_rows(x), unit_rows(asked)),
    dot = negated_products(x, asked)
  )
  if (is.null(query)) replace(distances, cbind(rows, seq_along(rows)), NA) else distances
}

as_reported <- function(distances, metric) {
  switch(metric,
    L2 = sqrt(distances),
    cos = 2 * asin(pmin(sqrt(distances) / 2, 1)),
    dot = distances
  )
}

query_rows <- function(x, query) {
  seq_len(nrow(if (is.null(query)) x else query))
}

# order() keeps ties in place, and puts NA last.
reference_neighbours <- function(x, k, query, metric, rows = query_rows(x, query)) {
  distances <- search_distances(x, query, metric, rows)
  index <- matrix(0L, length(rows), k)
  for (i in seq_along(rows)) {
    index[i, ] <- order(distances[, i])[seq_len(k)]
  }
  nearest <- matrix(distances[cbind(c(index), c(row(index)))], length(rows))
  list(index = index, distance = as_reported(nearest, metric))
}

reference_pairs <- function(x, radius, query, metric, rows = query_rows(x, query)) {
  distances <- as_reported(search_distances(x, query, metric, rows), metric)
  at <- unname(which(distances <= radius, arr.ind = TRUE))
  pairs <- list(query = as.integer(rows)[at[, 2]], index = at[, 1], distance = distances[at])
  lapply(pairs, `[`, order(pairs$query, pairs$distance, pairs$index))
}

# The reported distance from a query to its kth neighbour: as a radius, it has a pair exactly on it.
kth_distance <- function(x, k, query = NULL, metric = "L2", row = 1) {
  reference_neighbours(x, k, query, metric, row)$distance[k]
}

# Evenly spread row numbers, with the first and the last.
spread_rows <- function(rows, count) {
  unique(round(seq(1, rows, length.out = count)))
}

# Searches on each kernel, compares `rows` of the result (all, by default) with the plain loop, and
# returns the result. `...` goes to neighbors_cuda().
expect_exact_search <- function(x, k, query = NULL, metric = "L2", ..., rows = NULL) {
  nn <- on_each_kernel(neighbors_cuda, x, k, query, metric, ...)
  queries <- nrow(if (is.null(query)) x else query)
  rows <- if (is.null(rows)) seq_len(queries) else rows
  expected <- reference_neighbours(x, k, query, metric, rows)
  testthat::expect_identical(dim(nn$index), c(queries, as.integer(k)))
  expect_same_cells(nn$index[rows, , drop = FALSE], expected$index)
  expect_same_cells(nn$distance[rows, , drop = FALSE], expected$distance)
  invisible(nn)
}

# The same for neighbors_within(). Some of the `rows` must have a pair.
expect_exact_pairs <- function(x, radius, query = NULL, metric = "L2", ..., rows = NULL) {
  pairs <- on_each_kernel(neighbors_within, x, radius, query, metric, ...)
  rows <- if (is.null(rows)) query_rows(x, query) else unique(rows)
  expected <- reference_pairs(x, radius, query, metric, rows)
  testthat::expect_gt(length(expected$index), 0)
  expect_same_pairs(lapply(pairs[names(expected)], `[`, pairs$query %in% rows), expected)
  invisible(pairs)
}

# Both of those, with the first checked query's kth distance as the radius.
expect_exact_searches <- function(x, k, query = NULL, metric = "L2", ..., rows = NULL) {
  nn <- expect_exact_search(x, k, query, metric, ..., rows = rows)
  expect_exact_pairs(x, nn$distance[c(rows, 1)[1], k], query, metric, ..., rows = rows)
}

# Searches by each metric, for the k nearest and within a radius, with and without `query`. Each is
# a function of the samples and further arguments, and has its `metric` as an attribute.
search_calls <- function(x, query, k = 7) {
  calls_for <- function(metric) {
    radius <- kth_distance(x, k, query, metric)
    calls <- list(
      nearest = function(samples = x, ...) neighbors_cuda(samples, k, NULL, metric, ...),
      queries = function(samples = x, ...) neighbors_cuda(samples, k, query, metric, ...),
      within = function(samples = x, ...) neighbors_within(samples, radius, NULL, metric, ...),
      around = function(samples = x, ...) neighbors_within(samples, radius, query, metric, ...)
    )
    lapply(calls, structure, metric = metric)
  }
  unlist(lapply(stats::setNames(nm = search_metrics), calls_for))
}

# Expects an index of `x` to give each of those calls the result of one shard on the CPU.
expect_same_from_index <- function(calls, x) {
  indexes <- lapply(stats::setNames(nm = search_metrics), neighbors_index, samples = x)
  for (name in names(calls)) {
    found <- calls[[name]](indexes[[attr(calls[[name]], "metric")]])
    same <- identical(without_backend(found), without_backend(in_one_shard(calls[[name]])))
    testthat::expect(same, paste("An index changes the result of", name))
  }
}
# nolint end

search_metrics <- c("L2", "cos", "dot")

# Counts the cells that differ, where expect_identical() would take minutes to list them.
expect_same_cells <- function(actual, expected) {
  testthat::expect_identical(dim(actual), dim(expected))
  testthat::expect_type(actual, typeof(expected))
  if (length(actual) != length(expected)) {
    return(invisible())
  }
  wrong <- which(is.na(actual) | actual != expected)
  testthat::expect(
    length(wrong) == 0L,
    paste0(
      length(wrong), " of ", length(expected), " cells differ. The first, [",
      toString(arrayInd(wrong[1], dim(expected))), "], is ", format(actual[wrong[1]], digits = 17),
      " and should be ", format(expected[wrong[1]], digits = 17), "."
    )
  )
}

expect_same_neighbours <- function(actual, expected) {
  expect_same_cells(actual$index, expected$index)
  expect_same_cells(actual$distance, expected$distance)
}

expect_same_pairs <- function(actual, expected) {
  for (field in c("query", "index", "distance")) {
    expect_same_cells(as.matrix(actual[[field]]), as.matrix(expected[[field]]))
  }
}
