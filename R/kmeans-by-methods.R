# The table, the printing and the fitted values of a result of kmeans_by().

# The description of the groups, once the list is known to still have a fit for each.
check_group_fits <- function(x, arg) {
  groups <- attr(x, "groups")
  is_whole <- is.list(x) && is.list(groups) && all(lengths(groups$keys) == length(x)) &&
    all(vapply(x, inherits, NA, "kmeans_cuda"))
  if (!is_whole) {
    abort_argument(
      "`", arg, "` no longer has one fit for each of its groups. Use `unclass()` to treat it as a ",
      "plain list."
    )
  }
  groups
}

# One field of each fit, which must be a single number.
group_figures <- function(fits, field, arg) {
  values <- lapply(fits, .subset2, field)
  for (i in which(lengths(values) != 1L | !vapply(values, is.numeric, NA))) {
    check_fit(fits[[i]], paste0(arg, "[[", i, "]]"), field)
  }
  unlist(values, use.names = FALSE)
}

#' @rdname kmeans_by
#' @export
as.data.frame.kmeans_by <- function(x,
                                    row.names = NULL, # nolint: object_name_linter.
                                    optional = FALSE, ...) {
  groups <- check_group_fits(x, "x")
  fits <- unname(unclass(x))
  sizes <- lapply(fits, .subset2, "size")
  figures <- c(
    list(rows = vapply(sizes, sum, 0L), k = lengths(sizes)),
    lapply(stats::setNames(nm = path_fields), group_figures, fits = fits, arg = "x")
  )
  keys <- groups$keys
  names(keys) <- make.unique(c(names(figures), names(keys)))[-seq_along(figures)]
  table <- list2DF(c(keys, figures))
  row.names(table) <- row.names
  table
}

#' @rdname kmeans_by
#' @export
print.kmeans_by <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  table <- as.data.frame(x)
  first <- seq_len(min(length(x), 10L))
  fits <- lapply(first, function(i) check_fit(x[[i]], paste0("x[[", i, "]]"), printed_fields))
  write_wrapped(paste0(
    "K-means in ", counted(length(x), "group"), " with ",
    counted(sum(as.double(table$rows)), "row"), " in all",
    if (is_scaled(fits[[1L]])) ", scaled",
    if (fit_model(fits[[1L]])$metric == "cos") ", by cosine",
    ", on the ", name_backend(fits[[1L]])
  ))
  cat("\n")
  names <- or_default(names(x), as.character(seq_along(x)))
  shown <- cbind(group = shortened(names[first]), table[first, c("rows", "k", "tot.withinss")])
  shown$`between / total` <- percent(vapply(fits, explained_share, 0))
  shown$passes <- table$iter[first]
  print(shown, digits = digits, row.names = FALSE, ...)
  if (length(first) < length(x)) {
    cat("(", length(first), " of ", length(x), " groups: `as.data.frame()` has all)\n", sep = "")
  }
  if (any(table$ifault != 0L)) {
    cat("\n")
    write_wrapped(paste("Stopped by `iter.max`:", listed(shortened(names[table$ifault != 0L]))))
  }
  invisible(x)
}

#' @rdname kmeans_by
#' @export
fitted.kmeans_by <- function(object, method = c("centers", "classes"), ...) {
  method <- match.arg(method)
  index <- check_group_fits(object, "object")$index
  fits <- unname(unclass(object))
  labels <- lapply(fits, .subset2, "cluster")
  rows <- lengths(labels)
  if (any(rows == 0L) || !is.null(index) && !identical(rows, tabulate(index, length(rows)))) {
    abort_argument("The fits in `object` no longer have a label for each row. Fit again.")
  }
  positions <- if (is.null(index)) seq_len(sum(rows)) else order(order(index))
  labels <- unlist(labels)[positions]
  if (method == "classes") {
    return(labels)
  }
  centres <- lapply(fits, .subset2, "centers")
  columns <- lapply(centres, function(own) c(ncol(own), colnames(own)))
  if (length(unique(columns)) > 1L) {
    abort_argument("The groups have different columns. Use `lapply(object, fitted)`.")
  }
  k <- vapply(centres, nrow, 0L)
  do.call(rbind, centres)[rep.int(cumsum(k) - k, rows)[positions] + labels, , drop = FALSE]
}
