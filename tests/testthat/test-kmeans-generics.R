# The extractors of the stats package.

test_backends("the extractors agree with a linear model of the clusters", {
  x <- as.matrix(airquality[1:4])
  rownames(x) <- paste0("day", seq_len(nrow(x)))
  fit <- kmeans_cuda(x, 3, na = "omit", seed = 1)
  model <- stats::lm(x ~ 0 + factor(fit$cluster), na.action = stats::na.exclude)
  expect_equal(residuals(fit, x), residuals(model))
  expect_equal(residuals(fit, gpu_array(x[, 4:1])), residuals(model))
  expect_equal(coef(fit), coef(model), ignore_attr = TRUE)
  expect_equal(deviance(fit), sum(deviance(model)))
  expect_identical(nobs(fit), nobs(model))
  expect_identical(df.residual(fit), 4 * df.residual(model))
  expect_equal(sigma(fit), sqrt(mean(sigma(model)^2)))
  expect_identical(na.action(fit), na.action(model))
  expect_identical(list(case.names(fit), variable.names(fit)), dimnames(x))
  expect_null(weights(fit))
  expect_null(na.action(kmeans_cuda(cars, 2, seed = 1)))
})

test_backends("under cosine, residuals are those of unit rows", {
  fit <- kmeans_cuda(USArrests, 3, metric = "cos", seed = 1)
  expect_equal(residuals(fit, USArrests), unit_rows(as.matrix(USArrests)) - fitted(fit))
  expect_equal(sum(residuals(fit, USArrests)^2), deviance(fit))
  expect_identical(df.residual(fit), 47 * 3)
})

test_that("what a fit or a path cannot give is an error, and not NULL", {
  fit <- kmeans_cuda(cars, 2, seed = 1)
  expect_refusal(residuals(fit), "`data` is needed", "residuals(fit, data)")
  expect_refusal(residuals(fit, cars[1:9, ]), "9 rows", "has 50")
  # These weights add up to the size of the cluster.
  expect_refusal(weights(kmeans_cuda(cars, 1, weights = rep(c(0, 2), 25))), "does not keep")
  path <- kmeans_path(cars, 1:2, seed = 1)
  extractors <- list(
    fitted, residuals, coef, deviance, df.residual, sigma, weights, na.action, case.names,
    variable.names, predict
  )
  for (extract in extractors) {
    expect_refusal(extract(path), "is a path", "`object$fits[[1]]`")
  }
})
