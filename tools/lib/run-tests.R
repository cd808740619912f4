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

judge <- function(results, name) {
  of_class <- function(classes) Filter(function(result) inherits(result, classes), results)
  faults <- of_class(c("expectation_failure", "expectation_error", "expectation_warning"))
  skips <- vapply(of_class("expectation_skip"), conditionMessage, "")
  if (require_gpu) {
    faults <- c(faults, of_class("expectation_skip")[grepl("GPU", skips, fixed = TRUE)])
  }
  if (length(faults) > 0) {
    describe <- function(fault) paste0("line ", fault$srcref[1], ": ", format(fault))
    details <- vapply(utils::head(faults, 5), describe, "")
    outcome("failed", paste(c(paste("FAILED", name), details), collapse = "\n"))
  } else if (length(skips) > 0) {
    outcome("skipped", sub("^Reason: ", "", skips[1]))
  } else {
    outcome("passed")
  }
}

# The reporter hears of a skip or an error outside any test, which test_file() does not return.
run_file <- function(file) {
  listener <- testthat::SilentReporter$new()
  seconds <- system.time(testthat::test_file(
    file.path(folder, file),
    reporter = listener, package = "cudakmeans", load_package = "installed"
  ))[["elapsed"]]
  results <- listener$expectations()
  tests <- split(results, vapply(results, function(result) toString(result$test), ""))
  outcomes <- do.call(rbind, Map(judge, tests, sprintf("%s: %s", file, names(tests))))
  cat(sprintf("%-32s %s (%.1f s)\n", file, tally(outcomes), seconds))
  outcomes
}

tally <- function(outcomes) {
  counts <- table(factor(outcomes$kind, c("passed", "failed", "skipped")))
  paste(counts, names(counts), collapse = ", ")
}

# This script again, on one file, hands its outcomes back through a third argument.
if (length(arguments) == 3) {
  saveRDS(run_file(files), arguments[3])
  quit()
}

# A fork would give the package only one thread, so files that run at once get new processes.
run_apart <- function(file) {
  script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
  saved <- file.path(tempdir(), paste0(file, ".rds"))
  only <- paste0("^", file, "$")
  system2(file.path(R.home("bin"), "Rscript"), shQuote(c(script, arguments[1], only, saved)))
  readRDS(saved)
}

by_file <- parallel::mclapply(files, if (jobs > 1) run_apart else run_file,
  mc.cores = jobs, mc.preschedule = FALSE
)
for (i in which(!vapply(by_file, is.data.frame, NA))) {
  by_file[[i]] <- outcome("failed", paste("FAILED", files[i], "gave no results.", by_file[[i]]))
}
outcomes <- do.call(rbind, by_file)

reasons <- table(outcomes$detail[outcomes$kind == "skipped"])
cat(sprintf("Skipped (%d): %s\n", reasons, names(reasons)), sep = "")
cat(sprintf("\n%s\n", outcomes$detail[outcomes$kind == "failed"]), sep = "")
cat(tally(outcomes), "\n", sep = "")
quit(status = any(outcomes$kind == "failed") || !any(outcomes$kind == "passed"))
