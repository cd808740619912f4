# The methods for version 2 of BiocNeighbors, against a plain loop. Neither Debian 12 nor
# conda-forge has that version, so they run on the package in mock-bioc/, in another process.

x <- blobs(60, 4, 3)
rownames(x) <- paste0("cell", 1:60)
query <- blobs(5, 4, 3) + 0.3

# The values of a named list of `calls`, which may use `x`, `query`, `param` and `index`. A warning
# or an error is returned as the value.
run_on_mock <- function(release, calls) {
  folder <- withr::local_tempdir()
  output <- withr::with_envvar(c(MOCK_RELEASE = release), system2(
    file.path(R.home("bin"), "R"), c("CMD INSTALL -l", shQuote(folder), "mock-bioc"),
    stdout = TRUE, stderr = TRUE
  ))
  testthat::expect_match(output, "DONE", all = FALSE)
  withr::local_libpaths(folder, "prefix")
  file <- file.path(folder, "values.rds")
  saveRDS(list(x = x, query = query, calls = calls), file)
  log <- start_r(bquote({ # nolint: object_usage_linter.
    library(BiocNeighbors)
    job <- readRDS(.(file))
    job$param <- NeighborsCudaParam()
    job$index <- buildIndex(job$x, BNPARAM = job$param)
    saveRDS(lapply(job$calls, function(f) tryCatch(eval(f, job), condition = identity)), .(file))
  }))
  testthat::expect_identical(readLines(log), character())
  readRDS(file)
}

calls <- alist(
  own = findKNN(x, 4, num.threads = 2, other.option = 1, BNPARAM = param),
  asked = queryKNN(t(x), t(query), 4, transposed = TRUE, BNPARAM = param),
  subset = findKNN(index, 4, get.index = "transposed", get.distance = FALSE, subset = "cell7"),
  varying = queryKNN(index, query, c(3, 0, 60, 1, 4)),
  single = findKNN(index, I(2), subset = 7),
  none = findKNN(index, 0),
  capped = findKNN(index, c(1, 60), subset = 1:2),
  miscounted = findKNN(index, 1:3),
  layout = findKNN(index, 1, get.index = "wide"),
  last = findDistance(x, 4, BNPARAM = param),
  varying_last = queryDistance(index, query, c(3, 0, 60, 1, 4)),
  within = findNeighbors(x, 2, BNPARAM = param),
  counts = queryNeighbors(index, query, 1:5, get.index = FALSE, get.distance = FALSE),
  loaded = {
    saveIndex(index, tempdir())
    findKNN(loadIndex(tempdir()), 4)
  }
)

own <- reference_neighbours(x, 59, NULL, "L2", 1:60)
asked <- reference_neighbours(x, 60, query, "L2", 1:5)
first <- function(found, k) lapply(found, function(cells) cells[, seq_len(k)])
first_of_each <- function(found, k) {
  lapply(found, function(cells) lapply(seq_along(k), function(i) cells[i, seq_len(k[i])]))
}

for (release in c("2.0", "2.6")) {
  test_that(paste("every search follows the interface of", release), {
    found <- run_on_mock(release, calls)
    expect_identical(found$own, first(own, 4))
    expect_identical(found$asked, first(asked, 4))
    expect_identical(found$subset, list(index = cbind(own$index[7, 1:4])))
    expect_identical(found$varying, first_of_each(asked, c(3, 0, 60, 1, 4)))
    expect_identical(found$single, lapply(own, function(cells) list(cells[7, 1:2])))
    expect_identical(found$none, first(own, 0))
    expect_s3_class(found$capped, "cudakmeans_warning_argument")
    expect_s3_class(found$miscounted, "cudakmeans_error_argument")
    expect_s3_class(found$layout, "cudakmeans_error_argument")
    expect_identical(found$last, own$distance[, 4])
    expect_identical(found$varying_last, cbind(0, asked$distance)[cbind(1:5, c(4, 1, 61, 2, 5))])
    expect_identical(found$within, first_of_each(own, rowSums(own$distance <= 2)))
    expect_identical(found$counts, as.integer(rowSums(asked$distance <= 1:5)))
    if (release == "2.6") {
      expect_identical(found$loaded, first(own, 4))
    }
  })
}
