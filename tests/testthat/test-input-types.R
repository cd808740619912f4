# The forms that data comes in, and those that are refused.

expect_same_fit <- function(samples, matrix) {
  storage.mode(matrix) <- "double"
  fit <- kmeans_cuda(samples, 3, seed = 1)
  testthat::expect_identical(fit, kmeans_cuda(matrix, 3, seed = 1))
  testthat::expect_identical(predict(fit, samples), fit$cluster)
}

test_backends("integer and logical matrices and vectors count as their values", {
  counts <- matrix(as.integer(100 * noise(70, 5)), 70)
  expect_same_fit(counts, counts)
  expect_same_fit(counts > 0, counts > 0)
  expect_same_fit(1:50, matrix(1:50))
  expect_same_fit(c(-1L, 0L, 1L) * .Machine$integer.max, matrix(c(-1, 0, 1) * (2^31 - 1)))
  expect_same_fit(precip, as.matrix(precip))
  expect_same_fit(table(mtcars$carb), as.matrix(table(mtcars$carb)))
  expect_same_fit(EuStockMarkets, unclass(EuStockMarkets))
})

test_backends("a data frame gives the fit of its matrix, names included", {
  expect_same_fit(mtcars, as.matrix(mtcars))
  expect_same_fit(iris[51:150, 1:4], as.matrix(iris[51:150, 1:4]))
  mixed <- data.frame(double = noise(30, 1)[, 1], integer = 1:30, logical = 1:30 > 9)
  mixed$plain <- noise(30, 2)
  mixed$named <- I(cbind(a = 30:1, b = 1:30 %% 4L))
  mixed$scaled <- scale(1:30)
  expect_same_fit(mixed, as.matrix(mixed))
  expect_same_fit(unname(mixed), unname(as.matrix(mixed)))
  skip_if_not_installed("tibble")
  expect_same_fit(tibble::as_tibble(iris[1:4]), iris_rows())
})

test_backends("integer64 counts as its values", {
  skip_if_not_installed("bit64")
  values <- c(2, -7, 2^40, 2^40 + 1, 5, -2^53)
  long <- bit64::as.integer64(values)
  expect_same_fit(long, matrix(values))
  expect_same_fit(data.frame(id = long, x = 1:6), cbind(id = values, x = 1:6))
  expect_same_fit(structure(long, dim = 3:2), matrix(values, 3))
  expect_identical(
    kmeans_cuda(values, bit64::as.integer64(2), seed = long[1], weights = abs(long)),
    kmeans_cuda(values, 2, seed = 2, weights = abs(values))
  )
  long[4] <- NA
  expect_refusal(kmeans_cuda(data.frame(x = 1:6, id = long), 2), "row 4, column 2 (\"id\")")
})

test_backends("a list is stacked by row", {
  x <- round(100 * noise(700, 3))
  whole <- matrix(as.integer(x[2:300, ]), ncol = 3)
  expect_same_fit(list(x[1, , drop = FALSE], whole, x[0, ], x[301:700, ]), x)
  expect_same_fit(list(x), x)
  cars <- as.matrix(mtcars)
  halves <- list(unname(cars[1:9, ]), cars[10:32, ])
  expect_same_fit(halves, do.call(rbind, halves))
  expect_same_fit(split(mtcars, rep(1:2, each = 16)), cars)
})

test_that("R makes no copy of the data", {
  x <- noise(20000, 50)
  forms <- list(x, x > 0, as.data.frame(x), list(x, x), data.frame(a = 1, b = I(x)))
  fit <- kmeans_cuda(x, 2, 1, seed = 1)
  for (samples in forms) {
    before <- gc(reset = TRUE)["Vcells", "used"]
    fit <- kmeans_cuda(samples, 2, 1, seed = 1, na = "omit")
    predict(fit, samples)
    expect_lt(gc()["Vcells", "max used"] - before, length(x) / 4)
  }
})

test_that("a column that does not hold numbers is named", {
  with_column <- function(column) {
    frame <- data.frame(x = 1:3)
    frame$odd <- column
    kmeans_cuda(frame, 1)
  }
  odd <- "column 2 (\"odd\")"
  expect_refusal(kmeans_cuda(iris, 3), "column 5 (\"Species\") is a factor")
  expect_refusal(with_column(c("a", "b", "c")), odd, "text")
  expect_refusal(with_column(NA_character_), odd, "text")
  expect_refusal(with_column(as.Date("2024-01-01") + 1:3), odd, "Date")
  expect_refusal(with_column(as.POSIXct("2024-01-01", tz = "UTC") + 1:3), odd, "POSIXct")
  expect_refusal(with_column(as.difftime(1:3, units = "mins")), odd, "difftime")
  expect_refusal(with_column(list(1, 2, 3)), odd, "list")
  expect_refusal(with_column(data.frame(a = 1:3, b = 1:3)), odd, "list")
  expect_refusal(with_column(1:3 + 1i), odd, "complex")
  expect_refusal(with_column(array(0, c(3, 2, 2))), odd, "for each row")
})

test_that("numbers that were read as text get their cause", {
  run <- function(text, ...) kmeans_cuda(read.csv(text = c("a;b", text), sep = ";", ...), 1)
  commas <- c("1;2", "2;3,5", "3;", "4;-1.200,75")
  expect_refusal(run(commas), "column 2 (\"b\")", "\"3,5\"", "decimal comma")
  expect_refusal(run(commas, stringsAsFactors = TRUE), "factor", "decimal comma")
  expect_refusal(run(c("1;2.5", "2;n/a", "3;4")), "\"n/a\"", "na.strings")
  expect_refusal(run(c("1;2.5", "2;4"), colClasses = "character"), "column 1", "as.numeric")
  expect_false(grepl("comma", conditionMessage(expect_refusal(run("1;Smith, J.")))))
})

test_that("objects that are not rows of numbers are refused", {
  expect_refusal(kmeans_cuda(dist(iris[1:4]), 3), "`dist`", "not a matrix of rows")
  expect_refusal(kmeans_cuda(as.matrix(iris), 3), "`samples` holds text")
  expect_refusal(kmeans_cuda(iris$Species, 3), "`samples` is a factor")
  expect_refusal(kmeans_cuda(as.raw(1:9), 3), "raw")
  expect_refusal(kmeans_cuda(iris3, 3), "3 dimensions")
  expect_refusal(kmeans_cuda(NULL, 3), "not NULL")
  expect_refusal(kmeans_cuda(mean, 3), "\"function\"")
  expect_refusal(kmeans_cuda(matrix(list(1, 2), 2), 1), "`samples` must be a numeric matrix")
})

test_that("empty data and data past the limits are refused", {
  expect_refusal(kmeans_cuda(numeric(), 1), "no rows")
  expect_refusal(kmeans_cuda(iris[0, 1:4], 1), "no rows")
  expect_refusal(kmeans_cuda(iris[0], 1), "no columns")
  expect_refusal(kmeans_cuda(matrix(0, 3, 0), 1), "no columns")
  expect_refusal(kmeans_cuda(list(), 1), "empty list")
  expect_refusal(kmeans_cuda(matrix(0L, 1, 2^20 + 1), 1), "1048577 columns", "1048576")
  expect_refusal(kmeans_cuda(seq_len(2^31), 1), "2147483648 rows", "2147483647")
  expect_refusal(kmeans_cuda(seq_len(2^25), 2^24 + 1), "16777217 clusters", "16777216")
})

test_that("the elements of a list must have the same columns", {
  x <- iris_rows()
  expect_refusal(kmeans_cuda(list(x, x[, 1:3]), 2), "`samples[[2]]` has 3 columns", "has 4")
  expect_refusal(
    kmeans_cuda(list(unname(x), x, x[, c(1, 2, 4, 3)]), 2),
    "Column 3 is \"Petal.Width\" in `samples[[3]]`", "\"Petal.Length\" in `samples[[2]]`"
  )
  expect_refusal(kmeans_cuda(list(a = 1:3, b = 4:6), 2), "`samples[[1]]`", "as.data.frame")
  expect_refusal(kmeans_cuda(list(iris, iris), 2), "`samples[[1]]`", "\"Species\"")
})

test_that("names are never read as a format", {
  expect_refusal(kmeans_cuda(data.frame("%s%n{x}" = "a", check.names = FALSE), 1), "%s%n{x}")
  expect_refusal(kmeans_cuda(c("100%d" = NA, b = 1), 1), "\"100%d\"")
})

test_backends("column names count as equal even if they have names themselves", {
  x <- iris_rows()
  odd <- `colnames<-`(x, stats::setNames(colnames(x), letters[1:4]))
  fit <- kmeans_cuda(rbind(x, x), 3, seed = 1)
  expect_identical(kmeans_cuda(list(x, odd), 3, seed = 1), fit)
  expect_identical(kmeans_cuda(list(odd, as.data.frame(x)), 3, seed = 1)$cluster, fit$cluster)
  colnames(x) <- c("a", "a", "b", "b")
  colnames(odd) <- c(p = "a", q = "a", r = "b", s = "b")
  fit <- kmeans_cuda(x, 3, seed = 1)
  expect_identical(predict(fit, odd), fit$cluster)
})
