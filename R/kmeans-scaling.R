# Warns if rows are given unscaled to a fit of scaled rows, or the reverse. No result depends on it.
#
# A *scaling* is the `center` and `scale` of each column, as scale() records them. A *spread*
# describes the fitted rows by their `mean` and by the `variance` of an average column. Both are in
# the data's units, so for a fit with divisors that variance is converted for each column.

# The scaling of a matrix that came from scale(), and otherwise NULL. The columns of a data frame do
# not count, so that it gives the same fit as its matrix does.
source_scaling <- function(source) {
  part <- if (length(source$parts) == 1L) source$parts[[1L]]
  if (is.null(part$blocks) || isTRUE(part$is_frame)) {
    return(NULL)
  }
  marks <- attributes(part$blocks[[1L]])
  if (!any(c("scaled:center", "scaled:scale") %in% names(marks))) {
    return(NULL)
  }
  recorded <- function(name, neutral) {
    values <- marks[[name]]
    values <- if (is.numeric(values)) as.double(values)[part$within] else NA
    # A constant column has a scale of 0.
    ifelse(is.finite(values) & values != 0, values, neutral)
  }
  scaling <- list(center = recorded("scaled:center", 0), scale = recorded("scaled:scale", 1))
  if (any(scaling$center != 0 | scaling$scale != 1)) lapply(scaling, rep_len, source$columns)
}

# The spread that is assumed where it is not known: under cosine, and in a search.
standard_spread <- list(mean = 0, variance = 1)

# As source_scaling(), but NULL if the rows have been put back into their own units. Arithmetic
# keeps the attributes of scale(), so they alone do not tell.
current_scaling <- function(source) {
  scaling <- source_scaling(source)
  if (!is.null(scaling) && !look_unscaled(source, scaling, standard_spread)) scaling
}

# NULL if the fit does not tell.
fit_spread <- function(fit) {
  model <- fit_model(fit)
  if (model$metric == "cos") {
    return(if (!is.null(model$prescaled)) standard_spread)
  }
  masses <- fit_masses(fit)
  if (!is_number(fit[["totss"]]) || length(masses) != nrow(fit$centers)) {
    return(NULL)
  }
  mean <- as.vector((masses / sum(masses)) %*% fit$centers)
  variance <- fit$totss / sum(masses) / length(mean) * or_default(fit_divisors(fit), 1)^2
  if (all(is.finite(variance) & variance > 0)) list(mean = mean, variance = variance)
}

warn_of_scaling <- function(fit, source) {
  spread <- fit_spread(fit)
  scaling <- fit_model(fit)$prescaled
  if (is.null(spread) || source$rows == 0) {
    return(invisible())
  }
  if (!is.null(scaling)) {
    warn_if_unscaled(source, scaling, "the fitted rows", spread)
  } else if (is_standardised(fit, spread)) {
    if (lie_far_out(source, spread, unscaled_totss(fit))) {
      warn_scaling(
        "The rows of `", source$arg, "` look unscaled, but the fitted rows had columns of mean 0 ",
        "and standard deviation 1. Scale them by the same means and standard deviations."
      )
    }
  } else if (look_scaled(source, spread)) {
    warn_scaling(
      "The rows of `", source$arg, "` look scaled, but the fitted rows do not. Give them in the ",
      "units of the fit, without `scale()`."
    )
  }
}

warn_scaling <- function(...) {
  warn("scaling", ...)
}

# `owner` names the rows that have the `scaling`, which may be NULL.
warn_if_unscaled <- function(source, scaling, owner, spread = standard_spread) {
  if (length(scaling$scale) == source$columns && look_unscaled(source, scaling, spread)) {
    warn_scaling(
      "The rows of `", source$arg, "` look unscaled, but ", owner, " came from `scale()`. If ",
      "those are `x`, give `scale(", source$arg, ", attr(x, \"scaled:center\"), ",
      "attr(x, \"scaled:scale\"))`."
    )
  }
}

# A small sample of the complete rows, one in each column of the result.
sampled_by_column <- function(source) {
  count <- min(max(2e4 %/% source$columns, 20), 200)
  rows <- t(source_rows(source, sample_positions(source, count)))
  rows[, colSums(!is.finite(rows)) == 0L, drop = FALSE]
}

# Distance from the fitted rows is not enough, since an outlier has that too. The rows must also
# look ordinary once `scaling` is applied to them.
look_unscaled <- function(source, scaling, spread) {
  rows <- sampled_by_column(source)
  given <- (rows - spread$mean) / sqrt(spread$variance)
  scaled <- ((rows - scaling$center) / scaling$scale - spread$mean) / sqrt(spread$variance)
  each_looks_unscaled(given, scaled, scaling$scale) ||
    all_look_unscaled(given, scaled)
}

# `given` and `scaled` are the rows in the fit's standard units, before and after scaling. A row's
# evidence is the log of a likelihood ratio: normal cells once scaled, against Cauchy cells as
# given, whose long tails allow for outliers. One row needs odds of 10,000 to 1.
each_looks_unscaled <- function(given, scaled, divisors) {
  unusual <- colMeans(given^2) > 4
  if (!any(unusual, na.rm = TRUE)) {
    return(FALSE)
  }
  evidence <- colSums(
    stats::dnorm(scaled, log = TRUE) - log(abs(divisors)) - stats::dcauchy(given, log = TRUE)
  )
  unscaled <- unusual & colMeans(scaled^2) < 3 & evidence > max(log(1e4) / ncol(given), 4)
  sum(unscaled, na.rm = TRUE) > ncol(given) / 2
}

# Unscaled rows of small values lie near the middle of the fit. No one of them is unusual, but their
# means and standard deviations are. Rows that lie farther out must be many, since the most extreme
# few of a skewed column resemble the whole column before it was scaled.
all_look_unscaled <- function(given, scaled) {
  if (ncol(given) < 20L || ncol(given) < 100L && !isTRUE(mean(given^2) < 4)) {
    return(FALSE)
  }
  misfit <- function(rows) {
    means <- rowMeans(rows)
    variances <- rowMeans((rows - means)^2)
    varying <- rowSums(rows != rows[, 1L]) > 0L
    mean((means^2 + log(variances)^2 / 4)[varying])
  }
  isTRUE(misfit(given) > 0.25 && misfit(scaled) < min(misfit(given) / 10, 0.5))
}

# `totss` in the data's units. With divisors, it takes the scaled columns to vary equally.
unscaled_totss <- function(fit) {
  fit$totss * mean(or_default(fit_divisors(fit), 1)^2)
}

# Whether the sums of squares are those of standardised columns. This finds scaled rows that lack
# scale()'s attributes, as they do in a data frame or a file.
is_standardised <- function(fit, spread) {
  rows <- sum(fit$size)
  mean(spread$mean^2) < 0.01 &&
    any(abs(unscaled_totss(fit) / ncol(fit$centers) / c(rows - 1, rows) - 1) < 1e-4)
}

# Without the scaling, only many rows can tell. Nearly all must lie far out, mostly to one side, and
# farther in total than any subset of the fitted rows could.
lie_far_out <- function(source, spread, totss) {
  if (source$rows < 10) {
    return(FALSE)
  }
  rows <- sampled_by_column(source) - spread$mean
  isTRUE(
    mean(colMeans(rows^2) > 4) >= 0.9 && mean(rowMeans(rows)^2) > 4 &&
      source$rows * mean(colSums(rows^2)) > 2 * totss
  )
}

# Whether the rows were scaled, although the fitted rows, which have `spread`, were not.
look_scaled <- function(source, spread) {
  scaling <- source_scaling(source)
  if (is.null(scaling)) {
    # A part of some standardised rows would not lie so far from 0. With divisors, the least of the
    # variances is a lower bound for that of an average column.
    return(mean(spread$mean^2) + min(spread$variance) > 9 && has_standard_columns(source))
  }
  misfit <- function(means, variance = spread$variance) {
    mean((means - spread$mean)^2 / spread$variance) + log(mean(variance / spread$variance))^2 / 4
  }
  misfit_of <- function(rows) {
    means <- rowMeans(rows)
    if (ncol(rows) < 10L) misfit(means) else misfit(means, rowMeans((rows - means)^2))
  }
  # The fitted rows may have been scaled too, and have lost the attributes.
  if ((if (all(scaling$scale == 1)) misfit(0) else misfit(0, 1)) <= 1) {
    return(FALSE)
  }
  rows <- sampled_by_column(source)
  isTRUE(misfit_of(rows) > max(4 * misfit_of(rows * scaling$scale + scaling$center), 1))
}

# Means of exactly 0 and standard deviations of exactly 1 do not come about by chance. They need all
# rows, so this looks only at two columns of a small source in memory.
has_standard_columns <- function(source) {
  part <- source$parts[[1L]]
  if (length(source$parts) > 1L || is.null(part$blocks) || part$rows < 3 || part$rows > 1e5) {
    return(FALSE)
  }
  is_standard <- function(j) {
    cells <- .subset(part$blocks[[part$block[j]]], (part$within[j] - 1) * part$rows + 1:part$rows)
    isTRUE(max(abs(c(sum(cells) / part$rows, sum(cells^2) / (part$rows - 1) - 1))) < 1e-8)
  }
  is_standard(1L) && is_standard(min(source$columns, 2L))
}
