# Conversions and names of arrays, against base R.

test_arrays("an array converts to R's vectors as a matrix does", {
  x <- matrix(c(-1.5, 0, NA, 2.5), 2)
  for (convert in list(as.double, as.integer, as.logical)) {
    expect_identical(convert(t(gpu_array(x))), convert(t(x)))
  }
  expect_true(all.equal(gpu_array(x), x))
  expect_identical(all.equal(gpu_array(x), gpu_array(x + 1)), all.equal(x, x + 1))
})

test_arrays("names are set, padded and dropped as those of a vector are", {
  for (value in list(c("a", "b", "c"), "a", NULL)) {
    expected <- `names<-`(c(old = 1, 2, 3), value)
    found <- `names<-`(gpu_array(c(old = 1, 2, 3)), value)
    expect_identical(names(found), names(expected))
    expect_same(found, expected)
  }
  expect_refusal(`names<-`(gpu_zeros(2), letters), "at most one for each cell")
  expect_refusal(`dimnames<-`(gpu_zeros(c(2, 2)), list(letters, NULL)), "extent 2", "26 names")
})

test_arrays("a search in shards fills a transposed view", {
  x <- noise(40, 3)
  expected <- neighbors_cuda(x, 4)
  withr::local_options(list(cudakmeans.shards = 2))
  stores <- list(gpu_zeros(c(4, 40), "integer"), gpu_zeros(c(4, 40)))
  neighbors_cuda(x, 4, out = lapply(stores, t))
  expect_identical(lapply(stores, as.matrix), list(t(expected$index), t(expected$distance)))
})
