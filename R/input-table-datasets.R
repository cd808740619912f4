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

# A stream as as_arrow_stream() returns it. If it can, it scans one file at a time, so that Arrow
# never holds more than that.
dataset_stream <- function(x) {
  is_query <- inherits(x, "arrow_dplyr_query")
  dataset <- if (is_query) x$.data else x
  batch_size <- block_rows(length(names(dataset$schema)))
  scan <- function(data) {
    if (is_query) {
      data <- structure(replace(unclass(x), ".data", list(data)), class = class(x))
    }
    nanoarrow::as_nanoarrow_array_stream(arrow::Scanner$create(data, batch_size = batch_size))
  }
  files <- separable_files(dataset)
  scan_next_file <- function() {
    part <- file_factory(dataset, files[1L])$Finish(dataset$schema)
    files <<- files[-1L]
    scan(part)
  }
  stream <- if (length(files) > 0L) scan_next_file() else scan(dataset)
  get_next <- function() {
    while (is.null(batch <- stream$get_next()) && length(files) > 0L) {
      stream$release()
      stream <<- scan_next_file()
    }
    batch
  }
  list(schema = stream$get_schema(), get_next = get_next, release = function() stream$release())
}

# The files of a dataset, or NULL if they cannot be read apart. That is so for a partitioned
# dataset, which takes some columns from the names of its folders.
separable_files <- function(dataset) {
  files <- if (inherits(dataset, "FileSystemDataset")) dataset$files
  if (length(files) > 1L) {
    stored <- names(file_factory(dataset, files[1L])$Inspect())
    if (all(names(dataset$schema) %in% stored)) files
  }
}

file_factory <- function(dataset, path) {
  arrow::FileSystemDatasetFactory$create(dataset$filesystem, paths = path, format = dataset$format)
}
