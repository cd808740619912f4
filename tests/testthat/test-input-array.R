# Arrays as the input and the output of fits and searches.

rows <- `colnames<-`(blobs(700, 20, 5), LETTERS[1:20])

test_arrays("a fit of an array of any type and strides is that of its values", {
  for (x in list(
    gpu_array(rows), t(gpu_array(t(rows), "half")), gpu_array(rows, "single")[700:1, c(1, 3)],
    gpu_array(rows, "integer")[, 2]
  )) {
    values <- as.matrix(x)
    fit <- kmeans_cuda(values, 5, seed = 1)
    expect_identical(kmeans_cuda(x, 5, seed = 1), fit)
    expect_identical(predict(fit, x, "distance"), predict(fit, values, "distance"))
    expect_identical(neighbors_cuda(x, 3), neighbors_cuda(values, 3))
  }
})

test_arrays("arrays stack, give centres, match by name and move to the back end asked for", {
  x <- gpu_array(rows)
  fit <- kmeans_cuda(rows, rows[1:5, ], metric = "cos")
  stack <- list(rows[1:9, ], x[10:99, ], rows[-(1:99), ])
  expect_identical(kmeans_cuda(stack, x[1:5, ], metric = "cos"), fit)
  expect_identical(predict(fit, x[, c(2, 1, 3:20)]), fit$cluster)
  expect_identical(predict(fit, x[3, ]), fit$cluster[3])
  expect_identical(predict(fit, x, backend = "cpu"), fit$cluster)
  expect_identical(predict(fit, t(gpu_array(t(rows), gpu = 0))), fit$cluster)
  expect_identical(kmeans_path(x, 2:3, seed = 1), kmeans_path(rows, 2:3, seed = 1))
  expect_identical(neighbors_cuda(rows, 2, x[1:9, ]), neighbors_cuda(rows, 2, rows[1:9, ]))
  expect_identical(
    knn_cuda(2, x, gpu_array(fit$centers), gpu_array(fit$cluster)), knn_cuda(2, rows)
  )
  withr::local_options(cudakmeans.backend = NULL)
  expect_identical(kmeans_cuda(x, 2)$backend, backend)
})

test_arrays("data errors in an array are named by row and column", {
  holes <- replace(rows, c(703, 9), NA)
  expect_refusal(kmeans_cuda(gpu_array(holes), 2), "row 3, column 2 (\"B\")")
  expect_identical(
    kmeans_cuda(list(holes, gpu_array(holes)), 2, seed = 1, na = "omit"),
    kmeans_cuda(list(holes, holes), 2, seed = 1, na = "omit")
  )
  expect_refusal(kmeans_cuda(gpu_array(c(1, 1, 2)), 4), "only 2 distinct rows")
})

test_arrays("`out` is filled in place, and becomes the result", {
  out <- list(t(gpu_zeros(c(20, 5))), gpu_zeros(700, "integer"))
  expected <- kmeans_cuda(rows, 5, seed = 1)
  fit <- kmeans_cuda(gpu_array(rows), 5, seed = 1, out = out)
  expect_same(out[[1]], unname(expected$centers), 0)
  expect_same(fit$assignments, expected$cluster, 0)
  expect_identical(predict(fit, rows), expected$cluster)
  expect_identical(capture.output(fit), capture.output(expected))
  expect_same(fitted(fit), fitted(expected), 0)

  for (metric in c("L2", "cos")) {
    for (gpu in list(NULL, 0)) {
      found <- list(
        distance = t(gpu_zeros(c(3, 700), gpu = gpu)), index = gpu_zeros(c(700, 3), "integer")
      )
      nn <- neighbors_cuda(rows, 3, metric = metric, out = found)
      expected <- neighbors_cuda(rows, 3, metric = metric)
      expect_same(found$distance, expected$distance, 0)
      expect_identical(as_neighbors(nn, "FNN"), as_neighbors(expected, "FNN"))
    }
  }
  expect_same(knn_cuda(3, rows, out = found$index), knn_cuda(3, rows))

  expect_refusal(kmeans_cuda(rows, 4, out = out), "`out$centroids`", "4 x 20")
  expect_refusal(kmeans_cuda(rows, 5, out = out[1]), "`out`")
  expect_refusal(knn_cuda(3, rows, out = gpu_zeros(c(700, 3), "half")), "type of `out$index`")
  expect_refusal(neighbors_cuda(rows, 3, out = unname(found[c(1, 1)])), "share memory")
})

test_arrays("`out` may interleave in one array", {
  both <- gpu_zeros(c(1400, 3))
  expected <- neighbors_cuda(rows, 3)
  for (first in list(1:700 * 2, 1:700)) {
    second <- rev(setdiff(1:1400, first))
    neighbors_cuda(rows, 3, out = list(both[first, ], both[second, ]))
    expect_equal(as.matrix(both)[first, ], expected$index)
    expect_identical(as.matrix(both)[second, ], expected$distance)
  }
})
