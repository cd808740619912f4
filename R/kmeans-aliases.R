# The names from stats::kmeans() that kmeans_cuda() takes through `...`.

alias_targets <- c(
  x = "samples", centers = "clusters", k = "clusters", iter = "iter.max", trace = "verbosity",
  algorithm = "algorithm", nstart = "nstart", iter.max = "iter.max"
)

# Completes a partial name such as `center`, as R would in a call of stats::kmeans(). Existing
# scripts rely on that.
written_out <- function(aliases) {
  known <- names(formals(stats::kmeans))
  full <- known[pmatch(aliases, known, duplicates.ok = TRUE)]
  ifelse(is.na(full), aliases, full)
}

# Returns the values in `dots` under kmeans_cuda()'s own names. `given` lists the arguments that the
# call has already supplied under those names, so that one given twice is an error.
resolve_aliases <- function(dots, given) {
  aliases <- names(dots)
  if (is.null(aliases) || !all(nzchar(aliases))) {
    abort_argument("Arguments after the tenth, `verbosity`, must be named.")
  }
  targets <- alias_targets[written_out(aliases)]
  if (anyNA(targets)) {
    unknown <- aliases[is.na(targets)][1L]
    abort_argument(
      "`", unknown, "` is not an argument of `kmeans_cuda()`.",
      or_default(
        na_argument_advice(unknown),
        " Names after `...` must be written in full: see `?kmeans_cuda`."
      )
    )
  }
  filled <- c(given, targets)
  twice <- anyDuplicated(filled)
  if (twice > 0L) {
    spellings <- c(given, aliases)[filled == filled[twice]]
    abort_argument(
      "`", filled[twice], "` is given twice, as `", spellings[1L], "` and as `", spellings[2L],
      "`. Keep one of them."
    )
  }
  names(dots) <- targets
  if ("verbosity" %in% targets) {
    dots$verbosity <- check_verbosity(dots$verbosity, "trace")
  }
  if ("algorithm" %in% targets) {
    dots$algorithm <- check_algorithm(dots$algorithm)
  }
  dots
}

# Whether the value in `samples` was meant as the number of clusters. In `kmeans_cuda(x = data, 3)`
# R matches the 3 to `samples`, where stats::kmeans() would match it to `centers`. `call` has its
# arguments as they were written.
clusters_came_first <- function(call, aliases, given) {
  written <- as.character(names(call))
  "x" %in% aliases && "samples" %in% given && !"clusters" %in% given &&
    !"clusters" %in% alias_targets[written_out(aliases)] &&
    !any(nzchar(written) & startsWith("samples", written))
}

check_algorithm <- function(algorithm) {
  known <- c("Hartigan-Wong", "Lloyd", "Forgy", "MacQueen")
  if (is_string(algorithm) && !is.na(pmatch(algorithm, known))) {
    algorithm <- known[pmatch(algorithm, known)]
  }
  sub("Forgy", "Lloyd", check_choice(algorithm, "algorithm", known), fixed = TRUE)
}
