# Rscript size.R ROOT FOLDER BACKEND HARDWARE: prints the record of bench/run-size.
arguments <- commandArgs(TRUE)
common <- file.path(arguments[1], "bench", "common.R")
source(common)
backend <- arguments[3]

# nolint start: object_usage_linter.
measure <- function(x, k, size, ...) {
  run <- profiled_fit(x, k, size = size, seed = 1, backend = backend, ...)
  stopifnot(is.null(size) || diff(range(run$fit$size)) <= 1)
  cost <- as.list(run$cost)
  data.frame(
    passes = as.integer(cost$passes), call = cost$call, growth = cost$growth / 1e6,
    pass = 1000 * (cost$first_pass + cost$later_passes) / cost$passes
  )
}

measure_data <- function(data, rows) {
  source(common)
  x <- workload_matrix(arguments[2], list(data = data, rows = rows, columns = 150L))
  measure(x[1:3000, ], 50, "equal", tolerance = 0.5) # starts the back end
  fixed <- function(size) measure(x, 50, size, tolerance = 0, iter.max = 20)
  equal <- fixed("equal")
  default <- if (rows <= 1e6) measure(x, 50, "equal") else equal[NA_integer_, ]
  data.frame(data, rows, equal = equal, free = fixed(NULL), default = default)
}
# nolint end

# Memory that an earlier call has freed would hide some of the growth.
measure_in_new_process <- function(data, rows) {
  cluster <- parallel::makeCluster(1)
  on.exit(parallel::stopCluster(cluster))
  parallel::clusterExport(cluster, c("arguments", "common", "backend", "measure"))
  parallel::clusterCall(cluster, measure_data, data, rows)[[1]]
}

set.seed(1)
town <- sample(30, 23000, TRUE, prob = 1 / 1:30)
towns <- replicate(2, stats::rnorm(30, sd = 30)[town] + stats::rnorm(23000, sd = 1 + town %% 3))
invisible(measure(towns, 5, "equal"))
clusters <- c(50L, 500L, if (backend == "cpu") 2000L)
small <- do.call(rbind, lapply(clusters, measure, x = towns, size = "equal"))

cases <- expand.grid(
  rows = c(100000L, 1000000L, if (backend == "cuda") 10000000L), data = c("uniform", "blobs"),
  stringsAsFactors = FALSE
)
large <- do.call(rbind, Map(measure_in_new_process, cases$data, cases$rows))

writeLines(utils::head(c(
  "# Equal sizes", "",
  "Written by `bench/run-size`. Each figure is from one call on an R matrix, with `seed = 1`.", "",
  paste0(arguments[4], ", commit ", Sys.getenv("CUDAKMEANS_COMMIT"), ", ", Sys.Date()), "",
  "## 150 columns and 50 clusters", "",
  "The first five figures are for `tolerance = 0` and 20 updates. A pass is the mean of all, the",
  "first included. Memory is the growth of a new process's peak in main memory. The last two are",
  "for the default call with `size = \"equal\"`.", "",
  markdown_table(
    Data = large$data, Rows = large$rows, "Pass without limits, ms" = large$free.pass,
    "Pass, ms" = large$equal.pass, Ratio = large$equal.pass / large$free.pass,
    "Call, s" = large$equal.call, "Memory, MB" = large$equal.growth,
    "Default: passes" = large$default.passes, "Default: call, s" = large$default.call
  ),
  "## Territories", "",
  "Default calls with `size = \"equal\"`, on 23,000 points in the plane. They lie in 30 separate",
  "groups of very different sizes, so many must join a cluster of another group.", "",
  markdown_table(Clusters = clusters, Passes = small$passes, "Call, s" = small$call)
), -1))
