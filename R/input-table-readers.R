# Reads tables that give their rows once and in order: Arrow streams, database queries and rasters.
#
# A *reader* is a list of the `names` and the number of `columns`, and two functions:
# * `read(wanted)` returns the next rows as a data frame, or NULL at the end. Columns that are not
#   at the positions `wanted` may be NULL in it. It is valid until the next call.
# * `close()` frees what the reader holds.

# Ask this before calling dim() on an input: Arrow's methods for it may read all the rows.
is_streamed_table <- function(x) {
  if (!is.object(x) || is.atomic(x) || inherits(x, c("data.frame", "matrix_file"))) {
    return(FALSE)
  }
  if (isS4(x)) {
    return(inherits(x, c("SpatRaster", "DBIResult", "DBIResultArrow")))
  }
  inherits(x, c("ArrowObject", "arrow_dplyr_query", "tbl_sql")) || has_stream_method(x)
}

has_stream_method <- function(x) {
  has_one <- function(class) {
    !is.null(utils::getS3method("as_nanoarrow_array_stream", class, TRUE, asNamespace("nanoarrow")))
  }
  requireNamespace("nanoarrow", quietly = TRUE) && any(vapply(class(x), has_one, NA))
}

open_reader <- function(x, arg) {
  if (is_raster(x)) {
    return(reading(arg, raster_reader(x)))
  }
  if (inherits(x, "tbl_sql")) {
    return(reading(arg, lazy_table_reader(x)))
  }
  if (inherits(x, "DBIResult") && !is_duckdb_arrow_result(x)) {
    return(reading(arg, result_reader(x)))
  }
  if (!requireNamespace("nanoarrow", quietly = TRUE)) {
    abort(
      "unsupported", "Reading `", arg, "` needs the package nanoarrow. Install it, or convert `",
      arg, "` with `as.data.frame()`."
    )
  }
  reading(arg, arrow_reader(as_arrow_stream(x)))
}

# Returns `code`, in which another package reads `arg`, and gives its errors a class.
reading <- function(arg, code) {
  tryCatch(code, error = function(error) {
    abort("io", unreadable(arg, error), fields = list(parent = error))
  })
}

# The number of rows to handle at a time: about 4 MB of doubles.
block_rows <- function(columns) {
  max(2^19 %/% columns, 1)
}

# DuckDB refuses dbFetch() for a query that was sent with `arrow = TRUE`.
is_duckdb_arrow_result <- function(x) {
  inherits(x, "duckdb_result") && isTRUE(x@arrow)
}

# A list of the `schema`, and of the functions `get_next()` and `release()`.
as_arrow_stream <- function(x) {
  if (inherits(x, "DBIResultArrow")) {
    return(result_stream(x))
  }
  if (is_scannable(x)) {
    return(dataset_stream(x))
  }
  if (is_duckdb_arrow_result(x)) {
    x <- duckdb::duckdb_fetch_record_batch(x, 2^15)
  }
  stream <- nanoarrow::as_nanoarrow_array_stream(x)
  list(schema = stream$get_schema(), get_next = stream$get_next, release = stream$release)
}

# dbFetchArrow() may collect all rows first, so they are fetched in chunks. Only a chunk tells the
# schema.
result_stream <- function(result) {
  fetch_chunk <- getExportedValue("DBI", "dbFetchArrowChunk") # DBI has it from 1.2.0
  first <- fetch_chunk(result)
  get_next <- function() {
    chunk <- or_default(first, fetch_chunk(result))
    first <<- NULL
    if (chunk$length > 0L) chunk
  }
  list(
    schema = nanoarrow::infer_nanoarrow_schema(first), get_next = get_next,
    release = function() NULL
  )
}

# A stream of plain arrays is one column without a name.
arrow_reader <- function(stream) {
  is_table <- stream$schema$format == "+s"
  names <- if (is_table) names(stream$schema$children)
  columns <- if (is_table) length(stream$schema$children) else 1L
  batch <- NULL
  done <- 0
  read <- function(wanted) {
    while (is.null(batch) || done == batch$length) {
      # R's collector does not see how large a batch is, and would let many accumulate.
      if (!is.null(batch)) nanoarrow::nanoarrow_pointer_release(batch)
      batch <<- stream$get_next()
      done <<- 0
      if (is.null(batch)) {
        return(NULL)
      }
    }
    # A batch that has been sliced is freed only by the collector, so only a long one is.
    rows <- min(batch$length - done, 8 * block_rows(length(wanted)))
    arrays <- if (is_table) batch$children[wanted] else list(batch)
    first <- done + if (is_table) batch$offset else 0
    values <- vector("list", columns)
    values[wanted] <- lapply(arrays, arrow_values, first, rows, first == 0 && rows == batch$length)
    done <<- done + rows
    structure(values, names = names, class = "data.frame", row.names = .set_row_names(rows))
  }
  list(names = names, columns = columns, read = read, close = stream$release)
}

# `count` values of an array as an R vector, from `first` on, which counts from 0. Asking for an
# array's length takes longer than converting it, so that is not done first if it `may_be_all`.
arrow_values <- function(array, first, count, may_be_all) {
  values <- if (may_be_all) nanoarrow::convert_array(array)
  if (NROW(values) != count) {
    range <- list(offset = array$offset + first, length = count)
    if (array$null_count != 0) {
      range$null_count <- -1 # Arrow's value for "not counted"
    }
    array <- nanoarrow::nanoarrow_array_modify(array, range, validate = FALSE)
    values <- nanoarrow::convert_array(array)
  }
  # A column of Arrow's type `null` is like one of NA.
  if (inherits(values, "vctrs_unspecified")) rep.int(NA, count) else values
}
