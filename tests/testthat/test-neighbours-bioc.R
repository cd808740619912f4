# NeighborsCudaParam() against the installed BiocNeighbors' own exact search. tools/partner-check
# tests it with scran, with workers, and with the interface of version 2.

test_that("loading the package does not load BiocNeighbors", {
  skip_on_cran()
  expect_identical(readLines(start_r(quote(writeLines(grep(
    "Bioc|Seurat", loadedNamespaces(),
    value = TRUE
  ))))), character())
})

skip_if_not_installed("BiocNeighbors")

x <- blobs(120, 4, 3)
rownames(x) <- paste0("cell", 1:120)
query <- blobs(25, 4, 3) + 0.3
rownames(query) <- paste0("cell", 1:25)
subsets <- list(NULL, c(9, 2, 9, 20), c("cell7", "cell3"), c(TRUE, FALSE, FALSE, FALSE, FALSE), 4)

# Version 1 leaves the neighbours within a threshold unsorted.
by_distance <- function(found) {
  if (is.list(found) && is.list(found$distance)) {
    orders <- lapply(found$distance, order)
    found <- lapply(found, function(field) Map(`[`, field, orders))
  }
  found
}

expect_like_bioc <- function(fun, ..., distance = "Euclidean") {
  search <- getExportedValue("BiocNeighbors", fun)
  theirs <- search(..., BNPARAM = BiocNeighbors::VptreeParam(distance = distance))
  testthat::expect_equal(
    search(..., BNPARAM = NeighborsCudaParam(distance)), by_distance(theirs),
    tolerance = 1e-12
  )
}

test_backends("the four searches give BiocNeighbors' results, for any subset", {
  for (distance in c("Euclidean", "Cosine")) {
    threshold <- if (distance == "Cosine") 0.4 else 1.5
    for (rows in subsets) {
      expect_like_bioc("findKNN", x, 6, subset = rows, distance = distance)
      expect_like_bioc("queryKNN", x, query, 6, subset = rows, distance = distance)
      expect_like_bioc("findNeighbors", x, threshold, subset = rows, distance = distance)
      expect_like_bioc("queryNeighbors", x, query, threshold, subset = rows, distance = distance)
    }
  }
  expect_like_bioc("findMutualNN", x, query, 5)
})

test_that("each query may have its own threshold", {
  thresholds <- seq(0.1, 3, length.out = 120)[order(x[, 1])]
  expect_like_bioc("findNeighbors", x, thresholds)
  expect_like_bioc("findNeighbors", x, thresholds, distance = "Cosine")
  expect_like_bioc("findNeighbors", x, c(2, 1, 2.01, 100), subset = c(9, 2, 9, 20))
  expect_like_bioc("queryNeighbors", x, query, thresholds[1:25])
})

test_that("fields can be left out, and a range search then counts", {
  for (fun in c("findKNN", "findNeighbors")) {
    expect_like_bioc(fun, x, 2, get.index = FALSE)
    search <- getExportedValue("BiocNeighbors", fun)
    expect_identical(
      search(x, 2, get.distance = FALSE, BNPARAM = NeighborsCudaParam()),
      search(x, 2, BNPARAM = NeighborsCudaParam())["index"]
    )
  }
  expect_like_bioc("findNeighbors", x, 2, get.index = FALSE, get.distance = FALSE)
  expect_like_bioc("queryNeighbors", x, query, 2, get.index = FALSE, get.distance = FALSE)
})

test_that("too large a k is capped with a warning", {
  param <- NeighborsCudaParam()
  expect_capped <- function(code, k) {
    expect_warning(found <- code, "capped", class = "cudakmeans_warning_argument")
    expect_identical(ncol(found$index), k)
  }
  expect_capped(BiocNeighbors::findKNN(x[1:5, ], 5, BNPARAM = param), 4L)
  expect_capped(BiocNeighbors::findKNN(x[1:5, ], 9, subset = 2, BNPARAM = param), 4L)
  expect_capped(BiocNeighbors::findKNN(x[1, , drop = FALSE], 1, BNPARAM = param), 0L)
  expect_capped(BiocNeighbors::queryKNN(x[1:5, ], query, 6, BNPARAM = param), 5L)
})

test_that("a subset has the rows of the whole result, even among duplicates", {
  twins <- x[c(rep(1, 8), 2:20), ]
  find <- function(...) BiocNeighbors::findKNN(twins, 3, ..., BNPARAM = NeighborsCudaParam())
  expect_identical(find(subset = 27:1), lapply(find(), function(cells) cells[27:1, ]))
  expect_identical(dim(find(subset = integer())$index), c(0L, 3L))
})

test_that("a pair at exactly the threshold is found, under cosine too", {
  for (distance in c("Euclidean", "Cosine")) {
    param <- NeighborsCudaParam(distance)
    nearest <- BiocNeighbors::queryKNN(x, query, 120, BNPARAM = param)
    for (k in c(5, 120)) {
      found <- BiocNeighbors::queryNeighbors(x, query, nearest$distance[, k], BNPARAM = param)
      expect_identical(do.call(rbind, found$index), nearest$index[, 1:k])
    }
  }
})

test_that("columns are matched by position, and scaled rows raise no warning", {
  scaled <- scale(100 + 9 * `colnames<-`(x, letters[1:4]))
  expect_like_bioc("queryKNN", scaled, `colnames<-`(query, letters[4:1]), 3)
  expect_like_bioc("findKNN", scaled, 3, subset = 1:50)
})

test_that("bad arguments are refused with the reason", {
  param <- NeighborsCudaParam(threads = 1)
  expect_output(print(param), "NeighborsCudaParam\ndistance: Euclidean\nthreads: 1")
  expect_failure_of(NeighborsCudaParam("Manhattan"), "unsupported", "Manhattan")
  expect_refusal(NeighborsCudaParam("L1"), "`distance`")
  expect_refusal(NeighborsCudaParam(ntrees = 5), "`ntrees`")
  expect_refusal(NeighborsCudaParam(precision = "float"), "`precision`")
  find <- function(...) BiocNeighbors::findKNN(x, ..., BNPARAM = param)
  for (k in list(-1, NA, "3")) {
    expect_refusal(find(k), "`k`")
  }
  for (rows in list(121, "cell0", NA, c(-1, 1), list(1))) {
    expect_refusal(find(3, subset = rows), "`subset`")
  }
  expect_refusal(find(3, get.index = NA), "`get.index`")
  expect_refusal(BiocNeighbors::queryKNN(x, query[, 1:3], 3, BNPARAM = param), "3 dimensions")
  expect_refusal(BiocNeighbors::findNeighbors(x, 1:2, BNPARAM = param), "each of the 120 queries")
  expect_refusal(BiocNeighbors::findNeighbors(x, -1, BNPARAM = param), "`threshold`")
  expect_refusal(BiocNeighbors::findKNN(rbind(x, NA), 3, BNPARAM = param), "Observation 121 of `X`")
  param[["distance"]] <- "Manhattan"
  expect_failure_of(find(3), "unsupported", "Manhattan")
})

if (utils::packageVersion("BiocNeighbors") < "1.99") {
  test_that("version 1's `last`, `transposed` and other options work", {
    expect_like_bioc("findKNN", x, 6, last = 2)
    expect_like_bioc("findKNN", x, 6, TRUE, FALSE, 9, warn.ties = FALSE)
    expect_like_bioc("findKNN", t(x), 6, transposed = TRUE)
    expect_like_bioc("findKNN", as.data.frame(x), 6, subset = -(1:5))
    expect_like_bioc("queryKNN", x, t(query), 6, last = 1, transposed = TRUE, subset = "cell4")
    expect_like_bioc("queryNeighbors", x, t(query), 2, transposed = TRUE)
    expect_refusal(BiocNeighbors::findKNN(x, 6, lats = 2, BNPARAM = NeighborsCudaParam()), "`lats`")
  })

  test_that("sparse rows stay sparse", {
    skip_if_not_installed("Matrix")
    sparse <- Matrix::Matrix(x * (abs(x) > 0.5), sparse = TRUE)
    expect_like_bioc("findKNN", sparse, 4, subset = 3:9)
    expect_like_bioc("queryKNN", sparse, Matrix::t(sparse), 4, transposed = TRUE)
    index <- BiocNeighbors::buildIndex(Matrix::t(sparse), TRUE, BNPARAM = NeighborsCudaParam())
    expect_identical(index@index$samples, sparse)
  })

  test_backends("an index serves as BNINDEX, with or without its parameter", {
    for (distance in c("Euclidean", "Cosine")) {
      param <- NeighborsCudaParam(distance)
      index <- BiocNeighbors::buildIndex(t(x), transposed = TRUE, BNPARAM = param)
      theirs <- BiocNeighbors::buildIndex(x, BNPARAM = BiocNeighbors::ExhaustiveParam(distance))
      for (read in list(dim, dimnames, BiocNeighbors::bndistance, BiocNeighbors::bnorder)) {
        expect_identical(read(index), read(theirs))
      }
      expect_equal(BiocNeighbors::bndata(index), BiocNeighbors::bndata(theirs))
      calls <- list(
        findKNN = list(k = 3, subset = "cell5"), queryKNN = list(query = query, k = 3),
        findNeighbors = list(threshold = 1), queryNeighbors = list(query = query, threshold = 1)
      )
      for (fun in names(calls)) {
        search <- function(...) do.call(asNamespace("BiocNeighbors")[[fun]], c(calls[[fun]], ...))
        expected <- search(list(X = x, BNPARAM = param))
        expect_identical(search(list(BNINDEX = index, raw.index = TRUE)), expected)
        expect_identical(search(list(BNINDEX = index, BNPARAM = param)), expected)
      }
    }
    expect_output(print(index), "NeighborsCudaIndex\ndim: 120 4\ndistance: Cosine")
    index@index$samples <- NULL
    expect_refusal(BiocNeighbors::findKNN(k = 3, BNINDEX = index), "damaged")
  })
}
