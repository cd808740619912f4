# Rscript measure.R FOLDER WORKLOAD BACKEND PARTS COMMON: measures cudakmeans on one workload, and
# writes FOLDER/ours-WORKLOAD.csv anew after each figure, so that a failure keeps the earlier ones.
library(cudakmeans)

arguments <- commandArgs(TRUE)
folder <- arguments[1]
backend <- arguments[3]
parts <- strsplit(arguments[4], ",")[[1]]
common <- new.env()
sys.source(arguments[5], common)
workloads <- utils::read.csv(file.path(folder, "workloads.csv"))
workload <- workloads[workloads$workload == arguments[2], ]

figures <- list(workload = workload$workload)
record <- function(...) {
  figures <<- utils::modifyList(figures, list(...))
  path <- file.path(folder, paste0("ours-", workload$workload, ".csv"))
  utils::write.csv(figures, path, row.names = FALSE)
}

run_once <- function(x, clusters, ...) {
  common$profiled_fit(x, clusters, ..., backend = backend)
}

# Up to five calls, as many as start within `seconds`. Gives the last result and median costs.
run <- function(x, clusters, ..., seconds = 0.5) {
  costs <- NULL
  while (NROW(costs) < 5 && sum(costs[, "call"]) < seconds) {
    last <- run_once(x, clusters, ...)
    costs <- rbind(costs, last$cost)
  }
  record(
    memory_ratio = max(figures$memory_ratio, costs[, "backend_bytes"] / (8 * length(x))),
    host_growth_mb = max(figures$host_growth_mb, costs[, "growth"] / 1e6)
  )
  c(list(fit = last$fit), apply(costs, 2, stats::median))
}

# Records the runs `bounded` (default bounds) and `plain` (no bounds) under names that start with
# `prefix`. Both must give the result of a third fit, with the most bounds, on the arguments `...`.
compare_bounds <- function(prefix, bounded, plain, ...) {
  widest <- run_once(..., yinyang_t = 0.5)
  passes_s <- function(result) result$first_pass + result$later_passes
  found <- list(
    passes = plain$passes, plain_call_s = plain$call, bounded_call_s = bounded$call,
    plain_passes_s = passes_s(plain), bounded_passes_s = passes_s(bounded),
    skipped = bounded$skipped,
    same = as.integer(identical(plain$fit, bounded$fit) && identical(plain$fit, widest$fit))
  )
  do.call(record, stats::setNames(found, paste0(prefix, names(found))))
  if (!found$same) {
    stop("bounds changed the result", call. = FALSE)
  }
}

# Times a pass of stats::kmeans() on enough rows for 1e9 squared differences, and scales the time up
# to all rows.
stats_pass <- function(x, start) {
  rows <- min(nrow(x), max(2 * nrow(start), 1e9 %/% length(start)))
  part <- x[seq_len(rows), ]
  seconds <- vapply(1:2, function(passes) {
    system.time(suppressWarnings(stats::kmeans(part, start, passes, algorithm = "Lloyd")))[[3]]
  }, 0)
  record(stats_ms = 1000 * diff(seconds) * nrow(x) / rows, stats_share = rows / nrow(x))
}

if (workload$data == "fashion" && !file.exists(common$fashion_path("train"))) {
  cat("skipped: there is no ", common$fashion_path("train"), "\n", sep = "")
  quit(status = 77) # as skip() of tools/lib/common.sh does
}
x <- common$workload_matrix(folder, workload)
start <- common$workload_start(x, workload)

# The first warm-up starts CUDA on a few rows, so that the second, on all of them, shows any host
# memory that the package allocates once and then keeps.
invisible(run_once(x[1:100, ], 2, seed = 1, finish = FALSE))
record(host_growth_mb = run_once(x, start, tolerance = 1)$cost[["growth"]] / 1e6)

# On the CPU, this call is compared with the peer's, and both are repeated for as long.
on_gpu <- backend == "cuda"
seconds <- if (!on_gpu && "peer" %in% parts) 10 else 0.5
fixed <- run(x, start, tolerance = 0, iter.max = workload$updates, seconds = seconds)
record(pass_ms = common$pass_ms(fixed), passes = fixed$passes)
record(threads = cudakmeans:::thread_count())
do.call(record, common$check_labels(x, fixed$fit))
if (!on_gpu) {
  record(kernel = cudakmeans:::kernel_names("cpu")[1])
}

if (any(c("bounds", "converge", "kernels") %in% parts)) {
  plain <- run(x, start, tolerance = 0, iter.max = workload$updates, yinyang_t = 0)
  record(plain_ms = common$pass_ms(plain))
}
if ("kernels" %in% parts && on_gpu) {
  options(cudakmeans.kernel = "mma-64k")
  invisible(run_once(x[seq_len(workload$k), ], start, tolerance = 1)) # loads that kernel
  other <- run(x, start, tolerance = 0, iter.max = workload$updates, yinyang_t = 0)
  options(cudakmeans.kernel = NULL)
  record(mma_ms = common$pass_ms(other), mma_same = as.integer(identical(other$fit, fixed$fit)))
  stopifnot("the kernels disagree" = figures$mma_same == 1)
}
if ("kernels" %in% parts && !on_gpu) {
  do.call(record, .Call("bench_limits", figures$threads))
}
if ("peer" %in% parts && workload$data == "fashion") {
  common$write_for_peer(x, folder, workload$data)
}
if ("peer" %in% parts) {
  twenty <- if (workload$updates == 20) fixed else run(x, start, tolerance = 0, iter.max = 20)
  record(twenty_s = twenty$call)
}
if (any(c("bounds", "converge") %in% parts)) {
  compare_bounds("usual_", fixed, plain, x, start, tolerance = 0, iter.max = workload$updates)
}
if ("converge" %in% parts && workload$converge) {
  bounded <- run(x, start, tolerance = 0, iter.max = 10000)
  plain <- run(x, start, tolerance = 0, iter.max = 10000, yinyang_t = 0)
  compare_bounds("whole_", bounded, plain, x, start, tolerance = 0, iter.max = 10000)
}
if ("calls" %in% parts) {
  given <- run(x, start, tolerance = 0.01)
  record(call_s = given$call, call_passes = given$passes, upload_s = given$upload)
  default <- run(x, workload$k, seed = 1, finish = FALSE)
  record(default_s = default$call, default_passes = default$passes, seeding_s = default$seeding)
}
if ("stats" %in% parts && !on_gpu) {
  stats_pass(x, start)
}

if (figures$labels_wrong > 0) {
  stop(figures$labels_wrong, " of ", figures$labels_checked, " labels are wrong", call. = FALSE)
}
