# The reference distance as a plain loop. sum() and rowSums() cannot be used, since they add in long
# double.

reference_distances <- function(x, centres) {
  total <- 0
  for (j in seq_len(ncol(x))) {
    gap <- as.double(x[, j]) - rep(as.double(centres[, j]), each = nrow(x))
    total <- total + gap * gap
  }
  matrix(total, nrow(x))
}

# The nearest centre of each row, the lowest among equals, and the squared distance to it.
reference_nearest <- function(x, centres) {
  distances <- reference_distances(x, centres)
  label <- max.col(-distances, ties.method = "first")
  list(label = label, squared = distances[cbind(seq_along(label), label)])
}

unit_rows <- function(x) {
  x / sqrt(reference_distances(x, matrix(0, 1, ncol(x)))[, 1])
}

cluster_means <- function(x, labels) {
  means <- lapply(seq_len(max(labels)), function(i) colMeans(x[labels == i, , drop = FALSE]))
  unname(do.call(rbind, means))
}

# Checks the relative error of every cell, whereas expect_equal() looks at the mean difference.
expect_close <- function(actual, expected, tolerance = 1e-10) {
  testthat::expect_identical(length(actual), length(expected))
  error <- abs(actual - expected) / pmax(abs(expected), .Machine$double.xmin)
  testthat::expect_lte(max(error), tolerance)
}

# Labels, sizes and sums of squares are those that the reference distance gives for the centres.
expect_exact_fit <- function(fit, x) {
  nearest <- reference_nearest(x, fit$centers)
  k <- nrow(fit$centers)
  withinss <- vapply(split(nearest$squared, factor(nearest$label, seq_len(k))), sum, 0)
  testthat::expect_identical(unname(fit$cluster), nearest$label)
  testthat::expect_identical(fit$size, tabulate(nearest$label, k))
  expect_close(fit$withinss, withinss)
}

cost_of_groups <- function(x, group) {
  sum((x - cluster_means(x, group)[group, ])^2)
}

# Rounds to the nearest value, with ties to even, in plain arithmetic.
rounded_to <- function(x, precision) {
  bits <- c(single = 24, half = 11)[[precision]]
  lowest <- c(single = -126, half = -14)[[precision]]
  unit <- 2^(pmax(floor(log2(abs(x))), lowest) + 1 - bits)
  round(x / unit) * unit
}
