# The GPUs that this process can see, and the smallest job that one can run.

#' Find the GPUs
#'
#' `gpu_available()` says whether this process has a usable GPU, and `gpu_devices()` lists the GPUs
#' that the NVIDIA driver shows. Both work on any machine, and neither allocates memory on a GPU. If
#' a GPU is missing or not usable, [gpu_diagnose()] says why.
#'
#' Since `gpu_available()` does not start a GPU, it is `TRUE` even while other processes have filled
#' the GPU or have it to themselves. A call with `backend = "auto"` then uses another GPU or the
#' CPU: see "When a GPU fails" in [cudakmeans-package]. [gpu_diagnose()] tests whether a GPU works
#' now. Once the driver has refused this build's code for a GPU, that GPU no longer counts as
#' usable.
#'
#' After a fatal CUDA error, in this package or another, the GPU and its arrays are lost until R is
#' restarted. `gpu_available()` is then `FALSE`, and `backend = "auto"` uses the CPU.
#'
#' @return `gpu_available()` returns `TRUE` or `FALSE`.
#'
#'   `gpu_devices()` returns a data frame with one row for each GPU, and no rows if there is none:
#'   * `index`: its number, from 1.
#'   * `mask`: the value that names it in the `device` argument of [kmeans_cuda()].
#'   * `name`: its product name.
#'   * `capability`: its compute capability, such as `"9.0"`.
#'   * `multiprocessors`: its number of streaming multiprocessors.
#'   * `memory`: its total memory, in bytes.
#'   * `shared_memory`: the most shared memory that a block of threads can have, in bytes.
#'   * `usable`: whether this build of the package has code for it, and the driver has not refused
#'     that code or prohibited the GPU's use.
#'   * `clock_rate`, `memory_clock_rate`: the peak rates of its cores and its memory, in hertz.
#'   * `memory_bus_width`: in bits.
#'   * `double_slowdown`: how many times slower its double precision is than its single precision.
#'   * `warp_size`: the number of threads in a warp.
#'   * `registers`: the number of 32-bit registers in each multiprocessor.
#'   * `shared_memory_per_multiprocessor`: in bytes.
#'   * `ecc`: whether its memory corrects errors.
#'   * `compute_mode`: `"default"` if processes can share it, `"exclusive_process"` if only one can
#'     use it at a time, or `"prohibited"`.
#'   * `watchdog`: whether the driver ends a kernel that runs for more than a few seconds, as it
#'     does on a GPU that drives a display.
#' @examples
#' gpu_available()
#' gpu_devices()
#' @export
gpu_available <- function() {
  first_usable_gpu(discover_gpus()) > 0L
}

#' @rdname gpu_available
#' @export
gpu_devices <- function() {
  device_table(discover_gpus())
}

#' Multiply a vector by a number on the GPU
#'
#' The smallest test of an installation: copies `x` to the first usable GPU, multiplies it there and
#' copies it back. Without a usable GPU the product is computed on the CPU, so that the call works
#' everywhere. So a right answer shows that the GPU works only if [gpu_available()] is `TRUE`.
#'
#' @param x A numeric or logical vector.
#' @param scalar One number.
#' @return `x * scalar`, as a double vector without attributes.
#' @examples
#' multiply_with_scalar(c(1, 2, 3), 2.5)
#' @export
multiply_with_scalar <- function(x, scalar) {
  x <- as_doubles(x, "x")
  scalar <- as_doubles(scalar, "scalar")
  if (length(scalar) != 1L) {
    abort_value("scalar", "one number", scalar)
  }
  gpu <- first_usable_gpu(discover_gpus())
  if (gpu == 0L || length(x) == 0L) {
    return(x * scalar)
  }
  multiply_on_gpu(gpu, x, scalar)
}

multiply_on_gpu <- function(gpu, x, scalar) {
  product <- .Call(C_gpu_multiply, gpu, x, scalar)
  if (failed(product)) {
    abort_failure(product)
  }
  product
}

# The state of CUDA and the list of GPUs, which other functions take as `discovery`. It is never
# cached, since a forked child must not see its parent's answer.
discover_gpus <- function() {
  .Call(C_gpu_discover)
}

device_field <- function(discovery, name, type) {
  vapply(discovery$devices, `[[`, type, name)
}

# The indices of the usable GPUs, with the one chosen by gpu_select() first.
usable_gpus <- function(discovery) {
  usable <- which(vapply(discovery$devices, is_usable, NA))
  c(usable[usable %in% the$gpu], usable[!usable %in% the$gpu])
}

is_usable <- function(device) {
  device$has_code && is.null(device$rejection) && !identical(device$compute_mode, "prohibited")
}

# 0 if there is none.
first_usable_gpu <- function(discovery) {
  c(usable_gpus(discovery), 0L)[1L]
}

device_table <- function(discovery) {
  index <- seq_along(discovery$devices)
  data.frame(
    index = index,
    mask = 2^(index - 1),
    name = device_field(discovery, "name", ""),
    capability = paste(
      device_field(discovery, "major", 0L), device_field(discovery, "minor", 0L),
      sep = "."
    ),
    multiprocessors = device_field(discovery, "multiprocessors", 0L),
    memory = device_field(discovery, "memory", 0),
    shared_memory = device_field(discovery, "shared_memory", 0),
    usable = vapply(discovery$devices, is_usable, NA),
    clock_rate = device_field(discovery, "clock_rate", 0),
    memory_clock_rate = device_field(discovery, "memory_clock_rate", 0),
    memory_bus_width = device_field(discovery, "memory_bus_width", 0L),
    double_slowdown = device_field(discovery, "double_slowdown", 0L),
    warp_size = device_field(discovery, "warp_size", 0L),
    registers = device_field(discovery, "registers", 0L),
    shared_memory_per_multiprocessor =
      device_field(discovery, "shared_memory_per_multiprocessor", 0),
    ecc = device_field(discovery, "ecc", NA),
    compute_mode = device_field(discovery, "compute_mode", ""),
    watchdog = device_field(discovery, "watchdog", NA)
  )
}
