# Brings sparse rows of any class into the one form whose zeros the CPU can skip: the dgCMatrix.

as_compressed <- function(x) {
  Reduce(methods::as, c("CsparseMatrix", "generalMatrix", "dMatrix"), x)
}

# For the sparse classes of packages other than Matrix, a function that gives a matrix of Matrix.
sparse_converters <- list(
  spam = function(x) {
    Matrix::sparseMatrix(
      j = x@colindices, p = x@rowpointers - 1L, x = x@entries, dims = x@dimension
    )
  },
  matrix.csr = function(x) {
    Matrix::sparseMatrix(j = x@ja, p = x@ia - 1L, x = x@ra, dims = x@dimension)
  },
  matrix.csc = function(x) {
    Matrix::sparseMatrix(i = x@ja, p = x@ia - 1L, x = x@ra, dims = x@dimension)
  },
  matrix.coo = function(x) Matrix::sparseMatrix(x@ia, x@ja, x = x@ra, dims = x@dimension),
  simple_triplet_matrix = function(x) {
    Matrix::sparseMatrix(x$i, x$j, x = x$v, dims = c(x$nrow, x$ncol), dimnames = x$dimnames)
  },
  SparseArraySeed = function(x) methods::as(x, "CsparseMatrix")
)

# The part for a sparse matrix of one of those classes, or NULL for anything else.
other_sparse_part <- function(x, arg) {
  known <- which(inherits(x, names(sparse_converters), which = TRUE) > 0L)
  if (length(known) == 0L) {
    return(NULL)
  }
  x <- tryCatch(sparse_converters[[known[1L]]](x), error = function(error) {
    abort_argument(unreadable(arg, error))
  })
  matrix_package_part(x, arg)
}

is_sparse_part <- function(part) {
  !is.null(part$sparse) || isTRUE(part$reads_sparse)
}

# The CPU skips zeros if at most this share of the cells is stored: see src/cpu/sparse/compress.c.
most_sparse_density <- 1 / 6

# Whether the CPU is likely to skip the zeros of a source, judged without reading it. A search has
# decided that already, as `is_sparse`.
source_is_sparse <- function(source) {
  if (is.null(source) || !is.null(source$is_sparse)) {
    return(isTRUE(source$is_sparse))
  }
  rows <- vapply(source$parts, `[[`, 0, "rows")
  sum(rows[!vapply(source$parts, is_sparse_part, NA)]) <= most_sparse_density * sum(rows)
}

# The same source, with each sparse DelayedMatrix read into memory if it fits there. The CPU skips
# zeros only if all parts are sparse. So with `compress_dense`, dense parts beside sparse ones are
# converted too, if the whole is then sparse enough.
hold_sparse <- function(source, compress_dense) {
  sparse <- vapply(source$parts, is_sparse_part, NA)
  if (!any(sparse)) {
    return(source)
  }
  source$parts <- unlist(recursive = FALSE, lapply(source$parts, function(part) {
    read <- if (isTRUE(part$reads_sparse)) compressed_parts(part, Inf)
    if (is.null(read)) list(part) else read
  }))
  if (compress_dense) with_dense_compressed(source) else source
}

with_dense_compressed <- function(source) {
  held <- vapply(source$parts, function(part) !is.null(part$sparse), NA)
  if (all(held) || any(vapply(source$parts[!held], is_sparse_part, NA))) {
    return(source)
  }
  most <- most_sparse_density * source$rows * source$columns - count_entries(source$parts[held])
  parts <- lapply(source$parts, list)
  for (i in which(!held)) {
    converted <- if (most > 0) compressed_parts(source$parts[[i]], most)
    if (is.null(converted)) {
      return(source)
    }
    parts[[i]] <- converted
    most <- most - count_entries(converted)
  }
  replace(source, "parts", list(unlist(parts, recursive = FALSE)))
}

count_entries <- function(parts) {
  sum(vapply(parts, function(part) sum(as.double(column_entries(part))), 0))
}

# The number of entries in each column of a part that has a dgCMatrix.
column_entries <- function(part) {
  part$sparse@p[part$within + 1L] - part$sparse@p[part$within]
}

# The rows of `part` as sparse parts, one for each block that is read. It gives up, and returns
# NULL, as soon as the blocks so far suggest more than `most` entries, or more than memory holds.
compressed_parts <- function(part, most) {
  entry_bytes <- 36 # in R, in the back end, and as much again for an estimate that is too low
  step <- max(1, 2^21 %/% length(part$within))
  parts <- list()
  done <- entries <- 0
  while (done < part$rows) {
    block <- sparse_rows(part, (done + 1):min(done + step, part$rows))
    done <- done + nrow(block)
    entries <- entries + length(block@x)
    expected <- entries / done * part$rows
    if (expected > most || !host_has_memory(entry_bytes * expected)) {
      return(NULL)
    }
    parts[[length(parts) + 1L]] <- matrix_part(block, part$arg, sparse = block)
    # Reading some rows of a sparse matrix can take as long as reading all. So the blocks grow, up
    # to about 2^24 entries.
    if (is_sparse_part(part)) {
      step <- max(step, min(16 * step, (2^24 * done) %/% max(entries, 1)))
    }
  }
  parts
}

# Some rows of any part, as a dgCMatrix without names.
sparse_rows <- function(part, rows) {
  loadNamespace("Matrix")
  block <- if (!is.null(part$sparse)) {
    part$sparse[rows, part$within, drop = FALSE]
  } else if (isTRUE(part$reads_sparse)) {
    tryCatch(delayed_sparse_rows(part, rows), error = function(error) {
      abort_argument(unreadable(part$arg, error))
    })
  } else {
    # A direct conversion would take a nearly symmetric block for a symmetric one.
    methods::as(part_rows(part, rows), "generalMatrix")
  }
  block <- as_compressed(block)
  dimnames(block) <- list(NULL, NULL)
  block
}

# Some versions of DelayedArray make dense blocks in as(), but none does in read_block().
delayed_sparse_rows <- function(part, rows) {
  x <- part$object[rows, part$within, drop = FALSE]
  all <- DelayedArray::DummyArrayViewport(dim(x))
  methods::as(DelayedArray::read_block(x, all, as.sparse = TRUE), "CsparseMatrix")
}
