# Long operations on arrays poll for Ctrl-C, and stop at it.

polls_in <- function(code) {
  with_failpoint("poll", 0L, 0L, code)$seen
}

test_arrays("long operations poll as they go, and stop without a leak or a change", {
  skip_without_sigint()
  withr::local_options(cudakmeans.threads = 1)
  values <- rep_len(c(0.5, 2, 3), 2^22)
  x <- gpu_array(values)
  m <- `dim<-`(x, c(2, 2^21))
  half <- gpu_array(x, "half")
  mask <- x > 1
  positions <- device_positions(slice(1, 2^22), place_of(x))
  calls <- expression(
    x + 1, exp(x), gpu_copy(t(m)), gpu_reduce(x, "sum"), rowSums(m), colSums(m), gpu_zeros(2^22),
    gpu_array(values), gpu_array(values, "half"), gpu_array(1:2^22), as.vector(x), as.vector(half),
    serialize(x, NULL), .Call(C_array_select, mask, sum(values > 1)),
    .Call(C_array_gather, x, list(positions)),
    .Call(C_array_scatter, half, list(positions), x, TRUE)
  )
  before <- scratch_blocks()
  for (call in calls) {
    # A GPU's operations return at once, and it is the wait for them that polls.
    run <- function() list(eval(call), if (backend == "cuda") gpu_synchronize(), sum(x[1]))
    least <- if (backend == "cpu") 3L else 1L
    expect_gte(polls_in(run()) - polls_in(sum(x[1])), least, label = deparse(call))
    expect_s3_class(with_failpoint("poll", least, least, run())$value, "interrupt")
  }
  expect_identical(scratch_blocks(), before)
  expect_identical(as.vector(x), values)
})

test_that("all threads of an operation stop at an interrupt", {
  local_backend("cpu")
  skip_without_sigint()
  withr::local_options(cudakmeans.threads = 2)
  x <- gpu_zeros(2^23, "half")
  expect_s3_class(with_failpoint("poll", 1L, 1L, gpu_update(x, "+", 1))$value, "interrupt")
  expect_lt(x[[2^22]], 1)
  expect_gt(sum(x), 0)
})

test_arrays("a large product is cut into blocks on the host, whatever its shape", {
  skip_without_sigint()
  withr::local_seed(1)
  whole_numbers <- function(rows, columns) matrix(sample(-3:3, rows * columns, TRUE) + 0, rows)
  for (size in list(c(901, 700, 430), c(700, 901, 430), c(120, 127, 17650))) {
    a <- whole_numbers(size[1], size[3])
    b <- whole_numbers(size[3], size[2])
    # One case reads both factors transposed.
    held <- function(x) if (size[1] == 700) gpu_array(x) else t(gpu_array(t(x)))
    factors <- list(held(a), held(b))
    out <- gpu_zeros(size[1:2]) + 1
    multiply <- function() gpu_gemm(factors[[1]], factors[[2]], 2, 3, out)
    expect_identical(polls_in(multiply()), if (backend == "cpu") 1 else 0)
    probe <- seq_len(size[2])
    expect_identical(as.matrix(out) %*% probe, 2 * a %*% (b %*% probe) + 3 * sum(probe))
  }
  stopped <- with_failpoint("poll", 1L, 1L, as.matrix(factors[[1]] %*% factors[[2]]))
  expect_s3_class(stopped$value, "interrupt")
})

test_that("the blocks of a tall cross product add up each sum as one call to BLAS does", {
  local_backend("cpu")
  withr::local_options(matprod = "blas")
  a <- noise(2^15 + 1, 128)
  b <- a[, 1:64]
  # An optimised BLAS orders its additions by the sizes of the matrices.
  in_order <- vapply(1:8, function(j) Reduce(`+`, a[, 1] * b[, j]), 0)
  skip_if_not(identical(crossprod(a[, 1:2], b[, 1:8])[1, ], in_order), "BLAS reorders sums")
  out <- gpu_gemm(t(gpu_array(a)), b, 0.3, 2, gpu_zeros(c(128, 64)) + 1)
  expect_identical(as.matrix(out), 0.3 * crossprod(a, b) + 2)
})

test_that("a wait for much queued work polls more than once", {
  local_backend("cuda")
  x <- gpu_zeros(c(8192, 8192))
  out <- gpu_copy(x)
  products <- 1
  repeat {
    for (i in seq_len(products)) gpu_gemm(x, x, out = out)
    polls <- polls_in(gpu_synchronize())
    if (polls > 1 || products > 200) break
    products <- 4 * products
  }
  expect_gt(polls, 1)
})
