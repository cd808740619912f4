# Sparse samples and queries. The CPU keeps those with under one entry in 16 cells compressed.

skip_if_not_installed("Matrix")

# nolint start: object_usage_linter. It does not see the helper files.
# Each row has an entry, unless it is among the `empty` ones.
sparse_noise <- function(rows, columns, seed = 1, empty = integer()) {
  x <- noise(rows, columns, seed) * (noise(rows, columns, seed + 1) > 2)
  x[cbind(seq_len(rows), rep_len(seq_len(columns), rows))] <- 1
  x[empty, ] <- 0
  as_compressed(x)
}
# nolint end

for (metric in search_metrics) {
  test_backends(paste("sparse samples are exact under", metric), {
    empty <- if (metric != "cos") c(2, 7, 150:170, 400)
    x <- sparse_noise(400, 90, empty = empty)
    query <- sparse_noise(30, 90, seed = 3, empty = empty[1:2])
    for (asked in list(NULL, query, as.matrix(query), noise(5, 90, seed = 5))) {
      rows <- if (is.null(asked)) c(1:10, spread_rows(400, 30))
      expect_exact_searches(x, 6, asked, metric, rows = rows)
    }
    expect_exact_searches(x, 399, query, metric)
    expect_exact_searches(as.matrix(x), 6, query, metric)
  })

  test_backends(paste("sparse samples with many ties are exact under", metric), {
    x <- sparse_noise(300, 200)
    x@x[] <- 1
    expect_exact_searches(x, 40, metric = metric, rows = spread_rows(300, 40))
    expect_exact_searches(-x, 40, x[1:20, ], metric)
    expect_exact_pairs(x, Inf, x[1:20, ], metric)
  })
}

test_backends("sparse rows may have no entries at all, or entries that are zero", {
  x <- sparse_noise(60, 50)
  x@x[c(TRUE, FALSE)] <- 0
  for (metric in c("L2", "dot")) {
    expect_exact_searches(x, 5, metric = metric)
    expect_exact_searches(sparse_noise(60, 50, empty = 1:60), 5, x, metric)
    expect_exact_searches(x, 5, sparse_noise(4, 50, empty = 1:4), metric)
  }
  x <- sparse_noise(60, 50, empty = 9)
  expect_refusal(neighbors_cuda(x, 2, metric = "cos"), "`samples`", "ow 9")
  expect_refusal(neighbors_within(x[1:8, ], 1, x, "cos"), "`query`", "ow 9")
})

test_backends("sparse rows give the results of dense ones, however they are read", {
  x <- sparse_noise(200, 90)
  query <- sparse_noise(20, 90, seed = 3)
  holes <- x
  holes@x[c(3, 200)] <- c(NA, Inf)
  cases <- list(
    list(x, precision = "half"), list(x, precision = "single"), list(holes, na = "omit"),
    list(x * 2^531, query = query * 2^531), list(x * 2^-565, query = query * 2^-565),
    list(x * 2^400, query = query * 2^531), list(x + x * 1e8 * (seq_len(200) %% 2))
  )
  for (metric in search_metrics) {
    for (case in cases) {
      dense <- lapply(case, function(value) if (isS4(value)) as.matrix(value) else value)
      nn <- do.call(neighbors_cuda, c(dense, k = 5, metric = metric))
      expect_identical(do.call(neighbors_cuda, c(case, k = 5, metric = metric)), nn)
      within <- list(radius = stats::median(nn$distance, na.rm = TRUE), metric = metric)
      expect_same_pairs(
        do.call(neighbors_within, c(case, within)), do.call(neighbors_within, c(dense, within))
      )
    }
  }
})

x <- sparse_noise(300, 90)
query <- sparse_noise(40, 90, seed = 3)
calls <- search_calls(x, query)

test_backends("a list of sparse parts, or an index of it, is searched as one matrix", {
  mixed <- list(x[1:290, ], as.matrix(x[291:300, ]))
  for (parts in list(list(x[1:100, ], x[101:300, ]), mixed)) {
    for (call in calls) {
      expect_identical(call(parts), call(as.matrix(x)))
    }
    expect_same_from_index(calls, parts)
  }
  expect_identical(neighbors_cuda(x, 7, list(query[1:9, ], query[10:40, ])), calls$L2.queries())
  expect_output(print(neighbors_index(list(x, x))), "600 sparse rows")
})

test_backends("sparse searches give the same result in shards, in windows and on workers", {
  withr::with_options(list(cudakmeans.shards = 3), {
    expect_same_calls(calls)
    expect_same_from_index(calls, x)
    # One shard is dense, and the others are not.
    expect_same_calls(search_calls(rbind(x, noise(12, 90)), query))
  })
  local({
    local_limit(if (backend == "cuda") 8e6 else 1e5)
    expect_same_calls(calls)
  })
  skip_on_cran()
  expect_same_calls(calls, workers = local_cluster(2), backend = backend)
})

test_that("the CPU's memory for sparse rows follows their entries, and not their cells", {
  local_backend("cpu")
  x <- withr::with_seed(1, Matrix::rsparsematrix(2000, 5000, nnz = 30000))
  wide <- cbind(x, Matrix::sparseMatrix(integer(), integer(), x = double(), dims = c(2000, 45000)))
  searches <- list(
    function(rows) neighbors_cuda(rows, 5, metric = "cos"),
    function(rows) neighbors_within(rows, 2, rows[1:1000, ]),
    function(rows) neighbors_cuda(neighbors_index(rows, "dot"), 5, rows[1:1000, ])
  )
  for (search in searches) {
    expect_identical(search(x), search(wide))
    expect_gt(last_profile()$backend_bytes, 12 * 30000)
    expect_lt(last_profile()$backend_bytes, 50 * 30000 + 200 * ncol(wide)) # of 800 MB if dense
  }
})

test_that("sparse searches survive each kind of failure", {
  local_backend("cpu")
  local_no_collections()
  expect_survival(calls[c("cos.nearest", "L2.around", "dot.queries")], most = 4)
})

test_backends("empty columns change no result, and an error still names the caller's column", {
  widen <- function(x, at) {
    wide <- matrix(0, nrow(x), 500)
    wide[, at] <- as.matrix(x)
    `colnames<-`(as_compressed(wide), paste0("c", 1:500))
  }
  x <- widen(sparse_noise(200, 90), 4 * (1:90))
  query <- widen(sparse_noise(20, 90, seed = 3), 5 * (1:90))
  for (metric in search_metrics) {
    expect_exact_searches(x, 6, NULL, metric, rows = 1:20)
    expect_exact_searches(x, 6, query, metric)
  }
  expect_identical(neighbors_cuda(x, 6, query[, 500:1]), neighbors_cuda(x, 6, query))
  x[7, 40] <- query[3, 45] <- NA
  expect_error(neighbors_cuda(x, 6), "row 7, column 40 (\"c40\")", fixed = TRUE)
  expect_error(neighbors_cuda(x[-7, ], 6, query[, 500:1]), "column 456 (\"c45\")", fixed = TRUE)
})

test_that("sparse duplicates and exact ties are not all measured", {
  local_backend("cpu")
  columns <- withr::with_seed(1, matrix(sample.int(20000, 3 * 2500, replace = TRUE), ncol = 3))
  counts <- Matrix::sparseMatrix(c(row(columns)), c(columns), x = 1)
  copies <- (counts * 0.3)[c(rep(1, 2200), 2:301), ]
  # The plain loop leaves out empty columns, which add nothing.
  for (x in list(counts, copies)) {
    rows <- c(1, 2, 9, 2200, 2500)
    dense <- as.matrix(x[, Matrix::colSums(x) > 0])
    for (metric in search_metrics) {
      nn <- neighbors_cuda(x, 5, metric = metric)
      expected <- reference_neighbours(dense, 5, NULL, metric, rows)
      expect_same_neighbours(lapply(nn[1:2], function(cells) cells[rows, ]), expected)
    }
    neighbors_cuda(x, 5)
    expect_lt(last_profile()$examined, 0.05)
    expect_lt(last_profile()$backend_bytes, 5e6)
  }
  expect_equal(sum(neighbors_within(copies, 0, copies[1, , drop = FALSE])$distance == 0), 2200)
})

test_that("sparse rows with a few full columns skip clusters, as dense rows do", {
  local_backend("cpu")
  x <- cbind(1000 * noise(6000, 2), diag(100)[rep_len(1:100, 6000), ])
  nn <- neighbors_cuda(as_compressed(x), 5)
  expect_lt(last_profile()$examined, 0.5)
  expect_identical(nn, neighbors_cuda(x, 5))
})
