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
      conversion_advice(x)
    )
  }
  if (length(dim(x)) > 2L) {
    abort_argument(
      "`", arg, "` has ", length(dim(x)), " dimensions. Make it a matrix with one row for each ",
      "observation."
    )
  }
  if (!holds_numbers(x)) {
    problem <- if (is.character(x)) {
      paste("holds text.", character_advice(x))
    } else {
      why_not_numbers(x)
    }
    abort_argument("`", arg, "` ", problem)
  }
}

# How to get rows of numbers out of an object of another package, or NULL.
conversion_advice <- function(x) {
  if (inherits(x, "SummarizedExperiment")) {
    paste0(
      " Its observations are its columns. Pass ",
      if (inherits(x, "SingleCellExperiment")) "`reducedDim(x, \"PCA\")`, or ",
      "a transposed assay, as in `t(assay(x))`."
    )
  } else if (inherits(x, "Seurat")) {
    " Pass a reduction with one row for each cell, as in `Embeddings(x, \"pca\")`."
  } else if (is.object(x) && length(dim(x)) >= 2L) {
    converter <- Find(function(name) has_method(name, .class2(x)), c("as.data.frame", "as.matrix"))
    if (is.null(converter)) {
      " Take a matrix with one row for each observation out of it."
    } else {
      paste0(" Convert it with `", converter, "()`.")
    }
  }
}

# For text that is given as a whole argument, and not as a column of a data frame.
character_advice <- function(x) {
  if (is.matrix(x)) {
    paste0(
      "`as.matrix()` makes text of a whole data frame if one column is not numeric: pass the ",
      "numeric columns of that. If all the text is numbers, use `storage.mode(x) <- \"double\"`."
    )
  } else if (is_string(x) || grepl(matrix_file_pattern, x[1L], useBytes = TRUE)) {
    paste0(
      "If it is a path, use `matrix_file()` for a .npy file, or one such as .fvecs or .fbin. Open ",
      "any other file first, for example with `read.csv()` or `arrow::open_dataset()`."
    )
  } else {
    text_advice(x)
  }
}

# Column `i` of a data frame's part, as own_values() gives it.
column_values <- function(part, i) {
  block <- part$blocks[[i]]
  subject <- function() {
    paste0("In `", part$arg, "`, ", name_position("column", i, names(part$blocks)[i]))
  }
  load_class(block)
  if (!holds_numbers(block)) {
    abort_argument(subject(), " ", why_not_numbers(block))
  }
  if (length(dim(block)) > 2L || NROW(block) != part$rows) {
    abort_argument(subject(), " does not have one value, or one row of a matrix, for each row.")
  }
  own_values(block, subject())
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
  looks <- function(pattern) grepl(paste0("^\\s*[-+]?", pattern, "\\s*$"), text, useBytes = TRUE)
  plain <- looks("([0-9]+[.]?|[.][0-9])[0-9]*([eE][-+]?[0-9]+)?")
  comma <- looks("[0-9. ]*,[0-9]+([eE][-+]?[0-9]+)?")
  thousands <- looks("[1-9][0-9]{0,2}(,[0-9]{3})+([.][0-9]*)?")
  fields <- looks("[0-9.][-+0-9.,eE \"]*([;\t][-+0-9.,eENA \"]*)+")
  if (length(text) > 0L && mean(fields) > 0.5) {
    separator <- if (grepl(";", text[fields][1L], fixed = TRUE, useBytes = TRUE)) ";" else "\t"
    paste0(
      "Values such as ", abridged(quoted(text[fields][1L]), 60L), " look like whole lines of a ",
      "file. If they are, read it with `sep = ", quoted(separator), "`."
    )
  } else if (mean(plain | comma | thousands) <= 0.5 || length(text) == 0L) {
    "Leave it out, or code it as numbers, for example with `model.matrix()`."
  } else if (any(comma | thousands)) {
    comma_advice(text, comma, thousands)
  } else if (all(plain)) {
    "Its first values look like numbers: convert it with `as.numeric(as.character(x))`."
  } else {
    odd <- text[!plain][1L]
    paste0(
      "Most values look like numbers, but ", quoted(odd), " does not. Correct it",
      # A value with digits, such as "(0.31)", is a number that `na.strings` would throw away.
      if (!grepl("[0-9]", odd, useBytes = TRUE)) {
        ", or if it marks a missing value, list it in `na.strings` when reading the file"
      },
      ".", if (!plain[1L]) " If it is from a line above the data, pass over that with `skip`."
    )
  }
}

# `decimal` and `thousands` say which values can be read with the comma in either role. Some, such
# as "1,200", can be read both ways.
comma_advice <- function(text, decimal, thousands) {
  as_decimal <- if (any(grepl("[0-9][. ]+[0-9]", text, useBytes = TRUE))) {
    "convert it with `as.numeric(chartr(\",\", \".\", gsub(\"[. ]\", \"\", x)))`."
  } else {
    "read the file with `dec = \",\"` or `read.csv2()`."
  }
  as_thousands <- "convert it with `as.numeric(gsub(\",\", \"\", x))`."
  such_as <- function(which) paste0("Values such as ", quoted(text[which][1L]))
  if (any(decimal & !thousands)) {
    paste(
      such_as(decimal & !thousands), "look like numbers with a decimal comma. If they are,",
      as_decimal
    )
  } else if (any(thousands & !decimal)) {
    paste(
      such_as(thousands & !decimal), "look like numbers with commas between thousands. If they",
      "are,", as_thousands
    )
  } else {
    paste(
      such_as(decimal), "look like numbers. If that is a decimal comma,", as_decimal,
      "If it separates thousands,", as_thousands
    )
  }
}
