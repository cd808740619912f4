# What the benchmarks' reports share: a record that keeps earlier rows, and its Markdown.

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

# A list of the runs that a record's rows come from.
markdown_runs <- function(rows) {
  runs <- split(rows$workload, paste0(rows$hardware, ", commit ", rows$commit, ", ", rows$date))
  c(paste0("- ", names(runs), ": ", vapply(runs, toString, "")), "")
}

# Each argument is a named column.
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
