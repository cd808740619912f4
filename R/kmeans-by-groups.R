# Describes the groups of kmeans_by(), without copying their rows.
#
# A description has the groups' `names`, their `keys` as a list of columns, and for each group its
# `columns` and the `sizes` of its rows in use. Its `kind` says where the rows lie:
# * "rows": in one `source`. `index` has each row's group, and `order` the rows in use, from 0,
#   group after group. With `numbers_rows`, rows without names are named by their numbers.
# * "elements": in a list of `elements`, each of them plain (src/r/plain.h) or a source.
#   `described` has the positions of the sources.
# * "slices": in an `array` of three dimensions.
# The first and the last have the `row_names` and `column_names` of the whole. With `scale`,
# `divisors` is a list of those of each group. src/r/groups.c reads the description.

as_groups <- function(samples, by) {
  check_usable(samples, "samples")
  groups <- if (is_streamed_table(samples)) {
    table_groups(samples, by)
  } else if (!is.null(by)) {
    groups_by(samples, by)
  } else if (inherits(samples, "grouped_df")) {
    tibble_groups(samples)
  } else if (is_stack(samples)) {
    element_groups(samples)
  } else if (length(dim(samples)) == 3L) {
    slice_groups(samples)
  } else {
    abort_argument(
      "`by` is needed, unless `samples` is a grouped tibble, a list, or an array of three ",
      "dimensions. For one fit, use `kmeans_cuda()`."
    )
  }
  if (length(groups$sizes) == 0L) {
    abort_argument("`samples` has no groups.")
  }
  groups
}

# `by` is a vector, a list of vectors, or names of columns.
groups_by <- function(samples, by) {
  if (inherits(samples, "grouped_df")) {
    abort_grouped_and_by()
  }
  names <- if (is.data.frame(samples)) names(samples) else colnames(samples)
  if (names_columns(by, names, NROW(samples))) {
    source <- source_without(samples, by)
    return(row_groups(samples, source, key_columns(samples, by)))
  }
  keys <- if (is.list(by) && !inherits(by, "POSIXlt")) as.list(by) else list(by)
  unnamed <- if (is.null(names(keys))) seq_along(keys) else which(!nzchar(names(keys)))
  names(keys)[unnamed] <- if (length(keys) == 1L) "group" else paste0("group", unnamed)
  row_groups(samples, check_samples(samples), keys)
}

abort_grouped_and_by <- function() {
  abort_argument("`samples` is grouped and `by` is given. Use `ungroup()`, or leave out `by`.")
}

# Whether `by` holds some of the column `names`, and not a value for each of the `rows`. Text that
# can be neither is an error.
names_columns <- function(by, names, rows) {
  if (!is.character(by) || is.object(by) || length(by) == 0L) {
    return(FALSE)
  }
  lacking <- setdiff(by, names)
  are_names <- length(lacking) == 0L && !anyDuplicated(by)
  if (all(!are_names, length(by) <= length(names), length(by) != rows)) {
    abort_argument("`by` names ", if (length(lacking) > 0L) {
      paste0("columns that `samples` lacks: ", listed(quoted(lacking)), ".")
    } else {
      "a column twice."
    })
  }
  are_names
}

source_without <- function(samples, columns) {
  source <- as_source(samples, "samples", function(names, count) which(!names %in% columns))
  check_has_rows(source$rows)
  source
}

key_columns <- function(samples, columns) {
  lapply(stats::setNames(nm = columns), function(column) {
    if (is.data.frame(samples)) {
      return(.subset2(samples, column))
    }
    as.vector(source_rows(as_source(samples, "samples", function(names, n) match(column, names))))
  })
}

# The groups are the combinations of `keys` that occur, in the order that split() gives them.
row_groups <- function(samples, source, keys) {
  if (length(keys) == 0L) {
    abort_argument("`by` is an empty list.")
  }
  keys <- lapply(keys, check_key, source$rows)
  combine <- function(fast, slow) key_codes(fast + (slow - 1) * max(fast))
  index <- Reduce(combine, lapply(keys, key_codes))
  first <- match(seq_len(max(index)), index)
  indexed_groups(samples, source, index, lapply(keys, `[`, first))
}

check_key <- function(key, rows) {
  key <- if (inherits(key, "POSIXlt")) as.POSIXct(key) else to_base(key)
  if (is.null(key) || !is.atomic(key) || is.raw(key) || NCOL(key) > 1L) {
    abort_value("by", "a vector, a list of vectors, or names of columns", key)
  }
  if (length(key) != rows) {
    abort_argument(
      "`by` must have one value for each of the ", counted(rows, "row"), " of `samples`, not ",
      whole(length(key)), "."
    )
  }
  key
}

# The rank of each value among the distinct ones, with NA last. The bits of an integer64 may be
# those of NaN, so its values are compared as text.
key_codes <- function(key) {
  if (is.factor(key)) {
    key <- as.integer(key)
  }
  comparable <- if (inherits(key, "integer64")) as.character else unclass
  match(comparable(key), comparable(sort(unique(key), na.last = TRUE)))
}

# Numbers get as many digits as it takes to tell them apart.
key_names <- function(key) {
  names <- as.character(key)
  print_alike <- is.double(key) && !is.object(key) && anyDuplicated(names[!duplicated(key)]) > 0L
  if (print_alike) sprintf("%.17g", key) else names
}

tibble_groups <- function(samples) {
  table <- unclass(attr(samples, "groups"))
  keys <- table[names(table) != ".rows"]
  if (!all(vapply(keys, function(key) is.null(dim(key)), NA))) {
    abort_argument("`samples` is grouped by a column that is a table. Group it by plain columns.")
  }
  rows <- unclass(table$.rows)
  used <- which(lengths(rows) > 0L)
  source <- source_without(samples, names(keys))
  listed_rows <- unlist(rows, use.names = FALSE)
  index <- rep.int(seq_along(used), lengths(rows)[used])[match(seq_len(source$rows), listed_rows)]
  if (length(listed_rows) != source$rows || anyNA(index)) {
    abort_argument("The groups of `samples` do not match its rows. Call `group_by()` again.")
  }
  indexed_groups(samples, source, index, lapply(keys, `[`, used))
}

# Rows that are cut from a data frame keep their numbers as names. Those of a tibble or a data.table
# do not.
indexed_groups <- function(samples, source, index, keys) {
  names <- do.call(paste, c(unname(lapply(keys, key_names)), sep = "."))
  list(
    kind = "rows", source = source, index = index, order = order(index) - 1L, keys = keys,
    names = make.unique(names), sizes = tabulate(index, length(names)),
    columns = rep.int(source$columns, length(names)),
    row_names = source$row_names, column_names = as.vector(source$names),
    numbers_rows = is.data.frame(samples) && !inherits(samples, c("tbl_df", "data.table"))
  )
}

# The `names` and `keys` of groups that are numbered unless they have names.
numbered_groups <- function(names, count) {
  if (is.null(names)) {
    return(list(names = as.character(seq_len(count)), keys = list(group = seq_len(count))))
  }
  unnamed <- which(is.na(names) | !nzchar(names))
  names[unnamed] <- unnamed
  list(names = make.unique(names), keys = list(group = names))
}

element_groups <- function(samples) {
  elements <- unclass(samples)
  groups <- numbered_groups(names(elements), length(elements))
  attributes(elements) <- NULL
  shapes <- .Call(C_plain_shapes, elements)
  groups$described <- which(is.na(shapes[, 1L]))
  for (i in groups$described) {
    elements[[i]] <- in_group(groups, i, check_samples(elements[[i]]))
    shapes[i, ] <- as.integer(c(elements[[i]]$rows, elements[[i]]$columns))
  }
  c(groups, list(
    kind = "elements", elements = elements, sizes = shapes[, 1L], columns = shapes[, 2L]
  ))
}

slice_groups <- function(samples) {
  if (!is_gpu_array(samples)) {
    if (!holds_numbers(samples)) {
      abort_value("samples", "an array of numbers", samples)
    }
    samples <- own_values(samples, "`samples`")
  }
  shape <- dim(samples)
  check_extent(list(arg = "samples", rows = shape[1L], columns = shape[2L]))
  check_has_rows(shape[1L])
  names <- dimnames(samples)
  c(numbered_groups(names[[3L]], shape[3L]), list(
    kind = "slices", array = samples, sizes = rep.int(as.integer(shape[1L]), shape[3L]),
    columns = rep.int(as.integer(shape[2L]), shape[3L]),
    row_names = as.vector(names[[1L]]), column_names = as.vector(names[[2L]])
  ))
}

is_described <- function(element) {
  is.list(element) && !is.object(element)
}

# The positions of a group's values among those of all groups, which follow each other.
group_span <- function(groups, i) {
  groups$ends[i] - groups$sizes[i] + seq_len(groups$sizes[i])
}

# A source for one group. If the rows are those of a larger source, it is that one with `kept`.
group_source <- function(groups, i) {
  switch(groups$kind,
    rows = replace(groups$source, "kept", list(groups$order[group_span(groups, i)])),
    elements = {
      element <- groups$elements[[i]]
      if (is_described(element)) element else as_source(element, "samples")
    },
    slices = {
      slice <- groups$array[, , i, drop = FALSE]
      dim(slice) <- dim(slice)[1:2]
      names <- list(names = groups$column_names, row_names = groups$row_names)
      replace(as_source(slice, "samples"), names(names), names)
    }
  )
}

# The same groups, with `f(source)` in place of each source that is not plain.
map_sources <- function(groups, f) {
  if (groups$kind == "rows") {
    groups$source <- f(groups$source)
  }
  for (i in groups$described) {
    groups$elements[[i]] <- in_group(groups, i, f(groups$elements[[i]]))
  }
  groups
}

# As source_for().
groups_for <- function(groups, resources) {
  if (is_gpu_array(groups$array) && place_of(groups$array) != resources$gpu) {
    groups$array <- moved(groups$array, resources$gpu)
  }
  map_sources(groups, function(source) source_for(source, resources))
}

# All parts of the groups' sources, by which a back end is chosen. One part stands for the plain
# ones.
stacked_source <- function(groups) {
  if (groups$kind == "rows") {
    return(groups$source)
  }
  described <- groups$described
  rest <- list(rows = sum(as.double(groups$sizes)) - sum(groups$sizes[described]))
  rest$array <- if (is_gpu_array(groups$array)) groups$array
  parts <- lapply(groups$elements[described], `[[`, "parts")
  list(parts = c(unlist(parts, recursive = FALSE), list(rest)))
}

# Reads the rows as prepare_source() does. It adds `kept`, which is NULL or the rows in use from 0,
# counted as `weights` are, and it leaves the others out of `order` and `sizes`.
prepare_groups <- function(groups, input, scale, on_cpu) {
  precision <- precision_before_scaling(input, scale)
  prepare <- function(x) prepare_source(x, input$na, input$metric, precision, on_cpu)
  all_rows <- groups$all_rows <- groups$sizes
  if (input$na == "omit" && groups$kind != "rows") {
    groups$elements <- lapply(seq_along(all_rows), group_source, groups = groups)
    groups[c("kind", "array", "described")] <- list("elements", NULL, seq_along(all_rows))
  }
  groups <- map_sources(groups, if (groups$kind == "rows" && input$na == "error") {
    function(source) hold_sparse(source, on_cpu)
  } else {
    prepare
  })
  count_rows_in_use(groups, input)
}

# Brings `kept`, `order`, `sizes` and `ends` into line with the `kept` of the groups' sources.
count_rows_in_use <- function(groups, input) {
  all_rows <- groups$all_rows
  if (input$na == "omit" && groups$kind == "elements") {
    kept <- lapply(groups$elements, kept_rows)
    groups$sizes <- lengths(kept)
    groups$kept <- unlist(kept) + rep.int(cumsum(as.double(all_rows)) - all_rows, groups$sizes)
  } else if (!is.null(groups$source$kept)) {
    kept <- groups$source$kept
    groups$order <- kept[order(groups$index[kept + 1L])]
    groups$sizes <- tabulate(groups$index[kept + 1L], length(all_rows))
  }
  if (groups$kind == "rows") {
    groups$kept <- groups$order
  }
  groups$ends <- cumsum(as.double(groups$sizes))
  for (i in which(groups$sizes == 0L)) {
    in_group(groups, i, abort_argument(
      "It has only ", omitted_rows(input$metric), ", so `na = \"omit\"` leaves none."
    ))
  }
  groups
}

# Returns `code`. An error of the package's gets the name of group `i`, in its message and as the
# field `group`.
in_group <- function(groups, i, code) {
  withCallingHandlers(code, cudakmeans_error = function(error) {
    error$group <- groups$names[i]
    error$message <- paste0("In group ", quoted(error$group), ": ", error$message)
    stop(error)
  })
}

name_groups <- function(groups, positions) {
  paste(if (length(positions) == 1L) "group" else "groups", listed(quoted(groups$names[positions])))
}

# For a grouped tibble that is clustered as one table.
note_grouping <- function(samples) {
  columns <- setdiff(names(attr(samples, "groups")), ".rows")
  message(structure(
    list(call = NULL, message = paste0(
      "`samples` is grouped by ", listed(quoted(columns)), ", which this call clusters like any ",
      "other column. For a fit to each group, use `kmeans_by()`. To silence this, `ungroup()` it.\n"
    )),
    class = c("cudakmeans_message_grouped", "message", "condition")
  ))
}
