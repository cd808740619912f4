# Rscript finish-time.R ROOT FOLDER WORKLOAD BACKEND STEM HARDWARE: times one workload's default
# call beside that with `finish = FALSE`, puts the figures into STEM.csv, and writes STEM.md from
# all its rows. FOLDER has the workloads and the native helpers.
library(cudakmeans)

arguments <- commandArgs(TRUE)
source(file.path(arguments[1], "bench", "common.R"))
options(cudakmeans.backend = arguments[4])
stem <- arguments[5]
workloads <- utils::read.csv(file.path(arguments[2], "workloads.csv"))
workload <- workloads[workloads$workload == arguments[3], ]
x <- workload_matrix(arguments[2], workload)

timed <- function(...) {
  gc()
  started <- Sys.time()
  fit <- kmeans_cuda(x, workload$k, seed = 1, ...)
  list(fit = fit, seconds = as.numeric(Sys.time() - started, units = "secs"))
}

# The warm-up: a finished fit of a few rows, and one pass over all of them.
invisible(kmeans_cuda(x[1:100, ], 2, seed = 1))
invisible(kmeans_cuda(x, workload_start(x, workload), tolerance = 1))

seconds <- NULL
while (NROW(seconds) < 5 && sum(seconds) < 10) {
  unfinished <- timed(finish = FALSE)
  finished <- timed()
  seconds <- rbind(seconds, c(unfinished$seconds, finished$seconds))
}

model <- attr(finished$fit, "model")
fresh <- data.frame(
  workload[c("workload", "rows", "columns", "k")],
  lapply(FUN = signif, digits = 4, list(
    unfinished_s = stats::median(seconds[, 1]), finished_s = stats::median(seconds[, 2]),
    ratio = stats::median(seconds[, 2] / seconds[, 1]), moved_share = model$moved_share,
    fall = 1 - finished$fit$tot.withinss / unfinished$fit$tot.withinss
  )),
  pairs = nrow(seconds), unfinished_passes = unfinished$fit$iter,
  finished_passes = finished$fit$iter, ending = model$ending,
  check_labels(x, finished$fit)
)
rows <- update_record(paste0(stem, ".csv"), fresh, workloads$workload, arguments[6])

endings <- c(
  no_move = "no single move gains", fixed_point = "at a fixed point",
  finish_work_limit = "at the limit on work", finish_iter_max = "at `iter.max`, while finishing",
  iter_max = "at `iter.max`, before finishing"
)
writeLines(utils::head(c(
  "# The time that finishing takes", "",
  "Written by `bench/run-finish`; `bench/README.md` defines the figures.", "",
  markdown_runs(rows),
  markdown_table(
    Workload = rows$workload,
    "Rows x columns, k" = shapes(rows),
    "`finish = FALSE`, s" = as.double(rows$unfinished_s), Passes = rows$unfinished_passes,
    "Default, s" = as.double(rows$finished_s), Passes = rows$finished_passes,
    Ratio = sprintf("%.2f", rows$ratio), Pairs = rows$pairs,
    "The default ended" = unname(endings[rows$ending]),
    "Last moved, %" = 100 * rows$moved_share,
    "Fall in cost, %" = 100 * rows$fall,
    "Wrong labels" = wrong_labels(rows)
  )
), -1), paste0(stem, ".md"))

if (fresh$labels_wrong > 0) {
  stop(fresh$labels_wrong, " of ", fresh$labels_checked, " labels are wrong", call. = FALSE)
}
