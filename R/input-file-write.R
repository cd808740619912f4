# write_matrix_file(): any input as a file that matrix_file() reads.

#' Write a matrix file
#'
#' Writes rows to a `.npy` file, block by block, so they need not fit in memory. [matrix_file()]
#' reads the file with its column names, and NumPy's `numpy.load()` without them. Use it for a table
#' or a query that several calls need: each of them would otherwise read the table again.
#'
#' Values are stored as doubles, and missing values as `NA` or `NaN`. Row names are not stored.
#'
#' The rows go to a new file in the same folder, which gets the name `path` once it is complete. So
#' a failure or an interrupt leaves no partial file, and an existing file untouched. A full disk, or
#' an error in a stream or in the function `x`, is an error of class `cudakmeans_error_io`.
#'
#' @param x Rows in any form that `samples` takes in [kmeans_cuda()]. Or a function without
#'   arguments, which returns the next rows in such a form, and `NULL` at the end. All its blocks
#'   must have the same columns.
#' @param path The file to write or replace, usually with the extension `.npy`.
#' @returns The [matrix_file()] for `path`, invisibly.
#' @examples
#' path <- tempfile(fileext = ".npy")
#' flowers <- write_matrix_file(iris[1:4], path)
#' head(flowers, 3)
#'
#' blocks <- 0
#' write_matrix_file(function() {
#'   blocks <<- blocks + 1
#'   if (blocks <= 5) matrix(rnorm(3000), 1000)
#' }, path)
#' matrix_file(path)
#' unlink(path)
#' @export
write_matrix_file <- function(x, path) {
  if (missing(x) || missing(path)) {
    abort_argument("`", if (missing(x)) "x" else "path", "` is missing.")
  }
  target <- check_path_to_write(path)
  partial <- tempfile("cudakmeans-", dirname(target), ".partial")
  writer <- NULL
  on.exit({
    close_npy(writer)
    unlink(partial, expand = FALSE)
  })
  writer <- open_npy(partial, paste("The file", quoted(path)))
  columns <- if (is.function(x)) write_generated(writer, x) else write_rows(writer, x, "x")
  finish_npy(writer, length(columns$block), columns$names)
  if (file.exists(target)) {
    Sys.chmod(partial, file.mode(target), use_umask = FALSE)
  }
  writing(writer, file.rename(partial, target))
  invisible(matrix_file(path))
}

# The absolute path of the file to replace. If `path` is a link, that is the file that it points to.
check_path_to_write <- function(path) {
  if (!is_string(path) || !nzchar(path)) {
    abort_value("path", "the path of a file", path)
  }
  path <- usable_path(path)
  if (grepl(paste0("[.](", other_file_formats, ")$"), path, ignore.case = TRUE, useBytes = TRUE)) {
    abort_argument("`path` has the extension of another format. Let it end in .npy.")
  }
  layout <- .Call(C_file_layout, path, "")
  is_special <- failed(layout) && grepl("regular file", layout$message, fixed = TRUE)
  if (is_special || dir.exists(path)) {
    abort_argument("`path` must name a regular file, and ", quoted(path), " is none.")
  }
  normalizePath(path, winslash = "/", mustWork = FALSE)
}

# Appends the rows of `x`. Returns the columns as shared_names() takes them. `earlier` is NULL, or
# that result for the rows before.
write_rows <- function(writer, x, arg, earlier = NULL) {
  check_usable(x, arg)
  is_table <- is_streamed_table(x)
  input <- if (is_table) table_part(x, arg) else as_source(x, arg)
  count <- if (is_table) length(input$block) else input$columns
  check_extent(list(arg = arg, rows = 0, columns = count))
  columns <- list(arg = arg, block = seq_len(count), names = input$names)
  if (!is.null(earlier)) {
    columns <- replace(earlier, "names", list(shared_names(list(earlier, columns))))
  }
  append <- function(cells, ...) {
    check_extent(list(arg = "x", rows = writer$rows + nrow(cells), columns = count))
    append_npy(writer, cells)
  }
  if (is_table) {
    for_table_blocks(input, seq_len(count), append)
  } else {
    step <- block_rows(count)
    for (first in seq(1, by = step, length.out = ceiling(input$rows / step))) {
      append(source_rows(input, first:min(first + step - 1, input$rows)))
    }
  }
  columns
}

write_generated <- function(writer, next_block) {
  columns <- NULL
  calls <- 0
  while (!is.null(block <- reading("x", next_block()))) {
    calls <- calls + 1
    columns <- write_rows(writer, block, paste0("x() [block ", whole(calls), "]"), columns)
  }
  if (is.null(columns)) {
    abort_argument("`x` returned NULL at once, so there are no columns to write.")
  }
  columns
}
