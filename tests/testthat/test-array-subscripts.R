# Names, subscripts, views and printing.

named <- matrix(1:12 / 2, 3, dimnames = list(row = c("a", "b", "c"), column = LETTERS[1:4]))

test_arrays("names and every kind of subscript work as in base R", {
  for (code in expression(
    x["b", ], x[, c("D", "A", "D")], x[2, 3], x[-1, c(TRUE, FALSE)], x[2, , drop = FALSE], x[],
    x[NULL, ], x[c(1, NA), 2:3], x[x > 2], x[cbind(c(1, 3, 0, NA), c(2, 4, 1, 1))],
    x[cbind("c", "B")], t(x)[2:7], t(x), rowSums(x), colMeans(x), x * 2, sqrt(x), cbind(x, E = 1:3),
    rbind(x[1, ], z = 0), c(x[1, ], 5), rev(x[, 1]), `colnames<-`(x, 4:1),
    `[<-`(x, cbind(1:2, 3:4), value = 0), `[<-`(x, "a", , value = 4:1),
    `[[<-`(x, 2, 3, value = 0)
  )) {
    do.call(expect_as_base, list(code, x = named))
  }
  expect_identical(gpu_array(named)[["b", "C"]], 4)
  expect_same(gpu_array(iris[1:4]), iris_rows())
})

test_arrays("regular subscripts are views, which only in-place calls write through", {
  x <- gpu_array(named)
  view <- x[3:1, c(1, 3)]
  expect_identical(
    gpu_layout(view)[c("strides", "contiguous", "view")],
    list(strides = c(-1, 6), contiguous = FALSE, view = TRUE)
  )
  alias <- x
  copy <- gpu_copy(x)
  x[1, 1] <- 99
  expect_same(view, named[3:1, c(1, 3)])
  gpu_update(view, "*", 0)
  expect_same(alias, named * c(0, 1, 0, 1)[col(named)])
  expect_same(copy, named)
  expect_identical(as_gpu_array(x, "double", strict = TRUE), x)
  expect_false(identical(x, copy))
})

test_arrays("bad subscripts and shapes are refused by name", {
  x <- gpu_array(named)
  expect_refusal(x[4, ], "Subscript 4", "dimension 1")
  expect_refusal(x[, "%s"], "\"%s\"", "dimension 2")
  expect_refusal(x[1, 1, 1], "2 dimensions")
  expect_refusal(x[c(-1, 1)], "Negative")
  expect_refusal(x[list(1)], "a list")
  expect_refusal(x[13] <- 1, "out of bounds")
  expect_refusal(x[1, ] <- 1:3, "3 cells")
  expect_refusal(dim(x) <- 5, "12 cells")
  expect_warning(cbind(x, 1:2), class = "cudakmeans_warning_recycling")
  expect_refusal(aperm(x, c(1, 1)), "`perm`")
  expect_refusal(cbind(x, t(x)), "3 and 4 rows")
  expect_refusal(gpu_zeros(rep(1, 9)), "not 9")
  expect_refusal(gpu_zeros(rep(2^30, 3)), "limit")
  expect_refusal(gpu_array(iris), "Species")
  expect_refusal(as_gpu_array(x, "half", strict = TRUE), "\"double\", not \"half\"")
})

test_arrays("printing shows a corner", {
  lines <- capture.output(gpu_array(matrix(1:20000, 200), "single"))
  expect_match(lines[1], "200 x 100, single, .*the first 10 x 6")
  expect_identical(lines[-1], capture.output(matrix(1:20000, 200)[1:10, 1:6]))
})

test_arrays("`[[` refuses a cell that does not exist", {
  x <- gpu_array(c(a = 1, b = 2))
  expect_refusal(x[[3]], "out of bounds")
  expect_refusal(x[["c"]], "out of bounds")
  expect_refusal(t(x)[[3]], "out of bounds")
  expect_identical(x[["b", exact = TRUE]], 2)
  expect_identical(x[[NA_integer_]], NA_real_)
})

test_arrays("c() and aperm() take base R's arguments", {
  v <- c(a = 1, b = 2)
  expect_as_base(c(x, use.names = FALSE), x = v)
  expect_as_base(c(x, 3, recursive = TRUE), x = v)
  expect_as_base(c(p = x, q = 3, NULL, r = 4:5, 6), x = v)
  expect_as_base(c(x, q = 3), x = 1:2)
  expect_as_base(aperm(x, c(2, 1, 3), resize = FALSE), x = array(1:24, 2:4))
})
