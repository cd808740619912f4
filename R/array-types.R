# The types of cells, and which one an operation gives.

# From the narrowest to the widest.
cell_types <- c("logical", "integer", "half", "single", "double")

check_cell_type <- function(type) {
  check_choice(type, "type", rev(cell_types))
}

is_floating <- function(type) {
  type != "integer" && type != "logical"
}

# The widest type. R's own doubles count only where no gpu_array is of a floating type.
common_type <- function(operands) {
  held <- 1L
  given <- 1L
  for (x in operands) {
    if (isS4(x)) {
      held <- max(held, match(x@type, cell_types))
    } else {
      given <- max(given, match(typeof(x), cell_types))
    }
  }
  cell_types[if (held > 2L) held else max(held, given)]
}

arithmetic <- c("+", "-", "*", "/", "^", "%%", "%/%")
operators <- c(arithmetic, "==", "!=", "<", "<=", ">", ">=", "&", "|")

result_type <- function(op, type) {
  if (!any(op == arithmetic)) {
    "logical"
  } else if (is_floating(type)) {
    type
  } else if (op == "/" || op == "^") {
    "double"
  } else {
    "integer"
  }
}

# By type and operator. A call to result_type() is a large part of a tiny operation.
result_types <- lapply(stats::setNames(nm = cell_types), function(type) {
  lapply(stats::setNames(nm = operators), result_type, type)
})
