# Lines up the columns of further rows, such as new data or queries, with those already known.

# A source for `x` whose columns are in the order of the known ones. `known` has their `names` and
# the number of `columns`. `owner` says in error messages whose columns they are.
matched_source <- function(x, arg, known, owner) {
  check_usable(x, arg)
  if (known$columns > 1L && !is_streamed_table(x) && is.null(dim(x))) {
    if (is_gpu_array(x)) {
      x <- t(x)
    } else if (holds_numbers(x) && !inherits(x, "dist")) {
      x <- matrix(as_doubles(x, arg), 1L, dimnames = list(NULL, names(x)))
    }
  }
  as_source(x, arg, choose_columns = function(names, count) {
    match_columns(names, count, arg, known, owner)
  })
}

# For each known column, its position among the `count` columns of `arg`.
match_columns <- function(names, count, arg, known, owner) {
  wanted <- known$names
  if (is.null(wanted) || is.null(names) || same_names(wanted, names)) {
    if (count != known$columns) {
      abort_argument(
        "`", arg, "` has ", counted(count, "column"), ", but ", owner, " has ", known$columns, "."
      )
    }
    return(seq_len(count))
  }
  selected <- match(wanted, names)
  if (anyNA(selected)) {
    lacking <- wanted[is.na(selected)]
    abort_argument("`", arg, "` lacks columns of ", owner, ": ", listed(quoted(lacking)), ".")
  }
  repeated <- wanted[duplicated(wanted) | wanted %in% names[duplicated(names)]]
  if (length(repeated) > 0L) {
    abort_argument(
      "The columns of `", arg, "` cannot be matched by name: ", quoted(repeated[1L]), " is ",
      "ambiguous, since more than one column has that name. To match by position, give the same ",
      "columns in the same order, and use `unname()`."
    )
  }
  selected
}

# The position of each of `count` `wanted` names among `names`, if those are the same in another
# order. Otherwise, as when either is NULL, the positions are kept.
order_by_name <- function(wanted, names, count) {
  order <- match(wanted, names)
  if (length(order) == count && !anyNA(order) && !anyDuplicated(order)) order else seq_len(count)
}
