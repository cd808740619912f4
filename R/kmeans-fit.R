# The steps of kmeans_cuda() and kmeans_path(): checks, the choice of a back end, and the native
# fit.

# A list of fits, one for each `k` that `start_of(clusters, init, source)` returns. `args` holds the
# arguments of kmeans_cuda(), with NULL for a `backend` that was not given. `choose_k(k, input)`
# may leave some of them out, once all arguments have been checked.
fit_kmeans <- function(args, start_of, choose_k = NULL) {
  settings <- fit_settings(args)
  options <- settings$options
  input <- settings$input
  if (inherits(args$samples, "grouped_df")) {
    note_grouping(args$samples)
  }
  source <- input$source <- check_samples(args$samples)
  input$weights <- check_weights(args$weights, source)
  start <- start_of(args$clusters, args$init, source)
  check_start_directions(start, input$metric)
  job_size <- list(
    rows = source$rows, columns = source$columns, k = sum(start$k) / length(start$k),
    passes = length(start$k) * options$n_init * expected_passes(options)
  )
  if (is.null(choose_k) && is_tiny_job(args, settings, input, job_size)) {
    options <- with_start(options, start, settings$seed)
    options$checkpoint <- new_checkpoint(source$names)
    result <- .Call(C_kmeans, input, options, settings$cpu_resources)
    if (failed(result)) {
      with_checkpoint(options$checkpoint, abort_fit(result, input, start$k))
    }
    report_fits(result, options, settings$verbosity)
    return(result$fits)
  }

  scale <- check_scale(args$scale, source)
  k <- native_k(start, source, NULL, input$metric)
  resources <- choose_resources(
    args$backend, args$device, args$threads, source$rows, source$columns, mean(k), job_size$passes,
    source = source, workers = args$workers, filtered = !limits_sizes(options)
  )
  remember_resources(settings, resources)
  # A `k` above the number of rows counts as 0 here, since core refuses it before allocating
  # anything.
  resources <- admit_job(resources, function(resources) {
    require_memory_for_centres(k * (k <= source$rows), source, resources, options)
  })
  out <- check_out(args$out, list(centroids = c(k, source$columns), assignments = source$rows))

  # All that can be refused without reading the rows has been checked by now.
  source <- input$source <- prepare_fit_source(source, input, scale, resources)
  start$start <- scaled_start(start$start, source$divisors)
  input$weights <- weights_in_use(input$weights, source)
  if (!is.null(choose_k)) {
    start$k <- choose_k(start$k, input)
  }
  k <- native_k(start, source, input$weights, input$metric)
  options <- with_start(options, replace(start, "k", list(k)), settings$seed)

  options$checkpoint <- new_checkpoint(source$names, source$divisors)
  result <- with_checkpoint(options$checkpoint, {
    result <- run_native(input, resources, function(input, resources) {
      # Native code fills `out` only if the arrays are on the job's device, no row is left out and
      # the columns are not scaled. Otherwise fill_fit_out() fills them from the R result.
      options$out <- if (is.null(source$kept) && is.null(scale)) out_for(out, resources)
      .Call(C_kmeans, input, options, resources)
    })
    if (failed(result)) abort_fit(result, input, max(start$k)) else result
  })
  report_fits(result, options, settings$verbosity)
  lapply(result$fits, function(fit) {
    fit$backend <- result$backend
    fill_fit_out(amend_fit(in_data_units(fit, source$divisors), input), out, result$filled_out)
  })
}

# Whether a job can go straight to the CPU. It is too small for a GPU or to run out of memory, and
# its fit needs no amending. The steps that it skips would take several times as long as the fit.
is_tiny_job <- function(args, settings, input, job_size) {
  all(
    !is.null(settings$cpu_resources), !is.null(input$source$is_plain), job_size$k <= job_size$rows,
    is.null(input$weights), is.null(args$workers), is.null(args$out), identical(args$scale, FALSE),
    cpu_seconds(job_size) <= least_gpu_seconds
  )
}

# Adds the `start` and the seed to the options of a native fit.
with_start <- function(options, start, seed) {
  drawn <- start$init != "given" && is.null(start$all_given)
  options$n_init <- if (drawn) options$n_init else 1
  options$seed <- seed_halves(seed, drawn || options$refine || options$batch_size > 0)
  c(options, start)
}

# A rough number of passes for one start, by which the back end is chosen. A pass with limits on the
# sizes counts as three.
expected_passes <- function(options) {
  fitting <- if (options$refine) 80 * options$effort else 20
  (fitting + if (options$finish == "none") 0 else 20) * if (limits_sizes(options)) 3 else 1
}

check_samples <- function(samples) {
  source <- as_source(samples, "samples")
  check_has_rows(source$rows)
  source
}

check_has_rows <- function(rows) {
  if (rows == 0) {
    abort_argument("`samples` has no rows.")
  }
}

# The `k` to pass to core. More clusters than rows are refused here if the source is large.
# Otherwise core refuses them, and reads all rows to say how many are distinct. For that, `k` is
# lowered to one more than the rows.
native_k <- function(start, source, weights, metric) {
  if (is_large(source)) {
    rows <- if (is.null(weights)) rows_in_use(source) else sum(weights > 0)
    if (max(start$k) > rows) {
      abort_few_rows(max(start$k), counted(rows, "row"), source, weights, metric, "Ask for fewer.")
    }
  }
  k <- if (start$init == "given") start$k else pmin.int(start$k, rows_in_use(source) + 1)
  if (max(k) > the$limits$clusters) {
    abort_many_clusters(max(start$k))
  }
  as.double(k)
}

abort_many_clusters <- function(k) {
  abort_argument(
    "`clusters` asks for ", whole(k), " clusters, and the limit is ",
    whole(the$limits$clusters), "."
  )
}

abort_fit <- function(failure, input, k) {
  if (failure$data_error != "few_rows") {
    abort_failure(failure, input$source)
  }
  failure$count <- as.integer(failure$count)
  if (failure$count >= max(k)) {
    abort_argument(
      "`samples` has rows so close together, beside its largest values, that their squared ",
      "distance is 0. That leaves too few for ", whole(max(k)), " clusters."
    )
  }
  abort_few_rows(
    k, counted(failure$count, if (input$metric == "cos") "distinct direction" else "distinct row"),
    input$source, input$weights, input$metric, paste0("Ask for at most ", failure$count, "."),
    fields = list(distinct = failure$count)
  )
}

abort_few_rows <- function(k, rows, source, weights, metric, advice, ...) {
  abort_argument(
    "`clusters` asks for ", whole(k), " clusters, but `samples` has only ", rows,
    if (!is.null(weights)) " of positive weight",
    if (!is.null(source$kept)) paste(" once", omitted_rows(metric), "are left out"),
    ". ", advice, ...
  )
}

# `unconverged` words the fits at the positions that it is given.
report_fits <- function(result, options, verbosity, unconverged = NULL) {
  the$profile <- result$profile
  if (verbosity >= 2) {
    print_phases(the$profile[c("upload", "seeding", "first_pass", "later_passes", "summary")])
  }
  stopped <- result$endings == "iter_max"
  if (any(stopped)) {
    warn(
      "convergence",
      "k-means did not converge in ", counted(options$max_updates, "iteration"),
      if (!is.null(unconverged)) {
        paste(" for", unconverged(which(stopped)))
      } else if (length(stopped) > 1L) {
        paste0(" for k = ", listed(whole(options$k[stopped])))
      },
      ". Raise `iter.max` or `tolerance`."
    )
  }
}
