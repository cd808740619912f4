# summary() of a fit: the size and spread of each cluster, and the columns that set it apart.

#' Describe the clusters of a fit
#'
#' Gives each cluster's size and spread, and the columns in which its centre lies farthest from the
#' mean of all rows. It uses only the fit, and not the data.
#'
#' Centres, means and differences are in the units of the data. A column with a wide range dominates
#' both the clustering and this summary, unless the fit was made with `scale`. Spreads, sums of
#' squares and the ranking and shares of the columns are then those of the scaled rows. Under the
#' cosine metric, all figures refer to rows and centres of unit length.
#'
#' @param object A result of [kmeans_cuda()].
#' @param columns The most columns to name for each cluster.
#' @param x A result of `summary()`.
#' @param digits The number of significant digits to show.
#' @param clusters The most clusters to print. Where there are more, those with the largest
#'   shares are shown.
#' @param ... Not used.
#' @return A list of class `"summary.kmeans_cuda"`:
#'   * `clusters`: a data frame with a row for each cluster, and the columns `cluster`, `size`,
#'     `share` (of the rows, or of the weight), `withinss` and `spread`, the root mean square
#'     distance from a row to the centre.
#'   * `apart`: a data frame with up to `columns` rows for each cluster, the largest difference
#'     first. Its columns are `cluster`, `column` (the name, or else the number), `center`,
#'     `difference` (centre minus mean) and `share`, the part of the squared distance from
#'     the centre to the mean that is due to this column.
#'   * `mean`: the mean of the centres, weighted by `share`. It equals the mean of all rows if no
#'     row changed cluster in the last pass, and is otherwise close to it.
#'   * `totss`, `tot.withinss`, `betweenss`: as in the fit.
#'   * `explained`: the share that is printed as "between / total": see [print.kmeans_cuda()].
#'   * `passes`: how many of the fit's passes were `fitting`, up to the tolerance or in refining,
#'     and how many `finishing`.
#'   * `heading`: the lines that say what was fitted, where, and how the fit ended.
#'   * `scale`: as in the fit, if it has one.
#' @examples
#' about <- summary(kmeans_cuda(USArrests, 4, scale = TRUE, nstart = 5, seed = 1))
#' about
#' subset(about$apart, cluster == 1)
#' @export
summary.kmeans_cuda <- function(object, columns = 3, ...) {
  columns <- check_whole(columns, "columns", 1)
  object <- check_fit(object, "object", c(printed_fields, "withinss"))
  shape <- fit_shape(object)
  structure(
    c(
      list(
        clusters = data.frame(
          cluster = seq_along(object$size), size = object$size, share = shape$share,
          withinss = object$withinss, spread = shape$spread
        ),
        apart = columns_apart(shape, min(columns, ncol(shape$centres))),
        mean = shape$mean
      ),
      unclass(object)[c("totss", "tot.withinss", "betweenss")],
      list(
        explained = explained_share(object), heading = heading_lines(object),
        passes = passes_by_stage(object)
      ),
      if (is_scaled(object)) list(scale = fit_divisors(object))
    ),
    class = "summary.kmeans_cuda"
  )
}

# The total weight of each cluster.
fit_masses <- function(fit) {
  masses <- fit_model(fit)$masses
  if (is.null(masses)) as.double(fit$size) else masses
}

# The clusters' centres, shares of the total weight and spreads, and the overall mean. `offsets` are
# the centres minus that mean, and `scaled_offsets` the same in the units of the fit's distances.
fit_shape <- function(fit) {
  centres <- fit$centers
  masses <- fit_masses(fit)
  share <- masses / sum(masses)
  # Measured from the first centre, so that a column in which all centres agree has differences of
  # exactly 0.
  steps <- sweep(centres, 2L, centres[1L, ])
  mean_step <- colSums(share * steps)
  offsets <- sweep(steps, 2L, mean_step)
  list(
    centres = centres,
    share = share,
    spread = ifelse(masses > 0, sqrt(fit$withinss / masses), NA_real_),
    mean = stats::setNames(centres[1L, ] + mean_step, colnames(centres)),
    offsets = offsets,
    scaled_offsets = divide_columns(offsets, fit_divisors(fit))
  )
}

columns_apart <- function(shape, most) {
  sizes <- abs(shape$scaled_offsets)
  clusters <- seq_len(nrow(sizes))
  # A column for each cluster, with the numbers of the data's columns by falling difference.
  ranked <- matrix(col(sizes)[order(row(sizes), -sizes)], ncol(sizes))
  ranked <- ranked[seq_len(most), , drop = FALSE]
  # Divided by each cluster's largest difference, so that the squares cannot overflow.
  parts <- (sizes / sizes[cbind(clusters, ranked[1L, ])])^2
  cells <- cbind(rep(clusters, each = most), as.vector(ranked))
  cells <- cells[which(sizes[cells] > 0), , drop = FALSE]
  data.frame(
    cluster = cells[, 1L],
    column = column_labels(shape$centres, cells[, 2L]),
    center = shape$centres[cells],
    difference = shape$offsets[cells],
    share = parts[cells] / unname(rowSums(parts))[cells[, 1L]]
  )
}

# The names of some columns, with the number for one that has none.
column_labels <- function(x, columns = seq_len(ncol(x))) {
  names <- if (is.null(colnames(x))) character(length(columns)) else colnames(x)[columns]
  as.character(ifelse(names %in% c("", NA), paste("column", columns), names))
}

# The numbers of the `most` largest of `values`, in rising order.
largest <- function(values, most) {
  sort(order(values, decreasing = TRUE)[seq_len(min(most, length(values)))])
}

#' @rdname summary.kmeans_cuda
#' @export
print.summary.kmeans_cuda <- function(x, digits = max(3L, getOption("digits") - 4L), clusters = 12,
                                      ...) {
  again <- "Call `summary()` again"
  require_fields(x, "x", c("clusters", "apart", "tot.withinss", "heading"), again)
  require_fields(x$clusters, "x$clusters", c("cluster", "size", "share", "spread"), again)
  shown <- x$clusters[largest(x$clusters$share, check_whole(clusters, "clusters", 1, Inf)), ]
  figures <- list(
    Cluster = shown$cluster, Size = shown$size, Share = percent(shown$share),
    Spread = format(shown$spread, digits = digits)
  )
  columns <- Map(function(name, values) {
    format(c(name, values), justify = "right")
  }, names(figures), figures)
  left <- do.call(paste, c(unname(columns), sep = "  "))
  width <- getOption("width") - nchar(left[1L]) - 2L
  apart <- vapply(shown$cluster, function(cluster) {
    apart_line(x$apart[x$apart$cluster == cluster, ], digits, width)
  }, "")

  # A summary from version 0.1.0 lacks this field.
  explained <- if (is.null(x$explained)) x$betweenss / x$totss else x$explained
  scaled <- !is.null(x[["scale"]])

  write_wrapped(x$heading)
  if (isTRUE(x$passes[["finishing"]] > 0L)) {
    write_wrapped(paste0("Finishing took ", whole(x$passes[["finishing"]]), " of the passes."))
  }
  writeLines(c(
    "",
    trimws(paste(left, c("Differs from the mean by", apart), sep = "  "), "right"),
    if (nrow(shown) < nrow(x$clusters)) {
      paste0("(the largest ", nrow(shown), " of ", nrow(x$clusters), " clusters)")
    },
    "",
    "Spread is the root mean square distance from a row to its centre.",
    if (scaled) "It is in scaled units, and the differences are in those of the data.",
    withinss_line(x$tot.withinss, explained, if (!is.null(digits)) digits + 1L, scaled)
  ))
  invisible(x)
}

# Lists a cluster's columns that fit in `width` and have a share of at least 0.5%. The first is
# always listed.
apart_line <- function(apart, digits, width) {
  differences <- vapply(apart$difference, format, "", digits = digits)
  items <- sprintf(
    "%s %s%s", shortened(apart$column), ifelse(apart$difference > 0, "+", ""), differences
  )
  ends <- cumsum(nchar(items, "width") + 2L) - 2L
  paste(items[(ends <= width & apart$share >= 0.005) | seq_along(items) == 1L], collapse = ", ")
}
