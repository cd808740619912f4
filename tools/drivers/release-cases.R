# The calls whose results must stay those of the release. release-run.R sources this file once for
# each build, and defines case(), `backend`, `folder` and `is_release`.
#
# A case may use only what the release has. Every fit names `tolerance`, and none names an algorithm
# other than Lloyd's: the results of other calls are not promised to stay the same.

# Data ----------------------------------------------------------------------------------------

set.seed(1)
draw_blobs <- function(rows, columns, groups) {
  centres <- matrix(rnorm(groups * columns, sd = 2), groups)
  centres[sample(groups, rows, TRUE), , drop = FALSE] + rnorm(rows * columns)
}

blobs <- draw_blobs(3000, 7, 10)
wide <- draw_blobs(600, 300, 6)
uniform <- matrix(runif(5000 * 33), ncol = 33)
ties <- matrix(sample(5L, 1500 * 3, TRUE), ncol = 3) # many equal rows and equal distances
offset <- blobs + 1.7e9 # low precision cannot tell these rows apart
huge <- blobs * 1e170 # squares overflow
tiny <- blobs * 1e-170 # squares underflow
column <- blobs[, 1]
named <- USArrests
mixed <- data.frame(real = blobs[, 1], whole = as.integer(3 * blobs[, 2]), flag = blobs[, 3] > 0)
incomplete <- replace(blobs, sample(length(blobs), 60), c(NA, NaN, Inf))
stacked <- list(blobs[1:1000, ], blobs[1001:3000, ])
weights <- runif(3000) * (runif(3000) > 0.2)
counts <- sample(0:3, 3000, TRUE)

sparse <- Matrix::sparseMatrix(
  rep(1:2000, 8), sample(150, 16000, TRUE),
  x = runif(16000), dims = c(2000, 150)
)

path_of <- function(names) {
  file.path(folder, names) # nolint: object_usage_linter.
}

write_npy <- function(name, x, size, by_column) {
  header <- sprintf(
    "{'descr': '<%s%d', 'fortran_order': %s, 'shape': (%d, %d)}",
    if (is.integer(x)) "i" else "f", size, if (by_column) "True" else "False", nrow(x), ncol(x)
  )
  magic <- c(as.raw(0x93), charToRaw("NUMPY"), as.raw(c(1, 0, 118, 0)))
  cells <- writeBin(c(if (by_column) x else t(x)), raw(), size = size, endian = "little")
  writeBin(c(magic, charToRaw(sprintf("%-117s\n", header)), cells), path_of(name))
}

write_fvecs <- function(name, x) {
  row_length <- writeBin(ncol(x), raw(), endian = "little")
  rows <- apply(x, 1, function(row) {
    c(row_length, writeBin(row, raw(), size = 4, endian = "little"))
  })
  writeBin(c(rows), path_of(name))
}

write_npy("doubles.npy", blobs, 8, by_column = TRUE)
write_npy("singles.npy", blobs, 4, by_column = FALSE)
write_npy("shorts.npy", array(as.integer(100 * blobs), dim(blobs)), 2, by_column = FALSE)
write_fvecs("singles.fvecs", blobs)
writeLines("not a matrix", path_of("text.npy"))

in_files <- function(...) {
  matrix_file(path_of(c(...)))
}

# Fits ----------------------------------------------------------------------------------------

inits <- list("k-means++", list("k-means++", 1), "afkmc2", list("afkmc2", 20), "random")

for (x in alist(blobs, wide, uniform, ties, offset, huge, tiny, column, named, mixed, stacked)) {
  for (seed in seq_along(inits)) {
    case("starts", kmeans_cuda(
      .(x), .(3 * seed + 1),
      tolerance = .(c(0, 0.01, 0.1, 0, 0.002)[seed]), init = .(inits[[seed]]), seed = .(seed)
    ))
  }
}
for (init in inits) {
  case("starts", kmeans_cuda(blobs, 12, tolerance = 1, init = .(init), seed = -2^40))
  case("starts", kmeans_cuda(blobs, 12, tolerance = 0.01, init = .(init))) # R's generator
  case("starts", kmeans_cuda(blobs, 12, tolerance = 0.01, init = .(init), nstart = 4, seed = 6))
  case("weights", kmeans_cuda(blobs, 9, tolerance = 0, init = .(init), weights = weights, seed = 7))
  case("weights", kmeans_cuda(blobs, 9, tolerance = 0.02, init = .(init), weights = counts))
}
case("starts", kmeans_cuda(blobs, blobs[1:15, ], tolerance = 0))
case("starts", kmeans_cuda(blobs, 15, tolerance = 0.01, init = blobs[16:30, ]))
case("starts", kmeans_cuda(named, named[1:4, 4:1], tolerance = 0))
case("starts", kmeans_cuda(blobs, 1, tolerance = 0, seed = 1))
case("starts", kmeans_cuda(named, 50, tolerance = 0, seed = 1))
case("starts", kmeans_cuda(uniform, 600, tolerance = 0.01, seed = 1))
case("empty clusters", kmeans_cuda(ties, rbind(ties[1:2, ], 90, 91, 92), tolerance = 0))
case("empty clusters", kmeans_cuda(blobs, blobs[rep(1:3, 4), ], tolerance = 0, weights = weights))

for (updates in c(1, 2, 5)) {
  case("stopping", kmeans_cuda(uniform, 20, tolerance = 0, iter.max = .(updates), seed = 1))
}
case("stopping", capture.output(
  invisible(kmeans_cuda(blobs, 12, tolerance = 0, seed = 1, verbosity = 1))
))
case("stopping", kmeans_cuda(
  x = uniform, centers = 8, tolerance = 0, iter = 4, algorithm = "Lloyd", seed = 1
))
for (groups in c(0, 0.1, 0.5)) {
  case("bounds", kmeans_cuda(uniform, 200, tolerance = 0, yinyang_t = .(groups), seed = 2))
}

for (x in alist(blobs, wide, ties, uniform)) {
  for (metric in c("L2", "cos")) {
    for (precision in c("double", "single", "half")) {
      case("metric and precision", kmeans_cuda(
        .(x), 11,
        tolerance = 0.005, metric = .(metric), precision = .(precision), average_distance = TRUE,
        seed = 8
      ))
    }
    case("refine", kmeans_cuda(.(x), 14, tolerance = 0.01, metric = .(metric), refine = TRUE))
    case("mini-batches", kmeans_cuda(
      .(x), 6,
      tolerance = 0.02, metric = .(metric), batch_size = 200, seed = 9
    ))
  }
}

# Each set of further arguments is tried on each kind of input, and on each way to spread the rows.
variants <- list(
  alist(nstart = 2, average_distance = TRUE),
  alist(metric = "cos", init = "random", precision = "half"),
  alist(weights = weights, init = "afkmc2"),
  alist(weights = weights, refine = TRUE),
  alist(weights = counts),
  alist(batch_size = 150)
)

# Runs `code` with the rows split into `count` shards.
in_shards <- function(count, code) {
  previous <- options(cudakmeans.shards = count)
  on.exit(options(previous))
  force(code)
  stopifnot("the rows were not split" = isTRUE(cudakmeans:::last_profile()$shards == count))
  code
}

inputs <- list(
  "missing values" = alist(incomplete, na = "omit"),
  "files" = alist(in_files("doubles.npy")),
  "files" = alist(in_files("singles.fvecs")),
  "array input" = alist(gpu_array(blobs, "single")),
  "array input" = alist(t(gpu_array(t(blobs)))),
  "sparse" = alist(Matrix::Matrix(blobs * (blobs > 0 | col(blobs) == 1), sparse = TRUE)),
  "threads" = alist(blobs, threads = 1)
)

for (more in variants) {
  for (i in seq_along(inputs)) {
    case(names(inputs)[i], kmeans_cuda(..(inputs[[i]]), 8, tolerance = 0.01, seed = 10, ..(more)))
  }
  for (count in c(2, 5)) {
    case("shards", in_shards(
      .(count), kmeans_cuda(blobs, 8, tolerance = 0.01, seed = 11, ..(more))
    ))
  }
}

cluster <- parallel::makeCluster(2)
case("workers", kmeans_cuda(blobs, 8, tolerance = 0.1, seed = 12, workers = cluster))
case("workers", neighbors_cuda(ties, 4, workers = cluster))
parallel::stopCluster(cluster)

for (files in list("singles.npy", "shorts.npy", c("singles.fvecs", "doubles.npy"))) {
  case("files", kmeans_cuda(in_files(.(files)), 8, tolerance = 0, seed = 13))
  case("files", list(in_files(.(files)), in_files(.(files))[c(3000, 2, 17), 2:4]))
}
for (metric in c("L2", "cos")) {
  for (init in inits) {
    case("sparse", kmeans_cuda(sparse, 10, tolerance = 0.01, init = .(init), metric = .(metric)))
  }
}
case("array input", kmeans_cuda(
  blobs, 5,
  tolerance = 0, seed = 1, out = list(gpu_zeros(c(5, 7), "single"), gpu_zeros(3000, "integer"))
))

case("paths", kmeans_path(blobs, 1:6, tolerance = 0.01, seed = 1))
case("paths", kmeans_path(named, c(5, 2, 3), tolerance = 0, refine = TRUE, nstart = 2))
case("paths", kmeans_path(blobs, 2:4, tolerance = 0, metric = "cos", seed = 2))
# The release's silhouette ignores the weights.
case("paths", kmeans_path(
  blobs, 2:4,
  tolerance = 0, metric = "cos", weights = weights, seed = 2, silhouette = 0
))
case("paths", kmeans_path(incomplete, 2:4, tolerance = 0.05, na = "omit", silhouette = 200))
case("paths", kmeans_path(sparse, c(4, 8), tolerance = 0.05, silhouette = 0, seed = 3))
case("paths", as.data.frame(kmeans_path(ties, 2:5, tolerance = 0, iter.max = 2, seed = 4)))

# A summary without its heading, whose wording may change.
summary_figures <- function(fit) {
  replace(summary(fit), "heading", NULL)
}

case("methods", summary_figures(kmeans_cuda(named, 4, tolerance = 0, seed = 1)))
case("methods", summary_figures(kmeans_cuda(blobs, 6, tolerance = 0, weights = weights, seed = 1)))
case("methods", fitted(kmeans_cuda(incomplete, 4, tolerance = 0, na = "omit", seed = 1)))
case("methods", kmeans_cuda_cbi(named, 3, scaling = TRUE, tolerance = 0, seed = 1))

# Predictions ---------------------------------------------------------------------------------

blob_fit <- function(metric = "L2") {
  kmeans_cuda(blobs[1:1000, ], 25, tolerance = 0.05, metric = metric, seed = 1)
}

for (type in c("cluster", "distance")) {
  for (metric in c("L2", "cos")) {
    for (x in alist(blobs, huge, blobs[7, ], stacked, in_files("singles.npy"), gpu_array(blobs))) {
      case("predictions", predict(blob_fit(.(metric)), .(x), .(type)))
    }
    for (x in alist(wide, ties, sparse)) {
      case("predictions", predict(
        kmeans_cuda(.(x), 12, tolerance = 1, metric = .(metric), seed = 1), .(x), .(type)
      ))
    }
  }
  case("predictions", predict(blob_fit(), incomplete, .(type), na = "omit"))
  case("predictions", predict(kmeans_cuda(named, 4, tolerance = 0, seed = 1), named[4:1], .(type)))
}

# Neighbours ----------------------------------------------------------------------------------

for (metric in c("L2", "cos")) {
  for (x in alist(blobs, wide, ties, offset, huge, named, sparse, in_files("singles.fvecs"))) {
    for (k in c(1, 20)) {
      case("neighbours", neighbors_cuda(.(x), .(k), metric = .(metric)))
    }
  }
  for (precision in c("double", "single", "half")) {
    case("neighbours", neighbors_cuda(
      uniform[-(1:100), ], 300, uniform[1:100, ], .(metric),
      precision = .(precision)
    ))
  }
  case("neighbours", with(
    kmeans_cuda(blobs, 30, tolerance = 0.01, metric = .(metric), seed = 1),
    knn_cuda(6, blobs, centroids, assignments, .(metric))
  ))
  case("shards", in_shards(3, neighbors_cuda(ties, 12, metric = .(metric))))
}
case("neighbours", neighbors_cuda(named, 49))
case("neighbours", neighbors_cuda(gpu_array(blobs, "half"), 5, gpu_array(blobs[1:40, ])))
case("neighbours", knn_cuda(3, blobs, out = gpu_zeros(c(3000, 3), "integer")))
for (format in c("uwot", "Rtsne", "dbscan", "FNN", "RANN", "BiocNeighbors", "sparse")) {
  case("neighbours", as_neighbors(neighbors_cuda(named, 4), .(format)))
}

# Streamed rows -------------------------------------------------------------------------------

# A GPU needs more memory to work in, so it needs more rows to exceed that.
set.seed(2)
large <- draw_blobs(if (backend == "cuda") 2e5 else 2e4, 64, 12)
write_npy("large.npy", large, 4, by_column = FALSE)

# Runs `code` with a fifth of the memory that `large` takes as doubles.
streamed <- function(code) {
  gpu_trim()
  previous <- gpu_pool(limit = 8 * length(large) / 5)
  on.exit(gpu_pool(limit = previous$limit))
  force(code)
  stopifnot("no rows were streamed" = isTRUE(cudakmeans:::last_profile()$streamed > 0))
  code
}

for (x in alist(large, in_files("large.npy"))) {
  case("streaming", streamed(kmeans_cuda(.(x), 8, tolerance = 0.01, seed = 1)))
  case("streaming", streamed(kmeans_cuda(.(x), 8, tolerance = 0.05, metric = "cos", seed = 2)))
  case("streaming", streamed(kmeans_cuda(.(x), 8, tolerance = 0.05, batch_size = 200, seed = 3)))
  case("streaming", streamed(neighbors_cuda(.(x), 5, large[1:50, ] + 0.5)))
}
case("streaming", streamed(kmeans_cuda(
  large, 8,
  tolerance = 0.05, init = "afkmc2", weights = abs(large[, 1]), precision = "single", seed = 4
)))

# Arrays --------------------------------------------------------------------------------------

# The order of an array's sums is not promised, so they are taken of values that sum exactly.
set.seed(3)
quarters <- matrix(sample(-12:12, 600, TRUE) / 4, 30, dimnames = list(paste0("r", 1:30), NULL))
reals <- c(rnorm(500, sd = 3), 0, -0, NA, NaN, Inf, -Inf, 65520, 1e-7, 1e-40, 3e9)
cube <- array(sample(24), 2:4)

for (type in c("double", "single", "half", "integer", "logical")) {
  a <- bquote(gpu_array(quarters, .(type)))
  r <- bquote(gpu_array(reals, .(type)))
  case("arrays", list(.(r), gpu_array(.(r), "half"), gpu_zeros(2:3, .(type)), gpu_copy(t(.(a)))))
  case("arrays", lapply(c("+", "-", "*", "/", "^", "%%", "%/%"), do.call, list(.(r), rev(.(r)))))
  case("arrays", lapply(c("<", ">=", "==", "&", "|"), do.call, list(.(r), rev(reals))))
  case("arrays", lapply(c(abs, sqrt, exp, log, sin, tanh, floor, round, is.na), \(f) f(.(r))))
  case("arrays", list(.(a) - t(1:20), .(a) * 1:30, -.(a), !.(a)))
  case("arrays", list(.(a)[c("r9", "r2"), -1], .(a)[30:1, 3], .(a)[quarters > 1], .(a)[[7]]))
  case("arrays", list(`[<-`(.(a), 2:3, 1:2, value = 9), cbind(.(a), 1:30), c(.(r), 1)))
  case("arrays", aperm(gpu_array(cube, .(type)), c(3, 1, 2))[c(4, 2), , 2:3])
  case("arrays", list(sum(.(a)), mean(.(a)), range(.(r), na.rm = TRUE), anyNA(.(r))))
  case("arrays", list(rowSums(.(a)), colMeans(.(a)), gpu_reduce(.(a), "max", 1, drop = FALSE)))
  case("arrays", list(.(a) %*% t(.(a)), crossprod(.(a)), gpu_gemv(.(a), 1:20, alpha = 2)))
  case("arrays", list(gpu_update(.(a), "*", 1:30), gpu_set(.(a), 4, 2:5, value = 0)))
}
case("arrays", gpu_gemm(quarters, t(quarters), 0.5, 2, out = gpu_zeros(c(30, 30)) + 1))
case("arrays", gpu_ger(gpu_array(quarters[, 1]), quarters[2, ], alpha = -1))
case("arrays", multiply_with_scalar(reals, 3))

# Errors --------------------------------------------------------------------------------------

bad_calls <- alist(
  kmeans_cuda(incomplete, 3, tolerance = 0),
  kmeans_cuda(iris, 3, tolerance = 0),
  kmeans_cuda(blobs[0, ], 3, tolerance = 0),
  kmeans_cuda(ties, 200, tolerance = 0, seed = 1),
  kmeans_cuda(blobs, 0, tolerance = 0),
  kmeans_cuda(blobs, 3, tolerance = 2),
  kmeans_cuda(blobs, blobs[1:3, 1:2], tolerance = 0),
  kmeans_cuda(blobs, 3, tolerance = 0, init = "no such start"),
  kmeans_cuda(blobs, 3, tolerance = 0, metric = "no such metric"),
  kmeans_cuda(blobs, 3, tolerance = 0, no_such_argument = 1),
  kmeans_cuda(blobs, 3, tolerance = 0, weights = -weights),
  kmeans_cuda(rbind(blobs, 0), 3, tolerance = 0, metric = "cos", seed = 1),
  kmeans_cuda(rbind(blobs, 1e6), 3, tolerance = 0, precision = "half", seed = 1),
  kmeans_path(blobs, c(2, 2), tolerance = 0),
  predict(blob_fit(), wide),
  predict(blob_fit(), incomplete),
  neighbors_cuda(named, 50),
  neighbors_cuda(blobs, 3, incomplete),
  in_files("absent.npy"),
  in_files("text.npy"),
  gpu_array("text"),
  gpu_array(quarters)[31, 1],
  gpu_array(quarters) %*% gpu_array(quarters)
)
for (call in bad_calls) {
  case("errors", .(call), error = "argument")
}
case("errors", kmeans_cuda(blobs, 3, tolerance = 0, device = 2^29), error = "no_device")
case("errors", streamed(gpu_array(large)), error = "memory")
case("errors", error = "unsupported", {
  fit <- blob_fit()
  attr(fit, "model")$format <- 1000L
  predict(fit, blobs)
})

# Objects that the release saved --------------------------------------------------------------

saved_path <- path_of("saved.rds")
if (is_release) {
  saveRDS(file = saved_path, list(
    fit = kmeans_cuda(blobs, 9, tolerance = 0.05, average_distance = TRUE, seed = 1),
    cosine = blob_fit("cos"),
    weighted = kmeans_cuda(incomplete, 5, tolerance = 0, weights = weights, na = "omit", seed = 1),
    batched = kmeans_cuda(blobs, 5, tolerance = 0.02, batch_size = 200, seed = 1),
    filled = kmeans_cuda(
      blobs, 5,
      tolerance = 0, seed = 1, out = list(gpu_zeros(c(5, 7)), gpu_zeros(3000, "integer"))
    ),
    path = kmeans_path(blobs, 2:5, tolerance = 0.01, seed = 1),
    neighbours = neighbors_cuda(named, 5),
    file = in_files("singles.fvecs", "doubles.npy"),
    double = gpu_array(reals),
    single = gpu_array(reals, "single"),
    half = gpu_array(reals, "half"),
    integer = gpu_array(quarters, "integer"),
    logical = gpu_array(quarters > 0),
    view = aperm(gpu_array(cube), 3:1)[c(4, 2), , ]
  ))
}

saved <- function(name) {
  readRDS(saved_path)[[name]]
}

# Printing and plotting must work, but their wording and layout may change.
prints <- function(x) {
  length(capture.output(print(x))) > 0
}

plots <- function(...) {
  pdf(NULL)
  on.exit(dev.off())
  plot(...)
  TRUE
}

for (name in c("fit", "cosine", "weighted", "batched", "filled")) {
  fit <- bquote(saved(.(name)))
  case("saved objects", list(predict(.(fit), blobs), predict(.(fit), blobs, "distance")))
  case("saved objects", list(summary_figures(.(fit)), prints(.(fit)), prints(summary(.(fit)))))
  case("saved objects", kmeans_cuda(blobs, .(fit)$centers, tolerance = 0))
}
case("saved objects", list(fitted(saved("weighted")), plots(saved("fit"), blobs)))
case("saved objects", with(saved("fit"), knn_cuda(4, blobs, centroids, assignments)))
case("saved objects", list(as.data.frame(saved("path")), prints(saved("path"))))
case("saved objects", list(predict(saved("path")$fits[["4"]], blobs), plots(saved("path"))))
case("saved objects", list(as_neighbors(saved("neighbours"), "uwot"), prints(saved("neighbours"))))
case("saved objects", as_neighbors(saved("neighbours"), "sparse"))
case("saved objects", kmeans_cuda(saved("file"), 4, tolerance = 0, seed = 1))
for (name in c("double", "single", "half", "integer", "logical", "view")) {
  case("saved objects", list(saved(.(name)), t(saved(.(name))[1:4]) * 2, prints(saved(.(name)))))
}
