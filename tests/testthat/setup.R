# Checks may use two threads. CUDAKMEANS_TEST_THREADS allows more in the tests of thread counts and
# of very large data.
#
# Most of the tests' data is small enough for a batch, which would leave the shards untested. So
# batches are off, except in on_each_kernel() and where a test calls local_batches().

withr::local_options(
  list(
    cudakmeans.threads = 2, cudakmeans.backend = NULL, cudakmeans.kernel = NULL,
    cudakmeans.batch = FALSE
  ),
  .local_envir = teardown_env()
)
