# The active GPU, its pool of memory and its queue of work.

#' Choose, wait for and shut down GPUs
#'
#' `gpu_select()` chooses the GPU for new arrays, and for fits and searches with `device = 0`.
#' `gpu_active()` says where a new [gpu_array] would go: to the selected GPU, or else to the first
#' usable one. It returns 0, which stands for main memory, if no GPU is usable or if the option
#' `cudakmeans.backend` is `"cpu"`. If a GPU has failed to take a new array, it returns the place
#' that took the array instead, until the next call of `gpu_select()` or `gpu_shutdown()`: see "When
#' a GPU fails" in [cudakmeans-package].
#'
#' An operation on arrays returns before the GPU has finished it. Bringing a value back to R waits
#' for the GPU, and so does `gpu_synchronize()`. Call that before you stop a timer.
#'
#' `gpu_shutdown()` frees every array, those in main memory too, and everything else that the
#' package holds on any GPU. It also resets the settings of [gpu_pool()]. Using a freed array is an
#' error, but new work starts the GPU again.
#'
#' @param gpu The index of a GPU, from 1, as in [gpu_devices()]. For `gpu_select()`, `NULL` undoes
#'   the choice. For `gpu_synchronize()`, `NULL` stands for the active GPU, and 0 for main memory.
#' @return `gpu_active()` returns an index, and `gpu_select()` the previous choice or `NULL`,
#'   invisibly. The others return `NULL`, invisibly.
#' @examples
#' gpu_active()
#' if (gpu_available()) {
#'   previous <- gpu_select(with(gpu_devices(), index[usable][1]))
#'   gpu_synchronize()
#'   gpu_select(previous)
#' }
#' @export
gpu_select <- function(gpu) {
  previous <- the$gpu
  the$gpu <- if (!is.null(gpu)) check_place(check_whole(gpu, "gpu", 1))
  the$fallback_place <- NULL
  invisible(previous)
}

#' @rdname gpu_select
#' @export
gpu_active <- function() {
  backend <- check_backend(NULL, 0)
  if (backend != "auto") {
    return(if (backend == "cpu") 0L else require_gpu(discover_gpus(), 0))
  }
  places <- c(usable_gpus(discover_gpus()), 0L)
  c(places[places %in% the$fallback_place], places)[1L]
}

#' @rdname gpu_select
#' @export
gpu_synchronize <- function(gpu = NULL) {
  invisible(.Call(C_gpu_synchronize, check_place(gpu)))
}

#' @rdname gpu_select
#' @export
gpu_shutdown <- function() {
  .Call(C_gpu_stop)
  the$fallback_place <- NULL
  invisible()
}

# Returns `make(place)`, which creates arrays. `gpu` is the user's argument of that name.
in_place <- function(gpu, make) {
  if (is.null(gpu)) in_active_place(make) else make(check_place(gpu))
}

# A usable GPU's index, or 0 for the host.
check_place <- function(gpu) {
  if (is.null(gpu)) {
    return(gpu_active())
  }
  gpu <- check_whole(gpu, "gpu", 0, wanted = "the index of a GPU, or 0 for the host")
  if (gpu == 0) {
    return(0L)
  }
  discovery <- discover_gpus()
  found <- length(discovery$devices)
  if (found > 0L && gpu > found) {
    abort("no_device", "There is no GPU ", whole(gpu), ": this process sees ", found, ".")
  }
  require_gpu(discovery, 2^(min(gpu, 31) - 1))
}

#' Watch and limit the GPU's memory
#'
#' Arrays, fits and searches allocate from one memory pool for each GPU. The pool caches freed
#' blocks, so that the next allocation is quick. `gpu_memory()` reports on the pool, and
#' `gpu_pool()` sets how much it may cache and use.
#'
#' An array is freed when R's garbage collector finds it unused, and the package runs the collector
#' as arrays accumulate. When memory runs out, the package empties the cache, collects garbage and
#' tries again. Only then does it raise an error of class `cudakmeans_error_memory`.
#'
#' `gpu_trim()` frees unused arrays and returns all cached memory to the GPU, so that other programs
#' can use it.
#'
#' @param reserve The most bytes to keep cached, which is at first an eighth of the GPU's memory.
#'   Raising it allocates that much at once. `NULL` leaves it as it is.
#' @param limit The most bytes that may be in use, or `Inf`. A fit or a search streams the rows that
#'   do not fit under it: see "Data beyond memory" in [kmeans_cuda()]. `NULL` leaves it as it is.
#' @param gpu The index of a GPU, `NULL` for the one that [gpu_active()] returns, or 0 for main
#'   memory.
#' @return `gpu_memory()` returns a list: the GPU's `free` and `total` bytes (`NA` for main memory),
#'   the pool's `used` and `cached` bytes, and the number of `allocations` in use.
#'
#'   `gpu_pool()` returns the previous `reserve` and `limit`, invisibly if it changes either.
#'   `gpu_trim()` returns what `gpu_memory()` does afterwards, invisibly.
#' @examples
#' x <- gpu_zeros(c(1000, 100))
#' gpu_memory()$used
#' previous <- gpu_pool(limit = 1e6)
#' try(x + 1)
#' do.call(gpu_pool, previous)
#' @export
gpu_memory <- function(gpu = NULL) {
  .Call(C_pool_counts, check_place(gpu))[c("free", "total", "used", "cached", "allocations")]
}

#' @rdname gpu_memory
#' @export
gpu_pool <- function(reserve = NULL, limit = NULL, gpu = NULL) {
  gpu <- check_place(gpu)
  previous <- .Call(C_pool_counts, gpu)[c("reserve", "limit")]
  if (is.null(reserve) && is.null(limit)) {
    return(previous)
  }
  reserve <- if (is.null(reserve)) previous$reserve else check_number(reserve, "reserve", 0, 2^53)
  limit <- if (is.null(limit)) previous$limit else limit
  if (!identical(limit, Inf)) {
    check_number(limit, "limit", 0, Inf)
  }
  .Call(C_pool_set, gpu, reserve, limit)
  invisible(previous)
}

#' @rdname gpu_memory
#' @export
gpu_trim <- function(gpu = NULL) {
  .Call(C_pool_trim, check_place(gpu))
  invisible(gpu_memory(gpu))
}

# Also called from src/r, as arrays accumulate.
collect_garbage <- function(full) {
  gc(verbose = FALSE, full = full)
}
