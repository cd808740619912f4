# Labels and distances for new rows.

fit <- kmeans_cuda(iris[1:4], 3, seed = 1)

test_backends("predict() gives the reference's labels and unsquared distances", {
  fit <- kmeans_cuda(blobs(500, 17, 30), 33, seed = 1)
  for (x in list(blobs(700, 17, 30, seed = 2), noise(1, 17), 1e12 * noise(50, 17))) {
    nearest <- reference_nearest(x, fit$centers)
    expect_identical(on_each_kernel(predict, fit, x), nearest$label)
    expect_identical(on_each_kernel(predict, fit, x, "distance"), sqrt(nearest$squared))
  }
})

test_backends("columns are matched by name, and others are ignored", {
  expect_identical(predict(fit, iris[5:1]), fit$cluster)
  expect_identical(predict(fit, cbind(extra = NA, iris_rows()[, 4:1])), fit$cluster)
  expect_identical(unname(predict(fit, split(iris[5:1], iris$Species))), fit$cluster)
  expect_identical(predict(fit, unname(iris_rows())), fit$cluster)
  expect_identical(predict(fit, rev(iris_rows()[150, ])), fit$cluster[150])
  expect_named(predict(fit, iris[c(7, 9), ], "distance"), c("7", "9"))
})

test_that("a missing or ambiguous column is an error", {
  x <- iris_rows()
  expect_refusal(predict(fit, iris[-2]), "lacks", "\"Sepal.Width\"")
  expect_refusal(predict(fit, cbind(x, Petal.Width = 1)), "\"Petal.Width\" is ambiguous")
  expect_refusal(predict(fit, unname(x[, 1:3])), "3 columns", "has 4")
  expect_refusal(predict(fit, transform(iris, Petal.Width = "a")), "column 4 (\"Petal.Width\")")
  colnames(x) <- c("a", "a", "b", "c")
  twins <- kmeans_cuda(x, 3, seed = 1)
  expect_identical(predict(twins, x), twins$cluster)
  expect_refusal(predict(twins, x[, -1]), "\"a\" is ambiguous")
})

test_backends("incomplete rows are named by newdata's own columns, or get NA", {
  newdata <- iris[1:3, 5:1]
  newdata$Sepal.Length[2] <- NA
  expect_refusal(predict(fit, newdata), "`newdata`", "row 2, column 5 (\"Sepal.Length\")")
  distances <- predict(fit, iris[1:3, ], "distance")
  expect_identical(predict(fit, newdata, "distance", na = "omit"), replace(distances, 2, NA))
  expect_identical(predict(fit, newdata[2, ], na = "omit"), c("2" = NA_integer_))
})

test_that("no rows give no labels, and no newdata gives the fit's own", {
  expect_identical(predict(fit, iris[0, ]), integer())
  expect_identical(predict(fit, iris[0, ], "distance"), double())
  expect_identical(predict(fit), fit$cluster)
  expect_refusal(predict(fit, type = "distance"), "`newdata`")
})

test_that("the metric survives saveRDS()", {
  fit <- kmeans_cuda(USArrests, 4, metric = "cos", seed = 1)
  path <- withr::local_tempfile()
  saveRDS(fit, path)
  expect_identical(readRDS(path), fit)
  expect_identical(predict(readRDS(path), 1024 * USArrests), fit$cluster)
})

test_that("a damaged fit, or one from a later version, is refused", {
  expect_refusal(predict(structure(fit, model = NULL), iris), "\"model\" attribute")
  later <- structure(fit, model = list(format = 3L))
  expect_failure_of(predict(later, iris), "unsupported", "format 3", "Update")
  fit$centers[1] <- NA
  expect_refusal(predict(fit, iris), "`object$centers`")
})

test_that("bad arguments are refused", {
  expect_refusal(predict(fit, iris, type = "class"), "`type`", "\"class\"")
  expect_refusal(predict(fit, data = iris), "`data` is not an argument")
  expect_refusal(predict(fit, iris, "cluster", "omit"), "must be named")
  expect_refusal(predict(fit, iris, threads = 0), "`threads`")
  expect_failure_of(predict(fit, iris, device = 2^30), "no_device")
})
