# The calls of tools/torture, which runs this in tests/testthat.

library(cudakmeans)
options(cudakmeans.threads = 1, cudakmeans.backend = "cpu")
package <- asNamespace("cudakmeans")

# Turns on gctorture() in native code alone, since R code under it would take hours. It acts
# while the option `torture` is set, and notes the entry points in the global variable `reached`.
prepare_torture <- function() {
  reached <- new.env()
  torturing <- function(fun, on) {
    force(fun)
    function(...) {
      arguments <- list(...)
      if (on) {
        reached[[arguments[[1]]$name]] <- TRUE
      }
      before <- gctorture(on)
      on.exit(gctorture(before))
      fun(...)
    }
  }
  interface <- c("kmeans", "neighbours", "index", "index_neighbours", "index_within")
  callbacks <- c("abort_failure", "exchange", paste0("interface_", interface))
  for (name in c(callbacks, "object_rows", "restore_array")) {
    callback <- utils::getFromNamespace(name, "cudakmeans")
    utils::assignInNamespace(name, torturing(callback, FALSE), "cudakmeans")
  }
  plain <- .Call
  tortured <- torturing(plain, TRUE)
  unlockBinding(".Call", baseenv())
  assign(".Call", envir = baseenv(), function(entry, ...) {
    ours <- is.list(entry) && grepl("cudakmeans", entry$dll[["name"]], fixed = TRUE)
    if (ours && getOption("torture", FALSE)) tortured(entry, ...) else plain(entry, ...)
  })
  assign("reached", reached, globalenv())
}

client_package <- read.dcf("client/DESCRIPTION", "Package")[[1]]
invisible(loadNamespace(client_package))
client <- function(name, ...) {
  .Call(getNativeSymbolInfo(paste0("client_", name), client_package), ...)
}

x <- unname(as.matrix(datasets::iris[seq(1, 150, 5), 1:4]))
fit <- kmeans_cuda(x, 2, seed = 1)
a <- gpu_array(x)
cluster <- parallel::makeCluster(1)
failure <- function(code) tryCatch(code, cudakmeans_error = identity)

cases <- alist(
  fit = kmeans_cuda(as.data.frame(rbind(x, NA)), 2, na = "omit", weights = 1:31, seed = 1),
  groups = list(
    kmeans_by(datasets::iris[c(1:4, 51:53), ], 2, "Species", seed = 1, average_distance = TRUE),
    kmeans_by(list(datasets::cars[2:6, ], scale(x)), list(2, x[1:2, ]), seed = 1),
    kmeans_by(array(x, c(15, 4, 2)), 2, seed = 1),
    failure(kmeans_by(list(x, replace(x, 3, NA)), 2))
  ),
  limited = kmeans_cuda(x, 2, size = "equal", seed = 1),
  scaled = list(
    kmeans_cuda(x, 2, scale = TRUE, seed = 1),
    kmeans_by(list(x, a), 2, scale = TRUE, seed = 1),
    failure(kmeans_by(list(x, replace(x, 3, NA)), 2, scale = TRUE))
  ),
  widths = list(silhouette_cuda(x, fit), predict(fit, x, "all")),
  printed = utils::capture.output(invisible(kmeans_cuda(list(a, x), x[1:2, ], 1, verbosity = 1))),
  bar = {
    options(cudakmeans.progress = 0)
    utils::capture.output(labels <- predict(fit, x, "distance"), type = "message")
    options(cudakmeans.progress = NULL)
    labels
  },
  rows = package$part_rows(package$as_source(x, "x")$parts[[1]], 2:3),
  file = kmeans_cuda(matrix_file("npy/u1-big-C-3.npy"), 1),
  workers = predict(fit, x, workers = cluster),
  search = neighbors_cuda(x, 2),
  index = neighbors_within(neighbors_index(x), 1, x[1:3, ]),
  filled = {
    out <- list(gpu_zeros(c(2, 4)), gpu_zeros(30, "integer"))
    kmeans_cuda(a, x[1:2, ], 1, out = out)
    lapply(out, as.vector)
  },
  refused = failure(kmeans_cuda(replace(x, 3, NA), 2)),
  starved = package$with_failpoint("alloc", 1L, 1L, predict(fit, x))$value,
  interrupted = {
    stopped <- package$with_failpoint("poll", 9L, 9L, kmeans_cuda(x, x[1:2, ]))$value
    list(class(stopped), latest_centers())
  },
  arithmetic = list(as.matrix(a + a), sum(a), as.vector(colSums(a)), as.matrix(crossprod(a))),
  views = list(as.matrix(t(a)[c(3, 1, 2), 1:9]), as.matrix(`dim<-`(a, c(60, 2))), gpu_layout(a)),
  subscripts = list(as.vector(a[a > 5]), as.vector(replace(a, c(4, 1, 4), 1:3))),
  long = as.vector(gpu_array(1:2^21, "single")[c(FALSE, TRUE, TRUE)][1:9]),
  overflowed = tryCatch(gpu_array(1e5, "half"), warning = identity),
  columns = as.matrix(gpu_array(data.frame(1:3, 4:6 / 2))),
  borrowed = as.vector(gpu_from_pointer(gpu_pointer(a), 4, owner = a)),
  stored = {
    gctorture(getOption("torture"))
    bytes <- serialize(a, NULL)
    restored <- unserialize(bytes)
    gctorture(FALSE)
    as.matrix(restored)
  },
  misshapen = failure(gpu_zeros(c(2^30, 2^30))),
  pool = list(gpu_pool(limit = Inf), gpu_synchronize(), names(gpu_trim())),
  unloaded = .Call(package$C_pool_unload),
  machine = list(
    utils::capture.output(gpu_diagnose()), package$kernel_names("cpu"), package$thread_count(),
    names(package$live_blocks()), .Call(package$C_limits), .Call(package$C_gpu_started),
    failure(package$spare_bytes(1L)), failure(package$gpu_self_test(1L)),
    failure(package$overflow_counts()),
    .Call(package$C_gpu_multiply, 1L, 2, 3), .Call(package$C_host_free_bytes) > 0,
    names(package$cgroup_limits())
  ),
  interface = list(
    client("load", 1L), client("kmeans", a, matrix(0, 2, 4), matrix(0L, 30), FALSE, integer(3)),
    client("kmeans", x, matrix(0, 2, 4), matrix(0L, 30), FALSE, c(1L, 0L, 0L)),
    as.matrix(client("neighbors", x, 2L))
  ),
  interface_index = {
    index <- client("index", x, 2L, 0L)
    nearest <- matrix(0L, 30, 2)
    list(client("nearest", index, x, nearest, NULL), nearest, client("within", index, x, -90))
  },
  # Last, since these packages make every collection slower.
  objects = predict(fit, list(Matrix::Matrix(x, sparse = TRUE), bigmemory::as.big.matrix(x)))
)

outcome <- function(case, torture) {
  options(torture = torture)
  parallel::clusterCall(cluster, options, torture = torture)
  eval(case, globalenv())
}

prepare_torture()
invisible(parallel::clusterCall(cluster, prepare_torture))
same <- vapply(cases, function(case) identical(outcome(case, FALSE), outcome(case, TRUE)), NA)
gpu_shutdown()
reached <- c(names(get("reached")), parallel::clusterEvalQ(cluster, names(reached))[[1]])
parallel::stopCluster(cluster)

entries <- names(getDLLRegisteredRoutines("cudakmeans")$.Call)
if (!all(same)) {
  stop("These differ under torture: ", toString(names(cases)[!same]), call. = FALSE)
}
if (!all(entries %in% reached)) {
  stop("No case reaches ", toString(setdiff(entries, reached)), call. = FALSE)
}
cat("All", length(entries), "entry points give the same results under torture.\n")
