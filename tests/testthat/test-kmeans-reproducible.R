# One seed gives one result: on any back end, kernel and number of threads.

x <- blobs(6000, 19, 25)
weightings <- list(
  "no weights" = NULL,
  "weights" = withr::with_seed(2, stats::rexp(6000) * stats::rbinom(6000, 1, 0.9))
)
inits <- list("k-means++" = "k-means++", afkmc2 = "afkmc2", random = "random", given = x[1:20, ])
cases <- expand.grid(
  init = names(inits), metric = c("L2", "cos"), weights = names(weightings), nstart = c(1, 3),
  stringsAsFactors = FALSE
)
cases <- cases[cases$init != "given" | cases$nstart == 1, ]

for (case in split(cases, seq_len(nrow(cases)))) {
  test_backends(paste("the result is the same everywhere:", toString(case)), {
    run <- function(...) {
      kmeans_cuda(x, 20,
        init = inits[[case$init]], metric = case$metric, average_distance = TRUE, seed = 42,
        nstart = case$nstart, weights = weightings[[case$weights]], ...
      )
    }
    fit <- on_each_kernel(run)
    expect_identical(fit$backend, backend)
    for (threads in setdiff(c(1, min(3, most_threads()), most_threads()), 2)) {
      expect_identical(run(threads = threads), fit)
    }
  })
}

test_backends("choosing many starting centres from many rows is the same everywhere", {
  x <- blobs(40000, 12, 50)
  for (init in c("k-means++", "afkmc2", "random")) {
    fit <- on_each_kernel(kmeans_cuda, x, 300, 0.5, init, seed = 7, threads = most_threads())
    expect_identical(kmeans_cuda(x, 300, 0.5, init, seed = 7, threads = 1), fit)
  }
})

test_backends("the order of the rows does not change the centres", {
  shuffled <- withr::with_seed(1, sample.int(nrow(x)))
  fit <- kmeans_cuda(x, inits$given, tolerance = 0)
  again <- kmeans_cuda(x[shuffled, ], inits$given, tolerance = 0)
  expect_identical(again$centers, fit$centers)
  expect_identical(again$cluster, fit$cluster[shuffled])
})

test_backends("yinyang_t does not change the result", {
  fit <- kmeans_cuda(x, 20, seed = 1)
  expect_identical(kmeans_cuda(x, 20, yinyang_t = 0, seed = 1), fit)
  expect_identical(kmeans_cuda(x, 20, yinyang_t = 0.5, seed = 1), fit)
})
