# Makes the package and the tests' helpers usable from a script.
load_test_helpers <- function(root) {
  library(cudakmeans)
  tests <- file.path(root, "tests", "testthat")
  for (helper in list.files(tests, "^helper-.*[.]R$", full.names = TRUE)) {
    source(helper)
  }
  load_plain_loops(file.path(tests, "plain", "plain.c")) # nolint: object_usage_linter.
}
