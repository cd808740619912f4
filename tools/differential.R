# Rscript differential.R ROOT BACKEND all|turns FIRST LAST STEM: one process of tools/differential.
# It prints each mismatch, and writes the seed in hand to STEM.seed and the traits to STEM.traits.

library(cudakmeans)
arguments <- as.list(commandArgs(TRUE))
names(arguments) <- c("root", "backend", "kernels", "first", "last", "stem")
tests <- file.path(arguments$root, "tests", "testthat")
for (helper in list.files(tests, "^helper-.*[.]R$", full.names = TRUE)) {
  source(helper)
}
load_plain_loops(file.path(tests, "plain", "plain.c"))
if (arguments$backend == "cuda" && !gpu_available()) {
  stop("no GPU is usable", call. = FALSE)
}

seconds <- as.double(Sys.getenv("CUDAKMEANS_SECONDS", "Inf"))
traits <- file(paste0(arguments$stem, ".traits"), "w")
in_hand <- file(paste0(arguments$stem, ".seed"), "w")
for (seed in as.integer(arguments$first):as.integer(arguments$last)) {
  # Seeds only grow, so each covers the last.
  seek(in_hand, 0)
  cat(seed, file = in_hand)
  flush(in_hand)
  outcome <- run_cases(seed, arguments$backend, arguments$kernels == "all")
  writeLines(outcome$mismatches)
  writeLines(c(outcome$traits, rep("mismatch", length(outcome$mismatches))), traits)
  if (proc.time()[["elapsed"]] > seconds) {
    break
  }
}
close(traits)
close(in_hand)
