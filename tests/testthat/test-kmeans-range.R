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
