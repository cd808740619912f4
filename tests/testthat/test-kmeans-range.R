# Data at the ends of double's range, and data that is mostly duplicates.

test_backends("a value so large that the others' squares would underflow is refused", {
  x <- noise(200, 3)
  y <- rbind(x, -.Machine$double.xmax)
  fit <- kmeans_cuda(x, 4, seed = 1)
  expect_refusal(kmeans_cuda(y, 4), "1e+308", "replace it with NA")
  expect_refusal(kmeans_cuda(x, y[199:201, ]), "1e+308")
  expect_refusal(predict(fit, y), "1e+308")
  expect_refusal(neighbors_cuda(y, 3), "1e+308")
  expect_identical(predict(fit, rbind(x, 1e290))[1:200], fit$cluster)
})

test_backends("rows at a distance of zero are not reported as too few distinct rows", {
  expect_refusal(kmeans_cuda(c(0, 1e-250, 1e250, -1e250), 4), "squared distance is 0")
})

test_backends("thousands of duplicates have their lowest-numbered copies as neighbours", {
  x <- withr::with_seed(1, matrix(sample(0:1, 3 * 20000, replace = TRUE), 20000))
  expect_exact_search(x, 5, rows = c(1:60, spread_rows(20000, 40)[-1]))
})

test_backends("rows close to zero are compared with centres or samples of ordinary size", {
  fit <- kmeans_cuda(faithful, 2, seed = 1)
  nearest_to_zero <- unname(which.min(rowSums(fit$centers^2)))
  expect_identical(predict(fit, c(1e-305, 0)), nearest_to_zero)
  tiny <- 1e-305 * noise(2000, 2)
  expect_identical(predict(fit, tiny), rep(nearest_to_zero, 2000))
  expect_equal(predict(fit, tiny[1, ], type = "distance"), sqrt(min(rowSums(fit$centers^2))))
  found <- neighbors_cuda(unname(as.matrix(faithful)), 3, tiny)
  expect_identical(found$index, matrix(order(rowSums(faithful^2))[1:3], 2000, 3, byrow = TRUE))

  large <- kmeans_cuda(1e306 * c(1, 2, 11, 12), 2, seed = 1)
  expect_identical(predict(large, c(0, 1e-9, 2e-9)), rep(large$cluster[1], 3))
})

test_backends("one huge query is refused if it would blur the samples", {
  x <- noise(200, 2)
  expect_refusal(neighbors_cuda(x, 3, rbind(x, 1e308)), "1e+308")
})
