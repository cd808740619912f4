# Rscript differential.R ROOT BACKEND all|turns FIRST LAST STEM: one process of tools/differential.
# It prints each mismatch, and writes the current seed to STEM.seed and the traits to STEM.traits.

arguments <- as.list(commandArgs(TRUE))
names(arguments) <- c("root", "backend", "kernels", "first", "last", "stem")
source(file.path(arguments$root, "tools", "lib", "test-helpers.R"))
load_test_helpers(arguments$root)
if (arguments$backend == "cuda" && !gpu_available()) {
  stop("no GPU is usable", call. = FALSE)
}

seconds <- as.double(Sys.getenv("CUDAKMEANS_SECONDS", "Inf"))
traits <- file(paste0(arguments$stem, ".traits"), "w")
seed_file <- file(paste0(arguments$stem, ".seed"), "w")
for (seed in as.integer(arguments$first):as.integer(arguments$last)) {
  # Seeds only grow, so each overwrites all of the last.
  seek(seed_file, 0)
  cat(seed, file = seed_file)
  flush(seed_file)
  outcome <- run_cases(seed, arguments$backend, arguments$kernels == "all")
  writeLines(outcome$mismatches)
  writeLines(c(outcome$traits, rep("mismatch", length(outcome$mismatches))), traits)
  if (proc.time()[["elapsed"]] > seconds) {
    break
  }
}
close(traits)
close(seed_file)
