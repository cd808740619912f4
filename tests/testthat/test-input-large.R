# More cells than a 32-bit index can reach. The matrix alone takes 8.7 GB.

skip_if_not(Sys.getenv("CUDAKMEANS_LARGE") == "true", "CUDAKMEANS_LARGE is not true")

rows <- 2^24 + 3
columns <- 129
x <- rep_len(withr::with_seed(1, sample.int(100L, 1000003, replace = TRUE)), rows * columns)
dim(x) <- c(rows, columns)

# The last rows form a cluster of their own, by cells that lie past 2^31 in either order of storage.
last <- rows - 9:0
x[last, columns] <- 10000L

test_backends("more than 2^31 cells are exact", {
  fit <- kmeans_quietly(x, x[c(1:7, rows), ], tolerance = 0, iter.max = 1, threads = most_threads())
  checked <- c(1:100, withr::with_seed(2, sample.int(rows, 5000)), rows - 99:0)
  expect_gt(length(x), 2^31)
  expect_identical(fit$cluster[checked], reference_nearest(x[checked, ], fit$centers)$label)
  expect_identical(fit$size, tabulate(fit$cluster, 8))
  expect_equal(which(fit$cluster == 8L), last)
  expect_close(fit$centers[8, ], colMeans(x[last, ]))
})

test_backends("neighbours among more than 2^31 cells are exact", {
  centroids <- x[c(1:7, rows), ]
  nn <- neighbors_cuda(x, 10, x[last, ], centroids = centroids, threads = most_threads())
  expected <- reference_neighbours(x[last, ], 10, x[last, ], "L2", 1:10)
  expect_identical(nn$index, expected$index + as.integer(rows - 10))
  expect_identical(nn$distance, expected$distance)
})
