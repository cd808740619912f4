# Runs code in another R process that has the installed package attached.

# Returns the file that receives the process's output. A `piped` process runs without being waited
# for, as with `wait = FALSE`, but unlike a background job it does not ignore SIGINT.
start_r <- function(code, wait = TRUE, piped = FALSE, env = parent.frame()) {
  script <- withr::local_tempfile(fileext = ".R", .local_envir = env)
  log <- withr::local_tempfile(.local_envir = env)
  file.create(log)
  writeLines(c("library(cudakmeans)", "options(cudakmeans.threads = 2)", deparse(code)), script)
  withr::local_envvar(R_LIBS = paste(.libPaths(), collapse = .Platform$path.sep), R_TESTS = "")
  rscript <- file.path(R.home("bin"), "Rscript")
  if (piped) {
    command <- paste(shQuote(rscript), "--vanilla", shQuote(script), ">", shQuote(log), "2>&1")
    connection <- pipe(command, "r")
    withr::defer(close(connection), envir = env)
    return(log)
  }
  system2(rscript, c("--vanilla", shQuote(script)),
    stdout = log, stderr = log, wait = wait, timeout = if (wait) 300 else 0
  )
  log
}

# The first line of `log` that matches, as soon as there is one.
await_line <- function(log, pattern) {
  for (attempt in 1:1200) {
    lines <- readLines(log, warn = FALSE)
    if (any(grepl(pattern, lines))) {
      return(grep(pattern, lines, value = TRUE)[1])
    }
    Sys.sleep(0.05)
  }
  stop("No line matches ", pattern, " in:\n", paste(utils::tail(lines), collapse = "\n"))
}
