# Matrices that stay in their files.

#' A matrix in files
#'
#' Describes a matrix that is stored in one or more files, without loading it. Pass it wherever
#' [kmeans_cuda()], [predict.kmeans_cuda()] or [neighbors_cuda()] takes rows. They read the files in
#' blocks.
#'
#' | Format | Holds |
#' |---|---|
#' | `.npy`, versions 1 to 3 | A matrix, or a vector as one column, of any of the types below |
#' | `.fvecs`, `.ivecs`, `.bvecs` | Rows of floats, integers or bytes, each after its length |
#' | `.fbin`, `.u8bin`, `.i8bin` | Two counts, then rows of floats, unsigned or signed bytes |
#'
#' NumPy's `.npy` format is recognised by its first bytes, and the others by the file's extension. A
#' `.npy` file may be stored by row (C order) or by column (Fortran order), and in either byte
#' order. By row, NumPy's default, is quicker to read. It may hold floats of 2, 4 or 8 bytes, signed
#' or unsigned integers, or booleans. Integers above 2^53 are rounded to the nearest double, and no
#' integer is read as `NA`.
#'
#' A file from [write_matrix_file()] has the column names that it was written with.
#'
#' It is an error, which names the file, if a file is truncated, is in another format, exceeds the
#' limits in [kmeans_cuda()], or changes or disappears while it is in use.
#'
#' @param paths The files, which are stacked by row in this order. They must have the same number
#'   of columns, and the same column names if they have any. They may differ in all else.
#' @param x A `matrix_file`.
#' @param i,j The rows and columns to read, by number or as logical values. Columns may also be
#'   named.
#' @param drop As for a matrix.
#' @param ... Not used.
#' @returns An object of class `matrix_file`. It holds only absolute paths and sizes, so it can be
#'   saved or sent to another process. `as.matrix()` reads all its rows as doubles, and `[`,
#'   `head()` and `tail()` only the rows and columns asked for. Asking for more than memory holds is
#'   an error of class `cudakmeans_error_memory`.
#' @examples
#' path <- tempfile(fileext = ".fvecs")
#' file <- file(path, "wb")
#' for (row in asplit(as.matrix(iris[1:4]), 1)) {
#'   writeBin(length(row), file, endian = "little")
#'   writeBin(as.vector(row), file, size = 4, endian = "little")
#' }
#' close(file)
#'
#' flowers <- matrix_file(path)
#' flowers
#' head(flowers, 3)
#' kmeans_cuda(flowers, 3, seed = 1)$size
#' unlink(path)
#' @export
matrix_file <- function(paths) {
  if (!is.character(paths) || length(paths) == 0L || anyNA(paths) || !all(nzchar(paths))) {
    abort_value("paths", "the paths of one or more files", paths)
  }
  paths <- vapply(as.vector(paths), usable_path, "", USE.NAMES = FALSE)
  files <- lapply(paths, file_layout)
  rows <- vapply(files, `[[`, 0, "rows")
  columns <- vapply(files, `[[`, 0, "columns")
  odd <- which(columns != columns[1L])[1L]
  if (!is.na(odd)) {
    abort_argument(
      "The file ", quoted(paths[odd]), " has ", counted(columns[odd], "column"), ", but ",
      quoted(paths[1L]), " has ", whole(columns[1L]), ". The files are stacked by row."
    )
  }
  check_extent(list(arg = "paths", rows = sum(rows), columns = columns[1L]))
  x <- list(paths = paths, rows = rows, columns = columns[1L], types = vapply(files, type_name, ""))
  x$names <- shared_names(lapply(files, file_part))
  structure(x, class = "matrix_file")
}

# Regular expressions for the extensions of the formats besides .npy, and for any file's name.
other_file_formats <- "[fib]vecs|(f|u8|i8)bin"
matrix_file_pattern <- paste0("[.](npy|", other_file_formats, ")$")

#' @rdname matrix_file
#' @export
dimnames.matrix_file <- function(x) {
  if (!is.null(x$names)) list(NULL, x$names)
}

#' @rdname matrix_file
#' @export
dim.matrix_file <- function(x) {
  as.integer(c(sum(x$rows), x$columns))
}

#' @rdname matrix_file
#' @export
as.matrix.matrix_file <- function(x, ...) {
  file_cells(x, seq_len(nrow(x)), seq_len(ncol(x)))
}

#' @rdname matrix_file
#' @export
`[.matrix_file` <- function(x, i, j, drop = TRUE) {
  # With a single subscript it behaves as the list that it is, which str() and others rely on.
  if (nargs() - (!missing(drop)) < 3L) {
    return(NextMethod())
  }
  rows <- if (missing(i)) seq_len(nrow(x)) else positions_in(i, "i", nrow(x), "row")
  if (!missing(j) && is.character(j) && all(j %in% x$names)) {
    j <- match(j, x$names)
  }
  columns <- if (missing(j)) seq_len(ncol(x)) else positions_in(j, "j", ncol(x), "column")
  if (drop) base::drop(file_cells(x, rows, columns)) else file_cells(x, rows, columns)
}

# Reads only the cells that are asked for. The files are read in order, so any other order of `rows`
# or `columns` takes a second copy.
file_cells <- function(x, rows, columns) {
  if (length(rows) == 0L || length(columns) == 0L) {
    return(`colnames<-`(matrix(0, length(rows), length(columns)), x$names[columns]))
  }
  reordered <- is.unsorted(columns, strictly = TRUE)
  require_host_memory(
    8 * length(rows) * length(columns) * (1 + (reordered || is.unsorted(rows))),
    paste("Reading", whole(length(rows)), "x", whole(length(columns)), "values needs"),
    "Read fewer rows or columns with `[`. Fits and searches take the `matrix_file()` as it is"
  )
  # Files before the first row and after the last are not even opened.
  before <- cumsum(x$rows) - x$rows
  used <- which(before < max(rows) & before + x$rows >= min(rows))
  x[c("paths", "rows")] <- list(x$paths[used], x$rows[used])
  if (before[used[1L]] > 0) {
    rows <- rows - before[used[1L]]
  }
  source <- as_source(x, "x")
  source["names"] <- list(x$names)
  if (!reordered) {
    return(source_rows(keep_columns(source, columns), rows))
  }
  stored <- sort(unique(columns))
  source_rows(keep_columns(source, stored), rows)[, match(columns, stored), drop = FALSE]
}

positions_in <- function(subscript, arg, count, noun) {
  if (is.object(subscript) && is.numeric(subscript)) {
    subscript <- as_doubles(subscript, arg)
  }
  positions <- if (is.numeric(subscript) || is.logical(subscript)) {
    tryCatch(seq_len(count)[subscript], error = function(error) NULL)
  }
  if (is.null(positions) || anyNA(positions)) {
    abort_value(arg, paste("a choice among the", counted(count, noun)), subscript)
  }
  positions
}

#' @rdname matrix_file
#' @export
print.matrix_file <- function(x, ...) {
  count <- length(x$paths)
  shown <- seq_len(min(count, 10L))
  rows <- vapply(x$rows[shown], counted, "", "row")
  writeLines(c(
    paste0("A ", paste(whole(dim(x)), collapse = " x "), " matrix in ", counted(count, "file")),
    paste0("  ", encodeString(x$paths[shown]), ": ", rows, " of ", x$types[shown]),
    if (count > length(shown)) paste("  and", count - length(shown), "more")
  ))
  invisible(x)
}

# Only the folder is normalised. The file may be a link whose own extension is all that tells its
# format.
absolute_path <- function(path) {
  folder <- normalizePath(dirname(path), winslash = "/", mustWork = FALSE)
  file.path(sub("/$", "", folder), basename(path))
}

# R's functions for paths stop at a name that is too long, or that is not valid in the locale.
usable_path <- function(path) {
  absolute <- tryCatch(absolute_path(path), error = function(e) NULL, warning = function(w) NULL)
  if (is.null(absolute)) {
    abort_argument(
      "R cannot use the path ", abridged(quoted(path)), ": it is not valid in this locale, or is ",
      "too long. Rename the file or its folder.",
      fields = list(path = path)
    )
  }
  absolute
}

file_place <- function(path) {
  list(path = path, label = abridged(quoted(path)))
}

file_layout <- function(path) {
  layout <- .Call(C_file_layout, path, tolower(sub(".*[.]", "", encodeString(path))))
  if (failed(layout)) {
    abort_argument("The file ", quoted(path), " ", layout$message, fields = list(path = path))
  }
  file <- c(layout, file_place(path), missing = NaN, is_mapped = FALSE)
  file$names <- stored_names(file)
  file
}

# The column names that write_matrix_file() puts after the values, or NULL.
stored_names <- function(file) {
  end <- file$offset - file$prefix + file$step * if (file$by_column) file$columns else file$rows
  if (end == file$bytes) {
    return(NULL)
  }
  connection <- file(file$path, "rb", raw = TRUE)
  on.exit(close(connection))
  seek(connection, end)
  bytes <- readBin(connection, "raw", file$bytes - end)
  is_whole <- sum(bytes == 0) == file$columns && bytes[length(bytes)] == 0
  names <- if (is_whole) readBin(bytes, "character", file$columns)
  if (!is_whole || !all(validUTF8(names))) {
    abort_argument(
      "The file ", quoted(file$path), " has damaged column names.",
      fields = list(path = file$path)
    )
  }
  `Encoding<-`(names, "UTF-8")
}

# NumPy's name for the type of a file's values, such as "float32".
type_name <- function(file) {
  kind <- switch(file$kind,
    f = "float",
    i = "int",
    u = "uint"
  )
  if (is.null(kind)) "bool" else paste0(kind, 8L * file$size)
}

# The headers are read again, since the object may be older than its files.
file_parts <- function(x) {
  Map(x$paths, x$rows, USE.NAMES = FALSE, f = function(path, rows) {
    file <- file_layout(path)
    if (file$rows != rows || file$columns != x$columns) {
      abort_argument(
        "The file ", quoted(path), " now holds ", whole(file$rows), " x ", whole(file$columns),
        " values, not ", whole(rows), " x ", whole(x$columns), ". Call `matrix_file()` again.",
        fields = list(path = path)
      )
    }
    file_part(file)
  })
}

file_part <- function(file) {
  list(
    arg = encodeString(file$path), rows = file$rows, block = rep.int(1L, file$columns),
    within = seq_len(file$columns), names = file$names, file = file[names(file) != "names"]
  )
}
