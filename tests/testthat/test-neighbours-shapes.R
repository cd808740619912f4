# Rows, columns and neighbours in numbers on either side of the kernels' tiles.

for (columns in c(1, 2, 3, 8, 9, 16, 17, 64, 65, 128, 129, 256, 257)) {
  test_backends(paste("neighbours are exact in", columns, "columns"), {
    expect_exact_search(noise(150, columns), 7)
    expect_exact_search(noise(150, columns), 7, noise(33, columns, seed = 2), "cos")
    expect_exact_search(blobs(2100, columns, 9), 7, rows = spread_rows(2100, 20))
  })
}

for (columns in c(12288, 65535)) {
  test_backends(paste("neighbours are exact in", columns, "columns"), {
    expect_exact_search(noise(35, columns), 4, rows = c(1, 16, 17, 33, 35))
  })
}

test_backends("neighbours are exact for numbers of rows around a tile's", {
  for (rows in c(2, 3, outer(-1:1, c(32, 64, 128, 256), "+"))) {
    for (columns in c(3, 20)) {
      x <- noise(rows, columns)
      expect_exact_search(x, min(rows - 1, 9))
      expect_exact_search(noise(100, columns, seed = 2), 9, x)
    }
  }
  for (rows in 2047:2049) {
    expect_exact_search(noise(rows, 3), 9, rows = spread_rows(rows, 40))
  }
})

test_backends("k may be 1, or all the other rows, or with a query all rows", {
  for (rows in c(2, 130, 2100)) {
    x <- noise(rows, 5)
    checked <- spread_rows(rows, 130)
    expect_exact_search(x, 1, rows = checked)
    expect_exact_search(x, rows, noise(3, 5, seed = 2))
    if (rows < 2048) {
      expect_exact_search(x, rows - 1)
    }
  }
  expect_exact_search(matrix(1:3, 1), 1, noise(4, 3))
})

test_backends("k may be all the other rows of clustered samples", {
  expect_exact_search(blobs(2050, 3, 5), 2049, rows = spread_rows(2050, 20))
})

test_backends("neighbours are exact for k around 32, 256, 512 and 1,024", {
  x <- blobs(2300, 20, 6)
  query <- blobs(40, 20, 6) + 0.25
  for (k in outer(-1:1, c(32, 256, 512, 1024), "+")) {
    expect_exact_search(x, k, query)
    expect_exact_search(x[seq_len(k + 40), 1:3], k, rows = spread_rows(k + 40, 20))
  }
})

test_backends("k may be 65,535", {
  expect_exact_search(noise(66000, 4), 65535, noise(3, 4, seed = 2))
})

test_backends("there may be far more queries than samples", {
  expect_exact_search(noise(10, 6), 3, noise(70000, 6, seed = 2), rows = spread_rows(70000, 500))
})
