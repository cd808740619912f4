# neighbors_index(): samples that stay loaded and prepared between searches.
#
# An index is plain R data, whose fields docs/formats.md lists, and a `handle` (src/r/index.h). The
# handle only caches native memory: whenever it is closed, the next search opens it from the data.

#' Prepare samples once for many searches
#'
#' A search first loads, rounds and clusters its samples, which for a few queries takes far longer
#' than the search itself. `neighbors_index()` does that once. Give the index as `samples` to
#' [neighbors_cuda()], [knn_cuda()] or [neighbors_within()]: the results are [identical()] to those
#' for the samples themselves.
#'
#' Searches use the index's `metric` and `precision`, and run where it lies. A search that names
#' another `backend`, `device` or number of `threads` prepares the index again for those. With
#' `workers`, a search sends them the samples as it would without an index.
#'
#' @section Memory and saving:
#' The index keeps the samples in R, so later changes to a file, an array or a table do not affect
#' it. A numeric matrix or a `dgCMatrix` is shared with the caller, and anything else is copied into
#' one of those. Beside that, a dense index takes about 10 bytes for each cell on a GPU, or 17 on
#' the CPU. R's garbage collector frees it.
#'
#' [saveRDS()] and knitr's cache store the samples and the settings, in a form that later versions
#' read too. The first search prepares the index again: after it has been read back, after
#' [gpu_shutdown()], and in a forked process unless the index is on the CPU.
#'
#' @inheritParams neighbors_cuda
#' @param na `"error"` stops at the first `NA`, `NaN` or `Inf`. With `"omit"` such a row keeps its
#'   number, and is no query's neighbour.
#' @return An object of class `"neighbors_index"`. [dim()], [dimnames()] and [as.matrix()] give
#'   those of its samples.
#' @examples
#' index <- neighbors_index(iris[1:4])
#' index
#' neighbors_cuda(index, 3, query = c(5, 3, 1.5, 0.2))$index
#' as.data.frame(neighbors_within(index, 0.2, query = iris[51:53, ]))
#' @export
neighbors_index <- function(samples, metric = "L2", ..., device = 0, precision = "double",
                            backend = "auto", threads = NULL, na = "error") {
  check_no_dots(list(...), "metric", "neighbors_index")
  if (missing(samples)) {
    abort_argument("`samples` is missing.")
  }
  if (inherits(samples, "neighbors_index")) {
    abort_argument("`samples` is an index already.")
  }
  settings <- list(backend = if (!missing(backend)) backend, device = device, threads = threads)
  search <- describe_search(environment(), NULL)
  search$resources <- admit_job(search_resources(settings, search$samples, search$samples))
  source <- prepare_search(search)$samples
  index <- structure(
    list(
      format = index_format, samples = kept_samples(samples, source), kept = source$kept,
      metric = search$metric, precision = search$precision, scaling = current_scaling(source),
      settings = settings, handle = .Call(C_index_handle)
    ),
    class = "neighbors_index"
  )
  collect_unused_indexes(source)
  opened <- run_native(list(), search$resources, function(input, resources) {
    or_default(open_index(index, settings, resources), list())
  })
  if (failed(opened)) {
    abort_failure(opened, source)
  }
  index
}

index_format <- 1L

# The rows of a source as one matrix that nothing else can change.
kept_samples <- function(samples, source) {
  if (is_index_matrix(samples)) {
    return(samples)
  }
  if (all(vapply(source$parts, function(part) !is.null(part$sparse), NA))) {
    kept <- do.call(rbind, lapply(source$parts, function(part) {
      part$sparse[, part$within, drop = FALSE]
    }))
  } else {
    require_host_memory(
      8 * source$rows * source$columns, "An index keeps `samples` in main memory, which takes",
      "Search without an index, or use fewer rows"
    )
    kept <- source_rows(source)
  }
  dimnames(kept) <- list(source$row_names, source$names)
  kept
}

is_index_matrix <- function(x) {
  (is.matrix(x) && !is.object(x) && is.numeric(x)) || (isS4(x) && class(x)[1L] == "dgCMatrix")
}

# R cannot see the size of an index, so unused ones could fill the memory before it collects them.
collect_unused_indexes <- function(source) {
  the$index_cells <- sum(the$index_cells, source$rows * source$columns)
  if (the$index_cells > 2^25) {
    the$index_cells <- 0
    .Call(C_pool_reclaim)
  }
}

check_index <- function(index, arg) {
  format <- if (is.list(index)) index[["format"]]
  if (is_number(format) && format > index_format) {
    abort(
      "unsupported", "`", arg, "` is an index of format ", whole(format), ", from a later version ",
      "of cudakmeans. Update the package, or make the index again."
    )
  }
  if (!is_number(format) || !has_index_fields(index)) {
    abort_argument("`", arg, "` is a damaged index. Make it again with `neighbors_index()`.")
  }
  check_search_metric(index[["metric"]])
  check_precision(index[["precision"]])
}

has_index_fields <- function(index) {
  is_index_matrix(index[["samples"]]) && all(
    is.null(index[["kept"]]) || are_kept_rows(index[["kept"]], nrow(index[["samples"]])),
    is.null(index[["scaling"]]) || is.list(index[["scaling"]]),
    is.list(index[["settings"]]),
    !identical(.Call(C_index_state, index[["handle"]]), NA)
  )
}

are_kept_rows <- function(kept, rows) {
  is.integer(kept) && length(kept) > 0L && isFALSE(is.unsorted(c(-1L, kept, rows), strictly = TRUE))
}

index_source <- function(index) {
  source <- check_samples(index$samples)
  source$kept <- index$kept
  source$is_prepared <- TRUE
  source
}

# The index's part of describe_search(). Its `state` is NULL unless the handle is open, for the data
# as it is now.
describe_index <- function(index, metric, precision) {
  state <- .Call(C_index_state, if (is.list(index)) .subset2(index, "handle"))
  is_busy <- isFALSE(state)
  if (!is_current_state(state, index)) {
    check_index(index, "samples")
    state <- NULL
  }
  if (!is.null(metric)) {
    require_index_setting(check_search_metric(metric), index$metric, "metric")
  }
  if (!is.null(precision)) {
    require_index_setting(check_precision(precision), index$precision, "precision")
  }
  list(
    metric = index$metric, precision = index$precision, scaling = list(index$scaling),
    samples = if (is.null(state)) index_source(index) else state$samples,
    index = if (!is_busy) index, state = state
  )
}

# If any of these fields has changed since the handle was opened, the index is checked and prepared
# again.
index_data <- c("format", "samples", "kept", "metric", "precision", "scaling", "settings")

is_current_state <- function(state, index) {
  is.list(state) && identical(state$data, unclass(index)[index_data])
}

require_index_setting <- function(given, own, arg) {
  if (given != own) {
    abort_argument(
      "`", arg, "` is ", quoted(given), ", but the index was made with ", quoted(own), ". Leave `",
      arg, "` out, or make another index."
    )
  }
}

# The index's part of place_search(). It drops the `state` unless that is for the call's settings.
place_index_search <- function(search, args, require_memory) {
  settings <- search$index$settings
  own_backend <- if (isTRUE(settings$device != 0)) "cuda" else settings$backend
  names_other <- !is.null(args$backend) && !identical(args$backend, own_backend)
  if (names_other || !identical(args$device, 0)) {
    settings[c("backend", "device")] <- list(args$backend, args$device)
  }
  if (!is.null(args$threads)) {
    settings$threads <- args$threads
  }
  search$settings <- settings
  if (identical(settings, search$state$settings)) {
    search$resources <- search$state$resources
    search$resources$require_memory <- require_memory
    require_memory(search$resources)
    return(search)
  }
  resources <- search_resources(settings, search$samples, search$samples)
  search$resources <- admit_job(resources, require_memory)
  where <- c("gpus", "threads", "testing")
  if (!identical(search$resources[where], search$state$resources[where])) {
    search$state <- NULL
  }
  search
}

# Returns NULL, or a failure.
open_index <- function(index, settings, resources) {
  resources$require_memory <- NULL # its environment may hold a whole search
  search <- list(
    samples = index_source(index), has_query = TRUE, metric = index$metric,
    precision = index$precision
  )
  is_plain <- is.null(index$kept) && is.null(index$scaling) && identical(settings, index$settings)
  .Call(C_index_open, index$handle, list(
    input = search_input(search), resources = resources, settings = settings,
    samples = search$samples, data = unclass(index)[index_data], backend = backend_name(resources),
    record = if (is_plain) search_record(search)
  ))
}

# The usual checks take longer than a GPU's search for a few queries. So this skips them for an open
# index and a small matrix of doubles with the same columns. It gives NULL for any other call and
# after any failure, and the usual steps then find the result or word the error.
search_index_directly <- function(index, k, query, backend) {
  state <- direct_state(index, backend)
  if (is.null(state)) {
    return(NULL)
  }
  part <- plain_query_part(query, state$samples)
  if (is.null(part) || !is_small_count(k, min(state$samples$rows, 2^20 / part$rows))) {
    return(NULL)
  }
  result <- .Call(C_neighbours, .subset2(index, "handle"), list(
    k = k, distances = TRUE, clusters = 0L, rows = part$rows,
    dimnames = if (!is.null(part$row_names)) list(part$row_names, NULL),
    queries = list(parts = list(part), columns = state$samples$columns)
  ), NULL)
  if (!is.object(result)) {
    the$profile <- result$profile
    result$backend <- state$backend
    new_neighbours(result, state$record)
  }
}

# The state of an open index that has no omitted rows and no scaling to warn of, or else NULL.
direct_state <- function(index, backend) {
  is_index <- inherits(index, "neighbors_index") && is.list(index)
  state <- if (is_index) .Call(C_index_state, .subset2(index, "handle"))
  is_ready <- is_current_state(state, index) && !is.null(state$record)
  if (is_ready && (is.null(backend) || identical(backend, state$backend))) state
}

# The part (R/input-source.R) for a query that needs no conversion and no matching, or else NULL.
plain_query_part <- function(query, samples) {
  if (!is.double(query) || is.object(query)) {
    return(NULL)
  }
  shape <- if (is.null(attributes(query))) c(1L, length(query)) else dim(query)
  names <- dimnames(query)
  fits <- length(shape) == 2L && shape[1L] > 0L && shape[2L] == samples$columns
  if (fits && (is.null(names[[2L]]) || identical(names[[2L]], samples$names))) {
    list(
      rows = shape[1L], blocks = list(query), block = rep.int(1L, shape[2L]),
      within = seq_len(shape[2L]), row_names = names[[1L]]
    )
  }
}

is_small_count <- function(k, most) {
  !is.object(k) && is_number(k) && k == trunc(k) && k >= 1 && k <= most
}

# `native(handle, resources)` runs the search. The usual case, an open handle, takes no further
# step. If its GPU fails or memory runs out, the handle is opened again as for any other job.
search_index <- function(search, native) {
  handle <- search$index$handle
  if (!is.null(search$state)) {
    result <- native(handle, search$resources)
    if (!failed(result) || result$data_error != "none") {
      result$backend <- backend_name(search$resources)
      return(result)
    }
  }
  run_native(list(), search$resources, function(input, resources) {
    or_default(open_index(search$index, search$settings, resources), native(handle, resources))
  })
}

#' @rdname neighbors_index
#' @param x An index.
#' @export
dim.neighbors_index <- function(x) {
  dim(.subset2(x, "samples"))
}

#' @rdname neighbors_index
#' @export
dimnames.neighbors_index <- function(x) {
  dimnames(.subset2(x, "samples"))
}

#' @rdname neighbors_index
#' @export
as.matrix.neighbors_index <- function(x, ...) {
  as.matrix(.subset2(x, "samples"))
}

#' @rdname neighbors_index
#' @export
print.neighbors_index <- function(x, ...) {
  check_index(x, "x")
  state <- .Call(C_index_state, x$handle)
  cat(
    "An index of ", counted(nrow(x), if (isS4(x$samples)) "sparse row" else "row"), " and ",
    counted(ncol(x), "column"), name_metric(x$metric),
    if (x$precision != "double") paste0(", in ", x$precision, " precision"),
    if (is.list(state)) {
      paste0(", on the ", name_backend(list(backend = backend_name(state$resources))))
    } else {
      ", which its next search will prepare"
    },
    "\n",
    sep = ""
  )
  invisible(x)
}
