# The starts follow the distributions that they claim to. The seeds are fixed, so no test is flaky.

points <- c(0, 1, 3, 7, 8)
weights <- c(3, 1, 2, 1, 2)
plain <- list("k-means++", 1)

test_backends("k-means++ proposes by weight times D^2", {
  law <- start_law(points, weights, 2)
  counts <- start_counts(points, weights, 2, plain, law, 1:600)
  expect_identical(sum(counts), 600L)
  expect_gt(law_p_value(counts, law), 0.001)
  expect_lt(law_p_value(counts, start_law(points, weights, 2, power = 1)), 1e-6)
  expect_lt(law_p_value(counts, start_law(points, rep(1, 5), 2)), 1e-6)
})

test_backends("centres placed later in a round follow the current D^2, not the round's first", {
  law <- start_law(points, weights, 3)
  counts <- start_counts(points, weights, 3, plain, law, 1:1000, copies = 20)
  expect_identical(sum(counts), 1000L)
  expect_gt(law_p_value(counts, law), 0.001)
  expect_lt(law_p_value(counts, start_law(points, weights, 3, power = 1)), 1e-6)

  # Without the rejection step, the third centre would follow D^2 from the first alone.
  stale <- vapply(strsplit(names(law), ", "), function(choice) {
    choice <- as.integer(choice)
    masses <- weights * (points - points[choice[1]])^2
    weights[choice[1]] / sum(weights) * masses[choice[2]] / sum(masses) *
      masses[choice[3]] / sum(masses[-choice[2]])
  }, 0)
  expect_lt(law_p_value(counts, stale), 1e-6)
})

test_backends("AFK-MC2 approaches D^2 as its chain grows", {
  law <- start_law(points, weights, 3)
  counts <- lapply(c(1, 4, 100), function(chain) {
    start_counts(points, weights, 3, list("afkmc2", chain), law, 1:600)
  })
  expect_identical(order(vapply(counts, total_variation, 0, law)), 3:1)
  expect_lt(law_p_value(counts[[1]], law), 1e-6)
  expect_gt(law_p_value(counts[[3]], law), 0.001)
})

test_that("more candidates for each centre give starts with a lower sum of squares", {
  x <- blobs(1000, 2, 30)
  cost <- function(init) {
    mean(vapply(1:10, function(seed) kmeans_cuda(x, 30, 1, init, seed = seed)$tot.withinss, 0))
  }
  expect_lt(cost(c("kmeans++", 20)), 0.9 * cost(plain))
  expect_identical(cost(list("k-means++", 8)), cost("k-means++"))
  expect_refusal(kmeans_cuda(x, 3, init = list("k-means++", 0)), "candidates", "not 0")
  expect_refusal(kmeans_cuda(x, 3, init = list("k-means++", 1001)), "1 to 1000")
})
