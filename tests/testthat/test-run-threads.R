# How many threads a call gets.

skip_without_openmp <- function() {
  testthat::skip_if_not(.Call(C_host_info, 0)$openmp, "Built without OpenMP")
  testthat::skip_if(nzchar(Sys.getenv("OMP_THREAD_LIMIT")), "OMP_THREAD_LIMIT is set")
}

test_that("the argument comes before the option", {
  skip_without_openmp()
  withr::local_options(cudakmeans.threads = 3)
  expect_identical(thread_count(), 3L)
  expect_identical(thread_count(1), 1L)
  expect_identical(thread_count(4), 4L)
  expect_lte(thread_count(1e6), 4 * parallel::detectCores())
})

test_that("a small job takes fewer threads than it may", {
  skip_without_openmp()
  counts <- vapply(2^(0:40), thread_count, 0L, threads = 4)
  expect_identical(range(counts), c(1L, 4L))
  expect_false(is.unsorted(counts))
  expect_identical(thread_count(4, length(iris_rows()) * 3), 1L)
})

test_that("OMP_NUM_THREADS sets the default, and OMP_THREAD_LIMIT caps any request", {
  skip_without_openmp()
  withr::local_envvar(OMP_NUM_THREADS = "1", OMP_THREAD_LIMIT = "3")
  log <- start_r(quote({
    options(cudakmeans.threads = NULL)
    count <- utils::getFromNamespace("thread_count", "cudakmeans")
    cat("threads", count(), count(2), count(4), fill = TRUE)
  }))
  expect_identical(await_line(log, "^threads"), "threads 1 2 3")
})

test_that("under R CMD check's limit on cores, the default is two threads", {
  skip_without_openmp()
  skip_if(cgroup_limits()[["processors"]] < 3, "The CPU quota is under three processors")
  withr::local_envvar(OMP_NUM_THREADS = "3")
  log <- start_r(quote({
    options(cudakmeans.threads = NULL)
    count <- function(limit, threads = NULL) {
      Sys.setenv(`_R_CHECK_LIMIT_CORES_` = limit)
      utils::getFromNamespace("thread_count", "cudakmeans")(threads)
    }
    cat("threads", sapply(c("TRUE", "warn", "FALSE", "false", ""), count), count("TRUE", 4), "\n")
  }))
  expect_identical(await_line(log, "^threads"), "threads 2 2 3 3 3 4 ")
})

test_that("a forked child takes one thread", {
  skip_on_os("windows")
  expect_identical(parallel::mccollect(parallel::mcparallel(thread_count(2)))[[1]], 1L)
})
