# Rscript refine.R ROOT FOLDER BACKEND HARDWARE: prints the record of bench/run-refine as Markdown.
library(cudakmeans)

arguments <- commandArgs(TRUE)
source(file.path(arguments[1], "bench", "common.R"))
# lintr does not see the functions of common.R.
# nolint start: object_usage_linter.
backend <- arguments[3]
all_cases <- utils::read.csv(file.path(arguments[2], "best.csv"))
sets <- lapply(stats::setNames(nm = unique(all_cases$set)), function(set) {
  1 * as.matrix(utils::read.table(file.path(arguments[2], paste0(set, ".data.gz"))))
})
small_sets <- c("liver", "ionosphere", "congress", "image", "u1060")
ten_cases <- all_cases[all_cases$set %in% small_sets & all_cases$k %in% c(10, 50), ]

# The excess in percent and the seconds of each case.
run_cases <- function(cases, effort, seed = 1, threads = NULL) {
  mapply(cases$set, cases$k, cases$best, USE.NAMES = FALSE, FUN = function(set, k, best) {
    x <- sets[[set]]
    started <- Sys.time()
    fit <- kmeans_cuda(x, k, refine = effort, seed = seed, backend = backend, threads = threads)
    seconds <- as.numeric(Sys.time() - started, units = "secs")
    cost <- sum((x - fit$centers[fit$cluster, ])^2)
    stopifnot(abs(cost / fit$tot.withinss - 1) < 1e-10)
    c(excess = 100 * (cost / best - 1), seconds = seconds)
  })
}

run_table <- function(labels, runs) {
  markdown_table(
    Search = labels,
    "Mean excess, %" = vapply(runs, function(run) mean(run["excess", ]), 0),
    "Worst, %" = vapply(runs, function(run) max(run["excess", ]), 0),
    "Within 0.1%" = vapply(runs, function(run) sum(run["excess", ] <= 0.1), 0L),
    "Seconds in all" = vapply(runs, function(run) sum(run["seconds", ]), 0)
  )
}

# One case in HG-means, which wants its data in a folder `data`, after a line with its shape.
run_peer <- function(set, k, best) {
  folder <- tempfile()
  dir.create(file.path(folder, "data"), recursive = TRUE)
  old <- setwd(folder)
  on.exit(setwd(old))
  rows <- apply(sets[[set]], 1, function(row) paste(sprintf("%.17g", row), collapse = " "))
  writeLines(c(paste(dim(sets[[set]]), collapse = " "), rows), "data/set.txt")
  said <- system2("hgmeans", c("data/set.txt", 10, 5000, 1, k), stdout = TRUE, stderr = FALSE)
  figure <- function(name) as.double(sub(".*: ", "", grep(name, said, value = TRUE)))
  c(excess = 100 * (figure("Solution objective") / best - 1), seconds = figure("CPU time"))
}

peer_section <- function() {
  settings <- expand.grid(seed = 1:3, effort = c(10, 30))
  labels <- sprintf("`refine = %d`, seed %d", settings$effort, settings$seed)
  runs <- Map(run_cases, list(ten_cases), settings$effort, settings$seed, 1)
  if (nzchar(Sys.which("hgmeans"))) {
    labels <- c(labels, "HG-means, population 10, 5,000 generations")
    runs <- c(runs, list(mapply(run_peer, ten_cases$set, ten_cases$k, ten_cases$best)))
  }
  c("## Ten cases on one thread", "", run_table(labels, runs))
}

invisible(run_cases(ten_cases[1, ], 2))
efforts <- c(1, 10, 100, 1000)
runs <- lapply(efforts, run_cases, cases = all_cases)
by_set <- lapply(runs, function(run) as.vector(tapply(run["excess", ], all_cases$set, mean)))

writeLines(utils::head(c(
  "# Cost against time of `refine = N`", "",
  "Written by `bench/run-refine`; `bench/README.md` defines the figures.", "",
  paste0(arguments[4], ", commit ", Sys.getenv("CUDAKMEANS_COMMIT"), ", ", Sys.Date()), "",
  paste("## All", nrow(all_cases), "cases"), "",
  run_table(sprintf("`refine = %d`", efforts), runs),
  "The mean excess of each set, in percent:", "",
  do.call(markdown_table, c(
    list(Set = sort(names(sets))), stats::setNames(by_set, paste("N =", efforts))
  )),
  if (backend == "cpu") peer_section()
), -1))
# nolint end
