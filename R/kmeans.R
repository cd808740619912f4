# kmeans_cuda(): checks the arguments, calls the native fit and shapes its result.

#' Exact k-means on the GPU or the CPU
#'
#' Clusters the rows of `samples` by Lloyd's algorithm, followed by moves of single rows. The result
#' works wherever one from [stats::kmeans()] does. The first ten arguments are those of the kmcuda
#' library, in its order.
#'
#' Lloyd's algorithm alternates two steps. A *pass* gives every row a *label*: the number of its
#' nearest centre. An *update* then moves each centre to the mean of its rows. The work runs on one
#' of two *back ends*, the GPU or the CPU, which give the same result.
#'
#' @section Exactness and reproducibility:
#' **Exact.** Every label is the one that a plain loop in double precision would give: the loop that
#' adds up `(x - c)^2` over the columns, in their order, for a row `x` and each centre `c`. That sum
#' is the *reference distance*. A tie goes to the centre with the lowest index. The package does use
#' lower precision for speed, but only to rule out centres that cannot be the nearest. Each centre
#' is the exact mean of its rows, rounded once.
#'
#' If the squares of the data would overflow or underflow a double, the data is first scaled by a
#' power of two. The labels and centres are then right, but the sums of squares may be `Inf` or 0. A
#' value about 1e300 times larger than the spread of the other rows is an error, since no single
#' scale suits both. Centres below 1e-308 are rounded again when they are scaled back, so a label
#' may then not be that of the nearest returned centre.
#'
#' **Reproducible.** With the same seed, the result is [identical()] in every field but `backend` on
#' the CPU and the GPU, with any number of threads, GPUs or workers. This holds within a version of
#' the package. `vignette("exactness", package = "cudakmeans")` shows both properties.
#'
#' @section Finishing:
#' Lloyd's algorithm first runs until a pass moves at most the share `tolerance` of the rows. Unless
#' the call names `tolerance`, the fit is then *finished*, in two steps.
#'
#' 1. Passes go on to a *fixed point*, where no row changes cluster. Each centre is then the mean of
#'    its cluster, and each label is that of the nearest centre, as far as `size` allows.
#' 2. Single rows move to another cluster as long as that lowers `tot.withinss`, allowing for the
#'    change in both means. This is Hartigan's rule, which [stats::kmeans()] uses too. The moves are
#'    made in rounds, each of which counts as one update and is followed by a pass.
#'
#' Finishing draws no random numbers, and each of the `nstart` starts is finished. The second step
#' is left out with `algorithm = "Lloyd"`, with `size` and under the cosine metric. Mini-batches are
#' never finished. A move is not made if its gain could be a rounding error, or if the row has all
#' but about 1e-8 of its cluster's weight.
#'
#' Two limits can end the finishing early. Neither gives a warning or changes `ifault`, but
#' [print()] says how every fit ended.
#'
#' * `iter.max` limits the updates before and during finishing, together.
#' * A job is *large* if `rows * (columns + 10) * (clusters + 50)` exceeds 2e9. For example, 100,000
#'   rows of 100 columns in 100 clusters are not. A large job gets three quarters as many further
#'   passes as it has had, and a round of single moves counts as 16 more. Any job gets at most 1,000
#'   rounds. To reach a fixed point however large the job is, give `tolerance = 0` or
#'   `algorithm = "Lloyd"`.
#'
#' If a limit ends the second step, the fit still ends at a fixed point. Its last few passes look
#' for a new one, and if they find none it returns to the previous one.
#'
#' @section Scaling:
#' A column with a wide range dominates the distances. With `scale`, each value is divided by its
#' column's divisor as it is read, so no scaled copy is made, and sparse rows stay sparse. The
#' labels and sums of squares are exactly those of a fit to `sweep(samples, 2, fit$scale, "/")`.
#' Columns are not centred, since that would change no Euclidean distance. So a column whose spread
#' is small beside its mean, such as a year, loses as much to a narrow `precision` as it would
#' unscaled.
#'
#' * **In the data's units** are `centers`, a given start, [latest_centers()], [fitted()] and the
#'   differences in [summary()]. So are the rows that you give to [predict()], [plot()] and
#'   [silhouette_cuda()], which divide them by `fit$scale`.
#' * **In scaled units** are all sums of squares and distances.
#' * `TRUE` takes the standard deviations as [sd()] defines them, over the rows that `na` keeps and
#'   without their `weights`. A constant column gets 1. This reads the rows once more, in the
#'   calling process even with `workers`.
#' * A value is divided first, then rounded to `precision`, and then under the cosine metric its row
#'   is given unit length. It is then `centers` divided by `scale` whose rows have unit length.
#'
#' @section Limits on sizes:
#' With `size`, every pass gives the rows the labels of least `tot.withinss` among all that keep
#' each cluster's size within the limits. That is a transportation problem. It is solved to its
#' optimum, apart from rounding errors in the largest squared distances. So a row's centre need not
#' be its nearest, and [predict()], which gives `newdata` the nearest, need not give `cluster`. The
#' result is as reproducible as any other.
#'
#' * The limits count the rows that `na` keeps. If those cannot meet them, the error gives the
#'   numbers. A least size of 0 counts as 1, unless `tolerance = 1` returns a given start.
#' * Duplicate rows may be in different clusters. A pass does not exchange rows without a gain.
#' * Finishing goes on to a fixed point, and moves no single rows.
#' * `weights`, `refine` and `batch_size` cannot be used with it.
#' * A pass takes a few times as long as without limits, and the first takes longer. Main memory
#'   must hold about 200 more bytes for each row. Both grow, by ten times or more, if many rows must
#'   go far from their nearest centre: with thousands of clusters, or if most rows are nearly equal.
#' * The zeros of sparse rows save nothing, and streamed rows are read several times in a pass. A
#'   GPU computes all its distances in double precision, which is slow on most consumer cards:
#'   `backend = "auto"` allows for that.
#'
#' @section Refining:
#' Lloyd's algorithm often stops in a local optimum, with two centres in one true group and a single
#' centre for two others. With `refine = TRUE` the fit goes on in the manner of Fritzke's breathing
#' k-means. It splits the clusters with the largest sums of squares, removes the same number of
#' centres where they are least useful, and keeps the change if `tot.withinss` falls. When that
#' stops helping, a last run of Lloyd's algorithm converges to `tolerance`. This takes several times
#' as long as a plain fit, and usually lowers `tot.withinss` more than the same time spent on
#' `nstart` would.
#'
#' With a number N above 1 as `refine`, a search follows, until the fit has run about N times the
#' passes of `refine = TRUE`. It keeps up to 12 good solutions, and makes new ones by giving one the
#' centres of another in some region, or by moving a centre elsewhere. Each is fitted and finished,
#' many at once if the data is small. Try 10 first: 100 usually reaches the lowest sums of squares
#' that are known for small data. The search shows its progress (see [cudakmeans-package]), and
#' after an interrupt [latest_centers()] has the best centres so far.
#'
#' * `tot.withinss` is never higher than that of the same call without `refine`, or with a lower
#'   number. That does not hold for mini-batches, where only the start is refined.
#' * Each of the `nstart` starts is refined. The fits before and after refining are both finished.
#' * Refining draws random numbers, so `seed` matters even if the starting centres are given.
#' * `iter.max` limits each run of Lloyd's algorithm. `iter` counts the passes of all runs from the
#'   best start, so it may exceed `iter.max`. `ifault` is that of the run that gave the centres.
#'
#' @section Differences from `kmeans()`:
#' * Lloyd's algorithm runs before the single moves. `kmeans()` ends at the same kind of optimum,
#'   where no single move helps, but from a given start it may find another one.
#' * The default start is greedy k-means++, not a random choice of rows.
#' * `iter.max` is 300 by default, and counts passes of Lloyd's algorithm. Leave it out of a call
#'   that was written for Hartigan and Wong's algorithm, whose iterations do more.
#' * The third argument is `tolerance`, not `iter.max`.
#' * A cluster that becomes empty gets a new centre, and starting centres need not be distinct.
#' * Labels are nearest to the returned centres even when a fit stops early. The centres are then
#'   the means of the previous pass's clusters.
#'
#' With `algorithm = "Lloyd"`, the same starting centres and the same `iter.max`, `centers` equals
#' that of [stats::kmeans()], provided that no cluster becomes empty. For integer data this always
#' holds. For other data, the rounding in R's own sums can break a tie the other way. If `iter.max`
#' stops the fit, `cluster` has the labels of those centres, and so is one pass further on.
#'
#' @section Data beyond memory:
#' Data need not fit in memory, and the result is the same if it does not. The rows that fit in the
#' GPU stay there, and the rest are *streamed*: read again in each pass. The CPU back end reads a
#' matrix or a data frame in place, and adds 4 to 6 bytes for each value. It needs 8 more for other
#' inputs, such as files, and streams the rows if that does not fit. Main memory must hold 16 bytes
#' for each streamed row. To make either back end use less memory, set the `limit` of [gpu_pool()].
#' See `vignette("large-data", package = "cudakmeans")` for examples.
#'
#' Code that runs during the call, such as a condition handler, must not change the data in place,
#' as data.table's `set()` does. The call would give an error or a meaningless fit.
#'
#' The CPU back end can skip the zeros of a sparse matrix, and the GPU cannot. So `backend = "auto"`
#' uses the CPU for sparse data.
#'
#' @section Mini-batches:
#' With `batch_size`, the centres are updated from random samples of the rows in place of full
#' passes. Data that does not fit in memory is then read little more than twice.
#'
#' * The starting centres come from an ordinary fit to a sample. It has three times `batch_size`
#'   rows, 64 rows for each cluster, or 4,096 rows, whichever is most. `init`, `nstart` and `refine`
#'   apply to that fit.
#' * Each update draws a batch from all over the data, and moves each centre to the mean of all rows
#'   that have been assigned to it in any batch so far.
#' * With `weights`, every sample and batch holds the heaviest rows, and draws the others in
#'   proportion to their weights. The starting fit is then also refined if it is small, and finished
#'   if a few rows have much of the weight.
#' * The updates stop when ten of them together have changed the cluster of at most a share
#'   `tolerance` of a fixed sample of rows, or after `iter.max` updates.
#' * One exact pass over all rows then gives the labels and the sums of squares. `iter` counts the
#'   updates and that pass.
#'
#' @section Workers:
#' With `workers`, each process of the cluster holds an equal share of the rows until the call
#' returns. It applies `backend`, `device` and `threads` to its own machine, where it uses at most
#' one GPU. Each worker reads its own rows of a [matrix_file()], so the path must lead to the same
#' file on every machine. Rows in memory are sent once. After that, only centres, sums, sampled rows
#' and the final labels are sent. With `size`, the labels and some distances are sent in each pass.
#'
#' If a worker dies, another takes over its rows, with a warning. If all die, the error has the
#' class `cudakmeans_error_worker`, and [latest_centers()] has the centres so far. Nothing stays on
#' the workers afterwards. Each needs the same version of the package as the calling process.
#'
#' For a socket cluster, set the option `socketOptions = "no-delay"` in the calling process and in
#' the workers, as `vignette("large-data", package = "cudakmeans")` shows. Without it, each pass can
#' take a tenth of a second longer.
#'
#' @section Limits:
#' * There may be at most 2,147,483,647 rows, 1,048,576 columns and 16,777,216 clusters. Rows times
#'   columns may exceed `2^31`.
#' * The centres must fit in the memory of each GPU, or in main memory for the CPU back end. Each of
#'   their values takes about 50 bytes, or 150 with `refine`, and a search adds up to 100 in main
#'   memory. A call that needs more is refused
#'   before it allocates that memory.
#' * `integer64` values beyond `2^53` are rounded to the nearest double.
#' * The code for several GPUs has been tested by splitting a job on one GPU, but never on two.
#'
#' @param samples The data, with one row for each observation. It may be:
#'   * a numeric, integer, logical or `integer64` matrix or vector, or a data frame of such columns;
#'   * a sparse or dense matrix of the Matrix package, or a sparse one of spam, SparseM or slam;
#'   * a `float32` matrix, a `big.matrix` or a `DelayedMatrix`;
#'   * a [matrix_file()], for data in files;
#'   * an Arrow table or dataset, a database query or a terra raster: see [streamed_tables];
#'   * a [gpu_array], in which case the fit runs on its GPU unless `backend` or `device` says
#'     otherwise;
#'   * a list of such matrices with the same columns, which are stacked by row.
#'
#'   The data is read in blocks from where it is stored. A sparse matrix is first converted to a
#'   `dgCMatrix`. So are a sparse `DelayedMatrix`, and dense rows in a list that is sparse as a
#'   whole, if memory allows.
#'
#'   A grouped tibble is clustered as one table, grouping columns included, and a message says so.
#'
#'   A vector, matrix or column with a class has the values that `as.numeric()` gives, and is
#'   missing where `is.na()` says so. That holds for the numbers in every other argument too.
#' @param clusters The number of clusters, from 1 to the number of distinct rows that have a
#'   positive weight. Or a matrix or data frame of starting centres, one in each row. If its columns
#'   have the same names as those of `samples`, they are matched by name.
#' @param tolerance A number from 0 to 1. Lloyd's algorithm stops after a pass in which at most this
#'   share of the rows changes cluster. With `weights`, it is a share of the total weight. With 0 it
#'   runs until no row changes. All rows count as changed in the first pass, so 1 returns the
#'   starting centres. Giving `tolerance` turns `finish` off.
#' @param init How to choose the starting centres:
#'   * `"k-means++"` (or `"kmeans++"`, `NULL`): greedy k-means++. For each of `k` centres it draws
#'     `max(8, 2 + log(k))` candidate rows, and keeps the best. Write `list("k-means++", 20)` for
#'     another number of candidates, up to 1000. With 1 it is plain k-means++.
#'   * `"afkmc2"` (or `"afk-mc2"`): approximates k-means++ with Markov chains of length 200. Write
#'     `list("afkmc2", 100)` or `c("afkmc2", 100)` for another length, up to a million. A length of
#'     0 stands for 200.
#'   * `"random"`: rows drawn at random.
#'   * A matrix with one row for each cluster.
#' @param yinyang_t A number from 0 to 0.5, which affects only the speed. Yinyang k-means groups the
#'   centres, and keeps bounds on each row's distance to each group, so that a pass can skip groups
#'   that are too far away. This is the number of groups as a share of the number of clusters. 0
#'   turns the bounds off. Otherwise they are used for as long as they save time.
#' @param metric `"L2"` (or `"l2"`, `"euclidean"`, `NULL`) for Euclidean distance, or `"cos"` (or
#'   `"cosine"`, `"angular"`) to cluster rows by their direction. Under cosine, rows and centres are
#'   scaled to unit length, the sums of squares are those of the scaled rows, and distances are
#'   angles in radians. A row of zeros then counts as incomplete: see `na`. `totss` is still
#'   measured from the plain mean, which does not have unit length, so `betweenss` can be negative.
#' @param average_distance Whether to report the mean distance from a row to its centre.
#' @param seed A whole number, or `NULL` to draw one from R's random number generator, so that
#'   [set.seed()] works. A given seed leaves that generator untouched. A time, such as `Sys.time()`,
#'   counts as its whole seconds.
#' @param device Which GPUs to use, as a bit mask: 1 is the first, 2 the second, 4 the third, and 3
#'   the first two. [gpu_devices()] lists the masks. The GPUs named share the rows equally, and
#'   naming one that is absent is an error. The default, 0, leaves the choice to `backend`. If that
#'   is the GPU, the job runs on the one chosen with [gpu_select()] or else the first, and on others
#'   too if it would take several seconds.
#' @param verbosity 0 prints nothing, apart from a progress bar on long interactive runs (see
#'   [cudakmeans-package]). 1 prints `iteration N: M reassignments` for each pass, and 2 or more
#'   also the time that each phase took. A search (see "Refining") prints each better result in
#'   place of its own passes.
#' @param ... Names from [stats::kmeans()]: `x` for `samples`, `centers` or `k` for `clusters`,
#'   `iter` for `iter.max`, `trace` for `verbosity`, and `algorithm`. `"Hartigan-Wong"` is the
#'   default: see "Finishing". `"Lloyd"` and `"Forgy"` leave out the single moves. A message says so
#'   if the algorithm named is not the one that runs. Any other name is an error.
#' @param iter.max The most updates of the centres. Reaching it before `tolerance` is met gives a
#'   warning.
#' @param finish Whether to go on from where `tolerance` stops, until the centres are the means of
#'   their clusters and no single row's move lowers `tot.withinss`: see "Finishing". By default it
#'   is `TRUE` unless the call gives `tolerance`.
#' @param scale `TRUE` to divide each column by its standard deviation, or a positive number for
#'   each column to divide it by. If the numbers and the columns both have names, they are matched
#'   by name, and further numbers are ignored. `FALSE` or `NULL` for neither. See "Scaling".
#' @param size `NULL`, or the least and the most rows in each cluster as `c(least, most)`, where the
#'   most may be `Inf`. `"equal"` asks for sizes that differ by at most 1. See "Limits on sizes".
#' @param nstart How many times to fit, each time from new starting centres. The fit with the lowest
#'   `tot.withinss` is returned. It is ignored if the starting centres are given. On small data
#'   the starts run side by side.
#' @param weights `NULL`, or a finite, non-negative weight for each row. From the same starting
#'   centres, a row of weight 3 has the same effect as three copies of it. A row of weight 0 gets a
#'   label, but affects no centre.
#' @param refine Whether to go on lowering `tot.withinss` once Lloyd's algorithm has stopped:
#'   `FALSE`, `TRUE`, or a number above 1 to search about that many times as long. See "Refining".
#' @param out `NULL`, or two [gpu_array]s to receive the result, as `list(centroids, assignments)`.
#'   The first is a matrix of a floating type with a row for each cluster. The second is a vector of
#'   integers or doubles with an element for each row. The result then has these arrays as its
#'   `centers` and `cluster`, and as its `centroids` and `assignments`.
#' @param precision `"double"`, `"single"` or `"half"`. The last two round every value of the data
#'   to a float of 4 or 2 bytes, and a value too large for that is an error. That saves memory
#'   wherever the data is copied: see "Data beyond memory". The result is exactly what the rounded
#'   data would give as doubles, and is itself in double precision.
#' @param batch_size `NULL` for passes over all rows, or the rows in a mini-batch: see
#'   "Mini-batches".
#' @param workers `NULL`, or a cluster among whose processes to share the rows, such as
#'   [parallel::makeCluster()] or `mirai::make_cluster()` makes. See "Workers" in [kmeans_cuda()].
#' @param na `"error"` stops at the first `NA`, `NaN` or `Inf` and names its row and column.
#'   `"omit"` leaves such rows out, and labels them `NA`. Under the cosine metric, the same goes for
#'   a row of zeros.
#' @param backend `"auto"` uses the GPU if one is usable and is expected to be faster, and otherwise
#'   the CPU. It allows for the third of a second that CUDA takes to start, once in each R session.
#'   If the GPU is full, busy or fails, it goes on to another GPU or the CPU: see "When a GPU fails"
#'   in [cudakmeans-package]. `"cuda"` always uses the GPU, and is an error if that fails or none is
#'   usable. `"cpu"` never uses it. The option `cudakmeans.backend` changes the default.
#' @param threads The most CPU threads to use. `NULL` stands for the option `cudakmeans.threads` or,
#'   if that is not set, for all the cores that this process may use.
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
#'   * `iter`: the number of passes over the rows, which is one more than the number of updates.
#'     "Refining" and "Mini-batches" say how they count.
#'   * `ifault`: 0, or 2 if `iter.max` was reached before `tolerance` was met.
#'   * `centroids`, `assignments`: kmcuda's names for `centers` and `cluster`.
#'   * `average_distance`: the mean distance, not squared, from a row to its centre. Present only if
#'     it was asked for.
#'   * `backend`: `"cuda"` or `"cpu"`.
#'   * `scale`: the divisor of each column. Present only if the columns were scaled.
#'
#'   With `weights`, the means and the sums of squares are weighted. [fitted()] gives each row's
#'   centre, and a row of `NA` for one that was left out.
#' @seealso [summary.kmeans_cuda()] and [plot.kmeans_cuda()] to see the result, [adapters] for other
#'   packages, [latest_centers()] after an interrupt or an error,
#'   [predict.kmeans_cuda()] to label new rows, [kmeans_path()] to try several numbers of
#'   clusters, [kmeans_by()] for a fit to each group of rows, [gpu_diagnose()] if the GPU is not
#'   used, and [cudakmeans-package] for the options and the classes of errors.
#' @references
#' Arthur, D. and Vassilvitskii, S. (2007). k-means++: the advantages of careful seeding. *SODA*.
#'
#' Bachem, O., Lucic, M., Hassani, H. and Krause, A. (2016). Fast and provably good seedings for
#' k-means. *NIPS*.
#'
#' Gribel, D. and Vidal, T. (2019). HG-means: a scalable hybrid genetic algorithm for minimum
#' sum-of-squares clustering. *Pattern Recognition*, 88, 569-583.
#'
#' Hartigan, J. A. and Wong, M. A. (1979). Algorithm AS 136: a k-means clustering algorithm.
#' *Applied Statistics*, 28, 100-108.
#' @examples
#' fit <- kmeans_cuda(iris[1:4], 3, seed = 1)
#' fit
#' table(fit$cluster, iris$Species)
#' head(fitted(fit))
#'
#' # From given centres until no row changes cluster, as stats::kmeans() does
#' start <- iris[c(1, 51, 101), 1:4]
#' all.equal(
#'   kmeans_cuda(iris[1:4], start, algorithm = "Lloyd")$centers,
#'   kmeans(iris[1:4], start, algorithm = "Lloyd")$centers
#' )
#'
#' # Columns in different units count equally, and the centres keep those units
#' fit <- kmeans_cuda(USArrests, 4, scale = TRUE, seed = 1)
#' fit$centers
#' predict(fit, USArrests[1:3, ])
#'
#' # Territories with equal numbers of earthquakes
#' kmeans_cuda(quakes[1:2], 8, size = "equal", seed = 1)$size
#'
#' # Refining escapes a local optimum
#' kmeans_cuda(quakes[1:2], 12, seed = 1)$tot.withinss
#' kmeans_cuda(quakes[1:2], 12, seed = 1, refine = TRUE)$tot.withinss
#' kmeans_cuda(quakes[1:2], 12, seed = 1, refine = 10)$tot.withinss
#'
#' # By direction, keeping the best of five starts
#' kmeans_cuda(USArrests, 4, metric = "cos", nstart = 5, seed = 1)$centers
#'
#' # Incomplete rows are labelled NA
#' head(kmeans_cuda(airquality[1:4], 3, scale = TRUE, na = "omit", seed = 1)$cluster)
#' @export
kmeans_cuda <- function(samples, clusters, tolerance = 0.01, init = "k-means++", yinyang_t = 0.1,
                        metric = "L2", average_distance = FALSE, seed = NULL, device = 0,
                        verbosity = 0, ...,
                        iter.max = 300, # nolint: object_name_linter.
                        nstart = 1, weights = NULL, refine = FALSE, batch_size = NULL, na = "error",
                        precision = "double", backend = "auto", threads = NULL, workers = NULL,
                        out = NULL, finish = missing(tolerance), scale = FALSE, size = NULL) {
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
  require_fit_args(given)

  if (missing(backend)) {
    backend <- NULL
  }
  fit_kmeans(environment(), check_start)[[1L]]
}
