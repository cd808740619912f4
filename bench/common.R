# What the benchmarks share: a workload's data, the time of a pass, a check of labels, and records
# as CSV and Markdown.

# The matrix that a row of a workloads table describes. FOLDER has the native helpers.
workload_matrix <- function(folder, workload) {
  dyn.load(file.path(folder, "matrix.so"))
  .Call("bench_matrix", workload$rows, workload$columns, workload$data == "blobs")
}

# The starting centres of the timed fits: the first k rows.
workload_start <- function(x, workload) {
  x[seq_len(workload$k), , drop = FALSE]
}

# Writes a matrix to a .npy file by row, with `size` bytes for a cell, and returns the path.
write_npy <- function(x, path, size = 8) {
  header <- sprintf(
    "{'descr': '<f%d', 'fortran_order': False, 'shape': (%d, %d)}", size, nrow(x), ncol(x)
  )
  connection <- file(path, "wb")
  on.exit(close(connection))
  opening <- c(as.raw(0x93), charToRaw("NUMPY"), as.raw(c(1, 0, 118, 0)))
  writeBin(c(opening, charToRaw(sprintf("%-117s\n", header))), connection)
  for (first in seq(1, nrow(x), by = 1e5)) {
    rows <- first:min(first + 1e5 - 1, nrow(x))
    writeBin(c(t(x[rows, , drop = FALSE])), connection, size = size, endian = "little")
  }
  path
}

# The mean time of the passes after the first, from the package's profile of a fit.
pass_ms <- function(profile) {
  1000 * profile[["later_passes"]] / (profile[["passes"]] - 1)
}

# Checks the labels of evenly spread rows against the reference distance: squares summed in column
# order, in double. `prepare` is applied to those rows first, and `scale` is a power of two that
# keeps the squares in range.
check_labels <- function(x, fit, prepare = identity, scale = 1) {
  count <- min(nrow(x), 5000, max(100, 1e9 %/% length(fit$centers)))
  rows <- round(seq(1, nrow(x), length.out = count))
  labels <- .Call("bench_labels", t(prepare(x[rows, ])) * scale, t(fit$centers) * scale)
  list(labels_checked = count, labels_wrong = sum(labels != fit$cluster[rows]))
}

wrong_labels <- function(rows) {
  ifelse(is.na(rows$labels_wrong), NA, paste(rows$labels_wrong, "of", rows$labels_checked))
}

shapes <- function(rows) {
  sprintf("%d x %d, %d", rows$rows, rows$columns, rows$k)
}

# This run's figures from the files in `folder`, with a row for each workload that has the first of
# `measures`. A figure that was not measured is NA.
fresh_rows <- function(folder, workloads, measures) {
  do.call(rbind, lapply(workloads$workload, function(name) {
    paths <- file.path(folder, paste0(c("ours-", "peer-"), name, ".csv"))
    found <- do.call(c, lapply(paths[file.exists(paths)], utils::read.csv))
    if (is.null(found[[measures[1]]])) {
      return(NULL)
    }
    found[setdiff(measures, names(found))] <- NA
    figures <- lapply(found[measures], function(x) if (is.numeric(x)) signif(x, 4) else x)
    data.frame(workloads[workloads$workload == name, ], figures)
  }))
}

# Writes the `fresh` rows to `csv`, in place of any earlier ones for the same workloads, and returns
# all the rows in the order of `names`.
update_record <- function(csv, fresh, names, hardware) {
  if (is.null(fresh)) {
    stop("no workload gave a figure", call. = FALSE)
  }
  commit <- Sys.getenv("CUDAKMEANS_COMMIT")
  rows <- cbind(fresh, hardware, commit, date = format(Sys.Date()))
  if (file.exists(csv)) {
    earlier <- utils::read.csv(csv, colClasses = c(commit = "character"))
    earlier[setdiff(names(rows), names(earlier))] <- NA
    rows <- rbind(rows, earlier[!earlier$workload %in% rows$workload, names(rows)])
  }
  rows <- rows[order(match(rows$workload, names)), ]
  utils::write.csv(rows, csv, row.names = FALSE)
  rows
}

# A Markdown list of the runs that a record's rows come from: hardware, commit, date and workloads.
markdown_runs <- function(rows) {
  runs <- split(rows$workload, paste0(rows$hardware, ", commit ", rows$commit, ", ", rows$date))
  c(paste0("- ", names(runs), ": ", vapply(runs, toString, "")), "")
}

# The lines of a Markdown table. Each argument is a named column, and doubles get three digits.
markdown_table <- function(...) {
  columns <- lapply(list(...), function(values) {
    if (is.double(values)) {
      values <- formatC(signif(values, 3), digits = 3, format = "fg", width = 1)
    }
    ifelse(is.na(values) | values == "NA", "", values)
  })
  lines <- c(
    paste(names(columns), collapse = " | "),
    paste(rep("---", length(columns)), collapse = " | "),
    do.call(paste, c(unname(columns), sep = " | "))
  )
  c(paste("|", lines, "|"), "")
}
