# plot() of a fit, in base graphics: its clusters, the profiles of its centres, or its convergence.

#' Plot a fit
#'
#' Draws the clusters on the first two principal components, the centres column by column, or the
#' number of rows that changed cluster in each pass. A plot reads only a sample of the data.
#'
#' A fit does not contain the data, so it can be shared even where the data cannot. To see rows in
#' the plot, pass them as `data`.
#'
#' * `"clusters"` with `data` shows a sample of the rows, each in the colour and symbol of its
#'   nearest centre, on the principal components of that sample. The sample is spread evenly over
#'   the rows and is always the same. Rows with `NA`, `NaN` or `Inf` are left out. The axes point
#'   the same way as in the plot without `data`. Rows that seem to be in other units than the fit
#'   give a warning: see [predict.kmeans_cuda()].
#' * `"clusters"` without `data` shows the centres on their own principal components, weighted by
#'   cluster size. Each is a disc whose area is proportional to the size of its cluster.
#' * `"profiles"` shows each centre as a line across the columns: in colour for the 8 largest
#'   clusters, and in grey for up to 100 more. If there are more than 1,000 columns, it shows the
#'   1,000 in which the centres differ most. For a fit with `scale`, it shows each centre's
#'   difference from the mean, in scaled units.
#' * `"convergence"` shows how many rows changed cluster in each of the first 1,000 passes. The
#'   passes that finish a fit have colours of their own, and those after a round of single moves
#'   include the rows that the round moved. With `nstart`, it shows the best start. With
#'   `batch_size`, it shows mini-batches in place of passes, and the counts are estimates.
#'
#' For a fit with `scale`, give `data` in its own units: the principal components are those of the
#' scaled rows. Data with one or two columns is drawn in those columns and their units, without
#' principal components. Under the cosine metric, rows are drawn at unit length. The colours are the
#' Okabe-Ito palette, which colour-blind readers can tell apart, and the clusters also differ in
#' symbol and number.
#'
#' @param x A result of [kmeans_cuda()].
#' @param data `NULL`, or rows in any form that [predict.kmeans_cuda()] takes: those of the fit, or
#'   new ones. Only the sample is read. Rows are shown with their nearest centre. A fit with `size`
#'   shows its own labels instead, if `data` has as many rows as it has, and those labels suit them.
#' @param type Which plot to draw.
#' @param ... Graphical parameters for [plot.default()], such as `main`, `xlab` or `ylim`.
#' @param sample The most rows of `data` to draw. For data with many columns, the sample is cut to
#'   about 2 million values.
#' @param weights `NULL`, or a weight for each row of `data`. A row's chance to be drawn, and its
#'   influence on the principal components, is in proportion to its weight. A fit does not keep the
#'   weights of its rows. So by default, if it had weights and `data` has as many rows as it did,
#'   each row gets the mean weight of its cluster.
#' @param col,pch `NULL`, or colours and symbols, which are recycled over the clusters.
#' @return What was drawn, invisibly.
#'   * `"clusters"`: a list of two data frames. `centers` has `x`, `y` and `cluster`. `rows` has
#'     those and `row`, the position in `data`; without `data` it is `NULL`.
#'   * `"profiles"`: the part of the centres, or of their scaled differences, that is shown.
#'   * `"convergence"`: a data frame of `pass`, `moved` and `stage`.
#' @seealso [summary.kmeans_cuda()], and [kmeans_path()] for the elbow and the silhouette.
#' @examples
#' x <- scale(iris[1:4])
#' fit <- kmeans_cuda(x, 3, tolerance = 0, seed = 1)
#' plot(fit)
#' plot(fit, x)
#' plot(fit, type = "profiles", main = "Iris")
#' plot(fit, type = "convergence")
#' @export
plot.kmeans_cuda <- function(x, data = NULL, type = c("clusters", "profiles", "convergence"), ...,
                             sample = 5000, col = NULL, pch = NULL, weights = NULL) {
  types <- eval(formals(plot.kmeans_cuda)$type)
  type <- if (identical(type, types)) types[1L] else check_choice(type, "type", types)
  if (is.character(data) && length(data) == 1L) {
    abort_value("data", "NULL or rows", data, " To choose a plot, name `type`.")
  }
  fit <- check_fit(x, "x", c(
    if (type == "convergence") c("iter", "ifault") else "withinss",
    if (!is.null(fit_model(x)$masses)) intersect("cluster", names(x))
  ))
  marks <- list(col = col, pch = pch)
  invisible(switch(type,
    clusters = if (is.null(data)) {
      plot_centres(fit, marks, list(...))
    } else {
      plot_rows(fit, data, weights, check_whole(sample, "sample", 1, Inf), marks, list(...))
    },
    profiles = plot_profiles(fit, marks, list(...)),
    convergence = plot_convergence(fit, marks, list(...))
  ))
}

# Okabe and Ito's colours, the darker first.
cluster_colours <- c(
  "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442"
)

# Colours and symbols for some `clusters`: the user's from `marks`, or else the package's, taken at
# the positions `turns`. With 8 colours and 7 symbols, a pair repeats after 56 clusters.
cluster_marks <- function(marks, clusters, turns = clusters) {
  usual <- list(col = cluster_colours, pch = c(16L, 17L, 15L, 18L, 3L, 4L, 1L))
  recycled <- function(values, at) values[(at - 1L) %% length(values) + 1L]
  Map(function(usual, given) {
    if (length(given) == 0L) recycled(usual, turns) else recycled(given, clusters)
  }, usual, marks[names(usual)])
}

# Starts an empty plot that spans `x` and `y`. The user's `parameters` override those in `...`.
# `ticks` may hold the arguments of axis() for the sides "x" and "y".
start_plot <- function(x, y, parameters, ..., ticks = list()) {
  span <- function(values) if (any(is.finite(values))) range(values, finite = TRUE) else 0:1
  usual <- list(...)
  parameters <- c(parameters, usual[!names(usual) %in% names(parameters)])
  switches <- sprintf("%saxt", names(ticks))
  drawn <- !isFALSE(parameters[["axes"]]) & !vapply(parameters[switches], identical, NA, "n")
  parameters[switches] <- "n"
  do.call(function(...) graphics::plot(span(x), span(y), type = "n", ...), parameters, quote = TRUE)
  for (side in names(ticks)[drawn]) {
    do.call(graphics::axis, c(match(side, c("x", "y")), ticks[[side]]))
  }
}

# Ticks at whole numbers only, which R's default ones need not be.
whole_ticks <- function(values) {
  list(at = if (length(values) <= 10L) values else unique(round(pretty(values))))
}

# The `labels` of the axes, and a function to `place` rows of the given `clusters` on them.
# `plane` is evaluated only if there are more than two columns.
cluster_view <- function(rows, whose, plane) {
  names <- shortened(column_labels(rows, seq_len(min(ncol(rows), 2L))), 50L)
  if (ncol(rows) <= 2L) {
    place <- function(rows, clusters) {
      data.frame(x = rows[, 1L], y = if (ncol(rows) == 2L) rows[, 2L] else clusters)
    }
    return(list(labels = c(names, "Cluster"), place = place))
  }
  explained <- ifelse(is.finite(plane$explained), percent(plane$explained), "none")
  place <- function(rows, clusters) {
    scores <- sweep(rows, 2L, plane$mean) %*% plane$axes
    data.frame(x = scores[, 1L], y = scores[, 2L])
  }
  list(labels = paste0("PC", 1:2, " (", explained, " of ", whose, " variance)"), place = place)
}

# Principal components are those of the scaled rows. Columns that are drawn themselves have the
# data's units on their axes.
in_drawn_units <- function(scaled, fit) {
  if (ncol(scaled) <= 2L) multiply_columns(scaled, fit_divisors(fit)) else scaled
}

placed <- function(view, rows, clusters = seq_len(nrow(rows))) {
  data.frame(view$place(unname(rows), clusters), cluster = clusters)
}

start_view <- function(view, x, y, parameters, k, columns) {
  start_plot(x, if (columns == 1L) c(0.5, k + 0.5) else y, parameters,
    xlab = view$labels[1L], ylab = view$labels[2L], asp = if (columns > 2L) 1 else NA,
    ticks = if (columns == 1L) list(y = whole_ticks(seq_len(k)))
  )
}

# The weights by which to sample the rows of `source`, or NULL.
row_weights <- function(fit, source, weights) {
  labels <- fit[["cluster"]]
  fitted_rows <- length(labels) == source$rows
  masses <- fit_model(fit)$masses
  if (!is.null(weights)) {
    weights_of_used(weights, source, if (fitted_rows) !is.na(labels) else TRUE)
  } else if (fitted_rows && !is.null(masses) && all(is.finite(masses))) {
    replace((masses / fit$size)[labels], is.na(labels), 0)
  }
}

# The clusters that the plot of the centres shows.
shown_clusters <- function(fit) {
  largest(fit_masses(fit), max(min(2e6 %/% ncol(fit$centers), 5000), 20))
}

centres_plane <- function(fit) {
  clusters <- shown_clusters(fit)
  masses <- fit_masses(fit)[clusters]
  principal_plane(scaled_centres(fit)[clusters, , drop = FALSE], masses / sum(masses))
}

# The labels of the `rows` at some `positions` in `source`. With limits on the sizes, those of the
# fitted rows need not be the nearest centres'. Other rows, or those in another order, would lie
# farther from the centres that the fit's labels name than from their own mean.
plotted_labels <- function(fit, source, positions, rows) {
  nearest <- label_rows(fit, as_source(rows, "data"))
  if (!isTRUE(fit_model(fit)$limits_sizes) || length(fit[["cluster"]]) != source$rows) {
    return(nearest)
  }
  fitted <- unname(check_labels(fit, "x")[positions])
  if (anyNA(fitted)) {
    return(nearest)
  }
  measured <- measured_rows(rows, fit)
  to_labels <- sum((measured - scaled_centres(fit)[fitted, , drop = FALSE])^2)
  if (isTRUE(to_labels < sum(scale(measured, scale = FALSE)^2))) fitted else nearest
}

plot_rows <- function(fit, data, weights, most, marks, parameters) {
  force(most)
  centres <- in_drawn_units(scaled_centres(fit), fit)
  source <- source_for_fit(data, "data", fit)
  if (source$rows == 0) {
    abort_argument("`data` has no rows.")
  }
  sample <- weighted_sample(source, most, row_weights(fit, source, weights))
  positions <- sample$positions
  rows <- unname(source_rows(source, positions))
  seen <- in_drawn_units(measured_rows(rows, fit), fit)
  usable <- rowSums(is.finite(seen)) == ncol(seen)
  if (!any(usable)) {
    abort_argument("Every row drawn from `data` has NA, NaN or Inf, or no direction.")
  }
  labels <- plotted_labels(fit, source, positions[usable], rows[usable, , drop = FALSE])
  warn_of_scaling(fit, source)
  seen <- seen[usable, , drop = FALSE]
  colnames(seen) <- colnames(centres)

  shares <- sample$weights[usable] / sum(sample$weights[usable])
  view <- cluster_view(
    seen, "the", oriented_like(principal_plane(seen, shares), centres_plane(fit))
  )
  points <- data.frame(placed(view, seen, labels), row = positions[usable])
  middles <- placed(view, centres)
  if (ncol(centres) == 1L) {
    points$y <- points$y + 0.6 * (scattered(nrow(points)) - 0.5)
  }
  start_view(
    view, c(points$x, middles$x), c(points$y, middles$y), parameters, nrow(centres), ncol(centres)
  )
  # Drawn in a mixed order. Otherwise, in sorted data, the last clusters would hide the first.
  mixed <- points[order(scattered(nrow(points))), ]
  style <- cluster_marks(marks, mixed$cluster)
  size <- max(0.4, min(1, 6 / nrow(points)^(1 / 3)))
  graphics::points(mixed$x, mixed$y, col = style$col, pch = style$pch, cex = size)
  mark_centres(middles, marks)
  if (length(positions) < source$rows) {
    note_plot(with_commas(nrow(points)), " of ", with_commas(source$rows), " rows")
  }
  list(centers = middles, rows = points)
}

plot_centres <- function(fit, marks, parameters) {
  shape <- fit_shape(fit)
  k <- nrow(shape$centres)
  columns <- ncol(shape$centres)
  clusters <- shown_clusters(fit)
  centres <- in_drawn_units(scaled_centres(fit)[clusters, , drop = FALSE], fit)
  view <- cluster_view(centres, "the centres'", centres_plane(fit))
  middles <- placed(view, centres, clusters)
  padded <- function(values) range(values) + c(-0.15, 0.15) * diff(range(values))
  start_view(view, padded(middles$x), padded(middles$y), parameters, k, columns)
  share <- shape$share[clusters]
  widest <- min(12, max(30 / sqrt(k), 1.5)) * min(graphics::par("pin"), 4) / 4
  discs <- order(share, decreasing = TRUE)
  colours <- cluster_marks(marks, clusters[discs])$col
  graphics::points(middles$x[discs], middles$y[discs],
    pch = 21L, cex = widest * sqrt(share[discs] / max(share)), col = colours, bg = paler(colours)
  )
  if (k <= most_numbered) {
    graphics::text(middles$x, middles$y, clusters, font = 2L, cex = 0.85)
  }
  note_plot(
    if (length(clusters) < k) paste0("The largest ", length(clusters), " of ", k, ". "),
    "Centres, by size. Give the data to see rows."
  )
  list(centers = middles, rows = NULL)
}

# Mixes with white in place of transparency, which not every graphics device has.
paler <- function(colours) {
  grDevices::rgb(t(0.35 * grDevices::col2rgb(colours) + 0.65 * 255), maxColorValue = 255)
}

most_numbered <- 50L

mark_centres <- function(middles, marks) {
  if (nrow(middles) > most_numbered) {
    graphics::points(middles$x, middles$y, pch = if (nrow(middles) > 500L) "." else 3L, cex = 0.5)
    return(invisible())
  }
  colours <- cluster_marks(marks, middles$cluster)$col
  graphics::points(middles$x, middles$y, pch = 21L, cex = 2.4, lwd = 2, col = colours, bg = "white")
  graphics::text(middles$x, middles$y, middles$cluster, font = 2L, cex = 0.75)
}

with_commas <- function(counts) {
  format(counts, scientific = FALSE, big.mark = ",", decimal.mark = ".", trim = TRUE)
}

note_plot <- function(...) {
  graphics::mtext(paste0(...), line = 0.2, adj = 1, cex = 0.75 * graphics::par("cex"))
}

# Columns that needed scaling cannot share an axis in their own units.
centre_profiles <- function(fit, shape) {
  if (is_scaled(fit)) {
    list(values = shape$scaled_offsets, label = "Scaled difference from the mean")
  } else {
    list(values = shape$centres, label = "Value at the centre")
  }
}

plot_profiles <- function(fit, marks, parameters) {
  shape <- fit_shape(fit)
  columns <- largest(colSums(shape$share * abs(shape$scaled_offsets)), 1000L)
  clusters <- largest(shape$share, 8L + min(100L, 20000L %/% length(columns)))
  profiles <- centre_profiles(fit, shape)
  shown <- profiles$values[clusters, columns, drop = FALSE]
  named <- largest(shape$share[clusters], 8L)
  few <- length(columns) <= 30L

  ticks <- whole_ticks(columns)
  upright <- FALSE
  if (few && !is.null(colnames(shown))) {
    ticks <- list(at = columns, labels = shortened(column_labels(shown)))
    inches <- max(graphics::strwidth(ticks$labels, "inches"))
    upright <- (inches + graphics::par("cin")[1L]) * length(columns) > graphics::par("pin")[1L]
  }
  if (upright) {
    ticks <- c(ticks, las = 2L, cex.axis = 0.8, gap.axis = 0)
    lines <- min(0.8 * inches, graphics::par("fin")[2L] / 4) / graphics::par("csi")
    old <- graphics::par(mar = replace(graphics::par("mar"), 1L, lines + 2.8))
    on.exit(graphics::par(old))
  }
  # The legend lies in a band above the lines.
  band <- min(2.2 * graphics::par("csi") / graphics::par("pin")[2L], 0.3)
  top <- max(shown) + band * diff(range(shown))
  start_plot(c(min(columns) - 0.4, max(columns) + 0.4), c(shown, top), parameters,
    xlab = if (upright) "" else "Column", ylab = profiles$label, ticks = list(x = ticks)
  )
  if (upright && !"xlab" %in% names(parameters)) {
    graphics::title(xlab = "Column", line = lines + 1.5)
  }
  if (length(named) < length(clusters)) {
    graphics::matlines(columns, t(shown[-named, , drop = FALSE]), col = "grey80", lty = 1L)
    note_plot("In colour: the largest 8 of ", length(shape$share), " clusters")
  }
  style <- cluster_marks(marks, clusters[named], seq_along(named))
  lty <- if (few) 1L else 1:4
  for (i in seq_along(named)) {
    graphics::lines(columns, shown[named[i], ],
      type = if (few) "o" else "l", col = style$col[i], pch = style$pch[i],
      lty = rep_len(lty, 8L)[i], lwd = 1.5
    )
  }
  legend <- function(...) {
    graphics::legend("top",
      legend = paste0(clusters[named], " "), col = style$col, pch = if (few) style$pch, lty = lty,
      lwd = 1.5, title = "Cluster", horiz = TRUE, bty = "n", seg.len = 1.5, x.intersp = 0.4, ...
    )
  }
  width <- abs(diff(graphics::par("usr")[1:2]))
  legend(cex = min(0.8, 0.95 * width / abs(legend(plot = FALSE)$rect$w)))
  shown
}

plot_convergence <- function(fit, marks, parameters) {
  moved <- fit_model(fit)[["moved"]]
  # `moved` is NA for the mini-batches after which nothing was counted.
  passes <- which(!is.na(moved))
  if (length(passes) == 0L) {
    abort(
      "unsupported",
      "This fit has no record of its passes: it is from an earlier version, or had few batches."
    )
  }
  moved <- moved[passes]
  # A log scale with a place for 0.
  counts <- c(0, 10^seq(0, floor(log10(max(moved, 1)))))
  height <- function(count) log10(pmax(count, 0.2))
  start_plot(passes, height(c(0, moved)), parameters,
    xlab = "Pass", ylab = "Rows that changed cluster (log scale)",
    ticks = list(
      x = whole_ticks(passes), y = list(at = height(counts), labels = with_commas(counts))
    )
  )
  stages <- fit_model(fit)$stages
  stage <- pass_stages[1L + if (is.null(stages)) integer(length(passes)) else stages[passes]]
  draw_passes(passes, height(moved), match(stage, pass_stages), marks)
  note_plot(outcome_line(fit))
  data.frame(pass = passes, moved = moved, stage = factor(stage, pass_stages))
}

# In the order of core's ck_stage.
pass_stages <- c("fitting", "finishing", "single moves")

# Each pass, and the line that leads to it, has the colour and the symbol of its stage.
draw_passes <- function(passes, heights, stages, marks) {
  style <- cluster_marks(marks, seq_along(pass_stages))
  last <- length(passes)
  graphics::segments(passes[-last], heights[-last], passes[-1L], heights[-1L],
    col = style$col[stages[-1L]], lwd = 1.5
  )
  if (last <= 60L) {
    graphics::points(passes, heights, col = style$col[stages], pch = style$pch[stages])
  }
  shown <- sort(unique(stages))
  if (length(shown) > 1L) {
    graphics::legend("topright", pass_stages[shown],
      col = style$col[shown], pch = if (last <= 60L) style$pch[shown], lwd = 1.5, bty = "n"
    )
  }
}
