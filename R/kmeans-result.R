# Adds to a fit from src/r/fit_object.c what only some fits have.

# The latest version of the attribute "model" that this package reads: see docs/formats.md.
model_format <- 2L

# That of a fit with `scale`. Other fits have version 1, which every release reads.
scaled_format <- 2L

# Gives the rows that were left out their labels, and records what the methods need of the weights
# and of a scaling.
amend_fit <- function(fit, input) {
  source <- input$source
  if (!is.null(source$kept)) {
    fit$cluster <- fit$assignments <- by_row(fit$cluster, source)
  }
  model <- fit_model(fit)
  scaling <- if (input$metric == "cos") current_scaling(source) else source_scaling(source)
  uneven <- min(input$weights, 1) < max(input$weights, 1)
  if (!uneven) {
    model$masses <- NULL
  }
  more <- c(
    if (uneven) list(ranking = cluster_ranking(fit$size, fit$withinss, fit$centers)),
    if (!is.null(scaling)) list(prescaled = scaling)
  )
  attr(fit, "model") <- append(model, more, match("ending", names(model)) - 1L)
  fit
}

# Makes the arrays in `out` the fit's centres and labels. They are `filled` if native code has
# written them already.
fill_fit_out <- function(fit, out, filled) {
  if (is.null(out)) {
    return(fit)
  }
  fill <- if (filled) function(array, values) labelled(array, labels_of(values)) else fill_out
  fit$centers <- fit$centroids <- fill(out$centroids, fit$centers)
  fit$cluster <- fit$assignments <- fill(out$assignments, fit$cluster)
  fit
}
