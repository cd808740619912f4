# Children of a process that has used threads, shards or the GPU give its results, and never hang.

# Runs calls in children of a new process, under a time limit, and returns what that printed.
# `spread` is the code of a function such as mclapply(), which takes a list and a function.
run_children <- function(backend, spread, setup = NULL) {
  readLines(start_r(bquote({ # nolint: object_usage_linter.
    set.seed(1)
    x <- matrix(rnorm(160000), ncol = 16)
    work <- function(backend, shards) {
      before <- options(cudakmeans.backend = backend, cudakmeans.shards = shards)
      on.exit(options(before))
      fit <- cudakmeans::kmeans_cuda(x, 20, 0.1, seed = 1, threads = 2)
      list(
        fit$centers, predict(fit, x, threads = 2),
        cudakmeans::neighbors_cuda(x, 3, x[1:200, ], threads = 2)$index,
        as.vector(cudakmeans::gpu_array(x) * 2)
      )
    }
    expected <- work(.(backend), 0)
    stopifnot(identical(work(.(backend), 3), expected))
    .(setup)
    found <- .(spread)(list(0, 3), function(shards) work("auto", shards))
    cat(identical(found, list(expected, expected)), identical(work(.(backend), 3), expected), "\n")
  })))
}

with_futures <- quote(function(values, f) {
  results <- future::value(lapply(values, function(value) future::future(f(value))))
  future::plan("sequential")
  results
})

test_backends("mclapply() gives the parent's results", {
  skip_on_os("windows")
  spread <- quote(function(values, f) parallel::mclapply(values, f, mc.cores = 2))
  expect_identical(run_children(backend, spread), "TRUE TRUE ")
})

for (plan in c("multicore", "multisession")) {
  test_backends(paste("futures give the parent's results:", plan), {
    skip_if_not_installed("future")
    skip_if(plan == "multicore" && !future::supportsMulticore(), "R cannot fork here")
    setup <- bquote({
      options(parallelly.maxWorkers.localhost = Inf)
      future::plan(.(plan), workers = 2)
    })
    expect_identical(run_children(backend, with_futures, setup), "TRUE TRUE ")
  })
}

test_backends("an array and a fit travel to a future in another process, and back", {
  skip_if_not_installed("future")
  log <- start_r(bquote({
    options(cudakmeans.backend = .(backend), parallelly.maxWorkers.localhost = Inf)
    x <- gpu_array(as.matrix(iris[1:4]))
    fit <- kmeans_cuda(x, 3, seed = 1)
    future::plan("multisession", workers = 2)
    back <- future::value(future::future(list(predict(fit, x), x * 2)))
    future::plan("sequential")
    cat(identical(back[[1]], fit$cluster), identical(as.matrix(back[[2]]), 2 * as.matrix(x)), "\n")
  }))
  expect_identical(readLines(log), "TRUE TRUE ")
})

test_that("a fork is refused the GPU that its parent has used, whatever it asks for", {
  skip_on_os("windows")
  skip_without_gpu()
  fit <- kmeans_cuda(cars, 2, backend = "cuda")
  errors <- parallel::mccollect(parallel::mcparallel(lapply(
    expression(
      predict(fit, cars, backend = "cuda"), knn_cuda(2, cars, device = 1), gpu_zeros(1, gpu = 1)
    ),
    function(call) tryCatch(eval(call), error = identity)
  )))[[1]]
  expect_length(errors, 3)
  for (error in errors) {
    expect_failure_of(stop(error), "no_device", "forked")
  }
})
