# The sample of rows that the plots use: how it is chosen, its principal components, and its
# silhouette. Nothing here uses R's random number generator.

# The positions of at most `most` rows of a source, and of fewer if it has many columns.
sample_positions <- function(source, most) {
  count <- min(most, source$rows, max(2e6 %/% source$columns, 20))
  # One row from each of `count` equal ranges. Its place in the range varies irregularly, so that
  # the sample cannot fall in step with periodic data.
  bounds <- floor(seq(0, count) * source$rows / count)
  bounds[-1L] - floor(diff(bounds) * scattered(count))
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

# The first two principal components of rows that are weighted by `shares`. Returns their `mean`,
# the `axes` as columns, and the share of the variance that each axis has `explained`.
principal_plane <- function(rows, shares = rep(1 / nrow(rows), nrow(rows))) {
  mean <- colSums(shares * rows)
  centred <- sqrt(shares) * sweep(rows, 2L, mean)
  centred <- centred / max(abs(centred), .Machine$double.xmin)
  axes <- leading_directions(centred)
  # A component's sign is arbitrary, and would otherwise depend on the BLAS.
  axes <- sweep(axes, 2L, sign(axes[cbind(max.col(t(abs(axes)), "first"), 1:2)]), "*")
  list(mean = mean, axes = axes, explained = colSums((centred %*% axes)^2) / sum(centred^2))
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
sampled_silhouettes <- function(fits, samples, most, threads) {
  widths <- rep(NA_real_, length(fits))
  if (most == 0) {
    return(widths)
  }
  source <- as_source(samples, "samples")
  positions <- sample_positions(source, most)
  positions <- positions[!is.na(fits[[1L]]$cluster[positions])]
  k <- lengths(lapply(fits, `[[`, "size"))
  # A row that is alone in its cluster within the sample need not be so in the data. So a sample
  # must have five rows for each cluster, unless it is all of the data.
  enough <- k > 1L & (length(positions) == sum(fits[[1L]]$size) | 5 * k <= length(positions))
  if (any(enough)) {
    distances <- all_distances(source_rows(source, positions), fit_metric(fits[[1L]]), threads)
    widths[enough] <- vapply(fits[enough], function(fit) {
      mean_silhouette(distances, fit$cluster[positions])
    }, 0)
  }
  # Rounded, since the last digits depend on the processor's long double.
  round(widths, 8L)
}

# The distances between all rows, scaled to at most 1. They come from the package's own search and
# not dist(), because that handles the cosine metric and extreme values as the fits do.
all_distances <- function(rows, metric, threads) {
  count <- nrow(rows)
  found <- neighbors_cuda(rows, count - 1L, metric = metric, backend = "cpu", threads = threads)
  distances <- matrix(0, count, count)
  distances[cbind(seq_len(count), as.vector(found$index))] <- found$distance
  distances / max(distances, .Machine$double.xmin)
}

# As Rousseeuw (1987) defines it: a row that is alone in its cluster has a width of 0.
mean_silhouette <- function(distances, labels) {
  labels <- match(labels, unique(labels))
  sizes <- tabulate(labels)
  if (length(sizes) < 2L) {
    return(NA_real_)
  }
  sums <- rowsum(distances, labels)
  own <- cbind(labels, seq_along(labels))
  within <- sums[own] / (sizes[labels] - 1L)
  between <- apply(replace(sums / sizes, own, Inf), 2L, min)
  widths <- (between - within) / pmax(within, between)
  mean(replace(widths, is.na(widths), 0))
}
