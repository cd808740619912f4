# Data on which distances in low precision give wrong labels.

inputs <- hard_inputs()

for (name in names(inputs)) {
  test_backends(paste("labels are exact with", name), {
    x <- inputs[[name]]
    fit <- on_each_kernel(kmeans_cuda, x, 12, tolerance = 0, seed = 1)
    expect_exact_fit(fit, x)
    expect_close(fit$centers, cluster_means(x, fit$cluster))
    expect_identical(on_each_kernel(predict, fit, x), fit$cluster)
    expect_exact_fit(on_each_kernel(kmeans_cuda, x, x[101:170, ], tolerance = 1), x)
  })
}

for (size in c(1e160, 1e-170)) {
  test_backends(paste("labels are exact where squares leave double's range:", size), {
    x <- noise(600, 5) * size
    scale <- 2^-round(log2(size))
    fit <- on_each_kernel(kmeans_cuda, x, 7, tolerance = 0, seed = 1, average_distance = TRUE)
    nearest <- reference_nearest(x * scale, fit$centers * scale)
    expect_identical(fit$cluster, nearest$label)
    expect_close(fit$centers, cluster_means(x, fit$cluster))
    expect_close(fit$average_distance, mean(sqrt(nearest$squared)) / scale)
    expect_close(on_each_kernel(predict, fit, x, "distance"), sqrt(nearest$squared) / scale)
    sums <- c(fit$totss, fit$tot.withinss, fit$betweenss)
    expect_identical(sums, rep(if (size > 1) Inf else 0, 3))
    expect_identical(kmeans_cuda(x, 1)$betweenss, 0)
  })
}

test_backends("rows within rounding of halfway between two centres get the reference's label", {
  centres <- noise(40, 24, seed = 2)
  pairs <- withr::with_seed(3, replicate(2000, sample.int(40, 2)))
  nudge <- noise(2000, 24, seed = 4) * 10^-rep_len(3:18, 2000)
  x <- (centres[pairs[1, ], ] + centres[pairs[2, ], ]) / 2 + nudge
  expect_exact_fit(on_each_kernel(kmeans_cuda, x, centres, tolerance = 1), x)
})

test_backends("centres that low precision cannot tell apart are all considered", {
  centres <- rep(1, 150) %o% noise(1, 10)[1, ] + 1e-9 * noise(150, 10, seed = 2)
  x <- noise(500, 10, seed = 3)
  expect_exact_fit(on_each_kernel(kmeans_cuda, x, centres, tolerance = 1), x)
})

test_backends("a centre is the exact mean, where a running sum would cancel", {
  x <- c(2^80, 1, -2^80, 2)
  expect_identical(c(on_each_kernel(kmeans_cuda, x, 1, seed = 1)$centers), 0.75)
})
