# A quick run of the drawn cases. tools/differential runs many more.

test_backends("drawn cases agree with the plain loop on every kernel", {
  skip_if_not_installed("Matrix")
  load_plain_loops()
  outcome <- run_cases(1:300, backend)
  expect_identical(outcome$mismatches, character())
  wanted <- c(
    "fit", "prediction", "search", "cosine", "narrow", "sparse", "rescaled", "weights",
    "mini-batches", "shards",
    # On a GPU these depend on its tiles and lists. tools/differential counts them.
    if (backend == "cpu") c("streamed under a limit", "bounds skipped work")
  )
  expect_identical(setdiff(wanted, outcome$traits), character())
})

test_that("the plain loop in C is the one in R", {
  load_plain_loops()
  x <- round(noise(200, 3) * 2) / 10 + 1
  expected <- reference_neighbours(x, 9, NULL, "L2", 1:200)
  found <- plain_nearest(x, NULL, 9)
  expect_identical(list(index = found$index, distance = sqrt(found$squared)), expected)
  expect_identical(plain_units(x), unit_rows(x))
  expect_identical(plain_distinct(x, 200), which(!duplicated(x)))
})

test_that("the comparison with the plain loop finds a wrong label, centre, sum or neighbour", {
  load_plain_loops()
  x <- blobs(100, 3, 4)
  case <- list(
    x = x, k = 4L, clusters = x[1:4, ], metric = "L2", precision = "double", power = 0,
    options = list(tolerance = 0, refine = FALSE)
  )
  for (updates in c(1, 100)) {
    fit <- kmeans_quietly(x, x[1:4, ], 0, iter.max = updates)
    spoilt <- function(field, by) replace(fit, field, list(fit[[field]] + by))
    expect_identical(judge_fit(fit, case), character())
    expect_true("centers" %in% judge_fit(spoilt("centers", 1e-10), case))
    expect_identical(judge_fit(spoilt("withinss", 1e-7), case), "withinss")
  }
  fit$cluster[7] <- fit$cluster[7] %% 4L + 1L
  expect_true("cluster" %in% judge_fit(fit, case))
  nn <- neighbors_cuda(x, 4)
  nn$index[1, 1:2] <- nn$index[1, 2:1]
  expect_identical(judge_search(nn, case), "index")
})
