# silhouette_cuda(): how well each row fits its cluster.

#' The silhouette of every row
#'
#' Compares each row's mean distance `a` to the other rows of its cluster with its mean distance `b`
#' to the rows of the nearest other cluster. Its *silhouette width* is `(b - a) / max(a, b)`, from
#' -1 to 1. A row that is alone in its cluster has the width 0.
#'
#' The result is that of [cluster::silhouette()], but no matrix of distances is stored: memory grows
#' only with the number of rows. Time grows with its square, and the zeros of sparse rows save none.
#' The result is the same on every back end, with any number of threads or workers. A fit's weights
#' are not used.
#'
#' @inheritParams kmeans_cuda
#' @param samples The rows, in any form that [kmeans_cuda()] takes. With a fit as `labels`, columns
#'   are matched as in [predict.kmeans_cuda()], and divided by the fit's `scale` if it has one.
#' @param labels The cluster of each row: whole numbers, a factor or strings. Or a result of
#'   [kmeans_cuda()] or [stats::kmeans()] for these rows. Rows whose label is `NA` are left out.
#' @param ... Must be empty.
#' @param metric `"L2"` or `"cos"`, as in [kmeans_cuda()]. Under cosine, distances are angles.
#'   `NULL` stands for the metric of the fit, or else for `"L2"`.
#' @param na `"error"` stops at the first `NA`, `NaN` or `Inf` in a row that has a label. `"omit"`
#'   leaves such rows out.
#' @return A matrix of class `"silhouette"`, with the columns `cluster`, `neighbor` and `sil_width`.
#'   It has a row for each row that was not left out. A factor or strings are numbered by their
#'   levels. The cluster package has its `plot()` and `summary()`, and
#'   `factoextra::fviz_silhouette()` takes it too.
#' @seealso [kmeans_path()] for the mean width at several numbers of clusters.
#' @references
#' Rousseeuw, P. J. (1987). Silhouettes: a graphical aid to the interpretation and validation of
#' cluster analysis. *Journal of Computational and Applied Mathematics*, 20, 53-65.
#' @examples
#' fit <- kmeans_cuda(iris[1:4], 3, seed = 1)
#' widths <- silhouette_cuda(iris, fit)
#' tapply(widths[, "sil_width"], widths[, "cluster"], mean)
#' @export
silhouette_cuda <- function(samples, labels, ..., metric = NULL, na = "error", backend = "auto",
                            device = 0, threads = NULL, workers = NULL) {
  check_no_dots(list(...), "labels", "silhouette_cuda")
  if (missing(samples) || missing(labels)) {
    abort_argument("A call needs both `samples` and `labels`.")
  }
  fit <- if (inherits(labels, "kmeans_cuda")) check_fit(labels, "labels", "cluster")
  metric <- check_metric(or_default(metric, or_default(fit_model(fit)$metric, "L2")))
  source <- if (is.null(fit)) check_samples(samples) else source_for_fit(samples, "samples", fit)
  labels <- check_row_labels(or_default(fit, labels), source)
  backend <- if (!missing(backend)) backend
  resources <- silhouette_resources(source, backend, device, threads, workers)

  source <- prepare_source(source, na, metric, "double", on_cpu = resources$gpu == 0L)
  source$divisors <- fit_divisors(fit)
  kept <- kept_rows(source)
  kept <- kept[!is.na(labels[kept + 1L])]
  source$kept <- if (length(kept) < source$rows) kept
  labels <- labels[kept + 1L]
  if (length(unique(labels)) < 2L) {
    abort_argument("Silhouettes need at least two clusters among the rows in use.")
  }
  found <- find_silhouettes(source, labels, metric, resources)
  # Loading the package registers its methods for this class.
  requireNamespace("cluster", quietly = TRUE)
  structure(
    cbind(cluster = labels, neighbor = found$neighbour, sil_width = found$width),
    dimnames = list(source$row_names[kept + 1L], c("cluster", "neighbor", "sil_width")),
    Ordered = FALSE, call = quote(silhouette_cuda()), class = "silhouette"
  )
}

# A whole number or NA for each row of the source.
check_row_labels <- function(labels, source) {
  labels <- to_base(if (inherits(labels, "kmeans")) labels$cluster else labels)
  if (is.factor(labels) || is.character(labels) || is.logical(labels)) {
    labels <- as.integer(as.factor(labels))
  }
  if (!holds_numbers(labels)) {
    abort_value("labels", "a vector of labels or a fit", labels)
  }
  labels <- as_doubles(labels, "labels")
  if (length(labels) != source$rows) {
    abort_argument(
      "`labels` must have one value for each of the ", counted(source$rows, "row"),
      " of `samples`, not ", whole(length(labels)), "."
    )
  }
  wrong <- which(labels != trunc(labels) | is.infinite(labels))
  if (length(wrong) > 0L) {
    abort_value("labels", "whole numbers", labels[wrong[1L]])
  }
  labels
}

# Every pair gets its reference distance, which takes the CPU about as long as three pairs in a
# pass.
silhouette_resources <- function(source, backend, device, threads, workers = NULL) {
  resources <- choose_resources(
    backend, device, threads, source$rows, source$columns, source$rows,
    passes = 3, source = source, workers = workers, filtered = FALSE
  )
  admit_job(resources, function(resources) require_memory_for_centres(1, source, resources))
}

# The `neighbour` and the `width` of each row in use, which have these `labels`. With `weights`, a
# row counts as several copies of itself, and `own` is the part of its weight that is not a copy.
find_silhouettes <- function(source, labels, metric, resources, weights = NULL, own = 1) {
  clusters <- sort(unique(labels))
  options <- list(labels = match(labels, clusters), k = length(clusters))
  input <- list(source = source, weights = weights, metric = metric, precision = "double")
  found <- run_native(input, resources, function(input, resources) {
    .Call(C_silhouettes, input, options, resources)
  })
  if (failed(found)) {
    abort_failure(found, source)
  }
  masses <- if (is.null(weights)) tabulate(options$labels) else rowsum(weights, options$labels)
  within <- found$within / (masses[options$labels] - own)
  width <- (found$between - within) / pmax.int(within, found$between)
  list(neighbour = clusters[found$neighbour], width = replace(width, is.na(width), 0))
}
