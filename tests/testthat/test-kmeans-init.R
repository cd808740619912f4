# The ways to start a fit, and the seed.

inits <- c("k-means++", "afkmc2", "random")

test_backends("a drawn start is made of distinct rows, and follows the seed", {
  x <- noise(300, 3)
  for (init in inits) {
    start <- kmeans_cuda(x, 20, 1, init, seed = 1)$centers
    expect_identical(reference_nearest(start, x)$squared, rep(0, 20))
    expect_identical(anyDuplicated(start), 0L)
    expect_identical(kmeans_cuda(x, 20, 1, init, seed = 1)$centers, start)
    for (seed in c(2, -1, 1 + 2^32, 2^53)) {
      expect_false(identical(kmeans_cuda(x, 20, 1, init, seed = seed)$centers, start))
    }
  }
})

test_backends("k-means++ and AFK-MC2 put one centre in each of several distant groups", {
  group <- rep(1:10, c(910, rep(10, 9)))
  x <- 1e4 * diag(10)[group, ] + noise(1000, 10)
  for (init in c("k-means++", "afkmc2")) {
    for (seed in 1:3) {
      expect_setequal(max.col(kmeans_cuda(x, 10, 1, init, seed = seed)$centers, "first"), 1:10)
    }
  }
})

test_backends("more starts never raise the sum of squares, and sometimes lower it", {
  x <- blobs(600, 2, 15)
  gains <- vapply(1:4, function(seed) {
    cost <- function(n) kmeans_cuda(x, 15, 0, "random", seed = seed, nstart = n)$tot.withinss
    cost(1) - cost(6)
  }, 0)
  expect_gte(min(gains), 0)
  expect_gt(max(gains), 0)
})

test_that("all spellings of init are taken", {
  x <- noise(400, 3)
  start <- function(init) kmeans_cuda(x, 12, 1, init, seed = 1)
  expect_identical(start("kmeans++"), start("k-means++"))
  expect_identical(start("afk-mc2"), start("afkmc2"))
  expect_identical(start(list("afkmc2", 200)), start("afkmc2"))
  expect_identical(start(c("afk-mc2", 3)), start(list("afkmc2", 3L)))
  expect_false(identical(start(list("afkmc2", 3)), start("afkmc2")))
})

test_that("given centres may come in several forms", {
  x <- round(10 * iris_rows())
  start <- x[c(1, 51, 101), ]
  fit <- kmeans_cuda(x, start)
  expect_identical(kmeans_cuda(x, 3, init = start), fit)
  expect_identical(kmeans_cuda(x, as.data.frame(start)), fit)
  expect_identical(kmeans_cuda(x, matrix(as.integer(start), 3)), fit)
  expect_identical(kmeans_cuda(x, start[, 4:1]), fit)
  expect_identical(kmeans_cuda(x, start, nstart = 5), fit)
  expect_identical(c(kmeans_cuda(1:9, matrix(4), tolerance = 1)$centers), 4)
})

test_that("a bad start is refused", {
  x <- iris_rows()
  expect_refusal(kmeans_cuda(x, 3, init = "forgy"), "`init`", "\"forgy\"")
  expect_refusal(kmeans_cuda(x, 3, init = NA), "`init`", "NA")
  expect_refusal(kmeans_cuda(x, 3, init = list("afkmc2", 1, 2)), "`init`")
  expect_refusal(kmeans_cuda(x, 3, init = list("afkmc2", -1)), "chain", "not -1")
  expect_refusal(kmeans_cuda(x, 3, init = c("afkmc2", "long")), "chain", "\"long\"")
  expect_refusal(kmeans_cuda(x, 3, init = list("random", 10)), "only \"afkmc2\"")
  expect_refusal(kmeans_cuda(x, 3, init = x[1:2, ]), "2 rows", "`clusters` is 3")
  expect_refusal(kmeans_cuda(x, x[1:3, ], init = x[1:3, ]), "both")
  expect_refusal(kmeans_cuda(x, x[1:3, 1:2]), "2 columns", "has 4")
  expect_refusal(kmeans_cuda(x, 2:4), "1 column", "has 4")
  expect_refusal(kmeans_cuda(x, x[0, ]), "`clusters` has no rows")
  expect_refusal(kmeans_cuda(x, replace(x[1:3, ], 5, NA)), "`clusters`", "row 2, column 2")
})

test_that("set.seed() decides the start when seed is NULL", {
  x <- noise(200, 2)
  withr::local_seed(1)
  first <- kmeans_cuda(x, 10, 1)
  expect_false(identical(kmeans_cuda(x, 10, 1), first))
  expect_identical(withr::with_seed(1, kmeans_cuda(x, 10, 1)), first)
})

test_that("a time can be given as the seed", {
  x <- noise(200, 2)
  expect_identical(kmeans_cuda(x, 9, seed = .POSIXct(1e9 + 0.5)), kmeans_cuda(x, 9, seed = 1e9))
})

test_that("a seed or a given start leaves R's generator untouched", {
  x <- iris_rows()
  withr::local_seed(1)
  before <- get(".Random.seed", globalenv())
  kmeans_cuda(x, 3, seed = 5)
  kmeans_cuda(x, x[1:3, ])
  expect_identical(get(".Random.seed", globalenv()), before)
  rm(".Random.seed", envir = globalenv())
  kmeans_cuda(x, 3, seed = 5)
  expect_false(exists(".Random.seed", globalenv()))
})
