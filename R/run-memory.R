# Refuses a job before it takes memory that is not there. Rows can stream, but centres and results
# cannot, and a system that overcommits would grant their memory and kill R when it is first used.

# Asking the system is not worth its time for less.
least_checked_bytes <- 2^27

gigabytes <- function(bytes) {
  sprintf("%.1f GB", bytes / 1e9)
}

# `what` starts the message, and `cure` ends it.
require_room <- function(bytes, gpu, what, cure) {
  if (bytes < least_checked_bytes || bytes <= room_of(gpu)) {
    return(invisible())
  }
  collect_garbage(full = TRUE)
  room <- room_of(gpu)
  if (bytes > room) {
    abort(
      "memory", what, " about ", gigabytes(bytes), ", and ",
      if (gpu > 0L) paste("GPU", gpu) else "the host", " has room for ", gigabytes(room), ". ", cure
    )
  }
}

room_of <- function(gpu) {
  if (gpu == 0L) {
    return(.Call(C_host_room))
  }
  counts <- .Call(C_pool_counts, gpu)
  min(counts$free + counts$cached, max(counts$limit - counts$used, 0))
}

# For fits of each `k`, or labels by as many centres. A back end takes `bytes` for a cell of the
# centres. R keeps the centres and labels of each fit, and the host 16 bytes for a row that streams.
require_room_for_centres <- function(k, bytes, source, engine) {
  cells <- as.double(k) * source$columns
  rows <- rows_in_use(source)
  what <- paste0(
    counted(max(k), "centre"), " of ", counted(source$columns, "column"), " and the labels of ",
    counted(rows, "row"), " need"
  )
  cure <- "Use fewer clusters, columns or rows"
  for (gpu in engine$gpus) {
    require_room(bytes * max(cells), gpu, what, paste0(cure, ", or `backend = \"cpu\"`."))
  }
  held <- if (engine$gpu > 0L) 0 else bytes * max(cells) + 16 * rows * is.null(engine$workers)
  require_room(held + sum(8 * cells + 4 * rows), 0L, what, paste0(cure, "."))
}

# The CPU back end has a result of its own, from which R's is filled.
require_room_for_neighbours <- function(queries, k, distances, engine, in_r) {
  bytes <- queries * k * if (distances) 12 else 4
  copies <- in_r + (engine$gpu == 0L && is.null(engine$workers))
  require_room(
    copies * bytes, 0L,
    paste0(
      "A result of ", counted(queries, "row"), " and `k` = ", whole(k), " takes ", gigabytes(bytes),
      ". The search needs"
    ),
    "Lower `k`, or search for fewer rows at a time with the `query` of `neighbors_cuda()`."
  )
}
