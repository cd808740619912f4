# Nearest neighbours by a plain loop over the reference distance.

# lintr does not see the other helper files.
# nolint start: object_usage_linter.

# The neighbours of the given `rows` of `query`, or of `x` itself. order() keeps ties in place.
reference_neighbours <- function(x, k, query, metric, rows) {
  asked <- (if (is.null(query)) x else query)[rows, , drop = FALSE]
  if (metric == "cos") {
    x <- unit_rows(x)
    asked <- unit_rows(asked)
  }
  squared <- reference_distances(x, asked)
  index <- matrix(0L, length(rows), k)
  for (i in seq_along(rows)) {
    ranked <- order(squared[, i])
    index[i, ] <- (if (is.null(query)) ranked[ranked != rows[i]] else ranked)[seq_len(k)]
  }
  chord <- matrix(sqrt(squared[cbind(c(index), c(row(index)))]), length(rows))
  list(index = index, distance = if (metric == "cos") 2 * asin(pmin(chord / 2, 1)) else chord)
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
# nolint end

# Counts the cells that differ, where expect_identical() would take minutes to list them.
expect_same_cells <- function(actual, expected) {
  testthat::expect_identical(dim(actual), dim(expected))
  testthat::expect_type(actual, typeof(expected))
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
