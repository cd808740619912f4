# The shared-nearest-neighbour graph, with Seurat's weights and pruning.
#
# Let A be the 0/1 matrix whose row i marks the set of row i. Then A A' counts the members that two
# sets share. It can have many times the entries of the pruned graph, so it is computed and pruned
# for one block of rows at a time. It is symmetric, so a block of rows is stored as those columns.

# Each row of `sets` holds a row's own number and those of its neighbours. A block takes about
# `block_products` multiplications, which also bounds its entries before pruning.
snn_graph <- function(sets, names, prune, block_products = 2^22) {
  rows <- nrow(sets)
  members <- Matrix::t(set_columns(sets, rows))
  if (length(members@x) < length(sets)) {
    abort_repeated_neighbour()
  }
  in_degree <- diff(members@p)
  products <- rowSums(matrix(in_degree[c(sets)], rows))
  # Every product also passes over A, so a block does at least that much useful work.
  block_of <- as.integer(cumsum(products) %/% max(block_products, length(sets) / 4))

  blocks <- split(seq_len(rows), block_of)
  edges <- 0
  for (b in seq_along(blocks)) {
    shared <- members %*% set_columns(sets[blocks[[b]], , drop = FALSE], rows)
    blocks[[b]] <- prune_shared(shared, ncol(sets), prune)
    edges <- edges + length(blocks[[b]]$i)
    require_room_for_edges(edges)
  }
  joined <- function(field) unlist(lapply(blocks, `[[`, field), use.names = FALSE)
  new(methods::getClass("dgCMatrix", where = asNamespace("Matrix")),
    i = joined("i"), p = c(0L, cumsum(joined("counts"))),
    x = jaccard_indexes(ncol(sets))[joined("shared")],
    Dim = c(rows, rows), Dimnames = list(names, names)
  )
}

# A sparse matrix whose column j marks the members in row j of `sets`.
set_columns <- function(sets, rows) {
  Matrix::sparseMatrix(i = c(sets), j = c(row(sets)), x = 1, dims = c(rows, nrow(sets)))
}

# The Jaccard index of two sets of `size` members that share 1, 2, ... of them.
jaccard_indexes <- function(size) {
  seq_len(size) / (2 * size - seq_len(size))
}

# The entries of `shared` that remain: their rows `i` from 0, their numbers of `shared` members,
# and the `counts` of them in each column.
prune_shared <- function(shared, size, prune) {
  kept <- which(shared@x >= which.max(jaccard_indexes(size) >= prune))
  list(
    i = shared@i[kept], shared = as.integer(shared@x[kept]),
    counts = diff(findInterval(shared@p, kept))
  )
}

# Joining the blocks takes 16 more bytes for each edge.
require_room_for_edges <- function(edges) {
  advice <- "Raise `prune`, lower `k`, or remove duplicate rows"
  check_sparse_size(edges, paste0(advice, "."))
  require_host_memory(16 * edges, "The shared-neighbour graph needs at least", advice)
}
