# Compares arrays with R's own, and draws random ones.

# As test_backends(), and expects every array that `code` made to be freed afterwards.
test_arrays <- function(desc, code) {
  test <- bquote(test_backends(.(desc), {
    before <- gpu_trim()$allocations
    (function() {
      .(substitute(code))
      NULL
    })()
    expect_identical(gpu_trim()$allocations, before)
  }))
  eval(test, parent.frame())
}

# R keeps an empty vector of names, which an array does not.
without_empty_names <- function(x) {
  if (identical(names(x), character())) unname(x) else x
}

# R does not define whether NA and NaN together give NA or NaN, so here the two count as equal.
expect_same <- function(array, expected, tolerance = 1e-12, info = NULL) {
  found <- to_base(array)
  expected <- without_empty_names(expected)
  same <- is_gpu_array(array) && typeof(found) == typeof(expected) &&
    isTRUE(all.equal(found, expected, tolerance = tolerance))
  if (same) {
    return(testthat::succeed())
  }
  testthat::expect_s4_class(array, "gpu_array")
  testthat::expect_type(found, typeof(expected))
  testthat::expect_equal(found, expected, tolerance = tolerance, info = info)
}

# Expects `code` to give the same when the R values in `...` are arrays.
expect_as_base <- function(code, ..., tolerance = 1e-12) {
  code <- substitute(code)
  expect_same(
    eval(code, lapply(list(...), gpu_array), parent.frame()),
    suppressWarnings(eval(code, list(...), parent.frame())), tolerance, deparse(code)
  )
}

array_samples <- list(
  c(a = 3, b = 1, c = 4, d = 1, e = 5, f = 2.5), c(2L, NA, 7L, 2L), c(TRUE, FALSE, TRUE, TRUE),
  matrix(c(3, 1, 4, 1, 5, 2.5), 2, dimnames = list(c("a", "b"), NULL)),
  matrix(c(3L, NA, 3L, 7L, 1L, 7L), 3), array(c(1, 5, 2, 7, 3, 3, 9, 4), c(2, 2, 2))
)

# Expects each call to give base R's result, with `x` an array and `m` the same values in R.
expect_each_as_base <- function(calls, on_device) {
  for (x in array_samples) {
    for (code in calls) {
      found <- eval(code, list(x = gpu_array(x), m = x))
      info <- paste(deparse(code), "on", deparse1(x))
      testthat::expect_identical(is_gpu_array(found), on_device, info = info)
      expected <- without_empty_names(eval(code, list(x = x, m = x)))
      testthat::expect_identical(to_base(found), expected, info = info)
    }
  }
}

# The types whose overflow `code` warns of, and its value.
overflows_of <- function(code) {
  types <- character()
  value <- withCallingHandlers(code, cudakmeans_warning_overflow = function(warning) {
    types <<- c(types, warning$type)
    invokeRestart("muffleWarning")
  })
  list(types = types, value = value)
}

# Expects exactly one warning that `type` overflowed, or none for NULL. Returns the value of `code`.
expect_overflow <- function(code, type) {
  outcome <- overflows_of(code)
  testthat::expect_identical(outcome$types, as.character(type), label = deparse1(substitute(code)))
  invisible(outcome$value)
}

# The most bytes that R's own vectors took while `code` ran, beyond those that they took before.
r_bytes <- function(code) {
  before <- gc(full = FALSE, reset = TRUE)["Vcells", "used"]
  force(code)
  8 * (gc(full = FALSE)["Vcells", "max used"] - before)
}

one_of <- function(choices) {
  choices[[sample.int(length(choices), 1)]]
}

# The values are multiples of a quarter, which every floating type holds exactly.
random_cells <- function(shape, type = one_of(c("double", "integer", "logical"))) {
  cells <- sample(c(-12:12 / 4, NA), prod(shape), replace = TRUE)
  storage.mode(cells) <- type
  if (length(shape) > 1) array(cells, shape) else cells
}

random_shape <- function() {
  sample(c(0, 1, 1, rep(2:5, 4), 33), sample(4, 1), replace = TRUE)
}

random_subscript <- function(extent) {
  some <- sample.int(extent, sample(0:(extent + 1), 1) * (extent > 0), replace = TRUE)
  every <- seq_len(extent)
  one_of(list(every, rev(every), every[every %% 2 == 0], some, -some, every %in% some))
}

to_single <- function(x) {
  x[] <- readBin(writeBin(as.double(x), raw(), 4), 0, length(x), 4)
  x
}
