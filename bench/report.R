# Rscript report.R FOLDER RESULTS SUFFIX HARDWARE COMMON PARTS: puts the figures found in FOLDER
# into kmeans-SUFFIX.csv and bounds-SUFFIX.csv under RESULTS, and writes a .md beside each.

arguments <- commandArgs(TRUE)
folder <- arguments[1]
on_cpu <- startsWith(arguments[3], "cpu")
common <- new.env()
sys.source(arguments[5], common)
workloads <- utils::read.csv(file.path(folder, "workloads.csv"))

record_path <- function(name, extension) {
  file.path(arguments[2], paste0(name, "-", arguments[3], extension))
}

save_rows <- function(name, fresh) {
  common$update_record(record_path(name, ".csv"), fresh, workloads$workload, arguments[4])
}

write_report <- function(name, title, rows, ...) {
  writeLines(utils::head(c(
    paste("#", title), "",
    "Written by `bench/run`. See `bench/README.md` for the figures; an empty one was not measured.",
    "", common$markdown_runs(rows), ...
  ), -1), record_path(name, ".md"))
}

with_mean <- function(ratios) {
  c(ratios, exp(mean(log(ratios))))
}

gpu_passes <- function(rows) {
  common$markdown_table(
    Workload = c(rows$workload, "geometric mean"),
    "Rows x columns, k" = c(common$shapes(rows), NA),
    "Ours, ms" = c(rows$pass_ms, NA),
    "flashlib in half, ms" = c(rows$flashlib_ms, NA),
    "flashlib / ours" = with_mean(rows$flashlib_ms / rows$pass_ms),
    "Wrong labels" = c(common$wrong_labels(rows), NA)
  )
}

gpu_kernels <- function(rows) {
  bytes <- 2 * rows$rows * rows$columns
  limit_ms <- 1e-9 * pmax(bytes * rows$k / rows$product_tflops, bytes / rows$read_tbs)
  rates <- unique(stats::na.omit(rows[c("product_tflops", "read_tbs")]))
  c(
    "## One pass without bounds", "",
    common$markdown_table(
      Workload = rows$workload,
      "Ours, ms" = rows$plain_ms,
      "Dense limit, ms" = limit_ms,
      "Share of its speed, %" = 100 * limit_ms / rows$plain_ms,
      "`mma.sync` in 64 KB, ms" = rows$mma_ms,
      "That / ours" = rows$mma_ms / rows$plain_ms,
      Identical = ifelse(rows$mma_same == 1, "yes", "NO")
    ),
    sprintf("The limit is from %.0f TFLOP/s and %.2f TB/s.\n", rates[[1]], rates[[2]])
  )
}

gpu_calls <- function(rows) {
  c(
    "## Twenty passes, from doubles in host memory", "",
    common$markdown_table(
      Workload = rows$workload,
      "Ours, s" = rows$twenty_s,
      "flashlib, s" = rows$flashlib_s,
      "Of which rounding and upload" = rows$flashlib_upload_s,
      "Rounded on" = rows$flashlib_rounds_on,
      "flashlib / ours" = rows$flashlib_s / rows$twenty_s
    )
  )
}

cpu_passes <- function(rows) {
  c(
    common$markdown_table(
      Workload = c(rows$workload, "geometric mean"),
      "Rows x columns, k" = c(common$shapes(rows), NA),
      Threads = c(as.integer(rows$threads), NA),
      "Ours, ms" = c(rows$pass_ms, NA),
      "scikit-learn in single, ms" = c(rows$sklearn_ms, NA),
      "scikit-learn / ours" = with_mean(rows$sklearn_ms / rows$pass_ms),
      "stats::kmeans, ms" = c(rows$stats_ms, NA),
      "Share of rows timed" = c(rows$stats_share, NA),
      "stats::kmeans / ours" = with_mean(rows$stats_ms / rows$pass_ms),
      "Wrong labels" = c(common$wrong_labels(rows), NA)
    ),
    sprintf("Our kernel: %s.\n", unique(stats::na.omit(rows$kernel))),
    sprintf("Peer: %s.\n", unique(stats::na.omit(rows$peer)))
  )
}

cpu_calls <- function(rows) {
  c(
    "## Twenty passes, whole calls", "",
    common$markdown_table(
      Workload = c(rows$workload, "geometric mean"),
      "Ours from doubles, s" = c(rows$twenty_s, NA),
      Passes = c(as.integer(rows$passes), NA),
      "scikit-learn in single, s" = c(rows$sklearn_s, NA),
      Passes = c(as.integer(rows$sklearn_passes), NA),
      "scikit-learn / ours" = with_mean(rows$sklearn_s / rows$twenty_s)
    )
  )
}

cpu_kernels <- function(rows) {
  giga_cells_per_second <- 1e-6 * rows$rows * rows$columns / rows$plain_ms
  gmacs <- giga_cells_per_second * rows$k
  gbs <- giga_cells_per_second * 4
  timed <- unique(stats::na.omit(rows[c("dot_name", "fma_name")]))
  c(
    "## One pass without bounds, beside the machine's limits", "",
    common$markdown_table(
      Workload = rows$workload,
      "Ours, ms" = rows$plain_ms,
      "GMAC/s" = gmacs,
      "8-bit limit" = rows$dot_gmacs,
      "Share, %" = 100 * gmacs / rows$dot_gmacs,
      "Single-precision limit" = rows$fma_gmacs,
      "Share, %" = 100 * gmacs / rows$fma_gmacs,
      "GB/s" = gbs,
      "Reading limit" = rows$read_gbs,
      "Share, %" = 100 * gbs / rows$read_gbs
    ),
    "A GMAC is 10^9 multiply-adds. GB/s counts 4 bytes for a cell.", "",
    sprintf("The limits are those of %s and %s.\n", timed$dot_name, timed$fma_name)
  )
}

bounds_measures <- c(
  "same", "passes", "skipped", "plain_passes_s", "bounded_passes_s", "plain_call_s",
  "bounded_call_s"
)

bounds_table <- function(rows, prefix) {
  rows <- rows[!is.na(rows[[paste0(prefix, "same")]]), ]
  figures <- stats::setNames(rows[paste0(prefix, bounds_measures)], bounds_measures)
  if (nrow(rows) == 0) {
    return(c("Not measured.", ""))
  }
  common$markdown_table(
    Workload = rows$workload,
    "Rows x columns, k" = common$shapes(rows),
    Passes = as.integer(figures$passes),
    "Passes' worth skipped" = figures$skipped,
    "Passes without, s" = figures$plain_passes_s,
    "With, s" = figures$bounded_passes_s,
    "Without / with" = figures$plain_passes_s / figures$bounded_passes_s,
    "Call without, s" = figures$plain_call_s,
    "With, s" = figures$bounded_call_s,
    "Without / with" = figures$plain_call_s / figures$bounded_call_s,
    "Identical for 0, 0.1, 0.5" = ifelse(figures$same == 1, "yes", "NO")
  )
}

fresh <- common$fresh_rows(
  folder, workloads, paste0(rep(c("usual_", "whole_"), each = 7), bounds_measures)
)
if (!is.null(fresh)) {
  bounds <- save_rows("bounds", fresh)
  write_report(
    "bounds", "k-means with and without bounds", bounds,
    "## Over the usual passes", "", bounds_table(bounds, "usual_"),
    "## To a fixed point", "", bounds_table(bounds, "whole_")
  )
}

# A run of the bounds alone would replace the k-means record's rows with nearly empty ones.
if (all(strsplit(arguments[6], ",")[[1]] %in% c("bounds", "converge"))) {
  quit()
}

gpu_measures <- c(
  "plain_ms", "mma_ms", "mma_same", "twenty_s", "flashlib_ms", "flashlib_s", "flashlib_upload_s",
  "flashlib_rounds_on", "product_tflops", "read_tbs"
)
cpu_measures <- c(
  "threads", "kernel", "plain_ms", "twenty_s", "sklearn_ms", "sklearn_s", "sklearn_passes", "peer",
  "stats_ms", "stats_share", "dot_name", "dot_gmacs", "fma_name", "fma_gmacs", "read_gbs"
)
fresh <- common$fresh_rows(folder, workloads, c(
  "host_growth_mb", "pass_ms", "passes", "call_s", "call_passes", "upload_s", "default_s",
  "default_passes", "seeding_s", "memory_ratio", "labels_checked", "labels_wrong",
  if (on_cpu) cpu_measures else gpu_measures
))
results <- save_rows("kmeans", fresh)
write_report("kmeans", "k-means benchmark", results, with(results, c(
  "## One pass, data resident", "",
  if (on_cpu) cpu_passes(results) else gpu_passes(results),
  if (on_cpu) cpu_kernels(results) else gpu_kernels(results),
  if (on_cpu) cpu_calls(results) else gpu_calls(results),
  "## The whole call, from an R matrix", "",
  common$markdown_table(
    Workload = workload,
    "Given start, s" = call_s,
    "Passes" = as.integer(call_passes),
    "kmcuda / ours" = kmcuda_s / call_s,
    "Default start, `finish = FALSE`, s" = default_s,
    "Seeding / rest" = seeding_s / (default_s - seeding_s),
    "Back end's memory / input" = memory_ratio,
    "Host growth, MB" = host_growth_mb,
    "Input, MB" = 8e-6 * rows * columns
  )
)))
