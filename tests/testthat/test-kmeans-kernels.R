# To label rows and to sum them, the GPU uses different kernels for few centres than for many. These
# cases lie on both sides of each size at which it switches.

# lintr does not see the helper files.
# nolint start: object_usage_linter.
expect_exact_start <- function(x, centres) {
  expect_exact_fit(on_each_kernel(kmeans_cuda, x, centres, tolerance = 1), x)
}

# A column whose values need many limbs, beside ordinary ones.
wide_ranged <- function(rows) {
  cbind(noise(rows, 5), noise(rows, 1, seed = 2) * 2^-rep_len(0:200, rows))
}
# nolint end

for (k in c(33, 49, 80, 97, 112, 128, 129, 200)) {
  test_backends(paste("ties and near ties are exact among", k, "centres"), {
    for (columns in c(6, 40, 100, 200)) {
      x <- unique(round(noise(2 * k + 50, columns, seed = k)))
      expect_exact_start(x, x[seq_len(k), ])

      # Halfway between two centres, and far enough out for the rows' own rounding to count.
      centres <- noise(k, columns, seed = 2) / 8
      pairs <- withr::with_seed(3, replicate(200, sample.int(k, 2)))
      across <- centres[pairs[1, ], ] - centres[pairs[2, ], ]
      out <- noise(200, columns, seed = 4)
      out <- out - across * rowSums(out * across) / rowSums(across^2)
      halfway <- (centres[pairs[1, ], ] + centres[pairs[2, ], ]) / 2
      expect_exact_start(rbind(halfway, halfway + 1e-6 * out, halfway + out), centres)
    }
  })
}

# With short stages, a tile passes through the GPU's pipeline 64 columns at a time.
test_backends("labels are exact however many columns the last stage of a tile has", {
  for (columns in seq(96, 256, by = 32)) {
    x <- noise(330, columns)
    expect_exact_start(x, x[1:270, ])
  }
})

for (k in c(255, 256, 300)) {
  test_backends(paste("sums of wide range are exact in", k, "clusters, with weights too"), {
    x <- wide_ranged(4 * k)
    start <- x[seq_len(k), ]
    labels <- reference_nearest(x, start)$label
    weights <- rep_len(c(1, 3, 0.1, 2^-40), nrow(x))
    fit <- on_each_kernel(kmeans_quietly, x, start, tolerance = 0, iter.max = 1)
    expect_close(fit$centers, cluster_means(x, labels))
    fit <- on_each_kernel(kmeans_quietly, x, start, weights = weights, tolerance = 0, iter.max = 1)
    expect_close(fit$centers, rowsum(x * weights, labels) / c(rowsum(weights, labels)))
    fit <- on_each_kernel(kmeans_quietly, x, start, weights = weights, tolerance = 0.01)
    expect_identical(unname(fit$cluster), reference_nearest(x, fit$centers)$label)
  })
}

test_that("more rows than a block or the lists hold at once give the CPU's fit", {
  local_backend("cuda")
  x <- noise(2200000, 2)
  for (k in c(3, 260)) {
    fit <- on_each_kernel(kmeans_quietly, x, x[seq_len(k), ], tolerance = 0, iter.max = 2)
    expect_identical(sum(fit$size), nrow(x))
  }
})
