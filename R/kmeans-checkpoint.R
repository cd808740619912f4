# Keeps the latest centres of a fit that did not finish.

#' The centres of an unfinished fit
#'
#' If a call of [kmeans_cuda()] is interrupted or fails after it has chosen its starting centres,
#' the package keeps its latest centres. Pass them as `clusters` to continue from there. An error
#' raised by the package also has them, as its field `centers`.
#'
#' With `nstart` or `refine`, they are the best centres of the runs that had finished, if any had.
#' If a GPU was lost, they may be a few seconds old. With `scale` they are in the data's units, so
#' give the same `scale` to continue.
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
  centres <- the$checkpoint$centres
  if (!is.null(centres)) {
    centres <- multiply_columns(centres, the$checkpoint$divisors)
    dimnames(centres) <- list(seq_len(nrow(centres)), the$checkpoint$names)
  }
  centres
}

# An environment, in which a native fit that fails or is interrupted leaves its `centres`. They have
# the column `names`, and are in scaled units if there are `divisors`.
new_checkpoint <- function(names, divisors = NULL) {
  checkpoint <- the$checkpoint <- new.env(FALSE, emptyenv())
  checkpoint$names <- names
  checkpoint$divisors <- divisors
  checkpoint
}

# Returns `fit`, which fills the `checkpoint` if it fails. Its centres are then added to any error
# of the package's.
with_checkpoint <- function(checkpoint, fit) {
  result <- tryCatch(fit, cudakmeans_error = function(error) {
    the$checkpoint <- checkpoint
    error$centers <- latest_centers()
    stop(error)
  })
  checkpoint$centres <- NULL
  result
}
