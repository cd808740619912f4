# Hands over the centres of a fit that did not finish.

#' The centres of an unfinished fit
#'
#' A call of [kmeans_cuda()] that is interrupted or fails after it has chosen its start keeps its
#' latest centres. Give them as `clusters` to go on from there. An error of the package's carries
#' them too, as its field `centers`.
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
#'   kmeans_cuda(x, 500, tolerance = 0, nstart = 1000)
#' })
#' setTimeLimit()
#' dim(latest_centers())
#' @export
latest_centers <- function() {
  the$checkpoint$centres
}

# Calls `fit` with an environment in which a failed native call leaves `centres`.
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
