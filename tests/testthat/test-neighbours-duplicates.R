# Many equal samples, and many equal distances. From 2,048 rows and 16 queries on, a search for the
# k nearest keeps only the first k + 1 of each set of equal samples.

zeros_and_ones <- function(rows, columns, seed = 1) {
  1 * (noise(rows, columns, seed) > 0) # nolint: object_usage_linter.
}

test_backends("0/1 data are exact, with many equal rows and with few", {
  for (columns in c(5, 24)) {
    x <- cbind(1, zeros_and_ones(2600, columns))
    query <- cbind(1, zeros_and_ones(40, columns, seed = 2))
    for (metric in search_metrics) {
      expect_exact_search(x, 10, metric = metric, rows = c(1:20, spread_rows(2600, 30)))
      expect_exact_searches(x, 100, query, metric)
    }
  }
})

test_backends("all samples may be equal, with and without a query", {
  x <- matrix(0.1, 5000, 3)
  for (metric in search_metrics) {
    nn <- expect_exact_search(x, 4, metric = metric, rows = 1:10)
    expect_same_cells(nn$index[-(1:4), ], matrix(1:4, 4996, 4, byrow = TRUE))
    expect_exact_searches(x, 4, rbind(x[1:10, ], noise(10, 3)), metric)
  }
})

test_backends("equal samples are not all examined", {
  neighbors_cuda(matrix(0.1, 20000, 3), 4, noise(2000, 3))
  expect_lt(last_profile()$examined, 0.05)
})

test_backends("rows that differ in one bit, or in the sign of a zero, keep their order", {
  kinds <- rbind(c(1, 0), c(1, -0), c(1 + 2^-52, 0), c(1, 2^-500))
  x <- kinds[withr::with_seed(1, sample.int(4, 2400, TRUE)), ]
  for (metric in search_metrics) {
    expect_exact_search(x, 3, metric = metric, rows = 1:40)
  }
})

test_backends("rows that are equal only once they are rounded count as equal", {
  x <- zeros_and_ones(2400, 3) + 1 + 1e-5 * noise(2400, 3)
  for (metric in search_metrics) {
    nn <- neighbors_cuda(x, 6, metric = metric, precision = "half")
    expected <- reference_neighbours(rounded_to(x, "half"), 6, NULL, metric, 1:80)
    expect_same_neighbours(lapply(nn[1:2], utils::head, 80), expected)
  }
})

test_backends("one index serves a small k, a large k and a radius in turn", {
  x <- rbind(zeros_and_ones(3000, 3) + 1, noise(300, 3))
  query <- x[c(1:20, 3001:3020), ]
  for (metric in search_metrics) {
    index <- neighbors_index(x, metric)
    radius <- kth_distance(x, 2, query, metric)
    for (k in c(2, 500, 1, 0, 15, 16, 17, 0, 1200, 3)) {
      if (k == 0) {
        expected <- reference_pairs(x, radius, query, metric, 1:40)
        expect_same_pairs(neighbors_within(index, radius, query), expected)
      } else {
        expected <- reference_neighbours(x, k, query, metric, 1:40)
        expect_same_neighbours(neighbors_cuda(index, k, query), expected)
      }
    }
    expected <- reference_neighbours(x, 3, NULL, metric, 1:99)
    expect_same_cells(knn_cuda(3, index)[1:99, ], expected$index)
  }
})

test_backends("each shard leaves out its own duplicates", {
  x <- zeros_and_ones(4400, 4) + 1
  calls <- search_calls(x, x[1:20, ] + 0.25)
  withr::local_options(cudakmeans.shards = 2)
  expect_same_calls(calls[!endsWith(names(calls), "within")])
})
