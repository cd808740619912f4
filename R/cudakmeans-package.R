# The package's help page, its state, and what happens when it is loaded and unloaded.

#' cudakmeans: exact k-means on the GPU and the CPU
#'
#' [kmeans_cuda()] clusters the rows of a matrix or a data frame, on an NVIDIA GPU where there is
#' one and on the CPU elsewhere. Both give the same result, to the last bit. [neighbors_cuda()]
#' finds exact nearest neighbours, and a [gpu_array] keeps data on the GPU between calls.
#' [gpu_diagnose()] says whether a GPU is usable, and what to do if not.
#'
#' The package's messages follow CUDA in calling the CPU and its main memory the *host*. A *cell* is
#' one element of a matrix or an array.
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
#' | `cudakmeans_error_io` | A streamed table could not be read, or a file could not be written |
#' | `cudakmeans_error_copy` | A transfer to or from the GPU failed |
#' | `cudakmeans_error_runtime` | CUDA reported another failure |
#' | `cudakmeans_error_unsupported` | This version or this GPU cannot do what was asked |
#' | `cudakmeans_error_missing_function` | A library or one of its functions was not found |
#' | `cudakmeans_error_worker` | The workers have all died, or cannot run the package |
#'
#' An error about one value in the data has the fields `row` and `column`, and one about a whole row
#' has `row`. An error that a GPU caused has its index in `gpu` and, if the GPU refused an
#' allocation, the size of that in `bytes`.
#'
#' Warnings have the class `cudakmeans_warning`, and one of these:
#'
#' | Class | Cause |
#' |---|---|
#' | `cudakmeans_warning_convergence` | A fit reached `iter.max` before it met `tolerance` |
#' | `cudakmeans_warning_few_rows` | Groups in [kmeans_by()] have too few distinct rows |
#' | `cudakmeans_warning_argument` | A call is valid, but looks like one for another function |
#' | `cudakmeans_warning_scaling` | New rows look unscaled beside scaled ones, or the reverse |
#' | `cudakmeans_warning_worker` | A worker died |
#' | `cudakmeans_warning_overflow` | A value is too large for the `type` of its array |
#' | `cudakmeans_warning_recycling` | A vector does not recycle evenly over an array |
#'
#' @section When a GPU fails:
#' Another process may have filled a GPU or have it to itself, the driver may refuse this build's
#' code, and a GPU may fail in the middle of a call. With `backend = "auto"`, a fit, a prediction or
#' a search then starts again on the next GPU that is expected to be faster than the CPU, and last
#' of all on the CPU. It uses the same seed and gives the same result. A worker does likewise with
#' its share of the rows. The next call tries the GPU again, if it is still usable.
#'
#' A new [gpu_array] for which no `gpu` is given goes to the next GPU or to main memory in the same
#' way. Later arrays follow it, so that they can be combined: see [gpu_active()]. It is still an
#' error if this process's own arrays need more than the GPU has, or more than the limit of
#' [gpu_pool()]. Operations on existing arrays stay where those arrays are.
#'
#' The first time that this happens in an R process, a message of class
#' `cudakmeans_message_fallback` gives the GPU's error. With `backend = "cuda"`, a `device` or a
#' `gpu`, that error is raised instead.
#'
#' @section Forked processes:
#' Threads and CUDA do not survive a fork, such as [parallel::mclapply()] makes. So in a forked
#' process a call uses one thread. If the parent process has already used the GPU, the call runs on
#' the CPU, and asking for the GPU is an error.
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

# The package's state in this process:
# * `limits`: the most rows, columns and clusters that the native code supports.
# * `profile`: the timings and counts of the latest fit or search.
# * `fit_settings`: the checked arguments of the latest fit (R/kmeans-settings.R).
# * `checkpoint`: the centres of the latest unfinished fit.
# * `gpu`: the choice made with gpu_select().
# * `fallback_place`: where new arrays go since a GPU failed to take one.
# * `fallback_reported_by`: the ID of the process that has reported a GPU's failure.
# * `console_process`: the ID of the process that may show a progress bar.
# * `worker_sessions`: how many jobs this process has run on workers.
# * `shards`, `pieces`: what this process holds as a worker (R/run-worker-side.R).
the <- new.env(parent = emptyenv())

.onLoad <- function(libname, pkgname) {
  the$limits <- .Call(C_limits)
}

# The library stays loaded, since R calls it to save, read and free arrays. Once it is unloaded, R
# cannot do any of that, and does not load it again.
.onUnload <- function(libpath) {
  collect_garbage(TRUE)
  .Call(C_pool_unload)
}
