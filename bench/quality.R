# Rscript quality.R ROOT FOLDER BACKEND HARDWARE: prints, as Markdown, the costs of fits on the sets
# in FOLDER and tests of the distributions from which starting centres are drawn.
library(cudakmeans)

arguments <- commandArgs(TRUE)
source(file.path(arguments[1], "bench", "common.R"))
source(file.path(arguments[1], "tests", "testthat", "helper-sampling.R"))
options(cudakmeans.backend = arguments[3])
sets <- utils::read.csv(file.path(arguments[1], "bench", "sipu.csv"))

measure_set <- function(set, k, best) {
  x <- as.matrix(utils::read.table(file.path(arguments[2], paste0(set, ".data.gz"))))
  fit <- function(seed, refine) {
    started <- Sys.time()
    cost <- kmeans_cuda(x, k, tolerance = 0, seed = seed, refine = refine)$tot.withinss
    c(100 * (cost / best - 1), 1000 * as.numeric(Sys.time() - started, units = "secs"))
  }
  fit(0, TRUE)
  runs <- vapply(1:20, function(seed) c(fit(seed, FALSE), fit(seed, TRUE)), numeric(4))
  data.frame(
    excess = mean(runs[1, ]), hits = sum(runs[1, ] <= 0.1), ms = mean(runs[2, ]),
    worst = max(runs[3, ]), refined_hits = sum(runs[3, ] <= 0.1), refined_ms = mean(runs[4, ])
  )
}
found <- do.call(rbind, Map(measure_set, sets$set, sets$k, sets$best))

points <- c(0, 1, 3, 7, 8)
weights <- c(3, 1, 2, 1, 2)
seeds <- 1:4000
law <- start_law(points, weights, 3)
wrong_law <- start_law(points, weights, 3, power = 1)
inits <- c(list(list("k-means++", 1)), lapply(c(1, 2, 4, 16, 200), function(n) list("afkmc2", n)))
counts <- lapply(inits, function(init) start_counts(points, weights, 3, init, law, seeds, 20))
p_values <- function(law) format.pval(vapply(counts, law_p_value, 0, law), 2, eps = 1e-12)
set.seed(1)
chance <- mean(apply(stats::rmultinom(1000, length(seeds), law), 2, total_variation, law))

writeLines(c(
  "# Quality", "",
  "Written by `bench/run-quality`; `bench/README.md` defines the figures and credits the data.", "",
  paste0(arguments[4], ", commit ", Sys.getenv("CUDAKMEANS_COMMIT"), ", ", Sys.Date()), "",
  "## Excess over the best cost known, 20 seeds", "",
  markdown_table(
    Set = sets$set, k = sets$k,
    "Plain: mean excess, %" = round(found$excess, 2), "Within 0.1%" = found$hits, ms = found$ms,
    "Refined: worst excess, %" = round(found$worst, 3), "Within 0.1%" = found$refined_hits,
    ms = found$refined_ms, "Time / plain's" = found$refined_ms / found$ms
  ),
  sprintf(
    "The plain fits' mean excess is %.1f%%. Of %d refined runs, %d are within 0.1%%.\n",
    mean(found$excess), 20L * nrow(found), sum(found$refined_hits)
  ),
  sprintf("## The law of three centres among five points, %d seeds\n", length(seeds)),
  markdown_table(
    init = vapply(inits, toString, ""),
    "Total variation from D^2" = vapply(counts, total_variation, 0, law),
    "p, against D^2" = p_values(law), "p, against D" = p_values(wrong_law)
  ),
  sprintf("Exact draws from D^2 would show a total variation of %.3f on average.", chance)
))
