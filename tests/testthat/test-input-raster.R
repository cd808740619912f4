# terra's rasters. tools/drivers/tables/ has the tests of other streamed tables.

cells <- `colnames<-`(small_counts(20 * 30, 3), c("red", "green", "blue"))

raster_of <- function(cells, lines = 20) {
  testthat::skip_if_not_installed("terra")
  terra::rast(
    nrows = lines, ncols = nrow(cells) / lines, nlyrs = ncol(cells), vals = cells,
    names = colnames(cells), xmin = 3, xmax = 9, ymin = 40, ymax = 44
  )
}

test_backends("a raster has a row for each cell and a column for each layer", {
  raster <- raster_of(cells)
  expect_identical(kmeans_cuda(raster, 4, seed = 1), kmeans_cuda(cells, 4, seed = 1))
  expect_identical(kmeans_path(raster, 2:3, seed = 1), kmeans_path(cells, 2:3, seed = 1))
  labels <- rep_len(1:3, nrow(cells))
  expect_identical(silhouette_cuda(raster, labels), silhouette_cuda(cells, labels))
  expect_identical(neighbors_cuda(cells, 2, raster), neighbors_cuda(cells, 2, cells))
})

test_backends("predict() gives a raster on the same grid, with NA where a cell has NA", {
  fit <- kmeans_cuda(cells, 4, seed = 1)
  raster <- raster_of(replace(cells, 7, NA)[, 3:1])
  labels <- predict(fit, raster)
  expect_true(terra::compareGeom(labels, raster))
  expect_identical(names(labels), "cluster")
  expect_equal(as.vector(terra::values(labels)), replace(fit$cluster, 7, NA))
  expect_equal(
    as.vector(terra::values(predict(fit, raster, "distance"))),
    replace(sqrt(rowSums((cells - fit$centers[fit$cluster, ])^2)), 7, NA),
    ignore_attr = TRUE
  )
  distances <- as.matrix(stats::dist(rbind(fit$centers, cells)))[-(1:4), 1:4]
  distances[7, ] <- NA
  expect_equal(terra::values(predict(fit, raster, "all")), distances, ignore_attr = TRUE)
  expect_refusal(predict(fit, raster, na = "error"), "row 7", "\"red\"")
})

test_backends("a fit with `scale` predicts a raster in the raster's own units", {
  stretched <- sweep(cells, 2, c(1, 100, 0.01), `*`)
  fit <- kmeans_cuda(raster_of(stretched), 4, scale = TRUE, seed = 1)
  expect_identical(fit, kmeans_cuda(stretched, 4, scale = TRUE, seed = 1))
  labels <- predict(fit, raster_of(replace(stretched, 7, NA)[, 3:1]))
  expect_equal(as.vector(terra::values(labels)), replace(fit$cluster, 7, NA))
})

test_that("a raster on disk that is beyond memory is read in blocks", {
  many <- `colnames<-`(small_counts(500 * 400, 3), colnames(cells))
  path <- withr::local_tempfile(fileext = ".tif")
  raster <- raster_of(many, 500)
  raster <- terra::writeRaster(raster, path)
  expected <- kmeans_cuda(many, 3, tolerance = 0.5, seed = 1, backend = "cpu")
  local_limit(5e6, gpu = 0)
  fit <- expect_spills(kmeans_cuda(raster, 3, tolerance = 0.5, seed = 1, backend = "cpu"))
  expect_identical(fit, expected)
})

test_that("a categorical layer is refused as a factor, unless it is not used", {
  raster <- raster_of(cbind(cells, cover = 1:2))
  raster <- terra::categories(raster, 4, data.frame(id = 1:2, cover = c("wood", "water")))
  expect_refusal(kmeans_cuda(raster, 3), "column 4 (\"cover\") is a factor")
  fit <- kmeans_cuda(cells, 4, seed = 1)
  expect_equal(as.vector(terra::values(predict(fit, raster))), fit$cluster)
  expect_failure_of(kmeans_cuda(terra::rast(), 3), "io", "no values")
})
