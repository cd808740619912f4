# The plain loops of plain/plain.c, which are quick enough for thousands of cases.

# lintr does not see the other helper files.
# nolint start: object_usage_linter.

# Builds one C file in a temporary folder, and returns the library's path.
build_c <- function(source, flags) {
  folder <- tempfile()
  dir.create(folder)
  file.copy(source, folder)
  withr::local_dir(folder)
  withr::local_envvar(PKG_CFLAGS = flags, R_TESTS = "")
  command <- c("CMD", "SHLIB", list.files())
  r <- file.path(R.home("bin"), "R")
  log <- suppressWarnings(system2(r, command, stdout = TRUE, stderr = TRUE))
  if (!is.null(attr(log, "status"))) {
    stop(paste(log, collapse = "\n"))
  }
  file.path(folder, sub("[.]c$", .Platform$dynlib.ext, command[3]))
}

load_plain_loops <- function(source = testthat::test_path("plain", "plain.c")) {
  if (!"plain" %in% names(getLoadedDLLs())) {
    dyn.load(build_c(source, "-ffp-contract=off"))
  }
}

# The k nearest rows of `x` to each row of `query`, or to each other row of `x`.
plain_nearest <- function(x, query, k = 1L) {
  own <- is.null(query)
  query <- if (own) x else query
  cells <- nrow(query) * k
  found <- .C(
    "plain_nearest", as.double(t(x)), as.double(t(query)),
    as.integer(c(ncol(x), nrow(x), nrow(query), k, own)),
    index = integer(cells), squared = double(cells), PACKAGE = "plain"
  )
  lapply(found[c("index", "squared")], matrix, ncol = k, byrow = TRUE)
}

plain_units <- function(x) {
  t(.C("plain_units", t(x), rev(dim(x)), PACKAGE = "plain")[[1]])
}

# The numbers of the first `most` distinct rows, or of all if they are fewer.
plain_distinct <- function(x, most) {
  sizes <- as.integer(c(rev(dim(x)), most))
  first <- .C("plain_distinct", t(x), sizes, integer(most), PACKAGE = "plain")[[3]]
  first[first > 0L]
}

# The rows on which a case's reference distances are computed: rounded to its precision, with its
# scale removed, and normalised under cosine.
judged_rows <- function(x, case) {
  if (is.null(x)) {
    return(NULL)
  }
  x <- (if (case$precision == "double") x else rounded_to(x, case$precision)) * 2^-case$power
  if (case$metric == "cos") plain_units(x) else x
}

# The factor by which the package's distances and centres exceed those of these rows.
judged_unit <- function(case) {
  if (case$metric == "cos") 1 else 2^case$power
}

unsquared <- function(squared, case) {
  if (case$metric == "cos") 2 * asin(pmin(sqrt(squared) / 2, 1)) else sqrt(squared) * 2^case$power
}

# Each of these returns the names of what is wrong in a result.

judge_search <- function(nn, case) {
  plain <- plain_nearest(judged_rows(case$x, case), judged_rows(case$query, case), case$k)
  names(which(!c(
    index = identical(nn$index, plain$index),
    distance = identical(nn$distance, unsquared(plain$squared, case))
  )))
}

judge_pairs <- function(pairs, case) {
  expected <- reference_pairs(case$x, case$radius, case$query, case$metric)
  names(which(!mapply(identical, expected, pairs[names(expected)])))
}

judge_prediction <- function(values, case) {
  plain <- plain_nearest(case$centres / judged_unit(case), judged_rows(case$x, case))
  expected <- if (case$type == "cluster") plain$index else unsquared(plain$squared, case)
  case$type[!identical(values, c(expected))]
}

judge_fit <- function(fit, case) {
  x <- judged_rows(case$x, case)
  unit <- judged_unit(case)
  centres <- unname(fit$centers) / unit
  weights <- if (is.null(case$options$weights)) rep(1, nrow(x)) else case$options$weights
  plain <- plain_nearest(centres, x)
  labels <- c(plain$index)
  withinss <- c(sums_by(weights * plain$squared, labels, case$k)) * unit * unit
  close <- fit$withinss == withinss | abs(fit$withinss - withinss) <= 1e-11 * withinss + 1e-300
  kept_start <- is.matrix(case$clusters) && case$options$tolerance == 1
  names(which(!c(
    cluster = identical(fit$cluster, labels),
    size = identical(fit$size, tabulate(labels, case$k)) && (kept_start || all(fit$size > 0L)),
    withinss = isTRUE(all(close)),
    centers = are_means(centres, x, weights, labels_before(fit, case, x, weights), case$metric)
  )))
}

# The labels whose cluster means the centres must equal, if those labels are known. They are not if
# a cluster became empty, since its centre was then relocated to a row.
labels_before <- function(fit, case, x, weights) {
  options <- case$options
  if (!is.null(options$batch_size) || options$tolerance == 1 || options$refine) {
    return(NULL)
  }
  if (options$tolerance == 0 && fit$ifault == 0L) {
    return(fit$cluster)
  }
  if (is.matrix(case$clusters) && fit$iter == 2L) labels_of_start(fit, case, x, weights)
}

labels_of_start <- function(fit, case, x, weights) {
  start <- judged_rows(case$clusters, replace(case, "precision", "double"))
  labels <- c(plain_nearest(start, x)$index)
  on_row <- plain_nearest(x, fit$centers / judged_unit(case))$squared == 0
  sizes <- tabulate(labels[weights > 0], case$k)
  if (all(sizes > 0L) && !any(on_row & sizes > 1L)) labels
}

# The comparison allows for the rounding of R's sums in double precision. The package's own sums are
# exact.
are_means <- function(centres, x, weights, labels, metric) {
  if (is.null(labels)) {
    return(TRUE)
  }
  k <- nrow(centres)
  totals <- c(sums_by(weights, labels, k))
  means <- sums_by(weights * x, labels, k) / totals
  slack <- 1e-12 * sums_by(weights * abs(x), labels, k) / totals
  if (metric == "cos") {
    centres <- centres * sqrt(rowSums(means^2))
    slack <- 1e-12
  }
  isTRUE(all(abs(centres - means) <= slack))
}

sums_by <- function(x, labels, k) {
  sums <- matrix(0, k, NCOL(x))
  sums[unique(labels), ] <- rowsum(x, labels, reorder = FALSE)
  sums
}
# nolint end
