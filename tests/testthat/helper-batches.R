# Compares fits that run in a batch with the same fits on shards.

with_batches <- function(batch, code) {
  withr::with_options(list(cudakmeans.batch = batch), code)
}

# The arguments of a random small fit. The kinds of data include ties, duplicates and outliers.
random_small_fit <- function(seed, most_rows = 400) {
  withr::local_seed(seed)
  pick <- function(...) sample(list(...), 1)[[1]]
  rows <- ceiling(most_rows^stats::runif(1, 0.2, 1))
  columns <- pick(1, 2, 3, 4, 7, 16, 17, 40)
  cells <- rows * columns
  x <- matrix(nrow = rows, switch(sample(6, 1),
    stats::rnorm(cells),
    sample(0:3, cells, TRUE),
    stats::rnorm(cells) + 1e6,
    stats::rcauchy(cells)^3,
    stats::rnorm(cells, sample(0:4, rows, TRUE) * 10, 0.01),
    round(stats::rexp(cells), 1)
  ))
  k <- ceiling(min(rows, 150)^stats::runif(1))
  args <- list(x, k,
    seed = seed, init = pick("k-means++", "k-means++", "random", list("k-means++", 2)),
    metric = pick("L2", "L2", "L2", "cos"), nstart = pick(1, 1, 3), iter.max = pick(300, 300, 2, 7),
    weights = pick(NULL, NULL, stats::rexp(rows)^3, c(1, sample(0:2, rows - 1, TRUE))),
    average_distance = pick(FALSE, TRUE), precision = pick("double", "double", "double", "single")
  )
  if (stats::runif(1) < 0.3) {
    args[[2]] <- x[sample(rows, k, TRUE), , drop = FALSE] + pick(0, 0, 3)
  }
  c(args, pick(
    NULL, NULL, NULL, list(tolerance = 0), list(tolerance = 1), list(algorithm = "Lloyd"),
    list(tolerance = 0.2, finish = TRUE)
  ))
}

# lintr does not see the other helper files.
# nolint start: object_usage_linter.

# A fit without its back end, or the message of its error.
fit_or_message <- function(args) {
  tryCatch(without_backend(do.call(kmeans_quietly, args)), cudakmeans_error = conditionMessage)
}

# Expects a batch to give what the CPU's shards do. Returns whether the batch ran the whole fit.
expect_same_in_batch <- function(args, label = "The batch's fit") {
  expected <- with_batches(FALSE, fit_or_message(c(args, backend = "cpu")))
  actual <- with_batches(TRUE, fit_or_message(args))
  testthat::expect_identical(actual, expected, label = label)
  is.list(actual) && last_profile()$first_pass == 0
}

grouped_rows <- function(sizes = c(40, 3, 75, 17, 120), columns = 3) {
  group <- withr::with_seed(1, sample(rep(letters[seq_along(sizes)], sizes)))
  x <- noise(length(group), columns)
  colnames(x) <- paste0("v", seq_len(columns))
  list(x = x, group = group, rows = split(seq_along(group), group))
}

# `groups` has the data of each group. `...` is as for Map(), and `args` are for all groups.
expect_single_fits <- function(fits, groups, ..., args = list(seed = 1)) {
  expected <- with_batches(FALSE, Map(kmeans_quietly, groups, ..., MoreArgs = args))
  testthat::expect_s3_class(fits, "kmeans_by")
  bare <- function(fits) unname(lapply(fits, without_backend))
  testthat::expect_identical(bare(fits), bare(expected))
  names <- or_default(names(groups), as.character(seq_along(groups)))
  testthat::expect_identical(names(fits), names)
}
# nolint end

local_batches <- function(batch, env = parent.frame()) {
  withr::local_options(list(cudakmeans.batch = batch), .local_envir = env)
}
