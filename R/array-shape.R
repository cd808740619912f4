# The dimensions and names of arrays, and the functions that rearrange or join them.

#' @export
dim.gpu_array <- function(x) {
  if (length(x@shape) > 1L) as.integer(x@shape)
}

#' @export
length.gpu_array <- function(x) {
  cells <- prod(x@shape)
  if (cells <= .Machine$integer.max) as.integer(cells) else cells
}

#' @export
`dim<-.gpu_array` <- function(x, value) {
  shape <- if (is.null(value)) length(x) else check_dim(value, "dim")
  if (prod(shape) != length(x)) {
    abort_argument(
      "The dimensions ", paste(whole(shape), collapse = " x "), " do not hold the array's ",
      counted(length(x), "cell"), "."
    )
  }
  reshaped(x, shape)
}

# `x` in another shape, without names: a view if the strides allow one, and otherwise a copy.
reshaped <- function(x, shape) {
  view <- .Call(C_array_reshape, x, shape)
  if (is.null(view)) .Call(C_array_reshape, convert(x, x@type), shape) else view
}

flattened <- function(x) {
  reshaped(x, length(x))
}

all_labels <- function(x) {
  labels <- labels_of(x)
  if (length(labels) == 0L) vector("list", length(shape_of(x))) else labels
}

#' @export
dimnames.gpu_array <- function(x) {
  if (length(x@shape) > 1L && length(x@labels) > 0L) x@labels
}

#' @export
`dimnames<-.gpu_array` <- function(x, value) {
  if (!is.null(value) && (!is.list(value) || length(value) > length(dim(x)))) {
    abort_value("dimnames", "NULL or a list with names for each dimension of an array", value)
  }
  value <- lapply(value, as.character)
  if (length(value) > 0L) {
    length(value) <- length(x@shape)
  }
  wrong <- which(lengths(value) != 0L & lengths(value) != x@shape)[1L]
  if (!is.na(wrong)) {
    abort_argument(
      "Dimension ", wrong, " has the extent ", whole(x@shape[wrong]), ", but ",
      counted(length(value[[wrong]]), "name"), "."
    )
  }
  labelled(x, value)
}

#' @export
names.gpu_array <- function(x) {
  if (length(x@shape) == 1L) all_labels(x)[[1L]]
}

#' @export
`names<-.gpu_array` <- function(x, value) {
  if (is.null(value)) {
    return(if (length(x@shape) == 1L) labelled(x, list()) else x)
  }
  if (length(x@shape) > 1L || length(value) > length(x)) {
    abort_argument("`names` are for a vector, with at most one for each cell. See `dimnames()`.")
  }
  labelled(x, list(as.character(value)[seq_len(length(x))]))
}

as_column <- function(x) {
  if (length(x@shape) > 1L) x else labelled(reshaped(x, c(x@shape, 1)), list(names(x), NULL))
}

#' @export
t.gpu_array <- function(x) {
  if (length(x@shape) > 2L) {
    abort_argument("`t()` needs a matrix or a vector. See `aperm()`.")
  }
  permuted(as_column(x), 2:1)
}

#' @export
aperm.gpu_array <- function(a, perm = NULL, resize = TRUE, ...) {
  rank <- length(a@shape)
  order <- if (is.null(perm)) rank:1 else check_axes(a, perm, "perm")
  if (length(order) != rank) {
    abort_argument("`perm` must name each of the ", counted(rank, "dimension"), ".")
  }
  if (check_flag(resize, "resize")) permuted(a, order) else reshaped(permuted(a, order), a@shape)
}

permuted <- function(x, order) {
  labelled(.Call(C_array_permute, x, order), all_labels(x)[order])
}

check_axes <- function(x, axes, arg) {
  found <- if (is.character(axes)) match(axes, names(x@labels)) else axes
  if (!are_whole(found, 1, length(x@shape)) || anyDuplicated(found)) {
    abort_value(arg, paste("different dimensions from 1 to", length(x@shape)), axes)
  }
  as.integer(found)
}

# Keeps the dimensions `kept`. All others have extent 1.
keep_axes <- function(x, kept) {
  labels <- all_labels(x)[kept]
  if (length(kept) <= 1L || all(lengths(labels) == 0L)) {
    names(labels) <- NULL
  }
  labelled(reshaped(x, if (length(kept) == 0L) 1 else x@shape[kept]), labels)
}

# As drop(). An array of a single cell keeps its name if only one dimension gives it one.
drop_extents <- function(x) {
  kept <- which(x@shape != 1)
  named <- which(lengths(x@labels) > 0L)
  if (length(kept) == length(x@shape)) {
    return(x)
  }
  keep_axes(x, if (length(kept) == 0L && length(named) == 1L) named else kept)
}

#' @export
c.gpu_array <- function(..., recursive = FALSE, use.names = TRUE) { # nolint: object_name_linter.
  pieces <- lapply(Filter(Negate(is.null), list(...)), as_operand, "...")
  columns <- lapply(unname(pieces), function(x) `dim<-`(x, c(length(x), 1)))
  joined <- bind_arrays(columns, 1L, character(length(pieces)))
  labelled(flattened(joined), if (check_flag(use.names, "use.names")) list(joined_names(pieces)))
}

# The names that base R makes from the pieces' own, and from those of their arguments.
joined_names <- function(pieces) {
  if (!is.null(c(names(pieces), unlist(lapply(pieces, names))))) {
    names(unlist(lapply(pieces, function(x) stats::setNames(raw(length(x)), names(x)))))
  }
}

#' @export
cbind.gpu_array <- function(..., deparse.level = 1) { # nolint: object_name_linter.
  bind_arrays(list(...), 2L, piece_names(substitute(list(...)), deparse.level))
}

#' @export
rbind.gpu_array <- function(..., deparse.level = 1) { # nolint: object_name_linter.
  bind_arrays(list(...), 1L, piece_names(substitute(list(...)), deparse.level))
}

# The name that each argument gives to its row or column, if it is a vector.
piece_names <- function(call, level) {
  arguments <- as.list(call)[-1L]
  names <- if (is.null(names(arguments))) character(length(arguments)) else names(arguments)
  symbols <- !nzchar(names) & vapply(arguments, is.symbol, NA) & isTRUE(level >= 1)
  replace(names, symbols, vapply(arguments[symbols], as.character, ""))
}

# The extent that all pieces must share: their rows for cbind(), and their columns for rbind().
shared_extent <- function(shapes, across) {
  extents <- unique(vapply(shapes[lengths(shapes) == 2L], `[`, 0, across))
  if (length(extents) > 1L) {
    abort_argument(
      "The matrices to bind have ", whole(extents[1L]), " and ", whole(extents[2L]), " ",
      c("rows", "columns")[across], "."
    )
  }
  if (length(extents) == 1L) extents else max(vapply(shapes, prod, 0))
}

# Joins matrices and vectors along one dimension. Empty vectors are left out, as in base R.
bind_arrays <- function(pieces, along, names) {
  gpu <- place_of(Find(is_gpu_array, pieces))
  pieces <- lapply(pieces, function(x) if (!is.null(x)) as_operand(x, "..."))
  across <- 3L - along
  extent <- shared_extent(lapply(pieces, shape_of), across)
  is_matrix <- lengths(lapply(pieces, shape_of)) == 2L
  type <- common_type(Filter(Negate(is.null), pieces))
  used <- is_matrix | vapply(pieces, length, 0) > 0 | extent == 0
  pieces <- Map(function(x, name, is_matrix) {
    x <- if (isS4(x)) x else upload(if (is.null(x)) logical() else x, type, gpu)
    if (is_matrix) {
      return(x)
    }
    check_recycling(length(x), extent)
    labels <- list(if (length(x) == extent) names(x), if (nzchar(name)) name)
    column <- labelled(recycled(x, c(extent, 1)), labels)
    if (along == 2L) column else t(column)
  }, pieces[used], names[used], is_matrix[used])

  widths <- vapply(pieces, function(x) x@shape[along], 0)
  shape <- replace(c(extent, extent), along, sum(widths))
  result <- .Call(C_array_new, NULL, check_dim(shape, "dim"), type, gpu)
  for (i in seq_along(pieces)) {
    first <- replace(c(1, 1), along, sum(widths[seq_len(i - 1L)]) + 1)
    part <- .Call(C_array_slice, result, first, pieces[[i]]@shape, c(1, 1))
    .Call(C_array_map, "copy", pieces[[i]], 0, part)
  }
  labelled(result, bound_labels(unname(lapply(pieces, all_labels)), widths, along))
}

bound_labels <- function(labels, widths, along) {
  joined <- lapply(labels, `[[`, along)
  unnamed <- lengths(joined) == 0L
  joined[unnamed] <- lapply(widths[unnamed] * !all(unnamed), character)
  shared <- Find(Negate(is.null), lapply(labels, `[[`, 3L - along))
  list(unlist(joined), shared)[c(along, 3L - along)]
}
