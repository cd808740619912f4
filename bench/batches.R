# Writes the record of bench/run-batches. Arguments: the checkout, a scratch folder, the hardware.
arguments <- commandArgs(TRUE)
source(file.path(arguments[1], "bench", "common.R"))
library(cudakmeans)
options(cudakmeans.backend = "cpu")

rows <- 200000
set.seed(1)
normal <- matrix(stats::rnorm(2 * rows), rows)
groups <- matrix(stats::rnorm(20, sd = 5), 10)[sample(10, rows, TRUE), ]
sets <- list("N(0, 1)" = normal, "10 groups" = groups + normal)
weightings <- list(
  "Equal" = rep(1, rows), "Log-normal" = stats::rlnorm(rows), "1 / i^2" = 1 / seq_len(rows)^2
)

# The ten seeds' costs, and the mean seconds of a call.
fit_seeds <- function(x, weights, ...) {
  seconds <- system.time(costs <- vapply(1:10, function(seed) {
    suppressWarnings(kmeans_cuda(x, 10, weights = weights, seed = seed, ...))$tot.withinss
  }, 0))[["elapsed"]]
  list(costs = costs, seconds = seconds / 10)
}

cases <- expand.grid(weights = names(weightings), data = names(sets), stringsAsFactors = FALSE)
figures <- mapply(function(data, weights) {
  full <- fit_seeds(sets[[data]], weightings[[weights]])
  batched <- fit_seeds(sets[[data]], weightings[[weights]], batch_size = 1000)
  file <- matrix_file(write_npy(sets[[data]], file.path(arguments[2], "rows.npy")))
  from_file <- fit_seeds(file, weightings[[weights]], batch_size = 1000)
  stopifnot("the file gave other costs" = identical(from_file$costs, batched$costs))
  c(
    mean = mean(batched$costs) / mean(full$costs), worst = max(batched$costs / full$costs),
    spread = max(full$costs) / min(full$costs), full = full$seconds, batched = batched$seconds
  )
}, cases$data, cases$weights)

ratios <- function(name) sprintf("%.3f", figures[name, ])
writeLines(c(
  "# Weighted mini-batches", "",
  "Written by `bench/run-batches`. Each case has 200,000 rows of 2 columns, k = 10, and seeds 1 to",
  "10. A default fit is compared with one that has `batch_size = 1000`, by `tot.withinss`. The two",
  "draw different starts, so the table also shows how much full fits differ from each other. The",
  "command fails unless mini-batches from a file give the same costs as from memory.", "",
  paste0(arguments[3], ", commit ", Sys.getenv("CUDAKMEANS_COMMIT"), ", ", Sys.Date()), "",
  utils::head(markdown_table(
    Data = cases$data, Weights = cases$weights, "Batches / full, mean costs" = ratios("mean"),
    "Batches / full, worst seed" = ratios("worst"), "Worst full / best full" = ratios("spread"),
    "Full fit, s" = figures["full", ], "Batches, s" = figures["batched", ]
  ), -1)
))
