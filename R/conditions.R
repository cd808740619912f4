# Classed conditions, and the pieces that their messages are made of. Messages are pasted together,
# so that no text of the user's is ever read as a format.

abort <- function(kind, ..., fields = list()) {
  stop(structure(
    c(list(message = paste0(...), call = NULL), fields),
    class = c(paste0("cudakmeans_error_", kind), "cudakmeans_error", "error", "condition")
  ))
}

warn <- function(kind, ..., fields = list()) {
  warning(structure(
    c(list(message = paste0(...), call = NULL), fields),
    class = c(paste0("cudakmeans_warning_", kind), "cudakmeans_warning", "warning", "condition")
  ))
}

abort_argument <- function(...) {
  abort("argument", ...)
}

abort_value <- function(arg, wanted, value, ...) {
  abort_argument("`", arg, "` must be ", wanted, ", not ", describe(value), ".", ...)
}

# Raises an error if anything was passed in the `...` of `fun`. `last` names the argument before the
# dots, and `topic` the help page.
check_no_dots <- function(dots, last, fun, topic = fun) {
  if (length(dots) == 0L) {
    return(invisible())
  }
  name <- names(dots)[1L]
  if (is.null(name) || !nzchar(name)) {
    abort_argument("Arguments after `", last, "` must be named.")
  }
  takes_na <- "na" %in% names(formals(get0(topic, mode = "function", ifnotfound = identity)))
  abort_argument(
    "`", name, "` is not an argument of `", fun, "()`: see `?", topic, "`.",
    if (takes_na) na_argument_advice(name)
  )
}

# For a `name` that other functions give to the argument `na`, and otherwise NULL.
na_argument_advice <- function(name) {
  if (grepl("^na[._]", name, useBytes = TRUE)) {
    " To leave out incomplete rows, write `na = \"omit\"`."
  }
}

# Whether an entry point returned a failure: see src/r/conditions.h.
failed <- function(result) {
  inherits(result, "native_failure")
}

# Raises a failure that an entry point returned. A data error is worded with the row and column
# names in `source`.
abort_failure <- function(failure, source = NULL) {
  switch(failure$data_error,
    not_finite = abort_not_finite(source, failure$row, failure$column),
    overflow = abort_overflow(source, failure$row, failure$column),
    zero_row = abort_argument(
      "`", source$arg, "` has only zeros in ", name_row(source, failure$row),
      ", so that row has no direction under the cosine metric. Remove it", omit_advice(source),
      if (source$arg != "newdata") " `metric = \"L2\"` takes such rows.",
      fields = list(row = failure$row)
    ),
    zero_centre = abort_argument(
      "Centre ", failure$row, " has only zeros, so it has no direction under the cosine metric."
    ),
    abort(failure$kind, failure$message,
      fields = Filter(function(value) value > 0, failure[c("gpu", "bytes")])
    )
  )
}

abort_overflow <- function(source, row, column) {
  if (is.null(source$divisors)) {
    abort_cell(source, row, column,
      advice = "Scale the data down, or use a wider `precision`.",
      what = "a value too large for this `precision`"
    )
  }
  abort_cell(source, row, column,
    advice = paste0(
      "That column's `scale` is ", format(source$divisors[[column]]), ". Give a larger one, or ",
      "use a wider `precision` if there is one."
    ),
    what = "a value that overflows once it is scaled,"
  )
}

abort_cell <- function(source, row, column, advice, what = "NA, NaN or Inf") {
  abort_argument(
    "`", source$arg, "` has ", what, " in ", name_row(source, row), ", ",
    name_column(source, column), ". ", advice,
    fields = list(row = row, column = given_column(source, column))
  )
}

# The position that a column of a source has in the caller's object.
given_column <- function(source, column) {
  if (is.null(source$selected)) column else source$selected[column]
}

name_column <- function(source, column) {
  name_position("column", given_column(source, column), source$names[column])
}

name_row <- function(source, row) {
  text <- name_position("row", row, source$row_names[row])
  if (length(source$origins) <= 1L) {
    return(text)
  }
  before <- cumsum(c(0, vapply(source$origins, `[[`, 0, "rows")))
  part <- findInterval(row - 1, before)
  paste0(text, " (row ", whole(row - before[part]), " of `", source$origins[[part]]$arg, "`)")
}

# As in: column 5 ("Species").
name_position <- function(what, position, name) {
  named <- length(name) == 1L && !name %in% c(NA, "", position)
  paste0(what, " ", whole(position), if (named) paste0(" (", quoted(name), ")"))
}

# A value as the user would recognise it in a message.
describe <- function(x) {
  if (is.null(x)) {
    "NULL"
  } else if (is.object(x) || !is.vector(x)) {
    paste0("an object of class ", quoted(class(x)[1L]))
  } else if (is.list(x)) {
    paste0("a list of length ", length(x))
  } else if (length(x) != 1L) {
    paste0("a vector of length ", whole(length(x)))
  } else if (is.character(x)) {
    quoted(x)
  } else {
    format(x, digits = 15L, scientific = 10L)
  }
}

quoted <- function(x) {
  encodeString(x, quote = "\"")
}

whole <- function(x) {
  sprintf("%.16g", as.double(x))
}

counted <- function(n, noun, plural = paste0(noun, "s")) {
  paste(whole(n), if (n == 1) noun else plural)
}

listed <- function(items, most = 8L) {
  if (length(items) > most) {
    items <- c(items[seq_len(most)], paste("and", length(items) - most, "more"))
  }
  paste(items, collapse = ", ")
}
