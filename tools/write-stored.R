# Rscript write-stored.R FOLDER: saves what test-promises.R holds later versions to, with the
# installed package. Run it once for a release, into the next numbered folder of those that
# lie in tests/testthat/stored.

library(cudakmeans)
options(cudakmeans.backend = "cpu")
folder <- commandArgs(TRUE)[1]
if (!dir.create(folder)) {
  stop("what a release has stored is never written again", call. = FALSE)
}

x <- as.matrix(iris[1:4])
cells <- matrix(c(1, 0, NA, 1, 1, 0), 2, dimnames = list(c("a", "b"), NULL))
types <- c("double", "single", "half", "integer", "logical")
saveRDS(file = file.path(folder, "objects.rds"), list(
  fit = kmeans_cuda(x, x[c(1, 51, 101), ], tolerance = 0, average_distance = TRUE),
  cosine = kmeans_cuda(x, 3, metric = "cos", seed = 1),
  filled = kmeans_cuda(x, 3, seed = 1, out = list(gpu_zeros(c(3, 4)), gpu_zeros(150, "integer"))),
  path = kmeans_path(x, 1:3, seed = 1),
  neighbours = neighbors_cuda(x, 3),
  arrays = lapply(stats::setNames(nm = types), function(type) gpu_array(cells, type)),
  special = lapply(types[1:3], function(type) gpu_array(c(-0.375, NaN, NA, Inf, 2^-20), type)),
  view = aperm(gpu_array(array(1:24, 2:4)), 3:1)[c(4, 2), , ]
))

# The arguments and defaults of each exported function and registered method, as text.
namespace <- asNamespace("cudakmeans")
registered <- getNamespaceInfo(namespace, "S3methods")
methods <- stats::setNames(registered[, 3], paste(registered[, 1], registered[, 2], sep = "."))
exports <- Filter(function(name) {
  is.function(namespace[[name]]) && !isS4(namespace[[name]]) # a generic's arguments are R's
}, getNamespaceExports(namespace))
functions <- c(stats::setNames(nm = exports), methods)
lines <- vapply(sort(names(functions), method = "radix"), function(name) {
  header <- deparse(args(namespace[[functions[[name]]]]), width.cutoff = 500L)
  paste0("`", name, "` <- ", paste(trimws(header), collapse = " "))
}, "")
writeLines(lines, file.path(folder, "signatures.txt"))
