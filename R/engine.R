# Decides where a job runs: the back end, the GPU, the threads and the kernel.

# `backend` is NULL where the call did not give it. In the result, `gpu` is 0 for the CPU.
# `home` is the GPU that holds the rows already, or 0.
choose_engine <- function(backend, device, threads, rows, columns, k, passes = 1, home = 0L) {
  threads <- check_threads(threads)
  kernel <- getOption("cudakmeans.kernel")
  if (!is.null(kernel) && !is_string(kernel)) {
    abort_value("options(cudakmeans.kernel)", "NULL or the name of a kernel", kernel)
  }
  device <- check_whole(device, "device", 0,
    wanted = "a bit mask of GPUs (1 the first, 2 the second, 3 both) or 0"
  )
  backend <- check_backend(backend, device)
  gpu <- if (home > 0L && backend != "cpu" && device == 0) {
    home
  } else if (backend == "cuda") {
    require_gpu(gpu_survey(), device)
  } else if (backend == "auto" && gpu_pays(cpu_seconds(rows, columns, k, passes), threads)) {
    first_usable_gpu(gpu_survey())
  } else {
    0L
  }
  list(gpu = gpu, threads = threads, kernel = kernel)
}

# The figures here and in gpu_pays() are fitted to bench/results/small-cuda.md. This one is a job's
# time on one thread, to within a factor of about three.
cpu_seconds <- function(rows, columns, k, passes) {
  5e-11 * rows * (columns + 8) * (k + 64) * passes
}

# Whether to look for a GPU. A call on one takes at least 3 ms, in which threads gain little, and
# the first pays a third of a second to start CUDA. Smaller jobs never touch it.
gpu_pays <- function(seconds, threads, started = .Call(C_gpu_started)) {
  seconds > 0.006 && (started || seconds / .Call(C_thread_count, threads, Inf) > 0.35)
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
