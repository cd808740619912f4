# Every call gives the same result for a streamed table as for a data frame of its rows.

frame <- data.frame(small_counts(300, 2) / 4, count = 1:300, flag = 1:300 %% 3 == 0)
labelled <- cbind(kind = c("u", "v", "w"), rev(frame))
holed <- frame
holed$count[250] <- holed$X2[7] <- NA
fit <- kmeans_cuda(frame, 3, seed = 1)
plain <- table_makers(frame)
with_text <- table_makers(labelled)
with_nulls <- table_makers(holed)

for (kind in names(plain)) {
  test_that(paste("every call takes:", kind), {
    same <- function(f) expect_identical(f(plain[[kind]]()), f(frame))
    same(function(rows) kmeans_cuda(rows, 3, seed = 1))
    same(function(rows) kmeans_path(rows, 2:4, seed = 1))
    same(function(rows) kmeans_path(list(frame, rows), 2:3, seed = 1))
    same(function(rows) kmeans_by(list(a = rows), 2, seed = 1))
    same(function(rows) residuals(fit, rows))
    same(function(rows) neighbors_cuda(rows, 3))
    same(function(rows) knn_cuda(3, rows))
    same(function(rows) neighbors_within(frame, 9, query = rows))
    same(function(rows) neighbors_cuda(neighbors_index(rows), 3, frame))
    same(function(rows) as.matrix(write_matrix_file(rows, withr::local_tempfile())))
    withr::local_pdf(NULL)
    same(function(rows) plot(fit, rows))
  })

  test_that(paste("names, text and nulls are as in a data frame:", kind), {
    expect_identical(predict(fit, with_text[[kind]]()), fit$cluster)
    expect_refusal(kmeans_cuda(with_text[[kind]](), 3), "column 1 (\"kind\") holds text")
    expect_refusal(predict(kmeans_cuda(faithful, 2), plain[[kind]]()), "lacks", "\"waiting\"")
    expect_refusal(kmeans_cuda(with_nulls[[kind]](), 3), "row 7, column 2 (\"X2\")")
    same <- function(makers, rows, f) expect_identical(f(makers[[kind]]()), f(rows))
    same(with_nulls, holed, function(rows) kmeans_cuda(rows, 3, seed = 1, na = "omit"))
    same(with_text, tibble::as_tibble(labelled), function(rows) {
      kmeans_by(rows, 2, by = c("kind", "flag"), seed = 1)
    })
  })
}

test_that("kmeans_by() takes a vector, or the groups of a query", {
  expected <- kmeans_by(tibble::as_tibble(labelled), 2, by = "kind", seed = 1)
  for (make in with_text[c("parquet", "lazy")]) {
    expect_identical(kmeans_by(dplyr::group_by(make(), kind), 2, seed = 1), expected)
  }
  expect_identical(
    kmeans_by(plain$stream(), 2, by = labelled$kind, seed = 1),
    kmeans_by(tibble::as_tibble(frame), 2, by = labelled$kind, seed = 1)
  )
  expect_refusal(kmeans_by(plain$table(), 2), "`by` is needed")
  expect_refusal(kmeans_by(plain$table(), 2, by = "absent"), "lacks", "absent")
})

test_that("queries that filter, sort or limit give their own rows", {
  same <- function(query) {
    expected <- kmeans_cuda(query(tibble::as_tibble(frame)), 3, seed = 1)
    for (make in plain[c("table", "parquet", "partitioned", "lazy")]) {
      expect_identical(kmeans_cuda(query(make()), 3, seed = 1), expected)
    }
  }
  same(function(rows) dplyr::mutate(dplyr::filter(rows, count > 150), twice = 2 * X1))
  same(function(rows) dplyr::arrange(rows, -count))
  same(function(rows) head(dplyr::arrange(rows, -count), 50))
  none <- dplyr::filter(plain$parquet(), count < 0)
  expect_refusal(kmeans_cuda(none, 3), "has no rows")
  expect_identical(predict(fit, none), integer())
})

test_that("a batch that is too long for one block is read in slices, with its nulls and keys", {
  wide <- tibble::as_tibble(as.data.frame(small_counts(4300, 1000)))
  wide$V7[4299] <- NA
  wide$kind <- rep(c("u", NA), c(4250, 50))
  by_kind <- function(rows) kmeans_by(rows, 2, by = "kind", tolerance = 1, seed = 1, na = "omit")
  expect_identical(by_kind(arrow::record_batch(wide)$Slice(5)), by_kind(wide[-(1:5), ]))
})

test_that("a query that joins or aggregates gives its own rows", {
  other <- data.frame(count = seq(300L, 2L, by = -2L), extra = 1:150 / 8)
  queries <- list(
    function(rows) dplyr::arrange(dplyr::inner_join(rows, other, by = "count"), extra),
    function(rows) dplyr::arrange(dplyr::summarise(rows, total = sum(count), .by = X1), X1)
  )
  for (query in queries) {
    expected <- kmeans_cuda(query(tibble::as_tibble(frame)), 3, seed = 1)
    for (make in plain[c("table", "parquet", "partitioned")]) {
      expect_identical(kmeans_cuda(query(make()), 3, seed = 1), expected)
    }
  }
})

test_that("Arrow's other types are numbers, or are refused as in a data frame", {
  typed <- function(values, type) arrow::arrow_table(a = arrow::Array$create(values)$cast(type))
  expected <- kmeans_cuda(data.frame(a = 1:9), 2, seed = 1)
  for (type in list(arrow::int64(), arrow::uint8(), arrow::float32(), arrow::decimal128(12, 2))) {
    expect_identical(kmeans_cuda(typed(1:9, type), 2, seed = 1), expected)
  }
  column <- arrow::chunked_array(1:4, 5:9)
  expect_identical(kmeans_cuda(column, 2, seed = 1), kmeans_cuda(1:9, 2, seed = 1))
  expect_refusal(kmeans_cuda(typed(1:9, arrow::date32()), 2), "holds dates")
  expect_refusal(kmeans_cuda(arrow::arrow_table(a = list(1, 2)), 2), "is a list")
  nulls <- arrow::arrow_table(a = 1:2, b = arrow::Array$create(c(NA, NA), arrow::null()))
  expect_refusal(kmeans_cuda(nulls, 2), "in every row of column 2")
})

test_that("SQLite's lazy tables and results are read in blocks, and leave no result open", {
  connection <- withr::local_db_connection(DBI::dbConnect(RSQLite::SQLite()))
  wide <- tibble::as_tibble(as.data.frame(small_counts(1200, 1000)))
  wide$V7[1:600] <- NA
  wide$kind <- rep(c("u", "v"), 600)
  DBI::dbWriteTable(connection, "wide", wide)
  by_kind <- function(rows) kmeans_by(rows, 2, by = "kind", tolerance = 1, seed = 1, na = "omit")
  expected <- by_kind(wide)
  lazy <- dplyr::tbl(connection, "wide")
  expect_identical(by_kind(lazy), expected)
  expect_refusal(kmeans_cuda(lazy, 2), "holds text")
  for (send in list(DBI::dbSendQuery, DBI::dbSendQueryArrow)) {
    # RSQLite warns if an earlier result is still open.
    expect_no_warning(result <- send(connection, "SELECT * FROM wide"))
    expect_identical(by_kind(result), expected)
    DBI::dbClearResult(result)
  }
})
