# Finishing: passes to a fixed point, single moves, the limits on both, and how a fit says it ended.

ending_of <- function(fit) {
  attr(fit, "model")$ending
}

printed <- function(x) {
  paste(trimws(utils::capture.output(print(x))), collapse = " ")
}

weighted_means <- function(x, labels, weights) {
  unname(rowsum(x * weights, labels) / rowsum(weights, labels)[, 1])
}

# nolint start: object_usage_linter. It does not see the helper files.

# For each row, the least cost of adding it to another cluster over the saving of removing it.
move_ratios <- function(x, labels, weights) {
  sizes <- rowsum(weights, labels)[, 1]
  distances <- reference_distances(x, weighted_means(x, labels, weights))
  vapply(which(weights > 0), function(i) {
    own <- labels[i]
    if (sum(weights[labels == own] > 0) == 1 || distances[i, own] == 0) {
      return(Inf)
    }
    saving <- distances[i, own] * sizes[own] / (sizes[own] - weights[i])
    min((distances[i, ] * sizes / (sizes + weights[i]))[-own]) / saving
  }, 0)
}

expect_means <- function(fit, x, weights = rep(1, nrow(x))) {
  expect_equal(unname(fit$centers), weighted_means(x, fit$cluster, weights), tolerance = 1e-12)
  expect_identical(unname(fit$cluster), reference_nearest(x, fit$centers)$label)
}

expect_finished <- function(fit, x, weights = rep(1, nrow(x))) {
  expect_means(fit, x, weights)
  expect_gte(min(move_ratios(x, fit$cluster, weights)), 1 - 1e-9)
  expect_identical(ending_of(fit), "no_move")
}
# nolint end

quakes_rows <- scale(quakes)

test_backends("no single move lowers the cost, when each is tried and the cost computed afresh", {
  x <- noise(60, 6)
  best_move <- function(fit) {
    moves <- expand.grid(row = which(fit$size[fit$cluster] > 1), to = 1:7)
    costs <- mapply(moves$row, moves$to, FUN = function(row, to) {
      cost_of_groups(x, replace(fit$cluster, row, to))
    })
    min(costs) / fit$tot.withinss
  }
  expect_gt(best_move(kmeans_cuda(x, 7, seed = 1)), 1 - 1e-12)
  expect_lt(best_move(kmeans_cuda(x, 7, seed = 1, algorithm = "Lloyd")), 0.999)
})

test_backends("the default fit is finished, with every kernel", {
  cases <- list(
    list(quakes_rows, 5), list(iris_rows(), 10), list(noise(700, 40), 33),
    list(noise(900, 3), 150), list(noise(300, 300), 9), list(round(2 * noise(800, 2)), 12),
    list(noise(12, 2), 11), list(rbind(noise(600, 20), 40 * noise(5, 20, 2)), 14)
  )
  for (case in cases) {
    x <- case[[1]]
    fit <- expect_silent(on_each_kernel(kmeans_cuda, x, case[[2]], seed = 3))
    expect_finished(fit, x)
    expect_exact_fit(fit, x)
    expect_lte(fit$tot.withinss, kmeans_cuda(x, case[[2]], seed = 3, finish = FALSE)$tot.withinss)
  }
})

test_backends("data that is hard for low precision is finished too", {
  for (x in hard_inputs(1200)[c(1:2, 5:6, 8:11, 13)]) {
    expect_finished(kmeans_cuda(x, 9, seed = 1), x)
  }
  x <- noise(300, 4)
  for (power in c(-600, 600)) {
    scaled <- kmeans_cuda(x * 2^power, 9, seed = 1)
    expect_finished(replace(scaled, "centers", list(scaled$centers / 2^power)), x)
  }
})

test_backends("ties among whole numbers far from the origin do not pass for gains", {
  expect_identical(ending_of(kmeans_cuda(1e5 + c(8, 2, 6, 5, 1, 2, 4), 2, seed = 1)), "no_move")
  for (seed in 1:25) {
    x <- withr::with_seed(seed, matrix(sample(0:12, 120, TRUE), 60))
    for (offset in c(2000, 1e5)) {
      fit <- kmeans_cuda(x + offset, 20, seed = seed)
      expect_identical(ending_of(fit), "no_move")
      expect_gte(min(move_ratios(x, fit$cluster, rep(1, 60))), 1 - 1e-9)
    }
  }
  x <- 2^52 + round(3 * noise(400, 3))
  fit <- expect_silent(kmeans_cuda(x, 12, seed = 1, iter.max = .Machine$integer.max))
  expect_exact_fit(fit, x)
  expect_identical(ending_of(fit), "no_move")
})

test_backends("more pairs than the search for moves has capacity for are searched in parts", {
  x <- noise(2400, 60)
  expect_finished(kmeans_cuda(x, 600, seed = 1), x)
})

test_backends("a small iter.max keeps most of what the single moves have gained", {
  x <- noise(200, 20)
  cost <- function(...) kmeans_cuda(x, 40, seed = 1, ...)$tot.withinss
  short <- kmeans_cuda(x, 40, seed = 1, iter.max = 10)
  expect_means(short, x)
  expect_lt(short$tot.withinss, mean(c(cost(), cost(algorithm = "Lloyd"))))
})

test_backends("weights count in the means and in the moves", {
  x <- noise(500, 8)
  all_weights <- list(rep_len(c(0, 1, 4), 500), exp(2 * noise(500, 1, 2)[, 1]), 1 / (1:500)^2)
  for (weights in all_weights) {
    fit <- kmeans_cuda(x, 12, weights = weights, seed = 1)
    expect_finished(fit, x, weights)
    for (power in c(-900, 900)) {
      scaled <- kmeans_cuda(x, 12, weights = weights * 2^power, seed = 1)
      expect_identical(scaled$centers, fit$centers)
    }
  }
})

test_backends("more rows than one block of the search for moves are finished, in any shards", {
  x <- noise(140000, 2)
  fit <- kmeans_cuda(x, 16, seed = 1, iter.max = 1000)
  sizes <- fit$size
  distances <- reference_distances(x, cluster_means(x, fit$cluster))
  own <- cbind(seq_len(nrow(x)), fit$cluster)
  saving <- distances[own] * (sizes / (sizes - 1))[fit$cluster]
  costs <- replace(sweep(distances, 2, sizes / (sizes + 1), "*"), own, Inf)
  expect_gte(min(costs / saving), 1 - 1e-9)
  expect_true(2L %in% attr(fit, "model")$stages)
  withr::local_options(cudakmeans.shards = 3)
  expect_identical(kmeans_cuda(x, 16, seed = 1, iter.max = 1000), fit)
})

test_backends("narrow and sparse rows are finished like their dense doubles", {
  x <- rounded_to(noise(400, 30), "half") * (noise(400, 30, 2) > 1.3)
  fit <- kmeans_cuda(x, 8, seed = 1)
  expect_finished(fit, x)
  expect_identical(kmeans_cuda(x, 8, seed = 1, precision = "half"), fit)
  skip_if_not_installed("Matrix")
  expect_identical(kmeans_cuda(Matrix::Matrix(x, sparse = TRUE), 8, seed = 1), fit)
})

test_backends("cosine goes to a fixed point", {
  x <- blobs(2000, 5, 3)
  fit <- kmeans_cuda(x, 9, metric = "cos", seed = 1)
  expect_identical(ending_of(fit), "fixed_point")
  expect_equal(unname(fit$centers), unit_rows(cluster_means(unit_rows(x), fit$cluster)))
  expect_gt(fit$iter, kmeans_cuda(x, 9, metric = "cos", seed = 1, finish = FALSE)$iter)
})

test_backends("algorithm = \"Lloyd\" agrees with stats::kmeans for the same call", {
  start <- distinct_start(quakes_rows, 6)
  for (iter_max in c(2, 12, 100)) {
    call <- function(f) suppressWarnings(f(quakes_rows, start, iter.max = iter_max, algo = "Lloyd"))
    ours <- call(kmeans_cuda)
    theirs <- call(stats::kmeans)
    expect_equal(ours$centers, theirs$centers, tolerance = 1e-12)
    expect_identical(ours$iter, theirs$iter)
  }
  expect_identical(ours$cluster, theirs$cluster)
})

test_that("naming `tolerance` turns finishing off, and mini-batches ignore it", {
  fit <- function(...) kmeans_cuda(quakes_rows, 5, seed = 3, ...)
  unfinished <- fit(finish = FALSE)
  expect_identical(ending_of(unfinished), "tolerance")
  expect_identical(fit(0.01), unfinished)
  expect_identical(fit(tol = 0.01), unfinished)
  expect_identical(fit(tolerance = 0.01, finish = TRUE), fit())
  expect_identical(fit(tolerance = 1, finish = TRUE)$centers, fit()$centers)
  expect_identical(fit(batch_size = 50), fit(batch_size = 50, finish = FALSE))
  expect_refusal(fit(finish = NA), "`finish`")

  path <- function(...) kmeans_path(quakes_rows, 4:5, seed = 3, silhouette = 0, ...)$fits[["5"]]
  expect_identical(path(), fit())
  expect_identical(path(tolerance = 0.01), unfinished)
  expect_identical(path(finish = FALSE), unfinished)
  expect_identical(path(algorithm = "Lloyd"), fit(algorithm = "Lloyd"))
})

test_that("every start is finished, so that seeds agree with each other and with stats::kmeans", {
  costs <- vapply(1:20, function(seed) {
    kmeans_cuda(quakes_rows, 5, nstart = 25, seed = seed)$tot.withinss
  }, 0)
  theirs <- withr::with_seed(1, stats::kmeans(quakes_rows, 5, 100, nstart = 25))$tot.withinss
  expect_gte(sum(abs(costs / theirs - 1) < 1e-12), 19)
  expect_setequal(kmeans_cuda(iris[1:4], 3, seed = 1)$size, c(50L, 62L, 38L))
})

test_backends("a refined fit is finished, and is no worse than without either", {
  x <- quakes_rows[, 1:2]
  for (seed in 1:6) {
    fit <- function(...) kmeans_cuda(x, 14, seed = seed, ...)
    both <- fit(refine = TRUE)
    expect_finished(both, x)
    expect_lte(both$tot.withinss, fit()$tot.withinss)
    expect_lte(both$tot.withinss, fit(refine = TRUE, finish = FALSE)$tot.withinss)
  }
})

test_backends("iter.max ends the finishing quietly, at a fixed point if it has reached one", {
  x <- noise(1500, 20)
  fit <- function(...) kmeans_cuda(x, 15, seed = 1, ...)
  stopped <- fit(finish = FALSE)$iter
  fixed <- fit(algorithm = "Lloyd")
  whole <- fit()
  expect_gt(fixed$iter, stopped + 1)
  expect_gt(whole$iter, fixed$iter + 4)
  for (updates in (stopped - 1):(fixed$iter + 2)) {
    short <- expect_silent(fit(iter.max = updates))
    expect_identical(short$ifault, 0L)
    expect_lte(short$iter, updates + 1)
    expect_identical(ending_of(short), "finish_iter_max")
    expect_exact_fit(short, x)
    if (updates + 1 >= fixed$iter) {
      expect_means(short, x)
      expect_lte(short$tot.withinss, fixed$tot.withinss)
      expect_match(printed(short), "fixed point .* `iter.max` ended the search")
    } else {
      expect_match(printed(short), "Stopped at a limit .* To go on, raise `iter.max`")
    }
  }
  expect_identical(fit(iter.max = whole$iter + 5), whole)
  expect_warning(early <- fit(iter.max = stopped - 2), class = "cudakmeans_warning_convergence")
  expect_identical(early$ifault, 2L)
})

test_backends("only a large job has a limit on finishing", {
  # 181,818 rows of one column in 950 clusters are just within the limit.
  x <- noise(181819, 1)
  fit <- function(rows, ...) kmeans_cuda(x[1:rows, ], 950, seed = 1, iter.max = 30, ...)
  before <- fit(181819, finish = FALSE)$iter
  large <- expect_silent(fit(181819))
  expect_equal(large$iter, before + ceiling(0.75 * before))
  expect_identical(large$ifault, 0L)
  expect_match(printed(large), "Stopped at a limit .* set `tolerance = 0`")
  expect_identical(fit(181818)$iter, 31L)
  expect_identical(fit(181819, algorithm = "Lloyd")$iter, 31L)
})

test_that("print() and summary() say how a fit ended", {
  fit <- function(...) kmeans_cuda(quakes_rows, 5, seed = 3, ...)
  stopped <- fit(finish = FALSE)
  before <- kmeans_quietly(quakes_rows, 5, 0, seed = 3, iter.max = stopped$iter - 2)
  share <- paste0(100 * mean(stopped$cluster != before$cluster), "% of the rows")
  endings <- list(
    list(fit(), "Converged to a fixed point .* No move of a single row"),
    list(fit(algorithm = "Lloyd"), "Converged to a fixed point"),
    list(stopped, paste("Stopped at the tolerance .*", share, "*. To go on, set `finish = TRUE`")),
    list(fit(tolerance = 0.3, weights = 1:1000), "% of the weight"),
    list(fit(tolerance = 1), "Returned the starting centres after 1 pass"),
    list(before, "Did not converge.* raise `iter.max`"),
    list(fit(batch_size = 100), "Stopped at the tolerance .* without `batch_size`")
  )
  for (ending in endings) {
    expect_match(printed(ending[[1]]), ending[[2]])
    expect_match(printed(summary(ending[[1]])), ending[[2]])
  }
  expect_false(grepl("single row", printed(fit(algorithm = "Lloyd"))))

  # Version 0.1.0 saved no record of the ending.
  attr(stopped, "model")[c("ending", "moved_share")] <- NULL
  expect_match(printed(stopped), "Met its tolerance after")
})

test_that("summary() and the convergence plot cover the finishing passes", {
  withr::local_pdf(NULL)
  x <- noise(1500, 20)
  fit <- kmeans_cuda(x, 15, seed = 1)
  fitting <- kmeans_cuda(x, 15, seed = 1, finish = FALSE)$iter
  fixed <- kmeans_cuda(x, 15, seed = 1, algorithm = "Lloyd")$iter
  expect_identical(summary(fit)$passes, c(fitting = fitting, finishing = fit$iter - fitting))
  expect_match(printed(summary(fit)), paste("Finishing took", fit$iter - fitting))
  drawn <- plot(fit, type = "convergence")
  expect_identical(drawn$pass, seq_len(fit$iter))
  expect_identical(
    as.character(drawn$stage[1:(fixed + 1)]),
    rep(c("fitting", "finishing", "single moves"), c(fitting, fixed - fitting, 1))
  )
  expect_identical(drawn$moved[c(fixed, fit$iter)], c(0L, 0L))
})
