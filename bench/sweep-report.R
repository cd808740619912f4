# Rscript sweep-report.R FOLDER STEM HARDWARE COMMON: writes the figures that sweep.R and
# sweep_peer.py left in FOLDER to STEM.csv and STEM.md.

arguments <- commandArgs(TRUE)
common <- new.env()
sys.source(arguments[4], common)
cases <- utils::read.csv(file.path(arguments[1], "workloads.csv"))
measures <- c(
  "pass_ms", "passes", "labels_checked", "labels_wrong", "flashlib_ms", "release_pass_ms",
  "pass_ratio", "call_ms", "release_call_ms", "call_ratio", "pairs", "same"
)
csv <- paste0(arguments[2], ".csv")
unlink(csv) # every run has all the cases, so no earlier row is kept
rows <- common$update_record(
  csv, common$fresh_rows(arguments[1], cases, measures), cases$workload, arguments[3]
)
peered <- rows[rows$data != "precision", ]
hard <- rows[rows$data == "precision", ]

release_table <- function(rows) {
  common$markdown_table(
    Case = rows$workload,
    "Rows x columns, k" = common$shapes(rows),
    "Release's pass, ms" = rows$release_pass_ms,
    "Ours, ms" = rows$pass_ms,
    Ratio = rows$pass_ratio,
    "Release's call, ms" = rows$release_call_ms,
    "Ours, ms" = rows$call_ms,
    Ratio = rows$call_ratio,
    Pairs = as.integer(rows$pairs),
    Identical = ifelse(rows$same, "yes", "NO")
  )
}

beside_release <- function(rows) {
  worst_first <- order(pmax(rows$pass_ratio, rows$call_ratio), decreasing = TRUE)
  c(
    paste("## Beside the release,", Sys.getenv("CUDAKMEANS_RELEASE")), "",
    "The worst cases come first. Above a ratio of 1, the release is the faster.",
    sprintf(
      "Of %d cases, the ratio is above 1.05 for a pass in %d, and for the whole call in %d.",
      nrow(rows), sum(rows$pass_ratio > 1.05), sum(rows$call_ratio > 1.05)
    ), "",
    release_table(rows[worst_first, ])
  )
}

writeLines(utils::head(c(
  "# k-means on awkward shapes and data", "",
  "Written by `bench/run-sweep`. See `bench/README.md` for the figures; an empty one was not",
  "measured.", "",
  sub(":[^:]*$", "", common$markdown_runs(rows)),
  if (!anyNA(rows$same)) beside_release(rows),
  paste0("## One pass", if (!all(is.na(peered$flashlib_ms))) ", beside flashlib"), "",
  common$markdown_table(
    Data = peered$data,
    "Rows x columns, k" = common$shapes(peered),
    Metric = peered$metric,
    Passes = peered$passes,
    "Ours, ms" = peered$pass_ms,
    "flashlib in half, ms" = peered$flashlib_ms,
    "flashlib / ours" = peered$flashlib_ms / peered$pass_ms,
    "Wrong labels" = common$wrong_labels(peered)
  ),
  paste("## One pass on data that low precision cannot resolve:", common$shapes(hard[1, ])), "",
  common$markdown_table(
    Data = hard$workload,
    "Ours, ms" = hard$pass_ms,
    "That / plain" = hard$pass_ms / hard$pass_ms[hard$workload == "plain"],
    "Wrong labels" = common$wrong_labels(hard)
  )
), -1), paste0(arguments[2], ".md"))
