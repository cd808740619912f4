library(testthat)
library(cudakmeans)

test_check("cudakmeans")
