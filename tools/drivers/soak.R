# Rscript tools/drivers/soak.R FOLDER LIBRARY: the calls of tools/soak, and its record.

library(cudakmeans)
arguments <- commandArgs(TRUE)
dyn.load(arguments[2])
common <- new.env()
sys.source("bench/common.R", common)
package <- asNamespace("cudakmeans")
backend <- if (gpu_available()) "cuda" else "cpu"
options(cudakmeans.backend = backend, cudakmeans.threads = 2)
rounds <- 10
each <- 1000

set.seed(1)
cells <- matrix(rnorm(2000 * 40), 2000) + 3 * sample(4, 2000, TRUE)
path <- tempfile(fileext = ".bvecs")
writeBin(as.raw(rbind(2, 0, 0, 0, matrix(sample(255, 2000, TRUE), 2))), path)
fit <- function(x, k = sample(2:9, 1), ...) {
  suppressWarnings(kmeans_cuda(x, k, iter.max = 3, ...), classes = "cudakmeans_warning_convergence")
}
stopped <- function(event, x) {
  outcome <- package$with_failpoint(event, sample(12, 1), .Machine$integer.max, fit(x))$value
  stopifnot(inherits(outcome, c("cudakmeans_error", "interrupt")))
}

# Each kind of call, with the number of times that it comes in a hundred calls.
kinds <- list(
  list(8, function(x) fit(x, init = sample(c("k-means++", "random", "afkmc2"), 1))),
  list(2, function(x) fit(x, metric = "cos", precision = "half", weights = abs(x[, 1]))),
  list(1, function(x) fit(x, 3, refine = TRUE)),
  list(1, function(x) fit(x, batch_size = 50)),
  list(2, function(x) fit(gpu_array(x, "single"))),
  list(1, function(x) fit(matrix_file(path))),
  list(1, function(x) {
    before <- options(cudakmeans.shards = 2)
    on.exit(options(before))
    fit(x)
  }),
  list(8, function(x) predict(fit(x[1:20, ], 2, backend = "cpu"), x, "distance")),
  list(5, function(x) neighbors_cuda(x, sample(20, 1))),
  list(3, function(x) neighbors_cuda(x, 3, x[1:10, ], "cos")),
  list(4, function(x) tryCatch(fit(replace(x, 7, NA)), cudakmeans_error_argument = identity)),
  list(4, function(x) stopped(sample(c("copy", "launch", "poll"), 1), x)),
  list(20, function(x) sum(exp(gpu_array(x) / 9))),
  list(15, function(x) as.matrix(crossprod(gpu_array(x, "single")))),
  list(15, function(x) as.vector(rowSums(t(gpu_array(x))[, c(5, 1, 9)]))),
  list(10, function(x) gpu_update(unserialize(serialize(gpu_array(x), NULL)), "*", 2))
)

make_calls <- function() {
  for (kind in sample(rep(kinds, each / 100 * vapply(kinds, `[[`, 0, 1)))) {
    kind[[2]](cells[seq_len(sample(100:2000, 1)), seq_len(sample(c(2, 7, 40), 1))])
  }
}

process_status <- function(name) {
  line <- grep(paste0("^", name, ":"), readLines("/proc/self/status"), value = TRUE)
  as.double(gsub("\\D", "", line))
}

measure <- function() {
  gpu <- gpu_trim()
  heap <- sum(gc()[, "used"] * c(56, 8))
  c(
    "Host blocks" = package$live_blocks()[["host"]],
    "Device blocks" = package$live_blocks()[["device"]],
    "Open files" = length(dir("/proc/self/fd")),
    "R's heap, MB" = heap / 1e6,
    "malloc(), MB" = .C("malloc_in_use", bytes = 0)$bytes / 1e6,
    "Resident, MB" = process_status("VmRSS") * 1024 / 1e6,
    "Used on the GPU, MB" = (gpu$total - gpu$free) / 1e6
  )
}

# The first round loads code and kernels, and grows R's heap to its working size.
seconds <- system.time(figures <- t(replicate(rounds + 1, {
  make_calls()
  measure()
})))[["elapsed"]]

# R and the driver hold on to some memory and give it back when they choose, so the least of
# the last rounds is compared with the most of the first.
allowed <- c(0, 0, 0, 0.5, 2, 8, 8)
growth <- apply(utils::tail(figures, 3), 2, min) - apply(utils::head(figures, 3), 2, max)
grown <- colnames(figures)[which(growth > allowed)]
place <- if (backend == "cuda") gpu_devices()$name[1] else "the CPU"
columns <- lapply(as.data.frame(figures), function(values) {
  ifelse(is.na(values), NA, as.character(round(values, 1)))
})
record <- c(
  "# Mixed calls",
  "",
  paste0(
    "Commit ", Sys.getenv("CUDAKMEANS_COMMIT"), " on ", place, ", ", Sys.Date(),
    ". Written by `tools/soak` in ", round(seconds), " s."
  ),
  "",
  "Fits, predictions, searches, array operations, bad input, faults and interrupts on 100 to",
  "2,000 rows, after 1,000 such calls to warm up. Each line follows `gc()` and `gpu_trim()`.",
  "",
  do.call(common$markdown_table, c(list(Calls = as.integer(0:rounds * each)), columns)),
  if (length(grown) == 0) "Outcome: flat." else paste0("Outcome: GREW: ", toString(grown), "."),
  paste0(
    "Flat means that the least of the last three lines exceeds the most of the first three by no ",
    "block or file, ", allowed[4], " MB of R's heap, ", allowed[5], " MB from `malloc()`, and ",
    allowed[6], " MB elsewhere."
  )
)
writeLines(record, file.path(arguments[1], paste0("soak-", backend, ".md")))
writeLines(record)
quit(status = length(grown) > 0)
