# Types, arithmetic, summaries and products of arrays, against base R.

special <- c(0, 1, -1, 2, 0.5, -2.5, 7, Inf, -Inf, NaN, NA)

test_arrays("every type keeps NA apart from NaN, through packed arithmetic too", {
  long <- rep_len(special, 4099)
  for (type in c("double", "single", "half")) {
    x <- gpu_array(long, type)
    for (code in expression(x, x + x, 3 - x, x * 0.5, x / 2, x[-1] * 2, is.nan(x), is.finite(x))) {
      expect_true(
        identical(as.vector(eval(code)), eval(code, list(x = long))), info = deparse(code)
      )
    }
    expect_equal(as.vector(exp(x)), exp(long), tolerance = if (type == "half") 1e-3 else 1e-6)
    expect_identical(as.vector(exp(x))[-1], as.vector(exp(x[-1])))
    expect_identical(gpu_layout(x * 2)$type, type)
  }
  integers <- expect_overflow(gpu_array(c(special, 3e9), "integer"), "integer")
  expect_same(integers, suppressWarnings(as.integer(c(special, 3e9))))
  expect_same(gpu_array(special, "logical"), as.logical(special))
})

test_arrays("narrow types round to the nearest, and to even", {
  x <- c(noise(3000, 1) * 2^rep_len(-26:13, 3000), 2049, 2051, 65519, 2^-25)
  unit <- 2^(pmax(floor(log2(abs(x))), -14) - 10)
  expect_identical(as.vector(gpu_array(x, "half")), round(x / unit) * unit)
  beyond <- expect_overflow(gpu_array(c(65520, -1e9), "half"), "half")
  expect_identical(as.vector(beyond), c(Inf, -Inf))
  expect_identical(as.vector(gpu_array(x, "single")), to_single(x))
})

test_arrays("operators and maths follow base R on special values", {
  for (op in lapply(c(arithmetic, "==", "!=", "<", "<=", ">", ">=", "&", "|"), get)) {
    for (cells in list(special, c(-7L, -1L, 0L, 1L, 3L, NA))) {
      expect_as_base(op(a, b), a = rep(cells, length(cells)), b = rep(cells, each = length(cells)))
    }
  }
  for (name in c(methods::getGroupMembers("Math"), "round", "signif")) {
    apply_to <- function(x) suppressWarnings(get(name)(x))
    expect_same(apply_to(gpu_array(special)), apply_to(special), info = name)
  }
  expect_as_base(round(log(x, 3), 2), x = 1:9)
  expect_overflow(expect_as_base(x + 1L, x = .Machine$integer.max), "integer")
})

test_arrays("log() takes its arguments in either order", {
  for (code in expression(log(base = b, x = u), log(b, x = u), log(base = b, u), log(u, b))) {
    expected <- eval(code, list(u = c(1, 8, 20), b = 2))
    expect_same(eval(code, list(u = gpu_array(c(1, 8, 20)), b = 2)), expected)
    expect_same(eval(code, list(u = gpu_array(c(1, 8, 20)), b = gpu_array(2))), expected)
  }
})

test_arrays("a mean is finite where only its sum is not", {
  m <- cbind(c(1.5e308, 0.5e308, NA), c(-1e308, -1e308, -1e308), c(1, Inf, 2), 1:3 * 1e-320)
  expect_equal(mean(gpu_array(m[, 1]), na.rm = TRUE), 1e308)
  expect_identical(mean(gpu_array(rep(c(2^1023, -2^1023), each = 5000))), 0)
  means <- as.vector(colMeans(gpu_array(m)))
  expect_equal(means[1:3], c(NA, -1e308, Inf))
  expect_identical(means[4], m[2, 4])
})

test_arrays("vectors recycle and extents of 1 broadcast", {
  m <- noise(4, 6)
  expect_as_base(x - y, x = m, y = 1:3)
  expect_same(gpu_array(m) / t(1:6), sweep(m, 2, 1:6, "/"))
  expect_same(gpu_array(matrix(1:3)) * t(1:2), matrix(c(1:3, 2L * 1:3), 3))
  expect_warning(gpu_array(1:5) + 1:2, class = "cudakmeans_warning_recycling")
  expect_refusal(gpu_array(m) + t(m), "dimension 1", "4 and 6")
  expect_refusal(gpu_array(m) + "a", "\"a\"")
})

test_arrays("summaries are R's own values", {
  for (cells in list(c(2.5, NA, -1), c(Inf, -Inf, NA), 1:6, c(TRUE, NA), c(FALSE, NA), integer())) {
    for (f in list(sum, prod, min, max, range, any, all, mean)) {
      for (skip in c(TRUE, FALSE)) {
        # R leaves open whether NA and NaN together give the one or the other.
        summary_of <- function(x) {
          value <- suppressWarnings(f(x, na.rm = skip))
          replace(value, !skip & anyNA(cells) & is.nan(value), NA)
        }
        expect_identical(summary_of(gpu_array(cells)), summary_of(cells))
      }
    }
  }
  expect_identical(sum(gpu_zeros(3e6, "half") + 1), 3e6)
})

test_arrays("scale() matches base R, with its attributes", {
  m <- as.matrix(airquality)
  scaled <- scale(gpu_array(m))
  expect_equal(as.matrix(scaled), scale(m)[, ])
  expect_equal(attr(scaled, "scaled:scale"), attr(scale(m), "scaled:scale"))
  expect_equal(as.matrix(scale(gpu_array(m), FALSE, 1:6)), scale(m, FALSE, 1:6)[, ])
})

test_arrays("products take views, vectors and R's own matrices", {
  a <- noise(40, 30)
  for (code in expression(
    t(x) %*% x, crossprod(x), tcrossprod(x), x[40:1, 1:5] %*% x[2:6, c(2, 4)], a %*% t(x),
    x[1, ] %*% x[2, ], x %*% 1:30, x[, 1] %*% x, crossprod(x[, 1], x), tcrossprod(x[, 1]),
    x[, 0] %*% t(x[, 0])
  )) {
    expect_same(eval(code, list(x = gpu_array(a))), eval(code, list(x = a)), info = deparse(code))
  }
  expect_same(crossprod(gpu_array(a, "single")), crossprod(a), 1e-6)
  expect_same(crossprod(gpu_array(a, "half")), crossprod(a), 2e-3)
  expect_as_base(crossprod(x), x = iris_rows())
  expect_refusal(gpu_array(a) %*% a, "40 x 30")
})

test_arrays("products scale and write in place, even over a factor", {
  a <- noise(5, 5)
  x <- gpu_array(a)
  gpu_gemm(x, x, 2, -1, out = t(x))
  expect_same(t(x), 2 * a %*% a - t(a))
  gpu_ger(1:5, a[1, ], out = t(x))
  expect_same(x, outer(a[1, ], 1:5))
  gpu_gemv(a, a[, 1], beta = 1, out = x[2, ])
  expect_same(x[2, ], drop(a %*% a[, 1]) + a[1, 2] * 1:5)
  expect_refusal(gpu_gemm(a, a, beta = 1), "`out`")
  expect_refusal(gpu_gemm(a, a, out = gpu_zeros(c(5, 4))), "5 x 4")
})

test_arrays("log() takes its base by name, and is exact for powers of 10 and 2", {
  expect_as_base(log(x, base = 3), x = 1:9)
  expect_as_base(log(x, base = y), x = 1:4, y = 2:5)
  expect_identical(as.vector(log(gpu_array(1000), 10)), as.vector(log10(gpu_array(1000))))
  expect_identical(as.vector(log(gpu_array(2^29), 2)), as.vector(log2(gpu_array(2^29))))
  expect_refusal(log(gpu_array(1), "e"), "`base`")
})

test_arrays("an S4 class that extends a matrix counts as that matrix", {
  m <- matrix(1:4, 2, dimnames = list(c("a", "b"), NULL))
  extended <- asS4(structure(m, class = c("extended", "matrix")))
  expect_same(gpu_array(extended), m)
  expect_same(gpu_array(m) + extended, m + m)
})

test_arrays("a narrow `out` does not narrow the factors", {
  out <- gpu_zeros(c(1, 1), "half")
  gpu_gemm(gpu_array(matrix(2^17)), gpu_array(matrix(2^-10)), out = out)
  expect_identical(as.vector(out), 128)
})
