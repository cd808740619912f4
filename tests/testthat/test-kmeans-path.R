# kmeans_path() and its methods.

test_backends("each fit of a path is that of kmeans_cuda()", {
  x <- blobs(400, 5, 8)
  x[3, 2] <- NA
  cases <- list(
    list(), list(refine = TRUE, tolerance = 0), list(init = "random", nstart = 3),
    list(metric = "cos", weights = rep_len(0:3, 400), average_distance = TRUE), list(iter = 200)
  )
  for (case in cases) {
    case <- c(case, seed = 5, na = "omit")
    path <- do.call(kmeans_path, c(list(x, c(9, 1, 40, 2)), case))
    expect_identical(path$clusters, c(9L, 1L, 40L, 2L))
    for (k in path$clusters) {
      expect_identical(path$fits[[as.character(k)]], do.call(kmeans_cuda, c(list(x, k), case)))
    }
  }
  expect_identical(
    withr::with_seed(1, kmeans_path(cars))$fits[[6]], withr::with_seed(1, kmeans_cuda(cars, 6))
  )
})

test_that("a path becomes a table, and prints it", {
  path <- kmeans_path(iris[1:4], 1:4, tolerance = 0, refine = TRUE, seed = 1)
  table <- as.data.frame(path)
  expect_named(table, c("k", "tot.withinss", "betweenss", "totss", "iter", "ifault", "silhouette"))
  expect_identical(table$k, 1:4)
  expected <- withr::with_seed(1, vapply(1:4, function(k) {
    stats::kmeans(iris[1:4], k, nstart = 50)$tot.withinss
  }, 0))
  expect_close(table$tot.withinss, expected, 1e-3)
  expect_equal(table$betweenss, expected[1] - table$tot.withinss)
  lines <- capture.output(expect_invisible(print(path)))
  expect_match(lines[1], "4 k-means fits of 150 rows in 4 columns")
  expect_match(lines[5], "2 +152.35 +77.6%")
})

test_that("the plots span the path, and take graphical parameters", {
  withr::local_pdf(NULL)
  path <- kmeans_path(faithful, c(6, 2, 3), seed = 1)
  tight <- function(...) expect_invisible(plot(..., xaxs = "i", yaxs = "i", main = "Geyser"))
  expect_identical(tight(path, which = "elbow"), path)
  expect_equal(graphics::par("usr"), c(2, 6, 0, path$fits[["2"]]$tot.withinss))
  tight(path)
  expect_equal(graphics::par("usr"), c(2, 6, 0, max(path$silhouette)))
  expect_identical(graphics::par("mfrow"), c(1L, 1L))
  expect_refusal(plot(path, which = "gap"), "`which`")

  # As a version without silhouettes saved it.
  path$silhouette <- NULL
  tight(path)
  expect_equal(graphics::par("usr")[4], path$fits[["2"]]$tot.withinss)
  expect_refusal(plot(path, which = "silhouette"), "no silhouette")
  expect_silent(plot(kmeans_path(faithful, 1:30, seed = 1), xaxt = "n", col = 2))
})

test_that("silhouettes are the cluster package's, and a sample's are near them", {
  skip_if_not_installed("cluster")
  expected <- function(path, distances) {
    unname(vapply(path$fits, function(fit) {
      mean(cluster::silhouette(stats::na.omit(fit$cluster), distances)[, "sil_width"])
    }, 0))
  }
  x <- rbind(blobs(600, 4, 5), 50, NA)
  path <- kmeans_path(x, c(2, 6, 200), na = "omit", seed = 1)
  expect_equal(path$silhouette, expected(path, stats::dist(x[1:601, ])), tolerance = 1e-6)

  x <- x[1:600, ]
  unit <- x / sqrt(rowSums(x^2))
  path <- kmeans_path(x, 2:3, metric = "cos", seed = 1)
  expect_equal(path$silhouette, expected(path, 2 * asin(stats::dist(unit) / 2)), tolerance = 1e-6)

  path <- kmeans_path(x, c(3, 5, 1, 50), seed = 1, silhouette = 200)
  expect_identical(is.na(path$silhouette), c(FALSE, FALSE, TRUE, TRUE))
  path$fits[3:4] <- NULL
  expect_lt(max(abs(path$silhouette[1:2] - expected(path, stats::dist(x)))), 0.05)
  expect_identical(kmeans_path(x, 2, silhouette = 0)$silhouette, NA_real_)
})

test_that("a path names the fits that did not converge, in one warning", {
  expect_warning(
    path <- kmeans_path(noise(2000, 4), c(1, 8, 9), tolerance = 0, iter.max = 2, seed = 1),
    "for k = 8, 9",
    class = "cudakmeans_warning_convergence"
  )
  expect_output(print(path), "Stopped by `iter.max`: k = 8, 9", fixed = TRUE)
})

test_that("a bad path is refused", {
  for (clusters in list(NULL, integer(), 0:3, c(2, NA), 2.5, "3", diag(2))) {
    expect_refusal(kmeans_path(cars, clusters), "`clusters`")
  }
  expect_refusal(kmeans_path(), "`samples`")
  expect_refusal(kmeans_path(cars, c(2, 3, 2)), "2 twice")
  expect_refusal(kmeans_path(c(1, 1, 2, 3), 1:4), "4 clusters", "only 3 distinct rows")
  expect_refusal(kmeans_path(1:3, 1:10), "10 clusters", "only 3 distinct rows")
  expect_refusal(kmeans_path(cars, 2, init = cars[1:2, ]), "`init`")
  expect_refusal(kmeans_path(cars, 2, 0), "named")
  expect_refusal(kmeans_path(cars, 2, seed = 1, seed = 2), "`seed` is given twice")
  expect_refusal(kmeans_path(cars, 2, tol = 0), "`tol`")
  expect_refusal(kmeans_path(cars, 2, tolerance = -1), "`tolerance`")
})

test_that("a path takes the names that stats::kmeans() has for the data and the clusters", {
  expected <- kmeans_path(faithful, 2:3, seed = 1)
  expect_identical(kmeans_path(faithful, k = 2:3, seed = 1), expected)
  expect_identical(kmeans_path(x = faithful, centers = 2:3, seed = 1), expected)
  expect_refusal(kmeans_path(faithful, 2:3, k = 4), "given twice")
})

test_backends("the default range ends at the distinct rows", {
  few <- iris[1:6, 1:4]
  expect_identical(kmeans_path(few, seed = 1), kmeans_path(few, 1:6, seed = 1))
  ends_at <- function(count, ...) {
    expect_identical(kmeans_path(..., seed = 1, silhouette = 30)$clusters, 1:count)
  }
  ends_at(2, matrix(0:2, 3, 2^19 + 1)[c(1:3, 1:3, 1:3), ], weights = rep(1:0, c(2, 7)))
  ends_at(1, 5)
  ends_at(4, rep(1:4, 500))
  ends_at(3, c(1:3, NA, NA), na = "omit")
  ends_at(5, 1:2000, weights = rep(1:0, c(5, 1995)))
  ends_at(2, cbind(2^(1:30), 0:1 * 2^(1:30)), metric = "cos")
  ends_at(3, 1:3 + 1e-6 * (1:30), precision = "half")
  ends_at(3, rep(1:3, 500), init = "random", batch_size = 50)
  # A sample misses the rows that differ.
  ends_at(10, c(1:20, double(1e4)))
  expect_identical(
    withr::with_seed(1, kmeans_path(c(1, 1, 2, 5, 9)))$fits[[2]],
    withr::with_seed(1, kmeans_cuda(c(1, 1, 2, 5, 9), 2))
  )
})

test_backends("a range that is too long is refused before any fit", {
  passes <- capture.output(
    expect_refusal(kmeans_path(rep(1:30, 9), 1:31, verbosity = 1), "31 clusters", "30 distinct")
  )
  expect_identical(passes, character())

  x <- noise(100, 2)
  cells_used <- function(clusters, count) {
    before <- gc(reset = TRUE)["Vcells", "used"]
    expect_refusal(kmeans_path(x, clusters), paste(count, "clusters"), "only 100 distinct rows")
    gc()["Vcells", "max used"] - before
  }
  few <- cells_used(101, "101")
  expect_lt(cells_used(1:1e6, "1000000") - few, 1e5)
  expect_lt(cells_used(1e9:1, "1000000000") - few, 1e5)
})

test_backends("a weighted silhouette is that of repeated rows", {
  skip_if_not_installed("cluster")
  x <- blobs(400, 3, 4)
  weights <- rep_len(c(0, 1, 2, 9, 1), 400) * (1 + 3 * (x[, 1] > 0))
  repeated <- rep(1:400, weights)
  expected <- function(path) {
    unname(vapply(path$fits, function(fit) {
      mean(cluster::silhouette(fit$cluster[repeated], stats::dist(x[repeated, ]))[, "sil_width"])
    }, 0))
  }
  path <- kmeans_path(x, 2:4, weights = weights, seed = 1)
  widths <- expected(path)
  expect_equal(path$silhouette, widths, tolerance = 1e-6)
  for (unit in 2^c(-900, 900)) {
    expect_equal(kmeans_path(x, 2:4, weights = unit * weights, seed = 1)$silhouette, widths,
      tolerance = 1e-6
    )
  }
  sampled <- kmeans_path(x, 2:4, weights = weights, seed = 1, silhouette = 150)
  expect_lt(max(abs(sampled$silhouette - widths)), 0.02)

  # Rows that do not count crowd out the others, and one is incomplete.
  padded <- kmeans_path(rbind(x, NA, 9 * noise(2e4, 3)), 2:4,
    weights = c(weights, NA, double(2e4)), na = "omit", seed = 1
  )
  expect_equal(padded$silhouette, expected(padded), tolerance = 1e-6)
  expect_identical(
    kmeans_path(x, 2:4, weights = rep(4, 400), seed = 1, silhouette = 150)$silhouette,
    kmeans_path(x, 2:4, weights = rep(1, 400), seed = 1, silhouette = 150)$silhouette
  )
})
