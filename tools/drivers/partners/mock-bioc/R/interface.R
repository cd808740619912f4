# The dispatch that version 2 of BiocNeighbors documents for extensions in R. MOCK_RELEASE chooses
# at installation between that of "2.0", which lasted until 2.4, and that of "2.6".

# nolint start: object_name_linter, object_usage_linter.

setClass("BiocNeighborParam", representation("VIRTUAL", distance = "character"))
setClass("BiocNeighborIndex", representation("VIRTUAL"))

# The arguments of each search between the data and the dots.
search_arguments <- local({
  fields <- alist(get.index = TRUE, get.distance = TRUE)
  own <- alist(num.threads = 1, subset = NULL)
  other <- c(own, transposed = FALSE)
  required <- function(...) sapply(c(...), function(name) quote(expr = ), simplify = FALSE) # nolint
  list(
    findKNN = c(required("k"), fields, own),
    queryKNN = c(required("query", "k"), fields, other),
    findNeighbors = c(required("threshold"), fields, own),
    queryNeighbors = c(required("query", "threshold"), fields, other),
    findDistance = c(required("k"), own),
    queryDistance = c(required("query", "k"), other)
  )
})

define_generic <- function(name, arguments, signature) {
  definition <- as.function(c(arguments, call("standardGeneric", name)), topenv())
  setGeneric(name, definition, signature = signature, where = topenv())
}

# A search that builds an index if it is given none, and passes it to the generic `target`.
building_search <- function(name, target) {
  force(name)
  force(target)
  search <- function() {
    given <- mget(names(search_arguments[[name]]), environment())
    if (!is(X, "BiocNeighborIndex")) {
      X <- buildIndex(X, transposed = isTRUE(given$transposed), ..., BNPARAM = BNPARAM)
    }
    do.call(target, c(list(X), given, list(...)))
  }
  formals(search) <- with_data_and_param(search_arguments[[name]])
  search
}

with_data_and_param <- function(arguments) {
  ends <- formals(function(X, ..., BNPARAM = NULL) NULL)
  c(ends[1], arguments, ends[-1])
}

if (Sys.getenv("MOCK_RELEASE") == "2.0") {
  define_generic("buildIndex", with_data_and_param(list(transposed = FALSE)), c("X", "BNPARAM"))
  setMethod("buildIndex", c("matrix", "BiocNeighborParam"), function(X, transposed, ..., BNPARAM) {
    stop("The parameter has no defineBuilder() method.")
  })
  for (name in names(search_arguments)) {
    define_generic(name, with_data_and_param(search_arguments[[name]]), c("X", "BNPARAM"))
    setMethod(name, "matrix", building_search(name, name))
  }
} else {
  define_generic("buildIndex", formals(function(X, BNPARAM, transposed = FALSE, ...) 0), "BNPARAM")
  ends <- formals(function(BNINDEX, ...) NULL)
  for (name in names(search_arguments)) {
    target <- paste0(sub("KNN", "Knn", name), "FromIndex")
    define_generic(target, c(ends[1], search_arguments[[name]], ends[2]), "BNINDEX")
    assign(name, building_search(name, target))
  }
  define_generic("saveIndex", formals(function(BNINDEX, dir, ...) NULL), "BNINDEX")
  loaders <- new.env()
  registerLoadIndexFunction <- function(name, fun) assign(name, fun, loaders)
  loadIndex <- function(dir, ...) loaders[[readLines(file.path(dir, "ALGORITHM"))]](dir, ...)
}

# nolint end
