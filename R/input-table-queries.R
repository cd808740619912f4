# Readers (R/input-table-readers.R) for databases: DBI's results, and dbplyr's lazy tables.

# The result is the caller's to clear.
result_reader <- function(result) {
  names <- DBI::dbColumnInfo(result)$name
  read <- function(wanted) fetch_block(result, length(names))
  list(names = names, columns = length(names), read = read, close = function() NULL)
}

fetch_block <- function(result, columns) {
  rows <- if (!DBI::dbHasCompleted(result)) DBI::dbFetch(result, block_rows(columns))
  if (NROW(rows) > 0L) rows
}

# The query runs at the first read.
lazy_table_reader <- function(x) {
  names <- as.character(dplyr::tbl_vars(x))
  connection <- dbplyr::remote_con(x)
  reader <- if (inherits(connection, "duckdb_connection")) duckdb_query else sent_query
  c(
    list(names = names, columns = length(names)),
    reader(connection, as.character(dbplyr::remote_query(x)), names)
  )
}

sent_query <- function(connection, sql, names) {
  result <- NULL
  read <- function(wanted) {
    result <<- or_default(result, DBI::dbSendQuery(connection, sql))
    fetch_block(result, length(names))
  }
  list(read = read, close = function() if (!is.null(result)) DBI::dbClearResult(result))
}

# DuckDB's R client holds the whole result of a query in memory, whatever its `memory_limit`. A
# temporary table goes to disk beyond that limit. So the query fills one, with its rows numbered,
# and that is read by ranges of the numbers.
duckdb_query <- function(connection, sql, names) {
  table <- basename(tempfile("cudakmeans_"))
  aliases <- toString(paste0("c", seq_along(names)))
  step <- block_rows(length(names))
  done <- 0
  read <- function(wanted) {
    if (done == 0) {
      DBI::dbExecute(connection, paste0(
        "CREATE TEMP TABLE ", table, " AS SELECT row_number() OVER () AS number, * FROM (", sql,
        "\n) AS query(", aliases, ")"
      ))
    }
    rows <- DBI::dbGetQuery(connection, paste(
      "SELECT", aliases, "FROM", table, "WHERE number BETWEEN", whole(done + 1), "AND",
      whole(done + step), "ORDER BY number"
    ))
    done <<- done + step
    if (nrow(rows) > 0L) stats::setNames(rows, names)
  }
  # This fails if the query has aborted a transaction, whose rollback then drops the table.
  close <- function() {
    try(DBI::dbExecute(connection, paste("DROP TABLE IF EXISTS", table)), silent = TRUE)
  }
  list(read = read, close = close)
}
