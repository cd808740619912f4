# Fits in the forms that broom, clue, fpc and bluster ask for. None is needed until it is used.

#' Use the fits with other packages
#'
#' A fit is a `"kmeans"` object, so most packages accept it unchanged, or accept [kmeans_cuda()] in
#' place of `kmeans()`. fpc needs the adapter `kmeans_cuda_cbi()`, and bluster needs
#' `KmeansCudaParam()`.
#'
#' | Package | Call |
#' |---|---|
#' | broom | `tidy(fit)`, `glance(fit)`, `augment(fit, x)` |
#' | factoextra | `fviz_cluster(fit, x)`, `fviz_nbclust(x, kmeans_cuda)` |
#' | cluster | `clusGap(x, kmeans_cuda, K.max = 10)` |
#' | clue | `cl_predict(fit, newdata)`, which gives the labels of [predict.kmeans_cuda()] |
#' | fpc | `clusterboot(x, clustermethod = kmeans_cuda_cbi, k = 3)` |
#' | bluster | `clusterRows(x, KmeansCudaParam(3))` |
#'
#' A fit with `scale` works with all of these, and `tidy()` has its centres in the data's units. But
#' `fviz_nbclust()` and `clusGap()` measure distances in `x` themselves, so give them `scale(x)`
#' in place of that argument.
#'
#' For uwot, Rtsne and dbscan, see [as_neighbors()].
#'
#' @param data The rows, as `samples` in [kmeans_cuda()].
#' @param k The number of clusters.
#' @param scaling `TRUE` to centre the columns and divide them by their standard deviations first,
#'   or a number for each column to divide it by.
#' @param centers The number of clusters, or a function that gives it from the number of rows.
#' @param ... Other arguments of [kmeans_cuda()], by name.
#' @return `kmeans_cuda_cbi()` gives the list that `fpc::clusterboot()` asks of a method: `result`
#'   (the fit), `nc`, `clusterlist`, `partition` and `clustermethod`.
#'
#'   `KmeansCudaParam()` gives a `BlusterParam` with the slots `centers` and `arguments`. With
#'   `full = TRUE`, `clusterRows()` returns the fit as `objects$kmeans`. `param[["nstart"]]` reads
#'   an argument of [kmeans_cuda()] or its default, and `param[["nstart"]] <- 5` sets it, so
#'   `clusterSweep()` can vary any of them. Setting one to `NULL` restores its default.
#' @examples
#' x <- scale(faithful)
#' str(kmeans_cuda_cbi(x, 2, seed = 1)[-1])
#'
#' if (requireNamespace("cluster", quietly = TRUE)) {
#'   cluster::clusGap(x, kmeans_cuda, K.max = 4, B = 10, verbose = FALSE)$Tab
#' }
#' \donttest{
#' if (requireNamespace("fpc", quietly = TRUE)) {
#'   fpc::clusterboot(x, B = 20, clustermethod = kmeans_cuda_cbi, k = 2, count = FALSE)$bootmean
#' }
#' if (requireNamespace("bluster", quietly = TRUE)) {
#'   table(bluster::clusterRows(x, KmeansCudaParam(2, nstart = 3, seed = 1)))
#' }
#' }
#' @name adapters
NULL

#' @rdname adapters
#' @export
kmeans_cuda_cbi <- function(data, k, scaling = FALSE, ...) {
  if (missing(k)) {
    abort_argument("`k` is missing. Give the number of clusters by that name, as in `k = 3`.")
  }
  if (!isFALSE(scaling)) {
    data <- scale(data, scale = scaling)
  }
  fit <- kmeans_cuda(samples = data, clusters = k, ...)
  clusters <- seq_along(fit$size)
  list(
    result = fit,
    nc = length(clusters),
    clusterlist = lapply(clusters, function(cluster) fit$cluster %in% cluster),
    partition = fit$cluster,
    clustermethod = "kmeans_cuda"
  )
}

# A checked fit as broom's methods for stats::kmeans() take it.
plain_kmeans <- function(fit, fields) {
  structure(check_fit(fit, "x", fields), class = "kmeans")
}

#' @exportS3Method broom::tidy
tidy.kmeans_cuda <- function(x, ...) { # nolint: object_name_linter.
  broom::tidy(plain_kmeans(x, "withinss"), ...)
}

#' @exportS3Method broom::glance
glance.kmeans_cuda <- function(x, ...) { # nolint: object_name_linter.
  broom::glance(plain_kmeans(x, c("totss", "tot.withinss", "betweenss", "iter")), ...)
}

#' @exportS3Method broom::augment
augment.kmeans_cuda <- function(x, data, ...) { # nolint: object_name_linter.
  x$cluster <- to_base(fit_labels(x, "x"))
  broom::augment(structure(x, class = "kmeans"), data, ...)
}

# clue's own method for "kmeans" knows no cosine, matches no names and breaks near-ties at random.
#' @exportS3Method clue::cl_predict
cl_predict.kmeans_cuda <- function(object, newdata = NULL, # nolint: object_name_linter.
                                   type = c("class_ids", "memberships"), ...) {
  type <- match.arg(type)
  labels <- if (!is.null(newdata)) {
    predict(object, newdata, ...)
  } else if (type == "class_ids") {
    to_base(fit_labels(object, "object"))
  } else {
    check_fit(object, "object", "cluster")$cluster
  }
  if (type == "class_ids") {
    return(clue::as.cl_class_ids(labels))
  }
  clue::as.cl_membership(1 * outer(labels, seq_along(object$size), "=="))
}

#' @rdname adapters
#' @export
KmeansCudaParam <- function(centers, ...) { # nolint: object_name_linter.
  if (!requireNamespace("bluster", quietly = TRUE)) {
    abort("missing_function", "`KmeansCudaParam()` needs the bluster package. Install it.")
  }
  centers <- check_param_centers(centers)
  arguments <- list(...)
  if (sum(nzchar(names(arguments))) < length(arguments)) {
    abort_argument("Arguments after `centers` must be named.")
  }
  new("KmeansCudaParam", centers = centers, arguments = arguments)
}

check_param_centers <- function(centers) {
  if (is.function(centers)) {
    return(centers)
  }
  as.integer(check_whole(centers, "centers", 1, wanted = "a whole number from 1, or a function"))
}

# The arguments of kmeans_cuda() that `names` stand for, such as "iter.max" for "iter".
param_targets <- function(names) {
  targets <- unname(alias_targets[written_out(names)])
  ifelse(is.na(targets), names, targets)
}

# The defaults of the arguments that a parameter can hold.
param_defaults <- function(arguments) {
  defaults <- as.list(formals(kmeans_cuda))
  defaults[c("samples", "clusters", "...")] <- NULL
  defaults$finish <- !"tolerance" %in% names(arguments)
  c(defaults, algorithm = "Hartigan-Wong")
}

check_param_name <- function(name) {
  target <- if (is_string(name)) param_targets(name)
  if (!isTRUE(target %in% c("clusters", "arguments", names(param_defaults(NULL))))) {
    abort_value("i", "\"centers\" or the name of an argument of `kmeans_cuda()`", name)
  }
  target
}

get_param <- function(x, i, j, ...) {
  name <- check_param_name(i)
  at <- match(name, param_targets(names(x@arguments)))
  switch(name,
    clusters = x@centers,
    arguments = x@arguments,
    if (is.na(at)) param_defaults(x@arguments)[[name]] else x@arguments[[at]]
  )
}

set_param <- function(x, i, j, ..., value) {
  name <- check_param_name(i)
  if (name == "clusters") {
    x@centers <- check_param_centers(value)
  } else if (name == "arguments") {
    x@arguments <- value
  } else {
    # Any other spelling of the same argument is replaced.
    spellings <- names(x@arguments)
    x@arguments[param_targets(spellings) == name & spellings != i] <- NULL
    x@arguments[[i]] <- value
  }
  x
}

cluster_rows <- function(x, BLUSPARAM, full = FALSE) { # nolint: object_name_linter.
  k <- bluster::centers(BLUSPARAM, n = nrow(x))
  rows <- if (inherits(x, "DataFrame")) as.matrix(x) else x
  fit <- do.call(function(...) kmeans_cuda(samples = rows, clusters = k, ...), BLUSPARAM@arguments)
  clusters <- factor(fit$cluster)
  if (full) list(clusters = clusters, objects = list(kmeans = fit)) else clusters
}

show_param <- function(object) {
  methods::callNextMethod()
  values <- vapply(object@arguments, describe, "")
  cat(sprintf("%s: %s\n", names(values), values), sep = "")
}

# The class extends one of bluster's, so it can exist only once bluster is loaded. The namespace is
# sealed by then, and another environment holds the definitions.
define_param <- function(...) {
  where <- new.env(parent = asNamespace("bluster"))
  where$.packageName <- "cudakmeans"
  setClass("KmeansCudaParam",
    contains = "FixedNumberParam", slots = c(arguments = "list"), where = where
  )
  setMethod(bluster::clusterRows, c("ANY", "KmeansCudaParam"), cluster_rows, where = where)
  setMethod("[[", "KmeansCudaParam", get_param, where = where)
  setMethod("[[<-", "KmeansCudaParam", set_param, where = where)
  setMethod("show", "KmeansCudaParam", show_param, where = where)
}

# At loading rather than at first use, so that a saved parameter works in a new process.
methods::setLoadAction(function(namespace) {
  setHook(packageEvent("bluster", "onLoad"), define_param)
  if (isNamespaceLoaded("bluster")) define_param()
}, "bluster")
