# Decides where a job runs: the back end, the GPUs or workers, and the threads.

# Returns the list that src/r/resources.c reads. In it `gpus` is empty for the CPU, and `gpu` is the
# first of them or 0. `backend` is NULL if the call did not give it. `rows`, `columns`, `k` and
# `passes` give the size of the job. With `workers`, each of them makes this choice for itself from
# `resource_args`.
choose_resources <- function(backend, device, threads, rows, columns, k, passes = 1, source = NULL,
                          workers = NULL) {
  resource_args <- mget(c("backend", "device", "threads", "rows", "columns", "k", "passes"))
  resources <- list(threads = check_threads(threads), testing = test_settings())
  device <- check_whole(device, "device", 0,
    wanted = "a bit mask of GPUs (1 the first, 2 the second, 3 both) or 0"
  )
  backend <- check_backend(backend, device)
  if (is.null(workers)) {
    seconds <- cpu_seconds(rows, columns, k, passes)
    gpus <- choose_gpus(backend, device, resources$threads, source, seconds)
    return(c(resources, list(gpus = gpus, gpu = c(gpus, 0L)[1L])))
  }
  resource_args$backend <- backend
  c(resources, list(
    gpus = integer(), gpu = 0L, workers = check_workers(workers), resource_args = resource_args
  ))
}

# The GPUs to use, or none for the CPU. "auto" keeps sparse rows on the CPU, which skips their
# zeros, whereas a GPU would get them dense.
choose_gpus <- function(backend, device, threads, source, seconds) {
  array_gpu <- source_gpu(source)
  if (backend == "cpu") {
    integer()
  } else if (device != 0) {
    require_gpu(discover_gpus(), device)
    masked_gpus(device)
  } else if (array_gpu > 0L) {
    array_gpu
  } else if (backend == "cuda") {
    worthwhile_gpus(require_gpu(discover_gpus(), 0), discover_gpus(), seconds)
  } else if (gpu_is_worthwhile(seconds, threads) && !source_is_sparse(source)) {
    worthwhile_gpus(first_usable_gpu(discover_gpus()), discover_gpus(), seconds)
  } else {
    integer()
  }
}

masked_gpus <- function(device) {
  which(intToBits(device) == 1)
}

# `first`, and as many other usable GPUs as are worth using. Each one must be started, and sends its
# sums to the host in every pass. So one is added only while every GPU still gets work that would
# take a CPU thread ten minutes.
worthwhile_gpus <- function(first, discovery, seconds) {
  gpus <- union(first, which(device_field(discovery, "has_code", NA)))
  if (first == 0L) integer() else gpus[seq_len(max(1, min(length(gpus), seconds %/% 600)))]
}

# Estimates a job's time on one CPU thread, to within a factor of about three. The constants here
# and in gpu_is_worthwhile() are fitted to bench/results/small-cuda.md.
cpu_seconds <- function(rows, columns, k, passes) {
  5e-11 * rows * (columns + 8) * (k + 64) * passes
}

# Whether a job of this many single-thread `seconds` should be faster on a GPU. A call on a GPU
# takes at least 3 ms, and threads gain little on jobs that short. The first call also pays a third
# of a second to start CUDA. A job that fails this test never touches CUDA.
gpu_is_worthwhile <- function(seconds, threads, started = .Call(C_gpu_started)) {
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

# Returns 0 if neither the argument nor the option is set. Native code then chooses.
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

# The first GPU to run on. Raises an error that says why, if no GPU is usable or if one that the
# mask `device` names is not.
require_gpu <- function(discovery, device) {
  named <- masked_gpus(device)
  found <- length(discovery$devices)
  if (found > 0L && any(named > found)) {
    abort(
      "no_device",
      "`device = ", whole(device), "` names GPU ", named[named > found][1L], ", but this process ",
      "sees ", counted(found, "GPU"), ". `device` is a bit mask: see the `mask` column of ",
      "`gpu_devices()`."
    )
  }
  problem <- gpu_problem(discovery, named)
  if (!is.null(problem)) {
    abort("no_device", problem)
  }
  if (device == 0) first_usable_gpu(discovery) else named[1L]
}
