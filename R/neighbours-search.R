# The steps that all searches share: describing the samples and the queries, choosing where to run,
# and calling the native search.

check_search_given <- function(absent, what = "the number of neighbours") {
  if (any(absent)) {
    abort_argument(
      "`", names(which(absent))[1L], "` is missing. A call needs the data and ", what, "."
    )
  }
}

# A call's environment, with NULL for those three arguments that were not given. An index then has
# its own values for them.
search_arguments <- function(call, no_metric, no_precision, no_backend) {
  for (name in c("metric", "precision", "backend")[c(no_metric, no_precision, no_backend)]) {
    call[[name]] <- NULL
  }
  call
}

# Checks what every search has. `args` is from search_arguments(). The rows are not read yet.
#
# Returns a list of the `metric` and `precision`, the sources of the `samples` and the `queries`,
# and whether there `has_query`. With an index as the samples it has that `index` too.
describe_search <- function(args, query) {
  search <- if (inherits(args$samples, "neighbors_index")) {
    describe_index(args$samples, args$metric, args$precision)
  } else {
    list(
      precision = check_precision(or_default(args$precision, "double")),
      metric = check_search_metric(or_default(args$metric, "L2")),
      samples = check_samples(args$samples)
    )
  }
  search$na <- check_na(args$na)
  search$has_query <- !is.null(query)
  search$queries <- if (search$has_query) {
    matched_source(query, "query", search$samples, "`samples`")
  } else {
    search$samples
  }
  search
}

check_search_metric <- function(metric) {
  check_metric(metric, others = "dot")
}

# Adds the `resources`. `require_memory(resources)` is as in admit_job().
place_search <- function(search, args, require_memory = function(resources) NULL) {
  if (!is.null(search$index) && is.null(args$workers)) {
    return(place_index_search(search, args, require_memory))
  }
  search$index <- NULL
  if (is.null(args$centroids)) {
    search <- without_empty_columns(search)
  }
  resources <- search_resources(args, search$samples, search$queries, args$workers)
  search$resources <- admit_job(resources, require_memory)
  search
}

# A column in which no sample and no query has an entry adds 0 to every distance. It would still
# take some memory, and on a GPU as much as any other.
without_empty_columns <- function(search) {
  parts <- c(search$samples$parts, if (search$has_query) search$queries$parts)
  if (any(vapply(parts, function(part) is.null(part$sparse), NA))) {
    return(search)
  }
  used <- which(Reduce(`|`, lapply(parts, function(part) column_entries(part) > 0L)))
  if (length(used) > 0L && length(used) < search$samples$columns) {
    search[c("samples", "queries")] <- lapply(search[c("samples", "queries")], function(source) {
      fewer <- c(keep_columns(source, used), list(selected = given_column(source, used)))
      replace(source, names(fewer), fewer)
    })
  }
  search
}

# `settings` has the `backend`, `device` and `threads`.
search_resources <- function(settings, samples, queries, workers = NULL) {
  both <- list(
    parts = c(samples$parts, queries$parts), is_sparse = sparse_search_is_faster(samples, queries)
  )
  choose_resources(
    settings$backend, settings$device, settings$threads, queries$rows, samples$columns,
    samples$rows,
    source = both, workers = workers
  )
}

# Reads the rows for `na`, and gathers sparse ones. An index's samples have been through this.
prepare_search <- function(search) {
  prepare <- function(source, on_cpu) {
    prepare_source(source, search$na, search$metric, search$precision, on_cpu)
  }
  if (!isTRUE(search$samples$is_prepared)) {
    search$samples <- prepare(search$samples, search$resources$gpu == 0L)
    check_rows_left(search$samples, search$metric)
  }
  search$queries <- if (search$has_query) prepare(search$queries, FALSE) else search$samples
  search
}

# Returns the native result, or raises its error. `request(resources)` gives the members of the
# list that src/r/neighbours.c reads, apart from the queries.
run_search <- function(search, request) {
  result <- try_search(search, request)
  if (failed(result) && result$data_error == "many_pairs") {
    abort_many_pairs(result$count)
  }
  if (failed(result)) {
    abort_failure(result, if (result$in_queries) search$queries else search$samples)
  }
  if (search$has_query) {
    scaling <- or_default(search$scaling, list(current_scaling(search$samples)))[[1L]]
    warn_if_unscaled(search$queries, scaling, "those of `samples`")
  }
  result
}

# The same, but it may return a failure.
try_search <- function(search, request) {
  native <- function(input, resources) {
    queries <- if (search$has_query) source_for(search$queries, resources)
    rows <- list(queries = queries, rows = as.double(rows_in_use(search$queries)))
    .Call(C_neighbours, input, c(request(resources), rows), resources)
  }
  if (!is.null(search$index)) {
    return(search_index(search, native))
  }
  run_native(search_input(search), search$resources, native)
}

search_input <- function(search) {
  list(source = search$samples, metric = search$metric, precision = search$precision)
}

# What a result records about its search.
search_record <- function(search) {
  list(samples = as.integer(search$samples$rows), query = search$has_query, metric = search$metric)
}

report_search <- function(profile, verbosity) {
  the$profile <- profile
  if (verbosity >= 1) {
    cat("examined ", format(100 * profile$examined, digits = 3L), "% of all pairs\n", sep = "")
  }
  if (verbosity >= 2) {
    print_phases(profile[c("upload", "clustering", "search", "download")])
  }
}

# For print().
name_metric <- function(metric) {
  if (is_string(metric)) {
    switch(metric,
      cos = ", by cosine",
      dot = ", by inner product"
    )
  }
}
