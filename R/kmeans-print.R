# Prints a fit on one screen, whatever its size.

#' Print a fit
#'
#' Shows where a fit ran, how it ended, and the sizes and centres of the first clusters. The labels
#' are not printed: they are in `x$cluster`. With `scale`, the centres are in the data's units, and
#' the sum of squares and any distance in scaled units.
#'
#' A fit ends at a fixed point, at its `tolerance`, at a limit, or by returning its start. Only at a
#' fixed point are the centres exactly the means of their clusters. If a fit stopped short of one,
#' the output gives the share of the rows that the last pass moved, and says how to go on. See
#' "Finishing" in [kmeans_cuda()].
#'
#' "between / total" is the share by which the fit lowers the sum of squares of a single cluster.
#' That is `betweenss / totss`, except under the cosine metric. There a single cluster's centre has
#' unit length, so its sum of squares is more than `totss`, and the share is of that larger sum.
#'
#' @param x A result of [kmeans_cuda()].
#' @param digits The number of significant digits to show.
#' @param ... Passed on to [print()] for the centres.
#' @return `x`, invisibly.
#' @seealso [summary.kmeans_cuda()] and [plot.kmeans_cuda()].
#' @examples
#' print(kmeans_cuda(faithful, 2, seed = 1), digits = 3)
#' @export
print.kmeans_cuda <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  fit <- check_fit(x, "x", printed_fields)
  write_wrapped(heading_lines(fit))
  cat("\n", sizes_line(fit$size), "\n\n", sep = "")
  print_centres(fit$centers, digits, ...)

  cat(
    "\n", withinss_line(fit$tot.withinss, explained_share(fit), digits, is_scaled(fit)), "\n",
    if (!is.null(x$average_distance)) {
      paste0("Average distance: ", format(x$average_distance, digits = digits), "\n")
    },
    sep = ""
  )
  invisible(x)
}

heading_lines <- function(fit) {
  c(
    paste0("K-means with ", counted(length(fit$size), "cluster"), " of ", describe_rows(fit)),
    paste0(outcome_line(fit), " on the ", name_backend(fit)),
    outcome_detail(fit)
  )
}

# The share by which the fit lowers the sum of squares of a single cluster. For unit rows of total
# weight w whose mean has length m, `totss` is w (1 - m^2), but the sum about their unit centre is
# 2 w (1 - m).
explained_share <- function(fit) {
  if (fit_model(fit)$metric != "cos") {
    return(fit$betweenss / fit$totss)
  }
  mean_length <- sqrt(max(1 - fit$totss / sum(fit_masses(fit)), 0))
  1 - fit$tot.withinss * (1 + mean_length) / (2 * fit$totss)
}

withinss_line <- function(withinss, explained, digits, scaled) {
  share <- percent(explained)
  paste0(
    "Within-cluster sum of squares", if (scaled) ", in scaled units", ": ",
    format(withinss, digits = digits),
    if (nzchar(share)) paste0(" (between / total = ", share, ")")
  )
}

write_wrapped <- function(lines) {
  writeLines(strwrap(lines, getOption("width") + 1L, exdent = 2L))
}

sizes_line <- function(sizes) {
  lines <- vapply(10:1, function(most) paste("Sizes:", listed(sizes, most)), "")
  c(lines[nchar(lines) <= getOption("width")], lines[10L])[1L]
}

# The first clusters, in as many of the first columns as the console is wide enough for.
print_centres <- function(centres, digits, ...) {
  shown <- centres[seq_len(min(nrow(centres), 10L)), seq_len(min(ncol(centres), 6L)), drop = FALSE]
  colnames(shown) <- shortened(colnames(shown))
  widths <- vapply(seq_len(ncol(shown)), function(j) {
    max(nchar(c(format(shown[, j], digits = digits), colnames(shown)[j], "[,1]"), "width"))
  }, 0)
  fitting <- max(sum(2L + cumsum(widths + 1L) < getOption("width")), 1L)
  cut <- c(
    if (nrow(shown) < nrow(centres)) counted(nrow(shown), "cluster"),
    if (fitting < ncol(centres)) counted(fitting, "column")
  )
  cat("Centres", if (length(cut) > 0L) paste0(" (first ", listed(cut), ")"), ":\n", sep = "")
  print(shown[, seq_len(fitting), drop = FALSE], digits = digits, ...)
}

# Puts each name on one line of at most `most` characters. The middle is cut, since names usually
# differ at their ends.
shortened <- function(names, most = 20L) {
  if (is.null(names)) {
    return(NULL)
  }
  names <- iconv(enc2utf8(names), "UTF-8", "UTF-8", sub = "byte")
  names <- gsub("[[:cntrl:]]+", " ", replace(names, is.na(names), "NA"))
  size <- nchar(names)
  ending <- (most - 3L) %/% 2L
  cut <- paste0(substr(names, 1L, most - 3L - ending), "...", substring(names, size - ending + 1L))
  ifelse(size > most, cut, names)
}

# A rounding error below 0 is not shown as -0.0%.
percent <- function(share) {
  ifelse(is.finite(share), sub("^-(0.0%)", "\\1", sprintf("%.1f%%", 100 * share)), "")
}

describe_rows <- function(fit) {
  left_out <- length(fit[["cluster"]]) - sum(fit$size)
  if (left_out > 0) {
    left_out <- min(left_out, sum(is.na(to_base(fit[["cluster"]]))))
  }
  paste0(
    counted(sum(fit$size), "row"), " in ",
    counted(ncol(fit$centers), if (is_scaled(fit)) "scaled column" else "column"),
    if (fit_model(fit)$metric == "cos") ", by cosine",
    if (left_out > 0) paste0(" (", counted(left_out, "incomplete row"), " left out)")
  )
}

name_backend <- function(fit) {
  if (fit$backend == "cuda") "GPU" else "CPU"
}
