# Describes where the cells of an input lie, without copying or reading them.
#
# A source is a stack of `parts`, one below the other. Its `kept` is NULL, or the rows in use, from
# 0. Its `divisors` are NULL, or for each column the number by which native code divides its cells.
# source_rows() ignores both. Each part holds its cells in one of these fields:
# * `blocks`: the user's own vectors and matrices. Column j of the part is column `within[j]` of
#   block `block[j]`. If `single` is set, their integers are the bits of floats.
# * `array`: a gpu_array.
# * `sparse`: a dgCMatrix.
# * `file`: the path and layout of a file.
# * `object`: a matrix that only R code can read. With `reads_sparse`, it can give sparse blocks.
# A streamed table has a `reader` instead, until use_columns() loads it: see R/input-table.R.
# src/r/source.c turns this description into core's ck_source. For a plain matrix or data frame,
# src/r/plain.c makes the description, and sets `is_plain`.

# Describes `x`, which error messages call `arg`. `choose_columns(names, count)` may return the
# positions of the columns to use, in their order. The other columns may then be of any type.
as_source <- function(x, arg, choose_columns = NULL) {
  source <- if (is.null(choose_columns)) .Call(C_plain_source, x, arg)
  if (!is.null(source)) {
    return(source)
  }
  check_usable(x, arg)
  parts <- if (is_stack(x)) stack_parts(x, arg) else as_parts(x, arg)
  source <- list(
    arg = arg,
    rows = sum(vapply(parts, `[[`, 0, "rows")),
    columns = length(parts[[1L]]$block),
    names = shared_names(parts)
  )
  if (!is.null(choose_columns)) {
    source$selected <- choose_columns(source$names, source$columns)
    source$columns <- length(source$selected)
    source["names"] <- list(source$names[source$selected])
  }
  check_extent(source)
  parts <- lapply(parts, use_columns, source$selected)
  # Only now are the rows of a streamed table known.
  source$rows <- sum(vapply(parts, `[[`, 0, "rows"))
  check_extent(source)
  source$parts <- parts[vapply(parts, `[[`, 0, "rows") > 0]
  source$row_names <- stacked_row_names(source$parts)
  # Messages name rows by the parts as they were given, which prepare_source() may split.
  source$origins <- lapply(source$parts, `[`, c("arg", "rows"))
  source
}

# The steps before a job that read rows, and so can take long. Check all else first. `on_cpu` says
# that the job can skip the zeros of sparse rows.
prepare_source <- function(source, na, metric, precision, on_cpu) {
  check_na(na)
  handle_na(hold_sparse(source, compress_dense = on_cpu), na, metric, precision)
}

# Whether reading all of a source could take long enough to notice.
is_large <- function(source) {
  source$rows * source$columns > 2^22
}

has_array <- function(source) {
  !all(vapply(source$parts, function(part) is.null(part$array), NA))
}

is_stack <- function(x) {
  is.list(x) && (!is.object(x) || inherits(x, c("list", "by", "AsIs"))) && is.null(dim(x))
}

stack_parts <- function(x, arg) {
  if (length(x) == 0L) {
    abort_argument("`", arg, "` is an empty list.")
  }
  parts <- lapply(seq_along(x), function(i) {
    element <- paste0(arg, "[[", i, "]]")
    check_usable(x[[i]], element)
    is_table <- is_streamed_table(x[[i]]) || is_loaded_table(x[[i]])
    if (!is_table && length(dim(x[[i]])) != 2L && !inherits(x[[i]], names(sparse_converters))) {
      abort_value(
        element, "a matrix or a data frame", x[[i]],
        " A list is stacked by row. If it holds columns, use `as.data.frame()`."
      )
    }
    as_parts(x[[i]], element)
  })
  unlist(parts, recursive = FALSE)
}

as_parts <- function(x, arg) {
  if (inherits(x, "matrix_file")) file_parts(x) else list(as_part(x, arg))
}

as_part <- function(x, arg) {
  if (is_gpu_array(x)) {
    return(array_part(x, arg))
  }
  if (is.data.frame(x)) {
    return(frame_part(x, arg))
  }
  if (is_loaded_table(x)) {
    return(x$part)
  }
  part <- if (is_streamed_table(x)) table_part(x, arg) else container_part(x, arg)
  if (!is.null(part)) {
    return(part)
  }
  check_array(x, arg)
  flat <- length(dim(x)) < 2L
  columns <- if (flat) 1L else ncol(x)
  list(
    arg = arg,
    rows = as.double(NROW(x)),
    blocks = list(own_values(x, paste0("`", arg, "`"))),
    block = rep.int(1L, columns),
    within = seq_len(columns),
    names = if (!flat) dimnames(x)[[2L]],
    row_names = if (flat) names(x) else dimnames(x)[[1L]]
  )
}

# Columns and rows get the names that as.matrix() would give them.
frame_part <- function(x, arg) {
  blocks <- unclass(x)
  widths <- rep.int(1L, length(blocks))
  names <- names(blocks)[seq_along(blocks)] # a copy, since data.table changes names in place
  boxed <- which(lengths(lapply(blocks, attr, "dim")) == 2L)
  if (length(boxed) > 0L) {
    widths[boxed] <- vapply(blocks[boxed], ncol, 0L)
    names <- if (!is.null(names)) {
      unlist(Map(matrix_column_names, names, blocks, widths), use.names = FALSE)
    }
  }
  list(
    arg = arg,
    rows = as.double(.row_names_info(x, 2L)),
    is_frame = TRUE,
    blocks = blocks,
    block = rep.int(seq_along(widths), widths),
    within = sequence(widths),
    names = names,
    row_names = if (.row_names_info(x) > 0L) as.character(attr(x, "row.names"))
  )
}

matrix_column_names <- function(name, block, width) {
  if (width <= 1L) {
    return(rep.int(name, width))
  }
  paste(name, if (is.null(colnames(block))) seq_len(width) else colnames(block), sep = ".")
}

# The columns of a data frame are checked and converted only here, once it is known which are used.
use_columns <- function(part, selected) {
  if (!is.null(part$reader)) {
    return(load_table(part, selected))
  }
  part <- part_columns(part, selected)
  if (isTRUE(part$is_frame)) {
    used <- unique(part$block)
    part$blocks[used] <- lapply(used, column_values, part = part)
  }
  part
}

part_columns <- function(part, selected) {
  if (!is.null(part$array)) {
    part$array <- select_cells(part$array, list(NULL, selected))
  }
  if (!is.null(selected)) {
    part$block <- part$block[selected]
    part$within <- part$within[selected]
  }
  part
}

# A source with only some of its `columns`, for source_rows().
keep_columns <- function(source, columns) {
  list(
    arg = source$arg, rows = source$rows, columns = length(columns), names = source$names[columns],
    parts = lapply(source$parts, part_columns, columns)
  )
}

# Whether two sets of names are equal, whatever attributes they have themselves.
same_names <- function(x, y) {
  identical(as.vector(x), as.vector(y))
}

# The column names of a stack. Parts without names take those of the others.
shared_names <- function(parts) {
  first <- parts[[1L]]
  for (part in parts[-1L]) {
    if (length(part$block) != length(first$block)) {
      abort_argument(
        "`", part$arg, "` has ", counted(length(part$block), "column"), ", but `", first$arg,
        "` has ", length(first$block), ". The elements of a list are stacked by row."
      )
    }
    if (is.null(first$names)) {
      first <- part
    } else if (!is.null(part$names) && !same_names(part$names, first$names)) {
      at <- which(quoted(part$names) != quoted(first$names))[1L]
      abort_argument(
        "Column ", at, " is ", quoted(part$names[at]), " in `", part$arg, "`, but ",
        quoted(first$names[at]), " in `", first$arg, "`. Give all the same columns in one order."
      )
    }
  }
  first$names
}

stacked_row_names <- function(parts) {
  names <- lapply(parts, `[[`, "row_names")
  if (length(parts) == 1L) {
    return(names[[1L]])
  }
  unnamed <- lengths(names) == 0L
  if (all(unnamed)) {
    return(NULL)
  }
  names[unnamed] <- lapply(parts[unnamed], function(part) character(part$rows))
  unlist(names, use.names = FALSE)
}

check_extent <- function(source) {
  if (source$columns == 0L) {
    abort_argument("`", source$arg, "` has no columns.")
  }
  for (extent in c("rows", "columns")) {
    if (source[[extent]] > the$limits[[extent]]) {
      abort_argument(
        "`", source$arg, "` has ", whole(source[[extent]]), " ", extent, ", and the limit is ",
        whole(the$limits[[extent]]), "."
      )
    }
  }
}

# The rows in use, from 0.
kept_rows <- function(source) {
  if (is.null(source$kept)) seq_len(source$rows) - 1L else source$kept
}

rows_in_use <- function(source) {
  if (is.null(source$kept)) source$rows else length(source$kept)
}

# Spreads one value for each row in use over all rows, with NA for those left out, and names them.
by_row <- function(values, source) {
  if (!is.null(source$kept)) {
    values <- replace(rep.int(values[NA_integer_], source$rows), source$kept + 1L, values)
  }
  if (!is.null(source$row_names)) {
    names(values) <- source$row_names
  }
  values
}

# All cells of a small source as a matrix of doubles. A cell that is not finite is an error, whose
# message ends with `advice`.
finite_cells <- function(source, advice) {
  require_memory_for_copy(source)
  cells <- source_rows(source)
  # The sum needs no memory, and is finite unless a cell is not or it overflows.
  if (!is.finite(sum(cells)) && !all(is.finite(cells))) {
    at <- arrayInd(which(!is.finite(cells))[1L], c(source$rows, source$columns))
    abort_cell(source, at[1L], at[2L], advice)
  }
  cells
}
