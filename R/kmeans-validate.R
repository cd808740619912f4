# Checks a fit or a path before a method uses it. Both are plain lists, which users may have edited.

# Returns `fit` as the methods read it: `centers` is a matrix of doubles, with rows of unit length
# under cosine, and `cluster` holds the clusters' numbers. For a scaled fit, see check_scaled_fit().
#
# `fields` are those that the caller reads besides `centers` and `size`. Others may be missing, as
# the labels are once they have been removed to save memory. Name "cluster" only if the caller looks
# up centres by the labels, and otherwise use fit_labels(). `arg` names the fit in errors.
#
# To label new rows the centres are enough, so with `predicting` there may be more of them than were
# fitted, or nothing else. Removing one is still an error, since it renumbers those after it.
check_fit <- function(fit, arg, fields = character(), predicting = FALSE) {
  if (!is.list(fit)) {
    abort_value(arg, "a result of `kmeans_cuda()`", fit)
  }
  attr(fit, "model") <- check_model(fit_model(fit), arg)
  if (!predicting || any(c("size", "cluster", "withinss") %in% names(fit))) {
    fields <- c("size", fields[fields != "size"])
  }
  require_fields(fit, arg, c("centers", fields), "Fit again")
  centres <- check_centres(fit, arg)
  for (field in fields[fields %in% names(fit_figures)]) {
    fit[[field]] <- check_figure(fit[[field]], paste0(arg, "$", field), fit_figures[[field]])
  }
  for (field in fields[fields %in% c("size", "withinss")]) {
    check_one_each(fit[[field]], field, nrow(centres), arg, allows_fewer = predicting)
  }
  if ("backend" %in% fields) {
    check_choice(fit[["backend"]], paste0(arg, "$backend"), c("cpu", "cuda"))
  }
  if (any(c("cluster", "withinss") %in% fields)) {
    check_cluster_order(fit, arg, reads_labels = "cluster" %in% fields)
  }
  if ("cluster" %in% fields) {
    fit[["cluster"]] <- check_labels(fit, arg)
  }
  if ("withinss" %in% fields) {
    attr(fit, "model")$masses <- check_masses(fit, centres, arg)
  }
  if (is_scaled(fit)) {
    return(check_scaled_fit(fit, centres, arg))
  }
  fit[["centers"]] <- metric_centres(fit, centres, arg)
  fit
}

# Returns `fit` with its checked `centres`, which are in the data's units, and with a `scale` and
# `scaled_centers` that agree with them. Under cosine it is the latter that have unit length.
check_scaled_fit <- function(fit, centres, arg) {
  divisors <- fit[["scale"]] <- check_divisors(fit, centres, arg)
  stored <- fit_model(fit)$scaled_centers
  scaled <- rescaled_centres(centres, divisors, stored)
  if (!all(is.finite(scaled))) {
    abort_argument("`", arg, "$centers` is too large once it is divided by `", arg, "$scale`.")
  }
  measured <- metric_centres(replace(fit, "centroids", list(stored)), scaled, arg)
  changed <- measured != scaled
  fit[["centers"]] <- replace(centres, changed, multiply_columns(measured, divisors)[changed])
  attr(fit, "model")$scaled_centers <- measured
  fit
}

# The fit's `scale`, in the order of the columns of its `centres`, which may have been reordered.
check_divisors <- function(fit, centres, arg) {
  require_fields(fit, arg, "scale", "Fit again")
  divisors <- fit[["scale"]]
  valid <- is.numeric(divisors) && length(divisors) == ncol(centres)
  if (!valid || !all(is.finite(divisors) & divisors > 0)) {
    abort_value(paste0(arg, "$scale"), "a positive number for each column", divisors)
  }
  order <- order_by_name(colnames(centres), names(divisors), ncol(centres))
  stats::setNames(as.double(divisors)[order], colnames(centres))
}

# `centres / divisors`, but with the bits of the `stored` centre wherever a cell still equals that
# times its divisor. A centre that has moved to another row is found by a weighted sum of its cells.
rescaled_centres <- function(centres, divisors, stored) {
  scaled <- divide_columns(centres, divisors)
  if (!is.matrix(stored) || ncol(stored) != ncol(centres)) {
    return(scaled)
  }
  returned <- multiply_columns(stored, divisors)
  sums <- function(x) rowSums(multiply_columns(divide_columns(x, divisors), scattered(ncol(x))))
  origin <- pmin.int(seq_len(nrow(centres)), nrow(stored))
  edited <- which(rowSums(centres != returned[origin, , drop = FALSE]) > 0)
  if (length(edited) > 0L) {
    found <- match(sums(centres[edited, , drop = FALSE]), sums(returned))
    origin[edited] <- ifelse(is.na(found), origin[edited], found)
  }
  same <- which(centres == returned[origin, , drop = FALSE])
  replace(scaled, same, stored[origin, , drop = FALSE][same])
}

metric_centres <- function(fit, centres, arg) {
  if (fit_model(fit)$metric == "cos") unit_centres(fit, centres, arg) else centres
}

fit_model <- function(fit) {
  attr(fit, "model", exact = TRUE)
}

# The labels as they are, for a method that only passes them on. The user may have recoded them.
fit_labels <- function(fit, arg) {
  require_fields(check_fit(fit, arg), arg, "cluster", "Fit again")
  fit[["cluster"]]
}

# The fields that print() reads besides `centers` and `size`.
printed_fields <- c("totss", "tot.withinss", "betweenss", "iter", "ifault", "backend")

# What each field of numbers must hold. `single` fields have one number, and the others one for each
# cluster. Sums of squares may have overflowed, and `betweenss` may be negative.
fit_figures <- list(
  size = list(single = FALSE, least = 0, whole = TRUE),
  withinss = list(single = FALSE, least = 0, whole = FALSE),
  totss = list(single = TRUE, least = -Inf, whole = FALSE),
  tot.withinss = list(single = TRUE, least = 0, whole = FALSE),
  betweenss = list(single = TRUE, least = -Inf, whole = FALSE),
  iter = list(single = TRUE, least = 0, whole = TRUE),
  ifault = list(single = TRUE, least = 0, whole = TRUE)
)

check_figure <- function(x, arg, rule) {
  valid <- is.numeric(x) && (!rule$single || length(x) == 1L) && !anyNA(x) &&
    all(x >= rule$least & (!rule$whole | is.finite(x) & x == trunc(x)))
  if (!valid) {
    abort_value(arg, paste0(
      if (rule$single) "a ", if (rule$whole) "whole ", "number", if (!rule$single) "s",
      if (rule$least == 0) " from 0"
    ), x)
  }
  as.vector(x)
}

check_one_each <- function(values, field, k, arg, allows_fewer) {
  if (length(values) > k || length(values) < k && !allows_fewer) {
    abort_argument(
      "`", arg, "$centers` has ", counted(k, "row"), ", but `", arg, "$", field, "` has ",
      counted(length(values), "value"), ". To make a fit from other centres, give them to ",
      "`kmeans_cuda()` as `clusters`, with `tolerance = 1`."
    )
  }
}

require_fields <- function(x, arg, fields, advice) {
  for (field in fields) {
    if (is.null(x[[field]])) {
      abort_argument("`", arg, "` has lost its field `", field, "`. ", advice, ", or put it back.")
    }
  }
}

check_model <- function(model, arg) {
  format <- if (is.list(model)) model$format
  if (is_number(format) && format > model_format) {
    abort(
      "unsupported",
      "`", arg, "` is a fit of format ", format, ", and this version of cudakmeans reads formats ",
      "up to ", model_format, ". Update the package."
    )
  }
  if (!is_number(format) || is.null(model$metric)) {
    abort_argument(
      "`", arg, "` has lost its \"model\" attribute, which holds the metric. Fit again."
    )
  }
  model$metric <- check_metric(model$metric)
  model
}

is_finite_matrix <- function(x) {
  is.matrix(x) && is.numeric(x) && length(x) > 0L && all(is.finite(x))
}

# `centroids` and `assignments` start as copies of `centers` and `cluster`. An edit usually leaves
# them as they were, so they show what has changed. No method requires them.
check_centres <- function(fit, arg) {
  centres <- fit[["centers"]]
  centres <- if (is.data.frame(centres)) as.matrix(centres) else to_base(centres)
  if (!is_finite_matrix(centres)) {
    abort_argument("`", arg, "$centers` must be a matrix of finite numbers.")
  }
  if (nrow(centres) > the$limits$clusters) {
    abort_argument(
      "`", arg, "` has ", whole(nrow(centres)), " centres, and the limit is ",
      whole(the$limits$clusters), "."
    )
  }
  columns <- ncol(fit[["centroids"]])
  if (!is.null(columns) && !identical(columns, ncol(centres))) {
    abort_argument(
      "`", arg, "$centers` has ", counted(ncol(centres), "column"), ", but the fit had ", columns,
      ", as `", arg, "$centroids` does. To use other columns, fit again."
    )
  }
  storage.mode(centres) <- "double"
  centres
}

# The row of `centroids` that each centre equals. NULL unless the centres are those rows in another
# order.
reordered_from <- function(fit) {
  pair <- list(fit[["centers"]], fit[["centroids"]])
  comparable <- all(vapply(pair, function(x) is.matrix(x) && is.numeric(x), NA))
  if (!comparable || identical(pair[[1L]], pair[[2L]]) || nrow(pair[[1L]]) != nrow(pair[[2L]])) {
    return(NULL)
  }
  sorted <- lapply(pair, function(x) do.call(order, unname(split(x, col(x)))))
  origin <- sorted[[2L]][order(sorted[[1L]])]
  if (is.unsorted(origin) && isTRUE(all(pair[[1L]] == pair[[2L]][origin, ]))) origin
}

# Refuses reordered centres if `size` still has the old order, or if the caller `reads_labels` that
# do.
check_cluster_order <- function(fit, arg, reads_labels) {
  labels <- fit[["cluster"]]
  if (is.null(labels) || is.null(reordered_from(fit)) || !identical(labels, fit[["assignments"]])) {
    return(invisible())
  }
  if (reads_labels || identical(as.double(table(to_base(labels))), as.double(fit[["size"]]))) {
    abort_argument(
      "The rows of `", arg, "$centers` have been reordered, but `", arg, "$cluster` has its old ",
      "numbers. Renumber `cluster`, and reorder `size` and `withinss`, to match."
    )
  }
}

# Labels may have been turned into a factor, or into the row names of the centres.
check_labels <- function(fit, arg) {
  labels <- to_base(fit[["cluster"]])
  readings <- list(
    if (is.numeric(labels) || is.factor(labels)) unclass(labels),
    if (is.character(labels) || is.factor(labels)) {
      replace(match(labels, rownames(fit[["centers"]]), 0L), is.na(labels), NA)
    }
  )
  k <- length(fit[["size"]])
  readings <- Filter(function(numbers) are_row_numbers(numbers, k), readings)
  if (length(readings) == 0L) {
    abort_argument(
      "`", arg, "$cluster` must hold numbers from 1 to ", k, ", or row names of `", arg,
      "$centers`."
    )
  }
  for (numbers in readings) {
    counts <- tabulate(numbers, k)
    if (all(counts == fit[["size"]])) {
      return(numbers)
    }
  }
  if (only_rows_moved(counts, fit[["size"]], length(numbers))) {
    return(numbers)
  }
  at <- which(counts != fit[["size"]])[1L]
  abort_argument(
    "`", arg, "$cluster` has ", counted(counts[at], "row"), " in cluster ", at, ", but `", arg,
    "$size` says ", whole(fit[["size"]][at]), ". Edit both in the same way, or fit again."
  )
}

# Whether the `counts` of so many `labels` can differ from `sizes` just because some rows were given
# another cluster or NA. Otherwise rows were added or removed, or clusters merged or renumbered.
only_rows_moved <- function(counts, sizes, labels) {
  sum(counts) <= sum(sizes) && labels >= sum(sizes) && all(counts > 0 | sizes == 0) &&
    any(sort(counts) != sort(sizes))
}

# Whether all values but NA are whole numbers from 1 to `most`. Integers are not copied.
are_row_numbers <- function(x, most) {
  is.numeric(x) && min(x, 1, na.rm = TRUE) >= 1 && max(x, 1, na.rm = TRUE) <= most &&
    (is.integer(x) || all(x == trunc(x), na.rm = TRUE))
}

# Orders the clusters by what they are and not by their numbers, so that a cluster can be found
# again after it has been renumbered.
cluster_ranking <- function(sizes, withinss, centres) {
  order(sizes, withinss, centres[, 1L])
}

# The clusters' weights in the fit's present order, or NULL if it has none. They are kept in the
# attribute, where a user who renumbers the clusters does not see them.
check_masses <- function(fit, centres, arg) {
  model <- fit_model(fit)
  if (is.null(model$masses)) {
    return(NULL)
  }
  if (length(model$masses) != nrow(centres)) {
    abort_argument(
      "`", arg, "$centers` has ", counted(nrow(centres), "row"), ", but the fit has the weights ",
      "of ", counted(length(model$masses), "cluster"), ". Fit again from these centres."
    )
  }
  origin <- if (is.null(model$ranking)) {
    reordered_from(fit)
  } else {
    model$ranking[order(cluster_ranking(fit[["size"]], fit[["withinss"]], centres))]
  }
  if (is.null(origin)) model$masses else model$masses[origin]
}

# Under cosine only a centre's direction counts, but core measures from the centres as they are. A
# centre that has unit length to within its rounding errors is not changed, since dividing it again
# would change its last bits.
unit_centres <- function(fit, centres, arg) {
  stored <- fit[["centers"]]
  type <- if (is_gpu_array(stored)) stored@type else "double"
  rounding <- (ncol(centres) + 128) * 2^-52
  slack <- rounding + switch(type, half = 2^-9, single = 2^-22, 0)
  rescaled <- which(abs(rowSums(centres^2) - 1) > slack)
  if (length(rescaled) == 0L) {
    return(centres)
  }
  unit <- metric_rows(centres[rescaled, , drop = FALSE], "cos")
  if (anyNA(unit)) {
    abort_argument(
      "Row ", rescaled[is.na(unit[, 1L])][1L], " of `", arg, "$centers` has only zeros, so it has ",
      "no direction under the cosine metric."
    )
  }
  # A centre whose direction has not changed gets its own bits back, so that ties fall as before.
  original <- fit[["centroids"]]
  if (is.matrix(original) && is.double(original) && nrow(original) == nrow(centres)) {
    original <- original[rescaled, , drop = FALSE]
    same <- which(rowSums((unit - original)^2) <= rounding^2)
    unit[same, ] <- original[same, ]
  }
  centres[rescaled, ] <- unit
  centres
}

# Returns `path` with its fits as check_fit() returns them.
check_path <- function(path, arg, fields) {
  require_fields(path, arg, c("clusters", "fits"), "Compute the path again")
  fits <- path[["fits"]]
  if (!is.list(fits) || is.object(fits) || length(fits) == 0L) {
    abort_value(paste0(arg, "$fits"), "a list of one or more fits", fits)
  }
  for (field in intersect(c("clusters", "silhouette"), names(path))) {
    values <- path[[field]]
    if (!is.numeric(values) && !all(is.na(values))) {
      abort_value(paste0(arg, "$", field), "numbers", values)
    }
    if (length(values) != length(fits)) {
      abort_argument(
        "`", arg, "$fits` has ", counted(length(fits), "fit"), ", but `", arg, "$", field, "` has ",
        counted(length(values), "value"), ". Select the same elements of both."
      )
    }
  }
  path[["fits"]] <- lapply(seq_along(fits), function(i) {
    name <- paste0(arg, "$fits[[", i, "]]")
    fit <- check_fit(fits[[i]], name, fields)
    if (!isTRUE(path[["clusters"]][i] == nrow(fit$centers))) {
      abort_argument(
        "`", name, "` has ", counted(nrow(fit$centers), "cluster"), ", but `", arg, "$clusters[", i,
        "]` is ", describe(path[["clusters"]][[i]]), ". Put both in the same order."
      )
    }
    fit
  })
  path
}
