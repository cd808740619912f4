# The class of arrays, and the methods for functions that only S4 can extend.

# `labels` holds the dimnames: it is empty, or has a character vector or NULL for each dimension.
# `handle` leads to the memory (src/r/array/handles.c), and to the native code's own record of
# `shape` and `type`. An array of one dimension stands for a plain vector.
#' @importFrom methods coerce new setClass setMethod show
#' @exportClass gpu_array
#' @exportMethod show %*% crossprod tcrossprod rowSums colSums rowMeans colMeans drop coerce
setClass("gpu_array",
  slots = c(handle = "raw", shape = "numeric", type = "character", labels = "list")
)

# Called from src/r, which copies this object to make each new array.
array_prototype <- function(type) {
  new("gpu_array", type = type)
}

setMethod("show", "gpu_array", function(object) print.gpu_array(object))
setMethod("drop", "gpu_array", function(x) drop_extents(x))

# as() drops the shape and the names, as it does for R's own arrays. But ifelse() converts its test
# with as(), and gives its result the shape and the names that come back.
methods::setAs("gpu_array", "logical", function(from) {
  values <- to_base(labelled(as_type(from, "logical"), from@labels))
  if (is_frame_of(sys.parent(2L), ifelse)) values else as.vector(values)
})

local({
  pairs <- list(c("gpu_array", "gpu_array"), c("gpu_array", "ANY"), c("ANY", "gpu_array"))
  where <- topenv()
  method <- function(name, signature, definition) {
    environment(definition) <- where
    setMethod(name, signature, definition, where = where)
  }
  for (pair in pairs) {
    method("%*%", pair, function(x, y) matrix_product(x, y))
    method("crossprod", pair, function(x, y = NULL, ...) cross_product(x, y))
    method("tcrossprod", pair, function(x, y = NULL, ...) outer_product(x, y))
  }
})

# nolint start: object_name_linter.
setMethod("rowSums", "gpu_array", function(x, na.rm = FALSE, dims = 1, ...) {
  reduce_margin(x, "sum", TRUE, na.rm, dims)
})
setMethod("colSums", "gpu_array", function(x, na.rm = FALSE, dims = 1, ...) {
  reduce_margin(x, "sum", FALSE, na.rm, dims)
})
setMethod("rowMeans", "gpu_array", function(x, na.rm = FALSE, dims = 1, ...) {
  reduce_margin(x, "mean", TRUE, na.rm, dims)
})
setMethod("colMeans", "gpu_array", function(x, na.rm = FALSE, dims = 1, ...) {
  reduce_margin(x, "mean", FALSE, na.rm, dims)
})
# nolint end
