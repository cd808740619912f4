# Silhouettes are those of the cluster package, and distances to all centres those of a plain loop.

expect_peer_widths <- function(found, labels, distances) {
  expected <- cluster::silhouette(labels, distances)
  testthat::expect_identical(unname(found[, 1:2]), unname(expected[, 1:2]))
  testthat::expect_lt(max(abs(found[, 3] - expected[, 3])), 1e-10)
}

test_backends("silhouettes are the cluster package's, on every kernel", {
  skip_if_not_installed("cluster")
  for (shape in list(c(3, 1, 2), c(131, 3, 4), c(300, 65, 70), c(700, 1000, 2))) {
    x <- noise(shape[1], shape[2])
    labels <- withr::with_seed(1, sample(rep_len(7 * seq_len(shape[3]), shape[1])))
    expect_peer_widths(on_each_kernel(silhouette_cuda, x, labels), labels, stats::dist(x))
  }
})

test_backends("lone rows, duplicates and extreme values get the right widths", {
  skip_if_not_installed("cluster")
  x <- rbind(noise(40, 2), 9, matrix(20, 3, 2))
  labels <- c(rep(1:2, 20), 3, 4, 4, 4)
  for (unit in c(1, 1e200, 1e-200)) {
    expect_peer_widths(silhouette_cuda(x * unit, labels), labels, stats::dist(x))
  }
  expect_identical(as.vector(silhouette_cuda(rep(1, 4), c(1, 1, 2, 2))[, 3]), rep(0, 4))
})

test_backends("a fit gives its labels, its metric and its columns", {
  skip_if_not_installed("cluster")
  x <- as.data.frame(rbind(noise(200, 3), NA, c(1, 0, 0), c(-1, 0, 0)))
  fit <- kmeans_cuda(x, 4, metric = "cos", na = "omit", seed = 1)
  angles <- 2 * asin(stats::dist(unit_rows(as.matrix(x[-201, ]))) / 2)
  found <- on_each_kernel(silhouette_cuda, cbind(name = "a", x[3:1]), fit)
  expect_peer_widths(found, fit$cluster[-201], angles)
  peer <- withr::with_seed(1, stats::kmeans(cars, 3))
  expect_peer_widths(silhouette_cuda(cars, peer), peer$cluster, stats::dist(cars))
})

test_that("labels may be a factor or strings, and rows are left out by NA", {
  expected <- silhouette_cuda(USArrests[-(1:2), ], as.integer(state.region)[-(1:2)])
  expect_identical(rownames(expected), rownames(USArrests)[-(1:2)])
  holes <- USArrests
  holes[1, 2] <- NA
  expect_identical(silhouette_cuda(holes, replace(state.region, 1:2, NA)), expected)
  expect_identical(silhouette_cuda(holes, replace(state.region, 2, NA), na = "omit"), expected)
  named <- silhouette_cuda(USArrests[-(1:2), ], as.character(state.region)[-(1:2)])
  expect_identical(named[, 3], expected[, 3])
  expect_refusal(silhouette_cuda(holes, state.region), "Alabama")
  expect_refusal(silhouette_cuda(cars, 1:3), "each of the 50 rows")
  expect_refusal(silhouette_cuda(cars, rep(1, 50)), "two clusters")
  expect_refusal(silhouette_cuda(cars, cars$speed / 2), "whole numbers")
  expect_refusal(silhouette_cuda(cars, list(1)), "a vector of labels")
  expect_refusal(silhouette_cuda(cars), "both")
})

test_backends("sparse rows and arrays give the same silhouettes", {
  skip_if_not_installed("Matrix")
  x <- noise(120, 40) * (noise(120, 40, 2) > 1.3)
  expected <- silhouette_cuda(x, rep(1:3, 40))
  expect_identical(silhouette_cuda(Matrix::Matrix(x, sparse = TRUE), rep(1:3, 40)), expected)
  expect_identical(silhouette_cuda(gpu_array(x), rep(1:3, 40)), expected)
})

test_that("the cluster package and factoextra take the result", {
  skip_if_not_installed("cluster")
  fit <- kmeans_cuda(iris[1:4], 3, seed = 1)
  found <- silhouette_cuda(iris, fit)
  expected <- cluster::silhouette(fit$cluster, stats::dist(iris[1:4]))
  expect_equal(summary(found)$clus.avg.widths, summary(expected)$clus.avg.widths)
  withr::local_pdf(NULL)
  expect_silent(plot(found))
  skip_if_not_installed("factoextra")
  drawn <- factoextra::fviz_silhouette(found, print.summary = FALSE)
  expect_equal(sort(drawn$data$sil_width), sort(expected[, 3]))
})

test_that("a path says so if it has no silhouettes", {
  x <- noise(300, 2)
  expect_message(path <- kmeans_path(x, 9:10, seed = 1, silhouette = 20), "no silhouettes")
  expect_identical(path$silhouette, c(NA_real_, NA_real_))
  expect_silent(kmeans_path(x, c(2, 10), seed = 1, silhouette = 20))
})

test_backends("distances to all centres are the roots of the reference distances", {
  for (shape in list(c(1, 1, 1), c(131, 5, 33), c(90, 70, 3), c(40, 9000, 35))) {
    centres <- noise(shape[3], shape[2], 2)
    x <- noise(shape[1], shape[2])
    squares <- 0
    for (j in seq_len(shape[2])) {
      squares <- squares + outer(x[, j], centres[, j], "-")^2
    }
    all <- on_each_kernel(predict, fit_of(centres, "L2"), x, "all")
    expect_identical(unname(all), sqrt(squares))
  }
})

test_backends("their least is the distance to the nearest centre, under either metric", {
  x <- replace(as.matrix(USArrests), 3, NA)
  for (case in list(list(x, metric = "cos"), list(x), list(x * 1e200))) {
    fit <- do.call(kmeans_cuda, c(case, clusters = 4, na = "omit", seed = 1))
    all <- predict(fit, case[[1]], "all", na = "omit")
    expect_identical(dimnames(all), list(rownames(x), c("1", "2", "3", "4")))
    expect_identical(apply(all, 1, min), predict(fit, case[[1]], "distance", na = "omit"))
  }
  expect_identical(dim(predict(fit, x[0, ], "all")), c(0L, 4L))
  expect_refusal(predict(fit, type = "all"), "`newdata` is needed")
})
