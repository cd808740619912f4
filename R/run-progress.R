# Says when src/r/hooks.c shows its progress bar, and words it.

#' @section Progress:
#' In an interactive session, a fit, a prediction or a search that takes more than two seconds shows
#' a progress bar, which is erased at the end. It gives the time so far and the latest pass. The
#' number of passes is not known beforehand, so its mark moves back and forth. For
#' [kmeans_by()], and with a number as `refine`, it fills as the work is done. No bar is shown in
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

# `pass` is 0 before the first, and in a call that has none. `share` is NaN unless the call knows
# how much of it is done, and `inertia` unless it is searching for better clusters.
progress_line <- function(seconds, pass, moved, share = NaN, inertia = NaN) {
  travel <- 17L
  before <- travel - abs(floor(5 * seconds) %% (2L * travel) - travel)
  mark <- if (is.na(share)) paste0(strrep(" ", before), "===") else strrep("=", floor(20 * share))
  detail <- if (!is.na(share)) {
    paste0("  ", floor(100 * share), "%", if (!is.na(inertia)) {
      paste(", sum of squares", format(inertia, digits = 7L))
    })
  } else if (pass > 0L) {
    paste0("  pass ", pass, " moved ", counted(moved, "row"))
  }
  line <- paste0(sprintf("[%-20s] %d:%02d", mark, seconds %/% 60, floor(seconds) %% 60), detail)
  substr(line, 1L, getOption("width") - 1L)
}
