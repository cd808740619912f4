# The argument `scale`. The expected fits are those of matrices that base R has scaled.

# Columns of very different sizes.
uneven_rows <- function(rows = 300, columns = 5) {
  x <- blobs(rows, columns, 4) # nolint: object_usage_linter.
  x <- sweep(x, 2, 7^(seq_len(columns) %% 6 - 2), "*")
  `colnames<-`(x, paste0("v", seq_len(columns)))
}

divided <- function(x, divisors) {
  sweep(x, 2, divisors, "/")
}

# Expects `fit` to be `expected`, a fit of the divided rows, but for the units of its centres.
expect_fit_of_divided <- function(fit, expected) {
  fields <- setdiff(names(expected), c("centers", "centroids", "backend"))
  testthat::expect_identical(unclass(fit)[fields], unclass(expected)[fields])
  testthat::expect_identical(fit$centers, sweep(expected$centers, 2, fit$scale, "*"))
}

expect_scales <- function(samples, x, scale, ...) {
  fit <- kmeans_cuda(samples, 4, scale = scale, seed = 1, ...)
  expect_fit_of_divided(fit, kmeans_cuda(divided(x, fit$scale), 4, seed = 1, ...))
  invisible(fit)
}

deviations_of <- function(samples, ...) {
  unname(kmeans_cuda(samples, 1, scale = TRUE, ...)$scale)
}

test_backends("a scaled fit has the labels of kmeans() on scale(x), in the data's units", {
  x <- as.matrix(USArrests)
  fit <- on_each_kernel(kmeans_cuda, x, x[1:4, ], scale = TRUE, algorithm = "Lloyd")
  expected <- stats::kmeans(scale(x), scale(x)[1:4, ], 100, algorithm = "Lloyd")
  expect_identical(fit$cluster, expected$cluster)
  expect_equal(fit$scale, apply(x, 2, sd), tolerance = 1e-14)
  expect_equal(fit$withinss, expected$withinss)
  expect_equal(fit$totss, 49 * 4)
  expect_equal(fit$centers, rowsum(x, fit$cluster) / fit$size)
  expect_identical(predict(fit, USArrests[4:1]), fit$cluster)
  expect_identical(attr(fit, "model")$format, 2L)
})

test_that("a fit without scaling has no divisors, and ignores a field of that name", {
  fit <- kmeans_cuda(USArrests, 3, seed = 1)
  expect_null(fit$scale)
  expect_identical(attr(fit, "model")$format, 1L)
  expect_identical(kmeans_cuda(USArrests, 3, seed = 1, scale = fit$scale), fit)
  fit$scale <- c(1, 100, 1, 1)
  expect_identical(predict(fit, USArrests), fit$cluster)
})

test_backends("every kind of input is divided before it is rounded", {
  skip_if_not_installed("Matrix")
  x <- small_counts(700, 5) * 4096 # beyond half precision
  x[cbind(c(3, 600), c(2, 5))] <- NA
  whole <- `storage.mode<-`(x, "integer")
  forms <- function(x, whole) {
    list(
      x, whole, local_npy(x, "<f4", env = parent.frame()), Matrix::Matrix(x, sparse = TRUE),
      gpu_array(x), gpu_array(x, "single"), gpu_array(whole),
      list(x[1:9, ], gpu_array(x[10:90, ]), Matrix::Matrix(x[-(1:90), ], sparse = TRUE))
    )
  }
  complete <- stats::complete.cases(x)
  holed <- forms(x, whole)
  full <- forms(x[complete, ], whole[complete, ])
  for (batch in c(FALSE, TRUE)) {
    local_batches(batch)
    for (precision in c("double", "single", "half")) {
      for (i in seq_along(full)) {
        expect_scales(full[[i]], x[complete, ], c(30, 7e3, 1e5, 11, 900), precision = precision)
        fit <- expect_scales(holed[[i]], x, TRUE, precision = precision, na = "omit")
      }
    }
  }
  fit <- kmeans_cuda(x, 4, scale = TRUE, na = "omit", seed = 1)
  for (samples in holed) {
    expect_identical(predict(fit, samples, na = "omit"), fit$cluster)
  }
})

test_backends("matrices that only R can read are divided too", {
  skip_if_not_installed("DelayedArray")
  x <- uneven_rows()
  expect_scales(DelayedArray::DelayedArray(x), x, TRUE, precision = "single")
})

test_backends("the other arguments work on the divided rows", {
  x <- uneven_rows(1500, 20)
  for (args in list(
    list(metric = "cos", average_distance = TRUE), list(metric = "cos", precision = "half"),
    list(weights = seq_len(1500) %% 4), list(batch_size = 100), list(refine = 2),
    list(init = "afkmc2", nstart = 2), list(tolerance = 1)
  )) {
    fit <- do.call(expect_scales, c(list(x, x, TRUE), args))
    expect_equal(fit$scale, apply(x, 2, sd), tolerance = 1e-14)
    if (is.null(args$precision)) {
      expect_identical(predict(fit, x), fit$cluster)
    }
  }
  expect_scales(x, x, rep(1e-170, 20)) # their squares overflow
})

test_backends("streamed rows and shards are divided", {
  x <- uneven_rows(if (backend == "cuda") 1e5 else 2e4, 12)
  expected <- kmeans_cuda(x, 4, 0.01, scale = TRUE, seed = 1)
  withr::with_options(list(cudakmeans.shards = 3), {
    expect_identical(expect_scales(x, x, TRUE, tolerance = 0.01), expected)
  })
  file <- local_npy(x)
  local_limit(if (backend == "cuda") 8e6 else 1.3e6)
  fit <- kmeans_cuda(file, 4, 0.01, scale = TRUE, seed = 1)
  expect_gt(last_profile()$streamed, 0)
  expect_identical(fit$withinss, expected$withinss)
  expect_identical(fit$cluster, expected$cluster)
})

test_that("sparse rows stay sparse", {
  skip_if_not_installed("Matrix")
  x <- noise(3000, 400) * (noise(3000, 400, 2) > 2.3) * rep(1:400, each = 3000)
  sparse <- Matrix::Matrix(x, sparse = TRUE)
  held <- function(...) {
    kmeans_cuda(sparse, 4, seed = 1, backend = "cpu", ...)
    last_profile()$backend_bytes
  }
  expect_lt(held(scale = TRUE), 1.1 * held())
  expect_scales(sparse, x, TRUE, backend = "cpu")
  expect_scales(sparse, x, TRUE, backend = "cpu", metric = "cos", na = "omit", precision = "half")
})

test_backends("standard deviations have the same bits for any form of the rows, and any threads", {
  skip_if_not_installed("Matrix")
  sparse <- function(x) Matrix::Matrix(x, sparse = TRUE)
  # Many blocks, several ranges, and blocks that are shorter than usual.
  for (shape in list(c(70000, 3), c(9000, 250), c(450, 5000))) {
    x <- noise(shape[1], shape[2]) * (noise(shape[1], shape[2], 2) > 1)
    expected <- deviations_of(x, threads = 1)
    expect_equal(expected, apply(x, 2, sd), tolerance = 1e-14)
    top <- seq_len(shape[1] * 0.37)
    for (samples in list(
      x, as.data.frame(x), local_npy(x), sparse(x), gpu_array(x),
      list(sparse(x[top, ]), sparse(x[-top, ])), list(x[top, ], sparse(x[-top, ]))
    )) {
      expect_identical(deviations_of(samples), expected)
    }
    holed <- rbind(x[top, ], NA, x[-top, ])
    expect_identical(deviations_of(holed, na = "omit"), expected)
    expect_identical(deviations_of(sparse(holed), na = "omit"), expected)
  }
})

test_that("standard deviations are right for extreme and constant columns", {
  z <- round(noise(2000, 1) * 1024) / 1024
  x <- cbind(z * 2^1000, z * 2^-1040, z + 2^40, 0.1, 0, c(2^600, z[-1] * 2^-600))
  expected <- c(sd(z) * c(2^1000, 2^-1040, 1), 1, 1, 2^600 / sqrt(2000))
  expect_equal(deviations_of(x)[-2] / expected[-2], rep(1, 5), tolerance = 1e-14)
  expect_equal(deviations_of(x)[2] / expected[2], 1, tolerance = 1e-9) # it is subnormal
  expect_identical(deviations_of(matrix(c(3, 0), 1)), c(1, 1))
  expect_identical(deviations_of(c(-1, 1) * 1.7e308), .Machine$double.xmax)
})

test_backends("a cell that is not finite, or overflows, is named", {
  skip_if_not_installed("Matrix")
  x <- unname(uneven_rows(1200))
  for (bad in c(NA, -Inf)) {
    holed <- replace(x, cbind(c(1100, 1101), c(4, 1)), bad)
    forms <- list(holed, Matrix::Matrix(holed, sparse = TRUE), gpu_array(holed), local_npy(holed))
    for (samples in forms) {
      expect_refusal(kmeans_cuda(samples, 2, scale = TRUE), "NA, NaN or Inf in row 1100, column 4")
    }
  }
  large <- replace(x, cbind(8, 3), 1e300)
  expect_refusal(kmeans_cuda(large, 2, scale = rep(1e-9, 5)), "scaled, in row 8, column 3", "1e-09")
  fit <- kmeans_cuda(x, 2, scale = rep(1e-9, 5))
  expect_refusal(predict(fit, large), "overflows once it is scaled")
  expect_refusal(kmeans_cuda(x, large[7:8, ], scale = fit$scale), "starting centres are too large")
  expect_refusal(kmeans_cuda(x[c(1, 1, 2), ], 3, scale = TRUE), "2 distinct rows")
})

test_that("the reading for the standard deviations can be interrupted", {
  skip_without_sigint()
  source <- as_source(noise(5e5, 10), "samples")
  blocks <- live_blocks()
  stopped <- with_failpoint("poll", 2, 2, standard_divisors(source, 2L))
  expect_s3_class(stopped$value, "interrupt")
  expect_identical(live_blocks(), blocks)
})

test_backends("under cosine, a row is left out if it rounds to zeros once it is divided", {
  x <- uneven_rows() * 1e-12
  x[5, ] <- x[5, ] * 1e-12
  x[9, ] <- 0
  args <- list(metric = "cos", precision = "half", na = "omit")
  for (samples in list(x, gpu_array(x))) {
    fit <- do.call(expect_scales, c(list(samples, x, TRUE), args))
    expect_identical(which(is.na(fit$cluster)), c(5L, 9L))
    expect_equal(fit$scale, apply(x[-9, ], 2, sd))
  }
  group <- rep(1:2, 150)
  groups <- list(x[group == 1, ], x[group == 2, ])
  args <- c(args, scale = TRUE, seed = 1)
  expect_single_fits(do.call(kmeans_by, c(list(x, 3, group), args)), groups, 3, args = args)
  expect_single_fits(do.call(kmeans_by, c(list(groups, 3), args)), groups, 3, args = args)
})

test_that("divisors are matched by name, and bad ones are refused", {
  fit <- function(scale) kmeans_cuda(cars, 3, scale = scale, seed = 1)
  expect_identical(fit(c(dist = 20, other = NA, speed = 3)), fit(c(3L, 20L)))
  expect_identical(fit(c(3, 20))$scale, c(speed = 3, dist = 20))
  expect_refusal(fit(c(dist = 20, sped = 3)), "`scale` lacks", "speed")
  expect_refusal(fit(2), "each of the 2 columns", "not 1")
  for (bad in c(0, -1, NA, Inf)) {
    expect_refusal(fit(c(1, bad)), "positive and finite", "column 2 (\"dist\")")
  }
  for (bad in list(NA, "sd", c(TRUE, FALSE), list(1, 2), diag(2), sd, factor(1:2))) {
    expect_refusal(fit(bad), "TRUE, FALSE or a number for each column")
  }
})

test_backends("predictions use the centres that gave the labels, even once they are reordered", {
  x <- uneven_rows(400, 12)
  for (metric in c("L2", "cos")) {
    fit <- kmeans_cuda(x, 9, metric = metric, scale = TRUE, seed = 1)
    z <- divided(x, fit$scale)
    expected <- kmeans_cuda(z, 9, metric = metric, seed = 1)
    expect_false(identical(divided(fit$centers, fit$scale), expected$centers))
    for (type in c("cluster", "distance", "all")) {
      expect_identical(predict(fit, x, type), predict(expected, z, type))
    }
    fit$centers <- fit$centers[9:1, ]
    expect_identical(predict(fit, x, "all"), predict(expected, z, "all")[, 9:1])
  }
})

test_that("edited centres and divisors are used, or refused", {
  x <- uneven_rows()
  fit <- kmeans_cuda(x, 4, scale = TRUE, seed = 1)
  edit <- function(...) utils::modifyList(fit, list(...))
  nearest <- function(fit) {
    reference_nearest(divided(x, fit$scale), divided(fit$centers, fit$scale))$label
  }
  for (edited in list(
    edit(centers = x[1:4, ]), edit(centers = rbind(fit$centers, x[1, ])), edit(scale = 5:1)
  )) {
    expect_identical(predict(edited, x), nearest(edited))
  }
  expect_identical(predict(edit(centers = fit$centers[, 5:1]), x), fit$cluster)
  expect_refusal(predict(edit(scale = NULL), x), "lost its field `scale`")
  expect_refusal(print(edit(scale = 1:4)), "`x$scale` must be a positive number for each column")
  expect_refusal(predict(edit(scale = rep(1e-320, 5)), x), "too large")

  by_angle <- kmeans_cuda(x, 4, metric = "cos", scale = TRUE, seed = 1)
  longer <- utils::modifyList(by_angle, list(centers = 3 * by_angle$centers))
  expect_identical(predict(longer, x, "all"), predict(by_angle, x, "all"))
  expect_identical(coef(longer), by_angle$centers)
})

test_that("a saved fit labels the raw rows in a new process", {
  path <- withr::local_tempfile()
  saveRDS(kmeans_cuda(quakes, 12, scale = TRUE, seed = 1), path)
  log <- start_r(bquote({
    fit <- readRDS(.(path))
    writeLines(paste("same:", identical(predict(fit, quakes), fit$cluster)))
  }))
  expect_identical(readLines(log), "same: TRUE")
})

test_backends("`out` and an unfinished fit have centres in the data's units", {
  x <- uneven_rows()
  fit <- kmeans_cuda(x, 4, scale = TRUE, seed = 1)
  out <- list(gpu_zeros(c(4, 5)), gpu_zeros(300, "integer"))
  filled <- kmeans_cuda(x, 4, scale = TRUE, seed = 1, out = out)
  expect_identical(as.vector(out[[1]]), as.vector(fit$centers))
  expect_identical(predict(filled, x, "distance"), predict(fit, x, "distance"))

  call <- function() kmeans_cuda(x, fit$centers, scale = TRUE)
  plan <- fault_plans[["a launch"]]
  error <- fail_at(plan, max(fault_points(plan, call, Inf)), call)$value
  expect_s3_class(error, "cudakmeans_error")
  expect_equal(error$centers, fit$centers)
  expect_identical(latest_centers(), error$centers)
})

test_backends("each group is scaled as it would be alone", {
  x <- uneven_rows(240, 3)
  group <- rep(1:3, 80)
  groups <- lapply(1:3, function(i) x[group == i, ])
  slices <- simplify2array(groups)
  for (batch in c(FALSE, TRUE)) {
    local_batches(batch)
    for (scale in list(TRUE, c(v3 = 40, v1 = 0.3, v2 = 3))) {
      for (clusters in list(3, x[1:2, ])) {
        by <- function(samples, ...) kmeans_by(samples, clusters, ..., scale = scale, seed = 1)
        args <- list(scale = scale, seed = 1)
        for (fits in list(
          by(x, group), by(gpu_array(x), group), by(groups), by(slices), by(gpu_array(slices))
        )) {
          expect_single_fits(fits, groups, list(clusters), args = args)
        }
      }
    }
  }
  fits <- kmeans_by(x, 3, group, scale = TRUE, seed = 1)
  expect_equal(fits[[2]]$scale, apply(groups[[2]], 2, sd))
  expect_equal(unname(fitted(fits)[, 3]), ave(x[, 3], group, fitted(fits, "classes")))
  expect_output(print(fits), "in all, scaled")
  expect_refusal(kmeans_by(replace(x, 5, NA), 3, group, scale = TRUE), "group \"2\"", "row 5")
  expect_refusal(kmeans_by(list(x, cars), 3, scale = 1:3), "group \"2\"", "2 columns")
})

test_that("workers divide their rows and their groups", {
  workers <- local_cluster(2)
  x <- replace(unname(uneven_rows()), 7, NA)
  for (samples in list(x, local_npy(x))) {
    fit <- expect_scales(samples, x, TRUE, na = "omit", workers = workers)
    expect_identical(predict(fit, samples, na = "omit", workers = workers), fit$cluster)
  }
  by <- function(...) without_backend(kmeans_by(..., scale = TRUE, seed = 1)[[2]])
  expect_identical(by(list(cars, quakes), 3, workers = workers), by(list(cars, quakes), 3))
  group <- rep(1:3, 100)
  expect_identical(by(x, 3, group, na = "omit", workers = workers), by(x, 3, group, na = "omit"))
})

test_backends("silhouettes and paths are those of the scaled rows", {
  skip_if_not_installed("cluster")
  x <- uneven_rows()
  path <- kmeans_path(x * 1e6, 2:4, scale = TRUE, precision = "half", seed = 1)
  single <- kmeans_cuda(x * 1e6, 3, scale = TRUE, precision = "half", seed = 1)
  expect_identical(path$fits[["3"]], single)
  widths <- lapply(path$fits, function(fit) cluster::silhouette(fit$cluster, dist(scale(x)))[, 3])
  expect_equal(path$silhouette, unname(vapply(widths, mean, 0)), tolerance = 1e-7)
  expect_equal(unname(silhouette_cuda(x[, 5:1] * 1e6, single)[, 3]), widths[["3"]])
})

test_that("the summary and the extractors have the data's units, and scaled sums", {
  x <- as.matrix(USArrests)
  fit <- kmeans_cuda(x, 4, scale = TRUE, seed = 1)
  means <- rowsum(x, fit$cluster) / fit$size
  expect_equal(fitted(fit), means[fit$cluster, ])
  expect_equal(residuals(fit, x), x - means[fit$cluster, ])
  expect_equal(sum(divided(residuals(fit, x), fit$scale)^2), deviance(fit))
  by_angle <- kmeans_cuda(x, 4, metric = "cos", scale = TRUE, seed = 1)
  expect_equal(sum(divided(residuals(by_angle, x), fit$scale)^2), deviance(by_angle))

  about <- summary(fit, columns = 4)
  first <- about$apart[about$apart$cluster == 1, ]
  difference <- means[1, ] - colMeans(x)
  squares <- sort((difference / apply(x, 2, sd))^2, decreasing = TRUE)
  expect_identical(first$column, names(squares))
  expect_equal(first$difference, unname(difference[first$column]))
  expect_equal(first$share, unname(squares / sum(squares)))
  expect_equal(about$mean, colMeans(x))
  expect_output(print(about), "differences are in those of the data")
  expect_output(print(fit), "4 scaled columns.*sum of squares, in scaled units")
})

test_that("plots show scaled components and profiles, and one or two columns in their own units", {
  withr::local_pdf(NULL)
  x <- as.matrix(USArrests)
  fit <- kmeans_cuda(x, 4, scale = TRUE, seed = 1)
  drawn <- expect_silent(plot(fit, x))
  expect_equal(abs(drawn$rows$x), unname(abs(prcomp(x, scale. = TRUE)$x[, 1])))
  expect_identical(drawn$rows$cluster, unname(fit$cluster))
  expect_equal(drawn$centers$x, as.vector(tapply(drawn$rows$x, fit$cluster, mean)))
  expect_equal(plot(fit), plot(kmeans_cuda(divided(x, fit$scale), 4, seed = 1)))
  expect_equal(plot(fit, type = "profiles"), rowsum(scale(x), fit$cluster) / fit$size)

  fit <- kmeans_cuda(cars, 3, scale = TRUE, seed = 1)
  expect_equal(plot(fit, cars)$rows$y, cars$dist)
  expect_equal(plot(fit)$centers$y, unname(fit$centers[, "dist"]))
})

test_that("the warning about units refers to the rows as they were given", {
  x <- as.matrix(quakes)
  centred <- sweep(x, 2, colMeans(x))
  for (rows in list(x, centred, x / 1e4, scale(x))) {
    expect_silent(predict(kmeans_cuda(rows, 4, scale = TRUE, seed = 1), rows))
  }
  standard <- as.data.frame(scale(x))
  expect_silent(predict(kmeans_cuda(standard, 4, scale = (1:5)^3, seed = 1), standard))
  warns <- function(fitted, given, text) {
    fit <- kmeans_cuda(fitted, 4, scale = TRUE, seed = 1)
    expect_warning(predict(fit, given), text, class = "cudakmeans_warning_scaling")
  }
  warns(x, scale(x), "look scaled")
  warns(x, as.data.frame(scale(x)), "look scaled")
  warns(scale(x), x, "look unscaled")
  warns(as.data.frame(scale(x)), x, "look unscaled")
})

test_that("other packages take a scaled fit", {
  for (package in c("broom", "clue", "terra")) {
    skip_if_not_installed(package)
  }
  fit <- kmeans_cuda(cars, 3, scale = TRUE, seed = 1)
  expect_equal(broom::tidy(fit)$dist, as.vector(tapply(cars$dist, fit$cluster, mean)))
  expect_equal(broom::glance(fit)$totss, 49 * 2)
  expect_identical(as.vector(clue::cl_predict(fit, cars)), fit$cluster)
  expect_identical(kmeans_cuda_cbi(cars, 3, scale = TRUE, seed = 1)$result, fit)
  raster <- terra::rast(nrows = 5, ncols = 10, nlyrs = 2, vals = as.matrix(cars))
  names(raster) <- names(cars)
  expect_identical(kmeans_cuda(raster, 3, scale = TRUE, seed = 1), fit)
  expect_equal(as.vector(terra::values(predict(fit, raster))), fit$cluster)
})
