# Makes arrays, and brings their values back.

#' Arrays that stay on the GPU
#'
#' A `gpu_array` is a vector, matrix or array of up to 8 dimensions in a GPU's memory, and behaves
#' like an ordinary R array. Without a GPU it is kept in main memory and works the same, so that a
#' script runs anywhere.
#'
#' `gpu_array()` copies values to the GPU, `gpu_zeros()` makes an array of zeros, and `gpu_copy()`
#' duplicates an array. `as_gpu_array()` converts its argument only if that is necessary.
#' `gpu_layout()` says how and where an array is stored.
#'
#' See [gpu_array-methods] for subscripts and arithmetic, [gpu_reduce()] for sums, [gpu_gemm()] for
#' matrix products, [gpu_update()] for changes in place and [gpu_array-generics] for R's other
#' functions. `as.array()`, `as.matrix()`, `as.vector()`, `as.double()`, `as.integer()` and
#' `as.logical()` bring the values back to R. Values in single or half precision come back as
#' doubles.
#'
#' An array can be saved with [saveRDS()], cached by knitr or sent to another process. That needs
#' version 3 of R's serialisation, the default. A view (see [gpu_array-methods]) is saved with only
#' its own values, and no longer shares memory when it is read back. A restored array goes to the
#' active GPU when it is first used. Arrays keep their values if the package is unloaded.
#'
#' @section Overflow:
#' Half precision ends at 65504, single precision at 3.4e38 and integers at 2147483647. A finite
#' value beyond that is stored as `Inf` or `-Inf`, or as `NA` in an integer, with a warning of class
#' `cudakmeans_warning_overflow`. To cure it, convert the operands first, as in
#' `colSums(gpu_array(x, "single")^2)`.
#'
#' In main memory the warning comes at once. On a GPU it does so for conversions, matrix products,
#' cumulative functions, and reductions in half precision, which therefore wait for their result.
#' Other operations do not wait. Their warning comes the next time that R waits for that GPU, such
#' as when values are printed or copied to R, or in [gpu_synchronize()].
#'
#' As in base R, there is no warning for `1 / 0`, for a result that is too large even for a double,
#' or for a tiny value that is rounded to zero.
#'
#' @param x A numeric or logical vector, matrix or array, a data frame of such columns, or a
#'   `gpu_array`.
#' @param type `"double"`, `"single"`, `"half"`, `"integer"` or `"logical"`. The first three are the
#'   *floating* types, of 8, 4 and 2 bytes. Every type can hold `NA`. `NULL` keeps the type of `x`.
#' @param gpu The index of a GPU, or 0 for main memory. With `NULL`, a `gpu_array` is copied to
#'   where it already is, and anything else goes to [gpu_active()].
#' @param dim The length of each dimension. One number makes a vector.
#' @param strict If `TRUE`, nothing is converted: it is an error if `x` is not already a `gpu_array`
#'   of this type.
#' @return A `gpu_array`. `gpu_array()` and `gpu_copy()` always return new, contiguous memory.
#'   `as_gpu_array()` returns `x` itself if that is a `gpu_array` of the type asked for.
#'
#'   `gpu_layout()` returns a list:
#'   * `type`, `dim`, `gpu`: as the arguments of those names.
#'   * `strides`: for each dimension, how many elements apart in memory two neighbours are.
#'   * `contiguous`: whether the elements are stored without gaps and by column, as R stores them.
#'   * `view`: whether it is a transpose, permutation or slice of other memory.
#' @examples
#' x <- gpu_array(iris[1:4], "single")
#' x
#' gpu_layout(t(x))
#' as.vector(colMeans(x))
#' @aliases gpu_array-class show,gpu_array-method
#' @export
gpu_array <- function(x, type = NULL, gpu = NULL) {
  type <- if (!is.null(type)) check_cell_type(type)
  if (is_gpu_array(x)) {
    if (is.null(gpu) || check_place(gpu) == place_of(x)) {
      return(labelled(convert(x, c(type, x@type)[1L]), x@labels))
    }
    return(gpu_array(moved(x, check_place(gpu)), type))
  }
  x <- as_base(x, "x")
  in_place(gpu, function(place) upload(x, type, place))
}

#' @rdname gpu_array
#' @export
gpu_zeros <- function(dim, type = "double", gpu = NULL) {
  dim <- check_dim(dim, "dim")
  type <- check_cell_type(type)
  in_place(gpu, function(place) .Call(C_array_new, NULL, dim, type, place))
}

#' @rdname gpu_array
#' @export
as_gpu_array <- function(x, type = NULL, strict = FALSE) {
  type <- if (!is.null(type)) check_cell_type(type)
  check_flag(strict, "strict")
  if (is_gpu_array(x) && (is.null(type) || x@type == type)) {
    return(x)
  }
  if (strict) {
    check_gpu_array(x, "x")
    abort_argument("`x` has the type ", quoted(x@type), ", not ", quoted(type), ".")
  }
  gpu_array(x, type)
}

#' @rdname gpu_array
#' @export
gpu_copy <- function(x) {
  gpu_array(check_gpu_array(x, "x"))
}

#' @rdname gpu_array
#' @export
gpu_layout <- function(x) {
  .Call(C_array_layout, check_gpu_array(x, "x"))
}

is_gpu_array <- function(x) {
  isS4(x) && inherits(x, "gpu_array")
}

check_gpu_array <- function(x, arg) {
  if (!is_gpu_array(x)) {
    abort_value(arg, "a `gpu_array`", x)
  }
  x
}

are_whole <- function(x, least, most) {
  is.numeric(x) && !is.object(x) && !anyNA(x) && all(x == trunc(x) & x >= least & x <= most)
}

check_dim <- function(dim, arg) {
  most <- if (length(dim) > 1L) .Machine$integer.max else 2^48
  if (length(dim) == 0L || !are_whole(dim, 0, most)) {
    abort_value(arg, "whole numbers from 0 to 2147483647", dim)
  }
  as.double(dim)
}

# An array's place is the index of the GPU that holds it, or 0 for the host's memory.
place_of <- function(x) {
  .Call(C_array_layout, x)$gpu
}

# Called from src/r when the operands of one operation lie in two places.
abort_places <- function(places) {
  where <- ifelse(places == 0, "in the host's memory", paste("on GPU", places))
  abort_argument(
    "One array is ", where[1L], ", and another ", where[2L], ". Move one with ",
    "`gpu_array(x, gpu = )`."
  )
}

# Converts an argument to a plain R vector, matrix or array of doubles, integers or logicals.
as_base <- function(x, arg) {
  if (is.data.frame(x)) {
    source <- as_source(x, arg)
    plain <- !any(vapply(x, inherits, NA, "integer64")) && source$rows > 0
    cells <- if (plain) unlist(unname(source$parts[[1L]]$blocks)) else source_rows(source)
    labels <- list(source$row_names, source$names)
    return(matrix(cells, source$rows, source$columns, dimnames = labels))
  }
  if (!holds_numbers(x)) {
    abort_value(arg, "a numeric or logical vector, matrix or array", x)
  }
  stored <- x
  x <- own_values(x, paste0("`", arg, "`"))
  if (isS4(x)) { # from here on, only a gpu_array is S4
    x <- structure(as.vector(unclass(x)), dim = dim(x), dimnames = dimnames(x), names = names(x))
  }
  # own_values() makes doubles of an S4 object with methods. One that means what it stores keeps
  # its type.
  if (isS4(stored) && identical(as.vector(x), as.vector(unclass(stored), "double"))) {
    storage.mode(x) <- typeof(stored)
  }
  if (inherits(x, "integer64")) {
    cells <- as_doubles(x, arg)
    x <- replace(unclass(x), seq_along(cells), cells)
  }
  x
}

shape_of <- function(x) {
  if (isS4(x)) x@shape else as.double(if (is.null(dim(x))) length(x) else dim(x))
}

labels_of <- function(x) {
  if (isS4(x)) x@labels else if (is.null(dim(x))) list(names(x)) else as.list(dimnames(x))
}

type_of <- function(x) {
  if (isS4(x)) x@type else typeof(x)
}

# Sets the names or dimnames of an array from a list with an entry for each dimension.
labelled <- function(x, labels) {
  if (all(lengths(labels) == 0L) && is.null(names(labels))) {
    labels <- list()
  } else {
    labels[lengths(labels) == 0L] <- list(NULL)
  }
  attr(x, "labels") <- labels
  x
}

upload <- function(x, type, gpu) {
  labelled(.Call(C_array_new, x, shape_of(x), c(type, typeof(x))[1L], gpu), labels_of(x))
}

# A copy of `x` on another GPU, or on the host for 0. An array that is stored by row in the host's
# memory is copied in that order, which avoids a transposed copy on the host.
moved <- function(x, gpu) {
  layout <- gpu_layout(x)
  if (layout$gpu != 0L) {
    upload(to_base(x), x@type, gpu)
  } else if (!layout$contiguous && gpu_layout(aperm(x))$contiguous) {
    aperm(moved(aperm(x), gpu))
  } else {
    dense <- if (layout$contiguous) x else convert(x, x@type)
    labelled(.Call(C_array_new, dense, layout$dim, layout$type, gpu), x@labels)
  }
}

# A contiguous copy without labels.
convert <- function(x, type) {
  .Call(C_array_map, "copy", x, 0, type)
}

as_type <- function(x, type) {
  if (x@type == type) x else convert(x, type)
}

# The vector, matrix or array that `x` stands for. Anything else is returned as it is.
to_base <- function(x) {
  if (!is_gpu_array(x)) {
    return(x)
  }
  values <- .Call(C_array_values, x)
  if (length(x@shape) == 1L) {
    names(values) <- names(x)
  } else {
    dim(values) <- x@shape
    dimnames(values) <- dimnames(x)
  }
  values
}

#' @export
as.array.gpu_array <- function(x, ...) {
  as.array(to_base(x))
}

#' @export
as.matrix.gpu_array <- function(x, ...) {
  as.matrix(to_base(x))
}

#' @export
as.data.frame.gpu_array <- function(x, ..., nm = deparse1(substitute(x))) {
  values <- to_base(x)
  if (is.array(values)) as.data.frame(values, ...) else as.data.frame(values, ..., nm = nm)
}

#' @export
as.vector.gpu_array <- function(x, mode = "any") {
  as.vector(if (mode == "list") to_base(x) else .Call(C_array_values, x), mode)
}

#' @export
as.double.gpu_array <- function(x, ...) {
  as.double(.Call(C_array_values, x))
}

#' @export
as.integer.gpu_array <- function(x, ...) {
  as.integer(.Call(C_array_values, x))
}

#' @export
as.logical.gpu_array <- function(x, ...) {
  as.logical(.Call(C_array_values, x))
}

#' @method all.equal gpu_array
#' @export
all.equal.gpu_array <- function(target, current, ...) {
  all.equal(to_base(target), to_base(current), ...)
}

#' @export
print.gpu_array <- function(x, ...) {
  shape <- x@shape
  most <- if (length(shape) == 1L) 20 else c(10, 6, 2, rep(1, 5))[seq_along(shape)]
  shown <- pmin(shape, most)
  gpu <- place_of(x)
  cat(
    "<gpu_array: ", paste(whole(shape), collapse = " x "), ", ", x@type, ", ",
    if (gpu == 0L) "in host memory" else paste("on GPU", gpu),
    if (any(shown < shape)) paste0("; the first ", paste(whole(shown), collapse = " x ")), ">\n",
    sep = ""
  )
  print(to_base(select_cells(x, lapply(shown, seq_len))), ...)
  invisible(x)
}

# The version of the stored form that the native code writes.
stored_format <- 1L

# Called from src/r on the first use of an array that was unserialised. Returns the array, or a
# condition.
restore_array <- function(form) {
  tryCatch(read_stored_form(form), cudakmeans_error = identity)
}

read_stored_form <- function(form) {
  if (!is.list(form) || !identical(form$format, stored_format)) {
    abort(
      "unsupported",
      "This `gpu_array` was stored in format ", describe(if (is.list(form)) form$format),
      ", and this version of cudakmeans reads format ", stored_format, ". Update the package."
    )
  }
  if (!is.raw(form$cells)) {
    abort(
      "no_device",
      "This `gpu_array` was stored after `gpu_shutdown()` had freed its values, or after its ",
      "GPU was lost."
    )
  }
  shape <- check_dim(form$dim, "dim")
  if (!identical(form$endian, .Platform$endian) && length(form$cells) > 0L) {
    bytes <- matrix(form$cells, ncol = prod(shape))
    form$cells <- bytes[rev(seq_len(nrow(bytes))), ]
  }
  type <- check_cell_type(form$type)
  in_active_place(function(place) .Call(C_array_new, form$cells, shape, type, place))
}
