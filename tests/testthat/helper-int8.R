# Calls and data for the tests of the 8-bit filters.

# lintr does not see the other helper files.
# nolint start: object_usage_linter.

# Compares a call on `backend` with the plain loop: with no kernel named, and with each 8-bit
# kernel. Seeding and finishing have no plain loop, so a fit must also be that of the fastest kernel
# without 8 bits.
expect_exact_case <- function(call, ..., threads = 1, shards = 0, backend = "cpu") {
  load_plain_loops()
  case <- list(
    call = call, ..., metric = "L2", precision = "double", sparse = FALSE, threads = threads,
    shards = shards, streams = FALSE, power = 0
  )
  names <- kernel_names(backend)
  in_int8 <- grepl("int8|vnni|dot|amx", names)
  kernels <- c(list(NULL), names[in_int8], if (call == "fit") names[!in_int8][1])
  testthat::expect_identical(
    case_mismatches(case, backend, kernels), character(),
    info = describe_case(case)
  )
}

expect_exact_labels <- function(x, centres, ...) {
  expect_exact_case("prediction", x = x, centres = centres, type = "cluster", ...)
}

# Given centroids cut the samples into clusters, and 8 bits filter all clusters but the first.
expect_exact_neighbours <- function(x, query, k = 2, clusters = 3, ...) {
  centroids <- x[spread_rows(nrow(x), clusters), , drop = FALSE]
  options <- list(centroids = centroids)
  expect_exact_case("search", x = x, query = query, k = min(k, nrow(x)), options = options, ...)
}

# `clusters` is a start, or the number of centres to seed. Finishing makes range searches.
expect_exact_passes <- function(x, clusters, bounds, finish = FALSE, ...) {
  options <- list(
    tolerance = if (finish) 0.2 else 0, finish = finish, iter.max = if (finish) 60 else 3,
    refine = FALSE, yinyang_t = if (bounds) 0.5 else 0, seed = 1
  )
  k <- if (is.matrix(clusters)) nrow(clusters) else clusters
  expect_exact_case(
    "fit",
    x = x, clusters = clusters, k = k, options = options, force_bounds = bounds, ...
  )
}

expect_exact_calls <- function(x, centres, ...) {
  expect_exact_labels(x, centres, ...)
  expect_exact_neighbours(centres, x, ...)
  expect_exact_passes(x, centres, bounds = FALSE, ...)
  expect_exact_passes(x, centres, bounds = TRUE, ...)
}

# Rows that take the largest levels, with these centres first. The rows of zeros keep the frame's
# origin at 0.
largest_levels <- function(columns) {
  ones <- rep(1, columns)
  alternating <- rep_len(c(1, -1), columns)
  mostly <- rep_len(c(1, 1, 1, -1), columns)
  centres <- rbind(mostly, -mostly, alternating, ones, -ones, deparse.level = 0)
  list(centres = centres, x = rbind(centres, matrix(0, 4, columns)))
}

# Data that 8 bits cannot resolve. Each has enough rows and columns for the CPU to start in 8 bits.
unresolved_inputs <- function() {
  z <- blobs(1500, 32, 12)
  list(
    "heavy tails" = z / noise(1500, 32, seed = 2)^2,
    "columns of mixed scales" = sweep(z, 2, 10^seq(-3, 3, length.out = 32), "*"),
    "one column that dwarfs the others" = cbind(1e3 * (seq_len(1500) %% 2), z[, -1]),
    "zeros and ones" = (z > 1) + 0,
    "clamped cells" = replace(z, c(7, 700, 1400, 20001), c(1e15, -1e37, 1e15, 1e20)),
    "cells that are flushed to zero" = z * rep_len(c(1, 1, 1e-13), 1500),
    "rows that 8 bits resolve and rows that they do not" =
      z + 1e3 * (col(z) == 1) * (row(z) %/% 300 %% 2)
  )
}
# nolint end
