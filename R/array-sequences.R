# Reverses, repeats, shortens and differences arrays, where they lie.

#' @export
rev.gpu_array <- function(x) {
  select_cells(as_run(x), list(slice(length(x), length(x), -1)))
}

# R's own tail() writes out the positions that it selects, whereas its head() passes a range.
#' @importFrom utils tail
#' @export
tail.gpu_array <- function(x, n = 6L, ...) {
  if (...length() > 0L) {
    return(NextMethod())
  }
  reversed <- function(x) {
    select_cells(x, lapply(x@shape, function(extent) slice(extent, extent, -1)))
  }
  reversed(utils::head(reversed(x), n))
}

#' @export
diff.gpu_array <- function(x, lag = 1L, differences = 1L, ...) {
  lag <- check_whole(lag, "lag", 1)
  differences <- check_whole(differences, "differences", 1)
  if (length(x@shape) > 2L) {
    x <- flattened(x)
  }
  if (as.double(lag) * differences >= x@shape[1L]) {
    return(x[0L])
  }
  rows_from <- function(x, first) {
    select_cells(x, c(list(slice(first, x@shape[1L] - lag)), if (length(x@shape) > 1L) list(NULL)))
  }
  for (i in seq_len(differences)) {
    x <- rows_from(x, lag + 1) - rows_from(x, 1)
  }
  x
}

#' @export
rep.gpu_array <- function(x, times = 1L, length.out = NA, # nolint: object_name_linter.
                          each = 1L, ...) {
  each <- check_counts(each, "each", 1L)
  if (length(length.out) == 0L || isTRUE(is.na(length.out))) {
    times <- check_counts(times, "times", c(1L, length(x) * each))
    if (length(times) != 1L) {
      return(gpu_copy(x[rep(seq_along(x), times, each = each)]))
    }
    cells <- length(x) * each * times
  } else {
    cells <- check_counts(length.out, "length.out", 1L)
  }
  if (cells > 0 && length(x) * each == 0) {
    return(repeated(x[NA_integer_], cells))
  }
  copies <- repeated(x, cells, each)
  labelled(copies, list(if (!is.null(names(x))) rep(names(x), length.out = cells, each = each)))
}

#' @method rep.int gpu_array
#' @export
rep.int.gpu_array <- function(x, times) { # nolint: object_name_linter.
  rep(labelled(x, list()), times)
}

#' @method rep_len gpu_array
#' @export
rep_len.gpu_array <- function(x, length.out) { # nolint: object_name_linter.
  rep(labelled(x, list()), length.out = length.out)
}

# As rep() does, this cuts off fractions. `lengths` has the lengths that `counts` may have.
check_counts <- function(counts, arg, lengths) {
  counts <- to_base(counts)
  whole <- if (is.numeric(counts) || is.logical(counts)) trunc(as.vector(counts))
  if (!length(whole) %in% lengths || !are_whole(whole, 0, 2^48)) {
    many <- if (max(lengths) > 1L) paste(", or", max(lengths), "of them")
    abort_value(arg, paste0("a number from 0 to 2^48", many), counts)
  }
  as.double(whole)
}

# A new vector of `cells` cells: each cell of `x` `each` times, and all that as often as it takes.
repeated <- function(x, cells, each = 1) {
  if (cells == 0) {
    return(.Call(C_array_new, NULL, 0, x@type, place_of(x)))
  }
  used <- min(length(x), ceiling(cells / each))
  shape <- c(min(each, cells), used, ceiling(cells / (used * each)))
  copies <- .Call(C_array_new, NULL, shape, x@type, place_of(x))
  row <- reshaped(.Call(C_array_slice, flattened(x), 1, used, 1), c(1, used))
  .Call(C_array_map, "copy", row, 0, copies)
  .Call(C_array_slice, flattened(copies), 1, cells, 1)
}

# The cells of `x`, repeated or cut to fill `shape`.
recycled <- function(x, shape) {
  reshaped(if (prod(shape) == length(x)) x else repeated(x, prod(shape)), shape)
}
