# Labels new rows by the centres of a fit.

#' Label new rows by their nearest centre
#'
#' Finds each row's nearest centre under the metric of the fit. The answer is exact and the same on
#' every back end, as for [kmeans_cuda()].
#'
#' @section Scaled data:
#' `newdata` must be in the units of the `samples` that were fitted. A fit that was made with the
#' argument `scale` divides new rows as it did those, and its distances are in scaled units.
#'
#' If you scaled the rows yourself before fitting, scale `newdata` in the same way. A warning of
#' class `cudakmeans_warning_scaling` says when it seems to be in other units. The check reads a
#' small sample of the rows, and never changes the result.
#'
#' * If the fitted rows are a matrix straight from [scale()], the fit remembers their means and
#'   standard deviations. It warns of rows that are unusual as they are, and ordinary once scaled.
#' * If the fitted columns were standardised in another way, it warns only if there are ten or more
#'   rows and nearly all lie far from the fitted ones.
#' * It also warns of rows that were scaled although the fitted rows were not.
#'
#' A few rows, or units that differ little, may not be enough to tell.
#'
#' @param object A result of [kmeans_cuda()].
#' @param newdata Rows in any form that `samples` takes in [kmeans_cuda()]. If they and the fit both
#'   have column names, columns are matched by name: extra columns are ignored, and a missing or
#'   ambiguous one is an error. Otherwise they are matched by position. If the fit has several
#'   columns, a vector counts as one row. Without `newdata`, the fit's own labels are returned.
#' @param type `"cluster"` for the number of the nearest centre, `"distance"` for the distance to
#'   it, or `"all"` for the distances to all centres. A distance is Euclidean and not squared, or
#'   under the cosine metric the angle in radians.
#' @param ... Must be empty.
#' @param na `"error"` stops at the first `NA`, `NaN` or `Inf` and names its row and column.
#'   `"omit"` returns `NA` for such rows. Under the cosine metric, the same goes for a row of zeros.
#'   In `terra::predict()`, write `na.rm = TRUE` instead. For a raster the default is `"omit"`.
#' @inheritParams kmeans_cuda
#' @return An integer vector of labels or a double vector of distances, with one value for each row
#'   of `newdata` and named by its row names. For `"all"`, a matrix with those rows and a column for
#'   each centre. The zeros of sparse rows save no time there.
#'   For a terra `SpatRaster`, a raster of those values.
#' @examples
#' odd <- seq(1, 150, by = 2)
#' fit <- kmeans_cuda(iris[odd, 1:4], 3, seed = 1)
#' table(predict(fit, iris[-odd, ]), iris$Species[-odd])
#' summary(predict(fit, iris[-odd, ], type = "distance"))
#' predict(fit, iris[c(2, 52, 102), ], type = "all")
#' @importFrom stats predict
#' @export
predict.kmeans_cuda <- function(object, newdata, type = c("cluster", "distance"), ..., na = "error",
                                backend = "auto", device = 0, threads = NULL, workers = NULL) {
  check_no_dots(list(...), "type", "predict", "predict.kmeans_cuda")
  type <- check_type(type)
  if (missing(newdata)) {
    if (type != "cluster") {
      abort_argument("`newdata` is needed for distances: a fit does not keep its rows.")
    }
    return(fit_labels(object, "object"))
  }
  fit <- check_fit(object, "object", predicting = TRUE)
  source <- source_for_fit(newdata, "newdata", fit)
  if (missing(na) && is_raster(newdata)) {
    na <- "omit"
  }
  values <- label_rows(
    fit, source, type, na, if (!missing(backend)) backend, device, threads, workers
  )
  warn_of_scaling(fit, source)
  if (is_raster(newdata)) values_as_raster(values, newdata, type) else values
}

# A source for `x` with the columns of a checked fit.
source_for_fit <- function(x, arg, fit) {
  known <- list(names = colnames(fit$centers), columns = ncol(fit$centers))
  matched_source(x, arg, known, "the fit")
}

label_rows <- function(fit, source, type = "cluster", na = "error", backend = "cpu", device = 0,
                       threads = NULL, workers = NULL) {
  centres <- scaled_centres(fit)
  metric <- fit_model(fit)$metric
  resources <- choose_resources(
    backend, device, threads, source$rows, ncol(centres), nrow(centres),
    source = source, workers = workers
  )
  resources <- admit_job(resources, function(resources) {
    require_memory_for_centres(nrow(centres), source, resources)
  })
  if (type == "all") {
    require_host_memory(
      8 * source$rows * nrow(centres) * (1 + identical(na, "omit")),
      paste("The distances from", counted(source$rows, "row"), "to all centres need"),
      "Use fewer rows at a time"
    )
  }
  source <- prepare_source(source, na, metric, "double", on_cpu = resources$gpu == 0L)
  source$divisors <- fit_divisors(fit)
  if (rows_in_use(source) == 0) {
    none <- switch(type, cluster = integer(), distance = double(), matrix(0, 0L, nrow(centres)))
    return(values_by_row(none, source, centres))
  }
  options <- list(centres = centres, k = nrow(centres), type = type)
  input <- list(source = source, metric = metric, precision = "double")
  result <- run_native(input, resources, function(input, resources) {
    .Call(C_predict, input, options, resources)
  })
  if (failed(result)) {
    abort_failure(result, source)
  }
  values_by_row(result$values, source, centres)
}

# As by_row(), and also for a matrix with a column for each of the `centres`.
values_by_row <- function(values, source, centres) {
  if (!is.matrix(values)) {
    return(by_row(values, source))
  }
  if (!is.null(source$kept)) {
    values <- values[by_row(seq_along(source$kept), source), , drop = FALSE]
  }
  dimnames(values) <- list(source$row_names, or_default(rownames(centres), seq_len(nrow(centres))))
  values
}

check_type <- function(type) {
  types <- c("cluster", "distance")
  if (identical(type, types)) types[1L] else check_choice(type, "type", c(types, "all"))
}
