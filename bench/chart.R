# Rscript chart.R RECORD CHART: draws our speed over flashlib's as an SVG file. It is written as
# text, so that it needs no graphics device and its labels remain selectable text.

arguments <- commandArgs(TRUE)
record <- utils::read.csv(arguments[1])
panels <- list(
  "One pass, data resident" = record$flashlib_ms / record$pass_ms,
  "20 passes, from doubles on the host" = record$flashlib_s / record$twenty_s
)
if (!all(lengths(panels) == nrow(record)) || anyNA(panels, recursive = TRUE)) {
  stop("the record lacks some of flashlib's figures: run bench/run beside it", call. = FALSE)
}

left <- 230
panel_width <- 280
top <- 76
line_height <- 26
middles <- top + line_height * (seq_len(nrow(record)) - 0.5)
bottom <- top + line_height * nrow(record)
per_unit <- (panel_width - 60) / max(unlist(panels))

label <- function(x, y, words, more = "") {
  words <- gsub("<", "&lt;", gsub("&", "&amp;", words, fixed = TRUE), fixed = TRUE)
  sprintf('<text x="%.0f" y="%.0f"%s>%s</text>', x, y + 4, more, words)
}

panel <- function(index) {
  x <- left + (index - 1) * panel_width
  ratios <- panels[[index]]
  c(
    label(x, top - 16, names(panels)[index]),
    sprintf(
      '<rect x="%.0f" y="%.0f" width="%.1f" height="16" fill="#3b7dbd"/>',
      x, middles - 8, per_unit * ratios
    ),
    label(x + per_unit * pmax(ratios, 1) + 6, middles, sprintf("%.1f", ratios)),
    sprintf(
      '<path d="M%.1f %.0fV%.0f" stroke="#222" stroke-dasharray="3"/>',
      x + per_unit, top, bottom + 4
    ),
    label(x + per_unit, bottom + 14, "flashlib", ' text-anchor="middle"')
  )
}

short <- function(count) {
  ifelse(count >= 1e6, paste0(count / 1e6, "M"), paste0(count / 1e3, "k"))
}

title <- paste(
  "Exact k-means, as a multiple of flashlib's speed in half precision, on",
  toString(unique(sub(" with .*", "", record$hardware)))
)
writeLines(c(
  sprintf(
    '<svg xmlns="http://www.w3.org/2000/svg" width="%.0f" height="%.0f" %s>',
    left + 2 * panel_width, bottom + 34, 'font-family="sans-serif" font-size="13" fill="#222"'
  ),
  '<rect width="100%" height="100%" fill="#fff"/>',
  label(12, 22, title, ' font-weight="bold"'),
  label(12, middles, record$workload),
  label(66, middles, sprintf("%s x %d, k = %d", short(record$rows), record$columns, record$k)),
  unlist(lapply(seq_along(panels), panel)),
  "</svg>"
), arguments[2])
