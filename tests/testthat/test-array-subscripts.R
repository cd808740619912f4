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

test_arrays("ranges of a long array are views, whose positions are never written out", {
  count <- 4e6
  x <- gpu_array(seq_len(count))
  m <- `dim<-`(x, c(count / 2, 2))
  local_no_collections()
  before <- gpu_memory()$used
  calls <- expression(
    rev(x), x[1:3e6], x[3e6:2], x[seq_along(x)], x[-1], x[-(1:5)], x[-count], x[-3e6:-5e6],
    x[c(FALSE, TRUE)], head(x, -1), tail(x, -1), tail(x, 3), m[2e6:1, ], m[-1, 2], rev(m),
    head(m, -1), tail(m, c(-1, 1)), gpu_set(x, 2:3e6, value = x[2:3e6])
  )
  views <- list()
  expect_lt(r_bytes(for (call in calls) views <- c(views, list(eval(call)))), 3e6)
  expect_identical(gpu_memory()$used, before)
  values <- list(x = as.vector(x), m = as.matrix(m), gpu_set = function(x, ...) x)
  values$tail <- function(x, n) utils::tail(x, n, keepnums = FALSE)
  for (i in seq_along(calls)) {
    expect_true(identical(to_base(views[[i]]), eval(calls[[i]], values)), info = deparse(calls[i]))
  }
})

test_arrays("a range is not even scanned", {
  vast <- gpu_from_pointer(gpu_pointer(gpu_array(7)), 2^44, strides = 0)
  expect_identical(length(tail(rev(vast[2:2^43])[-1:-2^42], -1)), 2^42 - 2)
})

test_arrays("a subscript that only starts and ends as a range does is not taken for one", {
  at <- replace(1:5000, 3001, 3000L)
  for (subscript in list(at, at + 0, replace(at, 3001, NA), replace(at, 3001, 3001.5))) {
    expect_as_base(x[subscript], x = sqrt(1:5000))
    expect_as_base(x[i], x = sqrt(1:5000), i = subscript)
  }
})

test_arrays("a subscript that is an array, or is long, is resolved without R's memory", {
  count <- 2e6
  cells <- (seq_len(count) * 7919) %% count
  x <- gpu_array(cells)
  m <- `dim<-`(x, c(count / 2, 2))
  i <- x[1:1e6] %/% 4 + 1
  calls <- expression(
    x[x > 10], x[i], x[-i], m[i, ], m[m[, 1] > m[, 2] / 3, 2:1], m[cbind(i, 2)], t(m)[i], x[-5],
    rev(t(m)), x[c(TRUE, TRUE, FALSE)], `[<-`(x, i, value = x[1:1e6]), `[<-`(m, i, , value = -1),
    `[<-`(x, x > 10, value = -x[x > 10]), `[<-`(x, -5, value = 0)
  )
  values <- list(x = cells, m = as.matrix(m), i = as.vector(i))
  for (call in calls) {
    expect_lt(r_bytes(found <- eval(call)), 2e6, label = deparse(call))
    expect_true(identical(to_base(found), eval(call, values)), info = deparse(call))
  }
})

test_arrays("subscripts that are arrays follow R's rules", {
  withr::local_seed(4)
  local_replacement("most_host_positions", 0) # or R would resolve them for the host
  odd <- list(
    c(2, NA, 0, 2, 1), c(2.9, -0.5, 1), c(-1.5, 0, -9), c(NA, TRUE), NA, FALSE, logical(), 0,
    integer(), c(1, NaN, -Inf), c(3, 3, 3)
  )
  for (i in c(odd, list(c(1, 13), c(Inf, 2), rep(TRUE, 14), named > 2, t(named > 2)))) {
    expect_as_base(x[i], x = named, i = i)
    expect_as_base(t(x)[i], x = named, i = i)
    expect_as_base(x[i], x = stats::setNames(1:12, month.abb), i = i)
  }
  for (i in odd) {
    expect_as_base(x[i, ], x = unname(named), i = i)
    expect_as_base(x[i, i], x = unname(named), i = i)
    expect_as_base(`[<-`(x, , i, value = 0), x = named, i = i)
  }
  pairs <- cbind(c(1, 3, 0, NA, 2, 2, 1), c(2, 4, NA, 0, 0, NA, 2))
  expect_as_base(x[i], x = named, i = pairs)
  expect_as_base(`[<-`(x, i, value = 7:9), x = named, i = pairs[c(1, 2, 7), ])
  expect_same(gpu_array(1:3000)[gpu_array(cbind(2048, 2), "half")], c(2048L, 2L))
  expect_same(`dim<-`(gpu_array(1:6000), c(3000, 2))[gpu_array(cbind(3, 2), "half")], 3003L)
  for (case in 1:60) {
    cells <- random_cells(random_shape())
    at <- lapply(shape_of(cells), random_subscript)
    part <- do.call(`[`, c(list(cells), at))
    value <- list(value = seq_along(part))
    arrays <- lapply(c(list(cells), at), gpu_array)
    expect_same(do.call(`[`, arrays), part, info = case)
    expect_same(do.call(`[<-`, c(arrays, value)), do.call(`[<-`, c(list(cells), at, value)))
  }
})

test_arrays("a subscript that is an array is checked, and gives a view if it is evenly spaced", {
  local_replacement("most_host_positions", 0)
  x <- gpu_array(named)
  expect_refusal(x[gpu_array(c(1, 4, 2)), ], "Subscript 4", "dimension 1")
  expect_refusal(x[, gpu_array(rep(TRUE, 5))], "Subscript 5", "dimension 2")
  expect_refusal(x[gpu_array(cbind(1:2, 4:5))], "Subscript 5", "dimension 2")
  expect_refusal(x[gpu_array(cbind(-1, 1))], "negative")
  expect_refusal(x[gpu_array(c(-1, 1))], "Negative")
  expect_refusal(x[gpu_array(c(-1, NA))], "Negative")
  expect_refusal(gpu_set(x, gpu_array(c(1, 13)), value = 0), "Subscript 13")
  expect_refusal(gpu_set(x, gpu_array(c(1, NA)), value = 1:2), "NA subscripts")
  expect_same(x, named)
  gpu_update(x[gpu_array(c(8, 6, 4, 2))], "*", 0)
  expect_same(x, replace(named, c(8, 6, 4, 2), 0))
})
