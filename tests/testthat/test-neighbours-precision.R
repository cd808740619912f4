# Data on which distances in low precision give wrong neighbours. Each case runs below and above
# 2,048 rows, from where the search clusters the samples itself.

few <- hard_inputs(1200)
many <- hard_inputs(2500)

for (name in names(many)) {
  test_backends(paste("neighbours are exact with", name), {
    expect_exact_search(few[[name]][c(1:200, 501:750), ], 5)

    x <- many[[name]]
    extreme <- order(-apply(abs(x), 1, max))[1:3]
    nn <- expect_exact_search(x, 5, rows = c(extreme, spread_rows(nrow(x), 60)))
    expect_same_neighbours(neighbors_cuda(x, 5, assignments = rep(1, nrow(x))), nn)
    expect_exact_search(x, 5, few[[name]][c(11:30, 691:710), ])
    expect_exact_search(x, 5, metric = "cos", rows = c(extreme, spread_rows(nrow(x), 30)))
  })
}

for (size in c(1e160, 1e-170)) {
  test_backends(paste("neighbours are exact where squares leave double's range:", size), {
    scale <- 2^-round(log2(size))
    for (rows in c(300, 2500)) {
      x <- noise(rows, 5) * size
      for (query in list(NULL, noise(40, 5, seed = 2) * size)) {
        nn <- on_each_kernel(neighbors_cuda, x, 5, query)
        nn$distance <- nn$distance * scale
        scaled <- if (!is.null(query)) query * scale
        expect_same_neighbours(nn, expect_exact_search(x * scale, 5, scaled, rows = 1:40))
      }
    }
  })
}

test_backends("queries on another scale than the samples are exact", {
  for (rows in c(300, 2500)) {
    expect_exact_search(noise(rows, 6), 5, noise(60, 6, seed = 2) * 10^(-19:40))
    expect_exact_search(noise(rows, 6), 5, noise(3 * rows, 6, seed = 2) + 1e6, rows = 1:40)
  }
})

test_backends("rows that low precision cannot tell apart are all considered", {
  for (rows in c(600, 2500)) {
    x <- rep(1, rows) %o% noise(1, 10)[1, ] + 1e-9 * noise(rows, 10, seed = 2)
    expect_exact_search(x, 7, noise(50, 10, seed = 3))
    sphere <- unit_rows(noise(rows, 10))
    expect_exact_search(sphere, 7, noise(30, 10, seed = 4) * 10^-(1:30))
  }
})

test_backends("equally distant rows come in the order of their indices", {
  for (side in c(7, 14)) {
    grid <- as.matrix(expand.grid(1:side, 1:side, 1:side))
    shuffled <- grid[withr::with_seed(1, sample.int(nrow(grid))), ]
    for (x in list(shuffled, shuffled / 10)) {
      expect_exact_search(x, 10, rows = spread_rows(nrow(x), 150))
    }
  }
})

test_backends("hundreds of equal rows are each other's neighbours, lowest first", {
  for (rows in c(900, 2500)) {
    x <- noise(rows, 12)
    equal <- sort(withr::with_seed(2, sample.int(rows, 700)))
    x[equal, ] <- rep(x[equal[1], ], each = 700)
    for (k in c(5, 705)) {
      expect_exact_search(x, k, rows = c(equal[c(1:7, 700)], spread_rows(rows, 60)))
    }
  }
})

test_backends("all rows may be equal", {
  for (rows in c(300, 2500)) {
    for (metric in c("L2", "cos")) {
      nn <- expect_exact_search(matrix(0.1, rows, 3), 4, metric = metric, rows = 1:10)
      expect_same_cells(nn$index[-(1:4), ], matrix(1:4, rows - 4, 4, byrow = TRUE))
    }
    expect_exact_search(matrix(0, rows, 20), 4, rbind(0, 1:20))
  }
})

test_backends("one outlier has neighbours, and is nobody's", {
  for (rows in c(300, 2500)) {
    for (far in c(1e4, 1e9, -1e37, 1e150)) {
      nn <- expect_exact_search(rbind(noise(rows, 4), far), 6, rows = c(1:30, rows + 1))
      expect_false(any(nn$index == rows + 1))
    }
  }
})

test_backends("angles of 1e-6 between neighbours are right to six digits", {
  angles <- 0.7 + c(0, 1, 3, 7) * 1e-6
  nn <- expect_exact_search(1:4 * cbind(cos(angles), sin(angles)), 1, metric = "cos")
  expect_identical(c(nn$index), c(2L, 1L, 2L, 3L))
  expect_close(c(nn$distance), c(1, 1, 2, 4) * 1e-6, 1e-7)
  expect_close(c(neighbors_cuda(rbind(3:4, -3:-4), 1, metric = "cos")$distance), c(pi, pi), 1e-7)
})

test_backends("under cosine the length of a row does not change its neighbours", {
  x <- noise(200, 4)
  nn <- neighbors_cuda(x, 5, metric = "cos")
  for (lengths in list(2^(1:200 - 100), 2^c(-600, 600))) {
    expect_same_neighbours(on_each_kernel(neighbors_cuda, x * lengths, 5, metric = "cos"), nn)
  }
})
