# Rscript many.R ROOT FOLDER BACKEND HARDWARE: prints the record of bench/run-many as Markdown.
# FOLDER has the figures of many-starts.R and many_peer.py.
library(cudakmeans)

arguments <- commandArgs(TRUE)
source(file.path(arguments[1], "bench", "common.R"))
# lintr does not see the functions of common.R.
# nolint start: object_usage_linter.
folder <- arguments[2]
backend <- arguments[3]
options(cudakmeans.backend = backend)
set.seed(1)

quietly <- function(code) {
  suppressWarnings(code, classes = "cudakmeans_warning_convergence")
}

on_shards <- function(code) {
  old <- options(cudakmeans.batch = FALSE)
  on.exit(options(old))
  code
}

check_same <- function(fit, expected) {
  fit$backend <- expected$backend
  stopifnot("a fit differs from the single call's" = identical(fit, expected))
}

# The median milliseconds of each function, over `turns` of up to `most` calls each.
by_turns <- function(..., turns = 9, most = 1) {
  calls <- list(...)
  times <- replicate(turns, vapply(calls, function(f) typical_call(f, most)$seconds, 0))
  1000 * apply(times, 1, stats::median)
}

time_batch <- function(problems, rows, columns, k) {
  x <- array(stats::rnorm(problems * rows * columns), c(rows, columns, problems))
  starts <- lapply(seq_len(problems), function(i) x[seq_len(k), , i])
  resident <- gpu_array(x)
  passes <- NULL
  call <- function() {
    fits <- quietly(kmeans_by(resident, starts, tolerance = 0, iter.max = 20))
    passes <<- c(passes, cudakmeans:::last_profile()$later_passes)
    fits
  }
  call()
  timed <- typical_call(call, 5)
  for (i in c(1, problems)) {
    single <- on_shards(quietly(kmeans_cuda(x[, , i], starts[[i]], tolerance = 0, iter.max = 20)))
    check_same(timed$value[[i]], single)
  }
  c(
    passes = 1000 * stats::median(passes[-1]), call = 1000 * timed$seconds,
    mean_passes = mean(as.data.frame(timed$value)$iter)
  )
}

batches_section <- function() {
  batches <- utils::read.csv(file.path(arguments[1], "bench", "many.csv"))
  ours <- do.call(mapply, c(time_batch, batches))
  peer <- file.path(folder, "peer.csv")
  peer <- if (file.exists(peer)) utils::read.csv(peer)$flashlib_ms else NA_real_
  c("## Batches", "", markdown_table(
    "Problems x rows x columns, k" = paste(batches$problems, "x", shapes(batches)),
    "Mean passes" = ours["mean_passes", ], "Passes, ms" = ours["passes", ],
    "Whole call, ms" = ours["call", ], "flashlib, ms" = peer,
    "Passes / flashlib" = ours["passes", ] / peer, "Whole call / flashlib" = ours["call", ] / peer
  ))
}

small_section <- function() {
  group <- rep(seq_len(3000), each = 40)
  x <- matrix(stats::rnorm(4 * length(group)), ncol = 4)
  matrices <- lapply(split(seq_along(group), group), function(rows) x[rows, ])
  table <- data.frame(x, group)
  frames <- split(table[1:4], group)
  single <- on_shards(kmeans_cuda(frames[[3000]], 3, seed = 1))
  check_same(kmeans_by(table, 3, "group", seed = 1)[[3000]], single)
  flowers <- as.matrix(iris[1:4])
  repeated <- function(f, data) function() for (i in 1:1000) f(data, 3)
  gap <- function(f) function() cluster::clusGap(flowers, f, 8, B = 100, verbose = FALSE)
  each <- function(groups) function() suppressWarnings(lapply(groups, stats::kmeans, 3))
  times <- cbind(
    "3,000 groups of 40 x 4, as a list of matrices" =
      by_turns(function() kmeans_by(matrices, 3), each(matrices)),
    "The same as a data frame with `by`" =
      by_turns(function() kmeans_by(table, 3, "group"), each(frames)),
    "1,000 calls on iris as a matrix" =
      by_turns(repeated(kmeans_cuda, flowers), repeated(stats::kmeans, flowers)),
    "1,000 calls on iris as a data frame" =
      by_turns(repeated(kmeans_cuda, iris[1:4]), repeated(stats::kmeans, iris[1:4])),
    "`cluster::clusGap()` on iris" =
      suppressWarnings(by_turns(gap(kmeans_cuda), gap(stats::kmeans)))
  )
  c("## Beside stats::kmeans", "", markdown_table(
    Job = colnames(times), "Ours, ms" = times[1, ], "stats::kmeans, ms" = times[2, ],
    Ratio = times[1, ] / times[2, ]
  ))
}

starts_section <- function() {
  today <- readRDS(file.path(folder, "today.rds"))
  release <- readRDS(file.path(folder, "release.rds"))
  stopifnot(identical(today$unfinished$value$centers, release$unfinished$value$centers))
  ms <- function(runs) 1000 * vapply(runs, `[[`, 0, "seconds")
  cost <- function(runs) vapply(runs, function(run) sprintf("%.0f", run$value$tot.withinss), "")
  c("## 100 starts on LetterRecognition, k = 26", "", markdown_table(
    Call = c("Default, which the release does not finish", "`tolerance = 0.01`"),
    "Today, ms" = ms(today), "Release, ms" = ms(release), Ratio = ms(today) / ms(release),
    "Today's cost" = cost(today), "The release's cost" = cost(release)
  ))
}

# The sizes at which a batch stops being faster, for one start and for 32.
crossover_section <- function() {
  sizes <- merge(
    data.frame(rows = c(300L, 3000L, 30000L)),
    data.frame(columns = c(2L, 8L, 32L, 128L), k = c(5L, 50L, 16L, 64L))
  )
  sizes <- sizes[sizes$rows * sizes$columns < 3e6, ]
  ratios <- mapply(function(rows, columns, k) {
    x <- matrix(stats::rnorm(rows * columns), rows) + 3 * sample(0:3, rows, TRUE)
    unlist(lapply(c(1, 32), function(nstart) {
      call <- function(batch) {
        function() {
          old <- options(cudakmeans.batch = batch)
          on.exit(options(old))
          kmeans_cuda(x, k, tolerance = 0.01, nstart = nstart, seed = 1)
        }
      }
      call(NULL)()
      chosen <- cudakmeans:::last_profile()$batches > 0
      times <- by_turns(call(TRUE), call(FALSE), turns = 1, most = if (nstart == 1) 9 else 1)
      sprintf("%.3g / %.3g%s", times[1], times[2], if (chosen) " *" else "")
    }))
  }, sizes$rows, sizes$columns, sizes$k)
  c(
    "## In a batch and on shards", "",
    "Milliseconds in a batch / on shards. A star says that the default call uses the batch.", "",
    markdown_table(
      "Rows x columns, k" = shapes(sizes), "1 start" = ratios[1, ], "32 starts" = ratios[2, ]
    )
  )
}

writeLines(utils::head(c(
  "# Many small fits", "",
  "Written by `bench/run-many`; `bench/README.md` defines the figures.", "",
  paste0(
    arguments[4], ", commit ", Sys.getenv("CUDAKMEANS_COMMIT"), ", ", Sys.Date(),
    ". The release is ", Sys.getenv("CUDAKMEANS_RELEASE"), "."
  ), "",
  if (backend == "cuda") batches_section() else small_section(),
  starts_section(), crossover_section()
), -1))
# nolint end
