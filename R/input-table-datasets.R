# Streams for Arrow's datasets and for dplyr queries on them. The stream that nanoarrow would make
# reads far ahead of a slow consumer, and that of a query may give its batches in any order.

# Whether `x` is a dataset, or a query that only filters rows and computes columns. Arrow's Scanner
# gives the rows of those in their stored order.
is_scannable <- function(x) {
  if (!inherits(x, "arrow_dplyr_query")) {
    return(inherits(x, "Dataset"))
  }
  by_row <- c(".data", "selected_columns", "filtered_rows", "group_by_vars", "drop_empty_groups")
  steps <- Filter(function(step) !is.null(step) && !(is.vector(step) && !length(step)), unclass(x))
  all(names(steps) %in% by_row) && inherits(steps$.data, c("Dataset", "ArrowTabular"))
}

# A stream as as_arrow_stream() returns it. It scans one piece of the dataset at a time, and none
# before a batch is asked for: a scan without threads that is released early still reads to its end.
dataset_stream <- function(x) {
  query <- list(.data = x, filtered_rows = TRUE)
  if (inherits(x, "arrow_dplyr_query")) {
    query <- unclass(x)
  }
  scanner_of <- function(piece) new_scanner(piece$data, query$selected_columns, piece$filter)
  whole <- list(data = query$.data, filter = query$filtered_rows)
  pieces <- stream <- NULL
  release <- function() {
    if (!is.null(stream)) stream$release()
    stream <<- NULL
  }
  get_next <- function() {
    pieces <<- or_default(pieces, dataset_pieces(whole$data, whole$filter))
    while (is.null(batch <- if (!is.null(stream)) stream$get_next()) && length(pieces) > 0L) {
      release()
      stream <<- nanoarrow::as_nanoarrow_array_stream(scanner_of(pieces[[1L]]()))
      pieces <<- pieces[-1L]
    }
    batch
  }
  schema <- nanoarrow::as_nanoarrow_schema(scanner_of(whole)$schema)
  list(schema = schema, get_next = get_next, release = release)
}

# A Scanner that reads as little ahead as Arrow allows.
# * With threads, Arrow goes on reading while R is busy. Without, it reads only while R waits for a
#   batch. The exception is text, of which it then accumulates nearly all the rows.
# * By default it keeps the bytes that it has read of a Parquet file until the end of that file.
# * It decodes a number of batches ahead, so they have a quarter of a block's rows. A wide table
#   keeps longer ones, since R takes some time for each column of each batch.
new_scanner <- function(data, projection, filter) {
  format <- if (inherits(data, "FileSystemDataset")) data$format$type
  rows <- block_rows(length(or_default(projection, names(data$schema))))
  arrow::Scanner$create(
    data, projection, filter,
    use_threads = any(format %in% c("csv", "json")),
    batch_size = max(rows %/% 4, min(rows, 2^12)),
    fragment_scan_options = if (identical(format, "parquet")) {
      arrow::FragmentScanOptions$create(
        format,
        pre_buffer = FALSE, use_buffered_stream = TRUE, buffer_size = 2^16
      )
    }
  )
}

# Divides the rows of `data` that pass `filter` into files or partitions, in their stored order.
# Returns a function for each piece, which gives its own `data` and `filter`.
dataset_pieces <- function(data, filter) {
  if (inherits(data, "UnionDataset")) {
    return(do.call(c, lapply(data$children, dataset_pieces, filter)))
  }
  files <- if (inherits(data, "FileSystemDataset")) data$files
  if (length(files) <= 1L) {
    return(list(function() list(data = data, filter = filter)))
  }
  # A file that is opened alone lacks the columns that come from the names of its folders.
  keys <- setdiff(names(data$schema), names(file_factory(data, files[1L])$Inspect()))
  if (length(keys) > 0L) {
    filters <- partition_filters(data, keys, filter)
    return(lapply(filters, function(filter) function() list(data = data, filter = filter)))
  }
  lapply(files, function(path) {
    function() list(data = file_factory(data, path)$Finish(data$schema), filter = filter)
  })
}

file_factory <- function(dataset, path) {
  arrow::FileSystemDatasetFactory$create(dataset$filesystem, paths = path, format = dataset$format)
}

# For each partition, `filter` with the condition that the columns `keys` have its values. Arrow
# opens only the files that can meet it. If the keys do not divide the rows into consecutive
# partitions, as when they are columns that only later files store, the list has `filter` alone.
partition_filters <- function(dataset, keys, filter) {
  runs <- constant_runs(new_scanner(dataset, keys, filter)$ToRecordBatchReader())
  if (is.null(runs) || anyDuplicated(lapply(runs, lapply, as.vector))) {
    return(list(filter))
  }
  lapply(runs, function(values) {
    Reduce(`&`, c(Map(has_value, keys, values), if (!isTRUE(filter)) list(filter)))
  })
}

# For each run of batches whose rows are all equal, that row as a list of Arrow arrays. The result
# is NULL if the rows of some batch differ.
constant_runs <- function(batches) {
  on.exit(batches$Close())
  runs <- list()
  last <- NULL
  while (!is.null(batch <- batches$read_next_batch())) {
    values <- lapply(batch$columns, unique)
    if (any(vapply(values, length, 0) > 1)) {
      return(NULL)
    }
    if (batch$num_rows > 0L && !equal_rows(values, last)) {
      runs[[length(runs) + 1L]] <- last <- values
    }
  }
  runs
}

equal_rows <- function(row, other) {
  !is.null(other) && all(mapply(function(a, b) a$Equals(b), row, other))
}

# Unlike `==`, this also matches a null with a null.
has_value <- function(column, value) {
  arrow::Expression$create(
    "is_in", arrow::Expression$field_ref(column),
    options = list(value_set = value, skip_nulls = FALSE)
  )
}
