# Edges: inputs on which the filter's error comes nearest to its bound. Each has a row `x`,
# its nearest centre `near`, a `rival` that every rounding favours, and an `other` centre that fills
# the remaining places. Typical cells are from 8 to 16, so the frame leaves them as they are.

# lintr does not see the other helper files.
# nolint start: object_usage_linter.

# The row lies midway between the two, and all cells halfway between values of a format. Rounding to
# even draws the row and the rival together and pushes the other away. They tie, and `near` wins by
# its index. A coarse centre far out leaves the relative error as the only cap on a residual.
edge_of_rounding <- function(bits) {
  signs <- sample(c(-1, 1), draw_size(tile_edges$columns, 320), TRUE)
  at <- function(units) signs * (8 + units * 2^(4 - bits))
  apart <- 2 * one_of(30:200) * 2^(bits - 11)
  list(
    near = at(0.5), x = at(apart + 1.5), rival = at(2 * apart + 2.5),
    other = at(2 * apart + 4.5) * one_of(c(1, 64))
  )
}

# With centres near the origin and the row far from it, rounding can favour the rival in two ways:
# it moves the row along the line between the centres, or them along the line to the row.
edge_of_far_row <- function(rounded) {
  signs <- sample(c(-1, 1), 4 * draw_size(tile_edges$columns, 96), TRUE)
  edge <- if (rounded == "row") {
    list(near = c(-1, 1), x = 8 + c(1.5, 2.5, 1.5, 0.5) * 2^-7, rival = c(1, -1), other = -1)
  } else {
    list(near = 1.5 + 2^-11, x = 8, rival = 1.5 + c(3, -1) * 2^-11, other = -1.5)
  }
  lapply(edge, `*`, signs)
}

# Single precision rounds a cell about as finely as the CPU's kernels add, so rounding stands out
# only in a short sum. The row is a corner of a square, and the two centres are the next corners.
# They tie, but after rounding to even the rival is nearer, by two units in the last place.
edge_of_single <- function() {
  signs <- sample(c(-1, 1), 2, TRUE)
  corner <- 8 + one_of(1:32) / 64
  at <- function(sides, units) signs * sides * (corner + units * 2^-20)
  list(
    near = at(c(1, -1), c(0.5, -0.5)), x = at(1, c(0.5, 1.5)), rival = at(c(-1, 1), c(0.5, 1.5)),
    other = at(-0.5, 0)
  )
}

# The nearest centre's cells are flushed to zero, which takes it away from the row.
edge_of_flushing <- function(least) {
  signs <- sample(c(-1, 1), draw_size(tile_edges$columns[-(1:5)], 320), TRUE)
  at <- function(units) signs * units * least
  middle <- one_of(2:8)
  list(
    near = at(63 / 64), x = at(middle), rival = at(2 * middle - 62 / 64), other = at(2 * middle),
    typical = 9 * signs
  )
}

# The first column takes a score just past 128. Each later product is too small to count beside it:
# all are lost, those against the rival and those for `near`.
# The second column makes them nearly tie.
edge_of_adding <- function(bits) {
  tail <- sample(c(-1, 1), one_of(c(254, 255, 510, 1022)), TRUE) * 2^(3 - bits %/% 2)
  facing <- tail * 2^(1 - bits %% 2) * 63 / 64
  level <- sqrt(4 * sum(tail * facing))
  unit <- 2^(floor(log2(level)) - 7)
  list(
    near = c(9.25, unit * floor(level / unit - 2), facing), x = c(-9.25, 0, tail),
    rival = c(9.25, 0, -facing), other = c(9.25, 1, -facing)
  )
}

# In the two edges of the 8-bit filter, the first column has the largest cell and so sets the scale.
# Cells are given in units of that scale. A kernel that adds in 16 bits takes a coarser scale for
# the centres if 16 of their cells add to over 512, and these sizes suit either scale.
#
# Here the centres are quantised all but exactly, and the row's other cells lie halfway between
# levels. Rounding to even moves the row along the line from `near` to the rival.
edge_of_quantised_row <- function(levels) {
  columns <- one_of(c(4, 64, 68, 128, 252, 256))
  signs <- sample(c(-1, 1), 1 + columns, TRUE)
  at <- function(first, units) signs * c(first, rep_len(units, columns)) * 16 / (levels + 1)
  list(
    near = at(0, c(-16, 16) * (1 - 2^-16)), x = at(levels, c(1.5, 2.5, 1.5, 0.5)),
    rival = at(0, c(16, -16)), other = at(0, -16)
  )
}

# Here the row is quantised exactly, with any number of levels, and the centres' cells lie nearly
# halfway between levels. Rounding lowers the row's product with `near`, and raises the rival's.
edge_of_quantised_centres <- function() {
  columns <- draw_size(tile_edges$columns, 320)
  signs <- sample(c(-1, 1), 1 + columns, TRUE)
  at <- function(first, units) signs * c(first, rep(units, columns)) / 8
  apart <- one_of(1:7) + 0.5 - 2^-6
  list(
    near = at(127, 16 + apart), x = at(0, 16), rival = at(127, 16 - apart - 2^-10),
    other = at(127, 25)
  )
}

# The two edges of the bound for inner products are radius searches, with `near` exactly at the
# radius. Here all cells lie halfway between values of half precision, and round towards zero. So
# each rounding is parallel to the other row, and the Cauchy-Schwarz inequality is an equality.
edge_of_rounded_product <- function() {
  x <- sample(c(-1, 1), draw_size(tile_edges$columns, 320), TRUE) * (8 + 2^-8)
  list(near = x, x = x, rival = -x, other = x / 2)
}

# The first column's product is 64. Each later one is just under half a unit in the last place of
# that in single precision, and is lost.
edge_of_added_product <- function() {
  x <- c(8, sample(c(-1, 1), one_of(c(254, 255, 510, 1022)), TRUE) * 2^-9)
  list(near = c(8, x[-1] * 63 / 64), x = x, rival = -x, other = x / 2)
}

# Tensor cores truncate, two bits or fewer below single precision.
edges <- list(
  "rounding to half" = function() edge_of_rounding(11),
  "rounding a far row to half" = function() edge_of_far_row("row"),
  "rounding its centres to half" = function() edge_of_far_row("centres"),
  "flushing in half" = function() edge_of_flushing(2^-14),
  "adding on tensor cores" = function() edge_of_adding(one_of(23:25)),
  "rounding to single" = edge_of_single,
  "flushing in single" = function() edge_of_flushing(2^-40),
  "adding in single" = function() edge_of_adding(24),
  "adding sparse rows" = function() edge_of_adding(53),
  "quantising a row to 63 levels" = function() edge_of_quantised_row(63),
  "quantising a row to 127 levels" = function() edge_of_quantised_row(127),
  "quantising the centres" = edge_of_quantised_centres,
  "rounding an inner product to half" = edge_of_rounded_product,
  "adding an inner product in single" = edge_of_added_product
)

# The one edge whose rows are a sparse matrix, and so need the Matrix package.
sparse_edge <- "adding sparse rows"

# A case for run_cases(). Most rows are zeros, so that the frame's origin is 0 and sparse rows stay
# compressed. The two centres that matter lie anywhere among the others.
draw_edge <- function(seed, name) {
  set.seed(seed, "Mersenne-Twister", "Inversion", "Rejection")
  edge <- edges[[name]]()
  sparse <- name == sparse_edge
  k <- one_of(c(2, 3, 13, 66, 130))
  centres <- matrix(edge$other, k, length(edge$x), byrow = TRUE)
  places <- sample.int(k, 2L)
  places <- if (startsWith(name, "rounding")) sort(places) else places
  # In a prediction, the GPU's 8-bit filter takes its limit from the first centre.
  places <- if (startsWith(name, "quantising")) c(max(places), 1L) else places
  centres[places, ] <- rbind(edge$near, edge$rival)
  x <- matrix(0, 3 * k + 40, length(edge$x))
  filled <- seq(1, nrow(x), by = if (sparse) 8 else 4)
  x[filled, ] <- rep(if (is.null(edge$typical)) edge$x else edge$typical, each = length(filled))
  x[1L, ] <- edge$x
  case <- list(
    seed = seed, call = one_of(c("prediction", "search"), c(2, !sparse)), metric = "L2",
    precision = "double", sparse = sparse, threads = 1, shards = 0, streams = FALSE,
    power = one_of(c(0, -30, 100))
  )
  x <- x * 2^case$power
  centres <- centres * 2^case$power
  if (grepl("inner product", name)) {
    case[c("call", "metric")] <- list("within", "dot")
    c(case, list(x = centres, query = x, radius = kth_distance(centres, 1, x, "dot")))
  } else if (case$call == "search") {
    # A search uses 8 bits only once its queries have neighbours. These centroids put the queries in
    # the rival's cluster, which is scanned first, and `near` in another.
    centroids <- rbind(edge$rival, edge$near + (edge$near - edge$rival) / 2) * 2^case$power
    options <- if (startsWith(name, "quantising")) list(centroids = centroids)
    c(case, edge_search(centres, places, x, !is.null(edge$typical)), list(options = options))
  } else {
    c(case, list(x = x, centres = centres, k = k, type = "cluster"))
  }
}

# A search takes its frame from the samples alone, so they get the zeros too, and any typical rows.
# Those may be nearer than the two centres at `places`. The better of these is the last neighbour.
edge_search <- function(centres, places, x, has_typical) {
  count <- nrow(centres)
  extra <- if (has_typical) rep(c(2, 5), c(4, 2) * count) else rep(2, 2 * count)
  samples <- rbind(centres, x[extra, ])
  query <- utils::head(x, 130)
  ranked <- reference_neighbours(samples, nrow(samples), query, "L2", 1)$index
  list(x = samples, query = query, k = min(match(places, ranked)))
}

edge_seeds <- 1:12

edge_mismatches <- function(name, backend) {
  run_cases(edge_seeds, backend, draw = function(seed) draw_edge(seed, name))$mismatches
}
# nolint end
