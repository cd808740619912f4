# NA, NaN and Inf in the data.

test_backends("a value that is not finite is named by row and column, wherever it lies", {
  x <- noise(1000, 19)
  cells <- list(c(1, 1), c(1000, 19), c(1, 19), c(1000, 1), c(257, 17))
  for (value in c(NA, NaN, Inf, -Inf)) {
    for (cell in cells) {
      error <- expect_error(
        kmeans_cuda(replace(x, t(cell), value), 3),
        paste0("row ", cell[1], ", column ", cell[2], "\\."),
        class = "cudakmeans_error_argument"
      )
      expect_equal(c(error$row, error$column), cell)
    }
  }
})

test_backends("the first such cell in row order is the one named", {
  x <- replace(noise(50000, 4), rbind(c(45000, 1), c(30000, 4), c(30000, 3)), NA)
  expect_refusal(kmeans_cuda(x, 3), "row 30000, column 3.")
  expect_refusal(kmeans_cuda(x, 3, metric = "cos"), "row 30000, column 3.")
  expect_refusal(kmeans_cuda(x, 3, weights = as.double(complete.cases(x))), "row 30000, column 3.")
})

test_backends("the message uses the data's own names", {
  cars <- mtcars
  cars["Valiant", "hp"] <- NA
  expect_refusal(kmeans_cuda(cars, 3), "row 6 (\"Valiant\"), column 4 (\"hp\")", "na = \"omit\"")
  expect_refusal(kmeans_cuda(airquality, 3), "row 5, column 1 (\"Ozone\")")
  expect_refusal(kmeans_cuda(c(TRUE, NA, FALSE), 1), "row 2, column 1")
  expect_refusal(
    kmeans_cuda(list(diag(2), diag(2)[0, ], rbind(1:2, c(NA, 1L))), 2),
    "row 4 (row 2 of `samples[[3]]`), column 1"
  )
})

test_backends("na = \"omit\" gives the fit of the complete rows, and labels the others NA", {
  x <- as.matrix(airquality)
  x[153, 3] <- Inf
  rownames(x) <- paste0("day", 1:153)
  complete <- unname(is.finite(rowSums(x)))
  weights <- ifelse(complete, 1:153, NA)
  expected <- kmeans_cuda(x[complete, ], 4, seed = 1, weights = weights[complete])
  for (samples in list(x, as.data.frame(x), list(x[1:5, ], x[6:153, ]))) {
    fit <- kmeans_cuda(samples, 4, seed = 1, weights = weights, na = "omit")
    expect_named(fit$cluster, rownames(x))
    expect_identical(unname(is.na(fit$cluster)), !complete)
    expect_identical(fit$cluster[complete], expected$cluster)
    expect_identical(fit$assignments, fit$cluster)
    same <- setdiff(names(fit), c("cluster", "assignments"))
    expect_identical(fit[same], expected[same])
    expect_identical(predict(fit, samples, na = "omit"), fit$cluster)
  }
  expect_identical(fitted(fit)[complete, ], fitted(expected))
  expect_true(all(is.na(fitted(fit)[!complete, ])))
})

test_that("na = \"omit\" changes nothing in complete data, and says when too little is left", {
  expect_identical(kmeans_cuda(cars, 3, seed = 1, na = "omit"), kmeans_cuda(cars, 3, seed = 1))
  expect_refusal(kmeans_cuda(c(NA, NaN), 1, na = "omit"), "Every row")
  expect_refusal(kmeans_cuda(c(1, NA, 2), 3, na = "omit"), "only 2 distinct rows", "left out")
  expect_refusal(kmeans_cuda(c(NA, 1, 2), 1, na = "omit", weights = c(1, 1, -1)), "row 3")
  expect_refusal(kmeans_cuda(c(NA, 1, 2), 1, na = "omit", weights = c(1, 0, 0)), "positive")
})
