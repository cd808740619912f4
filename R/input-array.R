# Fits and searches whose rows or results are arrays.

array_part <- function(x, arg) {
  if (length(x@shape) > 2L) {
    abort_argument("`", arg, "` has ", length(x@shape), " dimensions. Make it a matrix of rows.")
  }
  x <- as_column(x)
  list(
    arg = arg, rows = x@shape[1L], array = x, block = rep.int(1L, ncol(x)),
    within = seq_len(ncol(x)), names = colnames(x), row_names = rownames(x)
  )
}

# The GPU that holds the first gpu_array among a source's parts. 0 if there is none, or it is on the
# host.
source_gpu <- function(source) {
  part <- Find(function(part) !is.null(part$array), source$parts)
  if (is.null(part)) 0L else place_of(part$array)
}

# For each row of the array `x`, whether usable_rows() keeps it. It is checked where it lies, and
# only these flags are downloaded.
usable_array_rows <- function(x, metric, precision) {
  usable <- as.vector(fold(is.finite(x), "min", 2L, FALSE, "logical"))
  if (metric != "cos") {
    return(usable)
  }
  held <- if (precision == "double") x else as_type(x, precision)
  usable & as.vector(fold(held != 0, "max", 2L, FALSE, "logical"))
}

# `wanted` has the shape of each array that `out` must hold, by name. Returns them in that order.
check_out <- function(out, wanted) {
  if (is.null(out)) {
    return(NULL)
  }
  if (is_gpu_array(out)) {
    out <- list(out)
  }
  named <- !is.null(names(out))
  misnamed <- named && !setequal(names(out), names(wanted))
  if (!is.list(out) || length(out) != length(wanted) || misnamed) {
    abort_value("out", paste("NULL or a `gpu_array` for each of", listed(names(wanted))), out)
  }
  out <- stats::setNames(if (named) out[names(wanted)] else out, names(wanted))
  Map(check_out_array, out, names(out), wanted)
  if (length(out) == 2L && .Call(C_array_overlap, out[[1L]], out[[2L]])) {
    abort_argument("The two arrays in `out` share memory.")
  }
  out
}

check_out_array <- function(x, name, shape) {
  arg <- paste0("out$", name)
  check_gpu_array(x, arg)
  if (!identical(x@shape, as.double(shape))) {
    abort_argument(
      "`", arg, "` must have the size ", paste(whole(shape), collapse = " x "), ", not ",
      paste(whole(x@shape), collapse = " x "), "."
    )
  }
  types <- if (name %in% c("assignments", "index")) c("integer", "double") else cell_types[5:3]
  if (!x@type %in% types) {
    abort_argument("The type of `", arg, "` must be one of ", listed(quoted(types)), ".")
  }
  place_of(x)
}

# `out` if the native code can fill its arrays directly, which needs them on the job's own GPU, or
# on the host for a job on the CPU. Otherwise NULL.
out_for <- function(out, resources) {
  if (all(vapply(out, place_of, 0L) == resources$gpu)) out
}

# Copies an R vector or matrix into the array `x`, and returns `x` with the same names.
fill_out <- function(x, values) {
  gpu_set(x, value = values)
  labelled(x, labels_of(values))
}
