# Small cases that reach every CUDA kernel, for compute-sanitizer to watch. The first argument
# names the kernel to force; two more, i and n, pick every nth case from the ith on.
# Each result must also be the CPU's.
library(cudakmeans)

kernel <- commandArgs(TRUE)[1]
part <- as.integer(c(commandArgs(TRUE)[-1], 1, 1)[1:2])
seen <- 0
cases <- 0

# `run` takes a back end's name.
compare <- function(name, run) {
  seen <<- seen + 1
  if ((seen - part[1]) %% part[2] != 0) {
    return(invisible())
  }
  options(cudakmeans.kernel = NULL)
  expected <- run("cpu")
  options(cudakmeans.kernel = kernel)
  if (!identical(run("cuda"), expected)) {
    stop("the GPU and the CPU differ on: ", name, call. = FALSE)
  }
  cases <<- cases + 1
  if (part[2] > 1) message("agrees: ", name)
}

# Two updates reach the kernels of the first pass and of the later ones.
fit <- function(backend, x, k, ..., updates = 2) {
  result <- suppressWarnings(
    kmeans_cuda(x, k, ..., tolerance = 0, iter.max = updates, seed = 1, backend = backend)
  )
  result$backend <- NULL
  result
}

compare_fit <- function(name, ...) {
  compare(name, function(backend) fit(backend, ...))
}

# No extent is a multiple of a tile, so that every kernel meets its edges.
set.seed(1)
rows <- 701
noise <- function(columns) matrix(stats::rnorm(rows * columns), rows)

for (columns in c(3, 40, 70, 100, 200, 300, 530)) {
  x <- noise(columns)
  compare_fit(paste(columns, "columns"), x, x[1:5, ])
  compare_fit(paste(columns, "columns and many centres"), x, x[1:261, ])
}

x <- noise(19)
for (k in c(50, 100)) {
  compare_fit(paste(k, "centres"), x, x[seq_len(k), ])
}
weights <- stats::rpois(rows, 2) / 3
for (init in c("k-means++", "afkmc2", "random")) {
  compare_fit(init, x, 7, init = init)
  compare_fit(paste(init, "with weights"), x, 7, init = init, weights = weights)
}
compare_fit("cosine", x, 7, metric = "cos", average_distance = TRUE)
for (precision in c("single", "half")) {
  compare_fit(precision, x, 7, metric = "cos", precision = precision)
}
compare("a scaled array with listed rows", function(backend) {
  array <- gpu_array(replace(x, 3, NA), gpu = as.integer(backend == "cuda"))
  fit <- kmeans_cuda(array, 7, 0.1,
    scale = TRUE, precision = "half", na = "omit", seed = 1, backend = backend
  )
  fit[names(fit) != "backend"]
})
compare_fit("equal sizes", x, 35, size = "equal")
compare_fit("limits on sizes", rbind(x, x, x), 7, size = c(290, 310), precision = "half")
compare_fit("integers", matrix(as.integer(x * 2), rows), 7)
compare_fit("an empty cluster", x, rbind(x[1:4, ], 1000))

compare_fit("an empty cluster among many", x, rbind(x[1:140, ], 1000))
compare_fit("mini-batches", x, x[1:7, ], batch_size = 50, weights = weights)
compare_fit("look-ahead", x[, 1:2], x[order(x[, 1])[1:9], 1:2], updates = 4)
compare("single moves", function(backend) {
  result <- kmeans_cuda(x[1:200, ], 7, weights = weights[1:200], seed = 1, backend = backend)
  result$backend <- NULL
  result
})
compare("silhouettes", function(backend) {
  silhouette_cuda(cbind(x, x, x, x)[1:150, ], rep_len(1:3, 150), metric = "cos", backend = backend)
})

# A batch has the same code for every kernel's name, so one of them is enough.
if (kernel == "mma") {
  options(cudakmeans.batch = TRUE)
  compare_batch <- function(name, groups, k, ...) {
    compare(paste("a batch,", name), function(backend) {
      fits <- suppressWarnings(kmeans_by(groups, k, ..., seed = 1, backend = backend))
      lapply(fits, function(fit) fit[names(fit) != "backend"])
    })
  }
  widths <- lapply(c(3, 19, 40, 70, 130), function(columns) noise(columns)[1:150, ])
  compare_batch("every width", widths, c(35, 3, 3, 3, 3), iter.max = 3, init = "random")
  compare_batch("single moves", list(x[1:300, ], x[1:40, ]), 5, weights = weights[1:340] + 0.1)
  compare_batch("cosine", list(x[1:70, ]), x[c(1, 1, 2), ], metric = "cos")
  compare_batch("several blocks", list(rbind(x, x + 1, x - 1, x / 2)[, 1:5]), 33, iter.max = 3)
  options(cudakmeans.batch = NULL)
}
options(cudakmeans.shards = 2)
compare_fit("two shards", x, 7)
options(cudakmeans.shards = NULL)

options(cudakmeans.force_bounds = TRUE)
for (columns in c(3, 40, 100, 200, 300)) {
  grouped <- noise(columns) + 4 * noise(columns)[rep_len(1:40, rows), ]
  compare_fit(paste(columns, "columns with bounds"), grouped, grouped[1:261, ])
}
options(cudakmeans.force_bounds = NULL)

# Half precision tells no two centres of a site apart, so the lists of candidates overflow.
sites <- x + 1e8 * (seq_len(rows) %% 2)
compare_fit("two sites 1e8 apart", sites, sites[1:41, ])
compare_fit("an outlier", rbind(x, 1e30), 7)

for (metric in c("L2", "cos")) {
  options(cudakmeans.kernel = NULL)
  model <- kmeans_cuda(x, 7, metric = metric, seed = 1, backend = "cpu")
  for (type in c("cluster", "distance")) {
    compare(
      paste("predict", type, metric),
      function(backend) stats::predict(model, x, type = type, backend = backend)
    )
  }
}

compare_search <- function(name, ...) {
  compare(paste("neighbours:", name), function(backend) {
    neighbors_cuda(..., backend = backend)[c("index", "distance")]
  })
}

# Given clusters make the search prune in data this small.
for (columns in c(3, 12, 40, 100, 200, 300)) {
  groups <- rep_len(1:5, 301)
  grouped <- noise(columns)[seq_along(groups), ] + 8 * groups
  compare_search(paste(columns, "columns"), grouped, 5, assignments = groups)
}
compare_search("clusters of its own", rbind(x, x + 5, x - 5), 3)
for (columns in c(3, 19)) {
  slice <- x[, seq_len(columns)]
  compare_search(paste("duplicates in", columns), slice[c(1:30, rep(31, 300)), ], 4)
  compare_search(paste("a query in", columns), slice, 5, slice[1:37, ] + 0.1, "cos")
  compare_search(paste("a large k in", columns), slice, 601, slice[1:5, ])
}
compare_search("halves", x[c(1:30, rep(31, 450)), ], 4, precision = "half")
compare_search("an outlier", rbind(x[1:140, ], 1e30), 5)
compare("neighbours: indices alone", function(backend) knn_cuda(3, x[1:70, ], backend = backend))
compare_search("k of 300", x, 300, x[1:90, ])

compare_pairs <- function(name, ...) {
  compare(paste("pairs:", name), function(backend) {
    neighbors_within(..., backend = backend)[c("query", "index", "distance")]
  })
}

for (columns in c(3, 40, 300)) {
  slice <- noise(columns)[1:201, ]
  compare_search(paste("inner products in", columns), slice, 5, metric = "dot")
  compare_pairs(paste(columns, "columns"), slice, sqrt(2 * columns) - 2)
}
compare_pairs("inner products", x, -9, x[1:101, ], "dot")
compare_pairs("a list that overflows", x[1:131, ], Inf)

# Queries that are under an eighth of the samples have a kernel of their own. An index has clusters.
many <- rbind(x, x + 5, x - 5)
few <- many[c(1, 800, 2103), ] + 0.1
for (metric in c("L2", "dot")) {
  compare_search(paste("few queries under", metric), many, 5, few, metric)
  radius <- if (metric == "dot") -9 else 4
  compare_pairs(paste("few queries under", metric), many, radius, few, metric)
}
compare("an index, with duplicates", function(backend) {
  index <- neighbors_index(many[rep_len(1:100 * 21, 2103), ], backend = backend)
  list(neighbors_cuda(index, 3, few)[1:2], neighbors_within(index, 6, few)[1:3])
})

# As on a slow GPU, whose kernels stop early and resume in the next launch.
options(cudakmeans.launch_cycles = 2000, cudakmeans.double_slowdown = 64)
compare_fit("overflowed rows in short launches", sites, sites[1:141, ])
for (columns in c(3, 100)) {
  groups <- rep_len(1:5, 201)
  grouped <- noise(columns)[seq_along(groups), ] + groups
  compare_search(paste(columns, "columns in short launches"), grouped, 5, assignments = groups)
}
compare_search("few queries in short launches", many, 5, few)
compare_pairs("short launches", x[1:201, ], 4)
options(cudakmeans.allowance_share = 2^-10)
compare_search("short launches after a failed self-test", x[1:70, ], 5)
options(cudakmeans.launch_cycles = NULL, cudakmeans.double_slowdown = NULL)
compare_fit("a failed self-test", x, 7)
options(cudakmeans.allowance_share = NULL)

# Quarters add and multiply exactly, in any order.
quarters <- matrix(sample(-8:8, 72 * 2056, replace = TRUE) / 4, 72)
for (type in c("double", "single", "half", "integer")) {
  compare(paste("arrays of type", type), function(backend) {
    previous <- options(cudakmeans.backend = backend)
    on.exit(options(previous))
    a <- gpu_array(quarters, type)
    odd <- a[71:1, 1:45]
    gpu_set(a, c(5, 2, 9, 2), , value = a[1:4, ])
    lapply(list(
      a[1:1031] + a[1:1031], floor(odd), odd > 0, gpu_copy(t(odd)), odd[c(3, 1, NA), ], sum(a),
      rowSums(a), colSums(a), rowSums(odd), gpu_reduce(odd, "max", 1), crossprod(sign(odd)),
      a[a > 0], odd[-gpu_array(c(4, 9)), ], kmeans_cuda(odd, 3, seed = 1)$cluster
    ), as.vector)
  })
}

stopifnot(identical(multiply_with_scalar(x[, 1], 3), x[, 1] * 3))
cat(cases, "cases agree with the CPU\n")
