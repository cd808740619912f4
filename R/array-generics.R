# Methods that let more of R's own functions take an array. Most download its values.

#' Use R's own functions on a `gpu_array`
#'
#' A function can take a [gpu_array] only if R lets a class supply a method for it. The package
#' replaces none of R's functions. For any other function, pass `as.array(x)` or `as.vector(x)`.
#'
#' @section What stays on the GPU:
#' These return a `gpu_array`, and copy no more than a few numbers to R:
#' * the subscripts, arithmetic and changes of shape in [gpu_array-methods];
#' * `rep()`, `rep_len()`, `rep.int()`, `diff()`, `head()`, `tail()`, `replace()` and `append()`;
#' * the sums in [gpu_reduce()], and the products in [gpu_gemm()].
#'
#' `sum()`, `range()`, `mean()`, `anyNA()`, `print()` and `str()` work on the GPU too, and copy only
#' what they return or show. `tail()` does not number the rows of a matrix unless `keepnums = TRUE`.
#'
#' @section What downloads:
#' These copy all values to R, and return what they would for R's own array:
#' * `summary()`, `median()`, `quantile()`, `cut()`, `density()` and `hist()`;
#' * `sort()`, `order()`, `unique()`, `duplicated()`, `anyDuplicated()`, `factor()` and `table()`;
#' * `format()`, `as.character()`, `as.list()`, `as.data.frame()`, `as.table()` and `as.ts()`;
#' * `ftable()`, `det()`, `determinant()` and `isSymmetric()`;
#' * `ifelse()`, `outer()`, `apply()`, `plot()`, `solve()` and others that convert their argument.
#'
#' `pmin()` and `pmax()` give the right values too, but download several times on the way.
#'
#' `na.omit()` and `na.exclude()` return a `gpu_array`. If a value is missing, they copy the values
#' to R and back. So do `cumsum()` and a few other mathematical functions, always: see
#' [gpu_array-methods].
#'
#' @section What to write instead:
#' R lets no class extend the functions on the left. Here `x` is a `gpu_array`.
#'
#' | Instead of | Write | Works on |
#' |---|---|---|
#' | `pmin(x, y)`, `pmax(x, y)` | `gpu_update(gpu_copy(x), "min", y)`, or `"max"` | The GPU |
#' | `ifelse(x > 0, 0, x)` | `replace(x, x > 0, 0)` | The GPU |
#' | `outer(x, y)` | `gpu_ger(x, y)`, for two vectors | The GPU |
#' | `cov(x)`, `var(x)` | `crossprod(scale(x, scale = FALSE)) / (nrow(x) - 1)` | The GPU |
#' | `cor(x)` | `crossprod(scale(x)) / (nrow(x) - 1)` | The GPU |
#' | `x[which(x > 0)]` | `x[x > 0 & !is.na(x)]` | The GPU |
#' | `which(x > 0)` | `which(as.vector(x > 0))` | R |
#' | `which.max(x)`, `which.min(x)`, `rank(x)` | `which.max(as.vector(x))`, and so on | R |
#' | `x %in% table`, `match(x, table)` | `as.vector(x) %in% table`, and so on | R |
#' | `m[x > 0]`, for R's own `m` | `m[as.vector(x > 0)]` | R |
#' | `if (x[1] > 0)`, `for (v in x)` | `if (x[[1]] > 0)`, `for (v in as.vector(x))` | R |
#'
#' Most functions that cannot take an array raise an error. These give a wrong answer instead, since
#' they see one R object and not its values:
#'
#' | Call | Gives | Write |
#' |---|---|---|
#' | `c(1, x)`, `append(1, x)` | A list | `c(gpu_array(1), x)` |
#' | `unlist(list(x, y))`, `sapply()` that returns arrays | A list | `do.call(c, list(x, y))` |
#' | `identical(x, y)`, `all.equal(m, x)` | A difference | `all.equal(x, y)`, `all.equal(x, m)` |
#' | `isTRUE(x[1] > 0)` | `FALSE` | `isTRUE(x[[1]] > 0)` |
#' | `typeof(x)`, `mode(x)`, `is.numeric(x)`, `is.vector(x)` | `"S4"`, `FALSE` | `gpu_layout(x)` |
#' | `is.matrix(x)`, `is.array(x)`, `is.atomic(x)` | `FALSE` | `length(dim(x))` |
#' | `subset(x, rows)`, `chisq.test(x)` | The result for a vector | `subset(as.matrix(x), rows)` |
#' | `write.table(x)`, `write.csv(x)` | Other column names | `write.csv(as.matrix(x))` |
#' | `sprintf("%f", x)` | The first value only | `sprintf("%f", as.vector(x))` |
#' | `dput(x)` | The object's slots | `dput(as.array(x))` |
#' | `ts(x)`, `lag(x)`, `I(x)`, `noquote(x)` | A broken object | `ts(as.array(x))` |
#'
#' Since `is.matrix()` is `FALSE`, a function that calls `as.matrix()` on anything but a matrix gets
#' the values. One that only asks, as `relist()` does, takes a matrix for a vector.
#'
#' @examples
#' x <- gpu_array(c(3, 1, 4, 1, 5))
#' diff(x)
#' summary(x)
#' print(gpu_update(gpu_copy(x), "min", 3))
#' which.max(as.vector(x))
#' @name gpu_array-generics
#' @aliases coerce,gpu_array,logical-method
NULL

# Many functions get values that they can use with `if (!is.matrix(x)) x <- as.matrix(x)`, so these
# two must be FALSE for most callers. The callers named here ask only to learn the shape, and would
# otherwise take a matrix for a vector.
#' @export
is.array.gpu_array <- function(x) { # nolint: object_name_linter.
  length(x@shape) > 1L && is_frame_of(sys.parent(), outer)
}

#' @export
is.matrix.gpu_array <- function(x) { # nolint: object_name_linter.
  length(x@shape) == 2L && is_frame_of(sys.parent(), diag, grDevices::xy.coords)
}

# Whether the frame with this number is a call of one of the functions in `...`.
is_frame_of <- function(frame, ...) {
  frame > 0L && any(vapply(list(...), identical, NA, sys.function(frame)))
}

#' @export
summary.gpu_array <- function(object, ...) {
  summary(to_base(object), ...)
}

#' @importFrom stats median
#' @export
median.gpu_array <- function(x, na.rm = FALSE, ...) { # nolint: object_name_linter.
  stats::median(to_base(x), na.rm, ...)
}

#' @importFrom stats quantile
#' @export
quantile.gpu_array <- function(x, ...) {
  stats::quantile(to_base(x), ...)
}

#' @export
cut.gpu_array <- function(x, ...) {
  cut(to_base(x), ...)
}

#' @importFrom stats density
#' @export
density.gpu_array <- function(x, ...) {
  x <- to_base(x)
  stats::density(x, ...)
}

#' @importFrom graphics hist
#' @export
hist.gpu_array <- function(x, ...) {
  x <- to_base(x)
  graphics::hist(x, ...)
}

#' @export
sort.gpu_array <- function(x, decreasing = FALSE, ...) {
  sort(to_base(x), decreasing, ...)
}

# order() sorts by this.
#' @export
xtfrm.gpu_array <- function(x) {
  xtfrm(to_base(x))
}

#' @export
unique.gpu_array <- function(x, incomparables = FALSE, ...) {
  unique(to_base(x), incomparables, ...)
}

#' @export
duplicated.gpu_array <- function(x, incomparables = FALSE, ...) {
  duplicated(to_base(x), incomparables, ...)
}

#' @export
anyDuplicated.gpu_array <- function(x, incomparables = FALSE, ...) {
  anyDuplicated(to_base(x), incomparables, ...)
}

#' @importFrom stats na.omit
#' @export
na.omit.gpu_array <- function(object, ...) {
  without_missing(object, stats::na.omit)
}

#' @importFrom stats na.exclude
#' @export
na.exclude.gpu_array <- function(object, ...) {
  without_missing(object, stats::na.exclude)
}

without_missing <- function(x, omit) {
  if (!anyNA(x)) {
    return(x)
  }
  kept <- omit(to_base(x))
  structure(upload(kept, x@type, place_of(x)), na.action = stats::na.action(kept))
}

#' @export
format.gpu_array <- function(x, ...) {
  format(to_base(x), ...)
}

#' @export
as.list.gpu_array <- function(x, ...) {
  as.list(to_base(x), ...)
}

#' @export
as.table.gpu_array <- function(x, ...) {
  as.table(to_base(x), ...)
}

#' @importFrom stats ftable
#' @export
ftable.gpu_array <- function(x, ...) {
  x <- to_base(x)
  stats::ftable(x, ...)
}

#' @importFrom stats as.ts
#' @export
as.ts.gpu_array <- function(x, ...) {
  stats::as.ts(to_base(x), ...)
}

#' @export
determinant.gpu_array <- function(x, logarithm = TRUE, ...) {
  determinant(to_base(x), logarithm, ...)
}

#' @export
isSymmetric.gpu_array <- function(object, ...) {
  isSymmetric(to_base(object), ...)
}

#' @method lengths gpu_array
#' @export
lengths.gpu_array <- function(x, use.names = TRUE) { # nolint: object_name_linter.
  lengths(to_base(x), use.names)
}

# An editor may call this for every variable, so it downloads only the first cells of a large array.
#' @importFrom utils str
#' @export
str.gpu_array <- function(object, ..., give.head = TRUE) { # nolint: object_name_linter.
  most <- 1000
  if (length(object) <= most) {
    return(utils::str(to_base(object), ..., give.head = give.head))
  }
  named <- list(names = names(object), dimnames = dimnames(object))
  cells <- as.vector(object[seq_len(most)])
  if (give.head) {
    type <- c(double = "num", integer = "int", logical = "logi")[[typeof(cells)]]
    extents <- paste0("1:", whole(object@shape), collapse = ", ")
    cat(if (!is.null(named$names)) " Named", " ", type, " [", extents, "] ", sep = "")
  }
  writeLines(trimws(utils::capture.output(utils::str(cells, ..., give.head = FALSE))))
  str_attributes(Filter(Negate(is.null), named), ...)
}

# nolint start: object_name_linter.
str_attributes <- function(attributes, ..., give.attr = TRUE, nest.lev = 0, indent.str = " ",
                           vec.len = utils::strOptions()$vec.len) {
  for (name in if (give.attr) names(attributes)) {
    cat(indent.str, "- attr(*, \"", name, "\")=", sep = "")
    utils::str(attributes[[name]], ...,
      nest.lev = nest.lev + 1, indent.str = paste(indent.str, ".."), vec.len = vec.len
    )
  }
}
# nolint end
