# The package's help page, its state, and what happens when it is loaded and unloaded.

#' cudakmeans: exact k-means on the GPU and the CPU
#'
#' [kmeans_cuda()] clusters the rows of a matrix or a data frame, on an NVIDIA GPU where there is
#' one and on the CPU elsewhere. Both give the same result, to the last bit. [gpu_diagnose()] says
#' whether a GPU is usable, and what to do if not.
#'
#' @section Options:
#' * `cudakmeans.backend`: `"auto"`, `"cuda"` or `"cpu"`. Used by calls that do not give `backend`.
#' * `cudakmeans.threads`: the most threads that a call may use. Used by calls that do not give
#'   `threads`.
#'
#' Neither changes a result, apart from its `backend` field.
#'
#' @section Conditions:
#' Errors have the class `cudakmeans_error`, and one of these:
#'
#' | Class | Cause |
#' |---|---|
#' | `cudakmeans_error_argument` | An argument, or a value in the data |
#' | `cudakmeans_error_no_device` | A GPU was asked for and is not usable |
#' | `cudakmeans_error_memory` | Too little memory on the host or the GPU |
#' | `cudakmeans_error_copy` | A transfer to or from the GPU failed |
#' | `cudakmeans_error_runtime` | CUDA reported another failure |
#' | `cudakmeans_error_unsupported` | This version or this card cannot do what was asked |
#' | `cudakmeans_error_missing_function` | A library or one of its functions was not found |
#' | `cudakmeans_error_worker` | The workers have all died, or cannot run the package |
#'
#' An error about a cell of the data has the fields `row` and `column`, and one about a whole row
#' has `row`. The warning that `iter.max` was reached has the class
#' `cudakmeans_warning_convergence`, and the one that a worker died `cudakmeans_warning_worker`.
#'
#' @section Forked processes:
#' Threads and CUDA do not survive a fork. Inside [parallel::mclapply()] a call uses one thread, and
#' if the parent has started CUDA it runs on the CPU; asking for the GPU there is an error.
#'
#' @examples
#' old <- options(cudakmeans.backend = "cpu", cudakmeans.threads = 1)
#' kmeans_cuda(faithful, 2, seed = 1)$size
#' options(old)
#'
#' tryCatch(
#'   kmeans_cuda(airquality, 3),
#'   cudakmeans_error_argument = function(e) c(row = e$row, column = e$column)
#' )
#' @useDynLib cudakmeans, .registration = TRUE, .fixes = "C_"
"_PACKAGE"

# `limits` holds the native code's largest sizes, `profile` the cost of the latest fit, and `gpu`
# the choice made with gpu_select().
the <- new.env(parent = emptyenv())

.onLoad <- function(libname, pkgname) {
  the$limits <- .Call(C_limits)
}

.onUnload <- function(libpath) {
  collect_garbage(TRUE)
  # The library must stay while R has arrays to finalise.
  if (!.Call(C_gpu_stop)) {
    library.dynam.unload("cudakmeans", libpath)
  }
}
