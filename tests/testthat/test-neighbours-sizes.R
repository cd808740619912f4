# Searches whose sizes take other paths: few queries among many samples, more queries than one block
# holds, and a large k.

# The CPU splits the samples among its threads, and a GPU has a kernel for few queries.
for (queries in c(1, 3, 100, 300)) {
  test_backends(paste(queries, "queries among many samples are exact"), {
    rows <- if (queries == 1) 1e5 else 2e4
    x <- blobs(rows, 12, 40)
    query <- x[spread_rows(rows, queries), , drop = FALSE] + noise(queries, 12, seed = 2) / 4
    checked <- spread_rows(queries, 10)
    for (metric in search_metrics) {
      pairs <- expect_exact_searches(x, 15, query, metric, rows = checked)
      radius <- attr(pairs, "search")$radius
      nn <- neighbors_cuda(x, 15, query, metric, backend = "cpu", threads = 1)
      # An index has clusters, however few the queries are, and keeps its options.
      for (cycles in list(NULL, 2e4)[c(TRUE, backend == "cuda")]) {
        index <- withr::with_options(
          list(cudakmeans.launch_cycles = cycles), neighbors_index(x, metric)
        )
        expect_same_neighbours(neighbors_cuda(index, 15, query), nn)
        expect_same_pairs(neighbors_within(index, radius, query), pairs)
      }
    }
  })
}

test_backends("few queries are exact with many columns, with ties, and with samples in order", {
  line <- cbind(20000:1, 0)
  cases <- list(
    list(blobs(20000, 130, 9), blobs(3, 130, 9) + 0.5),
    list(round(noise(20000, 12)), round(noise(3, 12, seed = 2))),
    list(line, line[c(20000, 1, 7000), ] + 0.5)
  )
  for (case in cases) {
    for (k in c(1, 70)) {
      nn <- expect_exact_search(case[[1]], k, case[[2]])
      expect_same_neighbours(neighbors_cuda(neighbors_index(case[[1]]), k, case[[2]]), nn)
    }
  }
})

test_backends("an index examines few of the samples of separate groups", {
  x <- 30 * noise(16, 8, seed = 2)[rep_len(1:16, 20000), ] + noise(20000, 8)
  query <- x[1:3000, ] + 0.1
  nn <- neighbors_cuda(neighbors_index(x), 5, query)
  expect_lt(last_profile()$examined, 0.25)
  expected <- reference_neighbours(x, 5, query, "L2", 1:20)
  expect_same_neighbours(lapply(nn[1:2], utils::head, 20), expected)
})

for (k in c(1100, 3000, 22500)) {
  test_backends(paste("there may be", k, "neighbours"), {
    x <- round(blobs(k + 1500, 5, 4), 1)
    query <- x[1:5, ] + 0.05
    for (metric in search_metrics) {
      nn <- expect_exact_search(x, k, query, metric)
      expect_same_neighbours(neighbors_cuda(neighbors_index(x, metric), k, query), nn)
    }
  })
}

test_backends("every row may have 1,100 neighbours", {
  x <- blobs(2100, 5, 4)
  nn <- neighbors_cuda(x, 1100)
  rows <- spread_rows(2100, 30)
  expected <- reference_neighbours(x, 1100, NULL, "L2", rows)
  expect_same_neighbours(lapply(nn[1:2], function(field) field[rows, ]), expected)
})

# The memory that is left beside resident samples decides how many queries a block has.
test_backends("queries that take several blocks are exact, and are all checked first", {
  x <- blobs(600, 6, 5)
  query <- blobs(9000, 6, 5) + noise(9000, 6, seed = 3) / 4
  calls <- search_calls(x, query)
  launches <- function() with_failpoint("launch", 0L, 0L, calls$L2.queries())$seen
  in_one_block <- launches()
  local_limit(if (backend == "cuda") 1.2e7 else 6e6)
  expect_same_calls(calls)
  expect_same_from_index(calls, x)
  expect_gt(launches(), 2 * in_one_block)
  expect_equal(last_profile()$streamed, 0)
  expect_refusal(neighbors_cuda(x, 3, replace(query, 8999, NA)), "`query`", "row 8999")
  query[8999, ] <- 1e160
  scaled <- function(...) neighbors_cuda(x * 1e100, 3, query, ...)
  expect_same_calls(list(scaled = scaled))
})
