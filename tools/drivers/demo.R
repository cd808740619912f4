# Clusters Landsat pixels by their spectra, and sets the clusters against the surveyed ground.
library(cudakmeans)

data("Satellite", package = "mlbench")
spectra <- Satellite[names(Satellite) != "classes"]

cat("\nLandsat:", nrow(spectra), "patches of ground, each with", ncol(spectra), "readings\n\n")
fit <- kmeans_cuda(spectra, 6, seed = 1)
print(fit)

cat("\nWhat a survey found on the ground in each cluster:\n\n")
print(table(ground = Satellite$classes, cluster = fit$cluster))
