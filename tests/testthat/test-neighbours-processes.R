# A search under threads, interrupts and forks: the same result, no leak and no hang.

test_backends("the number of threads does not change the neighbours", {
  for (x in list(blobs(5000, 20, 10), noise(5000, 2))) {
    nn <- expect_exact_search(x, 6, threads = 1, rows = spread_rows(5000, 20))
    for (threads in unique(c(2, most_threads()))) {
      expect_same_neighbours(neighbors_cuda(x, 6, threads = threads), nn)
    }
  }
})

test_backends("a search leaves R's generator alone", {
  x <- noise(3000, 3)
  withr::local_seed(1)
  before <- .Random.seed
  neighbors_cuda(x, 3)
  expect_identical(.Random.seed, before)
})

test_backends("searches and their failures free all that they allocate", {
  x <- blobs(3000, 5, 4)
  neighbors_cuda(x, 3)
  before <- live_blocks()
  neighbors_cuda(x, 300, x[1:10, ], "cos")
  knn_cuda(3, x, x[1:4, ], rep_len(1:4, 3000))
  neighbors_cuda(x, 3, x[0, ])
  expect_refusal(neighbors_cuda(x, 3, rbind(x, NA)))
  expect_refusal(knn_cuda(3, rbind(x, 0), metric = "cos"))
  expect_identical(live_blocks(), before)
})

test_backends("a time limit ends a search with R's own error, and nothing leaks", {
  withr::local_language("en")
  x <- noise(30000, 32)
  nn <- neighbors_cuda(x, 5, x[1:50, ])
  before <- live_blocks()
  during <- NULL
  # A GPU may finish several searches within the limit, which may then expire between two.
  endless <- function() {
    on.exit(setTimeLimit())
    setTimeLimit(elapsed = 0.2)
    repeat knn_cuda(5, x)
  }
  for (attempt in 1:20) {
    expect_error(
      withCallingHandlers(endless(), error = function(e) during <<- live_blocks()),
      "elapsed time limit"
    )
    if (sum(during) > sum(before)) break
  }
  expect_gt(sum(during), sum(before))
  expect_identical(live_blocks(), before)
  expect_identical(neighbors_cuda(x, 5, x[1:50, ]), nn)
})

test_backends("SIGINT ends a search with R's own interrupt, and nothing leaks", {
  skip_without_sigint()
  log <- start_r(piped = TRUE, bquote({
    options(cudakmeans.backend = .(backend))
    set.seed(1)
    x <- matrix(runif(3200000), ncol = 32)
    index <- knn_cuda(5, x[1:500, ])
    before <- cudakmeans:::live_blocks()
    setTimeLimit(elapsed = 60)
    outcome <- tryCatch(
      {
        cat("pid", Sys.getpid(), "\n")
        repeat knn_cuda(5, x)
      },
      interrupt = function(condition) "interrupted"
    )
    released <- identical(cudakmeans:::live_blocks(), before)
    writeLines(paste("outcome:", outcome, released, identical(knn_cuda(5, x[1:500, ]), index)))
  }))
  tools::pskill(as.integer(sub("pid", "", await_line(log, "^pid"))), tools::SIGINT)
  expect_identical(await_line(log, "^outcome:"), "outcome: interrupted TRUE TRUE")
})

test_backends("forked children find the parent's neighbours, on the CPU", {
  skip_on_os("windows")
  x <- blobs(4000, 16, 20)
  nn <- neighbors_cuda(x, 5)
  choice <- if (backend == "cuda") "auto" else "cpu"
  children <- parallel::mclapply(1:2, mc.cores = 2, function(i) {
    neighbors_cuda(x, 5, backend = choice)
  })
  nn$backend <- "cpu"
  expect_identical(children, list(nn, nn))
})

test_that("a search for very many neighbours polls within one batch of queries on the CPU", {
  local_backend("cpu")
  x <- noise(70000, 2)
  search <- function(k) neighbors_cuda(x, k, x[1:32, ], threads = 1)
  few <- with_failpoint("poll", 0L, 0L, search(1))
  many <- with_failpoint("poll", 0L, 0L, search(60000))
  expect_gt(many$seen, few$seen + 3)
  for (query in c(1, 32)) {
    expect_identical(many$value$index[query, ], order(colSums((t(x) - x[query, ])^2))[1:60000])
  }
})
