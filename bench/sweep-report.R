# Rscript sweep-report.R FOLDER STEM HARDWARE COMMON: writes the figures that sweep.R and
# sweep_peer.py left in FOLDER to STEM.csv and STEM.md.

arguments <- commandArgs(TRUE)
common <- new.env()
sys.source(arguments[4], common)
cases <- utils::read.csv(file.path(arguments[1], "workloads.csv"))
measures <- c("pass_ms", "passes", "labels_checked", "labels_wrong", "flashlib_ms")
csv <- paste0(arguments[2], ".csv")
unlink(csv) # every run has all the cases, so no earlier row is kept
rows <- common$update_record(
  csv, common$fresh_rows(arguments[1], cases, measures), cases$workload, arguments[3]
)
peered <- rows[rows$data != "precision", ]
hard <- rows[rows$data == "precision", ]

writeLines(utils::head(c(
  "# k-means on awkward shapes and data", "",
  "Written by `bench/run-sweep`. See `bench/README.md` for the figures; an empty one was not",
  "measured.", "",
  sub(":[^:]*$", "", common$markdown_runs(rows)),
  "## One pass, beside flashlib", "",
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
