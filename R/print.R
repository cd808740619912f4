# Prints a fit on one screen, whatever its size.

#' Print a fit
#'
#' Shows where a fit ran, whether it converged, and the sizes and centres of the first clusters.
#' The labels are not printed: they are in `x$cluster`.
#'
#' @param x A result of [kmeans_cuda()].
#' @param digits The number of significant digits to show.
#' @param ... Passed on to [print()] for the centres.
#' @return `x`, invisibly.
#' @examples
#' print(kmeans_cuda(faithful, 2, seed = 1), digits = 3)
#' @export
print.kmeans_cuda <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  k <- nrow(x$centers)
  columns <- ncol(x$centers)
  cat(
    "K-means with ", counted(k, "cluster"), " of ", describe_rows(x), "\n",
    if (x$ifault == 0L) "Converged" else "Did not converge: stopped by `iter.max`", " after ",
    counted(x$iter, "pass", "passes"), " on the ", name_backend(x),
    "\n\nSizes: ", listed(x$size, most = 10L), "\n\n",
    sep = ""
  )

  shown <- x$centers[seq_len(min(k, 10L)), seq_len(min(columns, 6L)), drop = FALSE]
  cut <- c(
    if (nrow(shown) < k) paste(nrow(shown), "clusters"),
    if (ncol(shown) < columns) paste(ncol(shown), "columns")
  )
  cat("Centres", if (length(cut) > 0L) paste0(" (first ", listed(cut), ")"), ":\n", sep = "")
  print(to_base(shown), digits = digits, ...)

  share <- round(100 * (x$betweenss / x$totss), 1L)
  cat(
    "\nWithin-cluster sum of squares: ", format(x$tot.withinss, digits = digits),
    if (is.finite(share)) paste0(" (between / total = ", format(share, nsmall = 1L), "%)"),
    "\n",
    if (!is.null(x$average_distance)) {
      paste0("Average distance: ", format(x$average_distance, digits = digits), "\n")
    },
    sep = ""
  )
  invisible(x)
}

describe_rows <- function(fit) {
  left_out <- length(fit$cluster) - sum(fit$size)
  paste0(
    counted(sum(fit$size), "row"), " in ", counted(ncol(fit$centers), "column"),
    if (identical(attr(fit, "model")$metric, "cos")) ", by cosine",
    if (left_out > 0) paste0(" (", counted(left_out, "incomplete row"), " left out)")
  )
}

name_backend <- function(fit) {
  if (fit$backend == "cuda") "GPU" else "CPU"
}
