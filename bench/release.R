# Rscript release.R FOLDER WORKLOAD BACKEND SECONDS STEM HARDWARE COMMON: times a pass of one
# workload in the release and in today's build, puts the figures into STEM.csv, and writes STEM.md
# from all its rows. FOLDER has the workloads and the native helpers, and COMMON is common.R.
#
# A pass is that of measure.R. One process cannot load two builds of a package, so each build gets a
# process with its own copy of the data, and the two fit by turns while the other waits. Each pair
# of consecutive fits gives a ratio, from which a slow change in the machine's speed cancels. The
# result is the median of these ratios.
#
# One process can be steadily faster than another, through where its memory and threads happen to
# lie. So the work is done in rounds, each with two new processes. Rounds are started until SECONDS
# have passed, which leaves the largest workloads with one.

arguments <- commandArgs(TRUE)
folder <- arguments[1]
backend <- arguments[3]
stem <- arguments[5]
common <- new.env()
sys.source(arguments[7], common)
workloads <- utils::read.csv(file.path(folder, "workloads.csv"))
workload <- workloads[workloads$workload == arguments[2], ]

libraries <- c(
  release = Sys.getenv("CUDAKMEANS_RELEASE_LIBRARY"),
  today = Sys.getenv("CUDAKMEANS_LIBRARY")
)

# A round has at least this many pairs, and goes on for at least this long. Six is the fewest ratios
# that give a 95% interval for their median.
round_pairs <- 6
round_seconds <- 1.5

now <- function() {
  proc.time()[["elapsed"]]
}

# The next three functions run in a build's process, and keep their data in `state`.
state <- new.env()

load_workload <- function(library) {
  loadNamespace("cudakmeans", lib.loc = library)
  state$x <- common$workload_matrix(folder, workload)
  state$start <- common$workload_start(state$x, workload)
  time_pass(updates = 1) # starts the back end and loads its kernels
}

time_pass <- function(updates = workload$updates) {
  gc()
  state$fit <- suppressWarnings(
    cudakmeans::kmeans_cuda(
      state$x, state$start,
      tolerance = 0, iter.max = updates, backend = backend
    ),
    classes = "cudakmeans_warning_convergence"
  )
  common$pass_ms(cudakmeans:::last_profile())
}

latest_labels <- function() {
  state$fit[c("cluster", "iter")]
}

# A row for each pair of fits. `builds` gives the order of the turns.
run_round <- function(builds) {
  processes <- parallel::makeCluster(2, useXDR = FALSE)
  on.exit(parallel::stopCluster(processes))
  parallel::clusterExport(
    processes, c("folder", "backend", "common", "workload", "state", "time_pass")
  )
  parallel::clusterApply(processes, libraries[builds], load_workload)

  times <- NULL
  started <- now()
  while (NROW(times) < round_pairs || now() - started < round_seconds) {
    pair <- vapply(1:2, function(i) parallel::clusterCall(processes[i], "time_pass")[[1]], 0)
    times <- rbind(times, stats::setNames(pair, builds))
  }
  labels <- parallel::clusterCall(processes, latest_labels)
  data.frame(times[, names(libraries)], same = identical(labels[[1]], labels[[2]]))
}

# The order statistics that enclose the median with a confidence of at least 95% (the sign test's
# interval).
median_interval <- function(values) {
  rank <- stats::qbinom(0.025, length(values), 0.5)
  sort(values)[c(rank, length(values) + 1 - rank)]
}

rounds <- list()
started <- now()
while (now() - started < as.numeric(arguments[4])) {
  builds <- if (length(rounds) %% 2 == 0) names(libraries) else rev(names(libraries))
  rounds <- c(rounds, list(run_round(builds)))
}

pairs <- do.call(rbind, rounds)
ratios <- pairs$today / pairs$release
interval <- median_interval(ratios)
by_round <- vapply(rounds, function(round) stats::median(round$today / round$release), 0)
fresh <- data.frame(
  workload[c("workload", "rows", "columns", "k")],
  lapply(FUN = signif, digits = 4, list(
    release_ms = stats::median(pairs$release), today_ms = stats::median(pairs$today),
    ratio = stats::median(ratios), ratio_low = interval[1], ratio_high = interval[2],
    round_low = min(by_round), round_high = max(by_round)
  )),
  pairs = nrow(pairs), rounds = length(rounds), same_labels = all(pairs$same)
)
rows <- common$update_record(paste0(stem, ".csv"), fresh, workloads$workload, arguments[6])

writeLines(utils::head(c(
  paste("# A pass beside that of the release,", Sys.getenv("CUDAKMEANS_RELEASE")), "",
  "Written by `bench/run-release`. The two builds fit by turns. Times are medians, and the ratio",
  "is the median over pairs of consecutive fits: above 1, the release is the faster. Each round",
  "has two new processes. The interval treats the pairs as independent, and the range of the",
  "rounds' own medians shows how much processes differ.", "",
  common$markdown_runs(rows),
  common$markdown_table(
    Workload = rows$workload,
    "Rows x columns, k" = common$shapes(rows),
    "Release, ms" = rows$release_ms,
    "This commit, ms" = rows$today_ms,
    Ratio = sprintf("%.3f", rows$ratio),
    "95% interval" = sprintf("%.3f to %.3f", rows$ratio_low, rows$ratio_high),
    Pairs = rows$pairs,
    Rounds = rows$rounds,
    "Range of rounds" = sprintf("%.3f to %.3f", rows$round_low, rows$round_high),
    "Same labels" = ifelse(rows$same_labels, "yes", "NO")
  )
), -1), paste0(stem, ".md"))

if (!fresh$same_labels) {
  stop("the two builds give different labels or numbers of passes", call. = FALSE)
}
