# Other packages take our fits as they take those of stats::kmeans(), and so do kmcuda's scripts.

x <- scale(iris_rows())
start <- x[c(1, 51, 101), ]
ours <- kmeans_cuda(x, start, tolerance = 0)
theirs <- stats::kmeans(x, start, iter.max = 100, algorithm = "Lloyd")

# Groups so far apart that every method finds the same fits.
apart <- noise(90, 2) + cbind(rep(c(0, 30, 100), 30), 0)

test_that("broom tidies a fit", {
  skip_if_not_installed("broom")
  expect_equal(broom::tidy(ours), broom::tidy(theirs))
  expect_equal(broom::glance(ours), broom::glance(theirs))
  expect_identical(broom::augment(ours, iris), broom::augment(theirs, iris))
})

test_that("factoextra draws the clusters, and curves over k", {
  skip_if_not_installed("factoextra")
  withr::local_preserve_seed()
  expect_identical(factoextra::fviz_cluster(ours, x)$data, factoextra::fviz_cluster(theirs, x)$data)
  for (method in c("wss", "silhouette")) {
    curve <- function(f) factoextra::fviz_nbclust(apart, f, method, k.max = 3, nstart = 20)$data
    expect_equal(curve(kmeans_cuda), curve(stats::kmeans))
  }
})

test_that("the gap statistic finds the groups", {
  skip_if_not_installed("cluster")
  gap <- function(f) {
    withr::with_seed(1, cluster::clusGap(apart, f, 4, B = 10, verbose = FALSE, nstart = 20)$Tab)
  }
  table <- gap(kmeans_cuda)
  expect_equal(table[1:3, "logW"], gap(stats::kmeans)[1:3, "logW"])
  expect_identical(which.max(table[, "gap"]), 3L)
})

test_that("clue predicts with a fit, by its metric and its columns' names", {
  skip_if_not_installed("clue")
  new <- x[seq(1, 150, by = 7), ] + 0.3
  for (type in c("class_ids", "memberships")) {
    for (rows in list(NULL, new)) {
      expect_equal(
        unclass(clue::cl_predict(ours, rows[, 4:1], type)),
        unclass(clue::cl_predict(theirs, rows, type)),
        ignore_attr = c("dimnames", "n_of_classes", "is_cl_hard_partition")
      )
    }
  }
  by_angle <- kmeans_cuda(x, 3, metric = "cos", seed = 1)
  expected <- max.col(new %*% t(by_angle$centers), "first")
  expect_identical(as.integer(clue::cl_predict(by_angle, 1e-3 * new)), expected)
  expect_equal(clue::cl_agreement(ours, theirs)[1], 1)
})

test_that("fpc's bootstrap runs on the adapter", {
  skip_if_not_installed("fpc")
  withr::local_preserve_seed()
  boot <- function(method, ...) {
    fpc::clusterboot(apart, B = 5, clustermethod = method, k = 3, count = FALSE, seed = 1, ...)
  }
  found <- boot(kmeans_cuda_cbi, nstart = 2)
  expected <- boot(fpc::kmeansCBI, runs = 30)
  expect_setequal(found$result$clusterlist, expected$result$clusterlist)
  expect_identical(found$bootmean, c(1, 1, 1))
  expect_output(print(found), "kmeans_cuda")
  scaled <- kmeans_cuda_cbi(iris[1:4], 3, scaling = TRUE, seed = 1)
  expect_identical(scaled$result, kmeans_cuda(x, 3, seed = 1))
  expect_refusal(kmeans_cuda_cbi(x), "`k` is missing")
})

test_that("bluster clusters by the parameter, alone and inside its own methods", {
  skip_if_not_installed("bluster")
  param <- KmeansCudaParam(3, init = start, tolerance = 0)
  full <- bluster::clusterRows(x, param, full = TRUE)
  expect_identical(full, list(clusters = factor(theirs$cluster), objects = list(kmeans = ours)))
  expect_output(print(param), "KmeansCudaParam\ncenters: 3\ninit: .*\ntolerance: 0")
  expect_identical(nlevels(bluster::clusterRows(x, KmeansCudaParam(sqrt, seed = 1))), 12L)

  swept <- bluster::clusterSweep(x, KmeansCudaParam(2, seed = 1), centers = 2:4)
  expect_identical(unname(vapply(swept$clusters, nlevels, 0L)), 2:4)
  two_steps <- bluster::TwoStepParam(
    KmeansCudaParam(12, seed = 1), bluster::HclustParam(cut.params = list(k = 3))
  )
  labels <- bluster::clusterRows(apart, two_steps)
  expect_identical(match(labels, unique(labels)), rep(1:3, 30))
  expect_refusal(KmeansCudaParam(2.5), "`centers`")
  expect_refusal(KmeansCudaParam(2, 0), "named")
})

test_that("a saved parameter works in a new process", {
  skip_on_cran()
  skip_if_not_installed("bluster")
  file <- withr::local_tempfile()
  saveRDS(KmeansCudaParam(2, seed = 1), file)
  log <- start_r(bquote(cat(sort(table(bluster::clusterRows(faithful, readRDS(.(file))))), "\n")))
  expect_identical(readLines(log), "100 172 ")
})

test_that("names that stats::kmeans() would complete are completed", {
  expect_identical(
    kmeans_cuda(x, center = 6, nstar = 4, iter.m = 50, algo = "Lloyd", trac = 0, seed = 1),
    kmeans_cuda(x, 6, nstart = 4, iter.max = 50, algorithm = "Lloyd", seed = 1)
  )
  expect_refusal(kmeans_cuda(x, 3, center = 3), "given twice", "`center`")
})

test_that("a script for kmcuda runs once its .External() is removed", {
  halves <- list(noise(300, 4), noise(200, 4, seed = 2))
  samples <- do.call(rbind, halves)
  for (init in list("kmeans++", "random", c("afkmc2", 100), samples[1:8, ])) {
    result <- kmeans_cuda(halves, 8,
      tolerance = 0.01, init = init, yinyang_t = 0, metric = "L2", average_distance = TRUE,
      seed = as.POSIXct("2020-01-01"), device = 0, verbosity = 0
    )
    nearest <- reference_nearest(samples, result$centroids)
    own <- unname(result$centroids)[result$assignments, ]
    expect_equal(rowSums((samples - own)^2), nearest$squared)
    expect_equal(result$average_distance, mean(sqrt(nearest$squared)))
  }
  expect_identical(
    knn_cuda(5, samples, result$centroids, result$assignments, metric = "L2", verbosity = 0),
    unname(t(apply(as.matrix(stats::dist(samples)), 1, order)))[, 2:6]
  )
})

test_that("a parameter's arguments are read and set as those of bluster's own", {
  skip_if_not_installed("bluster")
  param <- KmeansCudaParam(3)
  reference <- bluster::KmeansParam(3)
  for (name in c("centers", "nstart", "algorithm")) {
    expect_equal(param[[name]], reference[[name]])
  }
  expect_identical(param[["iter.max"]], 300)
  param[["nstart"]] <- 5L
  param[["centers"]] <- 4
  expect_identical(param[["nstart"]], 5L)
  expect_identical(param, KmeansCudaParam(4, nstart = 5L))
  expect_identical(param[["arguments"]], list(nstart = 5L))
  param[["nstart"]] <- NULL
  expect_identical(param[["nstart"]], 1)

  param <- KmeansCudaParam(3, iter = 7, tolerance = 0)
  expect_identical(list(param[["iter.max"]], param[["finish"]]), list(7, FALSE))
  param[["iter.max"]] <- 9
  expect_identical(param, KmeansCudaParam(3, tolerance = 0, iter.max = 9))
  expect_refusal(param[["starts"]], "\"starts\"")
  expect_refusal(param[["samples"]] <- 1, "\"samples\"")
  expect_refusal(param[["centers"]] <- 0, "`centers`")
})

test_backends("bluster's sweep varies any argument", {
  skip_if_not_installed("bluster")
  swept <- bluster::clusterSweep(x, KmeansCudaParam(3, seed = 1),
    centers = 8:9, nstart = c(1L, 6L), metric = c("L2", "cos"), full = TRUE
  )
  expect_length(swept$objects, 8)
  for (i in 1:8) {
    expect_identical(swept$objects[[i]]$kmeans, with(
      as.data.frame(swept$parameters)[i, ],
      kmeans_cuda(x, c(centers), nstart = c(nstart), metric = c(metric), seed = 1)
    ))
  }
})

test_backends("broom checks a fit, and takes one whose result is in arrays", {
  skip_if_not_installed("broom")
  out <- list(gpu_zeros(c(3, 4), "double"), gpu_zeros(150, "integer"))
  filled <- kmeans_cuda(x, start, tolerance = 0, out = out)
  augment <- function(fit) broom::augment(fit, iris)
  for (use in list(broom::tidy, broom::glance, augment)) {
    expect_identical(use(filled), use(ours))
    expect_refusal(use(replace(ours, "size", NULL)), "`size`")
    expect_refusal(use(replace(ours, "centers", list(ours$centers[-1, ]))), "`x$centers`")
  }
  expect_refusal(broom::tidy(replace(ours, "withinss", NULL)), "`withinss`")
  expect_refusal(broom::glance(replace(ours, "iter", NULL)), "`iter`")
  expect_refusal(augment(replace(ours, "cluster", NULL)), "`cluster`")
  expect_named(broom::tidy(ours, col.names = letters[1:4])[1:4], letters[1:4])
})
