# kmeans_path(): fits for several numbers of clusters, with their table and their elbow plot.

#' k-means for several numbers of clusters
#'
#' Fits each number of clusters in turn, on data that is checked, prepared and uploaded once. Each
#' fit is the one that [kmeans_cuda()] gives for that number with the same arguments and seed.
#'
#' The elbow plot shows the within-cluster sum of squares against the number of clusters. A fit in
#' a poor local optimum puts a false bend in it, which `refine = TRUE` or `nstart` helps to avoid.
#'
#' @inheritParams kmeans_cuda
#' @param clusters The numbers of clusters: distinct whole numbers from 1 to the number of distinct
#'   rows.
#' @param ... For `kmeans_path()`, other arguments of [kmeans_cuda()], by their full names. `init`
#'   cannot give centres. For `plot()`, graphical parameters. For `print()`, passed on to
#'   [print.data.frame()].
#' @param x A result of `kmeans_path()`.
#' @param digits The number of significant digits to show.
#' @param row.names `NULL`, or names for the rows.
#' @param optional Not used.
#' @param type,xlab,ylab,ylim,pch As in [plot.default()]. By default the vertical axis starts at 0.
#' @return A list of class `"kmeans_path"`, with `clusters` and with `fits`, the results of
#'   [kmeans_cuda()] in that order and named by their numbers of clusters.
#'
#'   `as.data.frame()` gives one row for each fit, with the columns `k`, `tot.withinss`,
#'   `betweenss`, `totss`, `iter` and `ifault`. `print()` and `plot()` return `x`, invisibly.
#' @examples
#' path <- kmeans_path(iris[1:4], 1:8, refine = TRUE, seed = 1)
#' path
#' plot(path)
#' table(path$fits[["3"]]$cluster, iris$Species)
#' @export
kmeans_path <- function(samples, clusters = 1:10, ...) {
  if (missing(samples)) {
    abort_argument("`samples` is missing. A call needs the data.")
  }
  dots <- list(...)
  if (sum(nzchar(names(dots))) < length(dots)) {
    abort_argument("Arguments after the second, `clusters`, must be named.")
  }
  args <- as.list(formals(kmeans_cuda))
  args[c("samples", "clusters", "backend", "...")] <- list(samples, clusters, NULL, NULL)
  own <- names(dots) %in% names(args) & !duplicated(names(dots))
  args[names(dots)[own]] <- dots[own]
  if (!all(own)) {
    again <- intersect(names(dots)[!own], names(args))
    if (length(again) > 0L) {
      abort_argument("`", again[1L], "` is given twice. Keep one of them.")
    }
    aliased <- resolve_aliases(dots[!own], c("samples", "clusters", names(dots)[own]))
    args[names(aliased)] <- aliased
  }
  if (!is.null(args$out)) {
    abort_argument("`out` holds one fit, and a path has several. Use `kmeans_cuda()`.")
  }
  fits <- fit_kmeans(args, check_path_start)
  clusters <- vapply(fits, function(fit) nrow(fit$centers), 0L)
  structure(
    list(clusters = clusters, fits = stats::setNames(fits, clusters)),
    class = "kmeans_path"
  )
}

check_path_start <- function(clusters, init, source) {
  wanted <- "whole numbers from 1 to the number of distinct rows"
  if (!is.numeric(clusters) || length(clusters) == 0L || length(dim(clusters)) > 1L) {
    abort_value("clusters", wanted, clusters)
  }
  k <- vapply(seq_along(clusters), function(i) {
    check_whole(clusters[i], "clusters", 1, Inf, wanted)
  }, 0)
  if (anyDuplicated(k) > 0L) {
    abort_argument("`clusters` has ", whole(k[anyDuplicated(k)]), " twice. Keep one of them.")
  }
  if (is_centres(init)) {
    abort_argument("`init` cannot give centres for a path. Name a method, or use `kmeans_cuda()`.")
  }
  c(list(k = k), check_init(init))
}

#' @rdname kmeans_path
#' @export
as.data.frame.kmeans_path <- function(x,
                                      row.names = NULL, # nolint: object_name_linter.
                                      optional = FALSE, ...) {
  fields <- c("tot.withinss", "betweenss", "totss", "iter", "ifault")
  columns <- lapply(stats::setNames(nm = fields), function(field) {
    unlist(lapply(x$fits, `[[`, field), use.names = FALSE)
  })
  data.frame(k = x$clusters, columns, row.names = row.names)
}

#' @rdname kmeans_path
#' @export
print.kmeans_path <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  first <- x$fits[[1L]]
  cat(counted(length(x$fits), "k-means fit"), " of ", describe_rows(first), ", on the ",
    name_backend(first), "\n\n",
    sep = ""
  )
  table <- as.data.frame(x)
  shown <- table[c("k", "tot.withinss")]
  share <- round(100 * (table$betweenss / table$totss), 1L)
  shown$`between / total` <- ifelse(is.finite(share), paste0(format(share, nsmall = 1L), "%"), "")
  shown$passes <- table$iter
  print(shown, digits = digits, row.names = FALSE, ...)
  if (any(table$ifault != 0L)) {
    cat("\nStopped by `iter.max`: k = ", listed(table$k[table$ifault != 0L]), "\n", sep = "")
  }
  invisible(x)
}

#' @rdname kmeans_path
#' @export
plot.kmeans_path <- function(x, type = "b", xlab = "Number of clusters",
                             ylab = "Within-cluster sum of squares", ylim = NULL, pch = 19, ...) {
  table <- as.data.frame(x)[order(x$clusters), ]
  if (is.null(ylim)) {
    ylim <- range(0, table$tot.withinss, finite = TRUE)
  }
  # The usual ticks may fall between whole numbers.
  draw <- function(..., xaxt = "s", axes = TRUE) {
    plot(table$k, table$tot.withinss, ..., xaxt = "n", axes = axes)
    ticks <- if (nrow(table) <= 20L) table$k else unique(round(graphics::axTicks(1L)))
    if (axes) graphics::axis(1L, at = ticks, xaxt = xaxt)
  }
  draw(type = type, xlab = xlab, ylab = ylab, ylim = ylim, pch = pch, ...)
  invisible(x)
}
