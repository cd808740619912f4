# The clusters that a caller may give to speed a search. Only their form is checked: whether they
# fit the samples does not affect the result.

# Returns the number of `clusters`, and whichever of `centroids` and `assignments` were given.
check_clusters <- function(centroids, assignments, samples) {
  hints <- list(clusters = 0)
  if (!is.null(centroids)) {
    given <- matched_source(centroids, "centroids", samples, "`samples`")
    if (given$rows == 0) {
      abort_argument("`centroids` has no rows.")
    }
    hints <- list(clusters = given$rows, centroids = finite_cells(given, "Centres must be finite."))
  }
  if (!is.null(assignments)) {
    hints$assignments <- check_assignments(assignments, samples, if (hints$clusters > 0) given$rows)
    hints$clusters <- max(hints$clusters, hints$assignments)
  }
  if (hints$clusters > the$limits$clusters) {
    abort_argument(
      "`", if (is.null(centroids)) "assignments" else "centroids", "` has ", whole(hints$clusters),
      " clusters, and the limit is ", whole(the$limits$clusters), "."
    )
  }
  hints
}

# `clusters` is NULL without centroids.
check_assignments <- function(assignments, samples, clusters) {
  labels <- as_doubles(assignments, "assignments")
  if (length(labels) != samples$rows) {
    abort_argument(
      "`assignments` must have one value for each of the ", counted(samples$rows, "row"),
      " of `samples`, not ", whole(length(labels)), "."
    )
  }
  most <- if (is.null(clusters)) Inf else clusters
  wrong <- which(!is.finite(labels) | labels < 1 | labels > most | labels != trunc(labels))
  if (length(wrong) > 0L) {
    row <- wrong[1L]
    abort_argument(
      "`assignments` must be whole numbers from 1",
      if (!is.null(clusters)) paste0(" to ", whole(most), ", the number of `centroids`"),
      ", but that of ", name_row(samples, row), " is ", describe(labels[row]), ".",
      if (identical(labels[row], 0)) " If they count from 0, add 1.",
      fields = list(row = row)
    )
  }
  # Core keeps a centre for every number up to the largest.
  if (is.null(clusters) && max(labels) > samples$rows) {
    labels <- match(labels, unique(labels))
  }
  as.integer(labels)
}
