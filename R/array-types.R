# The types of cells, which one an operation gives, and the warning when a value does not fit.

# From the narrowest to the widest.
cell_types <- c("logical", "integer", "half", "single", "double")

check_cell_type <- function(type) {
  check_choice(type, "type", rev(cell_types))
}

is_floating <- function(type) {
  type != "integer" && type != "logical"
}

# Also called from src/r, when it finds that a value was beyond the range of `type`.
warn_overflow <- function(type) {
  largest <- c(half = "65504", single = "3.4e38", integer = "2147483647")[[type]]
  wider <- if (type == "half") "single" else "double"
  warn(
    "overflow",
    "A value is too large for a `gpu_array` of type ", quoted(type), ", which ends at ", largest,
    ", and became ", if (type == "integer") "NA" else "infinite", ". Work in a wider type from ",
    "the start, as with `gpu_array(x, ", quoted(wider), ")`.",
    fields = list(type = type)
  )
}

# The widest type among the operands. R's own values are ignored if any gpu_array has a floating
# type, so that `x * 2` does not turn single precision into double.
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

# result_type() as a table by type and operator, since calling it would be a large share of the time
# of a tiny operation.
result_types <- lapply(stats::setNames(nm = cell_types), function(type) {
  lapply(stats::setNames(nm = operators), result_type, type)
})
