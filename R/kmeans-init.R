# How a fit starts: the number of clusters, the method or the given centres, and the seed.

default_method <- list(init = "k-means++", chain = 200, n_local_trials = 0)

# Returns `k`, the method as `init`, the `chain` length of AFK-MC2, and `n_local_trials`, the
# candidates for each centre in k-means++ (0 for the default). If `init` is "given", `start` has the
# cells of the centres.
check_start <- function(clusters, init, source) {
  method <- if (identical(init, default_method$init)) {
    default_method
  } else if (is_centres(init)) {
    list(init = "given")
  } else {
    check_init(init)
  }
  if (is_centres(clusters, "clusters")) {
    if (method$init == "given") {
      abort_argument("`clusters` and `init` both give starting centres. Keep one of them.")
    }
    return(given_start(clusters, "clusters", source))
  }
  k <- check_whole(clusters, "clusters", 1, Inf,
    wanted = "a whole number from 1 to the number of distinct rows, or a matrix of centres"
  )
  if (method$init != "given") {
    return(c(list(k = k), method))
  }
  start <- given_start(init, "init", source)
  if (start$k != k) {
    abort_argument("`init` has ", counted(start$k, "row"), ", but `clusters` is ", whole(k), ".")
  }
  start
}

# As in stats::kmeans(), a vector of several numbers holds the centres for data of one column.
is_centres <- function(x, arg = "init") {
  if (is.object(x)) {
    check_usable(x, arg)
  }
  length(dim(x)) == 2L || ((is.numeric(x) || is_gpu_array(x)) && length(x) > 1L)
}

# As in kmcuda, NULL stands for the default method, and 0 for the default length of a chain.
check_init <- function(init) {
  init <- or_default(init, "k-means++")
  spellings <- c(
    "k-means++" = "k-means++", "kmeans++" = "k-means++", afkmc2 = "afkmc2", "afk-mc2" = "afkmc2",
    random = "random"
  )
  name <- if (is.vector(init) && length(init) %in% 1:2) init[[1L]] else init
  if (!is_string(name) || !name %in% names(spellings)) {
    abort_value("init", "\"k-means++\", \"afkmc2\", \"random\" or a matrix of centres", name)
  }
  method <- replace(default_method, "init", spellings[[name]])
  if (length(init) == 1L) {
    return(method)
  }
  if (method$init == "afkmc2") {
    chain <- check_init_number(init[[2L]], "the length of a chain", 0, 1e6)
    method$chain <- if (chain > 0) chain else method$chain
  } else if (method$init == "k-means++") {
    method$n_local_trials <- check_init_number(init[[2L]], "the number of candidates", 1, 1e3)
  } else {
    abort_argument("In `init`, only \"afkmc2\" and \"k-means++\" take a number.")
  }
  method
}

# The number may be a string, since c("afkmc2", 100) turns it into one.
check_init_number <- function(effort, what, least, most) {
  number <- if (is_string(effort)) suppressWarnings(as.double(effort)) else NA
  check_whole(if (is.na(number)) effort else number, "init[[2]]", least, most,
    wanted = paste0(what, ", a whole number from ", least, " to ", whole(most))
  )
}

given_start <- function(centres, arg, source) {
  given <- as_source(centres, arg, choose_columns = function(names, count) {
    if (count != source$columns) {
      abort_argument(
        "The starting centres in `", arg, "` have ", counted(count, "column"),
        ", but `samples` has ", source$columns, ".",
        if (arg == "clusters" && is.null(dim(centres))) {
          " To try several numbers of clusters, use `kmeans_path()`."
        }
      )
    }
    order_by_name(source$names, names, count)
  })
  if (given$rows == 0) {
    abort_argument("`", arg, "` has no rows.")
  }
  cells <- finite_cells(given, "Starting centres must be finite.")
  list(k = given$rows, init = "given", chain = 0, n_local_trials = 0, start = cells)
}

# Core would find a given centre without a direction only after loading the rows.
check_start_directions <- function(start, metric) {
  if (metric == "cos" && start$init == "given") {
    zero <- which(.rowSums(start$start != 0, start$k, length(start$start) / start$k) == 0)
    if (length(zero) > 0L) {
      abort_failure(list(data_error = "zero_centre", row = zero[1L]))
    }
  }
}

check_seed <- function(seed) {
  if (is.null(seed)) {
    return(NULL)
  }
  # Calls written for kmcuda pass Sys.time(), or its number of seconds since 1970.
  seed <- plain_number(seed, "seed")
  if (inherits(seed, "POSIXct") || is_number(seed) && seed > 1e9) {
    seed <- floor(as.double(seed))
  }
  check_whole(seed, "seed", -2^53, 2^53, wanted = "NULL or a whole number from -2^53 to 2^53")
}

# The upper and the lower 32 bits of the seed. Without a seed, R's generator is used only if the fit
# `draws` random numbers.
seed_halves <- function(seed, draws) {
  if (is.null(seed)) {
    return(if (draws) floor(stats::runif(2L) * 2^32) else c(0, 0))
  }
  c(floor(seed / 2^32) %% 2^32, seed %% 2^32)
}
