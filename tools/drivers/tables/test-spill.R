# Tables that do not fit in memory go to a temporary file, which never outlasts the call.

frame <- as.data.frame(small_counts(40000, 16))
makers <- table_makers(frame)
quick_fit <- function(rows, ...) kmeans_cuda(rows, 3, 0.5, seed = 1, backend = "cpu", ...)
fit <- quick_fit(frame)
quarter <- 8 * prod(dim(frame)) / 4

test_that("a table that fits stays in memory", {
  expect_identical(expect_spills(quick_fit(makers$parquet()), 0), fit)
})

test_that("a table of four times the limit gives the result in memory", {
  local_limit(quarter, gpu = 0)
  for (make in makers) {
    expect_identical(expect_spills(quick_fit(make())), fit)
  }
})

test_that("rows that were in memory go to the file once the limit is reached", {
  local_limit(4 * quarter, gpu = 0)
  expect_identical(expect_spills(quick_fit(makers$parquet())), fit)
})

test_that("the file lasts as long as each call needs it", {
  withr::local_pdf(NULL)
  cluster <- local_cluster(2)
  calls <- list(
    function(rows) kmeans_path(rows, 2:3, tolerance = 0.5, seed = 1, silhouette = 100),
    function(rows) kmeans_by(rows, 2, by = rep(1:40, 1000), tolerance = 0.5, seed = 1),
    function(rows) predict(fit, rows),
    function(rows) plot(fit, rows, sample = 100),
    function(rows) neighbors_cuda(rows, 2, frame[1:5, ]),
    function(rows) neighbors_cuda(frame[1:5, ], 2, rows),
    function(rows) quick_fit(rows, workers = cluster)
  )
  expected <- lapply(calls, function(call) call(tibble::as_tibble(frame)))
  local_limit(6 * quarter, gpu = 0)
  for (i in seq_along(calls)) {
    expect_identical(expect_spills(calls[[i]](makers$stream())), expected[[i]])
  }
})

test_that("an error after the rows are read leaves no file", {
  local_limit(quarter, gpu = 0)
  holed <- arrow::arrow_table(rbind(frame, NA))
  expect_spills(expect_refusal(quick_fit(holed), "row 40001"))
})

test_that("a stream that fails half-way is an error that leaves nothing", {
  dataset <- dataset_of(frame, "parquet")
  writeLines("not Parquet", dataset$files[3])
  local_limit(quarter, gpu = 0)
  connections <- nrow(showConnections())
  expect_spills(expect_failure_of(quick_fit(dataset), "io", "`samples` could not be read"))
  path <- withr::local_tempfile()
  expect_spills(expect_failure_of(write_matrix_file(dataset, path), "io", "`x`"), 0)
  expect_false(file.exists(path))
  expect_identical(nrow(showConnections()), connections)
})

test_that("DuckDB is left without a temporary table, also in a transaction or after an error", {
  failing <- "SELECT IF(range < 500000, range, error('broken')) AS a FROM range(600000)"
  expect_failure_of(quick_fit(dplyr::tbl(duckdb_connection, dplyr::sql(failing))), "io", "broken")
  expect_identical(DBI::dbWithTransaction(duckdb_connection, quick_fit(makers$lazy())), fit)
  expect_no_match(DBI::dbListTables(duckdb_connection), "cudakmeans")
})

test_that("a stream that has been read is an error the second time", {
  stream <- makers$stream()
  quick_fit(stream)
  expect_failure_of(quick_fit(stream), "io", "could not be read")
})

test_that("a full disk is an error that leaves nothing", {
  output <- run_with_file_limit(blocks = 1000, quote({
    invisible(gpu_pool(limit = 1e6, gpu = 0))
    rows <- nanoarrow::as_nanoarrow_array_stream(data.frame(a = runif(1e6)))
    error <- tryCatch(kmeans_cuda(rows, 2), error = identity)
    writeLines(c(class(error)[1], grepl("TMPDIR", error$message), list.files(tempdir())))
  }))
  expect_identical(output, c("cudakmeans_error_io", "TRUE"))
})

test_that("an interrupt while the file is written leaves no file and no connection", {
  skip_without_sigint()
  local_limit(quarter, gpu = 0)
  append_rows <- append_npy
  local_mocked_bindings(.package = "cudakmeans", append_npy = function(writer, cells) {
    append_rows(writer, cells)
    tools::pskill(Sys.getpid(), tools::SIGINT)
    Sys.sleep(10)
  })
  # Unlike showConnections(), this does not first let the collector close what was left open.
  connections <- getAllConnections()
  for (make in makers) {
    outcome <- expect_spills(tryCatch(quick_fit(make()), interrupt = identity))
    expect_s3_class(outcome, "interrupt")
    expect_identical(getAllConnections(), connections)
  }
  expect_no_match(DBI::dbListTables(duckdb_connection), "cudakmeans")
})

test_that("`scale` and `size` give the result in memory", {
  calls <- list(
    function(rows) quick_fit(rows, scale = TRUE),
    function(rows) quick_fit(rows, size = "equal"),
    function(rows) predict(scaled, rows)
  )
  scaled <- quick_fit(frame, scale = TRUE)
  expected <- lapply(calls, function(call) call(frame))
  local_limit(4 * quarter, gpu = 0)
  for (i in seq_along(calls)) {
    expect_identical(expect_spills(calls[[i]](makers$partitioned())), expected[[i]])
  }
})

test_that("a query that sorts gives the result in memory", {
  sorted <- function(rows) do.call(dplyr::arrange, c(list(rows), lapply(names(frame), as.name)))
  expected <- quick_fit(sorted(tibble::as_tibble(frame)))
  local_limit(quarter, gpu = 0)
  expect_identical(expect_spills(quick_fit(sorted(makers$parquet()))), expected)
})
