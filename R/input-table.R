# Parts of a source for streamed tables (R/input-table-readers.R). Such a table is read once, when
# it is known which columns are used: into memory if it fits, and otherwise into a temporary file.

#' Tables, database queries and rasters as input
#'
#' Wherever a call takes rows, as `samples`, `newdata`, `query` or `data`, it takes these:
#'
#' | Input | Needs the packages |
#' |---|---|
#' | An Arrow table, reader or dataset, or a dplyr query on one | arrow, nanoarrow |
#' | Anything else that `nanoarrow::as_nanoarrow_array_stream()` has a method for | nanoarrow |
#' | A lazy table from `dplyr::tbl()` on a database | dbplyr |
#' | A result of `DBI::dbSendQuery()`, which is yours to clear | DBI |
#' | A result of `DBI::dbSendQueryArrow()`, likewise | DBI, nanoarrow |
#' | A `SpatRaster`, with a row for each cell and a column for each layer | terra |
#'
#' The result is that for a data frame of the same rows. So columns are matched by name, a null is
#' `NA`, and a column of text, dates or categories is an error unless it is not used. The `by` of
#' [kmeans_by()] may name such columns, or a query may be grouped by them. On a raster,
#' [predict()][predict.kmeans_cuda()] returns a raster.
#'
#' @section Memory:
#' A call reads the rows once, in blocks, and keeps the columns that it uses as doubles. They stay
#' in memory if twice their size fits there, and under the `limit` of [gpu_pool()] for `gpu = 0`.
#' Otherwise they go to a file in [tempdir()], which is removed when the call ends, also by an error
#' or an interrupt. `workers` are sent their rows, and hold them in memory. To read a table once for
#' several calls, use [write_matrix_file()].
#'
#' Reading takes about 100 to 300 MB beyond that limit, for blocks that R has yet to collect and for
#' Arrow's buffers. The result, with a label for each row, is also outside it.
#'
#' A full disk, or a stream that fails, is an error of class `cudakmeans_error_io`.
#'
#' Other packages may hold rows themselves:
#' * A dataset is read one file or one partition at a time, and so is a query that only filters it
#'   and computes columns. Of Parquet files, Arrow holds a few row groups. Of CSV and JSON files, it
#'   may hold that whole file or partition, if it parses faster than the rows are taken.
#' * Arrow may hold all the rows of any other query, such as one that sorts or joins.
#' * DuckDB 1.5.1 holds the whole result once `DBI::dbSendQuery()` or `DBI::dbSendQueryArrow()`
#'   returns. For a large query, pass `dplyr::tbl(connection, dplyr::sql(query))`. Its rows then go
#'   through a temporary table, which DuckDB keeps within its own `memory_limit`.
#'
#' A partitioned dataset is first scanned for its partitions. That reads the columns that a query
#' filters by, and all the text of CSV and JSON files. An interrupt may take effect only when Arrow
#' has reached the end of the current file or partition.
#'
#' @section Order of the rows:
#' Labels are in the order in which the rows arrive, and the start that a `seed` draws depends on
#' it. An Arrow dataset, and a query that only filters it and computes columns, keep the stored
#' order. Sort any other query, if its engine does not promise an order.
#'
#' A stream, a reader or a DBI result gives its rows only once. Make it again for another call.
#' @examplesIf requireNamespace("nanoarrow", quietly = TRUE)
#' fit <- kmeans_cuda(nanoarrow::as_nanoarrow_array_stream(iris[1:4]), 3, seed = 1)
#' table(predict(fit, nanoarrow::as_nanoarrow_array_stream(iris)), iris$Species)
#' @name streamed_tables
NULL

# A part whose rows have not been read. use_columns() passes it to load_table().
table_part <- function(x, arg) {
  reader <- open_reader(x, arg)
  list(
    arg = arg, rows = 0, reader = reader, block = seq_len(reader$columns), names = reader$names
  )
}

# Calls `visit(cells, frame)` for each block of a table's rows. `cells` is a matrix of doubles with
# the `selected` columns. `frame` is the block as it was read, with the columns `others` too.
for_table_blocks <- function(part, selected, visit, others = NULL) {
  on.exit(part$reader$close())
  while (!is.null(frame <- reading(part$arg, part$reader$read(c(selected, others))))) {
    visit(source_rows(as_source(frame, part$arg, function(names, count) selected)), frame)
  }
}

# Reads the `selected` columns of a table's part, and returns a part with only those. Its `keys` has
# the columns at the positions `key_columns`, which may be of any type.
load_table <- function(part, selected, key_columns = NULL) {
  selected <- or_default(selected, part$block)
  columns <- length(selected)
  rows <- 0
  blocks <- list()
  keys <- list()
  writer <- NULL
  on.exit(close_npy(writer))
  for_table_blocks(part, selected, others = key_columns, visit = function(cells, frame) {
    rows <<- rows + nrow(cells)
    check_extent(list(arg = part$arg, rows = rows, columns = columns))
    # The subscript makes a copy, so that a key does not refer to a batch of Arrow's.
    keys[[length(keys) + 1L]] <<- lapply(unclass(frame)[key_columns], `[`, seq_len(nrow(cells)))
    blocks[[length(blocks) + 1L]] <<- cells
    if (is.null(writer) && !fits_in_memory(8 * rows * columns)) {
      writer <<- temporary_npy(part$arg)
    }
    if (!is.null(writer)) {
      lapply(blocks, append_npy, writer = writer)
      blocks <<- list()
    }
  })
  loaded <- list(
    arg = part$arg, rows = rows, block = rep.int(1L, columns), within = seq_len(columns),
    names = part$names[selected], keys = if (rows > 0) do.call(Map, c(list(c), keys))
  )
  if (is.null(writer)) {
    return(c(loaded, list(blocks = list(do.call(rbind, blocks)))))
  }
  finish_npy(writer, columns, NULL)
  # The job's buffers are not R's, so allocating them would not make R free the blocks.
  collect_garbage(full = TRUE)
  c(loaded, list(file = c(file_layout(writer$path), is_temporary = TRUE)))
}

# Whether `bytes` of rows may stay in memory. Joining their blocks takes as much again, and a fit
# then needs most of that for its own copy.
fits_in_memory <- function(bytes) {
  pool <- .Call(C_pool_counts, 0L)
  2 * bytes <= pool$limit - pool$used && host_has_memory(2 * bytes)
}

# A writer (R/input-npy-writer.R) whose file is removed when the user's call of the package ends.
temporary_npy <- function(arg) {
  path <- tempfile("cudakmeans-", tempdir(check = TRUE), ".npy")
  do.call(on.exit, list(call("unlink", path), add = TRUE), envir = outermost_call())
  open_npy(
    path, paste0("`", arg, "` does not fit in memory, and its temporary file"),
    " To use another disk, set the environment variable TMPDIR before R starts."
  )
}

# The frame of the first function of this package on the call stack. No source outlives it.
outermost_call <- function() {
  namespace <- environment(outermost_call)
  is_own <- function(i) identical(environment(sys.function(i)), namespace)
  sys.frame(Find(is_own, seq_len(sys.nframe())))
}

# `x` with its streamed tables read, for a call that describes it more than once.
with_tables_loaded <- function(x, arg) {
  if (is_streamed_table(x)) {
    return(loaded_table(table_part(x, arg)))
  }
  for (i in if (is_stack(x)) which(vapply(x, is_streamed_table, NA))) {
    x[[i]] <- with_tables_loaded(x[[i]], paste0(arg, "[[", i, "]]"))
  }
  x
}

# As load_table(), but the result is an input that as_source() takes.
loaded_table <- function(part, selected = part$block, key_columns = NULL) {
  check_extent(list(arg = part$arg, rows = 0, columns = length(selected)))
  structure(list(part = load_table(part, selected, key_columns)), class = "cudakmeans_loaded_table")
}

is_loaded_table <- function(x) {
  inherits(x, "cudakmeans_loaded_table")
}
