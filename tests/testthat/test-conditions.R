# Each message that gives advice, and what happens when the advice is followed.

x <- iris_rows()
fit <- kmeans_cuda(x, 3, seed = 1)

advice_of <- function(code, ...) {
  conditionMessage(expect_refusal(code, ...)) # nolint: object_usage_linter.
}

# Runs the code that a message quotes, from where it starts with `start`. `...` has its variables.
follow <- function(message, start, ...) {
  pieces <- strsplit(message, "`", fixed = TRUE)[[1]]
  eval(str2lang(pieces[startsWith(pieces, start)][1]), list(...), parent.frame())
}

# As the objects of other packages: neither a vector nor a list, but with two dimensions.
container <- function(class, ...) {
  .S3method("dim", class[1], function(x) c(150L, 4L))
  structure(list2env(list(...)), class = class)
}

test_that("a container of another package gets a conversion that it has", {
  table <- container(c("stand_in_table", "ArrowTabular"))
  .S3method("as.data.frame", "stand_in_table", function(x, ...) iris[1:4])
  expect_no_match(advice_of(kmeans_cuda(table, 3), "`as.data.frame()`"), "as.matrix")
  expect_identical(kmeans_cuda(as.data.frame(table), 3, seed = 1), fit)

  other <- container("stand_in_matrix")
  expect_no_match(advice_of(kmeans_cuda(list(x, other), 3), "Take a matrix"), "as.matrix")
  .S3method("as.matrix", "stand_in_matrix", function(object, ...) x)
  expect_refusal(predict(fit, other), "`as.matrix()`")
  expect_identical(predict(fit, as.matrix(other)), fit$cluster)

  cells <- container(
    c("stand_in_cells", "SingleCellExperiment", "SummarizedExperiment"),
    PCA = x, counts = t(x)
  )
  message <- advice_of(kmeans_cuda(cells, 3))
  expect_no_match(message, "as.matrix")
  reduced <- follow(message, "reducedDim", x = cells, reducedDim = function(x, name) x[[name]])
  expect_identical(kmeans_cuda(reduced, 3, seed = 1), fit)
  counts <- follow(message, "t(", x = cells, assay = function(x) x$counts)
  expect_identical(kmeans_cuda(counts, 3, seed = 1), fit)

  seurat <- container(c("stand_in_seurat", "Seurat"), pca = x)
  message <- advice_of(neighbors_cuda(seurat, 3))
  expect_no_match(message, "as.matrix")
  reduced <- follow(message, "Embeddings", x = seurat, Embeddings = function(x, name) x[[name]])
  expect_identical(knn_cuda(3, reduced), knn_cuda(3, x))
})

test_backends("the advice for missing values works, also through terra::predict()", {
  # As terra's method, which keeps `na.rm` for itself and passes a data frame of cells.
  raster_predict <- function(cells, model, na.rm = FALSE) { # nolint: object_name_linter.
    used <- if (na.rm) complete.cases(cells) else TRUE
    replace(rep(NA, nrow(cells)), used, predict(model, cells[used, ]))
  }
  for (missing in list(cbind(7, 2), cbind(7, 1:4))) {
    cells <- as.data.frame(replace(x, missing, NA))
    expected <- replace(fit$cluster, 7, NA)
    expect_refusal(raster_predict(cells, fit), "`terra::predict()`", "`na.rm = TRUE`")
    expect_identical(raster_predict(cells, fit, na.rm = TRUE), expected)
    expect_identical(predict(fit, cells, na = "omit"), expected)
  }
  for (call in list(
    function(...) kmeans_cuda(cells, 3, ...)$cluster,
    function(...) kmeans_path(cells, 3, ...)$fits[[1]]$cluster,
    function(...) predict(fit, cells, ...),
    function(...) neighbors_cuda(cells, 1, ...)$index,
    function(...) knn_cuda(1, cells, ...)
  )) {
    expect_refusal(call(), "`na = \"omit\"`")
    expect_refusal(call(na.rm = TRUE), "`na.rm` is not an argument", "`na = \"omit\"`")
    expect_refusal(call(na.action = na.omit), "`na = \"omit\"`")
    expect_identical(which(is.na(call(na = "omit"))), 7L)
  }
})

test_backends("the advice for values that a metric or a precision cannot take works", {
  zero <- rbind(x, 0)
  expect_refusal(kmeans_cuda(zero, 3, metric = "cos"), "`na = \"omit\"`", "`metric = \"L2\"`")
  expect_identical(sum(kmeans_cuda(zero, 3, metric = "cos", na = "omit")$size), 150L)
  expect_identical(sum(kmeans_cuda(zero, 3, metric = "L2")$size), 151L)
  by_angle <- kmeans_cuda(x, 3, metric = "cos", seed = 1)
  expect_no_match(advice_of(predict(by_angle, zero), "`na = \"omit\"`"), "L2")
  expect_identical(predict(by_angle, zero, na = "omit"), c(by_angle$cluster, NA))
  expect_refusal(kmeans_cuda(1e5 * x, 3, precision = "half"), "Scale the data down", "wider")
  expect_length(kmeans_cuda(x, 3, precision = "half")$size, 3)
  expect_length(kmeans_cuda(1e5 * x, 3, precision = "single")$size, 3)
})

test_that("calls meant for other functions are pointed to the right one", {
  expect_refusal(kmeans_cuda(x, 2:8), "`kmeans_path()`")
  expect_identical(kmeans_path(x, 2:8)$clusters, 2:8)
  expect_no_match(advice_of(kmeans_cuda(x, matrix(2:8))), "kmeans_path")

  odd <- seq(1, 150, by = 2)
  train <- x[odd, ]
  test <- x[-odd, ]
  classes <- iris$Species[odd]
  message <- advice_of(knn_cuda(train, test, classes, k = 5), "not a classifier")
  expect_refusal(knn_cuda(train, test, classes, 5), "not a classifier")
  expect_refusal(knn_cuda(train = train, test = test, cl = classes, k = 5), "not a classifier")
  expect_warning(
    knn_cuda(train, test, as.integer(classes), k = 5), "not a classifier",
    class = "cudakmeans_warning_argument"
  )
  expect_silent(knn_cuda(x, fit$centers, fit$cluster, k = 5))
  votes <- matrix(follow(message, "classes[", k = 5), nrow(test))
  winners <- apply(votes, 1, function(row) names(which.max(table(row))))
  expect_gt(mean(winners == iris$Species[-odd]), 0.9)

  message <- advice_of(knn_cuda(x, 3), "Mind the order")
  expect_identical(follow(message, "knn_cuda(", samples = x, k = 3), knn_cuda(3, x))
  expect_refusal(kmeans_cuda(x, 3, 100), "`iter.max = 100`")
  expect_identical(kmeans_cuda(x, 3, iter.max = 100, seed = 1), fit)
})

test_backends("the largest number that a message allows is accepted", {
  most <- function(code) as.integer(sub(".*at most ([0-9]+).*", "\\1", advice_of(code, "at most")))
  expect_length(kmeans_cuda(x, most(kmeans_cuda(x, 151)))$size, 149)
  weights <- rep(0:1, 75)
  k <- most(kmeans_cuda(x, 100, weights = weights))
  expect_length(kmeans_cuda(x, k, weights = weights)$size, nrow(unique(x[weights > 0, ])))
  expect_identical(ncol(knn_cuda(most(knn_cuda(150, x)), x)), 149L)
  expect_identical(ncol(neighbors_cuda(x, most(neighbors_cuda(x, 151, x)), x)$index), 150L)
})

test_that("the advice for numbers that were read as text gives those numbers", {
  read <- function(values, ...) read.csv(text = c("a;b", paste0("1;", values)), sep = ";", ...)
  numbers <- function(frame) sort(c(kmeans_cuda(frame["b"], nrow(frame))$centers))
  converted <- function(values, start = "as.numeric(", ...) {
    frame <- read(values, ...)
    frame$b <- follow(advice_of(kmeans_cuda(frame, 1)), start, x = frame$b)
    numbers(frame)
  }
  expect_refusal(kmeans_cuda(read(c("2", "3,5")), 1), "`dec = \",\"`")
  expect_identical(numbers(read(c("2", "3,5"), dec = ",")), c(2, 3.5))
  expect_identical(converted(c("3,5", "1.200,75")), c(3.5, 1200.75))
  expect_identical(converted(c("3,5", "1 200,75"), stringsAsFactors = TRUE), c(3.5, 1200.75))
  expect_identical(converted(c("7", "1,200", "1,200.5", "1,000,000")), c(7, 1200, 1200.5, 1e6))
  expect_refusal(kmeans_cuda(read(c("7", "1,200")), 1), "decimal comma", "separates thousands")
  expect_identical(converted(c("7", "1,200")), c(7, 1200))
  expect_identical(converted(c("2.5", "10"), colClasses = c("numeric", "factor")), c(2.5, 10))
  expect_refusal(kmeans_cuda(read(c("2.5", "n/a", "4")), 1), "\"n/a\"", "`na.strings`")
  frame <- read(c("2.5", "n/a", "4"), na.strings = "n/a")
  expect_identical(unname(kmeans_cuda(frame, 1, na = "omit")$centers[, "b"]), 3.25)
  expect_no_match(advice_of(kmeans_cuda(read(c("1", "(0.5)", "2")), 1), "Correct it"), "na.strings")
})

test_that("the advice for a file that was read in the wrong way works", {
  expected <- kmeans_cuda(cars, 2, seed = 1)
  for (separator in c(";", "\t")) {
    lines <- capture.output(write.table(cars, sep = separator, row.names = FALSE, quote = FALSE))
    message <- advice_of(kmeans_cuda(read.csv(text = lines), 2), "whole lines")
    frame <- read.csv(text = lines, sep = follow(message, "sep"))
    expect_identical(kmeans_cuda(frame, 2, seed = 1), expected)
  }
  lines <- c("Stopping distances,", gsub("\t", ",", lines))
  expect_refusal(kmeans_cuda(read.csv(text = lines), 2), "\"speed\"", "`skip`")
  expect_identical(kmeans_cuda(read.csv(text = lines, skip = 1), 2, seed = 1), expected)

  packed <- withr::local_tempfile(fileext = ".npy.gz")
  connection <- gzfile(packed, "wb")
  writeBin(npy_bytes(x), connection)
  close(connection)
  expect_refusal(matrix_file(packed), "Unpack it")
  unpacked <- withr::with_connection(list(from = gzfile(packed, "rb")), readBin(from, "raw", 1e5))
  expect_identical(as.matrix(matrix_file(local_bytes(unpacked))), unname(x))
})

test_arrays("the advice for a lack of memory works", {
  expect_failure_of(neighbors_cuda(logical(1e7), 9e6), "memory", "Lower `k`", "`query`")
  expect_identical(dim(neighbors_cuda(1:2e4, 1.8e4, query = 1:2)$index), c(2L, 18000L))
  local_limit(1e5)
  expect_failure_of(gpu_zeros(1e6), "memory", "raise the limit with gpu_pool()")
  gpu_pool(limit = gpu_memory()$used + 1e8)
  expect_identical(length(gpu_zeros(1e6)), 1000000L)
})

test_that("the advice for other things that are not rows of numbers works", {
  expect_refusal(kmeans_cuda(iris, 3), "Leave it out", "`model.matrix()`")
  expect_identical(ncol(kmeans_cuda(model.matrix(~ . - 1, iris), 3)$centers), 7L)
  expect_refusal(kmeans_cuda(as.matrix(iris), 3), "pass the numeric columns")
  expect_identical(kmeans_cuda(iris[1:4], 3, seed = 1), fit)
  text <- as.matrix(iris)[, 1:4]
  expect_refusal(kmeans_cuda(text, 3), "`storage.mode(x) <- \"double\"`")
  storage.mode(text) <- "double"
  expect_identical(kmeans_cuda(text, 3, seed = 1), fit)

  days <- as.Date("2024-01-01") + c(1, 2, 30)
  expect_refusal(kmeans_cuda(data.frame(days), 2), "`as.numeric()` and scale")
  expect_setequal(kmeans_cuda(scale(as.numeric(days)), 2)$size, 1:2)
  expect_refusal(kmeans_cuda(dist(x), 3), "`cmdscale()`")
  expect_identical(kmeans_cuda(cmdscale(dist(x), 4), 3, seed = 1)$size, fit$size)
  expect_refusal(kmeans_cuda(as.list(iris[1:4]), 3), "`as.data.frame()`")
  expect_identical(kmeans_cuda(as.data.frame(as.list(iris[1:4])), 3, seed = 1), fit)

  paths <- c(local_npy(x[1:9, ])$paths, local_npy(x[-1:-9, ])$paths)
  expect_refusal(kmeans_cuda(paths, 3), "`matrix_file()`")
  expect_identical(kmeans_cuda(matrix_file(paths), 3, seed = 1)$cluster, fit$cluster)
  csv <- withr::local_tempfile(fileext = ".csv")
  write.csv(x, csv, row.names = FALSE)
  expect_refusal(kmeans_cuda(csv, 3), "`read.csv()`")
  expect_identical(kmeans_cuda(read.csv(csv), 3, seed = 1), fit)
})

test_that("the advice on columns, labels and changed files works", {
  twice <- cbind(iris[1:4], Sepal.Width = 0)
  expect_refusal(predict(fit, twice), "the same columns in the same order", "`unname()`")
  expect_identical(predict(fit, unname(twice[1:4])), fit$cluster)
  expect_refusal(knn_cuda(3, x, fit$centers, fit$cluster - 1), "add 1")
  expect_identical(knn_cuda(3, x, fit$centers, fit$cluster), knn_cuda(3, x))

  file <- local_npy(x[1:9, ])
  writeBin(npy_bytes(x), file$paths)
  expect_refusal(kmeans_cuda(file, 3), "Call `matrix_file()` again")
  expect_identical(kmeans_cuda(matrix_file(file$paths), 3, seed = 1)$cluster, fit$cluster)

  skip_if_not_installed("bigmemory")
  big <- bigmemory::as.big.matrix(x)
  expect_refusal(kmeans_cuda(unserialize(serialize(big, NULL)), 3), "attach.big.matrix()")
  attached <- bigmemory::attach.big.matrix(bigmemory::describe(big))
  expect_identical(kmeans_cuda(attached, 3, seed = 1), fit)
})

test_that("the advice on how a fit runs works", {
  hartigan <- function(...) kmeans_cuda(x, 3, 0.5, seed = 1, algorithm = "Hartigan-Wong", ...)
  expect_message(hartigan(), "`finish = TRUE`")
  expect_identical(attr(expect_silent(hartigan(finish = TRUE)), "model")$ending, "no_move")
  withr::with_options(list(cudakmeans.kernel = "none", cudakmeans.backend = "cpu"), {
    expect_error(kmeans_cuda(x, 3), "Unset the option cudakmeans.kernel")
    options(cudakmeans.kernel = NULL)
    expect_identical(kmeans_cuda(x, 3, seed = 1), fit)
  })
  expect_warning(kmeans_cuda(x, x[1:3, ], iter.max = 1), "Raise `iter.max` or `tolerance`")
  expect_silent(kmeans_cuda(x, x[1:3, ], iter.max = 100))
  expect_silent(kmeans_cuda(x, x[1:3, ], iter.max = 1, tolerance = 0.9))
  expect_refusal(kmeans_cuda(x, 3, weight = 1:150), "written in full")
  expect_length(kmeans_cuda(x, 3, weights = 1:150)$size, 3)
  far <- c(1e-200 * (1:99), 1e200)
  expect_refusal(kmeans_cuda(far, 3), "replace it with NA")
  expect_identical(sum(kmeans_cuda(replace(far, 100, NA), 3, na = "omit")$size), 99L)
  expect_refusal(kmeans_path(x, 3, init = x[1:3, ]), "Name a method, or use `kmeans_cuda()`")
  expect_identical(kmeans_path(x, 3, init = "random")$clusters, 3L)
  expect_length(kmeans_cuda(x, 3, init = x[1:3, ])$size, 3)
})

test_that("the advice on results and arrays works", {
  nn <- neighbors_cuda(x, 3)
  expect_refusal(as_neighbors(nn$index, "FNN"), "`neighbors_cuda()`", "`knn_cuda()` has no")
  expect_refusal(as_neighbors(neighbors_cuda(x, 3, x), "Rtsne"), "Search without `query`")
  expect_identical(as_neighbors(nn, "Rtsne")$index, nn$index)
  nn[1:2] <- lapply(nn[1:2], utils::head)
  expect_refusal(as_neighbors(nn, "FNN"), "search with `query`")
  expect_identical(nrow(as_neighbors(neighbors_cuda(x, 3, x[1:6, ]), "FNN")$nn.index), 6L)

  withr::local_pdf(NULL)
  expect_refusal(plot(fit, "convergence"), "name `type`")
  expect_silent(plot(fit, type = "convergence"))

  cube <- gpu_array(iris3)
  expect_refusal(t(cube), "`aperm()`")
  expect_identical(as.array(aperm(cube)), aperm(iris3))
  expect_refusal(kmeans_cuda(cube, 3), "Make it a matrix")
  dim(cube) <- c(50, 12)
  expect_length(kmeans_cuda(cube, 3)$cluster, 50)
})
