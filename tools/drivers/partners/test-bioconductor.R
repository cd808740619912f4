# NeighborsCudaParam() inside scran and bluster, and in other processes.

cells <- blobs(500, 10, 4)

edges <- function(graph) igraph::as_data_frame(graph)

test_that("scran builds the graphs that it builds by default", {
  for (build in list(scran::buildSNNGraph, scran::buildKNNGraph)) {
    expect_identical(
      edges(build(t(cells), d = NA, BNPARAM = NeighborsCudaParam())), edges(build(t(cells), d = NA))
    )
  }
  by_cosine <- function(param) {
    edges(scran::buildSNNGraph(cells, transposed = TRUE, type = "jaccard", BNPARAM = param))
  }
  expect_identical(
    by_cosine(NeighborsCudaParam("Cosine")),
    by_cosine(BiocNeighbors::KmknnParam(distance = "Cosine"))
  )
})

test_that("bluster's clusters and purities are those of its default search", {
  param <- NeighborsCudaParam()
  expect_identical(
    bluster::clusterRows(cells, bluster::SNNGraphParam(BNPARAM = param)),
    bluster::clusterRows(cells, bluster::SNNGraphParam())
  )
  expect_identical(
    bluster::clusterRows(cells, bluster::DbscanParam(BNPARAM = param)),
    bluster::clusterRows(cells, bluster::DbscanParam())
  )
  groups <- rep_len(1:4, 500)
  expect_equal(
    bluster::neighborPurity(cells, groups, BNPARAM = param), bluster::neighborPurity(cells, groups)
  )
})

# The search's own dispatch must load cudakmeans in the other process. So this function has no
# environment of its own, and does not ask what `object` inherits from.
find_with <- function(object, x) {
  if (endsWith(class(object), "Param")) {
    BiocNeighbors::findKNN(x, k = 5, BNPARAM = object)
  } else if (utils::packageVersion("BiocNeighbors") < "1.99") {
    BiocNeighbors::findKNN(k = 5, BNINDEX = object)
  } else {
    BiocNeighbors::findKNN(object, k = 5)
  }
}
environment(find_with) <- globalenv()

param <- NeighborsCudaParam("Cosine", threads = 2)
objects <- list(param, BiocNeighbors::buildIndex(cells, BNPARAM = param))
expected <- find_with(BiocNeighbors::KmknnParam(distance = "Cosine"), cells)

test_that("a saved parameter or index works in a process that has not loaded the package", {
  file <- withr::local_tempfile()
  script <- "f <- commandArgs(TRUE); job <- readRDS(f); saveRDS(do.call(job[[1]], job[-1]), f)"
  for (object in objects) {
    saveRDS(list(find_with, object, cells), file)
    rscript <- file.path(R.home("bin"), "Rscript")
    output <- system2(rscript, shQuote(c("-e", script, file)), stdout = TRUE, stderr = TRUE)
    expect_identical(grep("^Loading required", output, value = TRUE, invert = TRUE), character())
    expect_equal(readRDS(file), expected)
  }
})

test_that("a parameter and an index work on BiocParallel's workers, forked or not", {
  for (workers in list(BiocParallel::MulticoreParam(2), BiocParallel::SnowParam(2))) {
    found <- BiocParallel::bplapply(objects, find_with, x = cells, BPPARAM = workers)
    expect_equal(found, list(expected, expected))
    expect_equal(BiocNeighbors::findKNN(cells, 5, BNPARAM = param, BPPARAM = workers), expected)
  }
})
