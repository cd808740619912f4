# What a search takes from R, what it returns, and what it refuses.

test_backends("a search returns two matrices named by row, and where it ran", {
  nn <- neighbors_cuda(USArrests, 3)
  expect_s3_class(nn, "neighbors_cuda")
  expect_named(nn, c("index", "distance", "backend"))
  expect_identical(nn$backend, backend)
  expect_identical(dimnames(nn$index), list(rownames(USArrests), NULL))
  expect_identical(dimnames(nn$distance), dimnames(nn$index))
  expect_identical(knn_cuda(3, USArrests), nn$index)
  expect_identical(rownames(neighbors_cuda(USArrests, 3, USArrests[5:6, ])$index), state.name[5:6])
  expect_identical(knn_cuda(2, c(1, 2, 4, 8)), cbind(c(2L, 1L, 2L, 3L), c(3L, 3L, 1L, 2L)))
})

test_backends("samples and queries come in every form", {
  x <- matrix(as.integer(5 * noise(90, 3)), 90)
  query <- noise(20, 3, seed = 2)
  nn <- expect_exact_search(x, 4, query)
  expect_identical(neighbors_cuda(x + 0, 4, as.data.frame(query)), nn)
  expect_identical(neighbors_cuda(as.data.frame(x), 4, query), nn)
  stack <- list(x[1:50, ], x[0, ], x[51:90, ] + 0)
  expect_identical(neighbors_cuda(stack, 4, list(query[1:7, ], query[8:20, ])), nn)
  expect_identical(neighbors_cuda(x, 4, query[3, ])$index, nn$index[3, , drop = FALSE])
  one_column <- expect_exact_search(x[, 1, drop = FALSE], 4, query[, 1, drop = FALSE])
  expect_identical(neighbors_cuda(x[, 1], 4, query[, 1]), one_column)
  expect_exact_search(x > 0, 4)
})

test_backends("an integer64 column is searched by its values", {
  skip_if_not_installed("bit64")
  frame <- data.frame(a = bit64::as.integer64(c(2, 900, 5, 2^40)), b = 4:1)
  expect_identical(neighbors_cuda(frame, 2), neighbors_cuda(cbind(c(2, 900, 5, 2^40), 4:1), 2))
})

test_backends("the columns of a query and of centroids are matched by name", {
  nn <- expect_exact_search(iris_rows(), 3, iris_rows()[1:9, ] + 0.05)
  query <- cbind(iris[1:9, 4:1] + 0.05, Species = iris$Species[1:9])
  expect_same_neighbours(neighbors_cuda(iris[1:4], 3, query, centroids = iris[1:5, 5:1]), nn)
  expect_refusal(neighbors_cuda(iris[1:4], 3, iris[-2]), "`query` lacks", "\"Sepal.Width\"")
  expect_refusal(neighbors_cuda(iris[1:4], 3, noise(2, 3)), "3 columns, but `samples` has 4")
  expect_refusal(neighbors_cuda(cars, 3, cbind(cars, dist = 1)), "`query`", "\"dist\" is ambiguous")
})

test_backends("a query without rows gives a result without rows", {
  nn <- neighbors_cuda(cars, 3, cars[0, ])
  expect_identical(nn$index, matrix(0L, 0, 3))
  expect_identical(nn$distance, matrix(0, 0, 3))
  expect_identical(last_profile()$examined, 0)
})

test_backends("a cell that is not finite is named in the argument that holds it", {
  x <- as.matrix(USArrests)
  for (value in c(NA, NaN, Inf)) {
    for (row in c(1L, 50L)) {
      bad <- replace(x, cbind(row, 2), value)
      where <- paste0("row ", row, " (\"", state.name[row], "\"), column 2 (\"Assault\")")
      expect_refusal(knn_cuda(3, bad), "`samples`", where, "remove that row")
      expect_refusal(neighbors_cuda(bad, 3, x), "`samples`", where)
      error <- expect_refusal(neighbors_cuda(x, 3, bad), "`query`", where)
      expect_identical(error[c("row", "column")], list(row = row, column = 2L))
    }
  }
  expect_refusal(neighbors_cuda(x, 3, bad[, 4:1]), "`query`", "column 3 (\"Assault\")")
  expect_refusal(neighbors_cuda(list(x, x), 3, list(x, bad)), "row 50 of `query[[2]]`")
})

test_backends("under cosine a row of zeros is named in the argument that holds it", {
  x <- as.matrix(USArrests)
  bad <- x * (1:50 != 5)
  expect_refusal(knn_cuda(3, bad, metric = "cos"), "`samples`", "row 5 (\"California\")")
  error <- expect_refusal(neighbors_cuda(x, 3, bad, "cos"), "`query`", "row 5 (\"California\")")
  expect_identical(error$row, 5L)
})

test_that("what is not a matrix of numbers is refused", {
  expect_refusal(neighbors_cuda(iris, 3), "`samples`", "\"Species\"")
  expect_refusal(neighbors_cuda(dist(cars), 3), "`dist` object")
  expect_refusal(neighbors_cuda(cars[0, ], 3), "`samples` has no rows")
  expect_refusal(neighbors_cuda(1:9, 3, data.frame(day = Sys.Date())), "`query`", "\"day\"")
  expect_refusal(neighbors_cuda(1:9, 3, data.frame(a = "1,5")), "`query`", "decimal comma")
})

test_that("k must be a whole number that the samples can supply", {
  expect_refusal(knn_cuda(50, cars), "50 neighbours", "only 50 rows", "at most 49")
  expect_refusal(neighbors_cuda(cars, 51, cars), "51 neighbours", "only 50 rows", "at most 50")
  expect_refusal(neighbors_cuda(cars, 1e10), "10000000000 neighbours")
  expect_refusal(neighbors_cuda(cars[1, ], 1), "only 1 row,", "not its own neighbour")
  for (k in list(0, -1, 2.7, NA, "3", 1:2, NULL)) {
    expect_refusal(neighbors_cuda(cars, k), "`k` must be a whole number")
  }
  expect_refusal(knn_cuda(cars, 3), "`knn_cuda(k, samples)`")
  expect_refusal(neighbors_cuda(3, cars), "`neighbors_cuda(samples, k)`")
})

test_that("malformed clusters are refused", {
  centres <- as.matrix(cars[1:3, ])
  labels <- rep_len(1:3, 50)
  expect_refusal(knn_cuda(3, cars, noise(3, 5)), "`centroids` has 5 columns")
  expect_refusal(knn_cuda(3, cars, centres[0, ]), "`centroids` has no rows")
  expect_refusal(knn_cuda(3, cars, replace(centres, 5, NA)), "`centroids`", "row 2, column 2")
  expect_refusal(knn_cuda(3, cars, centres, labels[-1]), "each of the 50 rows", "not 49")
  expect_refusal(knn_cuda(3, cars, centres, labels + 1), "from 1 to 3", "row 3 is 4")
  expect_refusal(knn_cuda(3, cars, centres, labels - 1), "row 1 is 0", "add 1")
  expect_refusal(knn_cuda(3, cars, NULL, factor(labels)), "`assignments`", "\"factor\"")
  for (value in c(NA, Inf, -1, 1.5)) {
    error <- expect_refusal(knn_cuda(3, cars, NULL, replace(labels, 9, value)), "`assignments`")
    expect_identical(error$row, 9L)
  }
})

test_that("missing, unknown and reserved arguments are refused", {
  expect_refusal(neighbors_cuda(cars), "`k` is missing")
  expect_refusal(knn_cuda(3), "`samples` is missing")
  expect_refusal(neighbors_cuda(cars, 3, `100%s` = 1), "`100%s` is not an argument")
  expect_refusal(knn_cuda(3, cars, query = cars), "`query` is not an argument of `knn_cuda()`")
  expect_refusal(neighbors_cuda(cars, 3, NULL, "L2", 0), "after `metric` must be named")
  expect_refusal(neighbors_cuda(cars, 3, metric = "manhattan"), "`metric`")
  expect_refusal(neighbors_cuda(cars, 3, verbosity = -1), "`verbosity`")
  expect_refusal(knn_cuda(3, cars, backend = "cpu", device = 1), "`device = 1`")
  expect_failure_of(knn_cuda(3, cars, device = 2^30), "no_device")
  expect_refusal(knn_cuda(3, cars, workers = 2), "`workers`")
  expect_refusal(neighbors_cuda(cars, 3, workers = list()), "`workers`")
  expect_refusal(neighbors_cuda(cars, 3, out = list()), "`out`")
})

test_that("a result that no memory holds is an error that gives its size", {
  x <- logical(1e7)
  expect_failure_of(knn_cuda(9e6, x, backend = "cpu"), "memory", "`k` = 9000000", "360000.0 GB")
  expect_failure_of(neighbors_cuda(x, 9e6, backend = "cpu"), "memory", "1080000.0 GB")
})

test_backends("verbosity prints the share examined, and then the phases", {
  expect_silent(neighbors_cuda(cars, 3))
  expect_output(knn_cuda(3, cars, verbosity = 1), "^examined 100% of all pairs$")
  lines <- capture.output(nn <- neighbors_cuda(cars, 3, verbosity = 2))
  phases <- c("upload", "clustering", "search", "download")
  expect_identical(sub(": [0-9.]+ ms$", "", lines[-1]), phases)
  held <- c("shards", "streamed", "skipped", "backend_bytes")
  expect_named(last_profile(), c(phases, "examined", held))
})

test_that("a result prints as a summary", {
  nn <- neighbors_cuda(cars, 3, backend = "cpu")
  expect_output(expect_invisible(print(nn)), "3 nearest neighbours of 50 rows, found on the CPU")
  expect_output(
    print(neighbors_cuda(cars, 1, cars[1:2, ], "cos")),
    "1 nearest neighbour of 2 queries among 50 rows, by cosine"
  )
})
