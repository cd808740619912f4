# Decides where a job runs: the back end, the GPUs or workers, and the threads.

# The options that choose_resources() reads.
placement_options <- paste0("cudakmeans.", c(
  "backend", "threads", "kernel", "shards", "batch", "force_bounds", "simulate_gpus",
  "double_slowdown", "launch_cycles", "allowance_share"
))

# Returns the list that src/r/resources.c reads. In it `gpus` is empty for the CPU, and `gpu` is the
# first of them or 0. `backend` is NULL if the call did not give it. `rows`, `columns`, `k` and
# `passes` give the size of the job. Unless it is `filtered`, a GPU computes every reference
# distance. With `workers`, each of them makes this choice for itself from `resource_args`, and
# takes at most one GPU.
choose_resources <- function(backend, device, threads, rows, columns, k, passes = 1, source = NULL,
                             workers = NULL, most_gpus = Inf, filtered = TRUE) {
  size <- list(rows = rows, columns = columns, k = k, passes = passes, filtered = filtered)
  resource_args <- c(list(backend = backend, device = device, threads = threads), size)
  resources <- list(threads = check_threads(threads), testing = test_settings())
  device <- check_whole(device, "device", 0,
    wanted = "a bit mask of GPUs (1 the first, 2 the second, 3 both) or 0"
  )
  backend <- check_backend(backend, device)
  if (!is.null(workers)) {
    resource_args$backend <- backend
    resources[c("workers", "resource_args")] <- list(check_workers(workers), resource_args)
    return(use_gpus(resources, integer()))
  }
  choose <- function(failed) {
    gpus <- choose_gpus(backend, device, resources$threads, source, size, failed)
    gpus[seq_along(gpus) <= most_gpus]
  }
  if (backend == "auto") {
    # Rows that are in an array on a GPU cannot be read once CUDA has failed for good.
    helps <- function(error) source_gpu(source) == 0L || discover_gpus()$state == "ready"
    resources$fallback <- list(choose = choose, helps = helps, subject = "this call")
    # A job whose rows are on a GPU goes there whatever its size.
    resources$fallback$size <- if (source_gpu(source) == 0L) size
  }
  use_gpus(resources, choose(integer()))
}

use_gpus <- function(resources, gpus) {
  replace(resources, c("gpus", "gpu"), list(gpus, c(gpus, 0L)[1L]))
}

# The GPUs to use, or none for the CPU. "auto" passes over those that have `failed` in this call. It
# keeps sparse rows on the CPU, which skips their zeros, whereas a GPU would get them dense. A job
# that is too small for the fastest GPU never touches CUDA.
choose_gpus <- function(backend, device, threads, source, size, failed) {
  array_gpu <- source_gpu(source)
  if (backend == "cpu") {
    integer()
  } else if (device != 0) {
    require_gpu(discover_gpus(), device)
    masked_gpus(device)
  } else if (array_gpu > 0L && !array_gpu %in% failed) {
    array_gpu
  } else if (backend == "cuda") {
    discovery <- discover_gpus()
    require_gpu(discovery, 0)
    worthwhile_gpus(usable_gpus(discovery), discovery, size)
  } else if (gpu_is_worthwhile(cpu_seconds(size), threads) && !source_is_sparse(source)) {
    discovery <- discover_gpus()
    beats_cpu <- function(gpu) {
      delay <- gpu_delay(discovery$devices[[gpu]], size)
      gpu_is_worthwhile(cpu_seconds(size), threads, delay = delay)
    }
    worthwhile_gpus(Filter(beats_cpu, setdiff(usable_gpus(discovery), failed)), discovery, size)
  } else {
    integer()
  }
}

masked_gpus <- function(device) {
  which(intToBits(device) == 1)
}

# The first of `gpus`, and as many of the others as are worth using. Each one must be started, and
# sends its sums to the host in every pass. So one is added only while every GPU still gets work
# that would take a CPU thread ten minutes. They get equal shares, so a much slower one is left out.
worthwhile_gpus <- function(gpus, discovery, size) {
  most <- max(1, cpu_seconds(size) %/% 600)
  if (most > 1) {
    seconds <- vapply(discovery$devices[gpus], gpu_seconds, 0, size)
    gpus <- gpus[seconds <= 1.5 * seconds[1L]]
  }
  gpus[seq_along(gpus) <= most]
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
