# A GPU that two processes share, that is hidden, or that is used again after the package reloads.

test_that("two processes share a GPU", {
  skip_without_gpu()
  ready <- withr::local_tempdir()
  here <- environment()
  logs <- lapply(1:2, function(seed) {
    start_r(wait = FALSE, env = here, bquote({
      rows <- matrix(sin(.(seed) * 1:160000), ncol = 16)
      x <- gpu_array(rows)
      file.create(file.path(.(ready), .(seed)))
      setTimeLimit(elapsed = 60)
      while (length(dir(.(ready))) < 2) Sys.sleep(0.01)
      fits <- replicate(10, kmeans_cuda(x, 20, seed = 1)$centers, simplify = FALSE)
      expected <- kmeans_cuda(rows, 20, seed = 1, backend = "cpu")$centers
      same <- all(vapply(fits, identical, NA, expected))
      writeLines(paste("outcome:", gpu_layout(x)$gpu > 0, same))
    }))
  })
  expect_identical(vapply(logs, await_line, "", "^outcome:"), rep("outcome: TRUE TRUE", 2))
})

test_that("with every GPU hidden, work goes to the CPU and the cause is named", {
  skip_without_gpu()
  log <- start_r(quote({
    Sys.setenv(CUDA_VISIBLE_DEVICES = "")
    cat(gpu_available(), nrow(gpu_devices()), gpu_layout(gpu_array(1))$gpu, fill = TRUE)
    writeLines(tryCatch(
      kmeans_cuda(cars, 2, backend = "cuda"),
      cudakmeans_error_no_device = conditionMessage
    ))
  }))
  expect_identical(readLines(log)[1], "FALSE 0 0")
  expect_match(readLines(log)[2], "CUDA_VISIBLE_DEVICES")
})

test_backends("arrays work after a reload, and so do those from before", {
  skip_on_covr() # each load would instrument the instrumented code again
  log <- start_r(bquote({
    options(cudakmeans.backend = .(backend))
    for (keep in c(FALSE, TRUE, FALSE)) {
      x <- crossprod(gpu_array(1:3))
      cat(sum(x), "")
      if (!keep) rm(x)
      unloadNamespace("cudakmeans")
      library(cudakmeans)
      if (keep) cat(sum(x), "")
    }
    cat(cudakmeans:::live_blocks(), fill = TRUE)
  }))
  expect_identical(readLines(log), "14 14 14 14 0 0")
})
