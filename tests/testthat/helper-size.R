# Checks that a fit's labels are the best within limits on the sizes.

size_range <- function(size, rows, k) {
  if (identical(size, "equal")) c(floor(rows / k), ceiling(rows / k)) else pmin(size, rows)
}

# The least cost of any assignment, from a linear program.
optimal_cost <- function(costs, limits) {
  rows <- nrow(costs)
  k <- ncol(costs)
  sums <- c(row(costs), rows + col(costs), rows + k + col(costs))
  solution <- lpSolve::lp(
    "min", c(costs),
    const.dir = rep(c("=", ">=", "<="), c(rows, k, k)),
    const.rhs = rep(c(1, limits), c(rows, k, k)), dense.const = cbind(sums, seq_along(costs), 1)
  )
  stopifnot(solution$status == 0)
  solution$objval
}

# The most that a cycle of moves between clusters saves, by Floyd and Warshall's algorithm. An
# assignment is optimal if that is 0. One more vertex joins the clusters that may grow to those that
# may shrink. Each move is charged `rounding`.
best_saving <- function(costs, labels, limits, rounding) {
  k <- ncol(costs)
  sizes <- tabulate(labels, k)
  extra <- costs - costs[cbind(seq_along(labels), labels)]
  paths <- matrix(Inf, k + 1, k + 1)
  for (from in which(sizes > 0)) {
    paths[from, 1:k] <- apply(extra[labels == from, , drop = FALSE], 2, min) + rounding
  }
  paths[which(sizes < limits[2]), k + 1] <- 0
  paths[k + 1, which(sizes > limits[1])] <- 0
  diag(paths) <- 0
  for (via in seq_len(k + 1)) {
    paths <- pmin(paths, outer(paths[, via], paths[via, ], "+"))
  }
  -min(diag(paths))
}

expect_best_within <- function(fit, x, size, centres = fit$centers) {
  k <- nrow(centres)
  limits <- size_range(size, nrow(x), k)
  costs <- reference_distances(x, centres) # nolint: object_usage_linter.
  own <- costs[cbind(seq_len(nrow(x)), fit$cluster)]
  testthat::expect_identical(fit$size, tabulate(fit$cluster, k))
  testthat::expect_true(all(fit$size >= limits[1] & fit$size <= limits[2]))
  testthat::expect_equal(fit$tot.withinss, sum(own), tolerance = 1e-10)
  testthat::expect_lte(best_saving(costs, fit$cluster, limits, 1e-9 * mean(own)), 0)
}
