# Draws a random test case from a seed: a fit, a prediction or a search. A seed gives the same case
# on every back end.

# lintr does not see the other helper files.
# nolint start: object_usage_linter.

one_of <- function(values, odds = NULL) {
  values[[sample.int(length(values), 1L, prob = odds)]]
}

chance <- function(share) {
  stats::runif(1L) < share
}

# The sizes at which a kernel of either back end ends a vector, panel, tile, step, block, batch or
# slice. Off-by-one mistakes show there.
tile_edges <- list(
  rows = c(2, 4, 8, 16, 32, 64, 96, 128, 256, 384, 512, 768, 1024, 2048, 3072, 4096),
  columns = c(2, 4, 8, 16, 32, 48, 64, 96, 128, 160, 192, 224, 256, 288, 320, 384, 512, 1024),
  k = c(2, 4, 6, 8, 12, 16, 24, 32, 64, 128, 192, 256, 384, 512, 640, 1024, 1152, 1536, 2048, 3072)
)

# Draws a size at or next to one of those edges, and now and then any size below one.
draw_size <- function(edges, most) {
  edge <- one_of(edges[edges <= max(most, 2)])
  if (chance(0.15)) sample.int(edge, 1L) else edge + one_of(-1:1)
}

# The sizes are drawn in a random order, each from what is left of a budget of work, so that any of
# them can be the large one. Most cases are small enough to take a few milliseconds.
draw_shape <- function() {
  budget <- one_of(c(2e5, 2e6, 3e7), c(85, 13, 2))
  shape <- c(rows = 8, columns = 2, k = 2)
  for (name in sample(names(shape))) {
    others <- shape[names(shape) != name]
    cells <- if (name == "columns") max(others) else shape[["columns"]]
    most <- min(budget / prod(others), 20 * sqrt(budget) / cells)
    shape[[name]] <- draw_size(tile_edges[[name]], most)
  }
  shape
}

uniform <- function(rows, columns) {
  matrix(stats::runif(rows * columns, -1, 1), rows, columns)
}

repeated <- function(rows, columns, kinds) {
  uniform(kinds, columns)[sample.int(kinds, rows, TRUE), , drop = FALSE]
}

patterns <- list(
  noise = uniform,
  groups = function(n, d) uniform(n, d) + 4 * repeated(n, d, one_of(c(2, 7, 40))),
  whole = function(n, d) round(uniform(n, d) * one_of(c(1, 3, 100))),
  tenths = function(n, d) round(uniform(n, d) * 3) / 10,
  duplicates = function(n, d) repeated(n, d, ceiling(n / one_of(c(2, 8, 50)))),
  close = function(n, d) repeated(n, d, ceiling(n / 6)) + uniform(n, d) * 2^-one_of(8:50),
  line = function(n, d) outer(sample.int(n), c(uniform(1, d))),
  tails = function(n, d) uniform(n, d) / stats::runif(n)^2
)

# Ways to scale and shift the data. Given values of about 1, each keeps its result within `top`.
distortions <- list(
  none = function(x, top) x,
  offset = function(x, top) x + min(top, one_of(c(10, 1e3, 5e6, 1.7e9))),
  scale = function(x, top) x * min(top, one_of(c(0.003, 700, 1e20))),
  sites = function(x, top) x + min(top, one_of(c(30, 1e3, 1e8))) * sample(0:1, nrow(x), TRUE),
  column = function(x, top) x + min(top, 1e5) * (col(x) == 1L) * (row(x) %% 2L),
  outliers = function(x, top) replace(x, one_of(seq_along(x)), min(top, one_of(c(3e3, 1e9, 1e37)))),
  widths = function(x, top) x * rep(pmin(top, 10^stats::runif(ncol(x), -9, 9)), each = nrow(x))
)

# Adds `x` to a case, with `extra` more rows of the same kind as `rest`.
draw_rows <- function(case, rows, columns, extra = 0) {
  case$pattern <- one_of(names(patterns))
  case$distortion <- one_of(names(distortions), c(4, rep(1, length(distortions) - 1L)))
  top <- c(double = 1e100, single = 1e38, half = 6e4)[[case$precision]]
  x <- distortions[[case$distortion]](patterns[[case$pattern]](rows + extra, columns), top / 20)
  if (case$precision != "double") {
    x[] <- pmax(pmin(x, top), -top)
  }
  if (case$sparse) {
    x[stats::runif(length(x)) > one_of(c(0.02, 0.08, 0.14))] <- 0
  }
  if (case$metric == "cos") {
    x[rowSums(abs(x) > 1e-7) == 0, 1L] <- 1
  }
  x <- x * 2^case$power
  c(case, list(x = x[seq_len(rows), , drop = FALSE], rest = x[-seq_len(rows), , drop = FALSE]))
}

draw_weights <- function(rows) {
  weights <- switch(one_of(1:3),
    sample(0:3, rows, TRUE),
    stats::runif(rows),
    2^stats::runif(rows, -40, 40)
  )
  replace(weights, one_of(seq_len(rows)), 1)
}

draw_fit <- function(case, shape) {
  rows <- max(shape[c("rows", "k")])
  k <- min(shape[c("rows", "k")])
  case <- draw_rows(case, rows, shape[["columns"]], k)
  weights <- if (chance(0.25)) draw_weights(rows)
  counted <- if (is.null(weights)) seq_len(rows) else which(weights > 0)
  # Directions that differ only by rounding need not count as two.
  judged <- judged_rows(case$x[counted, , drop = FALSE], case)
  distinct <- counted[plain_distinct(if (case$metric == "cos") round(judged * 1e9) else judged, k)]
  case$k <- length(distinct)
  case$start <- one_of(c("rows", "others", "k-means++", "afkmc2", "random"), c(3, 3, 2, 1, 1))
  case$clusters <- switch(case$start,
    rows = case$x[distinct, , drop = FALSE],
    others = case$rest[seq_len(case$k), , drop = FALSE],
    case$k
  )
  case$options <- list(
    init = switch(case$start,
      afkmc2 = list("afkmc2", 10),
      random = "random",
      "k-means++"
    ),
    tolerance = one_of(c(0, 0.05, 1), c(8, 1, 1)), iter.max = one_of(c(1, 2, 4, 12), c(4, 2, 2, 1)),
    nstart = one_of(1:2, c(9, 1)), refine = k <= 16 && chance(0.03), weights = weights,
    batch_size = if (chance(0.08)) draw_size(tile_edges$rows, rows),
    yinyang_t = one_of(c(0, 0.02, 0.1, 0.5)), average_distance = chance(0.2), seed = case$seed
  )
  case$force_bounds <- chance(0.5)
  case
}

draw_prediction <- function(case, shape) {
  case <- draw_rows(case, shape[["rows"]], shape[["columns"]], shape[["k"]])
  case$k <- shape[["k"]]
  case$centres <- if (case$metric == "cos") judged_rows(case$rest, case) else case$rest
  case$type <- one_of(c("cluster", "distance"), c(3, 1))
  case
}

# In a search, the samples take the part that centres have in a fit. Without a query they are also
# the rows, so the work grows with their square.
draw_search <- function(case, shape) {
  own <- chance(if (shape[["k"]] <= 4 * shape[["rows"]]) 0.6 else 0.1)
  samples <- max(shape[["k"]], 1 + own)
  case <- draw_rows(case, samples, shape[["columns"]], if (own) 0 else shape[["rows"]])
  queries <- if (own) samples else shape[["rows"]]
  case$query <- if (!own) case$rest
  case$k <- min(draw_size(2^(1:11), min(2 * samples, 1e4 / queries + 32)), samples - own)
  clusters <- draw_size(tile_edges$k, min(samples, 64))
  case$options <- switch(one_of(1:4, c(3, 2, 1, 1)),
    list(),
    list(centroids = case$x[sample.int(samples, clusters, TRUE), , drop = FALSE]),
    list(centroids = uniform(clusters, ncol(case$x))),
    list(assignments = sample.int(clusters, samples, TRUE))
  )
  case
}

draw_case <- function(seed) {
  set.seed(seed, "Mersenne-Twister", "Inversion", "Rejection")
  call <- one_of(c("fit", "prediction", "search"), c(4, 3, 3))
  precisions <- if (call == "prediction") c(1, 0, 0) else c(4, 1, 1)
  case <- list(
    seed = seed, call = call, metric = one_of(c("L2", "cos"), c(4, 1)),
    precision = one_of(c("double", "single", "half"), precisions),
    sparse = chance(0.12), threads = one_of(1:2), shards = one_of(c(0, 2, 3, 5), c(36, 2, 1, 1)),
    streams = chance(0.02), power = 0
  )
  if (case$precision == "double" && chance(0.2)) {
    case$power <- one_of(c(-600, -420, -83, 66, 130, 470, 600))
  }
  shape <- draw_shape()
  if (case$streams) {
    shape <- pmin(shape, c(Inf, 33, 65))
    shape[[if (call == "search") "k" else "rows"]] <- draw_size(c(1024, 2048), Inf)
    shape[["rows"]] <- if (call == "search") min(shape[["rows"]], 129) else shape[["rows"]]
  }
  list(fit = draw_fit, prediction = draw_prediction, search = draw_search)[[call]](case, shape)
}

# One line with the settings, and the sizes of the data.
describe_case <- function(case) {
  fields <- Filter(length, c(case[!names(case) %in% c("options", "rest")], case$options))
  shown <- vapply(fields, function(x) {
    if (is.matrix(x) || length(x) > 2L) paste(NROW(x), "x", NCOL(x)) else toString(x)
  }, "")
  toString(paste(names(shown), shown))
}
# nolint end
