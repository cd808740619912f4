# Turns subscripts into positions, which count from 1 along one dimension or among all cells.
#
# Positions have one of four forms:
# * NULL, for the whole dimension;
# * a slice, for evenly spaced positions, which are never written out;
# * a short R vector;
# * a contiguous `gpu_array` of doubles, in the same place as the array that it is for.
# In the last two, NA or a position beyond the end names no cell.

# R's own `[` resolves a subscript if that takes no more than this many steps. It is then quicker
# than launching kernels and waiting for them.
most_host_positions <- 2^16

slice <- function(first, count, step = 1) {
  list(first = as.double(first), count = as.double(count), step = as.double(step))
}

count_positions <- function(at) {
  if (is.list(at)) at$count else length(at)
}

# `values` as a slice if they are evenly spaced whole numbers from `least` to `most`, or else NULL.
as_slice <- function(values, least, most) {
  count <- length(values)
  if (count == 0L) {
    return(slice(1, 0))
  }
  ends <- values_at(values, c(1, min(2, count), count))
  step <- if (count > 1L) ends[2L] - ends[1L] else 1
  possible <- isTRUE(all(ends == trunc(ends) & ends >= least & ends <= most)) && step != 0 &&
    ends[3L] == ends[1L] + (count - 1) * step
  if (possible && (count <= 3L || is_evenly_spaced(values, step))) slice(ends[1L], count, step)
}

values_at <- function(values, at) {
  if (!isS4(values)) {
    return(as.double(values[at]))
  }
  .Call(C_array_values, .Call(C_array_gather, values, list(beside(at, values))))
}

is_evenly_spaced <- function(values, step) {
  if (isS4(values)) isTRUE(all(diff(values) == step)) else .Call(C_is_evenly_spaced, values, step)
}

host_positions <- function(at) {
  if (is.list(at)) seq.int(at$first, by = at$step, length.out = at$count) else as.vector(at)
}

# Positions as an array in the place `gpu`. A slice is written out there, as the sums of a short
# column and a short row.
device_positions <- function(at, gpu) {
  if (!is.list(at)) {
    return(if (is.null(at) || isS4(at)) at else .Call(C_array_new, at, length(at), "double", gpu))
  }
  side <- ceiling(sqrt(at$count))
  steps <- at$step * (seq_len(side) - 1)
  sums <- upload(matrix(at$first + steps), NULL, gpu) + t(side * steps)
  .Call(C_array_slice, flattened(sums), 1, at$count, 1)
}

may_repeat <- function(at) {
  if (isS4(at)) is.null(attr(at, "increasing")) else !is.list(at) && anyDuplicated(at) > 0L
}

# An R vector or a `gpu_array`, as an array in the same place as `x`.
beside <- function(subscript, x) {
  if (!isS4(subscript)) {
    .Call(C_array_new, subscript, shape_of(subscript), typeof(subscript), place_of(x))
  } else if (place_of(subscript) != place_of(x)) {
    moved(subscript, place_of(x))
  } else {
    subscript
  }
}

# The positions that a subscript of `x` names, among `extent` with these `names`. `where` is the
# name of the dimension for an error, or NULL if the subscript may reach beyond the end.
resolve_subscript <- function(subscript, x, extent, names, where) {
  if (is.character(subscript)) {
    return(name_positions(subscript, names, extent, where))
  }
  subscript <- as_subscript(subscript)
  is_mask <- type_of(subscript) == "logical"
  if (is_mask && length(subscript) > extent) {
    refuse_beyond(length(subscript), extent, where)
  }
  if (!isS4(subscript)) {
    even <- if (is_mask) mask_slice(subscript, extent) else range_slice(subscript, extent, where)
    if (!is.null(even)) {
      return(even)
    }
  }
  if (isS4(subscript) || is_long(subscript, extent)) {
    subscript <- beside(subscript, x)
  }
  if (is_mask) mask_positions(subscript, extent) else number_positions(subscript, extent, where)
}

# A plain R vector, or a `gpu_array` that is long or on a GPU.
as_subscript <- function(subscript) {
  subscript <- as_operand(if (is.factor(subscript)) unclass(subscript) else subscript, "subscript")
  stays <- isS4(subscript) && (length(subscript) > most_host_positions || place_of(subscript) > 0L)
  if (stays) subscript else as.vector(subscript)
}

name_positions <- function(subscript, names, extent, where) {
  positions <- match(subscript, names, incomparables = c(NA, ""))
  if (anyNA(positions)) {
    refuse_beyond(subscript[is.na(positions)][1L], extent, where)
  }
  positions
}

refuse_beyond <- function(subscript, extent, where) {
  if (!is.null(where)) {
    abort_argument(
      "Subscript ", describe(subscript), " is out of bounds for ", where, ", whose extent is ",
      whole(extent), "."
    )
  }
}

# A logical or negative subscript takes a step for each position of the dimension.
is_long <- function(subscript, extent) {
  length(subscript) > most_host_positions ||
    extent > most_host_positions && (is.logical(subscript) || any(subscript <= -1, na.rm = TRUE))
}

# The slice that a recycled mask with one TRUE selects, as c(TRUE, FALSE) does, or else NULL.
mask_slice <- function(mask, extent) {
  if (length(mask) <= min(extent, most_host_positions) && identical(sum(mask), 1L)) {
    slice(which(mask), (extent - which(mask)) %/% length(mask) + 1, length(mask))
  }
}

# The slice that R's numbers select, if they are evenly spaced or leave out one end, or else NULL.
range_slice <- function(numbers, extent, where) {
  largest_end <- max(numbers[c(1, length(numbers))], 0, na.rm = TRUE)
  if (largest_end >= extent + 1) {
    refuse_beyond(largest_end, extent, where)
  }
  if (largest_end > 0 || length(numbers) == 0L) {
    return(as_slice(numbers, 1, extent))
  }
  dropped <- as_slice(numbers, -2^50, -1)
  if (is.null(dropped) || abs(dropped$step) != 1) {
    return(NULL)
  }
  ends <- range(-numbers[c(1, length(numbers))])
  if (ends[1L] == 1) {
    slice(ends[2L] + 1, max(extent - ends[2L], 0))
  } else if (ends[2L] >= extent) {
    slice(1, min(ends[1L] - 1, extent))
  }
}

mask_positions <- function(mask, extent) {
  if (!isS4(mask)) {
    return(seq_len(extent)[mask])
  }
  if (length(mask) > 0L && length(mask) < extent) {
    mask <- recycled(mask, extent)
  }
  if (!gpu_layout(mask)$contiguous) {
    mask <- convert(mask, "logical")
  }
  count <- length(mask) - over_all(.Call(C_array_map, "==", mask, 0, "logical"), "+", TRUE)
  positions <- .Call(C_array_select, mask, count)
  attr(positions, "increasing") <- TRUE
  positions
}

# The least and the greatest value that is not NA, or Inf and -Inf if there is none.
extremes_of <- function(x) {
  if (isS4(x)) {
    c(over_all(x, "min", TRUE), over_all(x, "max", TRUE))
  } else {
    c(min(x, Inf, na.rm = TRUE), max(x, -Inf, na.rm = TRUE))
  }
}

# R's rules: fractions are cut off, zeros are dropped, infinite numbers count as NA, and negative
# numbers name the positions to leave out.
number_positions <- function(numbers, extent, where) {
  ends <- extremes_of(numbers)
  if (ends[2L] >= extent + 1) {
    refuse_beyond(ends[2L], extent, where)
  }
  if (ends[1L] == -Inf || ends[2L] == Inf) {
    numbers[is.infinite(numbers)] <- NA
    ends <- extremes_of(numbers)
  }
  if (ends[1L] <= -1 && (ends[2L] >= 1 || anyNA(numbers))) {
    abort_argument("Negative subscripts cannot be mixed with positive ones or NA.")
  }
  if (!isS4(numbers)) {
    return(seq_len(extent)[numbers])
  }
  op <- if (is_floating(numbers@type)) "trunc" else "copy"
  positions <- flattened(.Call(C_array_map, op, numbers, 0, "double"))
  if (ends[1L] <= -1) {
    dropped <- .Call(C_array_new, NULL, extent, "logical", place_of(numbers))
    .Call(C_array_scatter, dropped, list(-positions), 1, FALSE)
    mask_positions(!dropped, extent)
  } else if (ends[1L] < 1) {
    .Call(C_array_gather, positions, list(mask_positions(positions != 0, length(positions))))
  } else {
    positions
  }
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
      resolve_subscript(subscript, x, x@shape[axis], labels[[axis]], paste("dimension", axis))
    }
  })
}

# Positions among all cells, from a vector or from a matrix with a column for each dimension.
cell_positions <- function(x, subscript, bounded = FALSE) {
  rank <- length(x@shape)
  is_matrix <- rank > 1L && (is_gpu_array(subscript) || is.matrix(subscript)) &&
    identical(dim(subscript)[-1L], rank)
  if (is_matrix && is.character(subscript)) {
    by_axis <- axis_positions(x, lapply(seq_len(rank), function(axis) subscript[, axis]))
    return(combine_axes(by_axis, x@shape))
  }
  if (is_matrix) {
    subscript <- as_operand(subscript, "subscript")
    if (type_of(subscript) != "logical") {
      subscript <- matrix_numbers(subscript, x)
    }
  }
  resolve_subscript(subscript, x, length(x), names(x), if (bounded) "the array")
}

combine_axes <- function(by_axis, shape) {
  steps <- cumprod(c(1, shape[-length(shape)]))
  1 + Reduce(`+`, Map(function(at, step) (at - 1) * step, by_axis, steps))
}

# The numeric subscript among all cells that a matrix of subscripts stands for. By R's rule the
# first 0 or NA in a row decides, and the row then gives that.
matrix_numbers <- function(subscript, x) {
  if (isS4(subscript) || length(subscript) > most_host_positions) {
    subscript <- as_type(beside(subscript, x), "double")
  }
  if (extremes_of(subscript)[1L] < 0) {
    abort_argument("A matrix of subscripts cannot hold negative numbers.")
  }
  columns <- lapply(seq_along(x@shape), function(axis) unname(trunc(subscript[, axis])))
  names_cell <- Reduce(`&`, lapply(columns, `>`, 0))
  numbers <- combine_axes(columns, x@shape)
  for (axis in rev(seq_along(columns))) {
    column <- columns[[axis]]
    largest <- extremes_of(column * names_cell)[2L]
    if (largest > x@shape[axis]) {
      refuse_beyond(largest, x@shape[axis], paste("dimension", axis))
    }
    numbers[column == 0] <- 0
    numbers[is.na(column)] <- NA
  }
  numbers
}
