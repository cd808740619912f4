# Rscript run-tests.R FOLDER PATTERN: runs the matching test files on the installed package, and
# ends with a tally. CUDAKMEANS_JOBS files run at once. Under CUDAKMEANS_REQUIRE_GPU=true, a test
# that is skipped for want of a GPU has failed.

arguments <- commandArgs(TRUE)
jobs <- as.integer(Sys.getenv("CUDAKMEANS_JOBS", "1"))
require_gpu <- Sys.getenv("CUDAKMEANS_REQUIRE_GPU") == "true"
Sys.setenv(NOT_CRAN = "true")

# testthat writes beside the tests, so it gets a copy.
stopifnot(file.copy(arguments[1], tempdir(), recursive = TRUE))
folder <- file.path(tempdir(), basename(arguments[1]))
files <- grep(arguments[2], list.files(folder, "^test.*[.]R$"), value = TRUE)
if (length(files) == 0) {
  stop("no test file matches ", arguments[2], call. = FALSE)
}

outcome <- function(kind, detail = "") {
  data.frame(kind = kind, detail = detail)
}

judge <- function(test, file) {
  of_class <- function(classes) Filter(function(result) inherits(result, classes), test$results)
  faults <- of_class(c("expectation_failure", "expectation_error", "expectation_warning"))
  skips <- vapply(of_class("expectation_skip"), conditionMessage, "")
  if (require_gpu) {
    faults <- c(faults, of_class("expectation_skip")[grepl("GPU", skips, fixed = TRUE)])
  }
  if (length(faults) > 0) {
    describe <- function(fault) paste0("line ", fault$srcref[1], ": ", format(fault))
    details <- vapply(utils::head(faults, 5), describe, "")
    outcome("failed", paste(c(paste0("FAILED ", file, ": ", test$test), details), collapse = "\n"))
  } else if (length(skips) > 0) {
    outcome("skipped", sub("^Reason: ", "", skips[1]))
  } else {
    outcome("passed")
  }
}

# testthat's list of results leaves out a skip at the top of a file, which skips all the rest of it.
run_file <- function(file) {
  listener <- testthat::SilentReporter$new()
  seconds <- system.time(gcFirst = FALSE, tests <- testthat::test_file(
    file.path(folder, file),
    reporter = listener, package = "cudakmeans", load_package = "installed"
  ))[["elapsed"]]
  loose <- Filter(function(result) is.null(result$test), listener$expectations())
  tests <- Filter(function(test) !is.na(test$test), unclass(tests))
  if (length(loose) > 0) {
    tests <- c(tests, list(list(test = "code outside the tests", results = loose)))
  }
  outcomes <- do.call(rbind, lapply(tests, judge, file))
  cat(sprintf("%-32s %s (%.1f s)\n", file, tally(outcomes), seconds))
  outcomes
}

tally <- function(outcomes) {
  counts <- table(factor(outcomes$kind, c("passed", "failed", "skipped")))
  paste(counts, names(counts), collapse = ", ")
}

# The package is loaded only in the workers: a fork could use neither threads nor the GPU.
by_file <- parallel::mclapply(files, run_file, mc.cores = jobs, mc.preschedule = FALSE)
for (i in which(!vapply(by_file, is.data.frame, NA))) {
  by_file[[i]] <- outcome("failed", paste("FAILED", files[i], "gave no results.", by_file[[i]]))
}
outcomes <- do.call(rbind, by_file)

reasons <- table(outcomes$detail[outcomes$kind == "skipped"])
cat(sprintf("Skipped (%d): %s\n", reasons, names(reasons)), sep = "")
cat(sprintf("\n%s\n", outcomes$detail[outcomes$kind == "failed"]), sep = "")
cat(tally(outcomes), "\n", sep = "")
quit(status = any(outcomes$kind == "failed") || !any(outcomes$kind == "passed"))
