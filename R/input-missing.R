# The argument `na`: leaving out the rows that cannot be used, or saying where the first one is.

check_na <- function(na) {
  check_choice(na, "na", c("error", "omit"))
}

# Applies `na`. Under "error" the native code may not find a bad cell until it has loaded all
# rows. That takes long for a large source, so its first rows are checked here.
handle_na <- function(source, na, metric = "L2", precision = "double") {
  if (check_na(na) == "omit" && source$rows > 0) {
    require_host_memory(
      8 * source$rows,
      paste0("`na = \"omit\"` lists the ", whole(source$rows), " rows of `", source$arg, "` in"),
      "Use fewer rows at a time"
    )
    source$kept <- usable_rows(source, metric, precision)
  } else if (is_large(source) && is.null(source$parts[[1L]]$array)) {
    check_first_rows(source, metric, precision)
  }
  source
}

check_first_rows <- function(source, metric, precision) {
  count <- min(ceiling(2^12 / source$columns), source$parts[[1L]]$rows)
  cells <- t(source_rows(source, seq_len(count)))
  # The least sizes that round to infinity.
  limit <- c(double = Inf, single = 2^128 - 2^103, half = 65520)[[precision]]
  bad <- which(is.na(cells) | abs(cells) >= limit)[1L]
  if (!is.na(bad)) {
    at <- arrayInd(bad, dim(cells))
    kind <- if (is.finite(cells[bad])) "overflow" else "not_finite"
    abort_failure(list(data_error = kind, row = at[2L], column = at[1L]), source)
  }
  zero <- if (metric == "cos") which(unname(colSums(cells != 0)) == 0)
  if (length(zero) > 0L) {
    abort_failure(list(data_error = "zero_row", row = zero[1L]), source)
  }
}

# The rows, from 0, that have no NA, NaN or Inf, and under cosine are not all zeros once they are
# rounded to `precision`. NULL if that is all rows.
usable_rows <- function(source, metric, precision) {
  if (!has_array(source)) {
    return(scan_usable_rows(source, metric, precision))
  }
  usable <- unlist(lapply(source$parts, function(part) {
    if (!is.null(part$array)) {
      return(usable_array_rows(part$array, metric, precision))
    }
    kept <- scan_usable_rows(list(parts = list(part), columns = source$columns), metric, precision)
    if (is.null(kept)) rep.int(TRUE, part$rows) else replace(logical(part$rows), kept + 1L, TRUE)
  }))
  if (!all(usable)) which(usable) - 1L
}

# The same among the rows in use, after any division. It downloads the cells of an array.
scan_usable_rows <- function(source, metric, precision) {
  input <- c(host_pass_input(source, 1L), metric = metric, precision = precision)
  or_abort(.Call(C_usable_rows, input))
}

# The rows that `na = "omit"` leaves out, for a message.
omitted_rows <- function(metric) {
  if (metric == "cos") "incomplete rows and rows of zeros" else "incomplete rows"
}

check_rows_left <- function(source, metric) {
  if (rows_in_use(source) > 0) {
    return(invisible())
  }
  suspects <- which(!is.finite(source_rows(source, 1L)))
  suspects <- suspects[seq_len(min(length(suspects), 8L))]
  problems <- unlist(lapply(suspects, column_problem, source = source))
  abort_argument(
    "Every row of `", source$arg, "` has NA, NaN or Inf, ", if (metric == "cos") "or only zeros, ",
    "so `na = \"omit\"` leaves none.",
    if (length(problems) > 0L) paste(" They are", problems[1L])
  )
}

# The error for a cell that is not finite. It says so if the whole column or row is like that.
abort_not_finite <- function(source, row, column) {
  where <- if (row == 1L) column_problem(source, column)
  if (is.null(where) && source$columns > 1L && !any(is.finite(source_rows(source, row)))) {
    where <- paste0(
      "in every column of ", name_row(source, row), ". Remove it", omit_advice(source)
    )
  }
  if (is.null(where)) {
    abort_cell(source, row, column, paste0("Replace it, remove that row", omit_advice(source)))
  }
  abort_argument(
    "`", source$arg, "` has NA, NaN or Inf ", where,
    fields = list(row = row, column = given_column(source, column))
  )
}

# terra::predict() takes `na` for its own `na.rm`, and does not pass it on.
omit_advice <- function(source) {
  paste0(
    ", or leave such rows out with `na = \"omit\"`.",
    if (source$arg == "newdata") " In `terra::predict()`, write `na.rm = TRUE` instead."
  )
}

# The end of a message about a column without any finite value, or NULL if it has one. Of a long
# column only a sample is read, so that the error comes quickly.
column_problem <- function(source, column) {
  if (source$rows == 1 || source$columns == 1L) {
    return(NULL)
  }
  in_memory <- vapply(source$parts, function(part) is.null(part$file) && is.null(part$object), NA)
  count <- min(source$rows, if (all(in_memory)) 2^20 else 2^12)
  cells <- source_rows(keep_columns(source, column), round(seq(1, source$rows, length.out = count)))
  if (any(is.finite(cells))) {
    return(NULL)
  }
  fill_in <- paste0("Fill it in", omit_advice(source))
  # Native code reads an integer NA as NaN.
  part <- source$parts[[1L]]
  has_doubles <- is.null(part$blocks) || is.double(part$blocks[[part$block[column]]])
  paste0(
    if (count == source$rows) "in every row" else paste("in all", whole(count), "sampled rows"),
    " of ", name_column(source, column), ". ",
    if (source$arg == "samples") "Leave that column out." else fill_in,
    if (has_doubles && all(is.nan(cells))) " If it comes from `scale()`, its values were all equal."
  )
}
