# NA, NaN and Inf in the data.

test_backends("a value that is not finite is named by row and column, wherever it lies", {
  x <- noise(1000, 19)
  cells <- list(c(1, 1), c(1000, 19), c(1, 19), c(1000, 1), c(257, 17))
  for (value in c(NA, NaN, Inf, -Inf)) {
    for (cell in cells) {
      error <- expect_error(
        kmeans_cuda(replace(x, t(cell), value), 3),
        paste0("row ", cell[1], ", column ", cell[2], "\\."),
        class = "cudakmeans_error_argument"
      )
      expect_equal(c(error$row, error$column), cell)
    }
  }
})

test_backends("the first such cell in row order is the one named", {
  x <- replace(noise(50000, 4), rbind(c(45000, 1), c(30000, 4), c(30000, 3)), NA)
  expect_refusal(kmeans_cuda(x, 3), "row 30000, column 3.")
  expect_refusal(kmeans_cuda(x, 3, metric = "cos"), "row 30000, column 3.")
  expect_refusal(kmeans_cuda(x, 3, weights = as.double(complete.cases(x))), "row 30000, column 3.")
})

test_backends("the message uses the data's own names", {
  cars <- mtcars
  cars["Valiant", "hp"] <- NA
  expect_refusal(kmeans_cuda(cars, 3), "row 6 (\"Valiant\"), column 4 (\"hp\")", "na = \"omit\"")
  expect_refusal(kmeans_cuda(airquality, 3), "row 5, column 1 (\"Ozone\")")
  expect_refusal(kmeans_cuda(c(TRUE, NA, FALSE), 1), "row 2, column 1")
  expect_refusal(
    kmeans_cuda(list(diag(2), diag(2)[0, ], rbind(1:2, c(NA, 1L))), 2),
    "row 4 (row 2 of `samples[[3]]`), column 1"
  )
})

test_backends("na = \"omit\" gives the fit of the complete rows, and labels the others NA", {
  x <- as.matrix(airquality)
  x[153, 3] <- Inf
  rownames(x) <- paste0("day", 1:153)
  complete <- unname(is.finite(rowSums(x)))
  weights <- ifelse(complete, 1:153, NA)
  expected <- kmeans_cuda(x[complete, ], 4, seed = 1, weights = weights[complete])
  for (samples in list(x, as.data.frame(x), list(x[1:5, ], x[6:153, ]))) {
    fit <- kmeans_cuda(samples, 4, seed = 1, weights = weights, na = "omit")
    expect_named(fit$cluster, rownames(x))
    expect_identical(unname(is.na(fit$cluster)), !complete)
    expect_identical(fit$cluster[complete], expected$cluster)
    expect_identical(fit$assignments, fit$cluster)
    same <- setdiff(names(fit), c("cluster", "assignments"))
    expect_identical(fit[same], expected[same])
    expect_identical(predict(fit, samples, na = "omit"), fit$cluster)
  }
  expect_identical(fitted(fit)[complete, ], fitted(expected))
  expect_true(all(is.na(fitted(fit)[!complete, ])))
})

test_that("na = \"omit\" changes nothing in complete data, and says when too little is left", {
  expect_identical(kmeans_cuda(cars, 3, seed = 1, na = "omit"), kmeans_cuda(cars, 3, seed = 1))
  expect_refusal(kmeans_cuda(c(NA, NaN), 1, na = "omit"), "Every row")
  expect_refusal(kmeans_cuda(c(1, NA, 2), 3, na = "omit"), "only 2 distinct rows", "left out")
  expect_refusal(kmeans_cuda(c(NA, 1, 2), 1, na = "omit", weights = c(1, 1, -1)), "row 3")
  expect_refusal(kmeans_cuda(c(NA, 1, 2), 1, na = "omit", weights = c(1, 0, 0)), "positive")
})

test_arrays("under cosine na = \"omit\" also leaves out rows of zeros, from any input", {
  x <- small_counts(40, 5) + 0.5 * (1:40 %% 3 == 0) + diag(40)[, 1:5]
  x[, 5] <- x[, 5] + 1000
  x[c(1, 17), ] <- 0
  x[40, ] <- c(0, 0, 0, 0, 1e-9) # zeros in half precision
  x[9, 2] <- NA
  stack <- list(x[1:9, ], gpu_array(x[10:40, ]))
  forms <- list(x, as.data.frame(x), local_npy(x), gpu_array(x), stack)
  if (requireNamespace("Matrix", quietly = TRUE)) {
    forms <- c(forms, Matrix::sparseMatrix(c(row(x)), c(col(x)), x = c(x)))
  }
  for (precision in c("double", "half")) {
    used <- !1:40 %in% c(1, 9, 17, if (precision == "half") 40)
    fit_of <- function(rows, ...) kmeans_cuda(rows, 3, 0, metric = "cos", seed = 1, ...)
    expected <- fit_of(x[used, ], precision = precision)
    labels <- replace(rep(NA, 40), used, expected$cluster)
    nearest <- knn_cuda(1, x[used, ], metric = "cos", precision = precision)
    for (rows in forms) {
      fit <- fit_of(rows, precision = precision, na = "omit")
      expect_identical(fit$cluster, labels)
      expect_identical(unname(fit$centers), unname(expected$centers))
      expect_identical(
        c(knn_cuda(1, rows, metric = "cos", precision = precision, na = "omit")),
        replace(rep(NA, 40), used, which(used)[nearest])
      )
      if (precision == "double") {
        expect_identical(predict(expected, rows, na = "omit"), labels)
      }
    }
  }
  expect_identical(which(is.na(kmeans_cuda(x, 3, na = "omit")$cluster)), 9L)
  expect_refusal(kmeans_cuda(0 * diag(2), 1, metric = "cos", na = "omit"), "or only zeros")
  expect_refusal(kmeans_cuda(0:2, 3, metric = "cos", na = "omit"), "rows of zeros are left out")
})

test_arrays("a search with na = \"omit\" keeps the numbers and names of all rows", {
  x <- as.matrix(USArrests)
  x[c(1, 20, 50), 2] <- NA
  used <- unname(which(complete.cases(x)))
  spread <- function(found, rows, all) {
    found[match(seq_len(nrow(all)), rows), , drop = FALSE] |> `rownames<-`(rownames(all))
  }
  renumbered <- function(index) array(used[index], dim(index), dimnames(index))
  expected <- expect_exact_search(x[used, ], 3)
  nn <- neighbors_cuda(x, 3, na = "omit")
  expect_identical(nn$index, spread(renumbered(expected$index), used, x))
  expect_identical(nn$distance, spread(expected$distance, used, x))
  fit <- kmeans_cuda(x, 4, seed = 1, na = "omit")
  expect_identical(knn_cuda(3, x, fit$centers, fit$cluster, na = "omit"), nn$index)
  out <- neighbors_cuda(x, 3, na = "omit", out = list(gpu_zeros(c(50, 3)), gpu_zeros(c(50, 3))))
  expect_identical(as.matrix(out$index), 1 * nn$index)
  expect_identical(as.matrix(out$distance), nn$distance)
  withr::with_options(
    list(cudakmeans.shards = 3), expect_identical(neighbors_cuda(x, 3, na = "omit"), nn)
  )

  query <- x[19:21, ] + 1
  expected <- expect_exact_search(x[used, ], 3, query[-2, ])
  found <- neighbors_cuda(x, 3, query, na = "omit")
  expect_identical(found$index, spread(renumbered(expected$index), c(1, 3), query))
  expect_identical(neighbors_cuda(x[used, ], 3, query, na = "omit")$distance, found$distance)
  expect_identical(neighbors_cuda(x, 3, query[-2, ], na = "omit")$index, found$index[-2, ])
  expect_identical(neighbors_cuda(x, 3, query[2, ], na = "omit")$index, matrix(NA_integer_, 1, 3))

  expect_identical(neighbors_cuda(cars, 3, na = "omit"), neighbors_cuda(cars, 3))
  expect_refusal(knn_cuda(47, x, na = "omit"), "only 47 rows once incomplete", "at most 46")
  expect_refusal(knn_cuda(1, c(NA, NA), na = "omit"), "Every row")
  expect_refusal(knn_cuda(1, x, na = "drop"), "`na`")
})

test_backends("a column or a row that is missing as a whole is named as such", {
  x <- scale(cbind(a = 1:9, b = 2, c = 9:1))
  advice <- c("every row of column 2 (\"b\")", "Leave that column out", "`scale()`")
  error <- expect_refusal(kmeans_cuda(x, 2), advice)
  expect_identical(error[c("row", "column")], list(row = 1L, column = 2L))
  expect_refusal(kmeans_cuda(replace(x, 1, NA), 2, na = "omit"), "leaves none", advice)
  expect_refusal(knn_cuda(1, gpu_array(x)), advice)
  expect_length(kmeans_cuda(x[, -2], 2)$cluster, 9)
  expect_refusal(kmeans_cuda(replace(x, 18, 0), 2), "in row 1, column 2")
  expect_refusal(kmeans_cuda(local_npy(cbind(1:5000, NaN)), 2), "all 4096 sampled rows of column 2")
  for (empty in list(cbind(1:3, Inf), data.frame(a = 1:3, b = NA))) {
    expect_no_match(conditionMessage(expect_refusal(kmeans_cuda(empty, 2))), "scale")
  }
  filled <- replace(x, is.nan(x), 0)
  fit <- kmeans_cuda(filled, 2, seed = 1)
  expect_refusal(predict(fit, x), advice[-2], "Fill it in")
  expect_refusal(neighbors_cuda(filled, 1, x), "`query`", advice[-2], "Fill it in")
  expect_identical(predict(fit, filled), fit$cluster)

  x <- rbind(cars, NA)
  error <- expect_refusal(kmeans_cuda(x, 2), "every column of row 51", "Remove it", "\"omit\"")
  expect_identical(error[c("row", "column")], list(row = 51L, column = 1L))
  fit <- kmeans_cuda(x, 2, seed = 1, na = "omit")
  expect_identical(fit$centers, kmeans_cuda(x[-51, ], 2, seed = 1)$centers)
  expect_refusal(predict(fit, x), "`newdata`", "every column of row 51")
  expect_refusal(neighbors_cuda(cars, 1, x), "`query`", "every column of row 51")
})
