# Exchanges memory with other CUDA code, without a copy.

#' Exchange memory with other CUDA code
#'
#' `gpu_pointer()` gives the address of an array's first cell, for a kernel of your own;
#' [gpu_layout()] has the strides. `gpu_from_pointer()` makes an array of memory that other code
#' allocated, and never frees it.
#'
#' Once memory is shared in either way, each operation on it waits for the whole GPU before it
#' starts and before it returns, so other code may use any stream of the GPU's primary context. For
#' an array in the host's memory, the pointer is the host's.
#'
#' @section The C interface:
#' With `LinkingTo: cudakmeans`, native code can include `cudakmeans.h` and run k-means and the
#' search for neighbours on its own buffers, on the host or the GPU. That header is the reference:
#' `system.file("include", "cudakmeans.h", package = "cudakmeans")`.
#'
#' @param x A [gpu_array].
#' @param pointer An external pointer, or an address as a number. It must point into a GPU's memory
#'   or into a `gpu_array`, and all cells must lie inside that allocation.
#' @param dim The extents.
#' @param strides The distance between neighbours in each dimension, in cells. `NULL` stands for R's
#'   order; a matrix stored by row has `c(ncol, 1)`.
#' @param type The type of the cells, as in [gpu_array()].
#' @param owner Any R object that must live as long as the array and its views.
#' @return `gpu_pointer()` returns an external pointer, which keeps the array's memory alive until
#'   [gpu_shutdown()]. `gpu_from_pointer()` returns a `gpu_array`.
#' @examples
#' x <- gpu_array(as.double(1:6))
#' gpu_from_pointer(gpu_pointer(x), c(2, 3), strides = c(3, 1))
#' @export
gpu_pointer <- function(x) {
  .Call(C_array_pointer, check_gpu_array(x, "x"))
}

#' @rdname gpu_pointer
#' @export
gpu_from_pointer <- function(pointer, dim, strides = NULL, type = "double", owner = NULL) {
  if (typeof(pointer) != "externalptr") {
    pointer <- check_whole(pointer, "pointer", 1, 2^53, "an external pointer or an address")
  }
  dim <- check_dim(dim, "dim")
  if (!is.null(strides) && (length(strides) != length(dim) || !are_whole(strides, -2^48, 2^48))) {
    abort_value("strides", "NULL or a whole number for each dimension", strides)
  }
  .Call(C_array_borrow, pointer, dim, as.double(strides), check_cell_type(type), owner)
}
