# The "Seurat" and "snn" formats against Seurat's exact search, and in its later steps.

cells <- blobs(600, 10, 5)
rownames(cells) <- paste0("cell", 1:600)

seurat_search <- function(x, k, ...) {
  Seurat::FindNeighbors(x, k.param = k + 1, nn.method = "rann", verbose = FALSE, ...)
}

test_that("the shared-neighbour graph is Seurat's exact one", {
  # With k = 7, some edges are exactly at the default threshold.
  for (k in c(1, 7, 19, 50)) {
    ours <- as_neighbors(neighbors_cuda(cells, k), "snn")
    expect_identical(SeuratObject::as.Graph(ours), seurat_search(cells, k)$snn)
  }
  for (prune in c(0, 0.25, 1)) {
    ours <- as_neighbors(neighbors_cuda(cells, 19), "snn", prune = prune)
    expect_identical(SeuratObject::as.Graph(ours), seurat_search(cells, 19, prune.SNN = prune)$snn)
  }
})

test_that("so is a graph that takes several blocks", {
  many <- noise(20000, 6)
  rownames(many) <- paste0("cell", 1:20000)
  ours <- as_neighbors(neighbors_cuda(many, 19), "snn")
  expect_true(identical(SeuratObject::as.Graph(ours), seurat_search(many, 19)$snn))
})

test_that("a Neighbor object is Seurat's own, with or without a query", {
  query <- cells[1:40, ] + 0.1
  expect_equal(
    as_neighbors(neighbors_cuda(cells, 19), "Seurat"),
    seurat_search(cells, 19, return.neighbor = TRUE),
    tolerance = 1e-14
  )
  expect_equal(
    as_neighbors(neighbors_cuda(cells, 20, query), "Seurat"),
    seurat_search(cells, 19, query = query, return.neighbor = TRUE),
    tolerance = 1e-14
  )
  unnamed <- as_neighbors(neighbors_cuda(c(1, 2, 4), 1), "Seurat")
  expect_identical(SeuratObject::Cells(unnamed), c("1", "2", "3"))
})

test_that("cosine distances are those of Seurat's cosine search", {
  # Annoy is exact on so few rows, but works in single precision.
  theirs <- Seurat::FindNeighbors(cells[1:50, ],
    k.param = 6, annoy.metric = "cosine", return.neighbor = TRUE, verbose = FALSE
  )
  ours <- as_neighbors(neighbors_cuda(cells[1:50, ], 5, metric = "cos"), "Seurat")
  expect_equal(SeuratObject::Indices(ours), SeuratObject::Indices(theirs))
  expect_equal(SeuratObject::Distances(ours), SeuratObject::Distances(theirs), tolerance = 1e-5)
})

test_that("Seurat clusters and embeds from our objects as from its own", {
  withr::local_options(Seurat.warn.umap.uwot = FALSE)
  pbmc <- SeuratObject::pbmc_small
  # Some of its cells have equal components, and Seurat breaks ties in another way.
  components <- SeuratObject::Embeddings(pbmc, "pca")[, 1:10] + noise(80, 10) / 100
  downstream <- function(graph, neighbor) {
    SeuratObject::DefaultAssay(graph) <- "RNA"
    pbmc[["exact_snn"]] <- graph
    pbmc[["exact.nn"]] <- neighbor
    pbmc <- Seurat::FindClusters(pbmc, graph.name = "exact_snn", verbose = FALSE)
    pbmc <- Seurat::RunUMAP(pbmc, nn.name = "exact.nn", n.epochs = 20, verbose = FALSE)
    list(
      clusters = SeuratObject::Idents(pbmc), map = SeuratObject::Embeddings(pbmc, "umap"),
      nearest = Seurat::TopNeighbors(pbmc[["exact.nn"]], colnames(pbmc)[3])
    )
  }
  nn <- neighbors_cuda(components, 19)
  ours <- downstream(SeuratObject::as.Graph(as_neighbors(nn, "snn")), as_neighbors(nn, "Seurat"))
  theirs <- downstream(
    seurat_search(components, 19)$snn, seurat_search(components, 19, return.neighbor = TRUE)
  )
  expect_gt(nlevels(ours$clusters), 1)
  expect_equal(ours, theirs, tolerance = 1e-4)
})

test_that("incomplete or edited results do not reach Seurat", {
  gapped <- neighbors_cuda(rbind(cells, NA), 3, na = "omit")
  expect_refusal(as_neighbors(gapped, "Seurat"), "Row 601", "NA")
  nn <- neighbors_cuda(cells, 3)
  nn$index[1] <- 601L
  expect_refusal(as_neighbors(nn, "Seurat"), "1 to 600")
})
