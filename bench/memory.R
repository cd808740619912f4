# Rscript memory.R FOLDER WORKLOAD STEM HARDWARE COMMON: measures the memory that the default call
# adds on the CPU, with Yinyang bounds on. Puts the figures into STEM.csv, and writes STEM.md from
# all its rows.
library(cudakmeans)

arguments <- commandArgs(TRUE)
common <- new.env()
sys.source(arguments[5], common)
workloads <- utils::read.csv(file.path(arguments[1], "workloads.csv"))
workload <- workloads[workloads$workload == arguments[2], ]

x <- common$workload_matrix(arguments[1], workload)
options(cudakmeans.force_bounds = TRUE)

# The warm-up has few rows, so that it leaves no freed memory for the measured call to reuse.
invisible(kmeans_cuda(x[1:100, ], 2, seed = 1, backend = "cpu"))
run <- common$profiled_fit(x, workload$k, seed = 1, backend = "cpu")
fresh <- data.frame(
  workload[c("workload", "rows", "columns", "k")],
  lapply(FUN = signif, digits = 4, list(
    passes = run$cost[["passes"]], skipped = run$cost[["skipped"]],
    memory_ratio = run$cost[["backend_bytes"]] / (8 * length(x)),
    growth_ratio = run$cost[["growth"]] / (8 * length(x))
  )),
  common$check_labels(x, run$fit)
)
rows <- common$update_record(paste0(arguments[3], ".csv"), fresh, workloads$workload, arguments[4])

writeLines(utils::head(c(
  "# The memory that the default call adds, with bounds on", "",
  "Written by `bench/run`. See `bench/README.md` for the figures; an empty one was not measured.",
  "", common$markdown_runs(rows),
  common$markdown_table(
    Workload = rows$workload,
    "Rows x columns, k" = common$shapes(rows),
    "Input, MB" = 8e-6 * rows$rows * rows$columns,
    Passes = as.integer(rows$passes),
    "Passes' worth skipped" = rows$skipped,
    "Back end's memory / input" = rows$memory_ratio,
    "Host growth / input" = rows$growth_ratio,
    "Wrong labels" = common$wrong_labels(rows)
  )
), -1), paste0(arguments[3], ".md"))

if (fresh$labels_wrong > 0) {
  stop(fresh$labels_wrong, " of ", fresh$labels_checked, " labels are wrong", call. = FALSE)
}
