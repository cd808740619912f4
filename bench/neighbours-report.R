# Rscript neighbours-report.R FOLDER STEM HARDWARE COMMON: puts the figures found in FOLDER into
# STEM.csv, and writes STEM.md from all its rows. COMMON is the path of common.R.

arguments <- commandArgs(TRUE)
folder <- arguments[1]
source(arguments[4])
workloads <- utils::read.csv(file.path(folder, "workloads.csv"))

read_figures <- function(whose, name) {
  path <- file.path(folder, paste0(whose, "-", name, ".csv"))
  if (file.exists(path)) utils::read.csv(path)
}

# A workload's row of the record, or NULL if cudakmeans gave no figures for it. The fastest peer
# gets columns of its own, and the others share one column of text.
fresh_row <- function(name) {
  ours <- read_figures("ours", name)
  if (is.null(ours)) {
    return(NULL)
  }
  peers <- read_figures("peers", name)
  if (is.null(peers)) {
    peers <- data.frame(peer = NA, queries = NA, seconds = NA_real_)
  }
  peers <- peers[order(peers$seconds), ]
  others <- sprintf("%s %.3g s", peers$peer[-1], peers$seconds[-1])
  data.frame(
    workloads[workloads$workload == name, ], signif(ours, 4),
    peer = peers$peer[1], peer_queries = peers$queries[1], peer_s = signif(peers$seconds[1], 4),
    other_peers = if (length(others) > 0) toString(others) else NA
  )
}

fresh <- do.call(rbind, lapply(workloads$workload, fresh_row))
results <- update_record(paste0(arguments[2], ".csv"), fresh, workloads$workload, arguments[3])

# flashlib is timed with its data already on the GPU, so it is compared with our resident time. R's
# searches start from a matrix, so they are compared with our whole call.
on_gpu <- workloads$backend[1] == "cuda"
report <- with(results, c(
  paste("# Nearest neighbours", if (on_gpu) "on the GPU" else "on one CPU thread"), "",
  "Written by `bench/run-neighbours`; `bench/README.md` defines the figures. An empty cell was not",
  "measured.", "",
  markdown_runs(results),
  markdown_table(
    "Workload" = workload,
    "Rows x columns, k" = sprintf("%d x %d, %d", rows, columns, k),
    "Resident, s" = resident_s,
    "Whole call, s" = call_s,
    "Pairs examined, %" = 100 * examined,
    "Wrong rows" = paste(rows_wrong, "of", rows_checked),
    "Fastest peer" = peer,
    "Its queries" = as.integer(peer_queries),
    "Peer, s" = peer_s,
    "Peer / ours" = peer_s / if (on_gpu) resident_s else call_s
  ),
  paste0("The ratio is to our ", if (on_gpu) "resident time" else "whole call", "."), "",
  if (!all(is.na(other_peers))) {
    c("The other peers:", "", paste0("- ", workload, ": ", other_peers)[!is.na(other_peers)], "")
  }
))
writeLines(utils::head(report, -1), paste0(arguments[2], ".md"))
