# Rscript search-sparse.R FOLDER COMMON COLUMNS: times the default search for all cosine neighbours
# of a sparse matrix, whose entries lie in the first 30,000 of its columns. Writes
# FOLDER/sparse-COLUMNS.csv, and the entries for scikit-learn.
library(cudakmeans)

arguments <- commandArgs(TRUE)
folder <- arguments[1]
common <- new.env()
sys.source(arguments[2], common)
columns <- as.integer(arguments[3])

# A fork makes the matrix, so that this process has no freed memory for the search to reuse.
invisible(loadNamespace("Matrix"))
set.seed(1)
x <- parallel::mccollect(parallel::mcparallel(mc.set.seed = FALSE, {
  entries <- Matrix::summary(Matrix::rsparsematrix(8000, 30000, 0.003, rand.x = stats::runif))
  utils::write.csv(entries, file.path(folder, "entries.csv"), row.names = FALSE)
  Matrix::sparseMatrix(entries$i, entries$j, x = entries$x, dims = c(8000, columns))
}))[[1]]
k <- 15

invisible(gc())
before <- common$reset_peak()
run <- common$typical_call(function() neighbors_cuda(x, k, metric = "cos"), most = 5)
growth <- common$peak_resident_bytes() - before

# Random entries give no near-ties, so inner products in any order rank the rows alike.
checked <- round(seq(1, nrow(x), length.out = 64))
unit <- x / sqrt(Matrix::rowSums(x^2))
products <- as.matrix(Matrix::tcrossprod(unit, unit[checked, ]))
expected <- apply(-products, 2, order)[1 + seq_len(k), ]
figures <- data.frame(
  rows = nrow(x), columns, k, seconds = run$seconds, growth,
  right = identical(t(run$value$index[checked, ]), expected)
)
utils::write.csv(figures, file.path(folder, paste0("sparse-", columns, ".csv")), row.names = FALSE)
if (!figures$right) {
  stop("a row has a wrong neighbour", call. = FALSE)
}
