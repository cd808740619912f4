# Rscript large.R ROOT FOLDER HARDWARE PART [NUMBER]: measures one part of bench/run-large and
# prints its record. FOLDER has the native helpers. NUMBER is the pinned copy rate in bytes a second
# for the part "stream", and the process's memory limit in bytes for "file".
library(cudakmeans)

arguments <- commandArgs(TRUE)
common <- new.env()
sys.source(file.path(arguments[1], "bench", "common.R"), common)
number <- as.numeric(arguments[5])
file <- list(path = file.path(arguments[2], "rows.npy"), rows = 1e7, columns = 64, k = 100)

blobs <- function(rows, columns) {
  dyn.load(file.path(arguments[2], "matrix.so"))
  .Call("bench_matrix", rows, columns, TRUE)
}

# A fit, with its seconds and its profile.
timed <- function(...) {
  started <- Sys.time()
  fit <- suppressWarnings(kmeans_cuda(...), classes = "cudakmeans_warning_convergence")
  seconds <- as.numeric(Sys.time() - started, units = "secs")
  profile <- cudakmeans:::last_profile()
  c(profile, list(fit = fit, seconds = seconds, pass = profile$later_passes / (profile$passes - 1)))
}

wrong_labels <- function(fit, x, rows) {
  centres <- t(fit$centers)
  sum(vapply(rows, function(i) which.min(colSums((centres - x[i, ])^2)) != fit$cluster[i], NA))
}

field <- function(runs, name) {
  vapply(runs, `[[`, 0, name)
}

stream <- function() {
  x <- blobs(4e6, 128)
  fit <- function() timed(x, x[1:1024, ], 0, iter.max = 5, backend = "cuda")
  resident <- fit()
  runs <- lapply(c(0.1, 0.7), function(share) {
    gpu_pool(limit = share * 8 * length(x))
    fit()
    fit()
  })
  rate <- field(runs, "streamed") * 8 * length(x) / field(runs, "pass")
  c(
    "Blobs of 4M x 128 in host memory, k = 1024, under a limit from `gpu_pool()`: the second of",
    sprintf("two fits of five updates. Pinned memory is copied at %.1f GB/s.", number / 1e9),
    "",
    common$markdown_table(
      `Limit over the data` = c(0.1, 0.7), `Share streamed` = field(runs, "streamed"),
      `Held, GB` = field(runs, "backend_bytes") / 1e9, `Pass, ms` = 1000 * field(runs, "pass"),
      `Streamed, GB/s` = rate / 1e9, `Of the pinned rate` = rate / number,
      `Same as resident` = vapply(runs, function(run) identical(run$fit, resident$fit), NA)
    )
  )
}

rows <- function() {
  sizes <- c(1e7, 1e8)
  runs <- lapply(sizes, function(rows) {
    x <- blobs(rows, 32)
    if (rows == sizes[1]) timed(x, x[1:256, ], 1, backend = "cuda")
    run <- timed(x, x[1:256, ], 0, iter.max = 20, backend = "cuda")
    c(run, wrong = wrong_labels(run$fit, x, seq(rows, 1, length.out = 2000) %/% 1))
  })
  c(
    "Blobs of 32 columns, k = 256, 20 updates. The labels of 2,000 rows are checked in base R.", "",
    common$markdown_table(
      Rows = format(sizes, big.mark = ",", scientific = FALSE, trim = TRUE),
      `Call, s` = field(runs, "seconds"), `Pass, ms` = 1000 * field(runs, "pass"),
      `Over the first` = field(runs, "pass") / runs[[1]]$pass,
      `GPU memory, GB` = field(runs, "backend_bytes") / 1e9,
      `Over the first` = field(runs, "backend_bytes") / runs[[1]]$backend_bytes,
      `Wrong labels` = as.integer(field(runs, "wrong"))
    )
  )
}

workers <- function() {
  x <- blobs(1e6, 128)
  options(socketOptions = "no-delay")
  runs <- lapply(c(1, 4), function(n) {
    cluster <- parallel::makeCluster(n,
      rscript_args = c("-e", shQuote("options(socketOptions = 'no-delay')"))
    )
    on.exit(parallel::stopCluster(cluster))
    parallel::clusterEvalQ(cluster, loadNamespace("cudakmeans"))
    timed(x, 1024, seed = 1, backend = "cpu", threads = 1, workers = cluster, finish = FALSE)
  })
  rest <- field(runs, "seconds") - field(runs, "upload")
  c(
    "`kmeans_cuda(x, 1024, finish = FALSE)` on embed, with PSOCK workers of one thread each on",
    "this machine. The call includes sending the rows.", "",
    common$markdown_table(
      Workers = c(1L, 4L), `Call, s` = field(runs, "seconds"),
      `Of it, sending and loading` = field(runs, "upload"),
      `Speed over one worker's` = runs[[1]]$seconds / field(runs, "seconds"),
      `The same, after loading` = rest[1] / rest,
      `Same result` = vapply(runs, function(run) identical(run$fit, runs[[1]]$fit), NA)
    )
  )
}

# Writes the .npy file for the part "file", in single precision.
write_file <- function() {
  common$write_npy(blobs(file$rows, file$columns), file$path, size = 4)
}

from_proc <- function(name, entry) {
  line <- grep(entry, readLines(file.path("/proc/self", name)), value = TRUE)
  as.numeric(gsub("[^0-9]", "", line))
}

capped_file <- function() {
  bytes <- file.size(file$path)
  sizes <- list(NULL, 1000, 10000)
  runs <- lapply(sizes, function(size) {
    gc()
    before <- from_proc("io", "^rchar")
    run <- timed(
      matrix_file(file$path), file$k,
      seed = 1, batch_size = size, backend = "cpu", finish = FALSE
    )
    run$cost <- run$fit$tot.withinss
    run$fit <- NULL
    c(run, reads = (from_proc("io", "^rchar") - before) / bytes)
  })
  c(
    sprintf("Blobs of 10M x 64 in a `.npy` file of %.2f GB, k = 100.", bytes / 1e9),
    sprintf("`ulimit -v` caps the process at %.0f MB,", number / 1e6),
    sprintf("and at most %.0f MB were resident.", from_proc("status", "^VmHWM") * 1024 / 1e6),
    "Reads are the bytes that the process read, over the file's.",
    "The full fit has `finish = FALSE`.", "",
    common$markdown_table(
      `Batch size` = c("none", format(unlist(sizes), trim = TRUE)),
      `Call, s` = field(runs, "seconds"), Reads = field(runs, "reads"),
      `Cost above the full fit's, %` = 100 * (field(runs, "cost") / runs[[1]]$cost - 1)
    )
  )
}

if (arguments[4] == "write") {
  write_file()
} else {
  part <- switch(arguments[4],
    stream = list("Streaming", stream),
    rows = list("Ten times the rows", rows),
    workers = list("Workers", workers),
    file = list("A file beyond memory", capped_file)
  )
  writeLines(c(
    paste("#", part[[1]]), "",
    paste0("Commit ", Sys.getenv("CUDAKMEANS_COMMIT"), " on ", arguments[3], "."),
    paste0("Written by `bench/run-large ", arguments[4], "`."), "",
    utils::head(part[[2]](), -1)
  ))
}
