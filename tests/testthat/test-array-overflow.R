# The warning when a value is too large for an array's type.

test_arrays("a sum that half precision cannot hold warns, and its advice works", {
  values <- noise(70000, 2)
  h <- gpu_array(values, "half")
  expect_warning(
    sums <- colSums(h^2), "gpu_array(x, \"single\")",
    fixed = TRUE, class = "cudakmeans_warning_overflow"
  )
  expect_same(sums, c(Inf, Inf))
  cured <- expect_overflow(as.vector(colSums(gpu_array(h, "single")^2)), NULL)
  expect_equal(cured, colSums(values^2), tolerance = 1e-4)
  expect_equal(expect_overflow(sum(h^2), NULL), sum(values^2), tolerance = 1e-4)
})

largest <- c(half = 65504, single = 2^128 - 2^104)

test_arrays("conversions, products, cumulative functions and sums of halves warn at once", {
  for (type in names(largest)) {
    x <- gpu_array(matrix(largest[[type]], 3, 3), type)
    wide <- gpu_array(x, "double") * 2
    waited <- if (type == "half") identity else as.vector
    for (code in expression(
      waited(rowSums(x)), waited(colSums(-x)), waited(gpu_reduce(x, "prod", 1)),
      waited(gpu_reduce(t(x)[1:2, ], "sum")), x %*% x,
      crossprod(replace(x, 1, NA)), gpu_ger(x[, 1], 1:3), cumsum(x), gpu_array(wide, type),
      gpu_array(as.matrix(wide), type), gpu_gemm(wide, diag(3), out = gpu_copy(x)),
      gpu_gemm(x, diag(3), beta = 1, out = gpu_copy(x))
    )) {
      expect_identical(overflows_of(eval(code))$types, type, info = deparse(code))
    }
  }
  expect_overflow(gpu_array(gpu_array(70000L), "half"), "half")
  expect_overflow(gpu_array(gpu_array(2^31, "single"), "integer"), "integer")
})

test_arrays("arithmetic and assignments warn by the time that values come back", {
  for (type in names(largest)) {
    # A GPU has other kernels for long, contiguous arrays, and for transposing copies.
    for (side in c(3, 64)) {
      x <- gpu_array(replace(matrix(1, side, side), 2, largest[[type]]), type)
      wide <- gpu_array(x, "double") * 2
      for (code in expression(
        x + x, -x - x, x * 2, x / 0.5, x^2, t(x) * x[2], exp(x * 0 + 100), x * 1e39,
        gpu_update(gpu_copy(x), "*", 2), gpu_set(gpu_copy(x), value = t(wide)),
        replace(x, x > 1, 1e39), gpu_set(gpu_copy(x), c(3, 1, 2), value = wide[1:3])
      )) {
        expect_identical(overflows_of(as.vector(eval(code)))$types, type, info = deparse(code))
      }
    }
  }
  most <- gpu_array(.Machine$integer.max)
  expect_same(expect_overflow(gpu_array(to_base(most + 1L)), "integer"), NA_integer_)
  expect_overflow(list(most * most, gpu_synchronize()), "integer")
  expect_overflow(max(-most - 1L), "integer")
  expect_same(expect_overflow(gpu_array(most, "double") + 1L, NULL), 2^31)
})

test_arrays("values that were infinite already, poles and the largest values do not warn", {
  for (type in names(largest)) {
    for (count in c(8, 4096)) {
      x <- gpu_array(rep_len(c(Inf, -Inf, NA, NaN, 0, 1, -1, 2), count), type)
      top <- gpu_array(rep(largest[[type]], count), type)
      for (code in expression(
        x + x, x * 2, 1 / x, x / 0, log(x), exp(x), exp(top), x^-1, colSums(cbind(x, 1)), top + 1,
        crossprod(x[c(1, 6)]), colMeans(cbind(top)), top > 1e300, top / 1e300, gpu_array(x, "half")
      )) {
        expect_identical(overflows_of(to_base(eval(code)))$types, character(), info = deparse(code))
      }
    }
  }
  expect_overflow(as.vector(gpu_array(1L) %/% 0L), NULL)
  expect_same(gpu_zeros(1, "single") * 1e39, 0)
})

test_arrays("a product does not warn of an infinite value that it overwrites", {
  for (type in names(largest)) {
    x <- gpu_array(matrix(c(-Inf, 1, 1, 1), 2), type)
    ones <- gpu_array(matrix(1, 2, 2), type)
    added <- expect_overflow(gpu_gemm(ones, ones, beta = 1, out = gpu_copy(x)), NULL)
    expect_same(added, matrix(c(-Inf, 3, 3, 3), 2))
    expect_overflow(gpu_gemm(x, ones, out = x), NULL)
    expect_overflow(gpu_gemm(ones * largest[[type]], ones, out = x), type)
  }
})

test_that("arithmetic on a GPU does not wait to look for an overflow", {
  local_backend("cuda")
  x <- gpu_array(rep(60000, 10), "half")
  outcome <- expect_overflow(with_failpoint(c("copy", "poll"), 0L, 0L, exp(x + x) * 2), NULL)
  expect_identical(outcome$seen, 0)
  expect_overflow(gpu_synchronize(), "half")
})
