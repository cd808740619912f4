# Refuses a job whose centres or results memory cannot hold, before any of it is allocated. The
# decision is the memory plan's (src/core/shard/memory_plan.c). This file words the error.

gigabytes <- function(bytes) {
  sprintf("%.1f GB", bytes / 1e9)
}

# `job` has a `kind`, and the sizes that src/r/memory.c reads for it. A shortfall is reported only
# if it remains after a garbage collection. The message starts with `what` and ends with `advice`,
# and also suggests the CPU if it is a GPU that lacks memory.
require_memory <- function(job, resources, what, advice) {
  if (is.null(.Call(C_memory_shortfall, job, resources))) {
    return(invisible())
  }
  collect_garbage(full = TRUE)
  lack <- .Call(C_memory_shortfall, job, resources)
  if (!is.null(lack)) {
    abort(
      "memory", what, " about ", gigabytes(lack$needed), ", and ",
      if (lack$gpu > 0L) paste("GPU", lack$gpu) else "the host", " has only ",
      gigabytes(lack$available), " available. ", advice,
      if (lack$gpu > 0L) ", or `backend = \"cpu\"`", "."
    )
  }
}

# With `options`, checks one fit for each `k`. Without them, checks a prediction from `k` centres.
require_memory_for_centres <- function(k, source, resources, options = NULL) {
  rows <- rows_in_use(source)
  job <- list(
    kind = if (is.null(options)) "predict" else "fit", rows = rows, columns = source$columns,
    k = max(k), results = length(k), all_centres = sum(as.double(k)),
    refine = options$refine, batch_size = options$batch_size
  )
  require_memory(
    job, resources,
    paste0(
      counted(max(k), "centre"), " of ", counted(source$columns, "column"), " and the labels of ",
      counted(rows, "row"), " need"
    ),
    "Use fewer clusters, columns or rows"
  )
}

# `to_host` is FALSE if the result goes straight to arrays that the caller gave.
require_memory_for_neighbours <- function(queries, k, distances, resources, to_host) {
  require_memory(
    list(kind = "knn", rows = queries, k = k, distances = distances, to_host = to_host), resources,
    paste0(
      "A result of ", counted(queries, "row"), " and `k` = ", whole(k), " takes ",
      gigabytes(queries * k * if (distances) 12 else 4), ". The search needs"
    ),
    "Lower `k`, or search for fewer rows at a time with the `query` of `neighbors_cuda()`"
  )
}

require_memory_for_copy <- function(source) {
  require_memory(
    list(kind = "copy", rows = source$rows, columns = source$columns), host_resources,
    paste0("As a dense matrix, `", source$arg, "` needs"), "Use fewer centres or columns"
  )
}

require_host_memory <- function(bytes, what, advice) {
  require_memory(list(kind = "bytes", bytes = bytes), host_resources, what, advice)
}

host_has_memory <- function(bytes) {
  is.null(.Call(C_memory_shortfall, list(kind = "bytes", bytes = bytes), host_resources))
}

host_resources <- list(gpus = integer(), threads = 1)
