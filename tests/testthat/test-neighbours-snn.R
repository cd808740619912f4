# The shared-neighbour graph against a plain loop. tools/partner-check compares it with Seurat's.

skip_if_not_installed("Matrix")

x <- blobs(70, 4, 3)[c(1:70, 1:5, rep(9, 15)), ]

reference_jaccard <- function(nn, prune) {
  sets <- cbind(seq_len(nrow(nn$index)), nn$index)
  jaccard <- outer(sets[, 1], sets[, 1], Vectorize(function(i, j) {
    length(intersect(sets[i, ], sets[j, ])) / length(union(sets[i, ], sets[j, ]))
  }))
  ifelse(jaccard < prune, 0, jaccard)
}

test_that("the graph has the Jaccard indexes from `prune` up, and stores no zeros", {
  # With sets of 8, one shared member gives exactly the default of 1/15.
  for (k in c(1, 7, 12)) {
    nn <- neighbors_cuda(x, k)
    unpruned <- reference_jaccard(nn, 0)
    for (prune in c(0, 1 / 15, 0.5, 1)) {
      graph <- as_neighbors(nn, "snn", prune)
      expect_s4_class(graph, "dgCMatrix")
      expect_identical(unname(as.matrix(graph)), ifelse(unpruned < prune, 0, unpruned))
      expect_true(all(graph@x > 0))
    }
    expect_identical(as_neighbors(nn, "snn"), as_neighbors(nn, "snn", 1 / 15))
  }
  products <- neighbors_cuda(x, 9, metric = "dot")
  expect_identical(
    unname(as.matrix(as_neighbors(products, "snn"))), reference_jaccard(products, 1 / 15)
  )
})

test_that("the size of the blocks does not change the graph", {
  nn <- neighbors_cuda(x, 12)
  for (products in c(1, 2000)) {
    expect_identical(
      snn_graph(as_neighbors(nn)$idx, as.character(1:90), 1 / 15, products), as_neighbors(nn, "snn")
    )
  }
})

test_that("the graph has the rows' names, or else their numbers", {
  names_of <- function(rows) dimnames(as_neighbors(neighbors_cuda(rows, 1), "snn"))
  expect_identical(names_of(c(a = 1, b = 2)), list(c("a", "b"), c("a", "b")))
  expect_identical(names_of(c(1, 2)), list(c("1", "2"), c("1", "2")))
})

test_that("what has no such graph is refused with the reason", {
  nn <- neighbors_cuda(x, 4)
  expect_refusal(as_neighbors(neighbors_cuda(x, 4, x), "snn"), "made with `query`")
  expect_refusal(as_neighbors(neighbors_cuda(rbind(x, NA), 4, na = "omit"), "snn"), "Row 91", "NA")
  expect_refusal(as_neighbors(nn, "snn", prune = 2), "`prune`")
  expect_refusal(as_neighbors(nn, "uwot", prune = 0), "`prune` applies only")
  expect_refusal(require_room_for_edges(2^31), "Raise `prune`")
  nn$index[3, 2] <- nn$index[3, 1]
  expect_refusal(as_neighbors(nn, "snn"), "twice")
})
