# The argument `scale` of kmeans_by(). Each group gets the divisors that a call for it alone would
# have: see R/kmeans-divisors.R.

# NULL, TRUE, or a list with the divisors of each group.
check_group_scale <- function(scale, groups) {
  check <- function(i) check_scale(scale, group_columns(groups, i))
  if (is.null(scale) || is.logical(scale)) {
    check(1L)
  } else if (groups$kind == "elements") {
    lapply(seq_along(groups$sizes), function(i) in_group(groups, i, check(i)))
  } else {
    rep.int(list(check(1L)), length(groups$sizes))
  }
}

# Adds the `divisors` to prepared groups.
scale_groups <- function(groups, input, scale, threads) {
  groups$divisors <- if (isTRUE(scale)) standard_group_divisors(groups, input, threads) else scale
  if (!omits_after_scaling(input)) {
    return(groups)
  }
  kept <- lapply(seq_along(groups$sizes), function(i) {
    source <- divided_group_source(groups, i)
    or_default(scan_usable_rows(source, input$metric, input$precision), kept_rows(source))
  })
  if (groups$kind == "rows") {
    groups$source$kept <- sort(unlist(kept))
  } else {
    for (i in which(lengths(kept) < groups$sizes)) {
      groups$elements[[i]]$kept <- kept[[i]]
    }
  }
  count_rows_in_use(groups, input)
}

standard_group_divisors <- function(groups, input, threads) {
  gpu <- source_gpu(stacked_source(groups))
  pass <- list(groups = groups_for(groups, use_gpus(list(), gpu)), gpu = gpu, threads = threads)
  found <- .Call(C_standard_divisors, pass)
  if (failed(found)) abort_group(found, groups, input, k = NULL) else found
}

divided_group_source <- function(groups, i) {
  source <- group_source(groups, i)
  source$divisors <- if (!is.null(groups$divisors)) groups$divisors[[i]]
  source
}

# `starts` has NULL for a group whose start is drawn.
scaled_group_starts <- function(starts, groups) {
  for (i in which(lengths(starts) > 0L)) {
    starts[[i]] <- in_group(groups, i, scaled_start(starts[[i]], groups$divisors[[i]]))
  }
  starts
}
