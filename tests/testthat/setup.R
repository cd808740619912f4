# Checks may use two threads. CUDAKMEANS_TEST_THREADS allows more in the tests of thread counts and
# of very large data.

withr::local_options(
  list(cudakmeans.threads = 2, cudakmeans.backend = NULL, cudakmeans.kernel = NULL),
  .local_envir = teardown_env()
)
