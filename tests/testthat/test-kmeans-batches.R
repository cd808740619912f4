# Fits that run as problems of a batch must be those that shards give.

test_backends("random small fits are the same in a batch", {
  in_batch <- vapply(1:150, function(seed) {
    expect_same_in_batch(random_small_fit(seed), paste("The fit for seed", seed))
  }, NA)
  expect_gt(mean(in_batch), 0.7)
})

test_backends("so are larger ones, whose rounds of single moves are full", {
  in_batch <- vapply(1:25, function(seed) {
    expect_same_in_batch(random_small_fit(seed, 9000), paste("The fit for seed", seed))
  }, NA)
  expect_gt(mean(in_batch), 0.6)
  expect_true(expect_same_in_batch(list(noise(6000, 40), 7, seed = 1)))
  expect_true(expect_same_in_batch(list(round(noise(6000, 4)), 5, seed = 1, nstart = 2)))
})

test_backends("a batch's labels are those of a plain loop, at the edges of its tiles", {
  local_batches(TRUE)
  shapes <- list(c(15, 1, 2), c(33, 16, 32), c(257, 17, 33), c(700, 65, 65), c(513, 130, 129))
  for (shape in shapes) {
    x <- noise(shape[1], shape[2])
    expect_exact_fit(kmeans_cuda(x, shape[3], seed = 1), x)
    expect_identical(last_profile()$batches, 1)
  }
})

test_backends("rows that half precision cannot tell apart get their exact labels in a batch", {
  x <- rbind(noise(400, 20) * 1e-7 + 1, noise(400, 20), noise(3, 20) * 1e12)
  expect_true(expect_same_in_batch(list(x, 40, seed = 1)))
  expect_true(expect_same_in_batch(list(x, x[c(1:30, 801), ] * c(rep(1, 30), 1e9), tolerance = 0)))
})

test_that("each of the CPU's kernels gives the same fit in a batch", {
  local_backend("cpu")
  x <- round(noise(333, 5) * 2)
  for (kernel in kernel_names("cpu")) {
    withr::local_options(list(cudakmeans.kernel = kernel))
    expect_true(expect_same_in_batch(list(x, 70, seed = 1), paste("The fit of kernel", kernel)))
  }
})

test_backends("k-means++ takes fewer proposals in a batch too, if their pairs do not fit", {
  x <- rbind(noise(2600, 3) * 0.01, noise(600, 3) * 0.01 + 50)
  for (seed in 1:3) {
    expect_true(expect_same_in_batch(list(x, 12, tolerance = 1, seed = seed)))
  }
})

test_backends("empty clusters are relocated in a batch, or else on shards", {
  x <- noise(200, 3)
  expect_true(expect_same_in_batch(list(x, x[c(1, 1, 2, 2, 3), ])))
  expect_true(expect_same_in_batch(list(x, x[c(1, 1, 2), ], weights = rep(0:1, 100))))
  wide <- noise(200, 300)
  expect_false(expect_same_in_batch(list(wide, wide[rep(1, 40), ])))
})

test_backends("rows and weights that a batch cannot take go to shards", {
  x <- noise(50, 2)
  expect_false(expect_same_in_batch(list(x * 1e200, 3, seed = 1)))
  expect_false(expect_same_in_batch(list(x, x[1:3, ] * 1e200)))
  expect_false(expect_same_in_batch(list(x, 3, seed = 1, weights = 10^seq(-200, 200, length = 50))))
  expect_false(expect_same_in_batch(list(replace(x, 7, NA), 3, seed = 1)))
  expect_false(expect_same_in_batch(list(x[rep(1:2, 9), ], 3, seed = 1)))
})

test_backends("many starts and a path run in one batch by default", {
  x <- noise(500, 4)
  for (call in list(
    function() kmeans_cuda(x, 6, nstart = 40, seed = 3),
    function() kmeans_path(x, 1:12, nstart = 3, seed = 3, silhouette = 0)
  )) {
    local_batches(FALSE)
    expected <- call()
    local_batches(NULL)
    expect_identical(call(), expected)
    expect_gte(last_profile()$batches, 1)
    expect_identical(last_profile()$first_pass, 0)
  }
})

test_backends("starts that do not fit in memory together go in several batches", {
  x <- noise(3000, 4)
  expected <- with_batches(FALSE, kmeans_cuda(x, 5, nstart = 60, seed = 1))
  local_batches(TRUE)
  local_limit(8e6, gpu = if (backend == "cpu") 0)
  expect_identical(kmeans_cuda(x, 5, nstart = 60, seed = 1), expected)
  expect_gt(last_profile()$batches, 2)
})

test_that("a GPU gives the same fits in short launches, and with several blocks to a problem", {
  local_backend("cuda")
  x <- noise(5000, 6)
  for (cycles in c(2^16, 2^22)) {
    withr::local_options(list(cudakmeans.launch_cycles = cycles))
    expect_true(expect_same_in_batch(list(x, 40, nstart = 3, seed = 1)))
  }
  withr::local_options(list(cudakmeans.launch_cycles = NULL))
  expect_true(expect_same_in_batch(list(noise(60000, 3), 70, nstart = 2, seed = 1, iter.max = 60)))
  withr::local_options(list(cudakmeans.allowance_share = 2^-20))
  expect_true(expect_same_in_batch(list(x, 40, seed = 1)))
})

test_backends("an interrupt in a batch leaves centres to go on from", {
  local_batches(TRUE)
  x <- noise(4000, 8)
  fit <- function() kmeans_cuda(x, 20, nstart = 200, seed = 1, threads = 1)
  withr::local_options(list(cudakmeans.launch_cycles = if (backend == "cuda") 2^20))
  polls <- with_failpoint("poll", 0, 0, fit())$seen
  expect_s3_class(with_failpoint("poll", polls - 1, polls - 1, fit())$value, "interrupt")
  centres <- latest_centers()
  expect_identical(dim(centres), c(20L, 8L))
  expect_lt(sum(reference_nearest(x, centres)$squared), 1.02 * fit()$tot.withinss)
  expect_identical(unname(live_blocks()), c(0, 0))
})

test_that("a call that repeats its arguments gives the same fit, and heeds changed options", {
  local_batches(NULL)
  fits <- lapply(1:2, function(i) kmeans_cuda(iris[1:4], 3, seed = 1))
  expect_identical(fits[[1]], fits[[2]])
  expect_identical(last_profile()$batches, 1)
  expect_refusal(kmeans_cuda(replace(iris[1:4], 2, NA), 3, seed = 1), "Sepal.Width")
  withr::local_options(list(cudakmeans.shards = 2))
  expect_identical(kmeans_cuda(iris[1:4], 3, seed = 1), fits[[1]])
  expect_identical(last_profile()$shards, 2L)
})
