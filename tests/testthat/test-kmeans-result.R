# The fields of a fit, and its print and fitted methods.

test_backends("a fit has the fields of stats::kmeans(), with their types and names", {
  for (x in list(USArrests, unname(iris_rows()), precip)) {
    start <- distinct_start(as.matrix(x), 3)
    expected <- stats::kmeans(x, start, iter.max = 100, algorithm = "Lloyd")
    expected$ifault <- 0L
    fit <- kmeans_cuda(x, start, tolerance = 0)
    expect_s3_class(fit, c("kmeans_cuda", "kmeans"), exact = TRUE)
    expect_named(fit, c(names(expected), "centroids", "assignments", "backend"))
    expect_equal(fit[names(expected)], unclass(expected), tolerance = 1e-12)
    expect_identical(lapply(fit[names(expected)], typeof), lapply(expected, typeof))
    expect_identical(fit$centroids, fit$centers)
    expect_identical(fit$assignments, fit$cluster)
    expect_identical(fit$backend, backend)
    expect_equal(fitted(fit), fitted(expected))
    expect_identical(fitted(fit, "classes"), expected$cluster)
  }
})

test_backends("average_distance is the mean unsquared distance", {
  fit <- kmeans_cuda(iris_rows(), 3, average_distance = TRUE, seed = 1)
  squared <- reference_nearest(iris_rows(), fit$centers)$squared
  expect_close(fit$average_distance, mean(sqrt(squared)))
})

test_that("print() says what was found, where and how", {
  fit <- kmeans_cuda(cbind(a = c(1, 3, 11, 13, NA)), c(1, 13),
    average_distance = TRUE, na = "omit", backend = "cpu"
  )
  expect_identical(capture.output(shown <- withVisible(print(fit))), c(
    "K-means with 2 clusters of 4 rows in 1 column (1 incomplete row left out)",
    "Converged to a fixed point after 2 passes on the CPU",
    "No move of a single row lowers the sum of squares.",
    "",
    "Sizes: 2, 2",
    "",
    "Centres:",
    "   a",
    "1  2",
    "2 12",
    "",
    "Within-cluster sum of squares: 4 (between / total = 96.2%)",
    "Average distance: 1"
  ))
  expect_identical(shown, list(value = fit, visible = FALSE))
})

test_that("print() fits one screen, and says when a fit was cut short", {
  fit <- kmeans_quietly(noise(2000, 40), 100, 0, metric = "cos", seed = 1, iter.max = 1)
  lines <- capture.output(print(fit))
  expect_lte(length(lines), 24)
  expect_lte(max(nchar(lines)), 80)
  for (text in c("by cosine", "Did not converge", "and 90 more", "first 10 clusters, 6 columns")) {
    expect_match(lines, text, fixed = TRUE, all = FALSE)
  }
})

test_that("print() shows no NaN where the sums are 0 or Inf", {
  expect_output(print(kmeans_cuda(c(5, 5), 1)), "squares: 0$")
  expect_output(print(kmeans_cuda(c(1, 2, 8, 9) * 1e200, 2, seed = 1)), "squares: Inf$")
})
