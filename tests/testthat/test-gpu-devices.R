# Finding GPUs, choosing a back end, and saying why no GPU is usable.

fake_device <- function(name, major, minor, has_code) {
  list(
    name = name, major = major, minor = minor, multiprocessors = 80L, memory = 2^34,
    shared_memory = 65536, has_code = has_code
  )
}

fake_discovery <- function(state, ..., driver = 13000L, detail = "") {
  list(
    state = state, runtime = 13000L, driver = driver, architectures = "sm_90", detail = detail,
    devices = list(...)
  )
}

hopper <- fake_device("NVIDIA H100", 9L, 0L, TRUE)
ampere <- fake_device("NVIDIA A10", 8L, 6L, FALSE)

test_that("a build for another GPU names both architectures, and what to do", {
  expect_failure_of(
    require_gpu(fake_discovery("ready", ampere), 0), "no_device",
    "NVIDIA A10", "sm_86", "code for sm_90", "--with-cuda-arch=86"
  )
  volta <- fake_device("Tesla V100", 7L, 0L, FALSE)
  expect_match(gpu_problem(fake_discovery("ready", volta)), "sm_70.*newer GPU")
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
    expect_match(discovery_lines(found), steps[[state]], fixed = TRUE, all = FALSE)
    expect_identical(first_usable_gpu(found), 0L)
  }
})

test_that("the mask selects the lowest GPU named, and all named must be usable", {
  three <- fake_discovery("ready", ampere, hopper, hopper)
  expect_identical(vapply(c(0, 2, 4, 6), require_gpu, 0L, discovery = three), c(2L, 2L, 3L, 2L))
  expect_failure_of(require_gpu(three, 3), "no_device", "GPU 1 (NVIDIA A10)")
  expect_failure_of(require_gpu(three, 10), "no_device", "names GPU 4", "sees 3 GPUs")
  expect_identical(device_table(three)$mask, c(1, 2, 4))
  expect_identical(discovery_lines(three)[c(1:4, 7)], c(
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
    "index", "mask", "name", "capability", "multiprocessors", "memory", "shared_memory", "usable"
  ))
  expect_identical(gpu_available(), any(devices$usable))
  lines <- capture.output(found <- gpu_diagnose())
  expect_identical(found$report, lines)
  expect_identical(found$available, gpu_available())
  expect_identical(is.null(found$problem), gpu_available())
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
  middling <- cpu_seconds(1e4, 16, 16, passes = 20)
  expect_true(gpu_is_worthwhile(middling, threads = 1, started = TRUE))
  expect_false(gpu_is_worthwhile(middling, threads = 1, started = FALSE))
  expect_true(gpu_is_worthwhile(100 * middling, threads = 1, started = FALSE))
  expect_false(gpu_is_worthwhile(cpu_seconds(150, 4, 3, passes = 20), threads = 1, started = TRUE))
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
