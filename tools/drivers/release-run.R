# Rscript release-run.R BUILD BACKEND FOLDER CASES: runs the cases in the file CASES with the
# cudakmeans that R finds first, and saves their outcomes as FOLDER/BUILD.rds. BUILD is "release" or
# "today". The cases keep their own files in FOLDER too.
library(cudakmeans)

arguments <- commandArgs(TRUE)
is_release <- arguments[1] == "release"
backend <- arguments[2]
folder <- arguments[3]
options(cudakmeans.backend = backend)
invisible(gpu_active()) # an error if the back end is not usable

# A value as plain R data, which a process without the package can compare.
as_plain <- function(value) {
  if (inherits(value, "gpu_array")) {
    return(list(class = c(class(value)), layout = gpu_layout(value), cells = as.array(value)))
  }
  if (inherits(value, "condition")) {
    # The wording of a message may change. Its classes and other fields may not.
    value[c("message", "call")] <- NULL
  }
  if (is.list(value)) {
    value <- `attributes<-`(lapply(unclass(value), as_plain), attributes(value))
  }
  value
}

outcomes <- list()

# Runs one case and adds its outcome to `outcomes`. `.(name)` in `code` stands for the value of a
# loop's variable, as in bquote(), so that a report shows the call that was made. `error` is the
# kind of the package's error that the call must raise, or NULL if it must succeed.
case <- function(topic, code, error = NULL) {
  code <- do.call(bquote, list(substitute(code), parent.frame(), splice = TRUE))
  warnings <- list()
  keep_warning <- function(condition) {
    # The release let an array overflow in silence. The values must still be the same.
    if (!inherits(condition, "cudakmeans_warning_overflow")) {
      warnings[[length(warnings) + 1L]] <<- as_plain(condition)
    }
    invokeRestart("muffleWarning")
  }
  set.seed(1)
  value <- tryCatch(
    withCallingHandlers(as_plain(eval(code, list(), globalenv())), warning = keep_warning),
    error = identity
  )
  raised <- inherits(value, "error")
  problem <- if (raised && !inherits(value, sprintf("cudakmeans_error_%s", error))) {
    paste("unexpected error:", conditionMessage(value))
  } else if (!raised && !is.null(error)) {
    "no error, though one is expected"
  }
  outcomes[[length(outcomes) + 1L]] <<- list(
    topic = topic,
    call = gsub(" +", " ", deparse1(code)),
    problem = problem,
    # A number drawn after the call shows how far the call moved R's generator.
    result = list(value = as_plain(value), warnings = warnings, next_random = stats::runif(1))
  )
}

source(arguments[4])
saveRDS(outcomes, file.path(folder, paste0(arguments[1], ".rds")), compress = FALSE)
