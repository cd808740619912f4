# refine = TRUE escapes local optima, never raises the sum of squares, and is the same everywhere.

test_backends("refining finds distant groups that Lloyd's algorithm misses", {
  data <- grid_groups(5)
  best <- cost_of_groups(data$x, data$group)
  expect_gt(kmeans_cuda(data$x, data$start, 0)$tot.withinss, 2 * best)
  for (seed in 1:3) {
    fit <- on_each_kernel(kmeans_cuda, data$x, data$start, 0, seed = seed, refine = TRUE)
    expect_close(fit$tot.withinss, best)
    expect_exact_fit(fit, data$x)
    expect_equal(unname(fit$centers), cluster_means(data$x, fit$cluster))
  }
})

test_backends("refining finds groups among many columns", {
  group <- rep_len(1:20, 600)
  x <- noise(20, 200, seed = 2)[group, ] + noise(600, 200)
  best <- cost_of_groups(x, group)
  expect_gt(kmeans_cuda(x, 20, 0, "random", seed = 1)$tot.withinss, 1.02 * best)
  expect_close(kmeans_cuda(x, 20, 0, "random", seed = 1, refine = TRUE)$tot.withinss, best)
})

test_backends("a refined fit is exact, never worse, and the same on every kernel", {
  x <- blobs(500, 3, 12)
  cases <- list(
    list(), list(tolerance = 0), list(tolerance = 0.3), list(tolerance = 1), list(iter.max = 1),
    list(nstart = 3), list(init = "afkmc2"), list(weights = rep_len(c(0, 0.25, 7), 500)),
    list(metric = "cos", average_distance = TRUE)
  )
  gains <- vapply(cases, function(case) {
    run <- function(...) do.call(kmeans_quietly, c(list(x, 17, seed = 3, ...), case))
    fit <- on_each_kernel(run, refine = TRUE)
    expect_identical(run(refine = TRUE, threads = 1, yinyang_t = 0), fit)
    rows <- if (is.null(case$metric)) x else unit_rows(x)
    nearest <- reference_nearest(rows, fit$centers)
    expect_identical(fit$cluster, nearest$label)
    weights <- if (is.null(case$weights)) 1 else case$weights
    expect_close(fit$tot.withinss, sum(weights * nearest$squared))
    expect_gt(min(fit$size), 0)
    run()$tot.withinss - fit$tot.withinss
  }, 0)
  expect_gte(min(gains), 0)
  expect_gt(mean(gains > 0), 0.5)
})

test_backends("refining works from one cluster to as many as there are distinct rows", {
  x <- noise(7, 2)[rep(1:7, 1:7), ]
  expect_identical(kmeans_cuda(x, 1, seed = 1, refine = TRUE), kmeans_cuda(x, 1, seed = 1))
  for (k in 2:7) {
    fit <- on_each_kernel(kmeans_cuda, x, k, 0, seed = k, refine = TRUE)
    expect_identical(fit$cluster, reference_nearest(x, fit$centers)$label)
    expect_gt(min(fit$size), 0)
    expect_lte(fit$tot.withinss, kmeans_cuda(x, k, 0, seed = k)$tot.withinss)
  }
  expect_identical(fit$tot.withinss, 0)
  expect_refusal(kmeans_cuda(x, 8, refine = TRUE), "only 7 distinct rows")
})

test_backends("refining does not depend on the scale of the rows or of the weights", {
  data <- grid_groups(3)
  run <- function(scale, weight) {
    weights <- rep(weight, nrow(data$x))
    kmeans_cuda(scale * data$x, scale * data$start, 0, seed = 1, refine = TRUE, weights = weights)
  }
  expected <- run(1, 1)$cluster
  expect_identical(nrow(unique(cbind(expected, data$group))), 9L)
  for (scale in 2^c(-900, 900)) {
    expect_identical(run(scale, 1)$cluster, expected)
    expect_identical(run(1, scale)$cluster, expected)
  }
})

test_backends("iter counts the passes of all runs, and ifault is that of the last", {
  x <- noise(400, 2)
  lines <- capture.output(fit <- kmeans_cuda(x, 9, 0, seed = 1, verbosity = 1, refine = TRUE))
  expect_identical(sub(":.*", "", lines), paste("iteration", seq_len(fit$iter)))
  expect_gt(fit$iter, kmeans_cuda(x, 9, 0, seed = 1)$iter)
  expect_identical(fit$ifault, 0L)
  expect_warning(
    fit <- kmeans_cuda(noise(5000, 8), 9, 0, seed = 1, iter.max = 1, refine = TRUE),
    class = "cudakmeans_warning_convergence"
  )
  expect_identical(fit$ifault, 2L)
})

test_backends("a time limit during refining frees everything", {
  x <- noise(20000, 8)
  kmeans_cuda(x, 50, 1, seed = 1)
  before <- live_blocks()
  withr::defer(setTimeLimit())
  expect_error(
    {
      setTimeLimit(elapsed = 0.2, transient = TRUE)
      kmeans_cuda(x, 50, 1, seed = 1, refine = TRUE, nstart = 1e6)
    },
    gettext("reached elapsed time limit", domain = "R")
  )
  expect_identical(live_blocks(), before)
})

test_backends("a longer search never gives a higher cost, and beats refining and many starts", {
  local_batches(NULL)
  x <- as.matrix(quakes[1:2])
  costs <- vapply(c(1, 1.5, 3, 10, 30), function(effort) {
    fit <- kmeans_cuda(x, 40, refine = effort, seed = 1)
    expect_exact_fit(fit, x)
    expect_identical(attr(fit, "model")$ending, "no_move")
    fit$tot.withinss
  }, 0)
  expect_identical(costs, cummin(costs))
  expect_identical(kmeans_cuda(x, 40, refine = TRUE, seed = 1)$tot.withinss, costs[1])
  expect_lt(costs[5], costs[1])
  peer <- withr::with_seed(1, stats::kmeans(x, 40, iter.max = 50, nstart = 100))
  expect_lt(costs[5], peer$tot.withinss)
})

test_backends("a search takes about N times the passes of refining", {
  x <- blobs(400, 3, 12)
  passes <- function(effort) kmeans_cuda(x, 15, refine = effort, seed = 1)$iter
  expect_gte(passes(20), 20 * passes(TRUE))
  expect_lt(passes(20), 24 * passes(TRUE))
})

test_backends("a search is the same in batches as on shards, whatever the other arguments", {
  x <- blobs(300, 3, 12)
  cases <- list(
    list(), list(tolerance = 0.3), list(iter.max = 2), list(nstart = 2), list(metric = "cos"),
    list(algorithm = "Lloyd"), list(weights = rep_len(c(0, 0.25, 7), 300)), list(batch_size = 50),
    list(precision = "half")
  )
  for (case in cases) {
    run <- function(refine, ...) {
      without_backend(do.call(kmeans_quietly, c(list(x, 11, seed = 3, refine = refine, ...), case)))
    }
    fit <- with_batches(TRUE, run(6))
    expect_identical(last_profile()$batches > 0, is.null(case$batch_size))
    expect_identical(fit, with_batches(FALSE, run(6, backend = "cpu")))
    if (is.null(case$batch_size)) {
      expect_lte(fit$tot.withinss, run(TRUE)$tot.withinss)
    }
  }
})

test_backends("a search copes with as many clusters as distinct rows, and with one cluster", {
  x <- noise(6, 2)[rep(1:6, 5), ]
  expect_identical(kmeans_cuda(x, 6, refine = 50, seed = 1)$tot.withinss, 0)
  expect_exact_fit(kmeans_cuda(x, 5, refine = 20, seed = 1), x)
  expect_identical(kmeans_cuda(x, 1, refine = 50, seed = 1), kmeans_cuda(x, 1, seed = 1))
})

test_backends("a search shows its progress, and an interrupt leaves its best centres", {
  skip_without_sigint()
  local_batches(NULL)
  x <- as.matrix(quakes[1:2])
  run <- function(...) kmeans_cuda(x, 40, seed = 1, threads = 1, ...)
  lines <- capture.output(fit <- run(refine = 10, verbosity = 1))
  searched <- grep("^search [0-9]+%: sum of squares", lines, value = TRUE)
  expect_equal(as.double(sub(".* ", "", searched[length(searched)])), fit$tot.withinss)
  expect_identical(run(refine = 10), fit)
  expect_match(progress_line(3, 0L, 0, 0.5, 12.5), "[==========          ] 0:03  50%", fixed = TRUE)

  polls <- with_failpoint("poll", 0, 0, run(refine = 10))$seen
  stopped <- with_failpoint("poll", 2 * polls, 2 * polls, run(refine = 1e6))
  expect_s3_class(stopped$value, "interrupt")
  expect_lte(kmeans_cuda(x, latest_centers(), tolerance = 1)$tot.withinss, fit$tot.withinss)
})

test_that("`refine` is a flag or a number from 1", {
  for (refine in list(0.5, -1, NA, Inf, "2", c(2, 3))) {
    expect_refusal(kmeans_cuda(cars, 2, refine = refine), "TRUE, FALSE or a number from 1")
  }
})
