# The argument `scale`: the divisors of a fit's columns, and the conversion of its centres between
# the data's units and scaled units. Native code divides the rows as it reads them.

# NULL for no scaling, TRUE for the standard deviations, or a divisor for each column of `source`.
check_scale <- function(scale, source) {
  if (is.null(scale) || isFALSE(scale)) {
    return(NULL)
  }
  if (isTRUE(scale)) TRUE else given_divisors(scale, source)
}

given_divisors <- function(scale, source) {
  check_usable(scale, "scale")
  scale <- to_base(scale)
  if (!is.numeric(scale) || length(dim(scale)) > 1L) {
    abort_value("scale", "TRUE, FALSE or a number for each column", scale)
  }
  by_name <- !is.null(names(scale)) && !is.null(source$names)
  if (!by_name && length(scale) != source$columns) {
    abort_argument(
      "`scale` must have one number for each of the ", counted(source$columns, "column"),
      " of `samples`, not ", whole(length(scale)), "."
    )
  }
  selected <- match_columns(names(scale), length(scale), "scale", source, "`samples`")
  divisors <- as_doubles(scale, "scale")[selected]
  wrong <- which(!is.finite(divisors) | divisors <= 0)[1L]
  if (!is.na(wrong)) {
    abort_argument(
      "`scale` must be positive and finite, but is ", describe(divisors[wrong]), " for ",
      name_column(source, wrong), ". To leave a column as it is, give 1."
    )
  }
  divisors
}

# As prepare_source(), for a fit with a checked `scale`. The result has any `divisors`.
prepare_fit_source <- function(source, input, scale, resources) {
  precision <- precision_before_scaling(input, scale)
  source <- prepare_source(source, input$na, input$metric, precision, resources$gpu == 0L)
  check_rows_left(source, input$metric)
  if (is.null(scale)) {
    return(source)
  }
  source$divisors <- if (isTRUE(scale)) standard_divisors(source, resources$threads) else scale
  if (omits_after_scaling(input)) {
    source$kept <- or_default(scan_usable_rows(source, input$metric, input$precision), source$kept)
    check_rows_left(source, input$metric)
  }
  source
}

# Cells are rounded only once they are divided, so until the divisors are known they count in full.
precision_before_scaling <- function(input, scale) {
  if (is.null(scale)) input$precision else "double"
}

# Whether rows may have to be left out because their scaled cells all round to 0.
omits_after_scaling <- function(input) {
  input$na == "omit" && input$metric == "cos" && input$precision != "double"
}

standard_divisors <- function(source, threads) {
  found <- .Call(C_standard_divisors, host_pass_input(source, threads))
  if (failed(found)) abort_failure(found, source) else found[[1L]]
}

# These two return `x` if the `divisors` are NULL.
divide_columns <- function(x, divisors) {
  if (is.null(divisors)) x else x / rep(as.vector(divisors), each = nrow(x))
}

multiply_columns <- function(x, divisors) {
  if (is.null(divisors)) x else x * rep(as.vector(divisors), each = nrow(x))
}

# Starting centres in scaled units. `centres` is NULL for a start that is drawn.
scaled_start <- function(centres, divisors) {
  if (is.null(centres) || is.null(divisors)) {
    return(centres)
  }
  centres <- divide_columns(centres, divisors)
  if (!all(is.finite(centres))) {
    abort_argument("The starting centres are too large once they are divided by `scale`.")
  }
  centres
}

# A native fit of rows that had these `divisors`, with its centres in the data's units. Dividing
# them again need not give the same bits, so the centres that gave the labels are kept too.
in_data_units <- function(fit, divisors) {
  if (is.null(divisors)) {
    return(fit)
  }
  model <- fit_model(fit)
  model$format <- scaled_format
  model$scaled_centers <- matrix(fit$centers, ncol = length(divisors))
  fit$centers <- fit$centroids <- multiply_columns(fit$centers, divisors)
  fit$scale <- `names<-`(divisors, dimnames(fit$centers)[[2L]])
  attr(fit, "model") <- model
  fit
}

# A fit of an earlier format may have a field `scale` that the user has added.
is_scaled <- function(fit) {
  isTRUE(fit_model(fit)$format >= scaled_format)
}

# The divisors of a checked fit, or NULL.
fit_divisors <- function(fit) {
  if (is_scaled(fit)) fit[["scale"]]
}

# The centres of a checked fit, in the units of its distances.
scaled_centres <- function(fit) {
  if (is_scaled(fit)) fit_model(fit)$scaled_centers else fit[["centers"]]
}
