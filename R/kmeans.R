# kmeans_cuda(): checks the arguments, calls the native fit and shapes its result.

#' Exact k-means on the GPU or the CPU
#'
#' Clusters the rows of `samples` by Lloyd's algorithm. The result works wherever one from
#' [stats::kmeans()] does. The first ten arguments are those of the kmcuda library, in its order.
#'
#' @section The promise:
#' **Exact.** The reference distance from a row `x` to a centre `c` is the sum, in column order, of
#' `(x - c)^2` in double precision. Every label is the one that this distance gives, and a tie goes
#' to the centre with the lowest index. Lower precision serves only to rule out centres that cannot
#' be nearest. Centres are exact means, rounded once.
#'
#' Data whose squares would leave the range of a double is first scaled by one power of two. Its
#' labels and centres are right, and its sums of squares may be `Inf` or 0. A value some 1e300
#' times larger than the other rows' spread is an error, since no one scaling serves both. Centres
#' below 1e-308 are rounded again when scaled back, and may then not be the nearest.
#'
#' **Reproducible.** One seed gives a result that is [identical()] in every field but `backend` on
#' the CPU and the GPU, with any number of threads, GPUs or workers. This holds within a version of
#' the package.
#'
#' @section Refining:
#' Lloyd's algorithm often stops with two centres in one group and one centre for two others. With
#' `refine = TRUE` the fit goes on in the manner of Fritzke's breathing k-means: it splits the
#' clusters that cost most, drops as many centres from where they are least useful, and keeps the
#' change if `tot.withinss` falls. When that no longer pays, a last run of Lloyd's algorithm goes to
#' `tolerance`. This takes several times as long as a plain fit, and usually gains more than the
#' same time spent on `nstart`.
#'
#' The result is never dearer than that of the same call without `refine`. Each of `nstart` starts
#' is refined. The search draws random numbers, from a given start too, so `seed` matters there.
#' `iter.max` limits each run of Lloyd's algorithm, `ifault` is that of the run that gave the
#' centres, and `iter` counts the passes of all runs from the winning start, so it may exceed
#' `iter.max`.
#'
#' @section Differences from `kmeans()`:
#' * The algorithm is Lloyd's, not Hartigan and Wong's.
#' * The default start is greedy k-means++, not a random choice of rows.
#' * By default a fit stops once a pass moves at most 1% of the rows, and `iter.max` is 300.
#' * The third argument is `tolerance`, not `iter.max`.
#' * A cluster that becomes empty gets a new centre, and starting centres need not be distinct.
#' * Labels are nearest to the returned centres even when a fit stops early. The centres are then
#'   the means of the previous pass's clusters.
#'
#' From the same start, with `tolerance = 0` and while no cluster empties, `centers` are those of
#' `stats::kmeans(algorithm = "Lloyd")` with the same `iter.max`: always for integer data, and
#' otherwise unless R's own rounding of a sum breaks a tie the other way.
#'
#' @section Data beyond memory:
#' Rows that fit in the GPU stay there, and the rest are read again for each pass. The CPU back end
#' works from a copy of about 12 bytes a cell if that fits in memory, and otherwise also reads the
#' rows again. Both obey the `limit` of [gpu_pool()]. The host keeps 16 bytes for each row that is
#' read again. None of this changes the result.
#'
#' Sparse rows stay sparse on the CPU, which `backend = "auto"` therefore takes for them.
#'
#' @section Mini-batches:
#' With `batch_size`, the start is a fit to a sample of three batches, 64 rows a cluster or 4,096
#' rows, whichever is most; `init`, `nstart` and `refine` apply to that fit. Each update then draws
#' a batch from all over the data, and moves each centre to the mean of all rows that batches have
#' given it. The fit stops when ten updates have moved at most `tolerance` of a fixed sample, or
#' after `iter.max` updates. One exact pass gives the labels and the sums of squares, so data that
#' does not fit in memory is read little more than twice. `iter` counts the updates and that pass.
#'
#' @section Workers:
#' Each worker keeps an even share of the rows for the length of the call, and applies `backend`,
#' `device` and `threads` to its own machine, where it uses one GPU. For a [matrix_file()] it reads
#' its own part, so the path must lead to the same file everywhere. Other rows are sent once. After
#' that only centres, sums, sampled rows and the final labels travel.
#'
#' If a worker dies, another takes over its rows, with a warning. If none is left, the error of
#' class `cudakmeans_error_worker` has the latest centres as its field `centers`. Nothing stays on
#' the workers afterwards. All need this version of the package.
#'
#' Make a socket cluster with the option `socketOptions = "no-delay"` set on both sides, as in the
#' vignette on large data. Without it, each pass can lose a tenth of a second.
#'
#' @section Limits:
#' At most 2,147,483,647 rows, 1,048,576 columns and 16,777,216 clusters. The number of cells may
#' exceed `2^31`. The centres must fit in the memory of each GPU, or on the CPU in the host's, at
#' about 50 bytes a cell, or 150 with `refine`. A call past these limits is refused before it takes
#' that memory. `integer64` values beyond `2^53` are rounded to the nearest double. Several GPUs are
#' tested as several shards on one card: two physical cards are untested.
#'
#' @param samples The data, one observation a row: a numeric, integer, logical or `integer64` matrix
#'   or vector; a data frame of such columns; a sparse or dense matrix of the Matrix package; a
#'   `float32`, `big.matrix` or `DelayedMatrix`; a [matrix_file()]; or a list of such matrices with
#'   the same columns, which are stacked by row. It is read in blocks from where it lies, though
#'   sparse classes are first converted to `dgCMatrix`. A [gpu_array] of any type and strides is
#'   read in place, and the fit runs on its GPU unless `backend` or `device` says otherwise.
#' @param clusters A whole number from 1 to the number of distinct rows of positive weight, or a
#'   matrix or data frame of starting centres. If its columns have the names of those of `samples`
#'   in another order, they are matched by name.
#' @param tolerance From 0 to 1. Stop after a pass that moves at most this share of the rows (of the
#'   weight, with `weights`). 0 runs to a fixed point. The first pass moves all rows, so 1 returns
#'   the start.
#' @param init How to choose the starting centres:
#'   * `"k-means++"` (or `"kmeans++"`): greedy k-means++, which takes the best of
#'     `max(8, 2 + log(k))` candidates for each centre. Write `list("k-means++", 20)` for another
#'     number, up to 1000; 1 is plain k-means++.
#'   * `"afkmc2"` (or `"afk-mc2"`): approximates k-means++ with Markov chains of length 200. Write
#'     `list("afkmc2", 100)` or `c("afkmc2", 100)` for another length, up to a million.
#'   * `"random"`: rows drawn at random.
#'   * A matrix with one row for each cluster.
#' @param yinyang_t From 0 to 0.5: groups of centres per centre for distance bounds. It never
#'   changes the result. 0 turns bounds off; otherwise they are used while they save time.
#' @param metric `"L2"` (or `"l2"`, `"euclidean"`), or `"cos"` (or `"cosine"`, `"angular"`). Under
#'   cosine each row is divided by its norm, centres have unit length, sums of squares are those of
#'   the unit rows, and distances are angles in radians. A row of zeros is an error. `totss` is
#'   taken about the plain mean, which is no unit vector, so `betweenss` can be negative.
#' @param average_distance Whether to report the mean distance from a row to its centre.
#' @param seed A whole number, which leaves R's random number generator untouched, or `NULL` to draw
#'   from that generator, so that [set.seed()] works. A time counts as its whole seconds.
#' @param device A bit mask of GPUs: 1 the first, 2 the second, 4 the third, 3 the first two. Any
#'   mask but 0 asks for the GPU, and naming an absent one is an error. The GPUs named share the
#'   rows evenly and run at once. 0 takes the selected one, and others too for a job of a few
#'   seconds.
#' @param verbosity 0 prints nothing but a progress bar on long interactive runs, 1 prints
#'   `iteration N: M reassignments` for each pass, and 2 also the time that each phase took.
#' @param ... Names from [stats::kmeans()]: `x` for `samples`, `centers` or `k` for `clusters`,
#'   `iter` for `iter.max`, `trace` for `verbosity`, and `algorithm`. Lloyd's algorithm runs
#'   whichever is named, and a message says so. Any other name is an error.
#' @param iter.max The most updates of the centres. Reaching it gives a warning.
#' @param nstart How many starts to draw. The fit with the lowest `tot.withinss` is returned. Given
#'   centres are one start, whatever `nstart` is.
#' @param weights One finite weight for each row, none negative. From the same start, whole weights
#'   give the centres of repeated rows. A row of weight 0 gets a label and affects no centre.
#' @param refine Whether to search for a cheaper fit once Lloyd's algorithm has stopped: see
#'   "Refining".
#' @param out `NULL`, or `list(centroids, assignments)` of [gpu_array]s to fill: a matrix of a
#'   floating type with a row for each cluster, and a vector of integers or doubles with a cell for
#'   each row. The result's `centers`, `centroids`, `cluster` and `assignments` then hold them.
#' @param precision `"double"`, `"single"` or `"half"`. The last two round the values as given and
#'   hold them in 4 or 2 bytes, to save memory; a value that overflows is an error. The result is
#'   that of the rounded data, to the last bit. Centres stay doubles.
#' @param batch_size `NULL` for passes over all rows, or the rows in a mini-batch: see
#'   "Mini-batches".
#' @param workers `NULL`, or a cluster of the parallel package, such as [parallel::makeCluster()] or
#'   `mirai::make_cluster()` makes, to share the rows among: see "Workers".
#' @param na `"error"` stops at the first `NA`, `NaN` or `Inf` and names its row and column.
#'   `"omit"` leaves such rows out, and labels them `NA`.
#' @param backend `"auto"` takes the GPU if one is usable and should be the faster, counting the
#'   third of a second that starting CUDA costs once, and otherwise the CPU. `"cuda"` is an error
#'   without a usable GPU. `"cpu"` never touches one. The option `cudakmeans.backend` changes the
#'   default.
#' @param threads The most CPU threads to use. `NULL` takes the option `cudakmeans.threads`, or else
#'   the cores that this process may use.
#'
#' @return A list of class `c("kmeans_cuda", "kmeans")`. It is plain R data, so it can be saved and
#'   used on another machine.
#'   * `cluster`: the label of each row, from 1, named by the row names.
#'   * `centers`: a matrix with one row for each cluster.
#'   * `totss`: the sum of squares about the mean of all rows.
#'   * `withinss`: for each cluster, the sum of squares about its returned centre.
#'   * `tot.withinss`: the sum of `withinss`.
#'   * `betweenss`: `totss - tot.withinss`. Where both are `Inf` it is `Inf` too, or 0 for a single
#'     cluster.
#'   * `size`: the number of rows in each cluster, whatever their weights. None is 0, unless
#'     `tolerance = 1` returns a given start.
#'   * `iter`: the number of passes over the rows, one more than the updates of the centres (but
#'     see "Refining").
#'   * `ifault`: 0, or 2 if `iter.max` was reached.
#'   * `centroids`, `assignments`: kmcuda's names for `centers` and `cluster`.
#'   * `average_distance`: the mean unsquared distance, if it was asked for.
#'   * `backend`: `"cuda"` or `"cpu"`.
#'
#'   With `weights`, the means and the sums of squares are weighted. [fitted()] gives each row's
#'   centre, and a row of `NA` for one that was left out.
#' @seealso [summary.kmeans_cuda()] and [plot.kmeans_cuda()] to see the result, [adapters] for other
#'   packages, [latest_centers()] after an interrupt or an error,
#'   [predict.kmeans_cuda()] to label new rows, [kmeans_path()] to try several numbers of
#'   clusters, [gpu_diagnose()] if the GPU is not used, and
#'   [cudakmeans-package] for the options and the classes of errors.
#' @references
#' Arthur, D. and Vassilvitskii, S. (2007). k-means++: the advantages of careful seeding. *SODA*.
#'
#' Bachem, O., Lucic, M., Hassani, H. and Krause, A. (2016). Fast and provably good seedings for
#' k-means. *NIPS*.
#' @examples
#' fit <- kmeans_cuda(iris[1:4], 3, seed = 1)
#' fit
#' table(fit$cluster, iris$Species)
#' head(fitted(fit))
#'
#' # From a given start to a fixed point, as stats::kmeans() goes
#' start <- iris[c(1, 51, 101), 1:4]
#' all.equal(
#'   kmeans_cuda(iris[1:4], start, tolerance = 0)$centers,
#'   kmeans(iris[1:4], start, algorithm = "Lloyd")$centers
#' )
#'
#' # Out of a local optimum
#' kmeans_cuda(quakes[1:2], 12, seed = 1)$tot.withinss
#' kmeans_cuda(quakes[1:2], 12, seed = 1, refine = TRUE)$tot.withinss
#'
#' # By direction, keeping the best of five starts
#' kmeans_cuda(USArrests, 4, metric = "cos", nstart = 5, seed = 1)$centers
#'
#' # Incomplete rows are labelled NA
#' head(kmeans_cuda(scale(airquality[1:4]), 3, na = "omit", seed = 1)$cluster)
#' @export
kmeans_cuda <- function(samples, clusters, tolerance = 0.01, init = "k-means++", yinyang_t = 0.1,
                        metric = "L2", average_distance = FALSE, seed = NULL, device = 0,
                        verbosity = 0, ...,
                        iter.max = 300, # nolint: object_name_linter.
                        nstart = 1, weights = NULL, refine = FALSE, batch_size = NULL, na = "error",
                        precision = "double", backend = "auto", threads = NULL, workers = NULL,
                        out = NULL) {
  given <- c("samples", "clusters", "iter.max", "verbosity")[
    !c(missing(samples), missing(clusters), missing(iter.max), missing(verbosity))
  ]
  if (...length() > 0L) {
    dots <- list(...)
    if (clusters_came_first(match.call(function(...) NULL), names(dots), given)) {
      clusters <- samples
      given[given == "samples"] <- "clusters"
    }
    dots <- resolve_aliases(dots, given)
    list2env(dots, environment())
    given <- c(given, names(dots))
  }
  for (arg in c("samples", "clusters")) {
    if (!arg %in% given) {
      abort_argument("`", arg, "` is missing. A call needs the data and the number of clusters.")
    }
  }

  if (missing(backend)) {
    backend <- NULL
  }
  fit_kmeans(environment(), check_start)[[1L]]
}

# A list of fits, one for each `k` that `start_of(clusters, init, source)` returns. `args` holds the
# arguments of kmeans_cuda(), with NULL for a `backend` that was not given.
fit_kmeans <- function(args, start_of) {
  verbosity <- check_whole(args$verbosity, "verbosity", 0, 2)
  options <- list(
    tolerance = check_tolerance(args$tolerance),
    yinyang_t = check_number(args$yinyang_t, "yinyang_t", 0, 0.5),
    batch_size = check_batch_size(args$batch_size),
    refine = check_flag(args$refine, "refine"),
    average_distance = check_flag(args$average_distance, "average_distance"),
    # There is one more pass than there are updates, and passes are counted in an integer.
    max_updates = min(check_whole(args$iter.max, "iter.max", 1), .Machine$integer.max - 1),
    n_init = check_whole(args$nstart, "nstart", 1)
  )
  source <- check_samples(args$samples, args$na)
  input <- list(
    source = source,
    weights = check_weights(args$weights, source),
    metric = check_metric(args$metric),
    precision = check_precision(args$precision),
    print_passes = verbosity >= 1
  )
  start <- start_of(args$clusters, args$init, source)
  k <- native_k(start, source)
  resources <- choose_resources(
    args$backend, args$device, args$threads, rows_in_use(source), source$columns, mean(k),
    passes = 20 * length(k) * options$n_init * if (options$refine) 4 else 1,
    source = source, workers = args$workers
  )
  # Core refuses more clusters than rows before it takes any memory for them.
  require_memory_for_centres(k * (k <= rows_in_use(source)), source, resources, options)
  out <- check_out(args$out, list(centroids = c(k, source$columns), assignments = source$rows))
  drawn <- start$init != "given"
  options$n_init <- if (drawn) options$n_init else 1
  options$seed <- seed_halves(args$seed, drawn || options$refine || options$batch_size > 0)
  options <- c(options, replace(start, "k", list(k)))

  # Arrays that lie elsewhere, or need NA for some rows, are filled from R's own values.
  options$out <- if (is.null(source$kept)) out_for(out, resources)

  result <- with_checkpoint(source$names, function(checkpoint) {
    options$checkpoint <- checkpoint
    result <- run_native(input, resources, function(input, resources) {
      .Call(C_kmeans, input, options, resources)
    })
    if (failed(result)) abort_fit(result, input, max(start$k)) else result
  })
  report_fits(result, options, verbosity)
  lapply(result$fits, new_fit, input, options, result$backend, out)
}

check_samples <- function(samples, na) {
  source <- handle_na(as_source(samples, "samples"), na)
  if (source$rows == 0) {
    abort_argument("`samples` has no rows.")
  }
  if (rows_in_use(source) == 0) {
    abort_argument("Every row of `samples` has NA, NaN or Inf, so `na = \"omit\"` leaves none.")
  }
  source
}

# Any k above the number of rows gets the same answer from core: the number of distinct rows.
native_k <- function(start, source) {
  k <- if (start$init == "given") start$k else pmin(start$k, rows_in_use(source) + 1)
  if (max(k) > the$limits$clusters) {
    abort_argument(
      "`clusters` asks for ", whole(max(start$k)), " clusters, and the limit is ",
      whole(the$limits$clusters), "."
    )
  }
  as.double(k)
}

abort_fit <- function(failure, input, k) {
  if (failure$data_error != "few_rows") {
    abort_failure(failure, input$source)
  }
  if (failure$count >= max(k)) {
    abort_argument(
      "`samples` has rows so close together, beside its largest values, that their squared ",
      "distance is 0. That leaves too few for ", whole(max(k)), " clusters."
    )
  }
  abort_argument(
    "`clusters` asks for ", whole(k), " clusters, but `samples` has only ",
    counted(failure$count, if (input$metric == "cos") "distinct direction" else "distinct row"),
    if (!is.null(input$weights)) " of positive weight",
    if (!is.null(input$source$kept)) " once incomplete rows are left out",
    ". Ask for at most ", failure$count, "."
  )
}

report_fits <- function(result, options, verbosity) {
  the$profile <- result$profile
  if (verbosity >= 2) {
    print_phases(the$profile[c("upload", "seeding", "first_pass", "later_passes", "summary")])
  }
  stopped <- options$k[!vapply(result$fits, `[[`, NA, "converged")]
  if (length(stopped) > 0L) {
    warning(warningCondition(
      paste0(
        "k-means did not converge in ", counted(options$max_updates, "iteration"),
        if (length(options$k) > 1L) paste0(" for k = ", listed(whole(stopped))),
        ". Raise `iter.max` or `tolerance`."
      ),
      class = c("cudakmeans_warning_convergence", "cudakmeans_warning")
    ))
  }
}

# The version of the "model" attribute, which holds what the methods need besides the fields.
model_format <- 1L

new_fit <- function(fit, input, options, backend, out) {
  centers <- fit$centres
  dimnames(centers) <- list(seq_len(nrow(centers)), input$source$names)
  cluster <- by_row(fit$labels, input$source)
  if (fit$filled_out) {
    centers <- labelled(out$centroids, labels_of(centers))
    cluster <- labelled(out$assignments, labels_of(cluster))
  } else if (!is.null(out)) {
    centers <- fill_out(out$centroids, centers)
    cluster <- fill_out(out$assignments, cluster)
  }
  betweenss <- fit$totss - fit$tot_withinss
  if (is.nan(betweenss)) {
    betweenss <- if (nrow(centers) == 1L) 0 else Inf
  }
  result <- list(
    cluster = cluster,
    centers = centers,
    totss = fit$totss,
    withinss = fit$withinss,
    tot.withinss = fit$tot_withinss,
    betweenss = betweenss,
    size = fit$sizes,
    iter = fit$passes,
    ifault = if (fit$converged) 0L else 2L,
    centroids = centers,
    assignments = cluster
  )
  if (options$average_distance) {
    result$average_distance <- fit$average_distance
  }
  result$backend <- backend
  attr(result, "model") <- c(
    list(format = model_format, metric = input$metric), fit_record(fit, options$batch_size > 0)
  )
  class(result) <- c("kmeans_cuda", "kmeans")
  result
}
