# Reads and writes the cells that subscripts name. Subscripts are resolved on the host.

#' @export
`[.gpu_array` <- function(x, ..., drop = TRUE) {
  subscripts <- collect_subscripts(...)
  if (length(subscripts) > 1L) {
    cells <- select_cells(x, axis_positions(x, subscripts))
    return(if (check_flag(drop, "drop")) drop_extents(cells) else cells)
  }
  if (length(subscripts) == 0L || is.null(subscripts[[1L]])) {
    return(x)
  }
  positions <- cell_positions(x, subscripts[[1L]])
  select_cells(as_run(x), list(positions))
}

#' @export
`[[.gpu_array` <- function(x, ..., exact = TRUE) {
  if (!isTRUE(exact)) {
    abort_value("exact", "TRUE", exact)
  }
  subscripts <- collect_subscripts(...)
  if (length(subscripts) == 1L) {
    cell_positions(x, subscripts[[1L]], bounded = TRUE)
  }
  cell <- x[...]
  if (length(cell) != 1L) {
    abort_argument("`[[` must name one cell, not ", whole(length(cell)), ".")
  }
  as.vector(cell)
}

#' @export
`[<-.gpu_array` <- function(x, ..., value) {
  value <- as_operand(value, "value")
  copy <- labelled(convert(x, common_type(list(x, value))), x@labels)
  gpu_set(copy, ..., value = value)
  copy
}

#' @export
`[[<-.gpu_array` <- function(x, ..., value) {
  x[[...]] # fails unless the subscripts name one cell
  x[...] <- value
  x
}

#' @rdname gpu_update
#' @export
gpu_set <- function(x, ..., value) {
  check_gpu_array(x, "x")
  if (missing(value)) {
    abort_argument("`value` is missing. It must be named, since it follows the subscripts.")
  }
  value <- as_operand(value, "value")
  subscripts <- collect_subscripts(...)
  first <- if (length(subscripts) == 1L) subscripts[[1L]]
  if (length(subscripts) > 1L) {
    write_cells(x, axis_positions(x, subscripts), value)
  } else if (is.null(first)) {
    write_cells(x, vector("list", length(x@shape)), value)
  } else if (is_mask_of(first, x) && length(value) == 1L) {
    .Call(C_array_map, "copy_where", fit_value(value, 1, x), first, x)
  } else {
    positions <- cell_positions(x, first, bounded = TRUE)
    write_cells(as_run(x), list(positions), value)
  }
  invisible(x)
}

is_mask_of <- function(mask, x) {
  is_gpu_array(mask) && mask@type == "logical" && identical(mask@shape, x@shape)
}

# The subscripts as a list. There NULL stands for one that was left empty, as in `x[, 1]`, so a NULL
# that the user gave becomes integer().
collect_subscripts <- function(...) {
  frame <- environment()
  lapply(seq_len(...length()), function(i) {
    if (!eval(call("missing", as.name(paste0("..", i))), frame)) {
      subscript <- ...elt(i)
      if (is.null(subscript)) integer() else subscript
    }
  })
}

# `x` viewed as a vector if its strides allow that, so that evenly spaced positions give a view.
# Otherwise `x` as it is.
as_run <- function(x) {
  run <- if (length(x@shape) > 1L) .Call(C_array_reshape, x, length(x))
  if (is.null(run)) x else run
}

# Positions from 1, and NA for those that name no cell.
resolve_subscript <- function(subscript, extent, names) {
  subscript <- to_base(subscript)
  if (is.character(subscript)) {
    return(match(subscript, names, incomparables = c(NA, "")))
  }
  if (is.factor(subscript)) {
    subscript <- as.integer(subscript)
  }
  subscript <- as.vector(as_base(subscript, "subscript"))
  known <- is.finite(subscript)
  if (any(known & subscript <= -1) && !all(known & subscript < 1)) {
    abort_argument("Negative subscripts cannot be mixed with positive ones or NA.")
  }
  seq_len(extent)[subscript]
}

# Only a subscript that is itself NA may name no cell.
check_bounds <- function(positions, subscript, extent, where) {
  subscript <- to_base(subscript)
  beyond <- if (is.character(subscript)) {
    subscript[is.na(positions)]
  } else if (is.logical(subscript)) {
    if (length(subscript) > extent) length(subscript)
  } else if (anyNA(positions)) {
    subscript[which(unclass(subscript) >= extent + 1)]
  }
  if (length(beyond) > 0L) {
    abort_argument(
      "Subscript ", describe(beyond[[1L]]), " is out of bounds for ", where, ", whose extent is ",
      whole(extent), "."
    )
  }
  positions
}

axis_positions <- function(x, subscripts) {
  if (length(subscripts) != length(x@shape)) {
    abort_argument(
      "The array has ", counted(length(x@shape), "dimension"), ", but ", length(subscripts),
      " subscripts were given."
    )
  }
  labels <- all_labels(x)
  lapply(seq_along(subscripts), function(axis) {
    subscript <- subscripts[[axis]]
    if (!is.null(subscript)) {
      positions <- resolve_subscript(subscript, x@shape[axis], labels[[axis]])
      check_bounds(positions, subscript, x@shape[axis], paste("dimension", axis))
    }
  })
}

# Positions among all cells, from a vector or from a matrix with a column for each dimension.
cell_positions <- function(x, subscript, bounded = FALSE) {
  subscript <- to_base(subscript)
  rank <- length(x@shape)
  if (rank == 1L || !is.matrix(subscript) || ncol(subscript) != rank || is.logical(subscript)) {
    positions <- resolve_subscript(subscript, length(x), names(x))
    return(if (bounded) check_bounds(positions, subscript, length(x), "the array") else positions)
  }
  if (is.numeric(subscript)) {
    subscript <- subscript_rows(subscript)
  }
  by_axis <- axis_positions(x, lapply(seq_len(rank), function(axis) subscript[, axis]))
  1 + Reduce(`+`, Map(function(at, step) (at - 1) * step, by_axis, cumprod(c(1, x@shape[-rank]))))
}

# Applies R's rule for a matrix of subscripts: the first 0 or NA in a row decides. After a 0 the row
# is dropped, and after an NA it names no cell.
subscript_rows <- function(subscript) {
  if (any(subscript < 0, na.rm = TRUE)) {
    abort_argument("A matrix of subscripts cannot hold negative numbers.")
  }
  stops <- is.na(subscript) | subscript < 1
  first_stop <- subscript[cbind(seq_len(nrow(subscript)), max.col(stops, "first"))]
  subscript <- subscript[is.na(first_stop) | first_stop >= 1, , drop = FALSE]
  subscript[rowSums(is.na(subscript)) > 0, ] <- NA
  subscript
}

# The step between evenly spaced positions, or NA.
regular_step <- function(positions) {
  count <- length(positions)
  step <- if (count > 1L) positions[2L] - positions[1L] else 1
  even <- !anyNA(positions) && all(positions[-1L] - positions[-count] == step)
  if (even && step != 0) step else NA
}

# Applies the evenly spaced subscripts, which gives a `view`. The other subscripts are returned in
# `rest`, which is NULL if there are none.
narrow_down <- function(x, positions) {
  if (length(positions) != length(x@shape)) {
    return(list(view = x, rest = positions))
  }
  steps <- vapply(positions, regular_step, 0)
  sliced <- !is.na(steps) & !vapply(positions, is.null, NA)
  first <- ifelse(sliced, vapply(positions, function(at) c(at, 1)[1L], 0), 1)
  count <- ifelse(sliced, lengths(positions), x@shape)
  view <- .Call(C_array_slice, x, first, as.double(count), ifelse(sliced, steps, 1))
  list(view = view, rest = if (anyNA(steps)) replace(positions, sliced, list(NULL)))
}

# `positions` has an entry for each dimension, NULL for all of it, or one entry for all cells.
select_cells <- function(x, positions) {
  part <- narrow_down(x, positions)
  cells <- part$view
  if (!is.null(part$rest)) {
    cells <- .Call(C_array_gather_scatter, cells, part$rest, NULL)
  }
  if (length(x@labels) != length(positions)) {
    return(cells)
  }
  names_at <- function(names, at) if (is.null(at)) names else names[at]
  labelled(cells, Map(names_at, x@labels, positions))
}

write_cells <- function(x, positions, value) {
  shape <- ifelse(vapply(positions, is.null, NA), x@shape, lengths(positions))
  if (length(value) > 1L && any(vapply(positions, anyNA, NA))) {
    abort_argument("NA subscripts are allowed only where `value` is one number.")
  }
  if (prod(shape) == 0) {
    return()
  }
  value <- fit_value(value, shape, x)

  # Where a cell is named more than once, the last value wins, as in base R.
  if (any(vapply(positions, anyDuplicated, 0) > 0)) {
    last <- lapply(positions, function(at) {
      if (!is.null(at)) which(!duplicated(at, fromLast = TRUE))
    })
    positions <- Map(`[`, positions, last)
    if (isS4(value)) {
      extents <- c(value@shape, rep(1, length(shape) - length(value@shape)))
      value <- select_cells(reshaped(value, extents), replace(last, extents == 1, list(NULL)))
    }
  }
  part <- narrow_down(x, positions)
  if (is.null(part$rest)) {
    .Call(C_array_map, "copy", value, 0, part$view)
  } else {
    .Call(C_array_gather_scatter, part$view, part$rest, value)
  }
}

# Prepares `value` for assignment: as a number, or as an array in the same place as `target` that
# broadcasts to `shape`.
fit_value <- function(value, shape, target) {
  if (!isS4(value)) {
    if (length(value) == 1L) {
      return(as.double(value))
    }
    value <- upload(value, NULL, place_of(target))
  }
  given <- value@shape
  spread <- if (length(given) == length(shape)) seq_along(shape) else which(shape != 1)
  aligned <- length(given) > 1L && length(given) == length(spread)
  if (aligned && all(given == shape[spread] | given == 1)) {
    return(reshaped(value, replace(rep(1, length(shape)), spread, given)))
  }
  if (length(value) == 0L || prod(shape) %% length(value) != 0) {
    abort_argument(
      "`value` has ", counted(length(value), "cell"), ", which do not broadcast or recycle to ",
      paste(whole(shape), collapse = " x "), "."
    )
  }
  spread_vector(value, shape)
}
