# The numbers that a classed vector or matrix stands for. They can differ from those that it stores:
# haven marks some stored values as missing, and lubridate keeps most of a period in attributes.

# `x` in a form that native code can read. That is `x` itself, not a copy, unless its class gives it
# other values. Error messages start with `subject`.
own_values <- function(x, subject) {
  if (!has_own_values(x)) {
    return(x)
  }
  refuse <- function(...) {
    abort_argument(subject, " has the class ", quoted(class(x)[1L]), ", for which ", ...)
  }
  ask <- function(answer) {
    tryCatch(answer, error = function(error) {
      refuse("`as.numeric()` or `is.na()` fails: ", conditionMessage(error))
    })
  }
  values <- ask(class_doubles(x))
  missing <- ask(as.logical(is.na(x)))
  cells <- if (is.null(dim(x))) length(x) else prod(dim(x))
  if (!is.double(values) || length(values) != cells) {
    refuse("`as.numeric()` does not give one number for each value.")
  }
  # A matrix may say which of its rows are missing, as survival::Surv() does.
  if (!length(missing) %in% c(cells, nrow(x))) {
    refuse("`is.na()` does not give one answer for each value. Convert it with `as.numeric()`.")
  }
  attributes(values) <- NULL
  if (any(missing, na.rm = TRUE)) {
    values[missing & !is.na(values)] <- NA
  }
  if (!isS4(x) && identical(values, as.vector(unclass(x), "double"))) {
    return(x)
  }
  structure(values, dim = dim(x), dimnames = dimnames(x), names = if (is.null(dim(x))) names(x))
}

# Native code knows integer64, and so needs neither a copy nor bit64's methods.
has_own_values <- function(x) {
  generics <- c("as.double", "is.na", "length", "dim")
  if (!isS4(x)) {
    return(is.object(x) && has_method(generics, setdiff(class(x), "integer64")))
  }
  has_s4_method <- function(generic) {
    !is.primitive(methods::selectMethod(generic, class(x), optional = TRUE))
  }
  has_method(generics, .class2(x)) ||
    any(vapply(c("as.numeric", generics[-1L]), has_s4_method, NA))
}

# Whether any of base R's `generics` has an S3 method for any of `classes`. utils::getS3method()
# would take too long for a data frame with thousands of classed columns.
has_method <- function(generics, classes) {
  names <- sprintf("%s.%s", rep(generics, each = length(classes)), classes)
  found <- c(
    mget(names, baseenv()[[".__S3MethodsTable__."]], ifnotfound = list(NULL)),
    mget(names, globalenv(), "function", ifnotfound = list(NULL), inherits = TRUE)
  )
  any(lengths(found) > 0L)
}

# A vctrs class that defines no conversion inherits one that always fails. Its values are then those
# that it stores.
class_doubles <- function(x) {
  tryCatch(as.double(x), vctrs_error_incompatible_type = function(error) as.double(unclass(x)))
}

# A plain double vector with the values of `x`.
as_doubles <- function(x, arg) {
  load_class(x)
  x <- to_base(x)
  if (!holds_numbers(x)) {
    abort_value(arg, "a numeric vector", x)
  }
  x <- own_values(x, paste0("`", arg, "`"))
  if (inherits(x, "integer64") && length(x) > 0L) {
    x <- source_rows(as_source(structure(as.vector(unclass(x)), class = "integer64"), arg))
  }
  as.double(unclass(x))
}
