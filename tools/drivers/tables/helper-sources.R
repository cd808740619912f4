# The same rows as each kind of streamed table. What is made lasts until the tests end.

duckdb_connection <- DBI::dbConnect(duckdb::duckdb())

duckdb_table <- function(frame) {
  name <- basename(tempfile("rows"))
  DBI::dbWriteTable(duckdb_connection, name, frame)
  name
}

dataset_of <- function(frame, format) {
  folder <- tempfile()
  dir.create(folder)
  write <- if (format == "csv") arrow::write_csv_arrow else arrow::write_parquet
  pieces <- split(frame, ceiling(3 * seq_len(nrow(frame)) / nrow(frame)))
  Map(write, pieces, file.path(folder, paste0(names(pieces), ".", format)))
  arrow::open_dataset(folder, format = format)
}

# A dataset with a folder for each combination of the columns `keys`.
partitioned <- function(frame, keys, format = "parquet", hive_style = TRUE, ...) {
  folder <- tempfile()
  withr::local_options(arrow.use_threads = FALSE)
  arrow::write_dataset(frame, folder, format, keys, hive_style = hive_style, ...)
  arrow::open_dataset(folder, format = format, partitioning = keys)
}

# A list of functions that each give the rows of `frame` anew.
table_makers <- function(frame) {
  parquet <- dataset_of(frame, "parquet")
  csv <- dataset_of(frame, "csv")
  name <- duckdb_table(frame)
  sql <- paste("SELECT * FROM", name)
  parts <- partitioned(cbind(frame, part = sort(rep_len(1:3, nrow(frame)))), "part")
  batches <- list(frame[1:9, ], frame[0, ], frame[-(1:9), ])
  list(
    table = function() arrow::arrow_table(frame),
    slice = function() arrow::record_batch(rbind(frame[1:3, ], frame))$Slice(3),
    stream = function() nanoarrow::basic_array_stream(batches),
    parquet = function() parquet,
    csv = function() csv,
    query = function() dplyr::select(dplyr::mutate(parquet, more = 1), -"more"),
    partitioned = function() dplyr::select(parts, -"part"),
    result = function() DBI::dbSendQuery(duckdb_connection, sql),
    arrow_result = function() DBI::dbSendQuery(duckdb_connection, sql, arrow = TRUE),
    result_arrow = function() DBI::dbSendQueryArrow(duckdb_connection, sql),
    lazy = function() dplyr::tbl(duckdb_connection, name)
  )
}
