# Clusters Landsat pixels by their spectra, and compares the clusters with the known land cover.
library(cudakmeans)

data("Satellite", package = "mlbench")
spectra <- Satellite[names(Satellite) != "classes"]

cat("\nLandsat:", nrow(spectra), "patches of ground, each with", ncol(spectra), "readings\n\n")
fit <- kmeans_cuda(spectra, 6, seed = 1)
print(fit)

cat("\nThe known land cover in each cluster:\n\n")
print(table(ground = Satellite$classes, cluster = fit$cluster))
