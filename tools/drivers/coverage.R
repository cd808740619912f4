# Rscript coverage.R PACKAGE FOLDER: the measurement of tools/coverage, and its record.

arguments <- commandArgs(TRUE)
common <- new.env()
sys.source("bench/common.R", common)
parts <- c("R/", "src/core/", "src/r/")
least <- 90
commit <- Sys.getenv("CUDAKMEANS_COMMIT")

# With counters in them, the CPU kernels would take hours.
options(covr.flags = c(CFLAGS = "$(if $(filter cpu/%,$@),,-O0 --coverage)", LDFLAGS = "--coverage"))
log <- file.path(dirname(arguments[1]), "tests.log")
tests <- c(normalizePath(c("tools/lib/run-tests.R", "tests/testthat")), ".")
run <- bquote(system2(file.path(R.home("bin"), "Rscript"), .(shQuote(tests)), .(log), .(log)))
coverage <- covr::package_coverage(arguments[1], type = "none", code = deparse(run))
writeLines(readLines(log))

lines <- covr::tally_coverage(coverage, by = "line")
# gcov names a header that was found through -I. as ./PATH.
lines$filename <- sub("src/./", "src/", lines$filename, fixed = TRUE)
lines <- stats::aggregate(value ~ line + filename, lines, sum)
missed <- lines[lines$value == 0, ]
missed <- tapply(missed$line, missed$filename, toString)
writeLines(c("", "Lines that no test reaches:", paste0(names(missed), ": ", missed), ""))

counts <- vapply(parts, FUN.VALUE = c(all = 0L, reached = 0L), function(part) {
  values <- lines$value[startsWith(lines$filename, part)]
  c(length(values), sum(values > 0))
})
percent <- 100 * counts["reached", ] / counts["all", ]
record <- c(
  "# Line coverage",
  "",
  paste0("Commit ", commit, ", ", Sys.Date(), ". Written by `tools/coverage`."),
  "",
  "Measured by covr and gcov on a CPU-only build, so lines that need a GPU count as missed. A",
  "function in a header of core's counts where core or the glue calls it.",
  "",
  common$markdown_table(
    Folder = paste0("`", parts, "`"), Lines = counts["all", ], Reached = counts["reached", ],
    Percent = percent
  ),
  paste0("Tests under instrumentation: ", utils::tail(readLines(log), 1), ".")
)
writeLines(record, file.path(arguments[2], "coverage.md"))
writeLines(record)
quit(status = !isTRUE(all(percent >= least)))
