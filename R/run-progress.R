# Says when src/r/hooks.c shows its progress bar, and words it.

#' @section Progress:
#' In an interactive session, a fit, a prediction or a search that takes more than two seconds shows
#' a progress bar, which is erased at the end. It gives the time so far and the latest pass. The
#' number of passes is not known beforehand, so its mark moves back and forth. No bar is shown in
#' scripts, knitted reports or forked processes, or while a fit prints its passes.
#'
#' The option `cudakmeans.progress` overrides this: `FALSE` for no bar, or the number of seconds
#' after which to show one, in a script too.
#' @name cudakmeans-package
NULL

methods::setLoadAction(function(namespace) {
  the$console_process <- Sys.getpid()
}, "progress")

# The seconds before a bar appears, or Inf.
progress_delay <- function() {
  delay <- getOption("cudakmeans.progress", TRUE)
  if (!isTRUE(delay) && !isFALSE(delay) && !(is_number(delay) && delay >= 0)) {
    abort_value("options(cudakmeans.progress)", "TRUE, FALSE or a number of seconds", delay)
  }
  if (is.logical(delay)) {
    delay <- if (delay && interactive()) 2 else Inf
  }
  watched <- !isTRUE(getOption("knitr.in.progress")) && Sys.getpid() == the$console_process
  if (watched) delay else Inf
}

# `pass` is 0 before the first, and in a call that has none.
progress_line <- function(seconds, pass, moved) {
  travel <- 17L
  before <- travel - abs(floor(5 * seconds) %% (2L * travel) - travel)
  line <- paste0(
    "[", strrep(" ", before), "===", strrep(" ", travel - before), "] ",
    sprintf("%d:%02d", seconds %/% 60, floor(seconds) %% 60),
    if (pass > 0L) paste0("  pass ", pass, " moved ", counted(moved, "row"))
  )
  substr(line, 1L, getOption("width") - 1L)
}
