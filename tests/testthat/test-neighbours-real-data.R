# Neighbours in real data, against the plain loop.

test_backends("neighbours in iris are exact under both metrics", {
  x <- iris_rows()
  for (metric in c("L2", "cos")) {
    nn <- expect_exact_search(x, 10, metric = metric)
    expect_identical(on_each_kernel(knn_cuda, 10, x, metric = metric), nn$index)
    expect_exact_search(x[1:100, ], 10, x[76:150, ], metric)
  }
})

test_backends("in LetterRecognition no row is its own neighbour, and its duplicates are", {
  x <- mlbench_rows("LetterRecognition")
  repeated <- unname(duplicated(x) | duplicated(x, fromLast = TRUE))
  nn <- expect_exact_search(x, 10, rows = c(spread_rows(nrow(x), 60), which(repeated)[1:40]))
  expect_false(any(nn$index == seq_len(nrow(x))))
  expect_identical(which(unname(nn$distance[, 1]) == 0), which(repeated))
  tied <- nn$distance[, -1] == nn$distance[, -10]
  expect_gt(sum(tied), 50000)
  expect_true(all(nn$index[, -1][tied] > nn$index[, -10][tied]))
})

test_backends("neighbours in Satellite are exact", {
  x <- mlbench_rows("Satellite")
  expect_exact_search(x, 15, rows = spread_rows(nrow(x), 100))
  expect_exact_search(x[1:4435, ], 15, x[-(1:4435), ], "cos", rows = spread_rows(2000, 100))
})

test_backends("neighbours in Fashion-MNIST are exact", {
  x <- fashion_rows(2200)
  expect_exact_search(x, 15, rows = spread_rows(nrow(x), 20))
  expect_exact_search(x[1:500, ], 15, x[501:530, ], "cos")
})
