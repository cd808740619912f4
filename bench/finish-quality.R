# Rscript finish-quality.R ROOT SCALE: prints, as Markdown, the default call's sums of squares on
# small real data beside those of stats::kmeans(). SCALE is the share of the 100 seeds to use.
library(cudakmeans)

arguments <- commandArgs(TRUE)
source(file.path(arguments[1], "bench", "common.R"))
options(cudakmeans.backend = "cpu", cudakmeans.threads = 1)
seeds <- seq_len(ceiling(100 * as.numeric(arguments[2])))

# The numeric columns and complete rows of a data set.
read_set <- function(name, package) {
  found <- new.env()
  utils::data(list = name, package = package, envir = found)
  as.matrix(stats::na.omit(Filter(is.numeric, as.data.frame(found[[name]]))))
}

our_fit <- function(seed, x, k, ...) {
  kmeans_cuda(x, k, seed = seed, ...)
}

# A fit that warns of its limit on iterations counts as it is, since its caller would get it too.
their_fit <- function(seed, x, k, ...) {
  set.seed(seed)
  suppressWarnings(stats::kmeans(x, k, ...))
}

mean_cost <- function(fit, ...) {
  mean(vapply(seeds, function(seed) fit(seed, ...)$tot.withinss, 0))
}

measure_case <- function(set, package, scaled, k) {
  x <- read_set(set, package)
  x <- if (scaled) scale(x) else x
  theirs <- mean_cost(their_fit, x, k)
  data.frame(
    rows = nrow(x), columns = ncol(x), k = k,
    unfinished = mean_cost(our_fit, x, k, finish = FALSE) / theirs,
    one = mean_cost(our_fit, x, k) / theirs,
    many = mean_cost(our_fit, x, k, nstart = 25) / mean_cost(their_fit, x, k, nstart = 25)
  )
}

# How many of 20 seeds give the commonest partition, whatever the numbers of its clusters.
agreeing_seeds <- function(fit, ...) {
  partitions <- vapply(1:20, function(seed) {
    labels <- fit(seed, scale(datasets::quakes), 5, nstart = 25, ...)$cluster
    toString(match(labels, unique(labels)))
  }, "")
  max(table(partitions))
}

cases <- utils::read.csv(file.path(arguments[1], "bench", "finish-cases.csv"))
found <- do.call(rbind, do.call(Map, c(measure_case, cases)))
labels <- ifelse(cases$scaled, sprintf("scale(%s)", cases$set), cases$set)

ratio_column <- function(ratios) {
  sprintf("%.5f", c(ratios, exp(mean(log(ratios)))))
}

worst_case <- function(ratios) {
  worst <- which.max(ratios)
  sprintf("%.5f, for %s with k = %d", ratios[worst], labels[worst], cases$k[worst])
}

writeLines(c(
  "# Finished fits beside `stats::kmeans`", "",
  "Written by `bench/run-finish`; `bench/README.md` defines the figures.", "",
  paste0("R ", getRversion(), ", commit ", Sys.getenv("CUDAKMEANS_COMMIT"), ", ", Sys.Date()), "",
  sprintf("## Our mean cost over that of `stats::kmeans`, %d seeds", length(seeds)), "",
  markdown_table(
    Data = c(labels, "geometric mean"), "Rows x columns, k" = c(shapes(found), NA),
    "One start" = ratio_column(found$one), "`nstart = 25`" = ratio_column(found$many),
    "One start, `finish = FALSE`" = ratio_column(found$unfinished)
  ),
  paste0("- The worst case with one start: ", worst_case(found$one), "."),
  paste0("- The worst case with `nstart = 25`: ", worst_case(found$many), "."), "",
  "## Agreement among 20 seeds", "",
  "The data is `scale(quakes)`, with k = 5 and `nstart = 25`.", "",
  utils::head(markdown_table(
    Call = c("`kmeans_cuda`", "`kmeans_cuda`, `finish = FALSE`", "`stats::kmeans`"),
    "Seeds that give the commonest partition" = c(
      agreeing_seeds(our_fit), agreeing_seeds(our_fit, finish = FALSE), agreeing_seeds(their_fit)
    )
  ), -1)
))
