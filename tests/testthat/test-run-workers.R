# Jobs on clusters of worker processes, including workers that die, fail or are interrupted.

pids_of <- function(cluster) {
  unlist(parallel::clusterCall(cluster, Sys.getpid))
}

expect_clean <- function(cluster) {
  left <- parallel::clusterEvalQ(cluster, local({
    # mirai keeps the latest call in these two.
    variables <- setdiff(ls(globalenv()), c("data", "node"))
    kept <- c(cudakmeans:::the$shards, cudakmeans:::the$pieces)
    c(length(variables), length(kept), cudakmeans:::live_blocks())
  }))
  testthat::expect_true(all(unlist(left) == 0))
  testthat::expect_identical(parallel::parSapply(cluster, 1:7, sqrt), sqrt(1:7))
}

# Runs `action` just before the workers get the task with this serial number.
before_task <- function(serials, action, code) {
  original <- exchange
  utils::assignInNamespace("exchange", ns = "cudakmeans", function(session, work) {
    if ((session$serial + 1) %in% serials) action()
    original(session, work)
  })
  on.exit(utils::assignInNamespace("exchange", original, "cudakmeans"))
  code
}

# Windows has no SIGKILL, and there any other signal ends a process at once.
killing <- function(pids) {
  function() {
    tools::pskill(pids[1], if (is.na(tools::SIGKILL)) tools::SIGTERM else tools::SIGKILL)
    pids <<- pids[-1]
  }
}

for (kind in c("PSOCK", "mirai")) {
  test_backends(paste("one or three workers give the same result:", kind), {
    skip_on_cran()
    calls <- spread_calls()
    for (n in c(1, 3)) {
      cluster <- local_cluster(n, kind)
      expect_same_calls(calls, workers = cluster, threads = 1)
      expect_identical(calls$ties(workers = cluster)$backend, backend)
      expect_clean(cluster)
    }
  })

  test_that(paste("the others take over from workers that die:", kind), {
    skip_on_cran()
    local_backend("cpu")
    call <- spread_calls()$refined
    for (serials in list(c(1, 20), c(9, 75))) {
      cluster <- local_cluster(3, kind)
      pids <- pids_of(cluster)
      expect_warning(
        fit <- before_task(serials, killing(pids), call(workers = cluster, threads = 1)),
        if (kind == "mirai") NA else "lost worker 1, 2."
      )
      expect_identical(fit, call())
      survivor <- if (kind == "mirai") cluster else cluster[3]
      expect_identical(unique(pids_of(survivor)), pids[3])
      expect_clean(survivor)
    }
  })

  test_that(paste("with no worker left, the error has centres to go on from:", kind), {
    skip_on_cran()
    local_backend("cpu")
    x <- withr::with_seed(1, matrix(stats::runif(6000), ncol = 3))
    cluster <- local_cluster(2, kind)
    error <- before_task(7:8, killing(pids_of(cluster)), {
      expect_failure_of(kmeans_cuda(x, x[1:9, ], 0, workers = cluster), "worker", "No worker")
    })
    expect_identical(error$centers, kmeans_quietly(x, x[1:9, ], 0, iter.max = 4)$centers)
    expect_identical(kmeans_cuda(x, error$centers, 0)$centers, kmeans_cuda(x, x[1:9, ], 0)$centers)
  })
}

test_that("a shard that is rebuilt before any task gives the same result", {
  skip_on_cran()
  local_backend("cpu")
  cluster <- local_cluster(2)
  forget <- function() {
    parallel::clusterEvalQ(cluster, {
      lapply(names(cudakmeans:::the$shards), cudakmeans:::worker_drop)
    })
  }
  before_task(1:1e4, forget, expect_same_calls(spread_calls(500), workers = cluster, threads = 1))
})

test_that("workers read their own parts of a file, and their data errors are named", {
  skip_on_cran()
  local_backend("cpu")
  cluster <- local_cluster(2)
  x <- withr::with_seed(1, matrix(sample(0:255, 4e5, TRUE), ncol = 8))
  path <- withr::local_tempfile(fileext = ".bvecs")
  writeBin(as.raw(rbind(8, 0, 0, 0, t(x))), path)
  input <- list(source = as_source(matrix_file(path), "samples"))
  expect_lt(length(serialize(slice_input(input, 25000, 25000), NULL)), 5000)
  expect_identical(
    kmeans_cuda(matrix_file(path), 5, 0.1, seed = 1, workers = cluster, threads = 1),
    kmeans_cuda(x, 5, 0.1, seed = 1)
  )
  expect_refusal(kmeans_cuda(replace(x, 90000, NA), 5, workers = cluster), "row 40000, column 2")
  before_task(1, function() unlink(path), {
    expect_refusal(
      kmeans_cuda(matrix_file(path), 5, workers = cluster), "On worker 1", basename(path)
    )
  })
  expect_clean(cluster)
})

test_that("rows that go out in pieces arrive whole", {
  skip_on_cran()
  local_backend("cpu")
  cluster <- local_cluster(2)
  x <- replace(blobs(9001, 250, 4), c(5, 4000, 8999), NA)
  frame <- data.frame(x[, 1:249], whole = rep_len(1:3, 9001))
  for (samples in list(x, frame, list(x[1:2000, ], x[-(1:2000), ]))) {
    fit <- function(...) kmeans_cuda(samples, 4, weights = 1:9001, na = "omit", seed = 1, ...)
    expect_identical(fit(workers = cluster, threads = 1), fit())
  }
  expect_clean(cluster)
})

test_that("a file that changes between passes is an error", {
  skip_on_cran()
  local_backend("cpu")
  cluster <- local_cluster(1)
  parallel::clusterEvalQ(cluster, cudakmeans::gpu_pool(limit = 1.5e6, gpu = 0))
  x <- noise(40000, 4)
  path <- local_bytes(npy_bytes(x))
  error <- before_task(6, function() writeBin(npy_bytes(x * 1e-30), path), {
    expect_refusal(kmeans_cuda(matrix_file(path), x[1:20, ], 0, workers = cluster), "changed")
  })
  expect_identical(dim(error$centers), c(20L, 4L))
})

test_that("an interrupt while the workers are busy leaves the cluster usable", {
  skip_on_cran()
  skip_without_sigint()
  local_backend("cpu")
  cluster <- local_cluster(2)
  x <- withr::with_seed(1, matrix(stats::runif(2e5), ncol = 20))
  # The signal comes while this process waits for the first worker, and not inside a message.
  busy <- bquote({
    Sys.sleep(1)
    tools::pskill(.(Sys.getpid()), tools::SIGINT)
    Sys.sleep(0.5)
  })
  interrupt_soon <- function() send_call(cluster[[1]], eval, list(busy))
  outcome <- tryCatch(
    before_task(6, interrupt_soon, {
      kmeans_cuda(x, 200, 0, nstart = 1e4, workers = cluster, threads = 1)
    }),
    interrupt = function(condition) "interrupted"
  )
  expect_identical(outcome, "interrupted")
  expect_clean(cluster)
})

# Has the first worker run `action` once, in place of a task that is well into the fit.
in_a_task <- function(cluster, action) {
  parallel::clusterCall(cluster[1], eval, envir = globalenv(), bquote(local({
    original <- cudakmeans:::execute_task
    utils::assignInNamespace("execute_task", ns = "cudakmeans", function(shard, ...) {
      if (shard$serial == 8) {
        utils::assignInNamespace("execute_task", original, "cudakmeans")
        .(substitute(action))
      }
      original(shard, ...)
    })
  })))
}

test_that("a worker that fails or is interrupted ends the call, and runs the next", {
  skip_without_sigint()
  skip_on_cran()
  local_backend("cpu")
  # Recent versions of R start other workers so that they ignore interrupts.
  cluster <- local_cluster(2, "FORK")
  call <- function(...) kmeans_cuda(quakes, 9, 0, seed = 1, ...)
  in_a_task(cluster, stop("100% broken"))
  expect_failure_of(call(workers = cluster), "worker", "On worker 1: 100% broken")
  in_a_task(cluster, {
    tools::pskill(Sys.getpid(), tools::SIGINT)
    Sys.sleep(5)
  })
  expect_failure_of(call(workers = cluster), "worker", "On worker 1", "interrupted")
  # A terminal interrupts the calling process and its forks alike.
  eval(bquote(in_a_task(cluster, {
    Sys.sleep(1) # until the caller has sent its messages, and waits
    tools::pskill(c(.(Sys.getpid()), Sys.getpid()), tools::SIGINT)
    Sys.sleep(5)
  })))
  outcome <- tryCatch(call(workers = cluster), interrupt = function(condition) "interrupted")
  expect_identical(outcome, "interrupted")
  expect_identical(call(workers = cluster), call())
  expect_identical(parallel::clusterEvalQ(cluster, length(cudakmeans:::the$shards)), list(0L, 0L))
})

test_that("a worker that runs out of memory gets a second try", {
  skip_on_cran()
  local_backend("cpu")
  cluster <- local_cluster(2)
  call <- function(...) kmeans_cuda(quakes, 9, 0, seed = 1, ...)
  in_a_task(cluster, cudakmeans:::abort("memory", "None is left."))
  expect_identical(call(workers = cluster), call())
  expect_clean(cluster)
})

test_that("answers that an earlier call left unread are passed over", {
  skip_on_cran()
  local_backend("cpu")
  cluster <- local_cluster(2)
  for (answer in list(1, list(value = 1))) {
    send_call(cluster[[1]], identity, list(answer))
    fit <- expect_silent(kmeans_cuda(faithful, 3, seed = 1, workers = cluster))
    expect_identical(fit, kmeans_cuda(faithful, 3, seed = 1))
    expect_clean(cluster)
  }
})

test_that("a time limit is not taken for the death of a worker", {
  expect_false(succeeds(stop("error reading from connection")))
  withr::defer(setTimeLimit())
  expect_error(succeeds({
    setTimeLimit(elapsed = 0.01, transient = TRUE)
    for (i in 1:1000) Sys.sleep(0.01)
  }), "time limit")
})

test_that("forks and single nodes work, with more workers than rows or no weight on one", {
  skip_on_cran()
  local_backend("cpu")
  cluster <- local_cluster(3, "FORK")
  x <- replace(small_counts(300, 4), c(1, 150, 151, 600), NA)
  files <- list(local_npy(x[1:120, ]), local_npy(x[-(1:120), ], by_column = TRUE))
  weights <- rep(c(0, 1, 0), each = 100)
  calls <- list(
    two = function(...) kmeans_cuda(c(1, 5), 2, seed = 1, ...),
    files = function(...) kmeans_cuda(files, 4, seed = 1, na = "omit", weights = weights, ...),
    path = function(...) kmeans_path(files, 2:3, seed = 1, na = "omit", ...)
  )
  expect_same_calls(calls, workers = cluster)
  expect_same_calls(calls, workers = cluster[2])
})

test_that("a cluster that cannot run the job is an error that says why", {
  expect_refusal(kmeans_cuda(faithful, 2, workers = 4), "`workers`", "makeCluster")
  skip_on_cran()
  skip_on_covr() # instrumented code needs covr on the worker
  cluster <- local_cluster(1)
  parallel::clusterEvalQ(cluster, .libPaths(tempdir(), include.site = FALSE))
  expect_failure_of(kmeans_cuda(faithful, 2, workers = cluster), "worker", "one has none")
  stopped <- parallel::makeCluster(1)
  parallel::stopCluster(stopped)
  expect_failure_of(kmeans_cuda(faithful, 2, workers = stopped), "worker", "was stopped")
})
