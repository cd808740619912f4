# The radius search gives a plain loop's pairs, also where they lie exactly at the radius.

hard <- hard_inputs(2500)

for (name in names(hard)) {
  test_backends(paste("the pairs within a radius are exact with", name), {
    x <- hard[[name]]
    rows <- c(spread_rows(2500, 30), order(-apply(abs(x), 1, max))[1:3])
    expect_exact_pairs(x, kth_distance(x, 3), rows = rows)
    query <- x[c(11:30, 691:710), ] * (1 + 2^-30)
    for (metric in search_metrics) {
      expect_exact_pairs(x, kth_distance(x, 9, query, metric), query, metric)
    }
  })
}

test_backends("a pair at the radius is found, and is not at the next smaller radius", {
  x <- blobs(300, 9, 3)
  for (metric in search_metrics) {
    expected <- reference_neighbours(x, 40, x[1:3, ] + 0.25, metric, 1:3)
    for (rank in 1:40) {
      row <- rank %% 3 + 1
      found <- function(radius) neighbors_within(x, radius, x[row, ] + 0.25, metric)$index
      radius <- expected$distance[row, rank]
      expect_identical(found(radius), expected$index[row, seq_len(rank)])
      expect_identical(found(radius - abs(radius) * 2^-52), expected$index[row, seq_len(rank - 1)])
    }
  }
})

test_backends("all pairs that tie at the radius are found, in the order of their indices", {
  for (side in c(6, 14)) {
    grid <- unname(as.matrix(expand.grid(1:side, 1:side, 1:side)))
    grid <- grid[withr::with_seed(1, sample.int(nrow(grid))), ]
    for (x in list(grid, grid / 10)) {
      for (metric in search_metrics) {
        longest <- which.max(rowSums(x))
        radius <- kth_distance(x, 8, metric = metric, row = longest)
        expect_exact_pairs(x, radius, metric = metric, rows = c(longest, spread_rows(nrow(x), 60)))
      }
    }
  }
})

test_backends("a radius of 0 finds the equal rows, and one of Inf all rows", {
  x <- noise(2300, 5)[c(1:2300, 1:40, 1:10), ]
  for (metric in c("L2", "cos")) {
    expect_length(expect_exact_pairs(x, 0, metric = metric, rows = 1:50)$index, 30 * 2 + 10 * 6)
  }
  expect_exact_pairs(rbind(diag(4), -1), 0, metric = "dot")
  for (metric in search_metrics) {
    expect_length(expect_exact_pairs(x[1:70, ], Inf, metric = metric)$index, 70 * 69)
    expect_length(expect_exact_pairs(x, Inf, -x[1:3, ], metric)$index, 3 * 2350)
  }
  expect_length(expect_exact_pairs(rbind(3:4, -3:-4), pi, metric = "cos")$index, 2)
})

test_backends("there may be no pair, no query, or one sample", {
  x <- noise(50, 3)
  none <- list(query = integer(), index = integer(), distance = double())
  expect_identical(neighbors_within(x, 0)[1:3], none)
  expect_identical(neighbors_within(x, -Inf, metric = "dot")[1:3], none)
  expect_identical(neighbors_within(x, 1, x[0, ])[1:3], none)
  expect_identical(neighbors_within(x[1, , drop = FALSE], Inf)[1:3], none)
  expect_exact_pairs(x[1, , drop = FALSE], 2, x)
})

test_backends("narrow precision gives the pairs of the rounded rows", {
  x <- blobs(2200, 6, 5)
  query <- x[1:30, ] + 0.1
  for (precision in c("single", "half")) {
    rounded <- rounded_to(x, precision)
    for (metric in search_metrics) {
      radius <- kth_distance(rounded, 9, rounded_to(query, precision), metric)
      expect_same_pairs(
        on_each_kernel(neighbors_within, x, radius, query, metric, precision = precision),
        reference_pairs(rounded, radius, rounded_to(query, precision), metric, 1:30)
      )
      expect_same_pairs(
        neighbors_within(x[1:200, ], radius, NULL, metric, precision = precision),
        reference_pairs(rounded[1:200, ], radius, NULL, metric, 1:200)
      )
    }
  }
})

test_backends("rows that are left out keep their numbers, and are in no pair", {
  x <- replace(noise(200, 3), c(1, 250, 600), c(NA, Inf, NaN))
  query <- replace(noise(20, 3, seed = 2), 22, NA)
  blanked <- function(rows) if (!is.null(rows)) rows + 0 * rowSums(rows)
  for (metric in search_metrics) {
    for (asked in list(NULL, query)) {
      expect_same_pairs(
        neighbors_within(x, 0.6, asked, metric, na = "omit"),
        reference_pairs(blanked(x), 0.6, blanked(asked), metric)
      )
    }
  }
  expect_refusal(neighbors_within(x, 1), "`samples`", "row 1")
  expect_refusal(neighbors_within(x[2:40, ], 1, query), "`query`", "row 2")
})

for (power in c(531, -565)) {
  test_backends(paste("pairs are exact where squares leave double's range: 2 ^", power), {
    for (x in list(noise(300, 5), noise(2500, 5))) {
      for (query in list(NULL, noise(40, 5, seed = 2))) {
        radius <- kth_distance(x, 3, query)
        expected <- expect_exact_pairs(x, radius, query, rows = 1:40)
        expected$distance <- expected$distance * 2^power
        scaled <- if (!is.null(query)) query * 2^power
        expect_same_pairs(neighbors_within(x * 2^power, radius * 2^power, scaled), expected)
      }
    }
  })
}

test_backends("a list of pairs that overflows is made again for fewer queries", {
  # Most rows have no pair, and each of the last 500 has 499.
  x <- rbind(100 * noise(1800, 4), 1000 + noise(500, 4, seed = 2))
  pairs <- expect_exact_pairs(x, 12, rows = spread_rows(2300, 40))
  expect_gt(length(pairs$index), 96 * 2300)
  expect_exact_pairs(x, 12, x[c(1:5, 1801:1860), ])
  withr::local_options(cudakmeans.shards = 2)
  expect_same_pairs(neighbors_within(x, 12), pairs)
})

test_backends("a radius that gives too many pairs is refused from a sample of the rows", {
  skip_if(host_free_bytes() > 2^42, "The host's free memory is unknown")
  x <- matrix(seq_len(6e5))
  for (samples in list(x, with_failpoint("launch", 0L, 0L, neighbors_index(x))$value)) {
    outcome <- with_failpoint("launch", 0L, 0L, neighbors_within(samples, 3e5))
    error <- expect_failure_of(stop(outcome$value), "memory", "pairs are within", "Lower `radius`")
    expect_close(error$pairs, 0.75 * 6e5^2, 0.05)
    expect_lt(outcome$seen, 100)
  }
})

test_backends("a small radius among many rows is not refused", {
  skip_if(host_free_bytes() > 2^39, "Every pair would fit")
  pairs <- neighbors_within(seq_len(1.5e5), 1)
  around <- c(rbind(0:149999, 2:150001))
  expect_same_cells(as.matrix(pairs$index), as.matrix(around[-c(1, 3e5)]))
})

test_backends("pairs that R cannot allocate are refused with their number", {
  withr::local_envvar(R_MAX_VSIZE = "70M")
  log <- start_r(bquote({
    index <- neighbors_index(1:2200, backend = .(backend))
    error <- tryCatch(neighbors_within(index, Inf), cudakmeans_error_memory = identity)
    writeLines(paste(error$pairs, length(neighbors_within(index, 1)$index)))
  }))
  expect_identical(readLines(log), paste(2200 * 2199, 2 * 2199))
})

test_that("a bad radius is refused", {
  x <- noise(9, 2)
  for (radius in list(-1, NA, NaN, "1", 1:2, NULL)) {
    expect_refusal(neighbors_within(x, radius), "`radius`")
  }
  expect_refusal(neighbors_within(x), "`radius` is missing")
  expect_refusal(neighbors_within(x, 1, noise(2, 3)), "`query`", "3 columns")
})

test_that("pairs print, and convert to a data frame", {
  local_backend("cpu")
  pairs <- neighbors_within(c(0, 1, 3), 2)
  expect_output(print(pairs), "^4 pairs within 2 of 3 rows, found on the CPU")
  expect_identical(
    as.data.frame(pairs),
    data.frame(query = c(1L, 2L, 2L, 3L), index = c(2L, 1L, 3L, 2L), distance = c(1, 1, 2, 2))
  )
  expect_output(
    print(neighbors_within(diag(2), -1, rbind(1:0), "dot")),
    "^1 pair within -1 of 1 query and 2 rows, by inner product"
  )
  expect_refusal(print(`attr<-`(pairs, "search", NULL)), "\"search\" attribute")
  pairs$index <- 1L
  expect_refusal(as.data.frame(pairs), "same length")
})
