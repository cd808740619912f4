# Sums, products, extremes and means of arrays.

#' Reduce an array over some of its dimensions
#'
#' `gpu_reduce()` computes sums, products, minima, maxima or means over any set of dimensions. Its
#' result stays on the GPU, as do those of `rowSums()`, `colSums()`, `rowMeans()` and `colMeans()`.
#' `sum()`, `prod()`, `min()`, `max()`, `range()`, `any()`, `all()` and `mean()` return ordinary R
#' values, so that they can be used in `if`.
#'
#' Every type is accumulated in double precision, except that a GPU first adds half-precision values
#' in groups of four, in single precision. The order of the additions depends on the hardware. So
#' the last bits of a sum can differ between machines, and so can whether a sum overflows when a
#' partial sum exceeds 1.8e308. A mean does not overflow. A sum or a product that is too large for
#' single or half precision gives a warning: see [gpu_array].
#'
#' @param x A [gpu_array].
#' @param op `"sum"`, `"prod"`, `"min"`, `"max"` or `"mean"`.
#' @param dims The dimensions to reduce over, by number or name. `NULL` stands for all.
#' @param na.rm Whether to leave out `NA` and `NaN`.
#' @param drop Whether to remove the reduced dimensions. If they are kept, with length 1, the result
#'   broadcasts against `x` (see [gpu_array-methods]).
#' @return A `gpu_array` of the type of `x` if that is a floating one, and otherwise of doubles.
#' @examples
#' x <- gpu_array(array(1:24, 2:4))
#' gpu_reduce(x, "max", c(1, 3))
#' sum(x - gpu_reduce(x, "mean", 3, drop = FALSE))
#' @aliases rowSums,gpu_array-method colSums,gpu_array-method rowMeans,gpu_array-method
#'   colMeans,gpu_array-method
#' @export
gpu_reduce <- function(x, op, dims = NULL,
                       na.rm = FALSE, # nolint: object_name_linter.
                       drop = TRUE) {
  check_gpu_array(x, "x")
  check_choice(op, "op", c(names(fold_operators), "mean"))
  check_flag(na.rm, "na.rm")
  check_flag(drop, "drop")
  axes <- seq_along(x@shape)
  dims <- if (is.null(dims)) axes else check_axes(x, dims, "dims")
  type <- if (is_floating(x@type)) x@type else "double"
  result <- if (op == "mean") {
    mean_of(x, dims, na.rm, type)
  } else {
    fold(x, fold_operators[[op]], dims, na.rm, type)
  }
  result <- labelled(result, replace(all_labels(x), dims, list(NULL)))
  if (drop) keep_axes(result, axes[!axes %in% dims]) else result
}

fold_operators <- c(sum = "+", prod = "*", min = "min", max = "max")

# Reduces `x` over the dimensions `dims`, which stay in the result with extent 1.
fold <- function(x, op, dims, skip_na, type) {
  .Call(C_array_reduce, op, x, dims, skip_na, type)
}

count_present <- function(x, dims) {
  prod(x@shape[dims]) - fold(is.na(x), "+", dims, FALSE, "double")
}

mean_of <- function(x, dims, skip_na, type) {
  count <- if (skip_na) count_present(x, dims) else prod(x@shape[dims])
  sums <- fold(x, "+", dims, skip_na, "double")
  means <- .Call(C_array_map, "/", sums, count, type)
  if (x@type == "double" && !is.finite(over_all(sums, "+", FALSE))) {
    mend_overflow(means, x, dims, skip_na, count)
  }
  means
}

# A mean can be finite although its sum overflows. Such means are computed again from the values
# times 2^-50, whose sum cannot overflow since no array has 2^50 cells.
mend_overflow <- function(means, x, dims, skip_na, count) {
  overflowed <- is.infinite(means) | is.nan(means)
  if (any(overflowed)) {
    again <- fold(x * 2^-50, "+", dims, skip_na, "double") / count * 2^50
    .Call(C_array_map, "copy_where", again, overflowed, means)
  }
}

reduce_margin <- function(x, op, by_row, skip_na, dims) {
  rank <- length(x@shape)
  if (rank < 2L) {
    abort_argument("`x` must have at least two dimensions.")
  }
  leading <- seq_len(check_whole(dims, "dims", 1, rank - 1L))
  gpu_reduce(x, op, if (by_row) seq_len(rank)[-leading] else leading, skip_na)
}

#' @export
mean.gpu_array <- function(x, trim = 0, na.rm = FALSE, ...) { # nolint: object_name_linter.
  if (!isTRUE(trim == 0)) {
    return(mean(as.vector(x), trim, na.rm))
  }
  as.vector(mean_of(x, seq_along(x@shape), check_flag(na.rm, "na.rm"), "double"))
}

# Each array is first reduced to a few R values that have the same summary. Base R's function then
# combines those with the other arguments.
#' @export
Summary.gpu_array <- function(..., na.rm = FALSE) { # nolint: object_name_linter.
  op <- .Generic # nolint: object_usage_linter.
  if (op == "sum" && ...length() == 1L && isFALSE(na.rm)) {
    return(total_of(..1, op, FALSE))
  }
  check_flag(na.rm, "na.rm")
  arguments <- list(...)
  finite <- op == "range" && isTRUE(arguments$finite)
  values <- lapply(arguments, function(x) {
    if (is_gpu_array(x)) summarise(if (finite) x[is.finite(x)] else x, op, na.rm) else x
  })
  do.call(op, c(values, na.rm = na.rm), envir = baseenv())
}

over_all <- function(x, op, skip_na) {
  .Call(C_array_reduce, op, x, NULL, skip_na, NULL)
}

total_of <- function(x, op, skip_na) {
  value <- over_all(x, fold_operators[[op]], skip_na)
  # A NaN that arose in the reduction, as from Inf - Inf, must survive `na.rm`. So return two values
  # from which base R will compute NaN again.
  if (skip_na && is.na(value)) {
    return(c(Inf, if (op == "sum") -Inf else 0))
  }
  is_whole <- op == "sum" && !is_floating(x@type) && !isTRUE(abs(value) >= 2^31)
  if (is_whole) as.integer(value) else value
}

summarise <- function(x, op, skip_na) {
  if (op %in% c("sum", "prod")) {
    return(total_of(x, op, skip_na))
  }
  if (op %in% c("any", "all")) {
    x <- as_type(x, "logical")
    return(c(over_all(x, if (op == "any") "max" else "min", TRUE) > 0, if (anyNA(x)) NA))
  }
  extremes <- c(over_all(x, "min", skip_na), over_all(x, "max", skip_na))
  extremes <- extremes[!isTRUE(extremes[1L] > extremes[2L])]
  if (is_floating(x@type)) extremes else as.integer(extremes)
}
