# Refuses a job whose centres or results memory cannot hold, before any of it is allocated. The
# decision is the memory plan's (src/core/shard/memory_plan.c). This file words the error.

gigabytes <- function(bytes) {
  sprintf("%.1f GB", bytes / 1e9)
}

# NULL if the job fits, if need be after a garbage collection. `job` has a `kind`, and the sizes
# that src/r/memory.c reads for it.
find_shortfall <- function(job, resources) {
  if (!is.null(.Call(C_memory_shortfall, job, resources))) {
    collect_garbage(full = TRUE)
    .Call(C_memory_shortfall, job, resources)
  }
}

# Raises an error unless `lack` is NULL. The message starts with `what` and ends with `advice`, and
# also suggests the CPU if it is a GPU that lacks memory.
refuse_shortfall <- function(lack, what, advice) {
  if (!is.null(lack)) {
    abort(
      "memory", what, " about ", gigabytes(lack$needed), ", and ",
      if (lack$gpu > 0L) paste("GPU", lack$gpu) else "the host", " has only ",
      gigabytes(lack$available), " available. ", advice,
      if (lack$gpu > 0L) ", or `backend = \"cpu\"`", ".",
      fields = if (lack$gpu > 0L) lack["gpu"]
    )
  }
}

# With `options`, checks one fit for each `k`. Without them, checks a prediction from `k` centres.
require_memory_for_centres <- function(k, source, resources, options = NULL) {
  rows <- rows_in_use(source)
  job <- list(
    kind = if (is.null(options)) "predict" else "fit", rows = rows, columns = source$columns,
    k = max(k), results = length(k), all_centres = sum(as.double(k)),
    refine = options$refine, batch_size = options$batch_size,
    limits_sizes = !is.null(options) && limits_sizes(options)
  )
  refuse_shortfall(
    find_shortfall(job, resources),
    paste0(
      counted(max(k), "centre"), " of ", counted(source$columns, "column"), " and the labels of ",
      counted(rows, "row"), " need"
    ),
    "Use fewer clusters, columns or rows"
  )
}

require_memory_for_neighbours <- function(queries, k, distances, resources) {
  refuse_shortfall(
    find_shortfall(list(kind = "knn", rows = queries, k = k, distances = distances), resources),
    paste0("A result of ", counted(queries, "row"), " and `k` = ", whole(k), " takes"),
    "Lower `k`, or search for fewer rows at a time with the `query` of `neighbors_cuda()`"
  )
}

require_memory_for_copy <- function(source) {
  job <- list(kind = "copy", rows = source$rows, columns = source$columns)
  refuse_shortfall(
    find_shortfall(job, host_resources),
    paste0("As a dense matrix, `", source$arg, "` needs"), "Use fewer centres or columns"
  )
}

require_host_memory <- function(bytes, what, advice) {
  lack <- find_shortfall(list(kind = "bytes", bytes = bytes), host_resources)
  refuse_shortfall(lack, what, advice)
}

host_has_memory <- function(bytes) {
  is.null(.Call(C_memory_shortfall, list(kind = "bytes", bytes = bytes), host_resources))
}

host_resources <- list(gpus = integer(), threads = 1)

# Checks the GPUs that were chosen automatically. On one that is all but full, a job might still
# run, but in windows of so few rows that the CPU is far quicker.
require_spare_memory <- function(resources) {
  if (can_fall_back(resources)) {
    lapply(resources$gpus, require_spare_gpu)
  }
}

require_spare_gpu <- function(gpu) {
  is_full <- function() spare_bytes(gpu) < 2^27
  if (is_full() && (!.Call(C_pool_reclaim) || is_full())) {
    abort(
      "memory", "GPU ", gpu, " has almost no free memory. `nvidia-smi` shows what holds it.",
      fields = list(gpu = gpu)
    )
  }
}

spare_bytes <- function(gpu) {
  .Call(C_gpu_spare_bytes, gpu)
}
