# Calls that together use every kind of task that a shard runs, and helpers that spread their rows
# over shards, windows or workers.

# Each function takes further arguments for its call. The rows of whole numbers give ties, both
# within a shard and between shards.
spread_calls <- function(rows = 1500) {
  withr::local_seed(11)
  x <- matrix(stats::rnorm(rows * 7), rows) + 4 * sample(5, rows, TRUE)
  whole <- matrix(sample(4, rows * 3, TRUE), rows)
  holes <- replace(x, sample(length(x), 40), NA)
  weights <- stats::runif(rows) * (stats::runif(rows) > 0.2)
  fit <- kmeans_cuda(x, 9, seed = 1, backend = "cpu")
  list(
    plain = function(...) kmeans_cuda(x, 12, seed = 1, average_distance = TRUE, nstart = 2, ...),
    ties = function(...) kmeans_cuda(whole, 20, 0, "random", seed = 2, ...),
    chains = function(...) {
      kmeans_cuda(x, 8, init = list("afkmc2", 30), weights = weights, seed = 3, ...)
    },
    moves = function(...) kmeans_cuda(x[, 1:5] - x[, 6], 40, weights = weights, seed = 8, ...),
    refined = function(...) kmeans_cuda(x[, 1:2], 6, refine = TRUE, seed = 4, ...),
    searched = function(...) kmeans_cuda(x[1:300, 1:3], 9, refine = 3, seed = 4, ...),
    emptied = function(...) kmeans_cuda(whole, rbind(whole[1:2, ], 90, 91, 92), 0.2, ...),
    equal = function(...) kmeans_cuda(x[1:400, ], x[rep(1, 40), ], 0.2, ...),
    cosine = function(...) kmeans_cuda(x, 5, metric = "cos", precision = "half", seed = 5, ...),
    scaled = function(...) kmeans_cuda(holes * 1e170, 4, na = "omit", seed = 6, ...),
    divided = function(...) kmeans_cuda(holes, 5, na = "omit", scale = TRUE, seed = 6, ...),
    limited = function(...) {
      kmeans_cuda(whole, 7, size = round(c(0.13, 0.15) * rows), seed = 6, ...)
    },
    batches = function(...) {
      kmeans_cuda(x, 6, 0.05, batch_size = 100, weights = weights, seed = 7, ...)
    },
    heavy = function(...) {
      kmeans_cuda(x, 3, 0.05, batch_size = 100, weights = weights^9, seed = 7, ...)
    },
    labels = function(...) predict(fit, holes, na = "omit", ...),
    distances = function(...) predict(fit, x, type = "distance", ...),
    all = function(...) predict(fit, holes, type = "all", na = "omit", ...),
    silhouettes = function(...) silhouette_cuda(x, fit, metric = "cos", ...),
    neighbours = function(...) neighbors_cuda(whole[1:400, ], 30, ...),
    queries = function(...) neighbors_cuda(x[1:300, ], 200, x[301:450, ], "cos", ...)
  )
}

expect_same_calls <- function(calls, ...) {
  for (name in names(calls)) {
    results <- list(calls[[name]](...), in_one_shard(calls[[name]]))
    results <- lapply(results, without_backend) # nolint: object_usage_linter.
    testthat::expect_identical(
      results[[1]], results[[2]],
      label = name, expected.label = "the result from one shard"
    )
  }
}

in_one_shard <- function(call) {
  withr::local_options(list(cudakmeans.shards = NULL))
  local_limit(Inf, gpu = 0)
  call(backend = "cpu")
}

local_limit <- function(bytes, gpu = NULL, env = parent.frame()) {
  used <- gpu_memory(gpu)$used
  before <- gpu_pool(limit = used + bytes, gpu = gpu)
  withr::defer(gpu_pool(limit = before$limit, gpu = gpu), envir = env)
}

local_cluster <- function(n, kind = "PSOCK", env = parent.frame()) {
  withr::local_envvar(R_LIBS = paste(.libPaths(), collapse = .Platform$path.sep), R_TESTS = "")
  withr::local_options(list(socketOptions = "no-delay"))
  if (kind == "FORK") {
    testthat::skip_on_os("windows")
    cluster <- parallel::makeForkCluster(n)
  } else if (kind == "mirai") {
    testthat::skip_if_not_installed("mirai")
    cluster <- mirai::make_cluster(n)
  } else {
    setup <- c("-e", shQuote("options(socketOptions='no-delay')"))
    cluster <- parallel::makeCluster(n, rscript_args = setup)
  }
  withr::defer(stop_cluster(cluster), envir = env)
  cluster
}

# stopCluster() gives up at the first dead worker.
stop_cluster <- function(cluster) {
  if (inherits(cluster, "miraiCluster")) {
    return(parallel::stopCluster(cluster))
  }
  for (i in seq_along(cluster)) {
    tryCatch(parallel::stopCluster(cluster[i]), error = function(error) close(cluster[[i]]$con))
  }
}
