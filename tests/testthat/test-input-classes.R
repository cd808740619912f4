# Vectors and matrices whose class gives them other values than those that they store.

# As haven::labelled_spss(): it stores 99 for a missing value, and as.numeric() returns that.
coded <- function(x) structure(x, class = c("coded", oldClass(x)))
.S3method("is.na", "coded", function(x) is.na(unclass(x)) | unclass(x) == 99)

# As lubridate's Period: an S4 class that stores the seconds, and has the minutes in a slot.
period_class <- methods::setClass("stand_in_period",
  contains = "numeric", slots = c(minutes = "numeric"), where = globalenv()
)
methods::setMethod("as.numeric", "stand_in_period", where = globalenv(), function(x, ...) {
  60 * x@minutes + x@.Data
})
period <- function(seconds) period_class(seconds %% 60, minutes = seconds %/% 60)

# Stores ten times its values.
tenths <- function(x) structure(10 * x, class = "tenths")
.S3method("as.double", "tenths", function(x, ...) as.vector(unclass(x)) / 10)

frame_of <- function(...) {
  structure(list(...), class = "data.frame", row.names = c(NA, -NROW(..1)))
}

values <- small_counts(60, 3) %% 50 + 100
holes <- replace(values, c(5, 67), NA)

test_backends("a value that its class calls missing is missing", {
  column <- coded(c(1:4, 99))
  expect_refusal(kmeans_cuda(frame_of(a = column), 2), "NA, NaN or Inf in row 5, column 1 (\"a\")")
  expect_identical(
    kmeans_cuda(column, 2, seed = 1, na = "omit"), kmeans_cuda(c(1:4, NA), 2, seed = 1, na = "omit")
  )
  stored <- replace(holes, is.na(holes), 99)
  expect_reads_as(coded(stored), holes)
  expect_reads_as(
    frame_of(a = coded(stored[, 1]), b = I(coded(as.integer(stored[, 2]))), c = stored[, 3]),
    `colnames<-`(holes, c("a", "b", "c"))
  )
})

test_backends("a class's own numbers are the ones clustered and searched", {
  seconds <- c(3605, 3650, 32406, 32451)
  expect_identical(kmeans_cuda(period(seconds), 2, seed = 1), kmeans_cuda(seconds, 2, seed = 1))
  named <- `dimnames<-`(values, list(paste0("r", 1:60), c("a", "b", "c")))
  expect_reads_as(tenths(named), named)
  expect_reads_as(
    frame_of(a = period(values[, 1]), m = tenths(values[, 2:3])),
    `colnames<-`(values, c("a", "m.1", "m.2"))
  )
})

test_backends("every other argument is read by its class too", {
  fit <- kmeans_cuda(values, values[1:3, ], weights = values[, 1])
  expect_identical(kmeans_cuda(values, tenths(values[1:3, ]), weights = period(values[, 1])), fit)
  expect_identical(kmeans_cuda(values, 3, init = tenths(values[1:3, ]), weights = values[, 1]), fit)
  row <- values[7, ]
  expect_identical(predict(fit, tenths(row), "distance"), predict(fit, row, "distance"))
  expect_identical(
    kmeans_cuda(values, tenths(3), tenths(0.5), list("afkmc2", tenths(4)), tenths(0.25),
      seed = period(61), nstart = tenths(2), iter.max = period(120), batch_size = tenths(20)
    ),
    kmeans_cuda(values, 3, 0.5, list("afkmc2", 4), 0.25,
      seed = 61, nstart = 2, iter.max = 120, batch_size = 20
    )
  )
  expect_identical(kmeans_path(values, tenths(2:3), seed = 1), kmeans_path(values, 2:3, seed = 1))
  expect_identical(
    knn_cuda(tenths(2), values, tenths(fit$centers), tenths(fit$cluster)), knn_cuda(2, values)
  )
  expect_refusal(kmeans_cuda(1:200, coded(99)), "`clusters` must be", "not NA")
  expect_refusal(kmeans_cuda(1:200, coded(c(1, 99))), "`clusters` has NA")
  expect_refusal(kmeans_cuda(1:3, 2, weights = coded(c(1, 99, 1))), "row 2 is NA")
  expect_refusal(knn_cuda(1, 1:3, NULL, coded(c(1, 99, 1))), "row 2 is NA")
  expect_identical(local_npy(values)[tenths(2:3), tenths(1)], values[2:3, 1])
})

test_arrays("an array is made of a class's own values", {
  expect_identical(as.vector(gpu_array(coded(c(1, 99)))), c(1, NA))
  expect_identical(as.matrix(gpu_array(tenths(values))), values)
  expect_identical(c(as.matrix(gpu_array(frame_of(a = period(c(5, 65)))))), c(5, 65))
})

test_that("plots, silhouettes and workers get a class's own values", {
  withr::local_pdf(NULL)
  fit <- kmeans_cuda(values, 3, seed = 1)
  expect_identical(plot(fit, tenths(values)), plot(fit, values))
  expect_identical(kmeans_path(tenths(values), 2:3, seed = 1), kmeans_path(values, 2:3, seed = 1))
  skip_on_cran()
  expect_identical(kmeans_cuda(tenths(values), 3, seed = 1, workers = local_cluster(2)), fit)
})

test_that("a matrix may call whole rows missing", {
  .S3method("is.na", "by_rows", function(x) unclass(x)[, 1] < 0)
  x <- structure(cbind(c(1, -1, 3), 4:6), class = "by_rows")
  expect_identical(source_rows(as_source(x, "x")), cbind(c(1, NA, 3), c(4, NA, 6)))
})

test_that("a class whose methods do not agree with each other is refused", {
  # As bit::bit(), whose is.na() looks at the integers that hold its packed values.
  .S3method("length", "packed", function(x) 4L)
  .S3method("as.double", "packed", function(x, ...) as.double(intToBits(unclass(x))[1:4]))
  packed <- structure(3L, class = "packed")
  expect_refusal(
    kmeans_cuda(frame_of(a = 1:4, b = packed), 2),
    "column 2 (\"b\")", "\"packed\"", "Convert it with `as.numeric()`"
  )
  expect_refusal(kmeans_cuda(1:4, 2, weights = packed), "`weights`", "\"packed\"")
  expect_identical(sort(c(kmeans_cuda(as.numeric(packed), 2)$centers)), c(0, 1))

  .S3method("as.double", "short", function(x, ...) 1)
  expect_refusal(kmeans_cuda(structure(1:3, class = "short"), 1), "one number for each value")
  .S3method("as.double", "opaque", function(x, ...) stop("100%s no"))
  opaque <- structure(1:3, class = "opaque")
  expect_refusal(kmeans_cuda(opaque, 1), "`samples`", "\"opaque\"", "100%s no")
  fit <- kmeans_cuda(data.frame(a = 1:3), 2, seed = 1)
  expect_identical(predict(fit, frame_of(unused = opaque, a = 1:3)), fit$cluster)
})

test_that("a vctrs class without a conversion has the values that it stores", {
  .S3method("as.double", "no_cast", function(x, ...) {
    stop(errorCondition("Can't convert", class = "vctrs_error_incompatible_type"))
  })
  expect_identical(
    kmeans_cuda(structure(values, class = "no_cast"), 3, seed = 1), kmeans_cuda(values, 3, seed = 1)
  )
})

test_that("a class without such methods costs no copy", {
  plain_s4 <- methods::setClass("plain_s4", contains = "matrix", where = globalenv())
  withr::defer(methods::removeClass("plain_s4", where = globalenv()))
  cells <- noise(20000, 50)
  for (x in list(structure(cells, class = "plain"), stats::ts(cells), I(cells), plain_s4(cells))) {
    as_source(x, "x") # S4 fills its tables of methods
    before <- gc(reset = TRUE)["Vcells", "used"]
    kmeans_cuda(x, 2, 1, seed = 1)
    expect_lt(gc()["Vcells", "max used"] - before, length(x) / 4)
  }
})

methods::removeMethod("as.numeric", "stand_in_period", where = globalenv())
methods::removeClass("stand_in_period", where = globalenv())
