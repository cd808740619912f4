# The cosine metric.

test_backends("cosine clusters the unit rows and returns unit centres", {
  x <- blobs(800, 9, 6) * exp(3 * noise(800, 1, seed = 2)[, 1])
  unit <- unit_rows(x)
  fit <- on_each_kernel(kmeans_cuda, x, 6, 0, metric = "cos", average_distance = TRUE, seed = 1)
  expect_exact_fit(fit, unit)
  expect_close(fit$centers, unit_rows(cluster_means(unit, fit$cluster)))
  expect_close(fit$totss, sum(scale(unit, scale = FALSE)^2))
  angles <- acos(rowSums(unit * fitted(fit)))
  expect_close(on_each_kernel(predict, fit, x, "distance"), angles, 1e-9)
  expect_close(fit$average_distance, mean(angles), 1e-9)
  expect_identical(on_each_kernel(predict, fit, x), fit$cluster)
})

test_backends("the length of a row does not matter, even where its square overflows", {
  x <- blobs(200, 4, 3)
  fit <- kmeans_cuda(x, 3, metric = "cos", seed = 1)
  for (lengths in list(2^(1:200 - 100), 2^600, 2^-600, 2^c(-600, 600))) {
    expect_identical(on_each_kernel(kmeans_cuda, x * lengths, 3, metric = "cos", seed = 1), fit)
  }
})

test_backends("angles of 1e-6 are told apart, and right to six digits", {
  at <- function(angles) 3 * cbind(cos(0.7 + angles), sin(0.7 + angles))
  x <- at(c(-1, 1, 9, 11) * 1e-6)
  fit <- on_each_kernel(kmeans_cuda, x, x[c(1, 4), ], 0, metric = "cos", average_distance = TRUE)
  expect_identical(fit$cluster, c(1L, 1L, 2L, 2L))
  expect_close(fit$average_distance, 1e-6, 1e-7)
  expect_close(predict(fit, x, "distance"), rep(1e-6, 4), 1e-7)
})

test_backends("opposite rows, whose mean has no direction, give a unit centre", {
  fit <- kmeans_cuda(rbind(c(3, 4), c(-3, -4)), 1, metric = "cos", seed = 1)
  expect_close(sum(fit$centers^2), 1)
  expect_close(fit$tot.withinss, 4)
  expect_close(predict(fit, -fit$centers, "distance"), pi, 1e-7)
})

test_backends("a row of zeros is an error that names it", {
  x <- as.matrix(USArrests)
  fit <- kmeans_cuda(x, 2, metric = "cos", seed = 1)
  x[c(5, 30), ] <- 0
  error <- expect_refusal(kmeans_cuda(x, 2, metric = "cos"), "row 5 (\"California\")", "cosine")
  expect_identical(error$row, 5L)
  expect_refusal(predict(fit, x), "`newdata`", "row 5 (\"California\")")
  expect_refusal(kmeans_cuda(USArrests, x[4:5, ], metric = "cos"), "Centre 2")
  x[2, 1] <- NA
  labels <- kmeans_cuda(x, 2, metric = "cos", na = "omit")$cluster
  expect_identical(unname(which(is.na(labels))), c(2L, 5L, 30L))
})

test_backends("rows of one direction count once", {
  x <- rbind(c(1, 2), c(2, 4), c(4, 8), c(1, 0))
  expect_refusal(kmeans_cuda(x, 3, metric = "cos"), "3 clusters", "only 2 distinct directions")
})

test_that("all spellings of metric are taken", {
  run <- function(metric) kmeans_cuda(iris[1:4], 3, metric = metric, seed = 1)
  expect_identical(run("l2"), run("L2"))
  expect_identical(run("euclidean"), run("L2"))
  expect_identical(run("cosine"), run("cos"))
  expect_identical(run("angular"), run("cos"))
  expect_refusal(run("manhattan"), "`metric`", "\"manhattan\"")
})
