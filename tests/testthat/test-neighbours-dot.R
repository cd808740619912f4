# The search by inner products gives a plain loop's neighbours.

hard <- hard_inputs(2500)

for (name in names(hard)) {
  test_backends(paste("the largest inner products are exact with", name), {
    x <- hard[[name]]
    expect_exact_search(x[c(1:200, 651:750), ], 5, metric = "dot")
    expect_exact_search(x, 5, rbind(x[c(11:30, 691:710), ], -x[691:710, ]), "dot")
  })
}

test_backends("inner products are exact for each width of a tile", {
  for (columns in c(1, 3, 17, 64, 65, 130, 300, 530)) {
    expect_exact_searches(noise(300, columns), 6, noise(40, columns, seed = 2), "dot")
  }
})

test_backends("a row is not its own neighbour, even if it is its largest product", {
  expect_exact_searches(noise(2500, 40), 3, metric = "dot", rows = spread_rows(2500, 40))
})

test_backends("equal products come in the order of their indices, and rows may be zero", {
  x <- rbind(0, round(noise(2400, 4)))
  expect_exact_search(x, 30, metric = "dot", rows = spread_rows(2401, 60))
  expect_exact_search(x / 10, 30, x[1:60, ] / 10, "dot")
  expect_exact_search(matrix(0, 50, 3), 4, metric = "dot")
})

test_backends("products that cancel are ranked by their sums in column order", {
  x <- cbind(1e16, 4 * noise(400, 3), -1e16)
  expect_exact_searches(x, 9, cbind(1, noise(30, 3, seed = 2), 1), "dot")
})

test_backends("rows and queries may have very different lengths", {
  x <- noise(600, 6)
  query <- noise(60, 6, seed = 2)
  expect_exact_searches(x, 5, query * 10^(-19:40), "dot")
  expect_exact_searches(-abs(x) * 10^(-29:30), 5, abs(query), "dot")
})

test_backends("products are exact where rows must be scaled", {
  x <- noise(400, 5)
  query <- noise(30, 5, seed = 2)
  near <- list(c(1e160, 1e100), c(1e100, 1e160), c(1e-170, 1e-100), c(1e-170, 1))
  for (sizes in c(near, list(c(1e200, 1e-290), c(1e-200, 1e200), c(1e-300, 1e300)))) {
    expect_exact_searches(x * sizes[1], 5, query * sizes[2], "dot")
  }
})

test_backends("products beyond double's range keep their order", {
  x <- noise(400, 5)
  expected <- reference_neighbours(x, 5, NULL, "dot")
  for (size in 2^c(531, -565)) {
    nn <- on_each_kernel(neighbors_cuda, x * size, 5, metric = "dot")
    expect_same_cells(nn$index, expected$index)
    expect_same_cells(nn$distance, expected$distance * size * size)
  }
})

test_backends("narrow precision gives the products of the rounded rows", {
  x <- blobs(500, 6, 5)
  for (precision in c("single", "half")) {
    rounded <- function(rows) if (!is.null(rows)) rounded_to(rows, precision)
    for (query in list(NULL, x[1:30, ] + 0.1)) {
      expect_same_neighbours(
        on_each_kernel(neighbors_cuda, x, 5, query, "dot", precision = precision),
        reference_neighbours(rounded(x), 5, rounded(query), "dot")
      )
    }
  }
})

test_backends("rows that are left out are nobody's largest product", {
  x <- replace(noise(200, 3), c(1, 250), c(Inf, NA))
  nn <- neighbors_cuda(x, 4, metric = "dot", na = "omit")
  kept <- setdiff(1:200, c(1, 50))
  expected <- reference_neighbours(x + 0 * rowSums(x), 4, NULL, "dot", kept)
  expect_same_neighbours(lapply(nn[1:2], function(field) field[kept, ]), expected)
  expect_true(all(is.na(nn$index[-kept, ])))
})

test_backends("given clusters do not change the largest products", {
  x <- blobs(400, 5, 4)
  expect_exact_search(x, 5, metric = "dot", centroids = x[1:4, ], assignments = rep_len(1:4, 400))
})

test_that("only searches take inner products", {
  x <- noise(20, 3)
  expect_output(print(neighbors_cuda(x, 2, metric = "dot")), "by inner product")
  expect_identical(knn_cuda(2, x, metric = "dot"), reference_neighbours(x, 2, NULL, "dot")$index)
  expect_refusal(kmeans_cuda(x, 2, metric = "dot"), "`metric`")
})
