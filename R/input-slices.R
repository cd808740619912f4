# Some of a source's rows: as a matrix, or as a source that can go to another process.

# Reads some rows of a source as a matrix of doubles. `rows` count from 1 over all rows, those that
# `na = "omit"` leaves out included, and may be in any order. A long read shows a progress bar.
source_rows <- function(source, rows = seq_len(source$rows)) {
  shuffled <- is.unsorted(rows)
  sorted <- as.integer(if (shuffled) sort(rows) else rows)
  stopifnot(length(rows) == 0L || sorted[1L] >= 1L && sorted[length(rows)] <= source$rows)
  cells <- if (has_array(source)) {
    do.call(rbind, c(list(matrix(0, 0L, source$columns)), by_part(source, sorted, part_rows)))
  } else {
    read_rows(source$parts, source$columns, sorted, shows_bar = TRUE)
  }
  if (shuffled) {
    cells <- cells[order(order(rows)), , drop = FALSE]
  }
  if (!is.null(source$names)) {
    colnames(cells) <- source$names
  }
  cells
}

# The ascending `rows` of a stack of `parts`, none of them an array. A range needs no list of rows.
read_rows <- function(parts, columns, rows, shows_bar = FALSE) {
  source <- list(parts = parts, columns = columns, shows_bar = shows_bar)
  count <- length(rows)
  if (count > 0L && rows[count] - rows[1L] < count && !is.unsorted(rows, strictly = TRUE)) {
    source$span <- as.double(c(rows[1L] - 1, count))
  } else {
    source$kept <- as.integer(rows) - 1L
  }
  or_abort(.Call(C_read_rows, source))
}

# Calls `f(part, rows)` for each part that holds any of the ascending `rows`, with their numbers
# within it.
by_part <- function(source, rows, f) {
  before <- c(0L, cumsum(as.integer(vapply(source$parts, `[[`, 0, "rows"))))
  ends <- findInterval(before, rows)
  lapply(which(diff(ends) > 0L), function(i) {
    f(source$parts[[i]], rows[(ends[i] + 1L):ends[i + 1L]] - before[i])
  })
}

part_rows <- function(part, rows) {
  if (!is.null(part$array)) {
    cells <- to_base(select_cells(part$array, list(rows, NULL)))
    return(matrix(as.double(cells), length(rows)))
  }
  read_rows(list(part), length(part$within), rows)
}

or_abort <- function(result) {
  if (failed(result)) abort_failure(result) else result
}

# A source with `rows` consecutive rows among those in use, from `first` on, which counts from 0.
# Rows in memory are copied into it. Rows in files are only referred to.
slice_source <- function(source, first, rows) {
  stopifnot(first >= 0, rows >= 0, first + rows <= rows_in_use(source))
  parts <- if (is.null(source$kept)) {
    cut_range(source$parts, first, rows)
  } else {
    by_part(source, source$kept[first + seq_len(rows)] + 1L, cut_listed)
  }
  sizes <- vapply(parts, `[[`, 0, "rows")
  slice <- list(
    arg = source$arg, rows = sum(sizes), columns = source$columns, names = source$names,
    selected = source$selected, divisors = source$divisors,
    parts = lapply(parts, function(part) part[names(part) != "kept"])
  )
  if (!all(vapply(parts, function(part) is.null(part$kept), NA))) {
    slice$kept <- unlist(Map(parts, cumsum(sizes) - sizes, f = function(part, before) {
      (if (is.null(part$kept)) seq_len(part$rows) - 1L else part$kept) + as.integer(before)
    }))
  }
  slice
}

# The parts for a range of rows. R stores `from:to` compactly, so a long range takes no memory.
cut_range <- function(parts, first, rows) {
  sizes <- vapply(parts, `[[`, 0, "rows")
  before <- cumsum(sizes) - sizes
  from <- pmax(first - before, 0) + 1
  to <- pmin(first + rows - before, sizes)
  lapply(which(from <= to), function(i) cut_part(parts[[i]], from[i]:to[i]))
}

cut_listed <- function(part, rows) {
  part <- cut_part(part, rows)
  if (!is.null(part$file) && (part$rows != length(rows) || is.unsorted(rows, strictly = TRUE))) {
    part$kept <- rows - rows[1L]
  }
  part
}

# A part with only the given `rows`. For a file it covers everything from the first of them to the
# last, and cut_listed() records which are in use.
cut_part <- function(part, rows) {
  columns <- length(part$within)
  cut <- list(
    arg = part$arg, rows = as.double(length(rows)), block = rep.int(1L, columns),
    within = seq_len(columns)
  )
  if (is_shared_file(part)) {
    file <- part$file
    file$offset <- file$offset + (rows[1L] - 1) * if (file$by_column) file$size else file$step
    cut$rows <- rows[length(rows)] - rows[1L] + 1
    cut$within <- part$within
    cut$file <- file
  } else if (!is.null(part$array)) {
    cut$blocks <- list(unname(to_base(select_cells(part$array, list(rows, NULL)))))
  } else if (is.null(part$blocks)) {
    cut <- c(cut, cut_container(part, rows))
  } else if (all(vapply(part$blocks[unique(part$block)], is_plain_double, NA))) {
    cut$blocks <- list(part_rows(part, rows))
  } else {
    before <- (part$within - 1) * part$rows
    cut$blocks <- Map(cut_column, part$blocks[part$block], before, list(rows))
    cut[c("block", "within")] <- cut[c("within", "block")]
    cut$single <- part$single
  }
  cut
}

# A temporary file is this process's own, so a worker on another machine could not open it.
is_shared_file <- function(part) {
  !is.null(part$file) && !isTRUE(part$file$is_temporary)
}

is_plain_double <- function(x) {
  is.double(x) && !is.object(x)
}

cut_column <- function(block, before, rows) {
  structure(
    as.vector(.subset(block, before + rows)),
    class = if (inherits(block, "integer64")) "integer64"
  )
}

cut_container <- function(part, rows) {
  x <- if (is.null(part$sparse)) part$object else part$sparse
  load_class(x)
  delayed <- inherits(x, "DelayedArray")
  if (delayed && any(unlist(DelayedArray::seedApply(x, methods::.hasSlot, "filepath")))) {
    x <- x[rows, part$within, drop = FALSE]
    dimnames(x) <- list(NULL, NULL)
    list(object = x)
  } else if (is_sparse_part(part)) {
    list(sparse = sparse_rows(part, rows))
  } else {
    list(blocks = list(part_rows(part, rows)))
  }
}
