# summary() of a fit, and print() at awkward sizes.

test_that("a summary has each cluster's size, spread and leading columns", {
  x <- scale(USArrests)
  fit <- kmeans_cuda(x, 4, tolerance = 0, seed = 1)
  about <- summary(fit, columns = 2)
  expect_equal(about$mean, colMeans(x))
  for (cluster in 1:4) {
    rows <- x[fit$cluster == cluster, ]
    expect_equal(unlist(about$clusters[cluster, c("size", "share", "spread")]), c(
      size = nrow(rows), share = nrow(rows) / 50,
      spread = sqrt(mean(rowSums(scale(rows, scale = FALSE)^2)))
    ))
    offset <- colMeans(rows) - colMeans(x)
    leading <- offset[order(-abs(offset))[1:2]]
    apart <- about$apart[about$apart$cluster == cluster, ]
    expect_equal(stats::setNames(apart$difference, apart$column), leading)
    expect_equal(apart$center, unname(colMeans(rows)[names(leading)]))
    expect_equal(apart$share, unname(leading^2) / sum(offset^2))
  }
})

test_backends("whole weights give the summary of repeated rows", {
  x <- iris_rows()
  weights <- rep_len(c(0, 1, 7), 150) * (iris$Species != "setosa") + 1
  start <- x[c(1, 51, 101), ]
  weighted <- summary(kmeans_cuda(x, start, 0, weights = weights))
  repeated <- summary(kmeans_cuda(x[rep(1:150, weights), ], start, 0))
  expect_equal(weighted$mean, apply(x, 2, stats::weighted.mean, weights))
  expect_equal(weighted$apart, repeated$apart)
  expect_equal(weighted$clusters[c("share", "spread")], repeated$clusters[c("share", "spread")])
})

test_that("a summary prints a table, without the columns in which the centres agree", {
  x <- cbind(a = c(1, 3, 11, 13), same = 1e6 + 0.1, c(0, 0, -1, -1))
  about <- summary(kmeans_cuda(x, x[c(1, 4), ], backend = "cpu"))
  expect_identical(capture.output(expect_invisible(print(about))), c(
    "K-means with 2 clusters of 4 rows in 3 columns",
    "Converged to a fixed point after 2 passes on the CPU",
    "No move of a single row lowers the sum of squares.",
    "",
    "Cluster  Size  Share  Spread  Differs from the mean by",
    "      1     2  50.0%       1  a -5, column 3 +0.5",
    "      2     2  50.0%       1  a +5, column 3 -0.5",
    "",
    "Spread is the root mean square distance from a row to its centre.",
    "Within-cluster sum of squares: 4 (between / total = 96.2%)"
  ))
  expect_refusal(summary(kmeans_cuda(x, 2), columns = 0), "`columns`")
})

test_that("one cluster, an empty one and huge values have summaries", {
  expect_identical(nrow(summary(kmeans_cuda(cars, 1))$apart), 0L)
  empty <- summary(kmeans_cuda(1:4, c(2, 50), tolerance = 1))
  expect_equal(empty$clusters$spread, c(sqrt(1.5), NA))
  huge <- summary(kmeans_cuda(cbind(c(0, 3), c(0, 4)) * 1e200, 2, seed = 1))
  expect_equal(huge$apart$share, rep(c(16, 9) / 25, 2))
})

test_that("a fit, its summary and a path each print on one screen", {
  x <- 1e8 * noise(600, 12)
  x[1, 1] <- NA
  colnames(x) <- paste(strrep("Question %s\nno.", 9), 1:12)
  colnames(x)[2:3] <- c(NA, "caf\xe9")
  fit <- kmeans_cuda(x, 150, metric = "cos", na = "omit", average_distance = TRUE, seed = 1)
  fit$size <- fit$size * 1000000L
  fit$cluster <- NULL
  path <- kmeans_path(cars, 1:40, seed = 1)
  for (width in c(80, 66)) {
    withr::local_options(width = width)
    for (object in list(fit, summary(fit), path)) {
      lines <- capture.output(print(object))
      expect_lte(length(lines), 24)
      expect_lte(max(nchar(lines, "width")), width)
    }
  }
  expect_output(print(summary(fit)), "the largest 12 of 150 clusters")
  expect_gt(length(capture.output(print(summary(fit), clusters = 150))), 150)
})

test_backends("printed shares are of the sum of squares of a single cluster", {
  x <- scale(USArrests) + 0.3
  for (weights in list(NULL, 1:50)) {
    path <- kmeans_path(x, 1:3, metric = "cos", weights = weights, seed = 1)
    costs <- as.data.frame(path)$tot.withinss
    shares <- sprintf(" %.1f%%", 100 * (1 - costs / costs[1]))
    table <- capture.output(print(path))[4:6]
    for (k in 1:3) {
      fit <- path$fits[[k]]
      expect_output(print(fit), shares[k], fixed = TRUE)
      expect_output(print(summary(fit)), paste0("total =", shares[k]), fixed = TRUE)
      expect_match(table[k], shares[k], fixed = TRUE)
      expect_identical(fit$betweenss, fit$totss - fit$tot.withinss)
    }
  }
  opposite <- kmeans_cuda(rbind(c(3, 4), c(-3, -4)), 1, metric = "cos", seed = 1)
  expect_output(print(opposite), "= 0.0%", fixed = TRUE)
  batched <- kmeans_cuda(noise(2e4, 2), 1, batch_size = 2000, seed = 1)
  expect_lt(batched$betweenss, 0)
  expect_output(print(batched), "= 0.0%", fixed = TRUE)
})

test_that("a summary prints the clusters of most weight", {
  fit <- kmeans_cuda(c(1, 2, 3, 50), c(2, 50), weights = c(1, 1, 1, 97))
  expect_output(print(summary(fit), clusters = 1), "97.0%", fixed = TRUE)
})

test_that("all columns of a wide fit are ranked", {
  about <- summary(kmeans_cuda(rbind(1:5000, -(1:5000)), 2, seed = 1), columns = 5000)
  expect_identical(about$apart$column, rep(paste("column", 5000:1), 2))
})
