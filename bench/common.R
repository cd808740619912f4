# What the benchmarks share: a workload's data, timed calls, checks of their results, and records as
# CSV and Markdown.

# The file of Fashion-MNIST's images in the set "train" or "t10k".
fashion_path <- function(set) {
  directory <- Sys.getenv("CUDAKMEANS_FASHION", "/usr/share/datasets/fashion-mnist")
  file.path(directory, paste0(set, "-images-idx3-ubyte.gz"))
}

# Up to `rows` images of a set, one a row, with values from 0 to 255.
fashion_images <- function(set, rows) {
  file <- gzfile(fashion_path(set), "rb")
  on.exit(close(file))
  rows <- min(rows, readBin(file, "integer", 4, size = 4, endian = "big")[2])
  matrix(as.double(readBin(file, "raw", rows * 784)), rows, byrow = TRUE)
}

# The matrix that a row of a workloads table describes. FOLDER has the native helpers.
workload_matrix <- function(folder, workload) {
  dyn.load(file.path(folder, "matrix.so"))
  if (workload$data == "fashion") {
    return(fashion_images("train", workload$rows) / 255)
  }
  .Call("bench_matrix", workload$rows, workload$columns, workload$data == "blobs")
}

# Leaves data that a peer cannot generate in a file for it, as doubles stored by row.
write_for_peer <- function(x, folder, data) {
  writeBin(c(t(x)), file.path(folder, data))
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

peak_resident_bytes <- function() {
  line <- grep("^VmHWM:", readLines("/proc/self/status"), value = TRUE)
  1024 * as.numeric(gsub("[^0-9]", "", line))
}

# Resets the process's peak resident memory to its current size, and returns that. Gives NA where
# Linux does not allow the reset.
reset_peak <- function() {
  unavailable <- function(condition) NA
  tryCatch(
    {
      cat("5", file = "/proc/self/clear_refs")
      peak_resident_bytes()
    },
    warning = unavailable,
    error = unavailable
  )
}

# Calls `f` up to `most` times, as often as it starts within a second, or two for up to five calls.
# Gives the median of the `seconds`, and the last `value`.
typical_call <- function(f, most = 1000) {
  seconds <- NULL
  while (length(seconds) < most && sum(seconds) < if (most > 5) 1 else 2) {
    value <- NULL
    if (most <= 5) {
      gc()
    }
    started <- Sys.time()
    value <- f()
    seconds <- c(seconds, as.numeric(Sys.time()) - as.numeric(started))
  }
  list(seconds = stats::median(seconds), value = value)
}

# One call of kmeans_cuda(): its result, and what it cost. The warning that `iter.max` was reached
# is expected.
profiled_fit <- function(...) {
  list(...) # evaluates the arguments before the measurement
  gc()
  before <- reset_peak()
  started <- Sys.time()
  fit <- suppressWarnings(cudakmeans::kmeans_cuda(...))
  seconds <- as.numeric(Sys.time() - started, units = "secs")
  growth <- if (is.na(before)) NA else peak_resident_bytes() - before
  list(fit = fit, cost = c(unlist(cudakmeans:::last_profile()), call = seconds, growth = growth))
}

# The times of a workload's fit from its first k rows, and the parts of the result that every
# version gives. A warm-up starts the back end and loads its kernels.
timed_fit <- function(x, workload, backend, warm_up = FALSE) {
  run <- profiled_fit(
    x, workload_start(x, workload),
    metric = if (is.null(workload$metric)) "L2" else workload$metric,
    tolerance = 0, iter.max = if (warm_up) 1 else workload$updates, backend = backend
  )
  list(
    times = c(pass_ms = pass_ms(run$cost), call_ms = 1000 * run$cost[["call"]]),
    result = unclass(run$fit)[c("cluster", "centers", "withinss", "iter")]
  )
}

# The same for the k neighbours of every row.
timed_search <- function(x, workload, backend, warm_up = FALSE) {
  if (warm_up) {
    x <- utils::head(x, 5000)
  }
  gc()
  started <- Sys.time()
  found <- cudakmeans::neighbors_cuda(x, workload$k, backend = backend)
  list(
    times = c(call_ms = 1000 * as.numeric(Sys.time() - started, units = "secs")),
    result = unclass(found)[c("index", "distance")]
  )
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

# Checks the neighbours and distances of evenly spread rows against a plain loop.
check_neighbours <- function(x, found) {
  k <- ncol(found$index)
  rows <- as.integer(round(seq(1, nrow(x), length.out = 64)))
  expected <- .Call("bench_nearest", x, rows, k)
  right <- t(found$index[rows, ]) == expected$index &
    t(found$distance[rows, ]) == sqrt(expected$squared)
  list(rows_checked = length(rows), rows_wrong = sum(colSums(right, na.rm = TRUE) < k))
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
