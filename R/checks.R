# Checks of single arguments. Each returns the value in the form that the native code takes.

is_number <- function(x) {
  is.numeric(x) && length(x) == 1L && !inherits(x, "integer64") && is.finite(x)
}

is_string <- function(x) {
  is.character(x) && length(x) == 1L && !is.na(x)
}

# A single number of any class as a plain double. Anything else is returned as it is.
plain_number <- function(x, arg) {
  if (!is.object(x)) {
    return(x)
  }
  load_class(x)
  if (is.atomic(x) && is.numeric(x) && length(x) == 1L) as_doubles(x, arg) else x
}

or_default <- function(x, default) {
  if (is.null(x)) default else x
}

check_number <- function(x, arg, least, most) {
  x <- plain_number(x, arg)
  if (!is_number(x) || x < least || x > most) {
    abort_value(arg, paste("a number from", least, "to", most), x)
  }
  as.double(x)
}

check_whole <- function(x, arg, least, most = .Machine$integer.max,
                        wanted = paste("a whole number from", whole(least), "to", whole(most))) {
  x <- plain_number(x, arg)
  if (!is_number(x) || x != trunc(x) || x < least || x > most) {
    abort_value(arg, wanted, x)
  }
  as.double(x)
}

check_flag <- function(x, arg) {
  if (!is.logical(x) || length(x) != 1L || is.na(x)) {
    abort_value(arg, "TRUE or FALSE", x)
  }
  x
}

check_choice <- function(x, arg, choices) {
  if (!is_string(x) || !x %in% choices) {
    abort_value(arg, paste("one of", listed(quoted(choices))), x)
  }
  x
}

# `others` are further metrics that the caller takes.
check_metric <- function(metric, others = character()) {
  spellings <- c(
    L2 = "L2", l2 = "L2", euclidean = "L2", cos = "cos", cosine = "cos", angular = "cos"
  )
  metric <- check_choice(metric, "metric", c(names(spellings), others))
  if (metric %in% others) metric else spellings[[metric]]
}

# kmcuda has more levels, for debugging. They print what 2 does.
check_verbosity <- function(verbosity, arg = "verbosity") {
  if (isTRUE(verbosity) || isFALSE(verbosity)) {
    return(as.double(verbosity))
  }
  min(check_whole(verbosity, arg, 0, wanted = "TRUE, FALSE or a whole number from 0"), 2)
}

check_tolerance <- function(tolerance) {
  tolerance <- plain_number(tolerance, "tolerance")
  if (is_number(tolerance) && tolerance > 1 && tolerance == trunc(tolerance)) {
    abort_value(
      "tolerance", "a number from 0 to 1", tolerance,
      " The third argument is not `iter.max`, as it is in `stats::kmeans()`: write `iter.max = ",
      whole(tolerance), "`."
    )
  }
  check_number(tolerance, "tolerance", 0, 1)
}

# Checks only the type and the length, which need no row to be read.
check_weights <- function(weights, source) {
  if (is.null(weights)) {
    return(NULL)
  }
  weights <- as_doubles(weights, "weights")
  if (length(weights) != source$rows) {
    abort_argument(
      "`weights` must have one value for each of the ", counted(source$rows, "row"),
      " of `samples`, not ", whole(length(weights)), "."
    )
  }
  weights
}

# The weights of the rows in use. Those of rows that are left out may hold anything.
weights_in_use <- function(weights, source) {
  if (is.null(weights)) {
    return(NULL)
  }
  if (!is.null(source$kept)) {
    weights <- weights[source$kept + 1L]
  }
  if (anyNA(weights) || min(weights) < 0 || max(weights) == Inf) {
    at <- which(!is.finite(weights) | weights < 0)[1L]
    row <- if (is.null(source$kept)) at else source$kept[at] + 1L
    abort_argument(
      "`weights` must be finite and not negative, but that of ", name_row(source, row), " is ",
      describe(weights[at]), ".",
      fields = list(row = row)
    )
  }
  if (max(weights) == 0) {
    abort_argument("`weights` must be positive for at least one of the rows in use.")
  }
  weights
}

check_precision <- function(precision) {
  check_choice(precision, "precision", c("double", "single", "half"))
}

# Returns 0 for NULL, which means full passes in place of mini-batches.
check_batch_size <- function(batch_size) {
  if (is.null(batch_size)) {
    return(0)
  }
  check_whole(batch_size, "batch_size", 1, wanted = "NULL or a whole number from 1")
}
