# Rscript full-gpu.R ROOT: has another process fill every GPU, and checks that default calls give
# the CPU's results. Nothing else should use the GPUs meanwhile. It ends with "N passed, N failed".

root <- commandArgs(TRUE)[1]
source(file.path(root, "tools", "lib", "test-helpers.R"))
load_test_helpers(root)
options(cudakmeans.threads = 1) # with more, "auto" would leave these jobs to the CPU

outcomes <- logical()
check <- function(name, holds) {
  outcomes[[name]] <<- isTRUE(try(holds))
  cat(if (outcomes[[name]]) "passed:" else "FAILED:", name, "\n")
}

# A worker frees its memory when this process ends, however that happens.
filler <- parallel::makeCluster(1)
workers <- parallel::makeCluster(2)

fill <- function() {
  held <- list()
  for (gpu in which(cudakmeans::gpu_devices()$usable)) {
    for (cells in 2^c(30, 27, 24, 21, 17)) {
      repeat {
        block <- tryCatch(cudakmeans::gpu_zeros(cells, gpu = gpu),
          cudakmeans_error_memory = function(error) NULL
        )
        if (is.null(block)) break
        held <- c(held, list(block))
      }
    }
  }
  assign("held", held, globalenv())
  cudakmeans::gpu_memory()$free
}

while_full <- function(code) {
  on.exit({
    parallel::clusterEvalQ(filler, cudakmeans::gpu_shutdown())
    forget_fallback() # nolint: object_usage_linter.
    Sys.sleep(1.1) # the package counts free memory at most once a second
  })
  cat("Filled, with", parallel::clusterCall(filler, fill)[[1]] / 1e6, "MB left.\n")
  code
}

set.seed(1)
x <- matrix(rnorm(5e5 * 24), ncol = 24) + 3 * sample(9, 5e5, TRUE)
centres <- kmeans_cuda(x[1:5000, ], 1000, 0.2, seed = 1, backend = "cpu")
calls <- list(
  fit = function(...) withr::with_seed(1, list(kmeans_cuda(x, 20, 0.05, ...), runif(1))),
  path = function(...) kmeans_path(x, 2:3, tolerance = 0.05, seed = 1, ...),
  prediction = function(...) predict(centres, x, ...),
  search = function(...) neighbors_cuda(x[1:20000, ], 5, ...)
)
expected <- lapply(calls, function(call) call(backend = "cpu"))

# The message shows that the call did try the GPU.
# nolint start: object_usage_linter.
check_fallback <- function(name, code, expected) {
  forget_fallback()
  outcome <- with_reports(try(code))
  check(name, identical(outcome$value, expected) && length(outcome$said) == 1L)
}
# nolint end

check_calls <- function(when) {
  for (name in names(calls)) {
    check_fallback(paste(when, "-", name), calls[[name]](), expected[[name]])
  }
  check_fallback(paste(when, "- array"), gpu_layout(gpu_array(x))$gpu, 0L)
  said <- with_reports(calls$fit())$said # nolint: object_usage_linter.
  check(paste(when, "- no second message"), length(said) == 0L)
  error <- tryCatch(calls$fit(backend = "cuda"), error = identity)
  check(paste(when, "- \"cuda\" is an error"), inherits(error, "cudakmeans_error_memory"))
}

while_full({
  check_calls("before CUDA starts")
  found <- gpu_diagnose()
  check("available, but not ready", found$available && !is.null(found$problem))
  check_fallback("workers", calls$fit(workers = workers, threads = 1), expected$fit)
})

check("a freed GPU is used again", calls$fit()[[1]]$backend == "cuda")
rows <- gpu_array(x)
out <- list(gpu_zeros(c(20, 24)), gpu_zeros(5e5, "integer"))
gpu_trim()

while_full({
  Sys.sleep(1.1)
  check_calls("after CUDA has started")
  fit <- expected$fit[[1]]
  fit_of <- function(...) withr::with_seed(1, kmeans_cuda(..., 20, 0.05))
  check("rows in an array on the full GPU", identical(fit_of(rows), fit))
  check("`out` on the full GPU", identical(as.vector(fit_of(x, out = out)$cluster), fit$cluster))
  # As if the GPU had been filled just after the call counted its free memory.
  local({
    counts <- 0
    spare_bytes <- cudakmeans:::spare_bytes
    local_replacement("spare_bytes", function(gpu) {
      if ((counts <<- counts + 1) == 1) Inf else spare_bytes(gpu)
    })
    check("filled during the call", identical(calls$fit(), expected$fit) && counts > 1)
  })
})

parallel::stopCluster(filler)
parallel::stopCluster(workers)
cat(sum(outcomes), "passed,", sum(!outcomes), "failed\n")
quit(status = !all(outcomes))
