# Rscript run-tests.R FOLDER PATTERN: runs the matching test files on the installed package.
# It prints a line for each file, each reason for a skip, the failures, and last of all
# "N passed, N failed, N skipped". Those count tests, not expectations, and a warning is a failure.
#
#   CUDAKMEANS_JOBS         test files to run at once, in testthat's worker processes (default: 1)
#   CUDAKMEANS_REQUIRE_GPU  "true" makes a skip fail, unless it is for optional software or data

arguments <- commandArgs(TRUE)
jobs <- as.integer(Sys.getenv("CUDAKMEANS_JOBS", "1"))
require_gpu <- Sys.getenv("CUDAKMEANS_REQUIRE_GPU") == "true"

# DESCRIPTION does not ask for parallel tests, because R CMD check may use two cores and the tests
# give each process two threads.
Sys.setenv(NOT_CRAN = "true", TESTTHAT_PARALLEL = jobs > 1, TESTTHAT_CPUS = jobs)

# testthat writes beside the tests, so it gets a copy.
stopifnot(file.copy(arguments[1], tempdir(), recursive = TRUE))
folder <- file.path(tempdir(), basename(arguments[1]))
files <- list.files(folder, "^test.*[.]R$")
matches <- grepl(arguments[2], files)
if (!any(matches)) {
  stop("no test file matches ", arguments[2], call. = FALSE)
}
unlink(file.path(folder, files[!matches]))

# The skips that a machine with a GPU may have: it need not have the suggested packages, the data
# set, pandoc, a CUDA compiler or the reference BLAS, and the package may be built without OpenMP.
is_for_optional_part <- function(reason) {
  suggests <- strsplit(utils::packageDescription("cudakmeans")$Suggests, ",")[[1]]
  suggested <- sub("[ (].*", "", trimws(suggests))
  # Newer versions of testthat put a package's name in braces.
  gsub("[{}]", "", reason) %in% c(
    outer(suggested, c("is not installed", "cannot be loaded"), paste),
    "Fashion-MNIST is not installed", "pandoc is not installed", "No nvcc", "Built without OpenMP",
    "BLAS reorders sums"
  )
}

outcome <- function(kind, detail = "") {
  data.frame(kind = kind, detail = detail)
}

skip_reason <- function(skip) {
  sub("[.]$", "", sub("^Reason: ", "", conditionMessage(skip)))
}

# One test's outcome, from those of its expectations that did not succeed.
test_outcome <- function(results, name) {
  skips <- Filter(function(result) inherits(result, "expectation_skip"), results)
  failures <- Filter(function(result) !inherits(result, "expectation_skip"), results)
  if (require_gpu) {
    failures <- c(failures, Filter(function(skip) !is_for_optional_part(skip_reason(skip)), skips))
  }
  if (length(failures) > 0) {
    describe <- function(failure) paste0("line ", failure$srcref[1], ": ", format(failure))
    details <- vapply(utils::head(failures, 5), describe, "")
    outcome("failed", paste(c(paste("FAILED", name), details), collapse = "\n"))
  } else if (length(skips) > 0) {
    outcome("skipped", skip_reason(skips[[1]]))
  } else {
    outcome("passed")
  }
}

format_counts <- function(outcomes) {
  counts <- table(factor(outcomes$kind, c("passed", "failed", "skipped")))
  paste(counts, names(counts), collapse = ", ")
}

# Unlike test_dir()'s value, a reporter also gets a skip or an error that is outside any test. In a
# parallel run the files' events are interleaved, and start_file() comes before each to say whose
# it is.
reporter <- R6::R6Class(inherit = testthat::Reporter, public = list(
  capabilities = list(parallel_support = TRUE, parallel_updates = TRUE),
  file = NULL,
  running = list(),
  outcomes = NULL,
  start_file = function(filename) {
    self$file <- filename
    if (is.null(self$running[[filename]])) {
      self$running[[filename]] <- list(start = Sys.time(), tests = list())
    }
  },
  add_result = function(context, test, result) {
    name <- paste0(self$file, ": ", toString(test))
    kept <- if (inherits(result, "expectation_success")) list() else list(result)
    tests <- self$running[[self$file]]$tests
    self$running[[self$file]]$tests[[name]] <- c(tests[[name]], kept)
  },
  end_file = function() {
    run <- self$running[[self$file]]
    outcomes <- do.call(rbind, unname(Map(test_outcome, run$tests, names(run$tests))))
    if (is.null(outcomes)) {
      outcomes <- outcome("failed", paste("FAILED", self$file, "has no tests"))
    }
    seconds <- difftime(Sys.time(), run$start, units = "secs")
    cat(sprintf("%-32s %s (%.1f s)\n", self$file, format_counts(outcomes), seconds))
    self$outcomes <- rbind(self$outcomes, outcomes)
    self$running[[self$file]] <- NULL
  }
))$new()

# testthat stops the whole run when a worker dies. The files that ended before are still reported.
stopped <- tryCatch(
  {
    testthat::test_dir(folder,
      reporter = reporter, package = "cudakmeans", load_package = "installed",
      stop_on_failure = FALSE
    )
    NULL
  },
  error = function(error) outcome("failed", paste("FAILED, and stopped:", conditionMessage(error)))
)
outcomes <- rbind(reporter$outcomes, stopped)

reasons <- table(outcomes$detail[outcomes$kind == "skipped"])
cat(sprintf("Skipped (%d): %s\n", reasons, names(reasons)), sep = "")
cat(sprintf("\n%s\n", outcomes$detail[outcomes$kind == "failed"]), sep = "")
cat(format_counts(outcomes), "\n", sep = "")
quit(status = any(outcomes$kind == "failed") || !any(outcomes$kind == "passed"))
