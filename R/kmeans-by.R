# kmeans_by(): checks what differs from a single fit, and runs the fits of all groups in one call.

#' k-means for each of many groups
#'
#' Fits each group of rows on its own, and runs many fits at once: on all threads of the CPU, or on
#' all of a GPU. Each fit is [identical()] to what [kmeans_cuda()] gives for that group with the
#' same arguments and `seed`, in every field but `backend`.
#'
#' Small groups run in *batches* of many at a time. A larger group runs alone, as
#' it would in [kmeans_cuda()]. So do all groups with `refine`, `batch_size`, `init = "afkmc2"` or a
#' `verbosity` above 0. All groups get the same seed. A call uses at most one GPU.
#'
#' A group that has fewer distinct rows than `clusters` gets one cluster for each of them. One
#' warning of class `cudakmeans_warning_few_rows` names those groups, and its field `groups` has all
#' their names. An error that is due to one group names it, in its message and in its field `group`.
#' So does the error for a group without any usable row. An interrupted call keeps no fit, and
#' leaves nothing for [latest_centers()].
#'
#' The groups of a file or a `DelayedMatrix` are read one by one, which is fastest if each group's
#' rows lie together.
#'
#' With `scale = TRUE`, each group is divided by its own standard deviations. To have all groups in
#' the same units, give the divisors.
#'
#' With `workers`, each worker fits whole groups. If one dies, the others take over its groups.
#'
#' @param samples With `by`, any data that [kmeans_cuda()] takes. Without it, one of:
#'   * a grouped tibble, whose grouping columns are then left out;
#'   * a list, each element of which is the data of one group. They may have different columns;
#'   * an array or a [gpu_array] of three dimensions, whose slices `[, , i]` are the groups.
#' @param clusters The number of clusters or a matrix of starting centres, for all groups. Or a
#'   vector or list with one for each group: in the order of the result, or named as its fits are.
#' @param by `NULL`, or what tells the groups apart: a vector with a value for each row, a list of
#'   such vectors, or the names of columns of `samples`. Named columns are not clustered. The groups
#'   are the combinations that occur, in the order and with the names that [split()] gives them.
#'   But values that differ are never one group, even if they print alike, and `NA` is a value like
#'   any other, which comes last.
#' @param ... For `kmeans_by()`, other arguments of [kmeans_cuda()], by their full names, apart from
#'   `out`. `weights` has a value for each row of `samples`. For a list or an array, those are the
#'   rows of all groups in turn, and it may be a list with a vector for each group. For `print()`,
#'   passed on to [print.data.frame()].
#' @param x,object A result of `kmeans_by()`.
#' @param method `"centers"` for the centre of each row's cluster, or `"classes"` for its label.
#' @param digits The number of significant digits to show.
#' @param row.names `NULL`, or names for the rows.
#' @param optional Not used.
#' @return A list of class `"kmeans_by"`, with a result of [kmeans_cuda()] for each group, under its
#'   name. Subsetting it with `[` gives a plain list.
#'
#'   `as.data.frame()` gives one row for each group. Its columns are those that tell the groups
#'   apart, and then `rows`, `k`, `tot.withinss`, `betweenss`, `totss`, `iter` and `ifault`.
#'
#'   `fitted()` gives a label or a centre for each row, in the order of the rows of `samples`.
#'   Labels count from 1 within each group. `print()` returns `x`, invisibly.
#' @seealso [kmeans_path()] for several numbers of clusters in the same data.
#' @examples
#' fits <- kmeans_by(iris, 2, by = "Species", seed = 1)
#' fits
#' fits$setosa$centers
#' table(iris$Species, fitted(fits, "classes"))
#'
#' # How much the sum of squares varies among 200 bootstrap samples
#' resampled <- replicate(200, faithful[sample(272, replace = TRUE), ], simplify = FALSE)
#' quantile(as.data.frame(kmeans_by(resampled, 2))$tot.withinss)
#' @export
kmeans_by <- function(samples, clusters, by = NULL, ...) {
  args <- passed_fit_args(
    list(samples = if (!missing(samples)) samples, clusters = if (!missing(clusters)) clusters),
    c("samples", "clusters")[!c(missing(samples), missing(clusters))], list(...), "the third, `by`,"
  )
  require_fit_args(attr(args, "given"))
  if (!is.null(args$out)) {
    abort_argument("`out` holds one fit, and groups have one each. Use `kmeans_cuda()`.")
  }
  settings <- fit_settings(args)
  input <- settings$input
  groups <- as_groups(args$samples, by)
  weights <- check_group_weights(args$weights, groups)
  scale <- check_group_scale(args$scale, groups)
  start <- group_starts(args$clusters, args$init, groups)
  resources <- group_resources(args, groups, start$k, settings$options)

  groups <- prepare_groups(groups, input, scale, on_cpu = resources$gpu == 0L)
  if (!is.null(scale)) {
    groups <- scale_groups(groups, input, scale, resources$threads)
    start$starts <- scaled_group_starts(start$starts, groups)
  }
  input$weights <- group_weights_in_use(weights, groups)
  asked <- start$k
  start$k <- pmin.int(asked, groups$sizes + 1)
  options <- with_start(settings$options, start, settings$seed)
  the$checkpoint <- NULL
  result <- if (is.null(resources$workers)) {
    fit_groups(groups, input, options, resources)
  } else {
    fit_groups_on_workers(groups, input, options, resources)
  }
  if (failed(result)) {
    abort_group(result, groups, input, asked)
  }
  warn_of_few_rows(groups, which(result$k < asked))
  report_fits(result, options, settings$verbosity, function(i) name_groups(groups, i))
  fits <- amend_group_fits(result$fits, groups, input)
  names(fits) <- groups$names
  structure(fits, groups = groups[names(groups) %in% c("keys", "index")], class = "kmeans_by")
}

# Returns what check_start() does, but with a `k` for each group and a list of their `starts`, which
# has NULL for a group whose start is drawn. `all_given` is NULL unless there is no such group.
group_starts <- function(clusters, init, groups) {
  count <- length(groups$sizes)
  method <- check_init(if (!is_centres(init)) init)
  clusters <- one_for_each_group(clusters, groups)
  k <- rep.int(NA_real_, count)
  starts <- vector("list", count)
  if (!is_centres(init)) {
    if (is.list(clusters)) {
      given <- which(are_ready_centres(clusters, groups))
      starts[given] <- clusters[given]
      k[given] <- .Call(C_plain_shapes, clusters[given])[, 1L]
    } else {
      valid <- is.finite(clusters) & clusters >= 1 & clusters == trunc(clusters)
      k[valid] <- clusters[valid]
    }
  }
  for (i in which(is.na(k))) {
    start <- in_group(groups, i, check_start(clusters[[i]], init, group_columns(groups, i)))
    k[i] <- start$k
    starts[i] <- list(start$start)
  }
  for (i in which(pmin.int(k, groups$sizes + 1) > the$limits$clusters)) {
    in_group(groups, i, abort_many_clusters(k[i]))
  }
  c(method, list(k = k, starts = starts, all_given = if (all(lengths(starts) > 0L)) TRUE))
}

# A list, or a vector of doubles.
one_for_each_group <- function(clusters, groups) {
  count <- length(groups$sizes)
  check_usable(clusters, "clusters")
  if (length(dim(clusters)) == 2L) {
    return(rep.int(list(clusters), count))
  }
  if (!is.list(clusters) && !is.numeric(to_base(clusters))) {
    abort_value("clusters", "a number or a matrix of centres, or one for each group", clusters)
  }
  names <- names(clusters)
  clusters <- if (is.list(clusters)) unname(unclass(clusters)) else as_doubles(clusters, "clusters")
  if (length(clusters) == 1L && !any(names %in% groups$names)) {
    return(rep.int(clusters, count))
  }
  if (length(clusters) != count && is.null(names)) {
    abort_argument(
      "`clusters` must have one value, or one for each of the ", counted(count, "group"), ", not ",
      whole(length(clusters)), "."
    )
  }
  clusters[match_groups(names, groups, "clusters")]
}

# For each group, its position among `names`, or its own position if there are none.
match_groups <- function(names, groups, arg) {
  if (is.null(names) || same_names(names, groups$keys[[1L]])) {
    return(seq_along(groups$sizes))
  }
  positions <- match(groups$names, names)
  if (anyNA(positions)) {
    abort_argument(
      "`", arg, "` has names, but none for ", name_groups(groups, which(is.na(positions))),
      ". To match by position, use `unname()`."
    )
  }
  positions
}

# Which elements of a list native code can take as they are, as the starts of their groups.
are_ready_centres <- function(starts, groups) {
  ready <- .Call(C_plain_shapes, starts)[, 2L] == groups$columns & vapply(starts, is.double, NA)
  ready <- ready & !is.na(ready)
  ready[ready] <- is.finite(vapply(starts[ready], sum, 0))
  for (i in which(ready & lengths(lapply(starts, dimnames)) > 0L)) {
    names <- dimnames(starts[[i]])[[2L]]
    ready[i] <- is.null(names) || same_names(names, group_columns(groups, i)$names)
  }
  ready
}

# The number of a group's `columns`, and their `names`.
group_columns <- function(groups, i) {
  names <- if (groups$kind == "elements") group_source(groups, i)$names else groups$column_names
  list(columns = groups$columns[i], names = names)
}

# One vector: in the order of the rows of `samples`, or of all groups in turn.
check_group_weights <- function(weights, groups) {
  if (is.list(weights) && groups$kind != "rows" && length(weights) == length(groups$sizes)) {
    weights <- weights[match_groups(names(weights), groups, "weights")]
    weights <- unlist(lapply(seq_along(weights), function(i) {
      own <- or_default(weights[[i]], rep.int(1, groups$sizes[i]))
      in_group(groups, i, check_weights(own, list(rows = groups$sizes[i])))
    }))
  }
  check_weights(weights, list(rows = sum(as.double(groups$sizes))))
}

# The weights of the rows in use, group after group.
group_weights_in_use <- function(weights, groups) {
  if (is.null(weights)) {
    return(NULL)
  }
  used <- if (is.null(groups$kept)) weights else weights[groups$kept + 1]
  group <- rep.int(seq_along(groups$sizes), groups$sizes)
  positive <- tabulate(group[which(used > 0)], length(groups$sizes))
  for (i in c(group[!is.finite(used) | used < 0], which(positive == 0L))) {
    before <- sum(as.double(groups$all_rows[seq_len(i - 1L)]))
    own <- if (groups$kind == "rows") weights else weights[before + seq_len(groups$all_rows[i])]
    in_group(groups, i, weights_in_use(own, group_source(groups, i)))
  }
  used
}

# The back end is chosen for all groups together. Memory must suffice for the largest.
group_resources <- function(args, groups, k, options) {
  rows <- as.double(groups$sizes)
  k <- pmin.int(k, rows)
  resources <- choose_resources(
    args$backend, args$device, args$threads, sum(rows), sum(rows * groups$columns) / sum(rows),
    sum(rows * k) / sum(rows), options$n_init * expected_passes(options),
    source = stacked_source(groups), workers = args$workers, most_gpus = 1,
    filtered = !limits_sizes(options)
  )
  largest <- which.max(k * groups$columns + rows)
  shape <- list(rows = rows[largest], columns = groups$columns[largest])
  resources <- admit_job(resources, function(resources) {
    in_group(groups, largest, require_memory_for_centres(k[largest], shape, resources, options))
  })
  require_host_memory(
    sum(4 * rows + 8 * k * (groups$columns + 2) + 1500),
    paste("The fits of", counted(length(rows), "group"), "need"), "Fit fewer groups at a time"
  )
  resources
}

# Returns the native result, or a failure with the attribute `group`.
fit_groups <- function(groups, input, options, resources) {
  input$source <- list(parts = list())
  run_native(input, resources, function(input, resources) {
    input$groups <- groups_for(groups, resources)
    .Call(C_kmeans_by, input, options, resources)
  })
}

abort_group <- function(failure, groups, input, k) {
  i <- attr(failure, "group")
  input$source <- divided_group_source(groups, i)
  if (failure$kind == "argument") {
    in_group(groups, i, abort_fit(failure, input, k[i]))
  }
  abort_failure(failure)
}

warn_of_few_rows <- function(groups, short) {
  if (length(short) > 0L) {
    warn(
      "few_rows", "There are fewer distinct rows than `clusters` in ", name_groups(groups, short),
      ", so each distinct row there is a cluster.",
      fields = list(groups = groups$names[short])
    )
  }
}

# Only some groups need amend_fit(), which would take longer than their fits.
amend_group_fits <- function(fits, groups, input) {
  if (!is.null(groups$divisors)) {
    fits <- Map(in_data_units, fits, groups$divisors)
  }
  weights <- input$weights
  members <- if (any(groups$sizes < groups$all_rows) && groups$kind == "rows") {
    split(seq_along(groups$index), groups$index)
  }
  needy <- c(which(groups$sizes < groups$all_rows), groups$described)
  for (i in if (is.null(weights)) unique(needy) else seq_along(fits)) {
    input$weights <- weights[group_span(groups, i)]
    input$source <- if (groups$kind == "elements") {
      group_source(groups, i)
    } else if (!is.null(members)) {
      rows <- members[[i]]
      kept <- match(groups$order[group_span(groups, i)] + 1L, rows) - 1L
      list(rows = length(rows), kept = kept, row_names = group_row_names(groups, rows))
    }
    fits[[i]] <- amend_fit(fits[[i]], input)
  }
  fits
}

# The names of some `rows` of one source, as src/r/groups.c gives them.
group_row_names <- function(groups, rows) {
  or_default(groups$row_names[rows], if (groups$numbers_rows) as.character(rows))
}
