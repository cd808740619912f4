# Rscript many-starts.R ROOT BACKEND OUT: times 100 starts on LetterRecognition with the first
# cudakmeans on the search path, and saves the seconds and the fits to OUT.
library(cudakmeans)

arguments <- commandArgs(TRUE)
source(file.path(arguments[1], "bench", "common.R"))
# lintr does not see the functions of common.R.
# nolint start: object_usage_linter.
utils::data("LetterRecognition", package = "mlbench")
letters <- as.matrix(LetterRecognition[-1])

time_starts <- function(...) {
  call <- function() kmeans_cuda(letters, 26, ..., nstart = 100, seed = 1, backend = arguments[2])
  kmeans_cuda(letters, 26, ..., nstart = 4, seed = 1, backend = arguments[2])
  typical_call(call, 5)
}

saveRDS(list(default = time_starts(), unfinished = time_starts(tolerance = 0.01)), arguments[3])
# nolint end
