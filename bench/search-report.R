# Rscript search-report.R FOLDER COMMON HARDWARE: prints bench/run-search's figures as Markdown.

arguments <- commandArgs(TRUE)
folder <- arguments[1]
common <- new.env()
sys.source(arguments[2], common)

read_figures <- function(pattern) {
  do.call(rbind, lapply(Sys.glob(file.path(folder, paste0(pattern, ".csv"))), utils::read.csv))
}

# The peer's figure for each of `keys`, or NA.
peer_seconds <- function(name, keys) {
  peer <- read_figures(name)
  if (is.null(peer)) NA_real_ else peer$seconds[match(keys, peer$key)]
}

yes_or_no <- function(flags) {
  ifelse(flags, "yes", "no")
}

index_section <- function(ours, alone) {
  peer <- peer_seconds("index-peer", ours$queries)
  name <- c(read_figures("index-peer")$peer, "Peer")[1]
  table <- list(
    as.integer(ours$queries), 1000 * ours$seconds, 1000 * peer, peer / ours$seconds,
    yes_or_no(ours$right)
  )
  names(table) <- c("Queries", "Ours, ms", paste0(name, ", ms"), "Peer / ours", "Right")
  c(
    sprintf("## An index of %d x %d, k = %d", ours$rows[1], ours$columns[1], ours$k[1]), "",
    do.call(common$markdown_table, table),
    sprintf("Making the index takes %.3g s.", ours$build_s[1]),
    sprintf(
      "Without it one query takes %.3g s, which is %.2g times base R's %.3g s. It is right: %s.",
      alone$seconds, alone$seconds / alone$base_s, alone$base_s, yes_or_no(alone$right)
    ), ""
  )
}

awkward_section <- function(ours) {
  c("## Awkward searches, as whole calls", "", common$markdown_table(
    Case = ours$case, "Its time, s" = ours$seconds, Beside = ours$beside,
    "That time, s" = ours$ordinary_s, Ratio = ours$seconds / ours$ordinary_s,
    Right = yes_or_no(ours$right)
  ))
}

sparse_section <- function(ours) {
  peer <- peer_seconds("peer-sparse", ours$columns)
  c("## All cosine neighbours of a sparse matrix", "", common$markdown_table(
    "Rows x columns, k" = common$shapes(ours), "Ours, s" = ours$seconds,
    "Growth of the process, MB" = ours$growth / 1e6, "scikit-learn, s" = peer,
    "Peer / ours" = peer / ours$seconds, Right = yes_or_no(ours$right)
  ))
}

index <- read_figures("index")
awkward <- read_figures("awkward")
sparse <- read_figures("sparse-*")
writeLines(utils::head(c(
  "# Searches: an index, awkward cases and sparse rows", "",
  "Written by `bench/run-search`; `bench/README.md` defines the figures. An empty cell was not",
  "measured.", "",
  paste0("- ", arguments[3], ", commit ", Sys.getenv("CUDAKMEANS_COMMIT"), ", ", Sys.Date()), "",
  if (!is.null(index)) index_section(index, read_figures("no-index")),
  if (!is.null(awkward)) awkward_section(awkward),
  if (!is.null(sparse)) sparse_section(sparse)
), -1))
