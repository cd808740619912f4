# Rscript shrink-bound.R ROOT BACKEND EDGE...: counts wrong answers to the cases of test-kmeans-error-bound.R,
# and fails unless each edge named has some.

arguments <- commandArgs(TRUE)
source(file.path(arguments[1], "tools", "lib", "test-helpers.R"))
load_test_helpers(arguments[1])

wrong <- vapply(names(edges), function(name) {
  sum(grepl(" differs ", edge_mismatches(name, arguments[2]), fixed = TRUE))
}, 0L)
cat("| Edge | Cases with a wrong answer, of ", length(edge_seeds), " |\n|---|---|\n", sep = "")
cat(sprintf("| %s | %d |\n", names(wrong), wrong), sep = "")
unnoticed <- setdiff(arguments[-(1:2)], names(which(wrong > 0L)))
if (length(unnoticed) > 0L) {
  stop("the smaller bound went unnoticed at the edge of ", toString(unnoticed), call. = FALSE)
}
