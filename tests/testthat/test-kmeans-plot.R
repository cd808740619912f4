# plot() of a fit.

withr::local_pdf(NULL)

# The strings that `code` writes on a page.
drawn_text <- function(code) {
  file <- withr::local_tempfile()
  withr::with_pdf(file, code, compress = FALSE, useKerning = FALSE)
  lines <- grep("\\) Tj$", readLines(file), value = TRUE, useBytes = TRUE)
  gsub("\\", "", sub("^[^(]*\\((.*)\\) Tj$", "\\1", lines), fixed = TRUE)
}

expect_same_axes <- function(drawn, expected, ...) {
  testthat::expect_equal(abs(cbind(drawn$x, drawn$y)), abs(unname(expected[, 1:2])), ...)
}

test_that("rows lie on their principal components, with their labels", {
  # The wider takes subspace iteration.
  for (x in list(iris_rows(), blobs(200, 90, 3))) {
    fit <- kmeans_cuda(x, 3, seed = 1)
    drawn <- expect_invisible(plot(fit, x))
    pca <- stats::prcomp(x)
    expect_same_axes(drawn$rows, pca$x, tolerance = 1e-6)
    expect_same_axes(drawn$centers, predict(pca, fit$centers), tolerance = 1e-6)
    expect_identical(drawn$rows$cluster, unname(fit$cluster))
    labels <- sprintf("PC%d (%.1f%% of the variance)", 1:2, 100 * pca$sdev[1:2]^2 / sum(pca$sdev^2))
    expect_identical(setdiff(labels, drawn_text(plot(fit, x))), character())
  }
})

test_that("without data, centres lie on the components of the fitted rows", {
  fit <- kmeans_cuda(USArrests, 5, seed = 1)
  drawn <- plot(fit)
  expect_null(drawn$rows)
  expect_same_axes(drawn$centers, predict(stats::prcomp(fitted(fit)), fit$centers))
})

test_backends("data is matched by name, and any form of it gives one plot", {
  fit <- kmeans_cuda(iris[1:4], 3, seed = 1)
  expected <- plot(fit, iris_rows(), sample = 40)
  for (data in list(iris[5:1], gpu_array(iris_rows()), list(iris[1:7, 1:4], iris[-(1:7), 1:4]))) {
    expect_identical(plot(fit, data, sample = 40), expected)
  }
  out <- list(gpu_zeros(c(3, 4), "double"), gpu_zeros(150, "integer"))
  expect_identical(plot(kmeans_cuda(iris[1:4], 3, seed = 1, out = out)), plot(fit))
})

test_that("the sample covers periodic data, and leaves R's generator alone", {
  x <- 20 * cbind(rep_len(1:10, 20000), 0) + noise(20000, 2)
  fit <- kmeans_cuda(x, x[1:10, ])
  withr::local_seed(1)
  before <- .Random.seed
  rows <- plot(fit, x, sample = 500)$rows
  expect_identical(.Random.seed, before)
  expect_identical(ceiling(rows$row / 40), as.double(1:500))
  expect_gt(min(tabulate(rows$cluster, 10)), 40)
  expect_identical(cbind(rows$x, rows$y), x[rows$row, ])
  expect_true("500 of 20,000 rows" %in% drawn_text(plot(fit, x, sample = 500)))
})

test_that("rows without a place are left out, and cosine draws unit rows", {
  x <- rbind(c(3, 4), c(NA, 1), c(0, 0), c(5e200, 12e200), c(Inf, 1))
  rows <- plot(kmeans_cuda(x[c(1, 4), ], 2, metric = "cos", seed = 1), x)$rows
  expect_equal(rows[c("x", "row")], data.frame(x = c(3 / 5, 5 / 13), row = c(1, 4)))
})

test_that("profiles show the centres under their columns' names", {
  fit <- kmeans_cuda(state.x77, 4, seed = 1)
  margins <- graphics::par("mar")
  expect_identical(plot(fit, type = "profiles"), fit$centers)
  expect_identical(graphics::par("mar"), margins)
  text <- drawn_text(plot(fit, type = "profiles", ylab = "Mean"))
  expect_identical(setdiff(c(colnames(state.x77), "Mean", "Cluster"), text), character())

  wide <- cbind(matrix(0, 120, 50), noise(120, 1000))
  fit <- kmeans_cuda(wide, 30, seed = 1)
  shown <- plot(fit, type = "profiles")
  expect_identical(shown, fit$centers[rownames(shown), -(1:50)])
  expect_identical(nrow(shown), 28L)
})

test_backends("convergence shows the rows that each pass of the kept start moved", {
  x <- blobs(500, 3, 6)
  centres <- x[1:5, ]
  drawn <- plot(kmeans_cuda(x, centres, tolerance = 0), type = "convergence")
  labels <- integer(500)
  for (pass in drawn$pass) {
    before <- labels
    labels <- reference_nearest(x, centres)$label
    expect_identical(drawn$moved[pass], sum(labels != before))
    centres <- cluster_means(x, labels)
  }
  expect_identical(drawn$moved[c(1, nrow(drawn))], c(500L, 0L))

  for (refine in c(FALSE, TRUE)) {
    lines <- capture.output(
      fit <- kmeans_cuda(x, 9, 0, nstart = 4, refine = refine, seed = 1, verbosity = 1)
    )
    moved <- plot(fit, type = "convergence")$moved
    expect_length(moved, fit$iter)
    kept <- sprintf("iteration %d: %d reassignments", seq_along(moved), moved)
    expect_match(toString(lines), toString(kept), fixed = TRUE)
  }
  batched <- kmeans_quietly(x, 5, 0, batch_size = 20, iter.max = 25, seed = 1)
  expect_identical(plot(batched, type = "convergence")$pass, c(10L, 20L))
})

test_that("degenerate and hard data plot without a complaint", {
  cases <- c(
    lapply(hard_inputs(), function(x) list(x, 3)),
    list(
      list(precip, 2), list(t(1:3), 1), list(matrix(1, 5, 4), 1), list(noise(80, 70), 60),
      list(1e160 * noise(30, 3), 2), list(1e-170 * noise(30, 3), 2), list(matrix(0, 70, 70), 1)
    )
  )
  for (case in cases) {
    fit <- kmeans_cuda(case[[1]], case[[2]], seed = 1)
    expect_silent(plot(fit, type = "profiles"))
    drawn <- expect_silent(c(plot(fit), plot(fit, case[[1]], sample = 100, col = 1:2, pch = 1)))
    expect_true(all(is.finite(unlist(drawn))))
  }
})

test_that("a bad plot is refused", {
  fit <- kmeans_cuda(cars, 2, seed = 1)
  expect_refusal(plot(fit, type = "pie"), "`type`", "\"profiles\"")
  expect_refusal(plot(fit, "profiles"), "name `type`")
  expect_refusal(plot(fit, iris), "`data` lacks columns")
  expect_refusal(plot(fit, cars[0, ]), "no rows")
  expect_refusal(plot(fit, cars * NA), "Every row")
  expect_refusal(plot(fit, cars, sample = 0), "`sample`")
  attr(fit, "model") <- list(format = 1L, metric = "L2")
  expect_failure_of(plot(fit, type = "convergence"), "unsupported", "no record")
})

test_that("the plots with and without data are not mirror images", {
  for (x in list(scale(mtcars), scale(quakes), scale(swiss), noise(500, 6))) {
    for (k in 2:7) {
      fit <- kmeans_cuda(x, k, seed = 1)
      both <- cbind(plot(fit)$centers[1:2], plot(fit, x)$centers[1:2])
      together <- stats::cov.wt(both, fit$size)$cov[1:2, 3:4]
      expect_gt(if (k == 2) together[1, 1] else min(diag(together), det(together)), 0)
    }
  }
})

test_backends("rows are drawn in proportion to their weights", {
  x <- rbind(noise(5000, 3), noise(10, 3, seed = 2) + 30)
  heavy <- 5001:5010
  weights <- c(rep(c(0, 1, 0, 3), 1250), rep(1000, 10))
  fit <- kmeans_cuda(x, 2, weights = weights, seed = 1)
  expect_identical(intersect(plot(fit, x, sample = 100)$rows$row, heavy), as.double(heavy))
  drawn <- plot(fit, x, sample = 410, weights = weights)$rows$row
  counts <- table(factor(weights[drawn], c(0, 1, 3, 1000)))
  expect_identical(c(counts[["0"]], counts[["1000"]], sum(counts)), c(0L, 10L, 410L))
  expect_lt(abs(counts[["3"]] - 300), 20)

  all <- plot(fit, x, weights = weights)$rows
  expect_same_axes(all, predict(stats::prcomp(x[rep(1:5010, weights), ]), x[weights > 0, ]))
  expect_refusal(plot(fit, x, weights = 1:3), "`weights`")
})
