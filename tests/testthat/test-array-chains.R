# Random chains of operations, each applied to an array and to R's own copy of it.

subscripts_for <- function(x) lapply(shape_of(x), random_subscript)

# Each draws its arguments from R's copy, and returns a function for either kind of array.
steps <- list(
  subset = function(x) {
    at <- c(subscripts_for(x), drop = one_of(c(TRUE, FALSE)))
    function(x) do.call(`[`, c(list(x), at))
  },
  cells = function(x) {
    at <- c(sample.int(length(x) + 2, 4, replace = TRUE), NA)
    function(x) x[at]
  },
  assign = function(x) {
    at <- subscripts_for(x)
    value <- random_cells(one_of(c(1, length(do.call(`[`, c(list(x), at))))))
    function(x) do.call(`[<-`, c(list(x), at, list(value = value)))
  },
  mask = function(x) function(x) `[<-`(x, x > 0, value = -1L),
  permute = function(x) {
    order <- sample(length(shape_of(x)))
    function(x) if (length(order) > 1) aperm(x, order) else t(x)
  },
  reshape = function(x) {
    shape <- rev(shape_of(x))
    shape <- c(prod(utils::head(shape, 2)), utils::tail(shape, -2), 1)
    function(x) `dim<-`(x, shape)
  },
  operator = function(x) {
    op <- get(one_of(c("+", "-", "*", "==", "<", ">=", "&", "|")))
    other <- random_cells(one_of(list(1, shape_of(x), shape_of(x)[1])))
    one_of(list(function(x) op(x, other), function(x) op(other, x), function(x) op(x, x)))
  },
  maths = function(x) one_of(list(abs, floor, is.na, `!`, `-`)),
  divide = function(x) one_of(list(function(x) x %% 3L, function(x) x / 2)),
  margin = function(x) {
    fold <- one_of(list(rowSums, colSums))
    skip <- one_of(c(TRUE, FALSE))
    function(x) if (length(dim(x)) > 1) fold(x, na.rm = skip) else x
  },
  bind = function(x) {
    bind <- one_of(list(cbind, rbind))
    fits <- is.matrix(x) && length(x) > 0
    function(x) if (fits) bind(x, 1L, x[, rev(seq_len(ncol(x))), drop = FALSE]) else x
  },
  product = function(x) {
    fits <- is.matrix(x) && max(dim(x)) < 99
    function(x) if (fits) sign(x) %*% t(sign(x)) else x
  }
)

test_arrays("chains of operations agree with base R", {
  withr::local_seed(1)
  for (chain in 1:150) {
    expected <- random_cells(random_shape())
    x <- gpu_array(expected)
    for (name in sample(names(steps), 6, replace = TRUE)) {
      step <- steps[[name]](expected)
      expected <- step(expected)
      x <- step(x)
      expect_same(x, expected, info = paste("chain", chain, name))
    }
  }
})

test_arrays("updates through overlapping views read the old values", {
  withr::local_seed(2)
  for (case in 1:60) {
    side <- one_of(c(4, 7, 70))
    expected <- random_cells(c(side, side), "double")
    x <- gpu_array(expected, one_of(c("double", "single", "half")))
    count <- one_of(2:side)
    run <- function() one_of(list(identity, rev))(sample(0:(side - count), 1) + seq_len(count))
    at <- replicate(4, run(), simplify = FALSE)
    turn <- one_of(list(identity, t))
    gpu_update(x[at[[1]], at[[2]]], "+", turn(x[at[[3]], at[[4]]]))
    expected[at[[1]], at[[2]]] <- expected[at[[1]], at[[2]]] + turn(expected[at[[3]], at[[4]]])
    rows <- sample(side)
    gpu_set(x, rows, , value = turn(x))
    expected[rows, ] <- turn(expected)
    expect_same(x, expected, info = case)
  }
})

test_arrays("reductions over any dimensions of any view agree with apply()", {
  withr::local_seed(3)
  for (case in 1:80) {
    shape <- one_of(list(random_shape() + 1, c(64, 600), c(4099, 8), c(8, 3000), c(16, 3, 520)))
    order <- sample(length(shape))
    cells <- array(random_cells(shape, "double"), shape)
    op <- one_of(c("sum", "mean", "min", "max", if (prod(shape) < 200) "prod"))
    type <- if (op == "prod") "double" else one_of(c("double", "single", "half", "integer"))
    cells <- if (type == "integer") trunc(cells) else cells
    x <- aperm(gpu_array(cells, type), order)
    kept <- which(stats::runif(length(shape)) < 0.4)
    skip <- one_of(c(TRUE, TRUE, FALSE))
    whole <- array(aperm(cells, order), c(shape[order], 1))
    expected <- suppressWarnings(apply(whole, c(kept, length(shape) + 1), op, na.rm = skip))
    found <- gpu_reduce(x, op, setdiff(seq_along(shape), kept), skip)
    tolerance <- c(half = 1e-3, single = 1e-6, double = 1e-12, integer = 1e-12)[[type]]
    expect_equal(as.vector(found), as.vector(expected), tolerance = tolerance, info = case)
  }
})
