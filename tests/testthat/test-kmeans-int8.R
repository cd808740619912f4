# The CPU's 8-bit filter: its limit on columns, the sizes at which its loops end, and data that it
# cannot resolve. A kernel that is named uses 8 bits on every shape and all data. With none named,
# the back end decides, and each thread may leave that filter and return to it.

# Beyond 65,536 columns the filter is not used. At the last size, even 63 levels would overflow.
for (columns in c(65536, 65537, 270000)) {
  test_that(paste("sums of the largest levels are exact in", columns, "columns"), {
    rows <- largest_levels(columns)
    expect_exact_labels(rows$x, rows$centres)
    expect_exact_neighbours(rows$centres, rows$x, k = 1)
    if (columns == 65536) {
      expect_exact_passes(rows$x, rows$centres, bounds = TRUE)
    }
  })
}

# The rows' levels are the largest, and rounding takes some centres' sums above their scaled size.
test_that("partial sums are exact where all products have one sign", {
  for (columns in c(8, 16, 31:33, 64, 100)) {
    for (seed in 1:4) {
      cells <- 4 + noise(3, columns, seed) / 4
      x <- rbind(matrix(c(8, -8), 2, columns), matrix(0, 9, columns))
      expect_exact_labels(x, rbind(cells, -cells))
    }
  }
})

test_that("columns may end anywhere in a step, a vector or a run of 256", {
  for (columns in c(1:5, 7:9, 11:13, 15:17, 31:33, 255:257)) {
    expect_exact_calls(blobs(100, columns, 7), blobs(26, columns, 7) + noise(26, columns, 2))
  }
})

# The kernel for AMX multiplies two tiles at once, 64 columns at a time, and its last 64 overlap
# those before. With no kernel named, it leaves rows of few columns to another.
test_that("columns may end anywhere in a chunk, with an odd or an even number of tiles", {
  for (columns in c(39, 40, 60, 61, 64, 65, 68, 69, 124, 125, 128, 129)) {
    x <- blobs(520, columns, 7)
    for (k in c(60, 61)) {
      centres <- blobs(k, columns, 7) + noise(k, columns, 2)
      expect_exact_labels(x, centres)
      expect_exact_neighbours(x, centres)
    }
  }
})

test_that("centres may end anywhere in a tile", {
  x <- noise(100, 13)
  for (k in c(1:13, 23:25)) {
    expect_exact_calls(x, noise(k, 13, seed = 2))
  }
})

# A slice has 1,152 centres, or as many as fit 288 KB. Of 1,000 columns that is 258, 276 or 288.
test_that("centres may end on either side of a slice", {
  shapes <- rbind(cbind(c(1151:1153, 2305), 13), cbind(c(258:259, 276:277, 288:289, 577), 1000))
  for (i in seq_len(nrow(shapes))) {
    k <- shapes[i, 1]
    centres <- blobs(k, shapes[i, 2], 40)
    x <- centres[c(spread_rows(k, 32), k - 0:2), ] + noise(35, shapes[i, 2], seed = 2)
    expect_exact_labels(x, centres)
    expect_exact_neighbours(centres, x, clusters = 1)
  }
})

test_that("fits are exact where the groups of the bounds span several slices", {
  for (shape in list(c(1153, 13), c(289, 1000))) {
    x <- blobs(shape[1] + 250, shape[2], 40)
    for (bounds in c(FALSE, TRUE)) {
      expect_exact_passes(x, x[seq_len(shape[1]), ], bounds)
    }
  }
})

# One thread takes a quarter of the rows at a time, in batches of up to 256. The back end chooses 8
# bits from 512 rows on.
test_that("rows may end on either side of a panel or a batch", {
  for (rows in outer(-1:1, c(16, 32, 256, 512, 1024), "+")) {
    expect_exact_calls(noise(rows, 40), noise(min(rows, 130), 40, seed = 2))
  }
})

# A fit stores its whole panels if it has up to 256 centres and 512 columns, and the panels leave
# room for bounds. The rows after the last whole panel of a shard are packed in each pass.
test_that("fits are exact with stored panels, and at the limits for storing them", {
  for (rows in c(543:545, 1100)) {
    x <- blobs(rows, 64, 9)
    expect_exact_passes(x, x[1:40, ], bounds = FALSE, threads = 2)
    expect_exact_passes(x, 40, bounds = TRUE, finish = TRUE, shards = 2)
  }
  for (shape in list(c(256, 128), c(257, 128), c(40, 512), c(40, 513))) {
    x <- blobs(600, shape[2], 9)
    expect_exact_passes(x, x[seq_len(shape[1]), ], bounds = FALSE)
  }
})

test_that("seeding and finishing are exact", {
  for (columns in c(3, 17, 48)) {
    x <- blobs(700, columns, 9)
    for (bounds in c(FALSE, TRUE)) {
      expect_exact_passes(x, 61, bounds, finish = TRUE, threads = 2)
    }
  }
})

unresolved <- unresolved_inputs()

for (name in names(unresolved)) {
  test_that(paste("results are exact with", name), {
    x <- unresolved[[name]]
    centres <- distinct_start(x, 160)
    expect_exact_calls(x, centres, threads = 2)
    expect_exact_labels(x, x[1:160, ])
    expect_exact_neighbours(x, NULL, k = 5, clusters = 12)
    expect_exact_passes(x[1:600, ], 61, bounds = FALSE, finish = TRUE)
  })
}

# A batch has room for 48 candidates a row. With more it goes to the filter in single precision.
test_that("equal and nearly equal centres may fill the list of candidates", {
  z <- blobs(1500, 32, 12)
  for (copies in c(47:49, 130)) {
    for (apart in c(0, 1e-3)) {
      centres <- rbind(z[1:60, ] + 50, z[rep(1, copies), ] + apart * noise(copies, 32))
      expect_exact_calls(z[1:600, ], centres)
    }
  }
})
