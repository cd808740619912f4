# The argument `size`: limits on the number of rows in each cluster.

# Returns the options of a native fit. Core checks the limits against the rows and each `k`.
check_size <- function(size) {
  if (is.null(size) || identical(as.vector(size), "equal")) {
    return(list(size_rule = if (is.null(size)) "free" else "equal", least_size = 0, most_size = 0))
  }
  limits <- check_size_numbers(size)
  if (limits[1L] > limits[2L]) {
    abort_argument(
      "`size` asks for at least ", whole(limits[1L]), " rows in each cluster, and at most ",
      whole(limits[2L]), ". Give the least first."
    )
  }
  most <- min(limits[2L], .Machine$integer.max)
  list(size_rule = "between", least_size = limits[1L], most_size = most)
}

check_size_numbers <- function(size) {
  limits <- if (holds_numbers(size) && length(size) == 2L) as_doubles(size, "size") else NA
  in_range <- limits >= c(0, 1) & limits <= c(.Machine$integer.max, Inf)
  if (!isTRUE(all(in_range & limits == trunc(limits)))) {
    abort_value("size", "NULL, \"equal\", or whole numbers of rows as `c(least, most)`", size)
  }
  limits
}

limits_sizes <- function(options) {
  options$size_rule != "free"
}

# Those of `k` in which so many `rows` can meet the limits, or all if there are none.
within_size_limits <- function(k, options, rows) {
  can <- k * options$least_size <= rows & k * options$most_size >= rows
  if (options$size_rule == "between" && any(can)) k[can] else k
}

check_size_combination <- function(options, weights) {
  if (options$batch_size > 0) {
    abort_size_with("batch_size", "a mini-batch does not see the sizes of the clusters")
  }
  if (options$refine) {
    abort_size_with("refine", "refining adds and removes clusters. Use `nstart` instead")
  }
  if (!is.null(weights)) {
    abort_size_with("weights", "it assigns rows that all count alike")
  }
}

abort_size_with <- function(arg, reason) {
  abort_argument("`size` cannot be used with `", arg, "`, since ", reason, ".")
}
