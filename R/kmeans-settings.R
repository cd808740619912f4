# The arguments of a fit that do not depend on its data, and how other functions pass them on.

# Checks those arguments. Returns the `options` and the `input` of a native fit as far as they give
# them, the `seed`, the `verbosity`, and any `cpu_resources` that remember_resources() has kept.
#
# A loop of small fits would spend most of its time here, so the latest result is kept for as long
# as the arguments and options stay the same. That leaves out the seed, which such a loop changes,
# and the finishing, which may give a message.
fit_settings <- function(args) {
  key <- list(
    args$verbosity, args$tolerance, args$yinyang_t, args$batch_size, args$refine,
    args$average_distance, args$iter.max, args$nstart, args$metric, args$precision, args$na,
    args$size, args$backend, args$device, args$threads, lapply(placement_options, getOption)
  )
  if (!identical(key, the$fit_settings$key)) {
    the$fit_settings <- c(check_fit_settings(args), list(key = key))
  }
  settings <- the$fit_settings
  if (!is.null(args$size)) {
    check_size_combination(settings$options, args$weights)
  }
  settings$options$finish <- choose_finish(
    args$finish, args$algorithm, settings$input$metric, settings$options
  )
  settings$seed <- check_seed(args$seed)
  settings
}

check_fit_settings <- function(args) {
  verbosity <- check_verbosity(args$verbosity)
  effort <- check_refine(args$refine)
  list(
    verbosity = verbosity,
    options = c(check_size(args$size), list(
      tolerance = check_tolerance(args$tolerance),
      yinyang_t = check_number(args$yinyang_t, "yinyang_t", 0, 0.5),
      batch_size = check_batch_size(args$batch_size),
      refine = effort > 0,
      effort = effort,
      average_distance = check_flag(args$average_distance, "average_distance"),
      # There is one more pass than there are updates, and passes are counted in an integer.
      max_updates = min(check_whole(args$iter.max, "iter.max", 1), .Machine$integer.max - 1),
      n_init = check_whole(args$nstart, "nstart", 1)
    )),
    input = list(
      metric = check_metric(or_default(args$metric, "L2")),
      precision = check_precision(args$precision),
      na = check_na(args$na),
      print_passes = verbosity >= 1
    )
  )
}

# 0 for FALSE, 1 for TRUE, and otherwise how many times the work of TRUE to spend.
check_refine <- function(refine) {
  refine <- plain_number(refine, "refine")
  is_flag <- is.logical(refine) && length(refine) == 1L && !is.na(refine)
  if (!is_flag && !(is_number(refine) && refine >= 1 && refine <= 1e9)) {
    abort_value("refine", "TRUE, FALSE or a number from 1 to a billion", refine)
  }
  as.double(refine)
}

# If these settings have given a job the CPU, they give it to every tiny job too. Its resources are
# then kept with them, unless rows may have to be left out.
remember_resources <- function(settings, resources) {
  suits_tiny_jobs <- resources$gpu == 0L && is.null(resources$workers) &&
    settings$input$na == "error"
  # Evaluating another argument may have run a fit with other settings.
  if (suits_tiny_jobs && identical(settings$key, the$fit_settings$key)) {
    the$fit_settings$cpu_resources <- resources[c("threads", "testing", "gpus")]
  }
}

# The arguments of kmeans_cuda() as a list, for a function that takes most of them through `dots`.
# `own` has its `samples` and `clusters`, and `given` says which of those the call gave. The result
# has the attribute `given`, which allows for aliases. `last` words the argument before the dots.
passed_fit_args <- function(own, given, dots, last) {
  if (sum(nzchar(names(dots))) < length(dots)) {
    abort_argument("Arguments after ", last, " must be named.")
  }
  args <- as.list(formals(kmeans_cuda))
  args[c(names(own), "backend", "...")] <- c(own, list(NULL, NULL))
  args$finish <- !"tolerance" %in% names(dots)
  known <- names(dots) %in% names(args) & !duplicated(names(dots))
  args[names(dots)[known]] <- dots[known]
  if (!all(known)) {
    again <- intersect(names(dots)[!known], names(args))
    if (length(again) > 0L) {
      abort_argument("`", again[1L], "` is given twice. Keep one of them.")
    }
    aliased <- resolve_aliases(dots[!known], c(given, names(dots)[known]))
    args[names(aliased)] <- aliased
    given <- c(given, names(aliased))
  }
  structure(args, given = given)
}

require_fit_args <- function(given) {
  for (arg in c("samples", "clusters")) {
    if (!any(given == arg)) {
      abort_argument("`", arg, "` is missing. A call needs the data and the number of clusters.")
    }
  }
}
