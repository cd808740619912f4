# Rscript small.R ROOT FOLDER BACKEND HARDWARE: prints, as Markdown, what small calls cost. The GPU
# is timed only if BACKEND is cuda.
library(cudakmeans)

arguments <- commandArgs(TRUE)
source(file.path(arguments[1], "bench", "common.R"))
dyn.load(file.path(arguments[2], "matrix.so"))
with_gpu <- arguments[3] == "cuda"

call_ms <- function(...) {
  started <- Sys.time()
  kmeans_cuda(..., finish = FALSE)
  1000 * as.numeric(Sys.time() - started, units = "secs")
}

# The median of up to seven calls, as many as start within a tenth of a second.
median_ms <- function(...) {
  times <- NULL
  while (length(times) < 7 && sum(times) < 100) {
    times <- c(times, call_ms(..., seed = 1))
  }
  stats::median(times)
}

# The time to start CUDA: how much longer a new process's first GPU call takes than its second.
startup_ms <- function() {
  code <- paste(
    "library(cudakmeans); invisible(kmeans_cuda(cars, 2, backend = 'cpu'));",
    "once <- function() system.time(kmeans_cuda(cars, 2, 0.01, backend = 'cuda'))[[3]];",
    "cat(1000 * (once() - once()))"
  )
  as.numeric(system2(file.path(R.home("bin"), "Rscript"), c("-e", shQuote(code)), stdout = TRUE))
}

iris_ms <- replicate(2000, call_ms(iris[1:4], 3))
startup <- if (with_gpu) replicate(3, startup_ms())

shapes <- data.frame(columns = c(4L, 16L, 50L, 128L), k = c(3L, 16L, 100L, 1024L))
sizes <- merge(data.frame(rows = as.integer(c(1e3, 3e3, 1e4, 3e4, 1e5, 3e5, 1e6))), shapes)
sizes$work <- as.double(sizes$rows) * sizes$columns * sizes$k
sizes <- sizes[sizes$rows > 2 * sizes$k & sizes$work < 2e10, ]

if (with_gpu) {
  invisible(call_ms(cars, 2, backend = "cuda"))
}
times <- mapply(function(rows, columns, k, work) {
  x <- .Call("bench_matrix", rows, columns, TRUE)
  c(
    two = if (work < 2e9 && rows < 1e6) median_ms(x, k, backend = "cpu", threads = 2) else NA,
    cpu = median_ms(x, k, backend = "cpu"),
    passes = cudakmeans:::last_profile()$passes,
    gpu = if (with_gpu) min(replicate(2, median_ms(x, k, backend = "cuda"))) else NA
  )
}, sizes$rows, sizes$columns, sizes$k, sizes$work)

writeLines(utils::head(c(
  "# Small jobs", "",
  "Written by `bench/run-small`; `bench/README.md` defines the figures.",
  "Every timed fit has `finish = FALSE`.", "",
  paste0(arguments[4], ", commit ", Sys.getenv("CUDAKMEANS_COMMIT"), ", ", Sys.Date()), "",
  sprintf(
    "`kmeans_cuda(iris[1:4], 3)`: median %.2f ms and mean %.2f ms of %d calls.\n",
    stats::median(iris_ms), mean(iris_ms), length(iris_ms)
  ),
  if (with_gpu) sprintf("Starting CUDA in three new processes: %s ms.\n", toString(round(startup))),
  markdown_table(
    Rows = sizes$rows, Columns = sizes$columns, k = sizes$k,
    "log2 of their product" = log2(sizes$work), Passes = as.integer(times["passes", ]),
    "Two threads, ms" = times["two", ], "All threads, ms" = times["cpu", ],
    "GPU once started, ms" = times["gpu", ], "All threads / GPU" = times["cpu", ] / times["gpu", ]
  )
), -1))
