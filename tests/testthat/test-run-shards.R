# Splitting the rows into shards, on one device or several, never changes a result.

test_backends("any number of shards gives the same result", {
  calls <- spread_calls()
  blocks <- live_blocks()
  for (shards in c(1L, 2L, 5L)) {
    withr::local_options(list(cudakmeans.shards = shards))
    expect_same_calls(calls)
    calls$plain()
    expect_identical(last_profile()[c("shards", "streamed")], list(shards = shards, streamed = 0))
  }
  expect_identical(live_blocks(), blocks)
})

test_backends("each shard keeps bounds of its own", {
  withr::local_options(list(cudakmeans.shards = 3, cudakmeans.force_bounds = TRUE))
  x <- withr::with_seed(1, matrix(stats::rnorm(12000), ncol = 2))
  expect_same_calls(list(bounded = function(...) kmeans_cuda(x, 300, 0, seed = 1, ...)))
  kmeans_cuda(x, 300, 0, seed = 1)
  expect_gt(last_profile()$skipped, 1)
})

test_backends("there may be more shards than rows", {
  withr::local_options(list(cudakmeans.shards = 32))
  expect_identical(sort(unname(kmeans_cuda(c(1, 2, 30), 2, seed = 1)$centers[, 1])), c(1.5, 30))
  expect_identical(knn_cuda(2, c(1, 2, 30)), rbind(2:3, c(1L, 3L), 2:1))
})

test_backends("a data error is named by its position among all rows", {
  withr::local_options(list(cudakmeans.shards = 4))
  x <- matrix(as.double(1:800), 400)
  x[c(150, 390), ] <- 0
  expect_refusal(kmeans_cuda(x, 3, metric = "cos"), "only zeros in row 150")
  x[c(350, 250), 2] <- NaN
  expect_refusal(kmeans_cuda(x, 3, metric = "cos"), "row 250, column 2")
  x[1:10, 1] <- NA
  fit <- kmeans_cuda(x, 3, metric = "cos", na = "omit")
  expect_identical(which(is.na(fit$cluster)), c(1:10, 150L, 250L, 350L, 390L))
  expect_refusal(kmeans_cuda(rep(1:3, 100), 4), "only 3 distinct rows")
})

test_backends("arrays are read and filled across shards", {
  x <- withr::with_seed(1, matrix(stats::rnorm(3000), ncol = 3))
  fit <- kmeans_cuda(x, 4, seed = 1)
  nearest <- neighbors_cuda(x, 3)
  withr::local_options(list(cudakmeans.shards = 3))
  out <- list(gpu_zeros(c(4, 3)), gpu_zeros(1000, "integer"))
  kmeans_cuda(gpu_array(x), 4, seed = 1, out = out)
  expect_identical(as.matrix(out[[1]]), unname(fit$centers))
  expect_identical(as.vector(out[[2]]), fit$cluster)
  out <- list(gpu_zeros(c(1000, 3), "integer"), gpu_zeros(c(1000, 3)))
  neighbors_cuda(gpu_array(x), 3, out = out)
  expect_identical(lapply(out, as.matrix), list(nearest$index, nearest$distance))
})

test_that("one GPU named twice works as two", {
  skip_without_gpu()
  choose <- choose_resources
  twice <- function(...) {
    resources <- choose(...)
    replace(resources, "gpus", list(rep(resources$gpus, 2L)))
  }
  utils::assignInNamespace("choose_resources", twice, "cudakmeans")
  withr::defer(utils::assignInNamespace("choose_resources", choose, "cudakmeans"))
  calls <- spread_calls()
  expect_same_calls(calls, backend = "cuda")
  calls$plain(backend = "cuda")
  expect_identical(last_profile()$shards, 2L)
})
