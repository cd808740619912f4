# Finding GPUs, choosing a back end, and saying why no GPU is usable.

hopper <- fake_device()
ampere <- fake_device(name = "NVIDIA A10", major = 8L, minor = 6L, has_code = FALSE)
turing <- fake_device(
  name = "GeForce GTX 1650", major = 7L, minor = 5L, multiprocessors = 14L, clock_rate = 1.665e9,
  memory_clock_rate = 4e9, memory_bus_width = 128L, double_slowdown = 32L
)
untried <- list(ready = 0L, errors = character())

test_that("a build for another GPU names both architectures, and what to do", {
  expect_failure_of(
    require_gpu(fake_discovery("ready", ampere), 0), "no_device",
    "NVIDIA A10", "sm_86", "code for sm_90", "--with-cuda-arch=86"
  )
  volta <- fake_device(name = "Tesla V100", major = 7L, minor = 0L, has_code = FALSE)
  expect_match(gpu_problem(fake_discovery("ready", volta)), "sm_70.*newer GPU")
})

test_that("a GPU that is prohibited, or whose driver has refused the code, is not usable", {
  refused <- fake_device(rejection = "100%s too new")
  found <- fake_discovery("ready", refused, fake_device(compute_mode = "prohibited"))
  expect_identical(device_table(found)$usable, c(FALSE, FALSE))
  expect_failure_of(require_gpu(found, 1), "no_device", "100%s too new", "--with-cuda-arch=90")
  expect_failure_of(require_gpu(found, 2), "no_device", "GPU 2", "prohibited")
  expect_true(is_usable(fake_device(compute_mode = "exclusive_process")))
})

test_that("the diagnosis calls a GPU ready only once it has run a kernel", {
  local_gpus(hopper, hopper, hopper, hopper, spare = c(0, 2^33, 2^33, 2^33))
  tried <- integer()
  local_replacement("multiply_on_gpu", function(gpu, x, scalar) {
    tried <<- c(tried, gpu)
    if (gpu == 2L) x else x * scalar
  })
  local_replacement("gpu_self_test", function(gpu) list(error = 2, allowance = 1, passed = FALSE))
  text <- paste(capture.output(found <- gpu_diagnose()), collapse = " ")
  expect_match(text, "GPU 3 failed the self-test of rounding (error 2, allowed 1)", fixed = TRUE)
  expect_match(text, "GPU 1 is not ready.*no free memory.*GPU 2 is not.*wrong.*GPU 3 is ready")
  expect_identical(tried, 2:3)
  expect_null(found$problem)

  local_gpus(hopper, spare = 0)
  expect_no_match(capture.output(found <- gpu_diagnose()), "is ready")
  expect_true(found$available)
  expect_match(found$problem, "no free memory")
})

test_that("an old driver names both versions, and what to do", {
  expect_failure_of(
    require_gpu(fake_discovery("old_driver", driver = 12040L), 0), "no_device",
    "up to 12.4", "needs CUDA 13.0", "Update the driver"
  )
})

test_that("every other cause has its next step, in errors and in the report", {
  steps <- c(
    not_built = "--with-cuda=", no_driver = "nvidia-smi", none_found = "CUDA_VISIBLE_DEVICES",
    forked = "makeCluster", lost = "Restart R", failed = "100%s"
  )
  for (state in names(steps)) {
    found <- fake_discovery(state, detail = "100%s")
    expect_failure_of(require_gpu(found, 1), "no_device", steps[[state]])
    expect_match(discovery_lines(found, untried), steps[[state]], fixed = TRUE, all = FALSE)
    expect_identical(first_usable_gpu(found), 0L)
  }
})

test_that("the mask selects the lowest GPU named, and all named must be usable", {
  three <- fake_discovery("ready", ampere, hopper, hopper)
  expect_identical(vapply(c(0, 2, 4, 6), require_gpu, 0L, discovery = three), c(2L, 2L, 3L, 2L))
  expect_failure_of(require_gpu(three, 3), "no_device", "GPU 1 (NVIDIA A10)")
  expect_failure_of(require_gpu(three, 10), "no_device", "names GPU 4", "sees 3 GPUs")
  expect_identical(device_table(three)$mask, c(1, 2, 4))
  expect_identical(discovery_lines(three, list(ready = 2L))[c(1:4, 7)], c(
    "Build:  CUDA 13.0, for sm_90",
    "Driver: runs CUDA up to 13.0",
    "GPU 1:  NVIDIA A10, compute capability 8.6, 16.0 GiB (no code in this build)",
    "GPU 2:  NVIDIA H100, compute capability 9.0, 16.0 GiB",
    "GPU 2 is ready."
  ))
})

test_that("the device calls agree on this machine", {
  devices <- gpu_devices()
  expect_named(devices, c(
    "index", "mask", "name", "capability", "multiprocessors", "memory", "shared_memory", "usable",
    "clock_rate", "memory_clock_rate", "memory_bus_width", "double_slowdown", "warp_size",
    "registers", "shared_memory_per_multiprocessor", "ecc", "compute_mode", "watchdog"
  ))
  expect_identical(gpu_available(), any(devices$usable))
  lines <- capture.output(found <- gpu_diagnose())
  expect_identical(found$report, lines)
  expect_identical(found$available, gpu_available())
  expect_identical(is.null(found$problem), gpu_available())
})

test_that("a GPU's properties are those that nvidia-smi gives", {
  skip_without_gpu()
  fields <- "name,clocks.max.memory,ecc.mode.current,compute_mode"
  lines <- system2("nvidia-smi", c(paste0("--query-gpu=", fields), "--format=csv,noheader"), TRUE)
  devices <- gpu_devices()
  described <- with(devices, paste(
    name, paste(memory_clock_rate / 1e6, "MHz"), ifelse(ecc, "Enabled", "Disabled"), compute_mode,
    sep = ", "
  ))
  expect_true(all(tolower(described) %in% tolower(sub("[N/A]", "Disabled", lines, fixed = TRUE))))
  expect_true(all(devices$warp_size == 32L & devices$registers == 65536L))
  expect_true(all(devices$shared_memory_per_multiprocessor >= devices$shared_memory))
})

test_that("asking for the GPU works where there is one, and is an error elsewhere", {
  if (gpu_available()) {
    mask <- with(gpu_devices(), mask[usable][1])
    withr::local_options(cudakmeans.backend = "cpu")
    expect_identical(kmeans_cuda(cars, 2, backend = "cuda")$backend, "cuda")
    expect_identical(kmeans_cuda(cars, 2, device = mask)$backend, "cuda")
  } else {
    expect_failure_of(kmeans_cuda(cars, 2, backend = "cuda"), "no_device")
    expect_failure_of(kmeans_cuda(cars, 2, device = 1), "no_device")
  }
  expect_failure_of(kmeans_cuda(cars, 2, device = 2^30), "no_device")
  expect_refusal(kmeans_cuda(cars, 2, device = 1, backend = "cpu"), "`device = 1`", "\"cpu\"")
})

test_that("auto sends small jobs to the CPU, and large ones to a usable GPU", {
  expect_identical(kmeans_cuda(iris[1:4], 3)$backend, "cpu")
  expect_identical(choose_resources("auto", 0, NULL, 1e7L, 1000L, 1000L)$gpu > 0, gpu_available())
  expect_identical(choose_resources("cpu", 0, NULL, 1e7L, 1000L, 1000L)$gpu, 0L)
})

test_that("auto counts the cost of starting CUDA", {
  middling <- cpu_seconds(list(rows = 1e4, columns = 16, k = 16, passes = 20))
  expect_true(gpu_is_worthwhile(middling, threads = 1, started = TRUE))
  expect_false(gpu_is_worthwhile(middling, threads = 1, started = FALSE))
  expect_true(gpu_is_worthwhile(100 * middling, threads = 1, started = FALSE))
  tiny <- cpu_seconds(list(rows = 150, columns = 4, k = 3, passes = 20))
  expect_false(gpu_is_worthwhile(tiny, threads = 1, started = TRUE))
})

test_that("a GPU's estimated time follows each of its rates", {
  size <- list(rows = 1e6, columns = 50, k = 100, passes = 40)
  expect_identical(gpu_delay(hopper, size), 0)
  expect_identical(gpu_delay(fake_device(memory_bus_width = 6016L), size), 0)
  expect_identical(gpu_delay(fake_device(clock_rate = 0, memory_clock_rate = 0), size), 0)
  slower <- list(
    multiprocessors = 66L, clock_rate = 1e9, memory_clock_rate = 1e9, memory_bus_width = 256L,
    double_slowdown = 64L
  )
  for (rate in names(slower)) {
    expect_gt(gpu_delay(do.call(fake_device, slower[rate]), size), 0, label = rate)
  }
})

test_that("auto leaves a job to many threads if the GPU is slow, unless the product is large", {
  local_replacement("job_threads", function(threads) threads)
  chosen <- function(threads, k, ...) {
    local_gpus(...)
    choose_resources("auto", 0, threads, 1e7, 16, k, passes = 40)$gpus
  }
  expect_identical(chosen(threads = 64, k = 3, hopper), 1L)
  expect_identical(chosen(threads = 64, k = 3, turing), integer())
  expect_identical(chosen(threads = 64, k = 3, turing, hopper), 2L)
  expect_identical(chosen(threads = 8, k = 3, turing), 1L)
  expect_identical(chosen(threads = 64, k = 1000, turing), 1L)
})

test_that("a job uses more GPUs only if they save time, the selected one first", {
  local_gpus(hopper, ampere, hopper, turing, hopper)
  chosen <- function(seconds) {
    size <- list(rows = 1e6, columns = 16, k = 100, passes = 1)
    choose_resources("cuda", 0, 1, 1e6, 16, 100, passes = seconds / cpu_seconds(size))$gpus
  }
  gpu_select(3)
  expect_identical(chosen(10), 3L)
  expect_identical(chosen(1300), c(3L, 1L))
  expect_identical(chosen(1e9), c(3L, 1L, 5L))
  expect_identical(masked_gpus(5), c(1L, 3L))
})

test_that("options give defaults that arguments override", {
  withr::local_options(cudakmeans.backend = "tpu", cudakmeans.threads = -1)
  expect_refusal(kmeans_cuda(cars, 2, threads = 1), "options(cudakmeans.backend)")
  expect_refusal(kmeans_cuda(cars, 2, backend = "cpu"), "options(cudakmeans.threads)")
  expect_identical(kmeans_cuda(cars, 2, backend = "auto", threads = 1)$backend, "cpu")
})

test_backends("an unknown kernel is an error", {
  expect_gt(length(kernel_names(backend)), 0)
  withr::local_options(cudakmeans.kernel = "abacus")
  expect_error(kmeans_cuda(cars, 2), "abacus", class = "cudakmeans_error")
})

test_that("multiply_with_scalar() gives R's own product", {
  x <- c(noise(100001, 1), 0, Inf, 5e-324)
  expect_identical(multiply_with_scalar(x, pi), x * pi)
  expect_identical(multiply_with_scalar(c(a = 1L, b = 2L), 2L), c(2, 4))
  expect_identical(is.na(multiply_with_scalar(c(1, NA), 2)), c(FALSE, TRUE))
  expect_identical(multiply_with_scalar(numeric(), 2), numeric())
  expect_refusal(multiply_with_scalar("1", 2), "`x`")
  expect_refusal(multiply_with_scalar(1, 1:2), "`scalar`")
})
