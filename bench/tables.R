# Rscript tables.R ROOT FOLDER HARDWARE: measures the part "tables" of bench/run-large and prints
# its record. It writes the data to FOLDER, and runs each fit in a process of its own.
arguments <- commandArgs(TRUE)
common <- new.env()
sys.source(file.path(arguments[1], "bench", "common.R"), common)
job <- list(folder = arguments[2], files = 200, rows = 2^15, columns = 32, k = 4)
job$bytes <- 8 * job$files * job$rows * job$columns
job$limit <- job$bytes / 16

# The rows of one file: Gaussian blobs, the same in every process.
job$block <- function(job, i) {
  set.seed(0)
  centres <- matrix(rnorm(job$k * job$columns, sd = 3), job$k)
  set.seed(i)
  rows <- centres[sample(job$k, job$rows, TRUE), ] + rnorm(job$rows * job$columns)
  `colnames<-`(rows, paste0("x", seq_len(job$columns)))
}

# The folders are named as those of a partitioned dataset, and can be opened as either kind.
write_dataset <- function(job) {
  for (i in seq_len(job$files)) {
    folder <- file.path(job$folder, "parquet", sprintf("part=%03d", i))
    dir.create(folder, recursive = TRUE)
    rows <- as.data.frame(job$block(job, i))
    arrow::write_parquet(rows, file.path(folder, "rows.parquet"), use_dictionary = FALSE)
  }
}

# Copies the job's files into one, with a row group for each.
write_one_file <- function(job) {
  files <- list.files(file.path(job$folder, "parquet"), recursive = TRUE, full.names = TRUE)
  tables <- lapply(files[seq_len(job$files)], arrow::read_parquet, as_data_frame = FALSE)
  arrow::write_parquet(
    do.call(arrow::concat_tables, tables), file.path(job$folder, "one.parquet"),
    chunk_size = job$rows, use_dictionary = FALSE
  )
  NULL
}

# Returns the fit, and by how many bytes the process grew at most, from before the input was opened.
measure <- function(job, kind) {
  status <- function(entry) {
    line <- grep(entry, readLines("/proc/self/status"), value = TRUE)
    1024 * as.numeric(gsub("[^0-9]", "", line))
  }
  lapply(c("cudakmeans", "arrow", "nanoarrow", "dbplyr", "duckdb"), loadNamespace)
  folder <- file.path(job$folder, "parquet")
  files <- list.files(folder, recursive = TRUE, full.names = TRUE)[seq_len(job$files)]
  connection <- DBI::dbConnect(duckdb::duckdb(config = list(
    memory_limit = paste0(job$limit / 2, "B"), threads = "1", temp_directory = tempfile()
  )))
  sql <- paste0(
    "SELECT * EXCLUDE part FROM '", folder, "/*/*.parquet' WHERE x1 > -1000 AND part::INT <= ",
    job$files
  )
  if (kind != "matrix") cudakmeans::gpu_pool(limit = job$limit, gpu = 0)
  before <- status("^VmRSS")
  rows <- switch(kind,
    matrix = do.call(rbind, lapply(seq_len(job$files), job$block, job = job)),
    dataset = arrow::open_dataset(files),
    file = arrow::open_dataset(file.path(job$folder, "one.parquet")),
    lazy = dplyr::tbl(connection, dplyr::sql(sql)),
    partitioned = arrow::open_dataset(folder) |>
      dplyr::filter(!!bquote(part <= .(job$files) & x1 > -1000)) |>
      dplyr::select(-"part"),
    result = DBI::dbSendQuery(connection, sql, arrow = TRUE)
  )
  fit <- cudakmeans::kmeans_cuda(rows, job$k, tolerance = 0.01, seed = 1, backend = "cpu")
  growth <- status("^VmHWM") - before
  list(fit = fit, growth = growth, left = length(list.files(tempdir(), "^cudakmeans-")))
}

in_new_process <- function(f, ...) {
  cluster <- parallel::makeCluster(1)
  on.exit(parallel::stopCluster(cluster))
  parallel::clusterCall(cluster, f, ...)[[1]]
}

kinds <- c(
  matrix = "A matrix, without a limit", dataset = "Parquet dataset",
  partitioned = "dplyr query on a partitioned dataset", file = "One Parquet file",
  lazy = "DuckDB query, as `tbl()`", result = "DuckDB query, after `dbSendQuery()`"
)
measure_kinds <- function(job) {
  in_new_process(write_one_file, job)
  lapply(names(kinds), in_new_process, f = measure, job = job)
}
write_dataset(job)
runs <- measure_kinds(job)
quarters <- measure_kinds(replace(job, "files", job$files / 4))
field <- function(name, of = runs) vapply(of, `[[`, 0, name)
as_first <- function(runs) vapply(runs, function(run) identical(run$fit, runs[[1]]$fit), NA)
same <- as_first(runs) & as_first(quarters)
version <- function(name) paste(name, utils::packageVersion(name))
writeLines(c(
  "# Tables beyond memory", "",
  paste0("Commit ", Sys.getenv("CUDAKMEANS_COMMIT"), " on ", arguments[3], "."),
  "Written by `bench/run-large tables`.",
  paste0("It used ", version("arrow"), " and ", version("duckdb"), "."), "",
  sprintf(
    "Blobs of %.0f x %d in %d Parquet files, %.0f MB as doubles, k = %d.",
    job$files * job$rows, job$columns, job$files, job$bytes / 1e6, job$k
  ),
  sprintf("`gpu_pool()` allows %.0f MB, and DuckDB's `memory_limit` half.", job$limit / 1e6),
  "Growth is the peak resident memory, less that before the input was opened.",
  "It includes the memory that `gpu_pool()` allows, and the result.",
  "The single file has a row group for each file of the dataset.", "",
  utils::head(common$markdown_table(
    Input = unname(kinds), `Growth, MB` = field("growth") / 1e6,
    `With a quarter of the rows, MB` = field("growth", quarters) / 1e6, `Same result` = same,
    `Files left` = as.integer(field("left"))
  ), -1)
))
quit(status = !all(same))
