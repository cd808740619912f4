# Arithmetic, comparisons and maths on arrays, cell by cell.

#' Subscripts, arithmetic and shapes of a `gpu_array`
#'
#' These work on a [gpu_array] as on R's own arrays, `NA` included, and return a `gpu_array`:
#' * `[` and `[<-`, with positive, negative, logical, name and matrix subscripts and `drop`;
#' * the groups `Arith`, `Compare`, `Logic` and `Math`, `is.na()`, `is.nan()`, `is.finite()`,
#'   `is.infinite()` and `scale()`;
#' * `dim<-`, `dimnames<-`, `names<-`, `t()`, `aperm()`, `drop()`, `rev()`, `c()`, `cbind()` and
#'   `rbind()`.
#'
#' `[[` returns one element as an ordinary R value. `print()` shows only the first few rows and
#' columns, and copies only those from the GPU. For R's other functions, see [gpu_array-generics].
#'
#' A subscript may itself be a `gpu_array`, as in `x[x > 0]`, and is then resolved on the GPU. It is
#' copied to R only to pick the names, if `x` has any. As in base R, a position beyond the end gives
#' `NA` in `x[i]`, and is an error in `x[i, j]` and in `x[[i]]`.
#'
#' @section Views:
#' `t()`, `aperm()`, `rev()`, `head()`, `tail()` and evenly spaced subscripts, such as `x[10:1, ]`
#' or `x[-1]`, copy nothing. They return a *view*: an array that shares the memory of `x`. As always
#' in R, assigning to one variable never changes another, so `x[i] <- value` copies `x` first. To
#' avoid that copy, use [gpu_set()] or [gpu_update()], which write in place.
#'
#' @section Operands:
#' Vectors recycle, as in base R. Matrices and arrays also *broadcast*: a dimension of length 1 is
#' repeated to match the other operand, and missing trailing dimensions count as having length 1. So
#' a matrix of one row can be added to every row of another. Either operand may be an ordinary R
#' vector or array.
#'
#' The result has the widest type among the operands, in the order logical, integer, half, single,
#' double. The exception is that ordinary R doubles do not widen a single or half array: they are
#' rounded to single precision, and the result keeps the array's type.
#'
#' @section Differences from base R:
#' * `sqrt(-1)` gives `NaN` without a warning. On a GPU the warning of an overflow may come later
#'   than the operation: see [gpu_array].
#' * Assignment beyond the end is an error: an array does not grow.
#' * An assigned matrix or array is broadcast where it can be, so `x[1:2, ] <- t(1:3)` sets both
#'   rows to `1:3`. A value that does not recycle evenly is an error.
#' * A condition needs an R value: write `if (x[[1]] > 0)` or `if (any(x > 0))`.
#' * `c()`, `sum()`, `max()` and similar functions work only if their first argument is a
#'   `gpu_array`.
#' * An array of one dimension is a plain vector. An empty one has no names.
#' * On a GPU, mathematical functions such as `exp()` may differ from R's in their last bits.
#' * The cumulative functions, the gamma functions, `cospi()`, `sinpi()`, `tanpi()`, `signif()` and
#'   `round()` with `digits` are computed by R, so the values are copied there and back.
#'
#' @examples
#' x <- gpu_array(matrix(1:6, 2, dimnames = list(c("a", "b"), NULL)))
#' x["b", 3:1]
#' x / t(colSums(x))
#' x[x > 4] <- 0L
#' x
#' @name gpu_array-methods
#' @aliases drop,gpu_array-method
NULL

as_operand <- function(x, arg) {
  if (is_gpu_array(x)) x else as_base(x, arg)
}

#' @export
Ops.gpu_array <- function(e1, e2) {
  op <- .Generic # nolint: object_usage_linter.
  if (missing(e2)) {
    if (op == "!") combine("==", e1, 0L) else combine("*", e1, if (op == "-") -1L else 1L)
  } else if (.Call(C_array_alike, e1, e2)) {
    .Call(C_array_map, op, e1, e2, result_types[[e1@type]][[op]])
  } else {
    combine(op, as_operand(e1, "e1"), as_operand(e2, "e2"))
  }
}

# Applies the operator `op` to each pair of cells. Writes to `out`, or else to a new array.
combine <- function(op, a, b, out = NULL) {
  type <- common_type(list(a, b))
  shape_a <- shape_of(a)
  shape_b <- shape_of(b)
  shape <- if (length(shape_a) == 1L || length(shape_b) == 1L) recycled_shape(shape_a, shape_b)
  result <- .Call(
    C_array_map, op, fit_operand(a, b, shape, type), fit_operand(b, a, shape, type),
    if (is.null(out)) result_type(op, type) else out
  )
  for (x in list(a, b)) {
    if (any(lengths(labels_of(x)) > 0L) && identical(shape_of(x), result@shape)) {
      return(labelled(result, labels_of(x)))
    }
  }
  result
}

# The shape of the result where at least one operand is a vector, by R's rules for recycling.
recycled_shape <- function(a, b) {
  cells <- c(prod(a), prod(b))
  shape <- if (length(a) > 1L) a else if (length(b) > 1L) b else max(cells)
  if (min(cells) == 0) {
    return(if (prod(shape) == 0) shape else 0)
  }
  if (prod(shape) == 1) {
    return(if (max(cells) == 1) shape else max(cells))
  }
  if (max(cells) > prod(shape)) {
    abort_argument(
      "A vector of ", counted(max(cells), "cell"), " is longer than the array of ",
      whole(prod(shape)), " that it is combined with."
    )
  }
  check_recycling(min(cells), max(cells))
  shape
}

check_recycling <- function(cells, wanted) {
  if (cells > 0 && wanted %% cells != 0) {
    warn("recycling", whole(cells), " cells do not recycle evenly to ", whole(wanted), ".")
  }
}

# Prepares the operand `x` for native code. A single R number stays a number. Anything else becomes
# an array in the same place as `other`, which broadcasts to `shape` unless that is NULL.
fit_operand <- function(x, other, shape, type) {
  if (!isS4(x)) {
    narrow <- type == "single" || type == "half"
    if (length(x) == 1L && is.null(dim(x))) {
      return(if (narrow && is.finite(x)) nearest_single(x) else x)
    }
    x <- upload(x, if (narrow) "single", place_of(other))
  }
  if (is.null(shape) || identical(x@shape, shape)) x else spread_vector(x, shape)
}

# A number that is too large for a single stays as it is, so that only a result can overflow.
nearest_single <- function(x) {
  single <- readBin(writeBin(as.double(x), raw(), 4L), 0, size = 4L)
  if (is.finite(single)) single else x
}

# Makes `x` recycle to `shape`. If its length is that of the leading dimensions, broadcasting does
# this without a copy.
spread_vector <- function(x, shape) {
  leading <- match(length(x), cumprod(c(1, shape))) - 1L
  if (is.na(leading) || prod(shape) == 0) {
    return(recycled(x, shape))
  }
  reshaped(x, replace(shape, seq_along(shape) > leading, 1))
}

map_cells <- function(op, x, type) {
  result <- .Call(C_array_map, op, x, 0, type)
  if (length(x@labels) == 0L) result else labelled(result, x@labels)
}

host_maths <- c(
  "cumsum", "cumprod", "cummax", "cummin", "gamma", "lgamma", "digamma", "trigamma", "cospi",
  "sinpi", "tanpi", "signif"
)

#' @export
Math.gpu_array <- function(x, ...) {
  op <- .Generic # nolint: object_usage_linter.
  type <- result_type(if (op == "abs" || op == "round") "+" else "/", x@type)
  if (...length() > 0L || any(op == host_maths)) {
    values <- get(op, baseenv())(to_base(x), ...)
    return(upload(values, if (is_floating(x@type)) type, place_of(x)))
  }
  map_cells(op, x, type)
}

# Whatever their names, R gives a method the array first and then the base.
#' @export
log.gpu_array <- function(...) { # nolint: object_name_linter.
  if (...length() > 1L) log_to_base(..1, ..2) else map_cells("log", ..1, result_type("/", ..1@type))
}

# As in base R, the logarithms of powers of 10 and of 2 are exact.
log_to_base <- function(x, base) {
  base <- as_operand(base, "base")
  common <- if (!isS4(base) && length(base) == 1L) match(base, c(10, 2)) else NA
  if (is.na(common)) log(x) / log(base) else if (common == 1L) log10(x) else log2(x)
}

#' @export
is.na.gpu_array <- function(x) {
  map_cells("is.na", x, "logical")
}

#' @export
is.nan.gpu_array <- function(x) {
  map_cells("is.nan", x, "logical")
}

#' @export
is.finite.gpu_array <- function(x) {
  map_cells("is.finite", x, "logical")
}

#' @export
is.infinite.gpu_array <- function(x) {
  map_cells("is.infinite", x, "logical")
}

#' @export
anyNA.gpu_array <- function(x, recursive = FALSE) {
  is.na(over_all(x, "max", FALSE))
}

#' Change an array in place
#'
#' `gpu_update(x, "+", y)` is like `x <- x + y`, and `gpu_set(x, i, value = v)` like `x[i] <- v`.
#' But they make no copy: they write to the array's own memory, as `data.table::set()` does. So the
#' change shows in every variable that holds the array, and in all its views (see
#' [gpu_array-methods]). Use [gpu_copy()] for an independent array.
#'
#' The array keeps its type, and values are converted to it. An operand may share memory with `x`.
#'
#' If the call is interrupted, some elements may have been changed and others not.
#'
#' `gpu_update(x[i], ...)` changes `x` only if `x[i]` is a view. `gpu_set()` changes `x` for any
#' subscripts.
#'
#' @param x A [gpu_array].
#' @param op The name of an arithmetic, comparison or logical operator, or `"min"` or `"max"`.
#' @param y,value A `gpu_array`, or R's own numbers, that recycle or broadcast to the target.
#' @param ... Subscripts, as for `[`. Without any, all elements are set.
#' @return `x`, invisibly.
#' @examples
#' x <- gpu_zeros(c(2, 3))
#' row <- x[1, ]
#' gpu_update(row, "+", 1:3)
#' gpu_set(x, 2, c(1, 3), value = 9)
#' x
#' @export
gpu_update <- function(x, op, y) {
  check_gpu_array(x, "x")
  check_choice(op, "op", c(operators, "min", "max"))
  combine(op, x, as_operand(y, "y"), out = x)
  invisible(x)
}

#' @export
scale.gpu_array <- function(x, center = TRUE, scale = TRUE) {
  x <- as_column(x)
  if (length(x@shape) != 2L) {
    abort_argument("`scale()` needs a matrix or a vector.")
  }
  center <- by_column(center, "center", x)
  scale <- by_column(scale, "scale", x)
  type <- if (is_floating(x@type)) x@type else "double"
  result <- labelled(convert(x, type), x@labels)
  if (!isFALSE(center)) {
    center <- if (isTRUE(center)) mean_of(x, 1L, TRUE, "double") else center
    .Call(C_array_map, "-", result, center, result)
  }
  if (!isFALSE(scale)) {
    scale <- if (isTRUE(scale)) column_spread(result) else scale
    .Call(C_array_map, "/", result, scale, result)
  }
  used <- Filter(isS4, list("scaled:center" = center, "scaled:scale" = scale))
  for (name in names(used)) {
    attr(result, name) <- stats::setNames(as.vector(used[[name]]), colnames(x))
  }
  result
}

# The `center` or `scale` argument as TRUE, FALSE or an array of one row.
by_column <- function(given, arg, x) {
  if (isTRUE(given) || isFALSE(given)) {
    return(given)
  }
  given <- as_operand(given, arg)
  if (length(given) != ncol(x)) {
    abort_value(arg, paste("TRUE, FALSE or", counted(ncol(x), "number")), given)
  }
  reshaped(if (isS4(given)) given else upload(given, NULL, place_of(x)), c(1, ncol(x)))
}

# The root mean square of each column, as scale() defines it. Values in half precision are squared
# in single precision, where they cannot overflow.
column_spread <- function(x) {
  squares <- .Call(C_array_map, "*", x, x, if (x@type == "half") "single" else x@type)
  freedom <- .Call(C_array_map, "max", count_present(x, 1L) - 1, 1, "double")
  sqrt(fold(squares, "+", 1L, TRUE, "double") / freedom)
}
