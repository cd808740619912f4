# Shards, windows and workers do not change the result of any kind of search.

# Rounding gives ties, both within a shard and between shards.
x <- round(blobs(700, 5, 6), 1)
calls <- search_calls(x, x[spread_rows(700, 50), ] + 0.1)

test_backends("every search gives the same result in shards, also from an index", {
  for (shards in c(2, 5)) {
    withr::local_options(cudakmeans.shards = shards)
    expect_same_calls(calls)
    expect_same_from_index(calls, x)
    calls$L2.within(neighbors_index(x))
    expect_identical(last_profile()$shards, as.integer(shards))
  }
})

test_backends("a shard may have fewer samples than k", {
  withr::local_options(cudakmeans.shards = 5)
  expect_same_calls(search_calls(x[1:12, ], x[13:20, ], k = 11))
})

test_backends("every search gives the same result when its samples stream, also from an index", {
  x <- round(blobs(if (backend == "cuda") 40000 else 3000, 24, 6), 1)
  calls <- search_calls(x, x[spread_rows(nrow(x), 50), ] + 0.1)
  calls <- calls[grepl("queries|around", names(calls)) | backend == "cpu"]
  local_limit(if (backend == "cuda") 8e6 else 6e5)
  expect_same_calls(calls)
  calls$L2.around()
  expect_gt(last_profile()$streamed, 0.5)
  for (call in calls[c("L2.queries", "dot.around")]) {
    gc()
    found <- call(neighbors_index(x, attr(call, "metric")))
    expect_gt(last_profile()$streamed, 0.5)
    expect_identical(without_backend(found), without_backend(in_one_shard(call)))
  }
})

test_backends("every search gives the same result on workers, also from an index", {
  skip_on_cran()
  cluster <- local_cluster(2)
  expect_same_calls(calls, workers = cluster, backend = backend)
  for (call in calls[c("cos.queries", "dot.within")]) {
    index <- neighbors_index(x, attr(call, "metric"))
    expect_identical(call(index, workers = cluster, backend = backend), call())
  }
})

test_that("a shard's reply that overflows is asked for again with fewer queries", {
  local_backend("cpu")
  # Each of 32 shards may reply with 2^18 pairs, and the first has 300 for each query.
  x <- c(1:300, 1000 + 1:9300)
  query <- 1:1000 / 1000
  withr::local_options(cudakmeans.shards = 32)
  expect_same_pairs(
    neighbors_within(x, 500, matrix(query)),
    reference_pairs(matrix(1:300), 500, matrix(query), "L2", 1:1000)
  )
})
