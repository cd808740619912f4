# Inputs that other implementations silently get wrong, each passed to every function. The test
# files on precision, degenerate data and input types go into more detail.

every_call <- function(x, columns = ncol(x)) {
  fit <- kmeans_cuda(noise(9, columns), 2, seed = 1) # nolint: object_usage_linter.
  list(
    fit = function() kmeans_cuda(x, 2),
    path = function() kmeans_path(x, 1:2),
    prediction = function() predict(fit, x),
    search = function() neighbors_cuda(x, 1),
    query = function() neighbors_cuda(fit$centers, 1, x),
    kmcuda = function() knn_cuda(1, x)
  )
}

test_backends("every call names a column that does not hold numbers", {
  for (call in every_call(iris)) {
    expect_refusal(call(), "column 5 (\"Species\")")
  }
  columns <- list(
    text = letters[1:3], Date = as.Date("2024-01-01") + 1:3, list = list(1, 2, 3),
    "decimal comma" = c("1,5", "2,25", "3")
  )
  for (cause in names(columns)) {
    frame <- data.frame(x = 1:3)
    frame$odd <- columns[[cause]]
    for (call in every_call(frame)) {
      expect_refusal(call(), "column 2 (\"odd\")", cause)
    }
  }
})

test_backends("every call refuses a dist object", {
  for (call in every_call(dist(cars), 1)) {
    expect_refusal(call(), "`dist`", "not a matrix of rows")
  }
})

test_backends("every call names NA, NaN and Inf in the first and the last cell", {
  for (value in c(NA, NaN, Inf, -Inf)) {
    for (cell in list(c(1, 1), c(257, 17))) {
      for (call in every_call(replace(noise(257, 17), t(cell), value))) {
        expect_refusal(call(), paste0("row ", cell[1], ", column ", cell[2]))
      }
    }
  }
})

test_backends("k of 0, 2.7 or NA is an error, as are neighbours without enough rows", {
  for (k in list(0, 2.7, NA)) {
    expect_refusal(kmeans_cuda(cars, k), "`clusters`")
    expect_refusal(neighbors_cuda(cars, k), "`k`")
  }
  for (k in 50:51) {
    expect_refusal(neighbors_cuda(cars, k), paste(k, "neighbours"), "only 50 rows")
    expect_refusal(knn_cuda(k, cars), paste(k, "neighbours"), "only 50 rows")
  }
})

test_backends("a fit stopped by iter.max labels hard data by the centres that it returns", {
  for (x in hard_inputs(1200)) {
    expect_exact_fit(on_each_kernel(kmeans_quietly, x, 12, 0, seed = 1, iter.max = 1), x)
  }
})

test_backends("hard data gives the same from shards, arrays and bounds", {
  for (x in hard_inputs(1200)) {
    fit <- kmeans_quietly(x, 70, 0, seed = 1, iter.max = 3)
    nn <- neighbors_cuda(x, 5, x[1:40, ])
    expect_identical(kmeans_quietly(gpu_array(x), 70, 0, seed = 1, iter.max = 3), fit)
    withr::with_options(list(cudakmeans.shards = 3, cudakmeans.force_bounds = TRUE), {
      expect_identical(kmeans_quietly(x, 70, 0, seed = 1, iter.max = 3), fit)
      expect_identical(neighbors_cuda(x, 5, x[1:40, ]), nn)
    })
  }
})
