# kmeans_by() must give each group the fit that a single call on shards gives it.

local_batches(NULL)

cut_rows <- function(x, rows) {
  lapply(rows, function(own) x[own, , drop = FALSE])
}

test_backends("groups of a matrix get the fits of single calls, in one batch", {
  data <- grouped_rows()
  fits <- kmeans_by(data$x, 3, data$group, seed = 1)
  expect_identical(last_profile()[c("batches", "first_pass")], list(batches = 1, first_pass = 0))
  expect_identical(fits$a$backend, backend)
  expect_single_fits(fits, cut_rows(data$x, data$rows), 3)
  expect_exact_fit(fits$e, data$x[data$rows$e, ])
  rownames(data$x) <- paste0("r", seq_len(nrow(data$x)))
  expect_single_fits(kmeans_by(data$x, 2, data$group, seed = 1), cut_rows(data$x, data$rows), 2)
})

test_backends("the other arguments reach every group", {
  data <- grouped_rows(c(40, 30, 75))
  for (args in list(
    list(nstart = 4), list(metric = "cos", average_distance = TRUE), list(init = "random"),
    list(init = "afkmc2"), list(refine = 2), list(tolerance = 0.1), list(algorithm = "Lloyd"),
    list(precision = "half"), list(batch_size = 10), list(average_distance = TRUE, iter = 50)
  )) {
    args$seed <- 5
    fits <- do.call(kmeans_by, c(list(data$x, 4, data$group), args))
    expect_single_fits(fits, cut_rows(data$x, data$rows), 4, args = args)
  }
})

test_backends("columns of a data frame can name the groups, as split() would make them", {
  expect_single_fits(kmeans_by(iris, 3, "Species", seed = 1), split(iris[1:4], iris$Species), 3)
  keys <- c("am", "cyl")
  expected <- split(mtcars[setdiff(names(mtcars), keys)], mtcars[keys], drop = TRUE)
  expect_single_fits(kmeans_by(mtcars, 2, keys, seed = 1), expected, 2)
  expect_single_fits(kmeans_by(as.matrix(mtcars), 2, keys, seed = 1), expected, 2)
  expect_single_fits(kmeans_by(mtcars, 2, mtcars[keys], seed = 1), split(mtcars, mtcars[keys]), 2)
})

test_that("keys of any kind give groups in their own order, with NA last", {
  x <- noise(12, 2)
  names_for <- function(by) names(kmeans_by(x, 1, by))
  expect_identical(names_for(rep(c(10, 9, NA), 4)), c("9", "10", "NA"))
  expect_identical(names_for(factor(rep(c("x", "z"), 6), c("z", "y", "x"))), c("z", "x"))
  expect_identical(names_for(as.Date("2020-03-01") - rep(0:1, 6)), c("2020-02-29", "2020-03-01"))
  expect_identical(names_for(rep(c(TRUE, FALSE), 6)), c("FALSE", "TRUE"))
  expect_identical(names_for(1e15 + rep(1:2, 6)), c("1000000000000001", "1000000000000002"))
  expect_length(names_for(as.POSIXct("2021-11-07", tz = "UTC") + rep(c(0, 0.5), 6)), 2)
  clashing <- list(rep(c("a.b", "a"), 6), rep(c("c", "b.c"), 6))
  expect_identical(names_for(clashing), c("a.b.c", "a.b.c.1"))
})

test_backends("a grouped tibble has its groups fitted, and kmeans_cuda() says so", {
  skip_if_not_installed("dplyr")
  table <- dplyr::group_by(mtcars[c("mpg", "cyl", "wt")], cyl)
  groups <- split(dplyr::ungroup(table)[c("mpg", "wt")], table$cyl)
  expect_single_fits(expect_silent(kmeans_by(table, 2, seed = 1)), groups, 2)
  expect_message(
    fit <- kmeans_cuda(table, 2, seed = 1), "kmeans_by",
    class = "cudakmeans_message_grouped"
  )
  expect_identical(fit, kmeans_cuda(dplyr::ungroup(table), 2, seed = 1))
  expect_silent(silhouette_cuda(table, fit$cluster))
  expect_refusal(kmeans_by(table, 2, "mpg"), "ungroup()")
})

test_backends("the elements of a list may differ in kind, columns and size", {
  skip_if_not_installed("Matrix")
  sparse <- Matrix::Matrix(noise(60, 30) * (noise(60, 30, 2) > 1.5), sparse = TRUE)
  groups <- list(
    plain = noise(50, 2), frame = USArrests, whole = matrix(1:60 %% 7L, 20),
    vector = faithful$waiting, scaled = scale(cars), sparse = sparse,
    array = gpu_array(noise(30, 4)), huge = noise(20, 2) * 1e200
  )
  expect_single_fits(kmeans_by(groups, 2:9 %/% 2, seed = 1), groups, 2:9 %/% 2)
})

test_backends("the slices of an array are groups, on the host and on the GPU", {
  x <- array(noise(40, 15), c(40, 3, 5), list(NULL, c("a", "b", "c"), paste0("s", 1:5)))
  slices <- lapply(stats::setNames(nm = dimnames(x)[[3]]), function(i) x[, , i])
  expect_single_fits(kmeans_by(x, 4, seed = 1), slices, 4)
  expect_single_fits(kmeans_by(gpu_array(x), 4, seed = 1), slices, 4)
  expect_single_fits(kmeans_by(gpu_array(x)[, , 5:1], 4, seed = 1), rev(slices), 4)
  expect_single_fits(kmeans_by(gpu_array(x), 4, seed = 1, backend = "cpu"), slices, 4)
  narrow <- list(seed = 1, precision = "single")
  expect_single_fits(kmeans_by(gpu_array(x, "single"), 4, seed = 1), slices, 4, args = narrow)
})

test_backends("groups can be cut from a file, a sparse matrix or a gpu_array", {
  skip_if_not_installed("Matrix")
  data <- grouped_rows()
  x <- unname(data$x)
  file <- local_npy(as.matrix(x))
  for (samples in list(file, Matrix::Matrix(x, sparse = TRUE), gpu_array(x))) {
    expect_single_fits(kmeans_by(samples, 2, data$group, seed = 1), cut_rows(x, data$rows), 2)
  }
})

test_backends("each group can have its own number of clusters or its own start", {
  data <- grouped_rows(c(40, 30, 75))
  groups <- cut_rows(data$x, data$rows)
  by <- function(clusters, ...) kmeans_by(data$x, clusters, data$group, seed = 1, ...)
  expect_single_fits(by(c(c = 5, z = 9, a = 2, b = 1)), groups, c(2, 1, 5))
  expect_refusal(by(c(a = 2)), "none for groups")
  starts <- list(data$x[1:2, ], 4, as.data.frame(data$x[1:3, 3:1]))
  expect_single_fits(by(starts, nstart = 3), groups, starts, args = list(seed = 1, nstart = 3))
  expect_single_fits(by(data$x[1:4, 3:1]), groups, list(data$x[1:4, ]))
  expect_single_fits(by(2, init = data$x[1:2, ]), groups, list(data$x[1:2, ]))
})

test_backends("weights and incomplete rows go with their groups", {
  data <- grouped_rows(c(40, 30, 75))
  x <- as.data.frame(replace(data$x, c(data$rows$a[2:3], data$rows$c[9]), NA))
  weights <- replace(abs(noise(nrow(x), 1)), data$rows$b, 1)
  groups <- cut_rows(x, data$rows)
  own <- lapply(data$rows, function(rows) weights[rows])
  args <- list(seed = 1, na = "omit")
  for (fits in list(
    kmeans_by(x, 3, data$group, weights = weights, seed = 1, na = "omit"),
    kmeans_by(groups, 3, weights = rev(own), seed = 1, na = "omit"),
    kmeans_by(groups, 3, weights = unlist(own), seed = 1, na = "omit")
  )) {
    expect_single_fits(fits, groups, 3, weights = own, args = args)
  }
  slices <- array(replace(noise(20, 6), 45, NA), c(20, 2, 3))
  expect_single_fits(kmeans_by(slices, 2, seed = 1, na = "omit"), asplit(slices, 3), 2, args = args)
})

test_backends("groups with too few distinct rows get a cluster for each, and one warning", {
  groups <- list(many = noise(30, 2), one = noise(1, 2), twins = noise(2, 2)[c(1, 2, 1, 2, 2), ])
  warnings <- list()
  fits <- withCallingHandlers(kmeans_by(groups, 4, seed = 1), warning = function(warning) {
    warnings <<- c(warnings, list(warning))
    invokeRestart("muffleWarning")
  })
  expect_single_fits(fits, groups, c(4, 1, 2))
  expect_length(warnings, 1)
  expect_s3_class(warnings[[1]], "cudakmeans_warning_few_rows")
  expect_identical(warnings[[1]]$groups, c("one", "twins"))
  expect_warning(given <- kmeans_by(groups, noise(3, 2), seed = 1), "\"one\", \"twins\"")
  expect_identical(as.data.frame(given)$k, c(3L, 1L, 2L))
})

test_backends("a large group runs alone, and many groups in several batches", {
  groups <- c(list(noise(270000, 1)), lapply(1:40, function(i) noise(2000, 4, i)))
  local_limit(if (backend == "cpu") 4e6 else 16e6, gpu = if (backend == "cpu") 0)
  fits <- kmeans_by(groups, 3, seed = 1, tolerance = 0.05)
  expect_gt(last_profile()$batches, 1)
  expect_gt(last_profile()$first_pass, 0)
  expect_single_fits(fits, groups, 3, args = list(seed = 1, tolerance = 0.05))
})

test_backends("an error names its group", {
  data <- grouped_rows()
  row <- data$rows$d[4]
  error <- expect_refusal(
    kmeans_by(replace(data$x, row, NaN), 2, data$group), "In group \"d\"", paste("row", row)
  )
  expect_identical(error[c("group", "row")], list(group = "d", row = row))
  expect_refusal(kmeans_by(list(a = cars, b = iris), 2), "In group \"b\"", "Species")
  expect_refusal(kmeans_by(list(cars, cars[0, ]), 2), "In group \"2\"", "no rows")
  expect_refusal(kmeans_by(list(cars, cars), c(2, 2.5)), "In group \"2\"", "2.5")
  expect_refusal(kmeans_by(list(cars, cars), list(2, diag(3))), "In group \"2\"", "3 columns")
  expect_refusal(kmeans_by(list(cars, cars), list(2, diag(c(1, Inf)))), "In group \"2\"", "finite")
  expect_refusal(kmeans_by(list(cars, cars * NA), 2, na = "omit"), "In group \"2\"", "leaves none")
  expect_refusal(kmeans_by(list(cars, cars * 0), 2, metric = "cos"), "In group \"2\"", "only zeros")
  weights <- as.numeric(data$group != "c")
  expect_refusal(kmeans_by(data$x, 2, data$group, weights = weights), "In group \"c\"", "positive")
  expect_refusal(kmeans_by(list(cars, cars), 2, weights = c(1:99, -1)), "In group \"2\"", "row 50")
  expect_warning(kmeans_by(data$x, 3, data$group, iter.max = 1, seed = 1), "for groups \"a\"")
})

test_that("bad groups are refused", {
  expect_refusal(kmeans_by(cars, 2), "`by` is needed")
  expect_refusal(kmeans_by(cars), "`clusters` is missing")
  expect_refusal(kmeans_by(list(), 2), "no groups")
  expect_refusal(kmeans_by(iris, 2, "species"), "lacks: \"species\"")
  expect_refusal(kmeans_by(cars, 2, 1:3), "each of the 50 rows")
  expect_refusal(kmeans_by(cars, 2, list()), "empty list")
  expect_refusal(kmeans_by(cars, 2, ~speed), "`by` must be a vector")
  expect_refusal(kmeans_by(cars, 2, names(cars)), "no columns")
  expect_refusal(kmeans_by(iris, 1:2, "Species"), "each of the 3 groups")
  expect_refusal(kmeans_by(iris, c(a = 1, b = 2, setosa = 1), "Species"), "none for groups")
  expect_refusal(kmeans_by(iris, "2", "Species"), "`clusters` must be")
  expect_refusal(kmeans_by(iris, 2, "Species", 0.1), "must be named")
  expect_refusal(kmeans_by(iris, 2, "Species", out = list()), "`out` holds one fit")
  expect_refusal(kmeans_by(array("a", c(2, 2, 2)), 1), "array of numbers")
})

test_that("the methods give a table, a summary and labels in the rows' order", {
  data <- grouped_rows()
  table <- data.frame(data$x, k = data$group)
  fits <- kmeans_by(table, 2, "k", seed = 1)
  figures <- as.data.frame(fits)
  expect_named(figures, c("k.1", "rows", "k", path_fields))
  expect_identical(figures$k.1, letters[1:5])
  expect_identical(figures$rows, unname(lengths(data$rows)))
  expect_identical(figures$totss[3], fits$c$totss)
  labels <- fitted(fits, "classes")
  expect_identical(unname(labels), unname(unsplit(lapply(fits, `[[`, "cluster"), data$group)))
  expect_identical(fitted(fits)[data$rows$d, ], fitted(fits$d))
  expect_output(print(fits), "K-means in 5 groups with 255 rows")
  expect_output(print(kmeans_by(noise(60, 2), 1, rep(1:30, 2))), "10 of 30 groups")
  listed <- kmeans_by(list(cars, noise(9, 3)), 2)
  expect_identical(fitted(listed, "classes"), c(listed[[1]]$cluster, listed[[2]]$cluster))
  expect_refusal(fitted(listed), "different columns")
  expect_identical(class(fits[1:2]), "list")
  fits$a <- NULL
  expect_refusal(print(fits), "no longer has one fit for each")
})

test_that("set.seed() repeats a call, and given starts leave the generator alone", {
  call <- function() kmeans_by(list(quakes, quakes[1:500, ]), 9)
  expect_identical(withr::with_seed(1, call()), withr::with_seed(1, call()))
  expect_false(identical(withr::with_seed(1, call()), withr::with_seed(2, call())))
  withr::local_seed(1)
  before <- .Random.seed
  kmeans_by(list(cars, cars), cars[1:2, ])
  expect_identical(.Random.seed, before)
})

test_that("workers share the groups, and take over from one that has died", {
  skip_on_cran()
  local_backend("cpu")
  cluster <- local_cluster(2)
  data <- grouped_rows()
  x <- as.data.frame(replace(data$x, data$rows$a[2], NA))
  weights <- abs(noise(nrow(x), 1))
  file <- local_npy(as.matrix(x))
  calls <- list(
    function(...) kmeans_by(x, 2, data$group, na = "omit", weights = weights, seed = 1, ...),
    function(...) kmeans_by(file, 2, data$group, na = "omit", seed = 1, ...),
    function(...) kmeans_by(list(scale(cars), USArrests, x), 1:3, na = "omit", seed = 1, ...),
    function(...) kmeans_by(list(scale(cars), USArrests), list(2, USArrests[1:3, ]), seed = 1, ...),
    function(...) kmeans_by(array(noise(20, 6), c(20, 2, 3)), 2, seed = 1, ...)
  )
  for (call in calls) {
    expect_identical(call(workers = cluster), call())
  }
  for (samples in list(x, file)) {
    expect_refusal(
      kmeans_by(samples, 2, data$group, workers = cluster),
      "In group \"a\"", paste("row", data$rows$a[2])
    )
  }
  tools::pskill(parallel::clusterCall(cluster, Sys.getpid)[[2]])
  expect_warning(fits <- calls[[1]](workers = cluster), class = "cudakmeans_warning_worker")
  expect_identical(fits, calls[[1]]())
})

test_backends("groups survive any failed allocation, copy, launch or poll", {
  local_no_collections()
  data <- grouped_rows()
  weights <- abs(noise(255, 1))
  expect_survival(list(
    groups = function() kmeans_by(data$x, 3, data$group, seed = 1, weights = weights, nstart = 2),
    search = function() kmeans_cuda(data$x, 4, refine = 2, seed = 1)
  ), 12)
})

test_that("a fit keeps its column names if data.table changes those of the data in place", {
  skip_if_not_installed("data.table")
  frame <- data.frame(small = 1:9, big = 101:109)
  fits <- c(list(kmeans_cuda(frame, 2)), kmeans_by(list(frame), 2))
  data.table::setcolorder(frame, c("big", "small"))
  for (fit in fits) {
    expect_identical(colnames(fit$centers), c("small", "big"))
  }
})

test_backends("an error in reading a group of a batch names that group", {
  local_batches(TRUE)
  path <- withr::local_tempfile(fileext = ".fvecs")
  file <- file(path, "wb")
  for (stated_length in c(2L, 2L, 3L, 2L, 2L)) {
    writeBin(stated_length, file, size = 4, endian = "little")
    writeBin(stats::runif(2), file, size = 4, endian = "little")
  }
  close(file)
  error <- expect_refusal(kmeans_by(list(good = datasets::cars, bad = matrix_file(path)), 2))
  expect_identical(error$group, "bad")
})
