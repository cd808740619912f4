# For tests of streamed tables and of the files that the package writes.

temporary_files <- function() {
  list.files(tempdir(), "^cudakmeans-", recursive = TRUE)
}

# Returns `code`, and expects that it wrote `count` temporary files and left none.
expect_spills <- function(code, count = 1) {
  seen <- 0
  namespace <- asNamespace("cudakmeans")
  suppressMessages(trace("temporary_npy", as.call(list(function() seen <<- seen + 1)),
    where = namespace, print = FALSE
  ))
  withr::defer(suppressMessages(untrace("temporary_npy", where = namespace)))
  value <- code
  testthat::expect_identical(seen, count)
  testthat::expect_identical(temporary_files(), character())
  value
}

# The output of `code` in a process whose writes fail once a file has `blocks` of 512 bytes, as they
# do on a full disk.
run_with_file_limit <- function(code, blocks) {
  testthat::skip_on_os("windows")
  script <- withr::local_tempfile(fileext = ".R")
  writeLines(c("library(cudakmeans)", deparse(code)), script)
  withr::local_envvar(R_LIBS = paste(.libPaths(), collapse = .Platform$path.sep), R_TESTS = "")
  rscript <- shQuote(file.path(R.home("bin"), "Rscript"))
  command <- paste("trap '' XFSZ; ulimit -f", blocks, ";", rscript, "--vanilla", shQuote(script))
  system2("sh", c("-c", shQuote(command)), stdout = TRUE, stderr = TRUE)
}
