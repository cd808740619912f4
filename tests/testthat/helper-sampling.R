# The probability distribution that starting centres should have on a few points of a line, and the
# ones that the package draws there.

# The chance of each ordered choice of k points, where the first is drawn by weight and each later
# one by weight times its distance to the nearest earlier one, to the given power.
start_law <- function(points, weights, k, power = 2) {
  choices <- as.matrix(expand.grid(rep(list(seq_along(points)), k)))
  choices <- choices[apply(choices, 1, anyDuplicated) == 0, ]
  chances <- apply(choices, 1, function(choice) {
    chance <- weights[choice[1]] / sum(weights)
    distances <- Inf
    for (i in 2:k) {
      distances <- pmin(distances, abs(points - points[choice[i - 1]]))
      masses <- weights * distances^power * (distances > 0)
      chance <- chance * masses[choice[i]] / sum(masses)
    }
    chance
  })
  stats::setNames(chances, apply(choices, 1, toString))
}

# How often each choice in `law` is drawn. Each point is repeated `copies` times among the rows,
# since only with enough rows does k-means++ place several centres in one round.
start_counts <- function(points, weights, k, init, law, seeds, copies = 1) {
  x <- rep(points, copies)
  weights <- rep(weights, copies)
  drawn <- vapply(seeds, function(seed) {
    toString(match(kmeans_cuda(x, k, 1, init, seed = seed, weights = weights)$centers, points))
  }, "")
  c(table(factor(drawn, names(law))))
}

# Pearson's chi-squared test. The choices that are expected fewer than five times are pooled.
law_p_value <- function(counts, law) {
  cell <- ifelse(sum(counts) * law < 5, 0, seq_along(law))
  expected <- sum(counts) * rowsum(law, cell)
  statistic <- sum((rowsum(counts, cell) - expected)^2 / expected)
  stats::pchisq(statistic, length(expected) - 1, lower.tail = FALSE)
}

total_variation <- function(counts, law) {
  sum(abs(counts / sum(counts) - law)) / 2
}
