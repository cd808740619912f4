# Rscript sweep.R FOLDER BACKEND SCALE BENCH RELEASE: times a pass on awkward shapes, under cosine,
# on Fashion-MNIST, on awkward distributions and on data that low precision cannot resolve. BENCH is
# this file's folder. If RELEASE is "true", the release is timed too. Lists the cases in
# FOLDER/workloads.csv, and writes FOLDER/ours-CASE.csv for each.
library(cudakmeans)

arguments <- commandArgs(TRUE)
folder <- arguments[1]
backend <- arguments[2]
share <- as.numeric(arguments[3])
common <- new.env()
sys.source(file.path(arguments[4], "common.R"), common)
sys.source(file.path(arguments[4], "turns.R"), common)
dyn.load(file.path(folder, "matrix.so"))

cases <- NULL
wrong <- 0
different <- NULL

unit_rows <- function(x) {
  x / sqrt(Reduce(`+`, lapply(seq_len(ncol(x)), function(column) x[, column]^2)))
}

# Today's build alone: the median time of a pass over three fits, and the result.
time_alone <- function(x, case) {
  fits <- lapply(1:3, function(i) common$timed_fit(x, case, backend))
  times <- vapply(fits, function(fit) fit$times[["pass_ms"]], 0)
  list(figures = list(pass_ms = stats::median(times)), result = fits[[3]]$result)
}

# On the GPU, all rounds share two processes. They keep a case's data for the next case, and
# generate it themselves if they can, which is much quicker than sending it.
processes <- if (backend == "cuda" && arguments[5] == "true") common$start_processes()
loaded_x <- NULL

run_case_round <- function(x, case, number) {
  job <- list(call = common$timed_fit, workload = case, backend = backend)
  if (is.null(processes)) {
    return(common$run_round(c(job, list(x = x)), number, pairs = 3, seconds = 1))
  }
  if (!identical(x, loaded_x)) {
    job <- c(job, if (case$data %in% c("blobs", "uniform")) list(folder = folder) else list(x = x))
    loaded_x <<- x
  }
  common$run_round(job, number, pairs = 3, seconds = 0, processes)
}

# Both builds by turns. A case that looks slower than the release gets further rounds, up to a limit
# on their number and on their time.
time_beside_release <- function(x, case) {
  rounds <- list()
  started <- common$now()
  repeat {
    rounds <- c(rounds, list(run_case_round(x, case, length(rounds) + 1)))
    pass_ratios <- common$pair_ratios(rounds, "pass_ms")
    ratios <- list(
      pass_ratio = stats::median(pass_ratios),
      call_ratio = stats::median(common$pair_ratios(rounds, "call_ms"))
    )
    is_late <- common$now() - started > if (is.null(processes)) 20 else 2
    if (max(unlist(ratios)) <= 1.02 || length(rounds) == 4 || is_late) {
      break
    }
  }
  typical <- function(build, kind) stats::median(common$round_times(rounds, build, kind))
  figures <- list(
    pass_ms = typical("today", "pass_ms"), release_pass_ms = typical("release", "pass_ms"),
    call_ms = typical("today", "call_ms"), release_call_ms = typical("release", "call_ms"),
    pairs = length(pass_ratios), same = common$same_results(rounds)
  )
  list(figures = c(figures, ratios), result = rounds[[1]]$result)
}

time_case <- if (arguments[5] == "true") time_beside_release else time_alone

# Records one case, fitted from its first k rows. Without `name`, the case is named after its data,
# shape and metric. `scale` goes to check_labels().
measure <- function(x, k, data, name = NULL, metric = "L2", scale = 1) {
  k <- min(k, nrow(x) %/% 10)
  name <- if (is.null(name)) paste(data, ncol(x), k, metric, sep = "-") else name
  if (name %in% cases$workload) {
    return() # with few rows, several k come to the same case
  }
  case <- data.frame(
    workload = name, data, rows = nrow(x), columns = ncol(x), k, metric, updates = 20
  )
  cat(name, "\n", sep = "")
  timed <- time_case(x, case)
  fit <- timed$result
  checked <- common$check_labels(x, fit, if (metric == "cos") unit_rows else identity, scale)
  wrong <<- wrong + checked$labels_wrong
  different <<- c(different, if (isFALSE(timed$figures$same)) name)
  figures <- data.frame(timed$figures, passes = fit$iter, checked)
  utils::write.csv(figures, file.path(folder, paste0("ours-", name, ".csv")), row.names = FALSE)
  cases <<- rbind(cases, case)
  whole <- lapply(cases, function(x) if (is.numeric(x)) as.integer(x) else x)
  utils::write.csv(whole, file.path(folder, "workloads.csv"), row.names = FALSE)
}

# The same for each of `ks`, on data that flashlib has to read from a file.
measure_from_file <- function(x, ks, data) {
  if (backend == "cuda") {
    common$write_for_peer(x, folder, data)
  }
  for (k in ks) {
    measure(x, k, data)
  }
}

scaled_rows <- function(rows) {
  max(100, round(share * rows))
}

blobs <- function(rows, columns) {
  .Call("bench_matrix", scaled_rows(rows), columns, TRUE)
}

# The Fashion-MNIST images, one a row, or NULL if they are not installed.
fashion <- function() {
  rows <- c(train = scaled_rows(60000), t10k = scaled_rows(10000))
  sets <- names(rows)[file.exists(common$fashion_path(names(rows)))]
  do.call(rbind, lapply(sets, function(set) common$fashion_images(set, rows[[set]])))
}

# Each function draws the cells of a matrix, by column.
distributions <- list(
  "student-t2" = function(rows, columns) stats::rt(rows * columns, 2),
  "log-normal" = function(rows, columns) stats::rlnorm(rows * columns),
  "mixed-scales" = function(rows, columns) {
    stats::rnorm(rows * columns, sd = rep(10^seq(-2, 2, length.out = columns), each = rows))
  },
  "binary-0.1" = function(rows, columns) as.double(stats::runif(rows * columns) < 0.1),
  "binary-0.5" = function(rows, columns) as.double(stats::runif(rows * columns) < 0.5)
)

with_last_column <- function(z, values) {
  z[, ncol(z)] <- values
  z
}

# Data that low precision cannot resolve. Each function makes its case from N(0, 1) noise.
precision_cases <- list(
  "plain" = identity,
  "an offset of 1000" = function(z) z + 1000,
  "map coordinates in metres" = function(z) 50 * z + rep(c(5e5, 5e6), each = nrow(z)),
  "a city in degrees" = function(z) 0.01 * z + rep(c(52.52, 13.405), each = nrow(z)),
  "epoch seconds" = function(z) 1.7e9 + 60 * z,
  "a constant column of 1e6" = function(z) with_last_column(z, 1e6),
  "a column that is 0 or 1e5" = function(z) with_last_column(z, 1e5 * (seq_len(nrow(z)) %% 2)),
  "two sites 1e8 apart" = function(z) z + 1e8 * (seq_len(nrow(z)) %% 2),
  "an outlier of 1e9" = function(z) replace(z, 700, 1e9),
  "a fill value of 1e37" = function(z) replace(z, seq(1, length(z), by = 100003), 1e37)
)

for (columns in c(2, 3, 17, 100, 1000, 3072)) {
  x <- blobs(if (columns <= 100) 1e6 else 1e5, columns)
  for (k in c(2, 10, 257, 5000)) {
    measure(x, k, "blobs")
  }
}

x <- blobs(1e6, 128)
for (k in c(10, 1024)) {
  measure(x, k, "blobs", metric = "cos")
}

measure(.Call("bench_matrix", scaled_rows(5e5), 480, FALSE), 8192, "uniform")

x <- fashion()
if (!is.null(x)) {
  measure_from_file(x, c(10, 256), "fashion")
}

for (name in names(distributions)) {
  set.seed(1)
  x <- matrix(distributions[[name]](scaled_rows(1e6), 64), ncol = 64)
  measure_from_file(x, c(10, 1024), name)
}

set.seed(1)
z <- matrix(stats::rnorm(32 * max(1000, round(share * 1e6))), ncol = 32)
for (name in names(precision_cases)) {
  measure(precision_cases[[name]](z), 256, "precision", name)
}
for (size in c(1e20, 1e39, 1e-25, 1e160, 1e-170)) {
  measure(z * size, 256, "precision", paste("values times", size), scale = 2^-round(log2(size)))
}

if (!is.null(processes)) {
  parallel::stopCluster(processes)
}
if (wrong > 0) {
  stop(wrong, " labels are wrong", call. = FALSE)
}
if (length(different) > 0) {
  stop("the release gives other results for: ", toString(different), call. = FALSE)
}
