# Reads and writes the cells that subscripts name. R/array-positions.R resolves the subscripts.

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
  write <- prepare_assignment(x, collect_subscripts(...), value)
  copy <- labelled(convert(x, common_type(list(x, value))), x@labels)
  write(copy)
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
  write <- prepare_assignment(x, collect_subscripts(...), as_operand(value, "value"))
  write(x)
  invisible(x)
}

# Checks an assignment, and returns a function that makes it in `x` or in a copy of `x`.
prepare_assignment <- function(x, subscripts, value) {
  first <- if (length(subscripts) == 1L) subscripts[[1L]]
  if (is_mask_of(first, x) && length(value) == 1L) {
    value <- fit_value(value, 1, x)
    return(function(target) .Call(C_array_map, "copy_where", value, beside(first, x), target))
  }
  positions <- if (length(subscripts) > 1L) {
    axis_positions(x, subscripts)
  } else if (is.null(first)) {
    vector("list", length(x@shape))
  } else {
    list(cell_positions(x, first, bounded = TRUE))
  }
  if (length(value) > 1L && any(vapply(positions, anyNA, NA))) {
    abort_argument("NA subscripts are allowed only where `value` is one number.")
  }
  shape <- ifelse(vapply(positions, is.null, NA), x@shape, vapply(positions, count_positions, 0))
  if (prod(shape) == 0) {
    return(function(target) NULL)
  }
  value <- fit_value(value, shape, x)
  function(target) write_cells(if (is.null(first)) target else as_run(target), positions, value)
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

# Applies the evenly spaced positions, which gives a `view`. The others are returned as arrays in
# `rest`, which is NULL if there are none.
narrow_down <- function(x, positions) {
  if (length(positions) != length(x@shape)) {
    return(list(view = x, rest = lapply(positions, device_positions, place_of(x))))
  }
  part <- slice(rep(1, length(positions)), x@shape, rep(1, length(positions)))
  for (axis in seq_along(positions)) {
    at <- positions[[axis]]
    even <- if (is.null(at) || is.list(at)) at else as_slice(at, 1, x@shape[axis])
    if (!is.null(even)) {
      part$first[axis] <- even$first
      part$count[axis] <- even$count
      part$step[axis] <- even$step
      positions[axis] <- list(NULL)
    }
  }
  view <- .Call(C_array_slice, x, part$first, part$count, part$step)
  uneven <- !all(vapply(positions, is.null, NA))
  list(view = view, rest = if (uneven) lapply(positions, device_positions, place_of(x)))
}

# `positions` has an entry for each dimension, or one entry for all cells.
select_cells <- function(x, positions) {
  part <- narrow_down(x, positions)
  cells <- if (is.null(part$rest)) part$view else .Call(C_array_gather, part$view, part$rest)
  if (length(x@labels) != length(positions)) {
    return(cells)
  }
  names_at <- function(names, at) {
    if (is.null(at) || is.null(names)) names else names[host_positions(at)]
  }
  labelled(cells, Map(names_at, x@labels, positions))
}

write_cells <- function(x, positions, value) {
  part <- narrow_down(x, positions)
  if (is.null(part$rest)) {
    .Call(C_array_map, "copy", value, 0, part$view)
  } else {
    repeats <- length(value) > 1L && any(vapply(positions, may_repeat, NA))
    .Call(C_array_scatter, part$view, part$rest, value, repeats)
  }
}

# Prepares `value` for assignment: as a number, or as an array in the same place as `target` that
# broadcasts to `shape`.
fit_value <- function(value, shape, target) {
  if (!isS4(value) && length(value) == 1L) {
    return(as.double(value))
  }
  held <- function() if (isS4(value)) value else beside(value, target)
  given <- shape_of(value)
  spread <- if (length(given) == length(shape)) seq_along(shape) else which(shape != 1)
  aligned <- length(given) > 1L && length(given) == length(spread)
  if (aligned && all(given == shape[spread] | given == 1)) {
    return(reshaped(held(), replace(rep(1, length(shape)), spread, given)))
  }
  if (length(value) == 0L || prod(shape) %% length(value) != 0) {
    abort_argument(
      "`value` has ", counted(length(value), "cell"), ", which do not broadcast or recycle to ",
      paste(whole(shape), collapse = " x "), "."
    )
  }
  spread_vector(held(), shape)
}
