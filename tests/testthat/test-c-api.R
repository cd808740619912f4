# A second package builds against the installed header and calls through it.

folder <- withr::local_tempdir()
file.copy(test_path("client"), folder, recursive = TRUE)

build <- function(command, ...) {
  withr::local_envvar(R_LIBS = paste(.libPaths(), collapse = .Platform$path.sep), R_TESTS = "")
  log <- suppressWarnings(system2(command, shQuote(c(...)), stdout = TRUE, stderr = TRUE))
  if (!is.null(attr(log, "status"))) {
    stop(paste(log, collapse = "\n"))
  }
}

build(
  file.path(R.home("bin"), "R"), "CMD", "INSTALL", "--no-test-load", "-l", folder,
  file.path(folder, "client")
)
package <- read.dcf(file.path(folder, "client", "DESCRIPTION"), "Package")[[1]]
loadNamespace(package, lib.loc = folder)

client <- function(name, ...) {
  .Call(getNativeSymbolInfo(paste0("client_", name), package), ...)
}

test_that("the table has its version, and a later one is a missing function", {
  expect_match(client("load", 1000L), "^7: .*version 1000")
  expect_null(client("load", 1L))
  expect_null(client("load", 2L))
})

test_arrays("a client clusters its own buffers, by column or by row, and searches them", {
  x <- blobs(500, 5, 4)
  fit <- kmeans_cuda(x, 4, tolerance = 0, seed = 7)
  for (hold in list(identity, gpu_array)) {
    for (by_row in c(FALSE, TRUE)) {
      turn <- if (by_row) t else identity
      centres <- hold(turn(matrix(0, 4, 5)))
      labels <- hold(matrix(0L, 500))
      expect_identical(
        client("kmeans", hold(turn(x)), centres, labels, by_row, integer(3)), fit$tot.withinss
      )
      expect_identical(turn(as.matrix(centres)), unname(fit$centers))
      expect_identical(as.vector(labels), fit$cluster)
    }
    expect_same(client("neighbors", hold(x), 3L), knn_cuda(3, x))
  }
})

test_arrays("a client makes an index under each metric, and searches it", {
  x <- blobs(500, 5, 4)
  query <- x[1:20, ] + 0.5
  for (hold in list(identity, gpu_array)) {
    for (metric in search_metrics) {
      samples <- hold(x + 0)
      index <- client("index", samples, match(metric, search_metrics) - 1L, 0L)
      samples[] <- 0
      expected <- reference_neighbours(x, 3, query, metric)
      found <- list(index = hold(matrix(0L, 20, 3)), distance = hold(matrix(0, 20, 3)))
      expect_null(client("nearest", index, hold(query), found$index, found$distance))
      expect_identical(lapply(found, as.matrix), expected)
      own <- hold(matrix(0L, 500, 2))
      expect_null(client("nearest", index, NULL, own, NULL))
      expect_identical(as.matrix(own), reference_neighbours(x, 2, NULL, metric)$index)

      radius <- expected$distance[1, 3]
      pairs <- client("within", index, hold(query), radius)
      expect_identical(pairs[1:3], reference_pairs(x, radius, query, metric))
      expected <- reference_pairs(x, radius, NULL, metric)
      expect_same_pairs(client("within", index, NULL, radius), expected)
    }
  }
  expect_identical(pairs$backend, backend)
  expect_identical(client("within", client("index", x, 0L, -1L), query, 1)$backend, "cpu")
})

test_that("a client searches an index that R has made, and its bad arguments are statuses", {
  x <- noise(9, 2)
  index <- neighbors_index(x, "cos", precision = "half")
  nearest <- matrix(0L, 9, 2)
  expect_null(client("nearest", index, NULL, nearest, NULL))
  expect_identical(nearest, knn_cuda(2, index))
  expect_match(client("index", x, 3L, 0L), "^1: `metric` is unknown")
  expect_match(client("index", replace(x, 11, NA), 0L, 0L), "^1: .*row 2, column 2")
  expect_match(client("nearest", x, NULL, nearest, NULL), "^1: `index` is not an index")
  expect_match(client("nearest", index, NULL, NULL, NULL), "^1: `nearest` is NULL")
  expect_match(client("nearest", index, x[1:4, ], nearest, NULL), "^1: .*4 x 2, not 9 x 2")
  expect_match(client("within", index, NULL, -1), "^1: `radius`")
  expect_match(client("within", index, noise(2, 3), 1), "^1: .*3 columns")
})

test_that("a client's call goes on with the CPU if the GPU fails", {
  x <- blobs(500, 5, 4)
  fit <- kmeans_cuda(x, 4, tolerance = 0, seed = 7, backend = "cpu")
  local_absent_gpus()
  local_worthwhile_gpus()
  withr::local_options(cudakmeans.simulate_gpus = FALSE)
  labels <- matrix(0L, 500)
  outcome <- with_reports(client("kmeans", x, matrix(0, 4, 5), labels, FALSE, integer(3)))
  expect_identical(outcome$value, fit$tot.withinss)
  expect_match(outcome$said, "^GPU 30 failed")
  expect_identical(as.vector(labels), fit$cluster)
  expect_same(client("neighbors", x, 3L), knn_cuda(3, x, backend = "cpu"))
})

test_arrays("a client's bad arguments come back as statuses", {
  fit <- function(x = noise(9, 2), centres = matrix(0, 3, 2), mistakes = integer(3)) {
    client("kmeans", x, centres, matrix(0L, 9), FALSE, mistakes)
  }
  expect_match(fit(mistakes = c(1L, 0L, 0L)), "^1: `samples` has fewer bytes")
  expect_match(fit(mistakes = c(0L, 1L, 0L)), "^1: `centroids` is read-only")
  expect_match(fit(mistakes = c(0L, 0L, 1L)), "^1: .*not the address")
  expect_match(fit(centres = matrix(0, 3, 5)), "^1: .*3 x 2, not 3 x 5")
  expect_match(fit(replace(noise(9, 2), 11, NA)), "^1: .*row 2, column 2")
})

# The file of the client's CUDA code, which is built on first use.
kernels_file <- function() {
  nvcc <- Sys.which(c("nvcc", "/usr/local/cuda/bin/nvcc"))
  testthat::skip_if(all(nvcc == ""), "No nvcc")
  library <- file.path(folder, "kernels.so")
  if (!file.exists(library)) {
    build(
      nvcc[nvcc != ""][1], "-shared", "-arch=native", "-Xcompiler=-fPIC", "-I", R.home("include"),
      "-I", system.file("include", package = "cudakmeans"),
      "-o", library, file.path(folder, "client", "kernels.cu")
    )
  }
  library
}

test_that("a client's kernel runs on a gpu_pointer(), and its memory can be borrowed", {
  local_backend("cuda")
  kernels <- dyn.load(kernels_file())
  x <- gpu_array(1:1000 / 2)
  expect_identical(.Call(kernels$client_square, gpu_pointer(x), 1000L), 0L)
  expect_same(x, (1:1000 / 2)^2)

  pointer <- .Call(kernels$client_allocate, 1000L)
  borrowed <- gpu_set(gpu_from_pointer(pointer, c(500, 2)), value = x)
  expect_identical(
    kmeans_cuda(borrowed, 3, seed = 1), kmeans_cuda(as.matrix(borrowed), 3, seed = 1)
  )
  expect_refusal(gpu_from_pointer(pointer, 1e7), "does not fit")
  rm(x, borrowed)
  gpu_trim()
  expect_identical(.Call(kernels$client_free, pointer), 0L)
})

test_that("a client's context stays current", {
  local_backend("cuda")
  kernels <- dyn.load(kernels_file())
  work <- function() {
    expect_identical(sum(crossprod(gpu_array(1:3))), 14)
    expect_identical(kmeans_cuda(cars, 2)$backend, "cuda")
    expect_failure_of(gpu_zeros(2^47), "memory")
    gpu_shutdown()
  }
  expect_true(.Call(kernels$client_keeps_context, as.call(list(work))))
})

test_that("once a client's kernel has failed, the GPU is lost and all else works", {
  skip_without_gpu()
  # The first to meet the failed kernel is either the discovery of GPUs or an operation.
  for (first in expression(gpu_available(), try(x %*% x, TRUE), try(sum(x), TRUE))) {
    log <- start_r(bquote({
      rows <- matrix(sin(1:320000), ncol = 16)
      fit <- kmeans_cuda(rows, 50, seed = 1, backend = "cuda")
      x <- gpu_array(diag(2)) %*% diag(2)
      others <- list(x + 1, gpu_zeros(1e6), gpu_pointer(x + 2))
      stopifnot(.Call(dyn.load(.(kernels_file()))$client_fail) != 0)
      invisible(.(first))
      said <- function(code) tryCatch(code, cudakmeans_error_no_device = conditionMessage)
      messages <- c(
        said(x + 1), said(kmeans_cuda(x, 2)), said(kmeans_cuda(cars, 2, backend = "cuda")),
        said(sum(unserialize(serialize(x, NULL))))
      )
      again <- kmeans_cuda(rows, 50, seed = 1)
      total <- sum(gpu_array(1:3))
      rm(others)
      invisible(gc())
      gpu_shutdown()
      cat(grepl("lost", messages), gpu_available(), again$backend, total, "")
      cat(identical(again$centers, fit$centers), cudakmeans:::live_blocks(), fill = TRUE)
      unloadNamespace("cudakmeans")
    }))
    expect_identical(readLines(log), "TRUE TRUE TRUE TRUE FALSE cpu 6 TRUE 0 0")
  }
})

test_that("a call during which the GPU is lost ends on the CPU", {
  skip_without_gpu()
  log <- start_r(bquote({
    rows <- matrix(sin(1:320000), ncol = 16)
    fit <- kmeans_cuda(rows, 50, seed = 1, backend = "cuda")
    # The progress bar is drawn from inside the native call.
    options(cudakmeans.progress = 0)
    utils::assignInNamespace("progress_line", ns = "cudakmeans", function(...) {
      .Call(dyn.load(.(kernels_file()))$client_fail)
      ""
    })
    again <- kmeans_cuda(rows, 50, seed = 1)
    same <- identical(again, replace(fit, "backend", "cpu"))
    writeLines(c("", paste(same, gpu_available(), sum(cudakmeans:::live_blocks()))))
  }))
  expect_match(readLines(log), "The GPU is lost", all = FALSE)
  expect_identical(utils::tail(readLines(log), 1L), "TRUE FALSE 0")
})
