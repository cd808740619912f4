# Runs a test on each back end, and a call on each kernel.

skip_without_gpu <- function() {
  testthat::skip_if_not(gpu_available(), "No usable GPU")
}

most_threads <- function() {
  as.integer(Sys.getenv("CUDAKMEANS_TEST_THREADS", "2"))
}

# Makes `backend` the default until the calling test ends. It first collects the arrays that earlier
# tests left in this process, which could otherwise be freed while this one is counting memory.
local_backend <- function(backend, env = parent.frame()) {
  if (backend == "cuda") {
    skip_without_gpu()
  }
  if (any(cudakmeans:::live_blocks() > 0)) {
    gc()
  }
  withr::local_options(list(cudakmeans.backend = backend), .local_envir = env)
  backend
}

# As test_that(), once for each back end. `code` sees its name as `backend`.
test_backends <- function(desc, code) {
  for (backend in c("cpu", "cuda")) {
    test <- bquote(test_that(.(paste0(desc, " [", backend, "]")), {
      backend <- local_backend(.(backend))
      .(substitute(code))
    }))
    eval(test, parent.frame())
  }
}

without_backend <- function(result) {
  if (is.list(result)) {
    result$backend <- NULL
  }
  result
}

# Calls `f` on each kernel of the current back end and in a batch, expects all to agree with a
# result that none of those calls computed, and returns the first. For the GPU that result is the
# CPU's. The CPU may have only the portable kernel, so there it comes from that kernel on one thread
# and in three shards, where the rows fall in other places of a tile and the shards' results have to
# be merged.
on_each_kernel <- function(f, ...) {
  backend <- getOption("cudakmeans.backend")
  force(list(...)) # under the caller's options
  if (backend == "cpu") {
    expected <- withr::with_options(
      list(cudakmeans.kernel = "portable", cudakmeans.threads = 1, cudakmeans.shards = 3), f(...)
    )
  }
  results <- lapply(stats::setNames(nm = kernel_names(backend)), function(kernel) {
    withr::with_options(list(cudakmeans.kernel = kernel), f(...))
  })
  if (!any(vapply(c(neighbors_cuda, stats::predict, silhouette_cuda), identical, NA, f))) {
    results$batch <- withr::with_options(list(cudakmeans.batch = TRUE), f(...))
  }
  if (backend == "cuda") {
    expected <- f(..., backend = "cpu")
  }
  for (kernel in names(results)) {
    testthat::expect_identical(
      without_backend(results[[kernel]]), without_backend(expected),
      label = paste("The result of kernel", kernel), expected.label = "the CPU's"
    )
  }
  results[[1]]
}

# For fits that are cut short on purpose.
kmeans_quietly <- function(...) {
  suppressWarnings(kmeans_cuda(...), classes = "cudakmeans_warning_convergence")
}

# Expects an error of the package's whose message holds each string in `...`, and returns it.
expect_failure_of <- function(code, kind, ...) {
  error <- testthat::expect_error(code, class = paste0("cudakmeans_error_", kind))
  testthat::expect_s3_class(error, "cudakmeans_error")
  for (text in c(...)) {
    testthat::expect_match(conditionMessage(error), text, fixed = TRUE)
  }
  invisible(error)
}

expect_refusal <- function(code, ...) {
  expect_failure_of(code, "argument", ...)
}
