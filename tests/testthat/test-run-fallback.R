# With backend = "auto", work goes on elsewhere when a GPU fails. The GPUs here are made up, but for
# those of the last tests. tools/gpu-check also has another process fill a real one.

x <- blobs(600, 5, 4)
fit_x <- function(...) kmeans_cuda(x, 4, seed = 1, ...)
on_cpu <- fit_x(backend = "cpu")
gpu <- fake_device()

# The number of a call's launch that is halfway through it.
middle_launch <- function(call) {
  with_failpoint("launch", 0L, 0L, call())$seen %/% 2
}

test_that("every kind of job gives the CPU's result after its GPU fails in mid-call", {
  calls <- c(spread_calls(500), path = function(...) kmeans_path(x, 2:3, seed = 1, ...)$fits[[2]])
  local_gpus(gpu)
  local_worthwhile_gpus()
  for (name in names(calls)) {
    forget_fallback()
    launch <- middle_launch(calls[[name]])
    outcome <- with_reports(with_failpoint("launch", launch, launch, calls[[name]]())$value)
    expect_identical(outcome$value, calls[[name]](backend = "cpu"), label = name)
    expect_match(outcome$said, "^GPU 1 failed, so this call will use the CPU.*A failpoint made")
  }
})

test_that("no failed allocation, copy or launch of a GPU ends a fit or leaks memory", {
  local_gpus(gpu)
  local_worthwhile_gpus()
  local_no_collections()
  before <- live_blocks()
  for (event in c("alloc", "copy", "launch")) {
    for (n in fault_points(list(events = event), fit_x, 30)) {
      value <- suppressMessages(with_failpoint(event, n, n, fit_x())$value)
      expect_identical(without_backend(value), without_backend(on_cpu))
    }
  }
  expect_identical(live_blocks(), before)
})

test_that("the other GPUs are tried before the CPU, and only the first failure is reported", {
  local_gpus(gpu, gpu, gpu, spare = c(0, 2^33, 2^33))
  local_worthwhile_gpus()
  first <- with_reports(fit_x())
  expect_match(first$said, "^GPU 1 failed, so this call will use GPU 2.*no free memory")
  expect_identical(first$value, replace(on_cpu, "backend", "cuda"))
  failing <- function(launches) with_reports(with_failpoint("launch", 1L, launches, fit_x())$value)
  expect_identical(failing(1L), list(value = first$value, said = character()))
  expect_identical(failing(2L), list(value = on_cpu, said = character()))
  expect_identical(fit_x()$backend, "cuda")
})

test_that("a job on several GPUs goes on with those that work", {
  local_gpus(gpu, gpu, gpu, spare = c(2^33, 0, 2^33))
  local_replacement("cpu_seconds", function(size) 1e6)
  outcome <- with_reports(fit_x())
  expect_match(outcome$said, "^GPU 2 failed, so this call will use GPU 1, 3")
  expect_identical(last_profile()$shards, 2L)
  expect_identical(outcome$value, replace(on_cpu, "backend", "cuda"))
})

test_that("a forked process reports a failure for itself", {
  skip_on_os("windows")
  local_gpus(gpu, spare = 0)
  local_worthwhile_gpus()
  reports <- function() length(with_reports(fit_x())$said)
  expect_identical(c(reports(), reports()), 1:0)
  expect_identical(parallel::mccollect(parallel::mcparallel(c(reports(), reports())))[[1]], 1:0)
})

test_that("a fit that starts again draws its seed once", {
  local_gpus(gpu)
  local_worthwhile_gpus()
  fit_and_draw <- function(...) withr::with_seed(1, list(kmeans_cuda(x, 30, ...), stats::runif(1)))
  launch <- middle_launch(fit_and_draw)
  outcome <- with_reports(with_failpoint("launch", launch, launch, fit_and_draw())$value)
  expect_identical(outcome$value, fit_and_draw(backend = "cpu"))
  expect_null(latest_centers())
})

test_that("a GPU that was asked for gives its error", {
  local_gpus(gpu, gpu)
  error_of <- function(...) stop(with_failpoint("launch", 1L, 1L, fit_x(...))$value)
  expect_identical(expect_failure_of(error_of(backend = "cuda"), "runtime")$gpu, 1L)
  expect_identical(expect_failure_of(error_of(device = 2), "runtime")$gpu, 2L)
  withr::local_options(cudakmeans.backend = "cuda")
  expect_failure_of(error_of(), "runtime")
})

test_that("errors that no GPU caused are raised, and not reported as a GPU's", {
  local_gpus(gpu)
  local_worthwhile_gpus()
  outcome <- with_reports({
    expect_refusal(kmeans_cuda(replace(x, 7, NA), 4), "row 7")
    starved <- with_failpoint("host", 1L, .Machine$integer.max, fit_x())$value
    expect_null(expect_failure_of(stop(starved), "memory", "The host")$gpu)
  })
  expect_identical(outcome$said, character())
})

test_that("the CPU takes a job only if the host has the memory for it", {
  local_gpus(gpu)
  local_worthwhile_gpus()
  local_replacement("find_shortfall", function(job, resources) {
    if (resources$gpu == 0L) list(gpu = 0L, needed = 9e9, available = 1e9)
  })
  outcome <- with_reports(with_failpoint("launch", 1L, 1L, fit_x())$value)
  expect_failure_of(stop(outcome$value), "memory", "the host has only 1.0 GB")
})

test_that("centres that a GPU cannot hold go to the CPU", {
  local_gpus(gpu)
  local_worthwhile_gpus()
  local_replacement("find_shortfall", function(job, resources) {
    if (resources$gpu > 0L) list(gpu = resources$gpu, needed = 9e9, available = 1e9)
  })
  outcome <- with_reports(fit_x())
  expect_identical(outcome$value, on_cpu)
  expect_match(outcome$said, "GPU 1 has only 1.0 GB")
})

test_that("a GPU that fails the self-test keeps a job only if it is still faster than the CPU", {
  slow <- fake_device(multiprocessors = 14L, clock_rate = 1.6e9, double_slowdown = 64L)
  local_worthwhile_gpus()
  run_on <- function(device, rounding, ...) {
    local_gpus(device, rounding = rounding)
    with_reports(kmeans_cuda(x, 200, seed = 1, threads = 1, ...))
  }
  outcome <- run_on(slow, rounding = 1)
  expect_identical(outcome$value, kmeans_cuda(x, 200, seed = 1, backend = "cpu"))
  expect_match(outcome$said, "will use the CPU.*GPU 1 failed the self-test")
  expect_identical(run_on(slow, rounding = 2^-21)$value$backend, "cuda")
  expect_identical(run_on(gpu, rounding = 1)$value$backend, "cuda")
  expect_identical(run_on(slow, rounding = 1, backend = "cuda")$value$backend, "cuda")
})

test_that("arrays in `out` are filled after a fallback", {
  local_gpus(gpu)
  local_worthwhile_gpus()
  nearest <- neighbors_cuda(x, 3, backend = "cpu")
  failing <- function(code) with_reports(with_failpoint("launch", 1L, 1L, code))
  out <- list(gpu_zeros(c(4, 5), gpu = 0), gpu_zeros(600, "integer", gpu = 0))
  expect_length(failing(fit_x(out = out))$said, 1L)
  expect_identical(as.vector(out[[2]]), on_cpu$cluster)
  out <- list(gpu_zeros(c(600, 3), "integer", gpu = 0), gpu_zeros(c(600, 3), gpu = 0))
  failing(neighbors_cuda(x, 3, out = out))
  expect_identical(lapply(out, as.matrix), list(nearest$index, nearest$distance))
})

test_that("new arrays go to the host if no GPU takes them, until a GPU is selected", {
  stored <- serialize(gpu_array(x, gpu = 0), NULL)
  local_absent_gpus()
  makers <- list(
    function() gpu_array(x), function() gpu_zeros(dim(x)) + x, function() unserialize(stored) + 0,
    function() gpu_gemm(x, diag(5))
  )
  for (make in makers) {
    forget_fallback()
    expect_identical(gpu_active(), 30L)
    outcome <- with_reports(make())
    expect_match(outcome$said, "^GPU 30 failed, so new arrays will use GPU 31")
    expect_identical(c(gpu_layout(outcome$value)$gpu, gpu_active()), c(0L, 0L))
    expect_identical(as.matrix(outcome$value), x)
  }
  expect_failure_of(gpu_array(x, gpu = 30), "no_device")
  withr::local_options(cudakmeans.backend = "cuda")
  expect_failure_of(gpu_array(x), "no_device")
})

# Gives each worker of a new cluster one made-up GPU, which fails from task `serial` on.
# nolint start: object_usage_linter.
cluster_that_fails <- function(serial, env = parent.frame()) {
  local_gpus(gpu, env = env)
  local_worthwhile_gpus(env)
  execute <- execute_task
  local_replacement("execute_task", env = env, function(shard, task) {
    if (shard$serial < serial || shard$resources$gpu == 0L) {
      return(execute(shard, task))
    }
    abort("runtime", "The GPU broke.", fields = list(gpu = 1L))
  })
  local_cluster(2, "FORK", env)
}
# nolint end

test_that("workers rebuild their shards on the CPU, and the caller reports it", {
  skip_on_cran()
  calls <- spread_calls(500)[c("moves", "labels", "neighbours")]
  for (serial in c(1, 4, 25)) {
    local({
      cluster <- cluster_that_fails(serial)
      outcome <- with_reports(fit_x(workers = cluster, nstart = 3))
      expect_identical(outcome$value, fit_x(backend = "cpu", nstart = 3))
      expect_match(outcome$said, "^On worker 1: GPU 1 failed.*The GPU broke")
      expect_same_calls(calls, workers = cluster)
      expect_failure_of(fit_x(workers = cluster, nstart = 3, backend = "cuda"), "runtime", "broke")
    })
  }
  expect_identical(fit_x(workers = cluster_that_fails(Inf))$backend, "cuda")
})

test_that("a worker that lacks memory on its GPU even when it streams uses the CPU", {
  skip_on_cran()
  local_gpus(gpu)
  local_worthwhile_gpus()
  execute <- execute_task
  local_replacement("execute_task", function(shard, task) {
    if (shard$resources$gpu > 0L) {
      abort("memory", "Streams: ", shard$resources$streams, fields = list(gpu = 1L))
    }
    execute(shard, task)
  })
  outcome <- with_reports(fit_x(workers = local_cluster(2, "FORK")))
  expect_identical(outcome$value, on_cpu)
  expect_match(outcome$said, "Streams: TRUE")
})

test_that("this process's own arrays cannot exceed a GPU or its pool's limit", {
  skip_without_gpu()
  active <- gpu_active()
  expect_identical(expect_failure_of(gpu_zeros(2^40), "memory", "GPU")$bytes, 2^43)
  local_limit(1e6)
  expect_failure_of(gpu_zeros(1e6), "memory", "limit")
  expect_identical(gpu_active(), active)
})

test_that("a GPU whose driver refuses the code is passed over, and then is not available", {
  skip_without_gpu()
  # The driver must then compile the kernels from PTX, and may not.
  withr::local_envvar(CUDA_FORCE_PTX_JIT = 1, CUDA_DISABLE_PTX_JIT = 1, CUDA_CACHE_DISABLE = 1)
  first_calls <- expression(
    identical(fit(), fit(backend = "cpu")),
    gpu_layout(gpu_array(1:3))$gpu == 0L,
    inherits(tryCatch(fit(backend = "cuda"), error = identity), "cudakmeans_error_unsupported"),
    grepl("cannot load", gpu_diagnose()$problem)
  )
  for (first in first_calls) {
    log <- start_r(bquote({
      rows <- matrix(sin(1:2e6), ncol = 20) # enough for "auto" to start a GPU
      fit <- function(...) kmeans_cuda(rows, 300, 0.1, seed = 1, threads = 1, ...)
      before <- gpu_available()
      writeLines(paste("outcome:", before, .(first), gpu_available()))
    }))
    expect_identical(utils::tail(readLines(log), 1L), "outcome: TRUE TRUE FALSE")
  }
})
