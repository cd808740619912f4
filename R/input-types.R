# Which objects and columns hold numbers, and what to tell the user about those that do not.

# is.numeric() is FALSE for factors, dates, times and durations, and TRUE for integer64.
holds_numbers <- function(x) {
  is.atomic(x) && (is.numeric(x) || is.logical(x))
}

check_array <- function(x, arg) {
  if (inherits(x, "dist")) {
    abort_argument(
      "`", arg, "` is a `dist` object: it holds distances, not a matrix of rows. Pass the data ",
      "that they came from, or coordinates from `cmdscale()`."
    )
  }
  if (is.null(x) || !is.atomic(x)) {
    abort_value(
      arg, "a numeric matrix or vector, a data frame or a list of matrices", x,
      if (length(dim(x)) == 2L && !is.list(x)) " Convert it with `as.matrix()`."
    )
  }
  if (length(dim(x)) > 2L) {
    abort_argument(
      "`", arg, "` has ", length(dim(x)), " dimensions. Make it a matrix with one row for each ",
      "observation."
    )
  }
  if (!holds_numbers(x)) {
    advice <- if (is_string(x)) " If it is a path, use `matrix_file()`."
    abort_argument("`", arg, "` ", why_not_numbers(x), advice)
  }
}

check_column <- function(part, i) {
  block <- part$blocks[[i]]
  problem <- if (!holds_numbers(block)) {
    why_not_numbers(block)
  } else if (length(dim(block)) > 2L || NROW(block) != part$rows) {
    "does not have one value, or one row of a matrix, for each row."
  }
  if (!is.null(problem)) {
    abort_argument(
      "In `", part$arg, "`, ", name_position("column", i, names(part$blocks)[i]), " ", problem
    )
  }
}

why_not_numbers <- function(x) {
  if (is.factor(x)) {
    paste("is a factor.", text_advice(levels(x)))
  } else if (is.character(x)) {
    paste("holds text.", text_advice(x))
  } else if (inherits(x, c("Date", "POSIXt", "difftime"))) {
    paste0(
      "holds dates or times (class ", quoted(class(x)[1L]), "). Leave it out, or convert it with ",
      "`as.numeric()` and scale it."
    )
  } else if (is.list(x)) {
    "is a list. Leave it out, or unpack it into numeric columns."
  } else {
    paste0("holds ", if (is.object(x)) class(x)[1L] else typeof(x), " values, not real numbers.")
  }
}

# Guesses from the first values why a column was not read as numbers.
text_advice <- function(text) {
  text <- text[seq_len(min(length(text), 1000L))]
  text <- text[!is.na(text) & !grepl("^\\s*(NA)?\\s*$", text, useBytes = TRUE)]
  plain <- grepl("^\\s*[-+]?([0-9]+[.]?|[.][0-9])[0-9]*([eE][-+]?[0-9]+)?\\s*$", text,
    useBytes = TRUE
  )
  comma <- grepl("^\\s*[-+]?[0-9. ]*,[0-9]+([eE][-+]?[0-9]+)?\\s*$", text, useBytes = TRUE)
  if (mean(plain | comma) <= 0.5 || length(text) == 0L) {
    "Leave it out, or code it as numbers, for example with `model.matrix()`."
  } else if (any(comma)) {
    paste0(
      "Values such as ", quoted(text[comma][1L]), " look like numbers with a decimal comma. If ",
      "they are, read the file with `dec = \",\"` or `read.csv2()`."
    )
  } else if (all(plain)) {
    "Its first values look like numbers: convert it with `as.numeric(as.character())`."
  } else {
    paste0(
      "Most values look like numbers, but ", quoted(text[!plain][1L]), " does not. Correct it, or ",
      "list it in `na.strings` when reading the file."
    )
  }
}
