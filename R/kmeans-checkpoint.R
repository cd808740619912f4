# Keeps the latest centres of a fit that did not finish.

#' The centres of an unfinished fit
#'
#' If a call of [kmeans_cuda()] is interrupted or fails after it has chosen its starting centres,
#' the package keeps its latest centres. Pass them as `clusters` to continue from there. An error
#' raised by the package also has them, as its field `centers`.
#'
#' With `nstart` or `refine`, they are the best centres of the runs that had finished, if any had.
#' If a GPU was lost, they may be a few seconds old.
#'
#' @return A matrix with one row for each cluster, or `NULL` if the latest fit finished, or stopped
#'   before it had centres.
#' @examples
#' x <- matrix(runif(2e5), ncol = 10)
#' fit <- try(silent = TRUE, {
#'   setTimeLimit(elapsed = 0.2, transient = TRUE)
#'   kmeans_cuda(x, 500, tolerance = 0, nstart = 1000, threads = 2)
#' })
#' setTimeLimit()
#' dim(latest_centers())
#' @export
latest_centers <- function() {
  the$checkpoint$centres
}

# Calls `fit` with an environment, in which a native fit that fails or is interrupted leaves its
# `centres`. They get the column `names`, and are added to any error of the package's.
with_checkpoint <- function(names, fit) {
  checkpoint <- the$checkpoint <- new.env(parent = emptyenv())
  name_centres <- function() {
    if (!is.null(checkpoint$centres)) {
      dimnames(checkpoint$centres) <- list(seq_len(nrow(checkpoint$centres)), names)
    }
    checkpoint$centres
  }
  on.exit(name_centres())
  result <- tryCatch(fit(checkpoint), cudakmeans_error = function(error) {
    error$centers <- name_centres()
    stop(error)
  })
  checkpoint$centres <- NULL
  result
}
