# Decides where a job runs: the back end, the GPU, the threads and the kernel.

# `backend` is NULL where the call did not give it. In the result, `gpu` is 0 for the CPU.
choose_engine <- function(backend, device, threads, rows, columns, k) {
  threads <- check_threads(threads)
  kernel <- getOption("cudakmeans.kernel")
  if (!is.null(kernel) && !is_string(kernel)) {
    abort_value("options(cudakmeans.kernel)", "NULL or the name of a kernel", kernel)
  }
  device <- check_whole(device, "device", 0,
    wanted = "a bit mask of GPUs (1 the first, 2 the second, 3 both) or 0"
  )
  backend <- check_backend(backend, device)
  gpu <- if (backend == "cuda") {
    require_gpu(gpu_survey(), device)
  } else if (backend == "auto" && gpu_pays(rows, columns, k)) {
    first_usable_gpu(gpu_survey())
  } else {
    0L
  }
  list(gpu = gpu, threads = threads, kernel = kernel)
}

# Whether a job is large enough to look for a GPU. Smaller ones never touch CUDA.
gpu_pays <- function(rows, columns, k) {
  as.double(rows) * columns * k >= 2^25
}

check_backend <- function(backend, device) {
  choices <- c("auto", "cuda", "cpu")
  if (is.null(backend)) {
    backend <- getOption("cudakmeans.backend", "auto")
    check_choice(backend, "options(cudakmeans.backend)", choices)
  } else if (check_choice(backend, "backend", choices) == "cpu" && device != 0) {
    abort_argument(
      "`device = ", whole(device), "` names a GPU, but `backend` is \"cpu\". Keep one of them."
    )
  }
  if (device != 0) "cuda" else backend
}

# 0 leaves the number to the native code.
check_threads <- function(threads) {
  arg <- "threads"
  if (is.null(threads)) {
    threads <- getOption("cudakmeans.threads")
    arg <- "options(cudakmeans.threads)"
  }
  if (is.null(threads)) {
    return(0)
  }
  check_whole(threads, arg, 1, wanted = "NULL or a whole number from 1")
}

# The GPU to run on, or an error that says why there is none: the lowest in the mask `device`.
require_gpu <- function(survey, device) {
  named <- which(intToBits(device) == 1)
  found <- length(survey$cards)
  if (found > 0L && any(named > found)) {
    abort(
      "no_device",
      "`device = ", whole(device), "` names GPU ", named[named > found][1L], ", but this process ",
      "sees ", counted(found, "GPU"), ". `device` is a bit mask: see the `mask` column of ",
      "`gpu_devices()`."
    )
  }
  problem <- gpu_problem(survey, named)
  if (!is.null(problem)) {
    abort("no_device", problem)
  }
  if (device == 0) first_usable_gpu(survey) else named[1L]
}
