# Methods for the generics with which stats extracts the parts of a model.

#' Extract the parts of a fit
#'
#' Methods for R's usual extractors. They treat a fit as a model in which each row is its centre
#' plus an error.
#'
#' A fit contains neither the data nor the weights of its rows. So `residuals()` needs `data`, and
#' `weights()` of a weighted fit is an error. For a result of [kmeans_path()], use these functions
#' on one of its `fits`.
#'
#' @section Edited fits:
#' A fit is a list that you can edit. Every method checks the fields that it reads, and gives an
#' error that names any that is missing or does not agree with the others.
#'
#' * You may rename the rows and columns of `centers`, and add fields.
#' * You may recode `cluster` in any way, and still print, summarise and predict. `fitted()` and
#'   `residuals()` look up each row's centre, so for them the labels must be the centres' numbers or
#'   row names, or a factor of those. Single rows may be given another cluster, or `NA`.
#' * To renumber the clusters, change `cluster`, `centers`, `size` and `withinss` together.
#' * You may change the values in `centers`. [predict()] then uses them, and under the cosine metric
#'   only their directions. The labels and the sums of squares are not computed again.
#' * To save memory, you may remove `cluster` and `assignments`. Only the methods that return or use
#'   the labels need them. To label new rows, a fit may be reduced to `centers` and any `scale`,
#'   if it keeps its attributes.
#' * To add or remove a centre, fit again: `kmeans_cuda(x, centres, tolerance = 1)` keeps the given
#'   centres, and computes the other fields for them.
#'
#' @param object A result of [kmeans_cuda()].
#' @param method `"centers"` for each row's centre, or `"classes"` for its label.
#' @param data The rows that were fitted, in the same order, in any form that
#'   [predict.kmeans_cuda()] takes.
#' @param ... Not used.
#' @return
#' * `fitted()`: a matrix with each row's centre, or the labels.
#' * `residuals()`: a matrix of each row minus its centre. Under the cosine metric both have unit
#'   length. For a row that was left out, this and `fitted()` have `NA`.
#' * `coef()`: the centres. Like the two above, they are in the data's units, whatever `scale` was.
#' * `deviance()`: `tot.withinss`, which is in scaled units.
#' * `nobs()`: the number of rows that were not left out, whatever their weights.
#' * `df.residual()`: the number of rows minus the number of clusters, times the number of columns.
#'   Under the cosine metric one column does not count.
#' * `sigma()`: the square root of `deviance()` over `df.residual()`.
#' * `weights()`: `NULL`, for a fit without weights.
#' * `na.action()`: the positions of the rows that were left out, as [na.exclude()] records them, or
#'   `NULL` if there are none.
#' * `case.names()`, `variable.names()`: the names of the rows and of the columns, or `NULL`.
#' @examples
#' fit <- kmeans_cuda(faithful, 2, seed = 1)
#' coef(fit)
#' head(residuals(fit, faithful))
#' all.equal(sum(residuals(fit, faithful)^2), deviance(fit))
#' @importFrom stats case.names coef deviance df.residual fitted na.action nobs residuals sigma
#' @importFrom stats variable.names weights
#' @export
fitted.kmeans_cuda <- function(object, method = c("centers", "classes"), ...) {
  if (match.arg(method) == "classes") {
    return(fit_labels(object, "object"))
  }
  labels <- check_fit(object, "object", "cluster")$cluster
  if (is.factor(object$cluster)) {
    return(object$centers[labels, , drop = FALSE])
  }
  NextMethod()
}

#' @rdname fitted.kmeans_cuda
#' @export
residuals.kmeans_cuda <- function(object, data, ...) {
  fit <- check_fit(object, "object", "cluster")
  if (missing(data)) {
    abort_argument(
      "`data` is needed for residuals: a fit does not keep its rows. Write `residuals(fit, data)`."
    )
  }
  source <- source_for_fit(data, "data", fit)
  if (source$rows != length(fit$cluster)) {
    abort_argument(
      "`data` has ", counted(source$rows, "row"), ", but the fit has ", whole(length(fit$cluster)),
      ". For other rows, use `predict()` with `type = \"distance\"`."
    )
  }
  require_host_memory(
    16 * source$rows * source$columns, "The residuals need",
    "For their lengths alone, use `predict()` with `type = \"distance\"`"
  )
  warn_of_scaling(fit, source)
  rows <- source_rows(source)
  if (fit_model(fit)$metric == "cos") {
    rows <- multiply_columns(measured_rows(rows, fit), fit_divisors(fit))
  }
  rows <- rows - fit$centers[fit$cluster, , drop = FALSE]
  dimnames(rows) <- list(source$row_names, colnames(fit$centers))
  rows
}

#' @rdname fitted.kmeans_cuda
#' @export
coef.kmeans_cuda <- function(object, ...) {
  check_fit(object, "object")$centers
}

#' @rdname fitted.kmeans_cuda
#' @export
deviance.kmeans_cuda <- function(object, ...) {
  check_fit(object, "object", "tot.withinss")$tot.withinss
}

#' @rdname fitted.kmeans_cuda
#' @export
nobs.kmeans_cuda <- function(object, ...) {
  sum(check_fit(object, "object")$size)
}

#' @rdname fitted.kmeans_cuda
#' @export
df.residual.kmeans_cuda <- function(object, ...) {
  fit <- check_fit(object, "object")
  columns <- ncol(fit$centers) - (fit_model(fit)$metric == "cos")
  as.double(sum(fit$size) - sum(fit$size > 0)) * columns
}

#' @rdname fitted.kmeans_cuda
#' @export
sigma.kmeans_cuda <- function(object, ...) {
  sqrt(deviance(object) / df.residual(object))
}

#' @rdname fitted.kmeans_cuda
#' @export
weights.kmeans_cuda <- function(object, ...) {
  if (!is.null(fit_model(check_fit(object, "object"))$masses)) {
    abort_argument(
      "A fit does not keep the weights of its rows. `summary()` gives each cluster's share of them."
    )
  }
  NULL
}

#' @rdname fitted.kmeans_cuda
#' @export
na.action.kmeans_cuda <- function(object, ...) {
  left_out <- which(is.na(check_fit(object, "object", "cluster")$cluster))
  if (length(left_out) > 0L) structure(left_out, class = "exclude")
}

#' @rdname fitted.kmeans_cuda
#' @export
case.names.kmeans_cuda <- function(object, ...) {
  names(fit_labels(object, "object"))
}

#' @rdname fitted.kmeans_cuda
#' @export
variable.names.kmeans_cuda <- function(object, ...) {
  colnames(coef(object))
}

# The default methods would return NULL for a path.
abort_whole_path <- function(object, ...) {
  abort_argument(
    "`object` is a path, which has a fit for each number of clusters. Choose one, such as ",
    "`object$fits[[1]]`."
  )
}

#' @export
fitted.kmeans_path <- abort_whole_path

#' @export
residuals.kmeans_path <- abort_whole_path

#' @export
coef.kmeans_path <- abort_whole_path

#' @export
deviance.kmeans_path <- abort_whole_path

#' @export
df.residual.kmeans_path <- abort_whole_path

#' @export
sigma.kmeans_path <- abort_whole_path

#' @export
weights.kmeans_path <- abort_whole_path

#' @export
na.action.kmeans_path <- abort_whole_path

#' @export
case.names.kmeans_path <- abort_whole_path

#' @export
variable.names.kmeans_path <- abort_whole_path

#' @export
predict.kmeans_path <- abort_whole_path
