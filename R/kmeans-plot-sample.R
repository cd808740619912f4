# The sample of rows that the plots use: how it is chosen, its principal components, and its
# silhouette. Nothing here uses R's random number generator.

# At most `most` rows of a source, and fewer if it has many columns.
sample_size <- function(source, most) {
  min(most, source$rows, max(2e6 %/% source$columns, 20))
}

sample_positions <- function(source, most) {
  count <- sample_size(source, most)
  if (count == source$rows) {
    return(as.double(seq_len(count)))
  }
  # One row from each of `count` equal ranges. Its place in the range varies irregularly, so that
  # the sample cannot fall in step with periodic data.
  bounds <- floor(seq(0, count) * source$rows / count)
  bounds[-1L] - floor(diff(bounds) * scattered(count))
}

# A sample in which a row's chance is in proportion to its weight. `weights` is NULL, or has one for
# each row. Returns:
# * `positions`, in rising order.
# * `weights`: the weight that each sampled row stands for, in an arbitrary unit.
# * `own`: the part of that weight that counts as the row itself, and not as a copy of it or as a
#   row like it. Of a row that was sure to be drawn, that is the smallest positive weight.
# * `whole`: whether every row of positive weight was drawn.
weighted_sample <- function(source, most, weights) {
  if (is.null(weights) || min(weights) == max(weights)) {
    positions <- sample_positions(source, most)
    ones <- rep(1, length(positions))
    whole <- length(positions) == source$rows
    return(list(positions = positions, weights = ones, own = ones, whole = whole))
  }
  count <- sample_size(source, most)
  weights <- weights / max(weights)
  sure <- sure_rows(weights, count)
  others <- replace(weights, sure, 0)
  total <- sum(others)
  drawn <- rle(if (total > 0) draw_by_weight(others, count - length(sure)) else integer())
  stood_for <- drawn$lengths * total / (count - length(sure))
  rising <- order(c(sure, drawn$values))
  list(
    positions = as.double(c(sure, drawn$values)[rising]),
    weights = c(weights[sure], stood_for)[rising],
    own = c(rep(min(weights[weights > 0]), length(sure)), stood_for)[rising],
    whole = total == 0
  )
}

# The rows that are heavy enough to be in every sample of `count` rows: those with at least the
# weight that each of the remaining draws would stand for.
sure_rows <- function(weights, count) {
  if (sum(weights > 0) <= count) {
    return(which(weights > 0))
  }
  least <- -sort(-weights, partial = count)[count]
  heaviest <- which(weights > least)
  heaviest <- heaviest[order(-weights[heaviest])]
  remaining <- sum(weights[weights <= least]) + rev(cumsum(rev(weights[heaviest])))
  heaviest[cumprod(weights[heaviest] * (count - seq_along(heaviest) + 1) >= remaining) == 1]
}

# One row from each of `count` equal ranges of the running total of the weights.
draw_by_weight <- function(weights, count) {
  totals <- cumsum(weights)
  points <- (seq_len(count) - scattered(count)) / count * totals[length(totals)]
  findInterval(points, totals, left.open = TRUE) + 1L
}

# The weights of all rows, with 0 for those that are not `used`, whose weights may be anything.
weights_of_used <- function(weights, source, used) {
  if (is.null(weights)) {
    return(NULL)
  }
  source$kept <- if (!all(used)) which(used) - 1L
  replace(double(source$rows), used, weights_in_use(check_weights(weights, source), source))
}

# Numbers from 0 to 1 that are spread evenly and never repeat: multiples of the golden ratio.
scattered <- function(count) {
  (seq_len(count) * (sqrt(5) - 1) / 2) %% 1
}

# The rows as the metric measures them: scaled to unit length under cosine, where a row of zeros
# becomes NaN.
metric_rows <- function(rows, metric) {
  if (metric != "cos") {
    return(rows)
  }
  sizes <- abs(rows)
  rows <- rows / sizes[cbind(seq_len(nrow(rows)), max.col(sizes, "first"))]
  rows / sqrt(rowSums(rows^2))
}

# The rows as a checked fit measures them: divided by any `scale`, before metric_rows().
measured_rows <- function(rows, fit) {
  metric_rows(divide_columns(rows, fit_divisors(fit)), fit_model(fit)$metric)
}

# The first two principal components of rows that are weighted by `shares`. Returns their `mean`,
# the `axes` as columns, and the share of the variance that each axis has `explained`.
principal_plane <- function(rows, shares) {
  mean <- colSums(shares * rows)
  centred <- sqrt(shares) * sweep(rows, 2L, mean)
  centred <- centred / max(abs(centred), .Machine$double.xmin)
  axes <- leading_directions(centred)
  # A component's sign is arbitrary, and would otherwise depend on the BLAS.
  axes <- sweep(axes, 2L, sign(axes[cbind(max.col(t(abs(axes)), "first"), 1:2)]), "*")
  list(mean = mean, axes = axes, explained = colSums((centred %*% axes)^2) / sum(centred^2))
}

# `plane` with the signs of its axes chosen to agree with those of the plane `other`, so that one
# plot is not the mirror image of the other.
oriented_like <- function(plane, other) {
  cosines <- crossprod(plane$axes, other$axes)
  # An axis of `other` along which nothing varies has an arbitrary direction.
  spanned <- other$explained > 1e-12 & !is.na(other$explained)
  signs <- ifelse(diag(cosines) < 0 & spanned, -1, 1)
  # If the axes have nearly changed places, each can agree and the picture still be mirrored.
  if (all(spanned) && det(signs * cosines) < 0) {
    weaker <- which.min(abs(diag(cosines)))
    signs[weaker] <- -signs[weaker]
  }
  plane$axes <- sweep(plane$axes, 2L, signs, "*")
  plane
}

# The first two right singular vectors of `x`. A full decomposition of a large matrix takes seconds,
# so subspace iteration approximates them there.
leading_directions <- function(x) {
  if (min(dim(x)) <= 64L) {
    # Rows of zeros change nothing, and make sure of two directions.
    x <- rbind(x, 0, 0)
    return(svd(x, nu = 0L, nv = 2L)$v)
  }
  basis <- x[, largest(colSums(x^2), 8L)]
  for (step in 1:8) {
    across <- qr.Q(qr(crossprod(x, basis), LAPACK = TRUE))
    basis <- x %*% across
  }
  across %*% svd(basis, nu = 0L, nv = 2L)$v
}

# The mean silhouette width of each fit, over at most `most` rows of `samples`.
sampled_silhouettes <- function(fits, samples, weights, most, threads) {
  widths <- rep(NA_real_, length(fits))
  if (most == 0) {
    return(widths)
  }
  source <- as_source(samples, "samples")
  labels <- fits[[1L]]$cluster
  sample <- weighted_sample(source, most, weights_of_used(weights, source, !is.na(labels)))
  used <- !is.na(labels[sample$positions])
  positions <- sample$positions[used]
  k <- lengths(lapply(fits, `[[`, "size"))
  # A row that is alone in its cluster within the sample need not be so in the data. So a sample
  # must have five rows for each cluster, unless it is all of the data.
  whole <- sample$whole || length(positions) == sum(fits[[1L]]$size)
  enough <- k > 1L & (whole | 5 * k <= length(positions))
  if (any(enough)) {
    metric <- fit_model(fits[[1L]])$metric
    rows <- as_source(source_rows(source, positions), "samples")
    rows$divisors <- fit_divisors(fits[[1L]])
    resources <- silhouette_resources(rows, "cpu", 0, threads)
    weights <- sample$weights[used]
    widths[enough] <- vapply(fits[enough], function(fit) {
      labels <- fit$cluster[positions]
      if (all(labels == labels[1L])) {
        return(NA_real_)
      }
      found <- find_silhouettes(rows, labels, metric, resources, weights, sample$own[used])
      stats::weighted.mean(found$width, weights)
    }, 0)
  }
  if (any(k > 1L) && all(is.na(widths))) {
    message(
      "The path has no silhouettes, since a sample of ", counted(length(positions), "row"), " has ",
      "fewer than five for each cluster. `silhouette_cuda()` gives those of a fit for all rows."
    )
  }
  # Rounded, since the last digits depend on the processor's long double.
  round(widths, 8L)
}
