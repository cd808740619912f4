# as_neighbors() against the packages it converts for. The data has no ties, so each package's own
# exact search must give the same.

x <- blobs(300, 5, 4)
query <- blobs(40, 5, 4) + 0.3
nn <- neighbors_cuda(x, 9)
asked <- neighbors_cuda(x, 9, query)

test_that("only uwot's and RANN's formats list a row itself, and only without a query", {
  for (format in c("uwot", "RANN")) {
    expect_identical(
      unname(as_neighbors(nn, format)), list(cbind(1:300, nn$index), cbind(0, nn$distance))
    )
  }
  for (format in c("Rtsne", "FNN", "BiocNeighbors")) {
    expect_identical(unname(as_neighbors(nn, format)), list(nn$index, nn$distance))
  }
  for (format in c("uwot", "RANN", "FNN", "BiocNeighbors")) {
    expect_identical(unname(as_neighbors(asked, format)), list(asked$index, asked$distance))
  }
  expect_identical(as_neighbors(nn), as_neighbors(nn, "uwot"))
  released <- c("uwot", "Rtsne", "dbscan", "FNN", "RANN", "BiocNeighbors", "sparse")
  expect_identical(as_neighbors(nn, released), as_neighbors(nn, "uwot"))
})

test_that("a row comes before its duplicates where it lists itself", {
  expect_identical(as_neighbors(neighbors_cuda(c(5, 5, 5), 1))$idx, cbind(1:3, c(2L, 1L, 1L)))
})

test_that("FNN finds the same neighbours and distances", {
  skip_if_not_installed("FNN")
  expect_equal(as_neighbors(nn, "FNN"), FNN::get.knn(x, 9), tolerance = 1e-14)
  expect_equal(as_neighbors(asked, "FNN"), FNN::get.knnx(x, query, 9), tolerance = 1e-14)
})

test_that("distances in real data agree with FNN's", {
  skip_if_not_installed("FNN")
  for (data in list(iris_rows(), mlbench_rows("Satellite")[1:3000, ])) {
    expect_close(c(neighbors_cuda(data, 10)$distance), c(FNN::get.knn(data, 10)$nn.dist), 1e-14)
  }
})

test_that("RANN finds the same, with one more neighbour for the row itself", {
  skip_if_not_installed("RANN")
  expect_equal(as_neighbors(nn, "RANN"), RANN::nn2(x, k = 10), tolerance = 1e-14)
  expect_equal(as_neighbors(asked, "RANN"), RANN::nn2(x, query, k = 9), tolerance = 1e-14)
})

test_that("BiocNeighbors finds the same", {
  skip_if_not_installed("BiocNeighbors")
  expect_equal(as_neighbors(nn, "BiocNeighbors"), BiocNeighbors::findKNN(x, k = 9))
  expect_equal(as_neighbors(asked, "BiocNeighbors"), BiocNeighbors::queryKNN(x, query, k = 9))
})

test_that("dbscan finds the same, and clusters ours as it does the data", {
  skip_if_not_installed("dbscan")
  expect_like_dbscan <- function(ours, theirs) {
    expect_s3_class(ours, class(theirs), exact = TRUE)
    # dbscan has had this field since version 1.2.
    if (is.null(theirs$metric)) {
      theirs$metric <- "euclidean"
    }
    fields <- c("dist", "id", "k", "sort", "metric")
    expect_equal(unclass(ours), unclass(theirs)[fields], tolerance = 1e-14)
  }
  ours <- as_neighbors(nn, "dbscan")
  expect_like_dbscan(ours, dbscan::kNN(x, 9))
  expect_like_dbscan(as_neighbors(asked, "dbscan"), dbscan::kNN(x, 9, query = query))
  named <- as.matrix(USArrests)
  expect_like_dbscan(as_neighbors(neighbors_cuda(named, 2), "dbscan"), dbscan::kNN(named, 2))
  expect_like_dbscan(as_neighbors(neighbors_cuda(x, 4), "dbscan"), dbscan::kNN(ours, 4))
  expect_identical(dbscan::sNN(ours, 9)$shared, dbscan::sNN(x, 9)$shared)
  expect_identical(dbscan::jpclust(ours, 9, 5)$cluster, dbscan::jpclust(x, 9, 5)$cluster)
})

test_that("Rtsne embeds ours as it does the data, and not so under the other convention", {
  skip_if_not_installed("Rtsne")
  embed <- function(f, ...) f(..., perplexity = 3, max_iter = 10, Y_init = noise(300, 2))$Y
  from <- function(pair) embed(Rtsne::Rtsne_neighbors, pair[[1]], pair[[2]])
  expected <- embed(Rtsne::Rtsne, x, pca = FALSE, normalize = FALSE)
  expect_equal(from(as_neighbors(nn, "Rtsne")), expected)
  expect_gt(max(abs(from(as_neighbors(nn, "uwot")) - expected)), 0.01)
})

test_that("uwot builds its own graph from ours, and not so under the other convention", {
  skip_if_not_installed("uwot")
  skip_if_not_installed("FNN")
  embed <- function(data, method, ...) {
    uwot::umap(data, 10, nn_method = method, n_epochs = 0, init = x[, 1:2], n_threads = 1, ...)
  }
  graph <- function(data, method) embed(data, method, ret_extra = "fgraph")$fgraph
  expected <- graph(x, "fnn")
  expect_equal(graph(NULL, as_neighbors(nn, "uwot")), expected)
  wrong <- stats::setNames(as_neighbors(neighbors_cuda(x, 10), "FNN"), c("idx", "dist"))
  expect_gt(max(abs(graph(NULL, wrong) - expected)), 0.01)

  # A new row starts at the mean of its neighbours' places.
  model <- embed(NULL, as_neighbors(nn, "uwot"), ret_model = TRUE)
  nearest <- FNN::get.knnx(x, query, 10)$nn.index
  placed <- uwot::umap_transform(
    model = model, nn_method = as_neighbors(neighbors_cuda(x, 10, query), "uwot"), n_epochs = 0,
    init = "average", n_threads = 1
  )
  means <- t(apply(nearest, 1, function(rows) colMeans(model$embedding[rows, ])))
  expect_equal(placed, means, tolerance = 1e-5, ignore_attr = TRUE)
})

test_that("a sparse matrix has a row of distances for each query, zeros included", {
  skip_if_not_installed("Matrix")
  for (result in list(nn, asked)) {
    expected <- matrix(0, nrow(result$index), 300)
    expected[cbind(c(row(result$index)), c(result$index))] <- result$distance
    sparse <- as_neighbors(result, "sparse")
    expect_s4_class(sparse, "dgCMatrix")
    expect_identical(unname(as.matrix(sparse)), expected)
  }
  sparse <- as_neighbors(neighbors_cuda(c(a = 1, b = 1, c = 3), 1), "sparse")
  expect_identical(sparse@x, c(0, 2, 0))
  expect_identical(dimnames(sparse), list(letters[1:3], letters[1:3]))
  expect_identical(dim(as_neighbors(neighbors_cuda(x, 9, x[0, ]), "sparse")), c(0L, 300L))
})

test_that("what cannot be converted is refused with the reason", {
  expect_refusal(as_neighbors(asked, "Rtsne"), "made with `query`")
  expect_refusal(as_neighbors(nn, "annoy"), "`format`", "\"snn\"", "\"annoy\"")
  expect_refusal(as_neighbors(knn_cuda(3, x)), "`knn_cuda()` has no distances")
  expect_refusal(as_neighbors(as_neighbors(nn, "Rtsne")), "a result of `neighbors_cuda()`")
  nn$index <- nn$index[1:10, ]
  expect_refusal(as_neighbors(nn), "of the same size")
  nn$distance <- nn$distance[1:10, ]
  expect_refusal(as_neighbors(nn), "10 rows, but the search had 300")
})

test_that("inner products are not passed off as distances", {
  skip_if_not_installed("Matrix")
  products <- neighbors_cuda(x, 3, metric = "dot")
  for (format in setdiff(neighbour_formats, c("sparse", "snn"))) {
    expect_refusal(as_neighbors(products, format), "inner products", format)
  }
  expect_identical(as_neighbors(products, "sparse")[1, products$index[1, ]], products$distance[1, ])
})

test_backends("dbscan's form names the metric, and says whether it is sorted", {
  found <- neighbors_cuda(x, 3)
  expect_identical(as_neighbors(found, "dbscan")$metric, "euclidean")
  expect_identical(as_neighbors(neighbors_cuda(x, 3, metric = "cos"), "dbscan")$metric, "angular")
  found[1:2] <- lapply(found[1:2], function(cells) cells[, 3:1])
  expect_false(as_neighbors(found, "dbscan")$sort)
})

test_backends("the help's recipe for uwot works on duplicate rows", {
  skip_if_not_installed("uwot")
  twins <- x[c(1:300, 1:40, rep(1, 12)), ]
  nn <- neighbors_cuda(twins, 9)
  graph <- uwot::umap(NULL,
    nn_method = as_neighbors(nn, "uwot"), n_epochs = 0, init = twins[, 1:2], n_threads = 1,
    ret_extra = "fgraph"
  )$fgraph
  expect_identical(graph[cbind(1:40, 301:340)], rep(1, 40))
})

test_that("an edited result is refused by the name of its field, or converted as it is", {
  edited <- function(...) replace(nn, names(list(...)), list(...))
  for (format in setdiff(neighbour_formats, "Seurat")) {
    for (index in list(nn$index - 1L, nn$index + 1L, nn$index + 0.5)) {
      expect_refusal(as_neighbors(edited(index = index), format), "`nn$index`", "1 to 300")
    }
    expect_refusal(as_neighbors(edited(distance = nn$distance > 0), format), "`nn$distance`")
    with_self <- edited(index = cbind(1:300, nn$index), distance = cbind(0, nn$distance))
    if (format == "sparse") {
      expect_length(as_neighbors(with_self, format)@x, length(with_self$index))
    } else {
      expect_refusal(as_neighbors(with_self, format), "`nn$index` lists itself")
    }
    fewer <- edited(index = nn$index[, 1:4], distance = nn$distance[, 1:4])
    expect_identical(as_neighbors(fewer, format), as_neighbors(neighbors_cuda(x, 4), format))
  }
  expect_refusal(as_neighbors(edited(index = nn$index[, c(1, 1:8)]), "sparse"), "twice")
  for (use in list(print, as_neighbors)) {
    expect_refusal(use(edited(index = NULL)), "field `index`")
    expect_refusal(use(structure(nn, search = NULL)), "\"search\" attribute")
  }
  expect_refusal(as_neighbors(edited(distance = NULL)), "field `distance`")
  expect_identical(capture.output(edited(distance = NULL)), capture.output(nn))
  expect_refusal(print(edited(backend = NULL)), "`x$backend`")
  near <- edited(distance = replace(nn$distance, 302, NA))
  expect_identical(as_neighbors(near, "FNN")$nn.dist, near$distance)
  expect_refusal(as_neighbors(near, "uwot"), "Row 2 of `nn$distance` has NA")
})

test_backends("rows that were left out reach no package's native code", {
  skip_if_not_installed("Matrix")
  gapped <- neighbors_cuda(rbind(x, NA), 9, na = "omit")
  for (format in c("uwot", "Rtsne", "dbscan")) {
    expect_refusal(as_neighbors(gapped, format), "Row 301 of `nn$index` has NA", format)
  }
  expect_identical(as_neighbors(gapped, "FNN")$nn.index, rbind(nn$index, NA))
  sparse <- as_neighbors(gapped, "sparse")
  expect_identical(sparse[-301, -301], as_neighbors(nn, "sparse"))
  expect_length(sparse@x, 300 * 9)
})
