# Clusters change what a search examines, and never what it finds.

# Good, poor and stale clusters of `x`, each with `centroids` and `assignments`.
# nolint start: object_usage_linter.
cluster_cases <- function(x, metric) {
  rows <- nrow(x)
  fit <- function(data) {
    kmeans_cuda(data, 12, metric = metric, seed = 1, backend = "cpu")[c("centroids", "assignments")]
  }
  good <- fit(x)
  list(
    good = good,
    random = list(
      centroids = noise(30, ncol(x), seed = 2),
      assignments = withr::with_seed(3, sample.int(30, rows, replace = TRUE))
    ),
    single = list(centroids = x[1, , drop = FALSE], assignments = rep(1, rows)),
    empty = list(
      centroids = good$centroids[rep(1:12, each = 3), ], assignments = 3 * good$assignments - 1
    ),
    stale = fit(x[rows:1, ] + 3),
    "one stray row" = list(
      centroids = good$centroids,
      assignments = replace(good$assignments, 7, good$assignments[7] %% 12 + 1)
    ),
    remote = list(centroids = good$centroids * 1e200, assignments = good$assignments),
    "one for each row" = list(centroids = x, assignments = seq_len(rows))
  )
}
# nolint end

for (rows in c(400, 2300)) {
  for (metric in c("L2", "cos")) {
    test_backends(paste("no clusters change the neighbours of", rows, "rows under", metric), {
      x <- blobs(rows, 10, 12)
      query <- blobs(50, 10, 12) + 0.5
      own <- expect_exact_search(x, 8, metric = metric, rows = spread_rows(rows, 400))
      asked <- expect_exact_search(x, 8, query, metric)
      for (case in cluster_cases(x, metric)) {
        for (given in list(case, case["centroids"], case["assignments"])) {
          search <- function(query, ...) {
            do.call(neighbors_cuda, c(list(x, 8, query, metric, ...), given))
          }
          expect_same_neighbours(search(NULL), own)
          expect_same_neighbours(on_each_kernel(search, query), asked)
        }
      }
    })
  }
}

test_backends("knn_cuda() takes a fit's clusters in kmcuda's order", {
  x <- blobs(3000, 10, 12)
  fit <- kmeans_cuda(x, 12, seed = 1)
  index <- on_each_kernel(knn_cuda, 8, x, fit$centroids, fit$assignments, "L2", 0, 0)
  expect_same_cells(index, expect_exact_search(x, 8, rows = spread_rows(3000, 50))$index)
})

test_backends("assignments without centroids may have any whole numbers", {
  x <- blobs(300, 4, 3)
  expect_exact_search(x, 5, assignments = rep_len(c(7, 1e12, 301), 300))
})

test_backends("a cluster may have fewer rows than k", {
  x <- 50 * noise(600, 6, seed = 2)[rep(1:600, 4), ] + noise(2400, 6)
  expect_exact_search(x, 20, assignments = rep(1:600, 4), rows = spread_rows(2400, 100))
})

test_backends("separate groups are pruned, by the given clusters or the search's own", {
  groups <- rep_len(1:16, 16000)
  centres <- 30 * noise(16, 24, seed = 2)
  x <- centres[groups, ] + noise(16000, 24)
  nn <- expect_exact_search(x, 5, rows = spread_rows(16000, 20))
  given <- list(centroids = centres, assignments = groups)
  for (hints in list(NULL, given, given["centroids"], given["assignments"])) {
    expect_same_neighbours(do.call(neighbors_cuda, c(list(x, 5), hints)), nn)
    expect_gt(last_profile()$examined, 0)
    expect_lt(last_profile()$examined, 0.25)
  }
})

test_backends("few columns are pruned without any groups", {
  x <- noise(40000, 3)
  nn <- expect_exact_search(x, 5, rows = spread_rows(40000, 40))
  expect_identical(neighbors_cuda(x, 5), nn)
  expect_lt(last_profile()$examined, 0.5)
})

test_backends("where nothing can be pruned, the profile says so", {
  neighbors_cuda(noise(2500, 200), 5)
  expect_gt(last_profile()$examined, 0.99)
  expect_lte(last_profile()$examined, 1)
})
