# Arrow's datasets are read one file or one partition at a time, in their stored order.

frame <- tibble::tibble(
  a = as.double(1:120), b = rep_len(1:7, 120), year = rep(1:3, each = 40),
  kind = rep(c("u", "v w"), 3, each = 20)
)

rows_of <- function(table) {
  as.matrix(cudakmeans::write_matrix_file(table, withr::local_tempfile()))
}

numbers <- function(table) rows_of(dplyr::select(table, -"kind"))
piece_count <- function(dataset, filter = TRUE) length(dataset_pieces(dataset, filter))

for (format in c("parquet", "csv", "feather")) {
  test_that(paste("partition columns serve as columns, in filters and as `by`:", format), {
    query <- function(rows) dplyr::mutate(dplyr::filter(rows, year != 2, b > 1), c = a * year)
    by_kind <- function(rows) kmeans_by(rows, 2, by = "kind", seed = 1)
    for (hive_style in c(TRUE, FALSE)) {
      dataset <- partitioned(
        frame, c("year", "kind"), format, hive_style,
        max_rows_per_file = 8, max_rows_per_group = 4
      )
      expect_identical(piece_count(dataset), 6L)
      expect_identical(numbers(dataset), numbers(frame))
      expect_identical(numbers(query(dataset)), numbers(query(frame)))
      expect_identical(by_kind(dataset), by_kind(frame))
    }
  })
}

test_that("a partition of nulls is read", {
  frame$year[81:120] <- NA
  dataset <- partitioned(frame, "year")
  expect_identical(piece_count(dataset), 3L)
  expect_identical(numbers(dataset), numbers(frame))
})

test_that("a scan opens only the files of its partition, and a filter skips the others", {
  dataset <- partitioned(frame, "year")
  first <- dataset_pieces(dataset, TRUE)[[1]]()
  writeLines("not Parquet", dataset$files[3])
  expect_identical(new_scanner(first$data, NULL, first$filter)$ToTable()$num_rows, 40L)
  expect_identical(numbers(dplyr::filter(dataset, year < 3)), numbers(frame[1:80, ]))
  expect_failure_of(numbers(dataset), "io", "could not be read")
  expect_refusal(kmeans_cuda(dplyr::filter(dataset, year > 3)[c("a", "b")], 2), "has no rows")
})

test_that("a partition whose folders are not consecutive keeps the stored order", {
  folder <- withr::local_tempdir()
  for (kind in unique(frame$kind)) {
    rows <- frame[frame$kind == kind, ]
    arrow::write_dataset(rows, file.path(folder, kind), partitioning = "year")
  }
  expect_identical(numbers(arrow::open_dataset(folder)), numbers(frame[order(frame$kind), ]))
})

test_that("a column that only later files store is not taken for a partition column", {
  folder <- withr::local_tempdir()
  arrow::write_parquet(frame[1:60, -2], file.path(folder, "1.parquet"))
  arrow::write_parquet(frame[61:120, ], file.path(folder, "2.parquet"))
  frame$b[1:60] <- NA
  dataset <- arrow::open_dataset(folder, unify_schemas = TRUE)
  expect_identical(numbers(dataset), numbers(frame[names(dataset)]))
})

test_that("a union of datasets is read by the pieces of each", {
  narrow <- frame[c("a", "kind")]
  files <- lapply(list(frame, narrow), dataset_of, "parquet")
  union <- arrow::open_dataset(c(list(partitioned(frame, "year")), files))
  # The columns that the last lacks are null in all its files, which makes it one partition.
  expect_identical(piece_count(union), 3L + 3L + 1L)
  expected <- dplyr::bind_rows(frame, frame, narrow)
  expect_identical(numbers(union), numbers(expected))
})
