# The warning of rows that are not in the units of the fit.

withr::local_pdf(NULL)

tables <- lapply(list(USArrests, iris[1:4], faithful, mtcars, state.x77, quakes), as.matrix)

expect_scaling_warning <- function(code, text) {
  testthat::expect_warning(code, text, fixed = TRUE, class = "cudakmeans_warning_scaling")
}

by_hand <- function(x) {
  t((t(x) - colMeans(x)) / apply(x, 2, stats::sd))
}

test_backends("unscaled rows get their labels and a warning, whose advice works", {
  x <- scale(USArrests)
  fit <- kmeans_cuda(x, 4, seed = 1)
  expect_scaling_warning(labels <- predict(fit, USArrests), "`newdata` look unscaled")
  expect_identical(unname(labels), reference_nearest(as.matrix(USArrests), fit$centers)$label)

  newdata <- USArrests
  warning <- tryCatch(predict(fit, newdata), cudakmeans_warning = conditionMessage)
  advised <- eval(str2lang(sub(".*give `(.*)`\\.$", "\\1", warning)))
  expect_identical(expect_silent(predict(fit, advised)), fit$cluster)
})

test_backends("every call that takes rows again warns, whatever their form", {
  x <- as.matrix(USArrests)
  fit <- kmeans_cuda(scale(x), 4, seed = 1)
  forms <- list(x[1, ], x[1:3, ], USArrests[4:1], gpu_array(x), list(x, x), rbind(x, 1e9))
  for (rows in forms) {
    expect_scaling_warning(predict(fit, rows, "distance"), "look unscaled")
  }
  expect_scaling_warning(predict(fit, rbind(NA, x), na = "omit"), "look unscaled")
  expect_length(testthat::capture_warnings(plot(fit, x)), 1)
  expect_scaling_warning(plot(fit, x), "`data` look unscaled")
  expect_scaling_warning(residuals(fit, x), "`data` look unscaled")
  expect_scaling_warning(neighbors_cuda(scale(x), 2, x), "`query` look unscaled")
  expect_silent(neighbors_cuda(scale(x), 2, by_hand(x)))
})

test_that("each way to scale the fitted rows is recognised", {
  for (x in tables) {
    by_column <- as.data.frame(x)
    by_column[] <- lapply(by_column, scale)
    ranges <- apply(x, 2, range)
    fits <- list(
      kmeans_cuda(scale(x), 3, seed = 1),
      kmeans_cuda(scale(x), 3, metric = "cos", seed = 1),
      kmeans_cuda(scale(x), 3, weights = seq_len(nrow(x)), seed = 1),
      kmeans_cuda(scale(x, center = FALSE), 3, seed = 1),
      kmeans_cuda(scale(x, ranges[1, ], ranges[2, ] - ranges[1, ]), 3, seed = 1),
      kmeans_cuda(by_column, 3, seed = 1),
      kmeans_cuda(as.data.frame(scale(x)), 3, seed = 1),
      kmeans_cuda(by_hand(x), 3, seed = 1),
      kmeans_path(scale(x), 2:3, seed = 1)$fits[[2]],
      kmeans_cuda_cbi(x, 3, scaling = TRUE, seed = 1)$result
    )
    for (fit in fits) {
      expect_scaling_warning(predict(fit, x), "look unscaled")
    }
  }
  small <- noise(300, 3) / 100
  expect_scaling_warning(predict(kmeans_cuda(scale(small), 3, seed = 1), small), "look unscaled")
  constant <- cbind(tables[[1]], one = 1)
  scaled <- scale(constant)
  scaled[, "one"] <- 0
  expect_scaling_warning(predict(kmeans_cuda(scaled, 3, seed = 1), constant), "look unscaled")
})

test_that("rows scaled by hand give no warning, however few or extreme", {
  skewed <- list(exp(1.5 * noise(1000, 3)), cbind(islands), 1 * (noise(1000, 4) > 2))
  for (x in c(tables, skewed, list(noise(300, 3), noise(300, 3) / 100))) {
    z <- by_hand(x)
    extreme <- order(-rowSums(z^2))
    for (fit in list(kmeans_cuda(scale(x), 4, seed = 1), kmeans_cuda(z, 4, seed = 1))) {
      subsets <- c(
        list(seq_len(nrow(x))), 1:5, extreme[1:5], lapply(c(2, 5, 20, 30), head, x = extreme),
        split(seq_len(nrow(x)), fit$cluster)
      )
      outliers <- c(
        lapply(c(-20, 0, 5, 10, 30, 1e6, 1e200), rep, ncol(x)),
        lapply(c(8, 50), function(value) replace(z[1, ], 1, value)),
        list(10 * z[extreme[1:5], , drop = FALSE])
      )
      expect_silent(lapply(subsets, function(rows) predict(fit, z[rows, , drop = FALSE])))
      expect_silent(lapply(outliers, function(rows) predict(fit, rows)))
    }
  }
})

test_that("centres that were put back into the data's units take unscaled rows", {
  x <- scale(USArrests)
  fit <- kmeans_cuda(x, 4, seed = 1)
  fit$centers <- t(t(fit$centers) * attr(x, "scaled:scale") + attr(x, "scaled:center"))
  expect_silent(predict(fit, USArrests))
})

test_backends("rows that were put back into their units are not taken for scaled ones", {
  for (x in tables) {
    scaled <- scale(x)
    restored <- t(t(scaled) * attr(scaled, "scaled:scale") + attr(scaled, "scaled:center"))
    expect_silent(neighbors_cuda(restored, 2, x))
    for (metric in c("L2", "cos")) {
      expect_silent(predict(kmeans_cuda(restored, 3, metric = metric, seed = 1), x))
    }
  }
})

test_backends("scaled rows for an unscaled fit give a warning", {
  for (x in tables) {
    fit <- kmeans_cuda(x, 3, seed = 1)
    scaled <- scale(x)
    expect_scaling_warning(predict(fit, scaled), "`newdata` look scaled")
    expect_scaling_warning(plot(fit, as.data.frame(scaled)), "`data` look scaled")
    # Arithmetic keeps the attributes of scale().
    restored <- t(t(scaled) * attr(scaled, "scaled:scale") + attr(scaled, "scaled:center"))
    expect_silent(predict(fit, restored))
    expect_silent(predict(fit, x))
    for (rows in list(-(1:9), fit$cluster == 1)) {
      expect_silent(predict(kmeans_cuda(scaled[rows, ], 2, seed = 1), scaled))
    }
  }
})
