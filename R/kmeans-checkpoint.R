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
  the$latest$centres
}

# Calls `fit` with an environment in which a failed native call leaves `centres`.
handing_over <- function(names, fit) {
  latest <- the$latest <- new.env(parent = emptyenv())
  name_centres <- function() {
    if (!is.null(latest$centres)) {
      dimnames(latest$centres) <- list(seq_len(nrow(latest$centres)), names)
    }
    latest$centres
  }
  on.exit(name_centres())
  result <- tryCatch(fit(latest), cudakmeans_error = function(error) {
    error$centers <- name_centres()
    stop(error)
  })
  latest$centres <- NULL
  result
}
