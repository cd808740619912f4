# The self-test of the tensor cores' rounding, and the path that a GPU takes if it fails.

# No GPU rounds this little, since some sums of the self-test do not fit a float.
too_small <- list(allowance_share = 2^-10)

test_that("the GPU passes the self-test, whose cases come near the worst error", {
  local_backend("cuda")
  for (kernel in kernel_names("cuda")) {
    rounding <- withr::with_options(list(cudakmeans.kernel = kernel), gpu_self_test(1L))
    expect_true(rounding$passed)
    expect_lte(rounding$error, rounding$allowance)
    # Hopper can drop almost 2^-25 of the largest term from each of 16 products.
    expect_gt(rounding$error, if (gpu_devices()$capability[1] == "9.0") 15.9 * 2^-25 else 2^-25)
  }
})

test_that("the self-test fails as soon as the allowance is below the error", {
  local_backend("cuda")
  rounding <- gpu_self_test(1L)
  passes <- function(factor) {
    withr::local_options(cudakmeans.allowance_share = factor * rounding$error / rounding$allowance)
    gpu_self_test(1L)$passed
  }
  expect_true(passes(1.001))
  expect_false(passes(0.999))
})

test_that("gpu_diagnose() reports the self-test, and a GPU that fails it is still ready", {
  local_backend("cuda")
  expect_output(gpu_diagnose(), "GPU 1 passed the self-test", fixed = TRUE)
  withr::local_options(cudakmeans.allowance_share = too_small$allowance_share)
  expect_output(diagnosis <- gpu_diagnose(), "GPU 1 failed the self-test.*Results stay exact")
  expect_null(diagnosis$problem)
})

test_that("after a failed self-test every row gets reference distances to all centres", {
  local_backend("cuda")
  for (kernel in kernel_names("cuda")) {
    for (columns in c(5, 100, 300)) {
      x <- blobs(600, columns, 20)
      for (k in c(1, 20, 150)) {
        fit <- fit_with_centres(x[seq_len(k), , drop = FALSE])
        expect_lt(expect_cpu_result(list(kernel = kernel), predict, fit, x)$rows, 60)
        expect_equal(expect_cpu_result(c(too_small, kernel = kernel), predict, fit, x)$rows, 600)
      }
    }
  }
})

test_that("after a failed self-test every query is searched for in double precision", {
  local_backend("cuda")
  x <- blobs(2100, 20, 9)
  expect_equal(expect_cpu_result(list(), neighbors_cuda, x, 7)$queries, 0)
  expect_equal(expect_cpu_result(too_small, neighbors_cuda, x, 7)$queries, 2100)
  query <- noise(33, 20, seed = 2)
  expect_equal(expect_cpu_result(too_small, neighbors_cuda, x, 7, query, "cos")$queries, 33)
})

test_that("after a failed self-test starts, passes, bounds and single moves give the same fit", {
  local_backend("cuda")
  x <- blobs(900, 12, 30)
  cases <- list(
    list(7), list(140), list(7, init = "afkmc2"), list(7, metric = "cos", precision = "half"),
    list(7, batch_size = 100), list(7, refine = TRUE)
  )
  for (case in cases) {
    fit <- function(backend) do.call(kmeans_quietly, c(list(x), case, seed = 1, backend = backend))
    expect_gte(expect_cpu_result(too_small, fit)$rows, 900)
  }
  bounded <- c(too_small, force_bounds = TRUE)
  expect_gte(expect_cpu_result(bounded, kmeans_quietly, x, 140, seed = 1)$rows, 900)
})

# The setting shrinks the error bound too, so the filter would lose winners on these rows.
test_that("after a failed self-test results are exact where tensor cores round worst", {
  local_backend("cuda")
  load_plain_loops()
  withr::local_options(cudakmeans.allowance_share = too_small$allowance_share)
  expect_identical(edge_mismatches("adding on tensor cores", "cuda"), character())
})
