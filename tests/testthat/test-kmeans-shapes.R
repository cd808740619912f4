# Sizes at and around the kernels' tiles, and very wide data.

around <- function(sizes) {
  sort(unique(c(sizes - 1, sizes, sizes + 1)))
}

# lintr does not see the helper files.
# nolint start: object_usage_linter.
expect_exact_shape <- function(rows, columns, k) {
  x <- noise(rows, columns, seed = rows + columns + k)
  start <- x[seq_len(k), , drop = FALSE]
  fit <- on_each_kernel(kmeans_quietly, x, start, tolerance = 0, iter.max = 1)
  expect_close(fit$centers, cluster_means(x, reference_nearest(x, start)$label))
  expect_exact_fit(fit, x)
}
# nolint end

for (rows in around(c(16, 32, 128, 256))) {
  test_backends(paste(rows, "rows are exact"), {
    expect_exact_shape(rows, 7, 5)
  })
}

for (columns in c(1:3, around(c(16, 64, 128, 256)))) {
  test_backends(paste(columns, "columns are exact"), {
    expect_exact_shape(300, columns, 9)
  })
}

for (k in c(1:2, around(c(16, 64, 128)), 1025)) {
  test_backends(paste(k, "centres are exact"), {
    expect_exact_shape(3 * k + 100, 10, k)
  })
}

test_backends("all three sizes may miss a tile at once", {
  expect_exact_shape(255, 63, 127)
  expect_exact_shape(257, 65, 129)
  expect_exact_shape(513, 257, 65)
})

test_backends("12,288 columns are exact", {
  expect_exact_shape(70, 12288, 5)
})

test_backends("65,535 columns are exact", {
  expect_exact_shape(20, 65535, 3)
})

test_backends("rows that fill many blocks are exact", {
  expect_exact_shape(300001, 5, 6)
})
