# kmeans_path(): fits for several numbers of clusters, with their table and their plots.

#' k-means for several numbers of clusters
#'
#' Fits each number of clusters, on data that is checked, prepared and uploaded once. Each
#' fit is the one that [kmeans_cuda()] gives for that number with the same arguments and seed.
#'
#' The elbow plot shows the within-cluster sum of squares against the number of clusters. A bend in
#' the curve suggests a number to choose. A fit that stopped in a poor local optimum can make a
#' false bend, which `refine = TRUE` or a larger `nstart` helps to avoid.
#'
#' The silhouette plot shows the mean silhouette width. That runs from -1 to 1, and is high if rows
#' lie much nearer to their own cluster than to any other. It is computed on a sample of rows, which
#' is spread evenly over the data and is the same in every call. It is `NA` for one cluster. It is
#' also `NA` if the sample has fewer than five rows for each cluster, unless the sample is all of
#' the data. A message says so if that leaves no width at all. The plot circles the highest width.
#' [silhouette_cuda()] gives the widths of all rows.
#'
#' With `scale`, all fits have the same divisors, and the silhouettes are those of the scaled rows.
#'
#' With `weights`, rows are sampled in proportion to them. A row then counts as several copies of
#' itself, where the smallest positive weight is one copy. A row of weight 0 does not count.
#'
#' @inheritParams kmeans_cuda
#' @param clusters The numbers of clusters: distinct whole numbers from 1 to the number of distinct
#'   rows. The default ends at that number if it is less than 10.
#' @param ... For `kmeans_path()`, other arguments of [kmeans_cuda()], by their full names. `init`
#'   cannot give centres. For `plot()`, graphical parameters. For `print()`, passed on to
#'   [print.data.frame()].
#' @param silhouette The most rows in the silhouette's sample, up to 10,000, or 0 to skip the
#'   silhouette. Time grows with its square. For data with many columns, the sample is cut
#'   to about 2 million values.
#' @param x A result of `kmeans_path()`.
#' @param digits The number of significant digits to show.
#' @param row.names `NULL`, or names for the rows.
#' @param optional Not used.
#' @param type,xlab,ylab,ylim,pch As in [plot.default()]. By default the vertical axis starts at 0.
#'   If both plots are drawn, `ylab` and `ylim` apply to the first.
#' @param which The plots to draw: `"elbow"`, `"silhouette"` or both, side by side. Draw one alone
#'   to add to it afterwards.
#' @return A list of class `"kmeans_path"`:
#'   * `clusters`: the numbers of clusters.
#'   * `fits`: the results of [kmeans_cuda()], in that order and named by those numbers.
#'   * `silhouette`: the mean silhouette width of each fit.
#'
#'   `as.data.frame()` gives one row for each fit, with the columns `k`, `tot.withinss`,
#'   `betweenss`, `totss`, `iter`, `ifault` and `silhouette`. `print()` and `plot()` return `x`,
#'   invisibly. [print.kmeans_cuda()] explains the printed share "between / total".
#' @references
#' Rousseeuw, P. J. (1987). Silhouettes: a graphical aid to the interpretation and validation of
#' cluster analysis. *Journal of Computational and Applied Mathematics*, 20, 53-65.
#' @examples
#' path <- kmeans_path(iris[1:4], 1:8, refine = TRUE, seed = 1)
#' path
#' plot(path)
#' table(path$fits[["3"]]$cluster, iris$Species)
#' @export
kmeans_path <- function(samples, clusters = 1:10, ..., silhouette = 1000) {
  silhouette <- check_whole(silhouette, "silhouette", 0, 10000)
  args <- passed_fit_args(
    list(samples = if (!missing(samples)) samples, clusters = clusters),
    c("samples", "clusters")[!c(missing(samples), missing(clusters))], list(...),
    "the second, `clusters`,"
  )
  given <- attr(args, "given")
  if (!"samples" %in% given) {
    abort_argument("`samples` is missing. A call needs the data.")
  }
  if (!is.null(args$out)) {
    abort_argument("`out` holds one fit, and a path has several. Use `kmeans_cuda()`.")
  }
  args["samples"] <- list(with_tables_loaded(args$samples, "samples"))
  by_default <- !"clusters" %in% given
  start_of <- function(clusters, init, source) {
    check_path_start(if (by_default) clusters[clusters <= source$rows] else clusters, init, source)
  }
  fits <- fit_kmeans(args, start_of, function(k, input) limit_path(k, by_default, input, args))
  clusters <- vapply(fits, function(fit) nrow(fit$centers), 0L)
  structure(
    list(
      clusters = clusters,
      fits = stats::setNames(fits, clusters),
      silhouette = sampled_silhouettes(fits, args$samples, args$weights, silhouette, args$threads)
    ),
    class = "kmeans_path"
  )
}

check_path_start <- function(clusters, init, source) {
  if (holds_numbers(clusters)) {
    clusters <- own_values(clusters, "`clusters`")
  }
  wanted <- "whole numbers from 1 to the number of distinct rows"
  if (!is.numeric(clusters) || length(clusters) == 0L || length(dim(clusters)) > 1L) {
    abort_value("clusters", wanted, clusters)
  }
  # More numbers than rows cannot all be valid, so the rest of a long range is not looked at. Its
  # last number is kept for the error message.
  looked_at <- seq_len(min(length(clusters), source$rows + 1))
  k <- as_doubles(clusters[union(looked_at, length(clusters))], "clusters")
  wrong <- which(!is.finite(k) | k < 1 | k != trunc(k))
  if (length(wrong) > 0L) {
    abort_value("clusters", wanted, k[wrong[1L]])
  }
  if (anyDuplicated(k) > 0L) {
    abort_argument("`clusters` has ", whole(k[anyDuplicated(k)]), " twice. Keep one of them.")
  }
  if (is_centres(init)) {
    abort_argument("`init` cannot give centres for a path. Name a method, or use `kmeans_cuda()`.")
  }
  c(list(k = k), check_init(init))
}

# The numbers of clusters to fit. If there are too few distinct rows for the largest, the default
# range is cut short. Any other is reduced to its largest number, which is then refused before any
# fit has run.
limit_path <- function(k, by_default, input, args) {
  rows <- if (is.null(input$weights)) rows_in_use(input$source) else sum(input$weights > 0)
  if (by_default) {
    k <- within_size_limits(k, check_size(args$size), rows)
  }
  if (!by_default && (length(k) == 1L || max(k) > rows)) {
    return(max(k))
  }
  most <- possible_clusters(min(max(k), rows), input$source, args)
  if (by_default || most == max(k)) k[k <= most] else max(k)
}

# `wanted`, or the number of distinct rows if that is less. Which rows are distinct depends on the
# metric, the scale, the precision and the weights, so core is asked to choose a start. It is asked
# about a sample first, which usually has enough distinct rows.
possible_clusters <- function(wanted, source, args) {
  start_from <- function(samples, weights, ...) {
    tryCatch(
      kmeans_cuda(samples, wanted,
        tolerance = 1, init = list("k-means++", 1), metric = args$metric, seed = 0,
        weights = weights, na = args$na, precision = args$precision, threads = args$threads,
        scale = source$divisors, ...
      ),
      cudakmeans_error_argument = identity
    )
  }
  positions <- sample_positions(source, 4 * wanted + 100)
  if (length(positions) >= wanted) {
    weights <- if (!is.null(args$weights)) as_doubles(args$weights, "weights")[positions]
    if (!inherits(start_from(source_rows(source, positions), weights, backend = "cpu"), "error")) {
      return(wanted)
    }
  }
  outcome <- start_from(args$samples, args$weights,
    backend = args$backend, device = args$device, workers = args$workers
  )
  if (!inherits(outcome, "error")) {
    return(wanted)
  }
  if (is.null(outcome$distinct)) stop(outcome) else outcome$distinct
}

#' @rdname kmeans_path
#' @export
as.data.frame.kmeans_path <- function(x,
                                      row.names = NULL, # nolint: object_name_linter.
                                      optional = FALSE, ...) {
  path_table(check_path(x, "x", path_fields), row.names)
}

# The fields of the fits that a path's table shows.
path_fields <- c("tot.withinss", "betweenss", "totss", "iter", "ifault")

path_table <- function(path, names = NULL) {
  columns <- lapply(stats::setNames(nm = path_fields), function(field) {
    unlist(lapply(path$fits, `[[`, field), use.names = FALSE)
  })
  silhouette <- if (is.null(path[["silhouette"]])) NA_real_ else path$silhouette
  data.frame(k = path$clusters, columns, silhouette = silhouette, row.names = names)
}

#' @rdname kmeans_path
#' @export
print.kmeans_path <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  path <- check_path(x, "x", path_fields)
  first <- check_fit(x$fits[[1L]], "x$fits[[1]]", printed_fields)
  write_wrapped(paste0(
    counted(length(x$fits), "k-means fit"), " of ", describe_rows(first), ", on the ",
    name_backend(first)
  ))
  cat("\n")
  table <- path_table(path)
  shown <- table[c("k", "tot.withinss")]
  shown$`between / total` <- percent(vapply(path$fits, explained_share, 0))
  if (!all(is.na(table$silhouette))) {
    shown$silhouette <- ifelse(is.na(table$silhouette), "", sprintf("%.3f", table$silhouette))
  }
  shown$passes <- table$iter
  rows <- unique(round(seq(1, nrow(table), length.out = 15L)))
  print(shown[rows, ], digits = digits, row.names = FALSE, ...)
  if (length(rows) < nrow(table)) {
    cat("(", length(rows), " of ", nrow(table), " fits: `as.data.frame()` has all)\n", sep = "")
  }
  if (any(table$ifault != 0L)) {
    cat("\nStopped by `iter.max`: k = ", listed(table$k[table$ifault != 0L]), "\n", sep = "")
  }
  invisible(x)
}

#' @rdname kmeans_path
#' @export
plot.kmeans_path <- function(x, type = "b", xlab = "Number of clusters", ylab = NULL, ylim = NULL,
                             pch = 19, ..., which = c("elbow", "silhouette")) {
  table <- as.data.frame(x)
  table <- table[order(table$k), ]
  panels <- list(
    elbow = list(values = table$tot.withinss, ylab = "Within-cluster sum of squares"),
    silhouette = list(
      values = table$silhouette, ylab = "Mean silhouette width", best = which.max(table$silhouette)
    )
  )
  measured <- !all(is.na(table$silhouette))
  panels <- panels[if (missing(which) && !measured) "elbow" else check_panels(which, measured)]
  panels[[1L]]$ylim <- ylim
  if (!is.null(ylab)) {
    panels[[1L]]$ylab <- ylab
  }
  if (length(panels) == 2L && all(graphics::par("mfrow") == 1L)) {
    old <- graphics::par(c("mfrow", "cex", "mex"))
    on.exit(graphics::par(old))
    graphics::par(mfrow = c(1L, 2L))
  }
  parameters <- list(...)
  of_line <- names(parameters) %in% c("col", "bg", "cex", "lty", "lwd")
  for (panel in panels) {
    start_plot(table$k, c(0, panel$values), parameters[!of_line],
      xlab = xlab, ylab = panel$ylab, ylim = panel$ylim, ticks = list(x = whole_ticks(table$k))
    )
    do.call(graphics::lines, c(
      list(table$k, panel$values, type = type, pch = pch), parameters[of_line]
    ))
    graphics::points(table$k[panel$best], panel$values[panel$best], cex = 2.5)
  }
  invisible(x)
}

check_panels <- function(which, measured) {
  if (!is.character(which) || length(which) == 0L) {
    abort_value("which", "\"elbow\", \"silhouette\" or both", which)
  }
  which <- vapply(unique(which), check_choice, "", "which", c("elbow", "silhouette"))
  if ("silhouette" %in% which && !measured) {
    abort_argument("This path has no silhouette widths: see `silhouette` in `?kmeans_path`.")
  }
  which
}
