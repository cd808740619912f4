# Rscript report.R FOLDER STEM HARDWARE: puts the figures found in FOLDER into STEM.csv, in place of
# any earlier rows for the same workloads, and writes STEM.md from all the rows.

arguments <- commandArgs(TRUE)
folder <- arguments[1]
csv <- paste0(arguments[2], ".csv")
workloads <- utils::read.csv(file.path(folder, "workloads.csv"))

measures <- c(
  "pass_ms", "flashlib_ms", "passes", "call_s", "call_passes", "upload_s", "default_s",
  "default_passes", "seeding_s", "memory_ratio", "host_growth_mb", "labels_checked", "labels_wrong"
)

# NULL for a workload without figures of ours. What was not measured in this run is NA.
fresh_row <- function(name) {
  paths <- file.path(folder, paste0(c("ours-", "peer-"), name, ".csv"))
  if (!file.exists(paths[1])) {
    return(NULL)
  }
  found <- unlist(lapply(paths[file.exists(paths)], function(path) utils::read.csv(path)[-1]))
  data.frame(
    workloads[workloads$workload == name, ],
    as.list(stats::setNames(signif(found[measures], 4), measures)),
    hardware = arguments[3], commit = Sys.getenv("CUDAKMEANS_COMMIT"), date = format(Sys.Date())
  )
}

results <- do.call(rbind, lapply(workloads$workload, fresh_row))
if (is.null(results)) {
  stop("no workload gave a figure", call. = FALSE)
}
if (file.exists(csv)) {
  earlier <- utils::read.csv(csv, colClasses = c(commit = "character"))
  earlier[setdiff(names(results), names(earlier))] <- NA
  results <- rbind(results, earlier[!earlier$workload %in% results$workload, names(results)])
}
results <- results[order(match(results$workload, workloads$workload)), ]
utils::write.csv(results, csv, row.names = FALSE)

markdown_table <- function(...) {
  columns <- lapply(list(Workload = results$workload, ...), function(values) {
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

runs <- split(results$workload, with(results, paste0(hardware, ", commit ", commit, ", ", date)))
report <- with(results, c(
  "# k-means benchmark", "",
  "Written by `bench/run`; `bench/README.md` defines the figures. An empty cell was not measured.",
  "",
  paste0("- ", names(runs), ": ", vapply(runs, toString, "")), "",
  "## One pass, data resident", "",
  markdown_table(
    "Rows x columns, k" = sprintf("%d x %d, %d", rows, columns, k),
    "Ours, ms" = pass_ms,
    "flashlib in half, ms" = flashlib_ms,
    "Ours / flashlib" = pass_ms / flashlib_ms,
    "Wrong labels" = ifelse(is.na(labels_wrong), NA, paste(labels_wrong, "of", labels_checked))
  ),
  "## The whole call, from an R matrix", "",
  markdown_table(
    "Given start, s" = call_s,
    "Passes" = as.integer(call_passes),
    "kmcuda / ours" = kmcuda_s / call_s,
    "Defaults, s" = default_s,
    "Seeding / rest" = seeding_s / (default_s - seeding_s),
    "Back end's memory / input" = memory_ratio,
    "Host growth, MB" = host_growth_mb,
    "Input, MB" = 8e-6 * rows * columns
  )
))
writeLines(utils::head(report, -1), paste0(arguments[2], ".md"))
