# Rscript shrink-bound.R ROOT BACKEND BUILD: runs the cases of test-kmeans-error-bound.R on the
# installed package. After a heading, it prints "EDGE|cases with a wrong answer" for each edge.

arguments <- commandArgs(TRUE)
source(file.path(arguments[1], "tools", "lib", "test-helpers.R"))
load_test_helpers(arguments[1])

wrong <- vapply(names(edges), function(name) {
  mismatches <- edge_mismatches(name, arguments[2])
  errors <- grep(" differs ", mismatches, fixed = TRUE, invert = TRUE, value = TRUE)
  if (length(errors) > 0L) {
    stop("a case ended in an error, and not in an answer: ", errors[1], call. = FALSE)
  }
  length(mismatches)
}, 0L)
cat(sprintf("Edge|Wrong cases of %d, build %s\n", length(edge_seeds), arguments[3]))
cat(sprintf("%s|%d\n", names(wrong), wrong), sep = "")
