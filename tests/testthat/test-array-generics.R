# R's own functions on arrays, and the alternatives that the help gives.

test_arrays("functions that download give base R's result", {
  expect_each_as_base(on_device = FALSE, expression(
    summary(x), sort(x), sort(x, TRUE, na.last = TRUE), order(x), median(x), median(x, TRUE),
    quantile(x, 0.3, na.rm = TRUE), unique(x), duplicated(x), anyDuplicated(x), table(x), factor(x),
    cut(x + 0, 2), format(x), as.character(x), as.list(x), as.vector(x, "list"), as.data.frame(x),
    data.frame(a = x), as.table(x + 0), as.ts(c(x)), lengths(x),
    density(x + 0, na.rm = TRUE)$y, hist(x + 0, plot = FALSE)$counts, sapply(x, sqrt),
    capture.output(str(x)), capture.output(str(list(a = x)))
  ))
  expect_identical(det(gpu_array(diag(2) * 3)), det(diag(2) * 3))
  expect_true(isSymmetric(gpu_array(diag(2))))
})

test_arrays("ifelse(), outer() and their like keep the shape and the names", {
  expect_each_as_base(on_device = FALSE, expression(
    ifelse(x > 2, 1, 0), ifelse(x > 2, x, -x), ifelse(m > 2, x, 0), ifelse(x - 1, "a", "b"),
    outer(x, 1:2), outer(c(p = 1, q = 2), x), x %o% x, as(x, "logical")
  ))
  expect_each_as_base(on_device = TRUE, expression(outer(x, 1:2, "+"), outer(1:2, x, "-")))
})

test_arrays("functions that convert what is not a matrix, or ask for its shape, get the values", {
  m <- crossprod(matrix(c(3, 1, 4, 1, 5, 9, 2, 6, 5), 3))
  dimnames(m) <- list(letters[1:3], LETTERS[1:3])
  for (code in expression(
    which.max(if (is.matrix(x)) x else as.matrix(x)), rank(if (is.array(x)) x else as.array(x)),
    backsolve(x, x), forwardsolve(m, x), c(qr.solve(x, x)), capture.output(write.csv(x)),
    svd(x), eigen(x), chol(x), solve(x), c(dist(x)), prcomp(x)$sdev, apply(x, 1, max), diag(x),
    xy.coords(x), lowess(x), ftable(x), kronecker(x, m), data.matrix(x), max.col(x, "first")
  )) {
    found <- to_base(eval(code, list(x = gpu_array(m))))
    expect_equal(found, eval(code, list(x = m)), info = deparse(code))
  }
})

test_arrays("na.omit() and na.exclude() give an array, and say what they left out", {
  for (x in array_samples) {
    for (omit in list(na.omit, na.exclude)) {
      found <- omit(gpu_array(x))
      expect_same(found, structure(omit(x), na.action = NULL))
      expect_identical(na.action(found), na.action(omit(x)))
    }
  }
  expect_identical(gpu_layout(na.omit(gpu_array(c(1, NA), "half")))$type, "half")
})

test_arrays("repeats, differences, heads and tails stay arrays", {
  expect_each_as_base(on_device = TRUE, expression(
    rep(x, 2), rep(x, each = 3), rep(x, 2.9, each = 2), rep(x, length.out = 9), rep(x, 0),
    rep(x, length.out = 3, each = 2), rep(x, seq_along(x) - 1), rep(x, each = 0), rep_len(x, 9),
    rep(x, rep(1:2, length(x)), each = 2), rep.int(x, 2),
    rep(c(x, use.names = FALSE)[0], length = 2),
    diff(c(x)), diff(c(x), 2), diff(c(x), 1, 3), diff(c(x), 9), diff(cbind(c(x), 1L)), rev(x),
    head(x, 1), head(x, -1), tail(c(x), 3), tail(c(x), -1), tail(c(x), 0), append(x, 1L, 2),
    tail(x, 1, keepnums = TRUE)
  ))
  x <- gpu_array(1:3)
  gpu_update(rep(x, 1), "*", 0L)
  gpu_update(rep(x, c(1, 1, 1)), "*", 0L)
  expect_same(x, 1:3)
  expect_same(rep(x, each = 1e12, length.out = 2), c(1L, 1L))
  expect_refusal(rep(x, 1:2), "`times`", "3 of them")
  expect_refusal(rep(x, each = -1), "`each`")
  expect_refusal(diff(x, 0), "`lag`")
})

test_arrays("str() of a large array shows what R's would, from its first cells", {
  shown <- function(x, ...) utils::capture.output(str(x, ...), str(list(a = list(b = x)), ...))
  for (x in list(
    sqrt(1:2000), stats::setNames(1:2000, paste0("n", 1:2000)), array(TRUE, c(10, 20, 30)),
    matrix(1:3000 + 0, 1000, dimnames = list(NULL, c("a", "b", "c")))
  )) {
    expect_identical(shown(gpu_array(x)), shown(x))
    expect_identical(shown(gpu_array(x), give.attr = FALSE), shown(x, give.attr = FALSE))
  }
  large <- gpu_zeros(1e7)
  expect_lt(r_bytes(shown(large)), 8e6)
})

test_arrays("what the help says to write gives base R's result", {
  m <- noise(9, 3)
  x <- gpu_array(m)
  expect_same(gpu_update(gpu_copy(x), "min", 0.5), pmin(m, 0.5))
  expect_same(gpu_update(gpu_copy(x), "max", -x), pmax(m, -m))
  expect_same(replace(x, x > 0, 0), ifelse(m > 0, 0, m))
  expect_same(gpu_ger(x[, 1], x[1, ]), outer(m[, 1], m[1, ]))
  expect_same(crossprod(scale(x, scale = FALSE)) / (nrow(x) - 1), stats::cov(m))
  expect_same(crossprod(scale(x)) / (nrow(x) - 1), stats::cor(m))
  expect_same(x[x > 0 & !is.na(x)], m[which(m > 0)])
  expect_identical(m[as.vector(x > 0)], m[m > 0])
  expect_identical(which.max(as.vector(x)), which.max(m))
  expect_same(c(gpu_array(1), x), c(1, m))
  expect_same(do.call(c, list(x, x)), unlist(list(m, m)))
  expect_true(all.equal(x, gpu_copy(x)))
  expect_true(isTRUE(x[[1]] == m[1]))
})

test_that("no function of base R is masked", {
  masked <- intersect(getNamespaceExports("cudakmeans"), c(ls(baseenv()), ls(asNamespace("stats"))))
  is_generic <- vapply(masked, methods::isGeneric, NA, asNamespace("cudakmeans"))
  expect_identical(masked[!is_generic], character())
})
