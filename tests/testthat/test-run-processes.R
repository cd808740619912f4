# Interrupts, forks and unloading: nothing leaks, and nothing hangs.

test_backends("fits and failures free all that they allocate", {
  fit <- kmeans_cuda(cars, 3, seed = 1)
  before <- live_blocks()
  kmeans_cuda(cars, 3, nstart = 2, weights = 1:50, metric = "cos", seed = 1)
  predict(fit, cars, "distance")
  multiply_with_scalar(1:10, 2)
  expect_refusal(kmeans_cuda(airquality, 3))
  expect_refusal(kmeans_cuda(cars, 50))
  expect_refusal(kmeans_cuda(rbind(cars, 0), 3, metric = "cos"))
  expect_refusal(predict(fit, rbind(cars, NA)))
  expect_identical(live_blocks(), before)
})

test_backends("a time limit ends a fit with R's own error, and nothing leaks", {
  withr::local_language("en")
  x <- noise(20000, 16)
  fit <- kmeans_cuda(x, 50, seed = 1)
  before <- live_blocks()
  during <- NULL
  endless <- function() {
    on.exit(setTimeLimit())
    setTimeLimit(elapsed = 0.3)
    kmeans_cuda(x, 50, tolerance = 0, seed = 1, nstart = 10000)
  }
  expect_error(
    withCallingHandlers(endless(), error = function(e) during <<- live_blocks()),
    "elapsed time limit"
  )
  expect_gt(sum(during), sum(before))
  expect_identical(live_blocks(), before)
  expect_identical(kmeans_cuda(x, 50, seed = 1), fit)
})

test_backends("SIGINT ends a fit with R's own interrupt, and nothing leaks", {
  skip_without_sigint()
  log <- start_r(piped = TRUE, bquote({
    options(cudakmeans.backend = .(backend))
    set.seed(1)
    x <- matrix(rnorm(320000), ncol = 16)
    fit <- kmeans_cuda(x, 5, seed = 1)
    before <- cudakmeans:::live_blocks()
    cat("pid", Sys.getpid(), "\n")
    setTimeLimit(elapsed = 60)
    outcome <- tryCatch(
      kmeans_cuda(x, 50, tolerance = 0, verbosity = 1, nstart = 100000),
      interrupt = function(condition) "interrupted"
    )
    released <- identical(cudakmeans:::live_blocks(), before)
    writeLines(paste("outcome:", outcome, released, identical(kmeans_cuda(x, 5, seed = 1), fit)))
  }))
  await_line(log, "^iteration 2:")
  tools::pskill(as.integer(sub("pid", "", await_line(log, "^pid"))), tools::SIGINT)
  expect_identical(await_line(log, "^outcome:"), "outcome: interrupted TRUE TRUE")
})

test_backends("forked children give the parent's result, on the CPU", {
  skip_on_os("windows")
  x <- blobs(20000, 16, 20)
  fit <- kmeans_cuda(x, 20, seed = 1)
  choice <- if (backend == "cuda") "auto" else "cpu"
  children <- parallel::mclapply(1:2, mc.cores = 2, function(i) {
    kmeans_cuda(x, 20, seed = 1, backend = choice)
  })
  expect_identical(kmeans_cuda(x, 20, seed = 1), fit)
  fit$backend <- "cpu"
  expect_identical(children, list(fit, fit))
})

test_that("the GPU is refused in a child whose parent has used it", {
  skip_on_os("windows")
  skip_without_gpu()
  kmeans_cuda(cars, 2, backend = "cuda")
  child <- parallel::mclapply(1:2, mc.cores = 2, function(i) {
    list(
      available = gpu_available(),
      auto = choose_resources("auto", 0, NULL, 1e7, 1000, 1000)$gpu,
      product = multiply_with_scalar(2, 3),
      error = tryCatch(kmeans_cuda(cars, 2, backend = "cuda"), error = identity)
    )
  })[[1]]
  expect_identical(child[1:3], list(available = FALSE, auto = 0L, product = 6))
  expect_failure_of(stop(child$error), "no_device", "forked")
})

test_that("a small job does not start CUDA, so a child can still use the GPU", {
  skip_on_os("windows")
  skip_without_gpu()
  log <- start_r(quote({
    fit <- kmeans_cuda(iris[1:4], 3)
    labels <- predict(fit, iris)
    child <- parallel::mcparallel(kmeans_cuda(cars, 2, backend = "cuda")$backend)
    writeLines(parallel::mccollect(child)[[1]])
  }))
  expect_identical(readLines(log), "cuda")
})

test_backends("the package can be unloaded and loaded again", {
  log <- start_r(bquote({
    options(cudakmeans.backend = .(backend))
    set.seed(1)
    x <- matrix(rnorm(320000), ncol = 16)
    fit <- kmeans_cuda(x, 5, seed = 1)
    unloadNamespace("cudakmeans")
    print(isNamespaceLoaded("cudakmeans"))
    print(identical(cudakmeans::kmeans_cuda(x, 5, seed = 1), fit))
  }))
  expect_identical(readLines(log), c("[1] FALSE", "[1] TRUE"))
})
