# as_neighbors() of a radius search, against dbscan, BiocNeighbors and a plain loop.

x <- blobs(200, 3, 4)
rownames(x) <- paste0("row", 1:200)
query <- blobs(30, 3, 4) + 0.3
pairs <- neighbors_within(x, 0.9)
asked <- neighbors_within(x, 0.9, query)
formats <- c("dbscan", "BiocNeighbors", "sparse")

test_that("the default is the object that dbscan's own search gives", {
  skip_if_not_installed("dbscan")
  expect_like_dbscan <- function(ours, theirs) {
    expect_s3_class(ours, class(theirs), exact = TRUE)
    expect_equal(unclass(ours)[names(theirs)], unclass(theirs), tolerance = 1e-14)
  }
  expect_like_dbscan(as_neighbors(pairs), dbscan::frNN(x, 0.9))
  expect_like_dbscan(as_neighbors(asked), dbscan::frNN(x, 0.9, query = query))
  expect_like_dbscan(dbscan::frNN(as_neighbors(pairs), 0.5), dbscan::frNN(x, 0.5))
  expect_identical(as_neighbors(pairs, eval(formals(as_neighbors)$format)), as_neighbors(pairs))
})

test_backends("dbscan gives its own clusters", {
  skip_if_not_installed("dbscan")
  twins <- x[c(1:200, 1:20), ]
  for (radius in c(0, 0.5, 0.9, 50)) {
    ours <- as_neighbors(neighbors_within(twins, radius))
    for (least in c(2, 5)) {
      expect_identical(
        dbscan::dbscan(ours, minPts = least)$cluster, dbscan::dbscan(twins, radius, least)$cluster
      )
    }
  }
  by_angle <- as_neighbors(neighbors_within(x, 0.2, metric = "cos"))
  expect_identical(by_angle$metric, "angular")
  expect_identical(
    dbscan::dbscan(by_angle)$cluster, dbscan::dbscan(unit_rows(x), 2 * sin(0.1))$cluster
  )
  gapped <- as_neighbors(neighbors_within(rbind(x, NA), 0.9, na = "omit"))
  expect_identical(dbscan::dbscan(gapped)$cluster, c(dbscan::dbscan(x, 0.9)$cluster, 0L))
})

test_that("BiocNeighbors' lists and the sparse matrix hold the pairs of a plain loop", {
  skip_if_not_installed("Matrix")
  for (result in list(pairs, asked)) {
    has_query <- attr(result, "search")$query
    distance <- sqrt(reference_distances(if (has_query) query else x, x))
    if (!has_query) diag(distance) <- Inf
    near <- lapply(seq_len(nrow(distance)), function(i) {
      order(distance[i, ])[seq_len(sum(distance[i, ] <= 0.9))]
    })
    expect_identical(as_neighbors(result, "BiocNeighbors"), list(
      index = near, distance = lapply(seq_along(near), function(i) distance[i, near[[i]]])
    ))
    sparse <- as_neighbors(result, "sparse")
    expect_identical(unname(as.matrix(sparse)), ifelse(distance <= 0.9, distance, 0))
  }
  expect_identical(dimnames(as_neighbors(pairs, "sparse")), list(rownames(x), rownames(x)))
  expect_identical(as_neighbors(neighbors_within(c(1, 1, 3), 0), "sparse")@x, c(0, 0))
})

test_that("a search without pairs, or without queries, converts", {
  skip_if_not_installed("Matrix")
  expect_identical(as_neighbors(neighbors_within(1:3, 0.5))$id, rep(list(integer()), 3))
  none <- neighbors_within(x, 1, x[0, ])
  expect_identical(as_neighbors(none, "BiocNeighbors"), list(index = list(), distance = list()))
  expect_identical(dim(as_neighbors(none, "sparse")), c(0L, 200L))
})

test_that("formats for k neighbours, and inner products as distances, are refused", {
  skip_if_not_installed("Matrix")
  for (format in setdiff(neighbour_formats, formats)) {
    expect_refusal(as_neighbors(pairs, format), "`neighbors_within()`", format)
  }
  products <- neighbors_within(x, -20, metric = "dot")
  expect_refusal(as_neighbors(products), "inner products")
  expect_refusal(as_neighbors(products, "BiocNeighbors"), "inner products")
  sparse <- as_neighbors(products, "sparse")
  expect_identical(sparse[cbind(products$query, products$index)], products$distance)
})

test_that("edited pairs are refused by the name of their field, or converted as they are", {
  skip_if_not_installed("Matrix")
  edited <- function(...) replace(pairs, names(list(...)), list(...))
  picked <- function(at) replace(pairs, 1:3, lapply(pairs[1:3], `[`, at))
  recorded <- function(...) {
    structure(pairs, search = utils::modifyList(attr(pairs, "search"), list(...)))
  }
  for (format in formats) {
    refuses <- function(nn, ...) expect_refusal(as_neighbors(nn, format), ...)
    for (value in list(0L, 201L, 1.5, NA, "1")) {
      refuses(edited(index = replace(pairs$index, 2, value)), "`nn$index`", "1 to 200")
      refuses(edited(query = replace(pairs$query, 2, value)), "`nn$query`", "1 to 200")
    }
    refuses(edited(distance = replace(pairs$distance, 2, NA)), "`nn$distance`")
    refuses(edited(distance = pairs$distance[-1]), "same length")
    refuses(edited(query = NULL), "field `query`")
    refuses(picked(c(1:9, 1)), "twice")
    refuses(structure(pairs, search = NULL), "\"search\" attribute")
    refuses(recorded(samples = 300L), "inconsistent")
    refuses(recorded(names = "a"), "inconsistent")
    expect_identical(
      lapply(as_neighbors(picked(pairs$distance <= 0.5), "BiocNeighbors"), lengths),
      lapply(as_neighbors(neighbors_within(x, 0.5), "BiocNeighbors"), lengths)
    )
  }
  expect_refusal(as_neighbors(edited(index = pairs$query)), "Pair 1", "itself")
  expect_refusal(as_neighbors(edited(distance = 2 * pairs$distance)), "radius of 0.9")
  reversed <- as_neighbors(picked(rev(seq_along(pairs$index))))
  expect_false(reversed$sort)
  expect_identical(lapply(reversed$id, rev), as_neighbors(pairs)$id)
})
