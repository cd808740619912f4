# Fits and paths that the user has edited.

withr::local_pdf(NULL)

x <- iris_rows()

edited <- function(fit, ...) {
  fields <- list(...)
  for (name in names(fields)) {
    fit[[name]] <- fields[[name]]
  }
  fit
}

# Cluster `order[i]` becomes cluster i.
renumbered <- function(fit, order) {
  edited(fit,
    cluster = match(fit$cluster, order), centers = fit$centers[order, , drop = FALSE],
    size = fit$size[order], withinss = fit$withinss[order]
  )
}

uses <- list(
  predict = function(fit) predict(fit, unname(x)),
  labels = predict,
  print = function(fit) capture.output(print(fit)),
  summary = summary,
  centres = plot,
  rows = function(fit) plot(fit, unname(x)),
  profiles = function(fit) plot(fit, type = "profiles"),
  convergence = function(fit) plot(fit, type = "convergence"),
  fitted = fitted,
  residuals = function(fit) residuals(fit, unname(x)),
  coef = coef,
  sigma = sigma
)

test_backends("under cosine only the directions of the centres count", {
  fit <- kmeans_cuda(x, 3, metric = "cos", seed = 1)
  for (lengths in list(2:4, c(1e-200, 1, 1e200), 1 + c(0, 1e-9, 0))) {
    rescaled <- edited(fit, centers = fit$centers * lengths)
    expect_identical(predict(rescaled, x), fit$cluster)
    expect_identical(predict(rescaled, x, "distance"), predict(fit, x, "distance"))
    for (use in uses[c("print", "summary", "centres", "rows", "residuals")]) {
      expect_identical(use(rescaled), use(fit))
    }
    rescaled$centroids <- rescaled$centers
    expect_identical(predict(rescaled, x), fit$cluster)
    expect_equal(predict(rescaled, x, "distance"), predict(fit, x, "distance"))
  }
  expect_refusal(
    predict(edited(fit, centers = fit$centers * c(1, 0, 1)), x), "Row 2 of `object$centers`"
  )
})

test_backends("unedited cosine centres are used to the last bit, also from a narrow array", {
  for (type in c("double", "single", "half")) {
    rows <- noise(200, 300)
    out <- list(gpu_zeros(c(9, 300), type), gpu_zeros(200, "integer"))
    fit <- kmeans_cuda(rows, 9, metric = "cos", seed = 1, out = out)
    expect_identical(coef(fit), to_base(fit$centers))
    fit$centers <- fit$centers * 2
    expect_equal(unname(rowSums(coef(fit)^2)), rep(1, 9))
  }
})

test_backends("every method refuses a fit whose centres and sizes disagree", {
  fit <- kmeans_cuda(x, 3, seed = 1)
  for (use in uses) {
    expect_refusal(use(edited(fit, centers = fit$centers[1:2, ])), "$centers` has", "$size` has")
    expect_refusal(use(edited(fit, centers = fit$centers[, -1])), "$centers` has 3 columns")
    expect_refusal(use(edited(fit, centers = fit$centers * NA)), "$centers` must be")
    expect_refusal(use(edited(fit, centers = NULL)), "field `centers`")
    expect_refusal(use(edited(fit, size = NULL)), "field `size`")
    for (size in list(fit$size / 150, -fit$size, c(NA, 1, 2), letters[1:3])) {
      expect_refusal(use(edited(fit, size = size)), "$size` must be")
    }
    expect_refusal(use(structure(fit, model = NULL)), "\"model\" attribute")
    expect_failure_of(use(structure(fit, model = list(format = 99L))), "unsupported", "format 99")
  }
  more <- edited(fit, centers = rbind(fit$centers, x[1, ]))
  for (use in uses[names(uses) != "predict"]) {
    expect_refusal(use(more), "$centers` has 4 rows", "$size` has 3")
  }
  expect_identical(predict(more, x), reference_nearest(x, more$centers)$label)
  expect_identical(predict(replace(fit, names(fit) != "centers", NULL), x), fit$cluster)
  # As the message advises.
  fewer <- kmeans_cuda(x, clusters = fit$centers[1:2, ], tolerance = 1)
  expect_identical(predict(fewer, x), reference_nearest(x, fit$centers[1:2, ])$label)
})

# Expects `use` to refuse the edited fit by the name of `field`, or else to give what it gave
# before. Returns whether it refused.
refuses_edit <- function(use, fit, field, value) {
  outcome <- tryCatch(use(`[[<-`(fit, field, value)), cudakmeans_error_argument = identity)
  refused <- inherits(outcome, "error")
  if (refused) {
    testthat::expect_match(conditionMessage(outcome), paste0("[`$]", field, "`"))
  } else {
    testthat::expect_identical(outcome, use(fit))
  }
  refused
}

test_that("a missing or damaged field is named by the methods that read it, and harms no other", {
  fit <- kmeans_cuda(x, 3, weights = 1:150, seed = 1)
  # The plot of the rows changes without the labels, since it cannot use the clusters' weights.
  tried <- uses[names(uses) != "rows"]
  tried$labels <- NULL # it returns any labels as they are
  for (field in setdiff(names(fit), c("centers", "size"))) {
    refused <- 0
    for (value in list(NULL, c(NA, 1, 2, 3))) {
      refused <- refused + sum(vapply(tried, refuses_edit, NA, fit, field, value))
    }
    expect_identical(refused > 0, !field %in% c("centroids", "assignments"))
  }
  slim <- edited(fit, cluster = NULL, assignments = NULL, centroids = NULL)
  for (use in uses[c("predict", "print", "summary", "centres")]) {
    expect_identical(use(slim), use(fit))
  }
})

test_that("labels must agree with the sizes and with the order of the centres", {
  fit <- kmeans_cuda(x, 3, seed = 1)
  for (use in uses[c("fitted", "residuals")]) {
    for (labels in list(fit$cluster - 1L, fit$cluster + 0.5, letters[fit$cluster])) {
      expect_refusal(use(edited(fit, cluster = labels)), "$cluster` must hold numbers from 1 to 3")
    }
    for (labels in list(fit$cluster[-1], pmin(fit$cluster, 2L), c(2L, 3L, 1L)[fit$cluster])) {
      expect_refusal(use(edited(fit, cluster = labels)), "$cluster` has", "$size` says")
    }
    expect_refusal(use(edited(fit, centers = fit$centers[3:1, ])), "$centers` have been reordered")
  }
  expect_refusal(summary(edited(fit, centers = fit$centers[3:1, ])), "have been reordered")
  expect_identical(predict(edited(fit, centers = fit$centers[3:1, ]), x), 4L - fit$cluster)
})

test_that("labels may be recoded for the methods that do not look up centres by them", {
  fit <- kmeans_cuda(x, 3, seed = 1)
  recoded <- list(
    fit$cluster - 1L, letters[fit$cluster], fit$cluster[1:10], rep(fit$cluster, 2),
    pmin(fit$cluster, 2L), c(2L, 3L, 1L)[fit$cluster], replace(fit$cluster, 1, NA)
  )
  for (labels in recoded) {
    changed <- edited(fit, cluster = labels)
    for (use in uses[c("predict", "print", "summary", "centres")]) {
      expect_identical(use(changed), use(fit))
    }
    expect_identical(predict(changed), labels)
    expect_identical(fitted(changed, "classes"), labels)
  }
  skip_if_not_installed("broom")
  fit$cluster <- letters[fit$cluster]
  expect_identical(broom::augment(fit, iris)$.cluster, factor(fit$cluster))
})

test_that("single rows may be given another cluster, or none", {
  fit <- kmeans_cuda(x, 3, seed = 1)
  fit$cluster[1:2] <- c(fit$cluster[150], NA)
  expect_identical(fitted(fit), fit$centers[fit$cluster, ])
  expect_identical(unname(residuals(fit, x)), unname(x - fitted(fit)))
})

test_that("clusters may be sorted for display without their labels", {
  fit <- kmeans_cuda(x, 3, seed = 1)
  expect_output(print(edited(fit, centers = fit$centers[3:1, ], withinss = NULL)), "3 clusters")
  sorted <- renumbered(fit, c(2L, 3L, 1L))
  expect_identical(summary(edited(sorted, cluster = fit$cluster)), summary(sorted))
})

test_backends("renumbered clusters keep their own weights", {
  fit <- kmeans_cuda(x, 4, weights = (1:150)^2, seed = 1)
  order <- c(3L, 1L, 4L, 2L)
  expected <- summary(fit)$clusters[order, -1]
  moved <- renumbered(fit, order)
  earlier <- moved
  attr(earlier, "model")$ranking <- NULL # as in version 0.1.0
  rownames(moved$centers) <- 1:4
  moved[c("centroids", "assignments")] <- moved[c("centers", "cluster")]
  for (fit in list(moved, earlier)) {
    expect_equal(summary(fit)$clusters[-1], expected, ignore_attr = TRUE)
    expect_identical(predict(fit, x), fit$cluster)
  }
})

test_that("names, factors and further fields do no harm", {
  fit <- kmeans_cuda(x, 3, seed = 1)
  named <- edited(fit, note = "mine", size = table(fit$cluster))
  dimnames(named$centers) <- list(c("x", "y", "z"), letters[1:4])
  words <- c("x", "y", "z")[fit$cluster]
  forms <- list(
    as.double(fit$cluster), words, factor(words), factor(words, c("z", "x", "y")),
    factor(fit$cluster, labels = c("p", "q", "r"))
  )
  for (labels in forms) {
    named$cluster <- labels
    for (use in uses) {
      expect_silent(use(named))
    }
    expect_identical(predict(named), labels)
    expect_identical(unname(fitted(named)), unname(fitted(fit)))
    expect_identical(summary(named)$clusters, summary(fit)$clusters)
  }
  expect_identical(predict(edited(fit, centers = as.data.frame(fit$centers)), x), fit$cluster)
})

test_that("an edited path is refused by the name of its field", {
  path <- kmeans_path(x, 1:4, seed = 1)
  damaged <- path
  damaged$fits[[3]]$totss <- NULL
  for (use in list(print, plot, as.data.frame)) {
    expect_refusal(use(edited(path, fits = NULL)), "field `fits`")
    expect_refusal(use(edited(path, clusters = NULL)), "field `clusters`")
    expect_refusal(use(edited(path, fits = path$fits[1:2])), "`x$fits` has 2", "`x$clusters` has 4")
    expect_refusal(use(edited(path, silhouette = 0.5)), "`x$silhouette` has 1")
    expect_refusal(use(edited(path, fits = rev(path$fits))), "`x$clusters[1]` is 1")
    expect_refusal(use(edited(path, fits = as.list(1:4))), "`x$fits[[1]]` must be")
    expect_refusal(use(damaged), "`x$fits[[3]]` has lost its field `totss`")
  }
  some <- path
  some[] <- lapply(path, `[`, c(4, 2))
  expect_identical(as.data.frame(some), as.data.frame(kmeans_path(x, c(4, 2), seed = 1)))
  expect_refusal(print(edited(summary(path$fits[[2]]), apart = NULL)), "field `apart`")
})
