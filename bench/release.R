# Rscript release.R FOLDER WORKLOAD BACKEND SECONDS STEM HARDWARE BENCH JOB: times one workload in
# the release and in today's build, puts the figures into STEM.csv, and writes STEM.md from all its
# rows. FOLDER has the workloads and the native helpers, and BENCH is this file's folder. JOB is
# "kmeans", for the time of a pass, or "neighbours", for that of a whole search.
#
# The result is the median ratio over pairs of calls (see turns.R). Rounds are started until SECONDS
# have passed, which leaves the largest workloads with one.

arguments <- commandArgs(TRUE)
folder <- arguments[1]
is_search <- arguments[8] == "neighbours"
stem <- arguments[5]
common <- new.env()
sys.source(file.path(arguments[7], "common.R"), common)
sys.source(file.path(arguments[7], "turns.R"), common)
workloads <- utils::read.csv(file.path(folder, "workloads.csv"))
workload <- workloads[workloads$workload == arguments[2], ]

# A round has at least this many pairs, and goes on for at least this long. Six is the fewest ratios
# that give a 95% interval for their median.
round_pairs <- 6
round_seconds <- 1.5

# The order statistics that enclose the median with a confidence of at least 95% (the sign test's
# interval).
median_interval <- function(values) {
  rank <- stats::qbinom(0.025, length(values), 0.5)
  sort(values)[c(rank, length(values) + 1 - rank)]
}

job <- list(
  call = if (is_search) common$timed_search else common$timed_fit,
  workload = workload, backend = arguments[3], folder = folder
)
rounds <- list()
started <- common$now()
while (common$now() - started < as.numeric(arguments[4])) {
  rounds <- c(rounds, list(common$run_round(job, length(rounds) + 1, round_pairs, round_seconds)))
}

kind <- if (is_search) "call_ms" else "pass_ms"
ratios <- common$pair_ratios(rounds, kind)
interval <- median_interval(ratios)
by_round <- vapply(rounds, function(one) stats::median(common$pair_ratios(list(one), kind)), 0)
fresh <- data.frame(
  workload[c("workload", "rows", "columns", "k")],
  lapply(FUN = signif, digits = 4, list(
    release_ms = stats::median(common$round_times(rounds, "release", kind)),
    today_ms = stats::median(common$round_times(rounds, "today", kind)),
    ratio = stats::median(ratios), ratio_low = interval[1], ratio_high = interval[2],
    round_low = min(by_round), round_high = max(by_round)
  )),
  pairs = length(ratios), rounds = length(rounds), same_labels = common$same_results(rounds)
)
if (is_search) {
  x <- common$workload_matrix(folder, workload)
  fresh <- data.frame(fresh, common$check_neighbours(x, rounds[[1]]$result))
}
rows <- common$update_record(paste0(stem, ".csv"), fresh, workloads$workload, arguments[6])

columns <- list(
  Workload = rows$workload,
  "Rows x columns, k" = common$shapes(rows),
  "Release, ms" = rows$release_ms,
  "This commit, ms" = rows$today_ms,
  Ratio = sprintf("%.3f", rows$ratio),
  "95% interval" = sprintf("%.3f to %.3f", rows$ratio_low, rows$ratio_high),
  Pairs = rows$pairs,
  Rounds = rows$rounds,
  "Range of rounds" = sprintf("%.3f to %.3f", rows$round_low, rows$round_high),
  "Same results" = ifelse(rows$same_labels, "yes", "NO")
)
columns[["Wrong rows"]] <- if (is_search) paste(rows$rows_wrong, "of", rows$rows_checked)
title <- if (is_search) "A search for all rows' neighbours" else "A pass"
writeLines(utils::head(c(
  paste("#", title, "beside that of the release,", Sys.getenv("CUDAKMEANS_RELEASE")), "",
  "Written by `bench/run-release`. The two builds run by turns. Times are medians, and the ratio",
  "is the median over pairs of consecutive calls: above 1, the release is the faster. Each round",
  "has two new processes. The interval treats the pairs as independent, and the range of the",
  "rounds' own medians shows how much processes differ.", "",
  common$markdown_runs(rows),
  do.call(common$markdown_table, columns)
), -1), paste0(stem, ".md"))

if (!fresh$same_labels) {
  stop("the two builds give different results", call. = FALSE)
}
if (is_search && fresh$rows_wrong > 0) {
  stop(fresh$rows_wrong, " rows have a wrong neighbour or distance", call. = FALSE)
}
