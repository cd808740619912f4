# Matrix products of arrays.

#' Matrix products
#'
#' `%*%`, `crossprod()` and `tcrossprod()` work on a [gpu_array] as on R's own matrices. The three
#' functions here add a scaling and can write in place:
#' * `gpu_gemm()`: `alpha * a %*% b + beta * out`, for two matrices;
#' * `gpu_gemv()`: the same for a matrix and a vector, with a vector as its result;
#' * `gpu_ger()`: `alpha * outer(x, y) + beta * out`, for two vectors.
#'
#' On a GPU they use NVIDIA's cuBLAS library, which is loaded for the first product. In main memory
#' they use R's own BLAS.
#'
#' * Transposed views and blocks of a matrix are multiplied without a copy.
#' * Products in half precision are summed in single precision. Those in single precision keep all
#'   their bits: cuBLAS's faster, less precise TF32 mode is not used.
#' * An ordinary R matrix or vector is first rounded to the widest type among the arrays.
#' * A product in single or half precision is checked for overflow (see [gpu_array]), for which it
#'   waits for the GPU. It warns if the result has an infinite value and its inputs have none.
#' * A result may have `NaN` where base R has `NA`, or the reverse.
#'
#' Set the environment variable `CUDAKMEANS_CUBLAS` to the path of cuBLAS if it is in an unusual
#' place. If the library is not found, the error has the class `cudakmeans_error_missing_function`.
#'
#' @param a,b Matrices: a `gpu_array` or R's own.
#' @param x,y Vectors, likewise.
#' @param alpha,beta Numbers. With `beta = 0`, the values in `out` are not read.
#' @param out `NULL`, or a `gpu_array` of a floating type to write to. It may overlap the factors.
#'   If the call is interrupted, a part of it may have been written.
#' @return `out`, or else a new `gpu_array` of the factors' widest type, and of doubles if they are
#'   integers.
#' @examples
#' x <- gpu_array(matrix(1:6, 3))
#' total <- crossprod(x)
#' gpu_gemm(t(x), x, alpha = -1, beta = 1, out = total)
#' @aliases %*%,gpu_array,gpu_array-method %*%,gpu_array,ANY-method %*%,ANY,gpu_array-method
#'   crossprod,gpu_array,gpu_array-method crossprod,gpu_array,ANY-method
#'   crossprod,ANY,gpu_array-method tcrossprod,gpu_array,gpu_array-method
#'   tcrossprod,gpu_array,ANY-method tcrossprod,ANY,gpu_array-method
#' @export
gpu_gemm <- function(a, b, alpha = 1, beta = 0, out = NULL) {
  factors <- as_factors(list(a = a, b = b), out, c(2L, 2L))
  multiply(factors$a, factors$b, alpha, beta, check_gemm_out(out, 2L))
}

#' @rdname gpu_gemm
#' @export
gpu_gemv <- function(a, x, alpha = 1, beta = 0, out = NULL) {
  factors <- as_factors(list(a = a, x = x), out, c(2L, 1L))
  column <- if (!is.null(out)) as_column(check_gemm_out(out, 1L))
  result <- multiply(factors$a, as_column(factors$x), alpha, beta, column)
  if (is.null(out)) keep_axes(result, 1L) else out
}

#' @rdname gpu_gemm
#' @export
gpu_ger <- function(x, y, alpha = 1, beta = 0, out = NULL) {
  factors <- as_factors(list(x = x, y = y), out, c(1L, 1L))
  multiply(as_column(factors$x), t(factors$y), alpha, beta, check_gemm_out(out, 2L))
}

check_rank <- function(x, arg, rank) {
  if (length(shape_of(x)) != rank) {
    abort_argument(
      "`", arg, "` must be a ", c("vector", "matrix")[rank], ", but has ",
      counted(length(shape_of(x)), "dimension"), "."
    )
  }
}

check_gemm_out <- function(out, rank) {
  if (!is.null(out)) {
    check_rank(out, "out", rank)
    if (!is_floating(out@type)) {
      abort_argument("`out` must hold doubles, singles or halves, not ", quoted(out@type), ".")
    }
  }
  out
}

# Converts a named list of factors to arrays in one place. `ranks` has the number of dimensions that
# each must have. Without it, a factor that is not a matrix is flattened to a vector.
as_factors <- function(factors, out = NULL, ranks = NULL) {
  factors <- Map(as_operand, factors, names(factors))
  Map(check_rank, factors[seq_along(ranks)], names(factors)[seq_along(ranks)], ranks)
  operands <- c(factors, if (!is.null(out)) list(check_gpu_array(out, "out")))
  as_arrays <- function(place) {
    lapply(factors, function(x) {
      x <- if (isS4(x)) x else upload(x, common_type(operands), place)
      if (!is.null(ranks) || length(x@shape) == 2L) x else flattened(x)
    })
  }
  held <- Find(isS4, operands)
  if (is.null(held)) in_active_place(as_arrays) else as_arrays(place_of(held))
}

multiply <- function(a, b, alpha = 1, beta = 0, out = NULL) {
  factors <- c(check_number(alpha, "alpha", -Inf, Inf), check_number(beta, "beta", -Inf, Inf))
  if (!is.null(out)) {
    return(checked_product(a, b, factors, out))
  }
  if (beta != 0) {
    abort_argument("`beta` scales the values in `out`, which is NULL.")
  }
  type <- common_type(list(a, b))
  result <- checked_product(a, b, factors, if (is_floating(type)) type else "double")
  labels <- c(all_labels(a)[1L], all_labels(b)[2L])
  labelled(result, if (any(lengths(labels) > 0L)) labels)
}

# Multiplies into `out`, which is an array or the name of a type. Warns if a product in single or
# half precision has an infinite value, and nothing that it was computed from has one.
checked_product <- function(a, b, factors, out) {
  if (identical(if (isS4(out)) out@type else out, "double")) {
    return(.Call(C_array_gemm, a, b, factors, out))
  }
  # Inputs are examined only if the product is infinite, except for those that it overwrites.
  inputs <- c(list(a, b), if (factors[2L] != 0) list(out))
  overwritten <- vapply(inputs, function(x) isS4(out) && .Call(C_array_overlap, x, out), NA)
  was_infinite <- any_infinite(inputs[overwritten])
  product <- .Call(C_array_gemm, a, b, factors, out)
  if (!was_infinite && any_infinite(list(product)) && !any_infinite(inputs[!overwritten])) {
    warn_overflow(product@type)
  }
  product
}

# Sums are in double precision, which finite values of a narrower type cannot overflow.
any_infinite <- function(arrays) {
  !all(is.finite(vapply(arrays, over_all, 0, "+", TRUE)))
}

# Makes a vector a matrix of one row or one column. A matrix is left as it is.
oriented <- function(x, as_row) {
  if (length(x@shape) == 2L) x else if (as_row) t(x) else as_column(x)
}

matrix_product <- function(x, y) {
  factors <- as_factors(list(x = x, y = y))
  a <- oriented(factors$x, length(factors$x) == factors$y@shape[1L] || length(factors$x) == 1L)
  multiply(a, oriented(factors$y, length(factors$y) != a@shape[2L]))
}

cross_product <- function(x, y) {
  factors <- as_factors(list(x = x, y = if (is.null(y)) x else y))
  matrix_product(t(factors$x), factors$y)
}

outer_product <- function(x, y) {
  factors <- as_factors(list(x = x, y = if (is.null(y)) x else y))
  a <- oriented(factors$x, isTRUE(length(factors$x) == ncol(factors$y)))
  multiply(a, t(oriented(factors$y, a@shape[2L] != 1)))
}
