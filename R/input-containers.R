# Parts of a source for the matrices of other packages: Matrix, float, bigmemory and DelayedArray.
# R/input-sparse.R has those for further sparse classes.

# The part for `x`, or NULL if `x` is not a matrix of one of these packages.
container_part <- function(x, arg) {
  if (!is.object(x)) {
    return(NULL)
  }
  if (!isS4(x)) {
    other_sparse_part(x, arg)
  } else if (inherits(x, "Matrix")) {
    matrix_package_part(x, arg)
  } else if (inherits(x, "float32")) {
    c(as_part(x@Data, arg), single = TRUE)
  } else if (inherits(x, "big.matrix")) {
    big_part(x, arg)
  } else if (inherits(x, "DelayedArray")) {
    delayed_part(x, arg)
  } else {
    other_sparse_part(x, arg)
  }
}

# An object from a file or from another process may arrive before its package is loaded.
load_class <- function(x) {
  package <- attr(class(x), "package")
  if (is_string(package) && package != ".GlobalEnv") {
    requireNamespace(package, quietly = TRUE)
  }
}

# `...` holds the field that says where the cells lie, such as `sparse` or `object`.
matrix_part <- function(x, arg, ...) {
  list(
    arg = arg, rows = as.double(nrow(x)), block = rep.int(1L, ncol(x)), within = seq_len(ncol(x)),
    names = dimnames(x)[[2L]], row_names = dimnames(x)[[1L]], ...
  )
}

# The object is validated here, since native code uses its slots without checking them.
matrix_package_part <- function(x, arg) {
  tryCatch(methods::validObject(x), error = function(error) {
    abort_argument("`", arg, "` is damaged: ", conditionMessage(error))
  })
  if (inherits(x, "sparseMatrix")) {
    return(matrix_part(x, arg, sparse = as_compressed(x)))
  }
  x <- methods::as(x, "generalMatrix")
  matrix_part(x, arg, blocks = list(x@x))
}

delayed_part <- function(x, arg) {
  if (length(dim(x)) != 2L) {
    abort_argument(
      "`", arg, "` has ", counted(length(dim(x)), "dimension"), ". Make it a matrix of rows."
    )
  }
  type <- tryCatch(DelayedArray::type(x), error = function(error) {
    abort_argument(unreadable(arg, error))
  })
  if (!type %in% c("double", "integer", "logical", "raw")) {
    abort_argument("`", arg, "` holds ", type, " values, not real numbers.")
  }
  stored <- if (DelayedArray::isPristine(x, ignore.dimnames = TRUE)) DelayedArray::seed(x)
  if (inherits(stored, "sparseMatrix")) {
    return(matrix_part(x, arg, sparse = matrix_package_part(stored, arg)$sparse))
  }
  matrix_part(x, arg, object = x, reads_sparse = type != "raw" && DelayedArray::is_sparse(x))
}

# Call this before any method is called on `x`. bigmemory's methods crash R on a matrix that was
# saved and read back.
check_usable <- function(x, arg) {
  load_class(x)
  if (isS4(x) && inherits(x, "big.matrix") && bigmemory::is.nil(x@address)) {
    abort_argument(
      "`", arg, "` is a `big.matrix` that has lost its memory, as one does when it is saved or ",
      "sent to another process. Use `bigmemory::attach.big.matrix()`."
    )
  }
}

# A file-backed big.matrix is read straight from its file, which any thread can do. But the file may
# have been deleted or replaced since it was mapped. So a few rows are compared first, and if they
# differ the matrix is read through R.
big_part <- function(x, arg) {
  part <- matrix_part(x, arg, object = x)
  if (!bigmemory::is.filebacked(x) || bigmemory::is.separated(x)) {
    return(part)
  }
  direct <- matrix_part(x, arg, file = backing_file(bigmemory::describe(x)@description))
  probes <- as.integer(seq(1, part$rows, length.out = min(part$rows, 8L)))
  stored <- tryCatch(part_rows(direct, probes), cudakmeans_error = function(error) NULL)
  mapped <- part_rows(part, probes)
  same <- identical(is.na(stored), is.na(mapped)) && all(stored == mapped, na.rm = TRUE)
  if (same) direct else part
}

backing_file <- function(about) {
  type <- switch(about$type,
    raw = list(kind = "u", size = 1, missing = NaN),
    char = list(kind = "i", size = 1, missing = -2^7),
    short = list(kind = "i", size = 2, missing = -2^15),
    integer = list(kind = "i", size = 4, missing = -2^31),
    float = list(kind = "f", size = 4, missing = 2^-126),
    double = list(kind = "f", size = 8, missing = NaN)
  )
  step <- type$size * about$totalRows
  c(type, file_place(absolute_path(file.path(about$dirname, about$filename))), list(
    prefix = 0L, offset = about$colOffset[1L] * step + about$rowOffset[1L] * type$size, step = step,
    big_endian = .Platform$endian == "big", by_column = TRUE, bytes = step * about$totalCols,
    is_mapped = TRUE
  ))
}

# Called from src/r/r_reader.c for each block of rows. Returns a matrix, or the text of an error. An
# interrupt is held back until native code next polls for one.
read_object <- function(part, rows) {
  suspendInterrupts(tryCatch(object_rows(part, rows), error = function(error) {
    abridged(unreadable(part$arg, error))
  }))
}

unreadable <- function(arg, error) {
  paste0("Rows of `", arg, "` could not be read: ", conditionMessage(error))
}

object_rows <- function(part, rows) {
  load_class(part$object)
  block <- as.matrix(part$object[rows, part$within, drop = FALSE])
  if (is.raw(block)) {
    storage.mode(block) <- "integer"
  }
  if (!holds_numbers(block) || !identical(dim(block), c(length(rows), length(part$within)))) {
    stop("it did not give a numeric matrix of the size that was asked for.")
  }
  block
}

# Cuts the middle out of `text`, so that it fits in the fixed buffer of a native error message.
abridged <- function(text, most = 360L) {
  text <- iconv(enc2native(text), "", "", sub = "byte")
  letters <- strsplit(text, "")[[1L]]
  bytes <- cumsum(nchar(letters, "bytes"))
  inner <- bytes > most / 2 & bytes < nchar(text, "bytes") - most / 2
  paste(replace(letters, inner, ifelse(cumsum(inner)[inner] <= 3L, ".", "")), collapse = "")
}
