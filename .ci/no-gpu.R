# Shows that a CUDA build loads where no GPU is usable, clusters on the CPU, and says why.
library(cudakmeans)

report <- utils::capture.output(gpu_diagnose())
writeLines(report)

x <- as.matrix(datasets::iris[1:4])
start <- x[c(1, 51, 101), ]
fit <- kmeans_cuda(x, start, tolerance = 0)
refusal <- tryCatch(kmeans_cuda(x, start, backend = "cuda"), error = identity)

stopifnot(
  "the build holds device code" = any(grepl("sm_[0-9]+", report)),
  !gpu_available(),
  identical(fit$cluster, stats::kmeans(x, start, 100, algorithm = "Lloyd")$cluster),
  inherits(refusal, "cudakmeans_error_no_device")
)
