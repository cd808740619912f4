# Exchanges memory with other CUDA code, without a copy.

#' Exchange memory with other CUDA code
#'
#' `gpu_pointer()` gives the address of an array's first element, to pass to a CUDA kernel of your
#' own. [gpu_layout()] gives the strides, which say where the other elements are.
#' `gpu_from_pointer()` does the reverse: it wraps memory that other code allocated as a
#' [gpu_array], without a copy. The package never frees that memory.
#'
#' Once an array's memory has been shared in either direction, each operation on the array waits for
#' all work on the GPU, both before it starts and before it returns. So the other code may use any
#' CUDA stream of the GPU's primary context. For an array in main memory, the pointer is an ordinary
#' host pointer.
#'
#' @section The C interface:
#' With `LinkingTo: cudakmeans`, native code can include `cudakmeans.h` and run k-means and the
#' search for neighbours on its own buffers, on the host or the GPU. That header is the reference:
#' `system.file("include", "cudakmeans.h", package = "cudakmeans")`.
#'
#' @param x A [gpu_array].
#' @param pointer An external pointer, or an address as a number. It must point into a GPU's memory
#'   or into a `gpu_array`, and all elements must lie inside that allocation.
#' @param dim The length of each dimension.
#' @param strides For each dimension, how many elements apart in memory two neighbours are. `NULL`
#'   stands for storage by column, as in R. A matrix stored by row has `c(ncol, 1)`.
#' @param type The type of the elements, as in [gpu_array()].
#' @param owner Any R object, which is kept alive as long as the array and its views are. Pass the
#'   object whose finaliser frees the memory.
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
