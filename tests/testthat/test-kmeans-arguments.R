# The signature, the names from stats::kmeans(), and bad values.

x <- iris_rows()

test_that("the first ten arguments are kmcuda's, in its order", {
  expect_identical(
    kmeans_cuda(x, 4, 0.05, "random", 0.2, "cos", TRUE, 7, 0, 0),
    kmeans_cuda(
      verbosity = 0, device = 0, seed = 7, average_distance = TRUE, metric = "cos", yinyang_t = 0.2,
      init = "random", tolerance = 0.05, clusters = 4, samples = x
    )
  )
})

test_that("calls written for stats::kmeans() work", {
  fit <- kmeans_cuda(x, 3, seed = 1)
  expect_identical(kmeans_cuda(x = x, centers = 3, seed = 1), fit)
  expect_identical(kmeans_cuda(x, k = 3, seed = 1), fit)
  expect_identical(kmeans_cuda(x = x, 3, seed = 1), fit)
  expect_identical((function(...) kmeans_cuda(..., seed = 1))(x = x, 3), fit)
  expect_identical(expect_silent(kmeans_cuda(x, 3, seed = 1, trace = FALSE)), fit)
  expect_output(kmeans_cuda(x, 3, trace = TRUE), "iteration 1: 150 reassignments")
  expect_warning(kmeans_cuda(x, centers = x[1:3, ], iter = 1), "in 1 iteration\\.")
})

test_that("an algorithm gets a message only if it is not the one that runs", {
  fit <- expect_silent(kmeans_cuda(x, 3, seed = 1, algorithm = "Lloyd"))
  expect_identical(expect_silent(kmeans_cuda(x, 3, seed = 1, algorithm = "Forgy")), fit)
  usual <- kmeans_cuda(x, 3, seed = 1)
  expect_identical(expect_silent(kmeans_cuda(x, 3, seed = 1, algorithm = "Hartigan")), usual)
  expect_message(other <- kmeans_cuda(x, 3, seed = 1, algorithm = "MacQueen"), "MacQueen")
  expect_identical(other, usual)
  hartigan <- function(...) kmeans_cuda(x, 3, seed = 1, algorithm = "Hartigan-Wong", ...)
  expect_message(other <- hartigan(tolerance = 0.01), "`finish = TRUE`")
  expect_identical(other, kmeans_cuda(x, 3, 0.01, seed = 1))
  expect_silent(hartigan(tolerance = 0.01, finish = TRUE))
  expect_message(hartigan(metric = "cos"), "cosine")
  expect_message(hartigan(batch_size = 50), "mini-batches")
  expect_refusal(kmeans_cuda(x, 3, algorithm = "Elkan"), "`algorithm`", "\"Elkan\"")
})

test_that("an argument given twice, unknown or missing is an error that says so", {
  expect_refusal(kmeans_cuda(x, 3, centers = 3), "`clusters` is given twice", "`centers`")
  expect_refusal(kmeans_cuda(x, k = 3, centers = 3), "as `k` and as `centers`")
  expect_refusal(kmeans_cuda(x, 3, x = x), "`samples` is given twice")
  expect_refusal(kmeans_cuda(samples = 3, x = x), "`samples` is given twice")
  expect_refusal(kmeans_cuda(x, 3, iter = 5, iter.max = 5), "`iter.max` is given twice")
  expect_refusal(kmeans_cuda(x, 3, trace = 1, verbosity = 1), "`verbosity` is given twice")
  expect_refusal(kmeans_cuda(x, 3, nstarts = 5), "`nstarts` is not an argument")
  expect_refusal(kmeans_cuda(x, 3, 0, "random", 0, "L2", FALSE, 1, 0, 0, 10), "must be named")
  expect_refusal(kmeans_cuda(x), "`clusters` is missing")
  expect_refusal(kmeans_cuda(centers = 3), "`samples` is missing")
})

test_that("a positional iter.max is recognised", {
  expect_refusal(kmeans_cuda(x, 3, 100), "`tolerance`", "write `iter.max = 100`")
})

test_that("a bad value is an error that names its argument", {
  bad <- list(
    clusters = list(0, -1, 2.7, NA, NA_real_, Inf, "3", TRUE, NULL, factor(3), list(3)),
    tolerance = list(-0.1, 1.5, NA, "0", c(0, 0)),
    yinyang_t = list(-0.1, 0.6, NULL),
    metric = list(NA_character_, 2, c("L2", "cos")),
    average_distance = list(NA, "yes"),
    seed = list(1.5, NA, "1", 2^60, 1:2),
    device = list(-1, 0.5, NA, "0", 2^40),
    verbosity = list(-1, 0.5, NA),
    trace = list(-1, NA),
    iter.max = list(0, 2.5, Inf, NULL),
    nstart = list(0, NA),
    refine = list(NA),
    na = list("drop", TRUE),
    precision = list("quad"),
    backend = list("gpu", NA),
    threads = list(0, 1.5, "2")
  )
  for (arg in names(bad)) {
    for (value in bad[[arg]]) {
      call <- list(samples = x, clusters = 3)
      call[arg] <- list(value)
      expect_error(
        do.call(kmeans_cuda, call), paste0("`", arg, "` must be"),
        class = "cudakmeans_error_argument"
      )
    }
  }
  expect_refusal(kmeans_cuda(x, 2.7), "not 2.7.")
})

test_backends("kmcuda's other values for its arguments are taken", {
  fit <- kmeans_cuda(x, 3, seed = 1)
  expect_identical(kmeans_cuda(x, 3, init = NULL, metric = NULL, seed = 1), fit)
  expect_identical(kmeans_path(x, 3, init = NULL, metric = NULL, seed = 1)$fits[[1]], fit)
  expect_identical(knn_cuda(2, x, fit$centroids, fit$assignments, NULL), knn_cuda(2, x))
  start <- function(init, seed = 1) kmeans_cuda(noise(500, 2), 20, 1, init, seed = seed)
  expect_identical(start(list("afkmc2", 0)), start("afkmc2"))
  expect_identical(start(c("afkmc2", 0)), start("afkmc2"))
  expect_identical(start("random", 1.7e9 + 0.25), start("random", 1.7e9))
  for (call in list(
    function(level) kmeans_cuda(x, 3, seed = 1, verbosity = level),
    function(level) knn_cuda(2, x, verbosity = level)
  )) {
    printed <- function(level) sub("[0-9.]+ ms$", "", capture.output(invisible(call(level))))
    expect_identical(printed(3), printed(2))
    expect_identical(printed(TRUE), printed(1))
    expect_identical(printed(FALSE), character())
  }
})
