# Writes rows of doubles to a .npy file, block by block. docs/formats.md has the format.

# The header is written last, when the shape is known, into this much space at the start.
npy_header_bytes <- 128L

# A writer for a new file. Its error messages start with `subject`, and end with `advice`. The
# caller must close it on any exit, and remove the file unless finish_npy() has returned.
open_npy <- function(path, subject, advice = NULL) {
  writer <- list2env(list(path = path, subject = subject, advice = advice, rows = 0))
  writing(writer, writer$connection <- file(path, "wb"))
  writing(writer, writeBin(raw(npy_header_bytes), writer$connection))
  writer
}

# R reports a failed write or close only with a warning. That is noted and not caught, so that R
# can finish freeing the connection.
writing <- function(writer, code) {
  problems <- NULL
  note <- function(condition) problems <<- c(problems, conditionMessage(condition))
  withCallingHandlers(tryCatch(code, error = note), warning = function(warning) {
    note(warning)
    invokeRestart("muffleWarning")
  })
  if (length(problems) > 0L) {
    close_npy(writer)
    abort(
      "io", writer$subject, " could not be written: ", problems[1L], ". Check that the folder ",
      quoted(dirname(writer$path)), " can be written to, and that its disk has room.",
      writer$advice
    )
  }
}

append_npy <- function(writer, cells) {
  values <- t(cells)
  attributes(values) <- NULL
  writing(writer, writeBin(values, writer$connection, endian = "little"))
  writer$rows <- writer$rows + nrow(cells)
}

# Adds the column `names`, which may be NULL, and the header.
finish_npy <- function(writer, columns, names) {
  trailer <- unlist(lapply(enc2utf8(as.character(names)), function(name) {
    c(charToRaw(name), as.raw(0L))
  }))
  write_and_close <- function(bytes) {
    writeBin(as.raw(bytes), writer$connection)
    connection <- writer$connection
    writer$connection <- NULL
    close(connection)
  }
  writing(writer, {
    write_and_close(trailer)
    writer$connection <- file(writer$path, "r+b")
    write_and_close(npy_header_for(writer$rows, columns, length(trailer)))
    if (file.size(writer$path) != npy_header_bytes + 8 * writer$rows * columns + length(trailer)) {
      stop("it is incomplete")
    }
  })
}

npy_header_for <- function(rows, columns, name_bytes) {
  text <- paste0(
    "{'descr': '<f8', 'fortran_order': False, 'shape': (", whole(rows), ", ", whole(columns), ")}",
    if (name_bytes > 0L) paste(" # column names:", whole(name_bytes))
  )
  size <- npy_header_bytes - 10L
  start <- c(as.raw(0x93), charToRaw("NUMPY"), as.raw(c(1L, 0L, size, 0L)))
  c(start, charToRaw(sprintf("%-*s\n", size - 1L, text)))
}

# Does nothing if `writer` is NULL or closed.
close_npy <- function(writer) {
  connection <- writer$connection
  if (!is.null(connection)) {
    writer$connection <- NULL
    suppressWarnings(close(connection))
  }
}
