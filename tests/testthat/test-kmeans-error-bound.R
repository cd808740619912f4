# The filter loses no winner where its error is greatest. tools/shrink-bound shows that these tests
# fail under a smaller bound.

for (name in names(edges)) {
  test_backends(paste("labels and neighbours are exact at the edge of", name), {
    if (name == sparse_edge) {
      skip_if_not_installed("Matrix")
    }
    load_plain_loops()
    expect_identical(edge_mismatches(name, backend), character())
  })
}
