# Runs the random cases of helper-cases.R. First the CPU computes each result from dense rows, in
# one shard and without bounds, and the plain loop checks that. Each kernel must then give the
# identical result under the case's own options, and so must a batch.

# lintr does not see the other helper files.
# nolint start: object_usage_linter.

as_compressed <- function(x) {
  stored <- x != 0
  sparse <- methods::getClass("dgCMatrix", where = asNamespace("Matrix"))@prototype
  attributes(sparse)[c("i", "p", "x", "Dim", "class")] <- list(
    row(x)[stored] - 1L, c(0L, cumsum(as.integer(colSums(stored)))), x[stored], dim(x),
    structure("dgCMatrix", package = "Matrix")
  )
  asS4(sparse)
}

call_case <- function(case, backend, kernel) {
  before <- options(
    cudakmeans.kernel = kernel, cudakmeans.shards = case$shards,
    cudakmeans.force_bounds = case$force_bounds, cudakmeans.batch = isTRUE(case$batch)
  )
  on.exit(options(before))
  x <- if (case$sparse) as_compressed(case$x) else case$x
  where <- list(backend = backend, threads = case$threads)
  how <- c(case[c("metric", "precision")], case$options, where)
  without_backend(switch(case$call,
    fit = do.call(kmeans_quietly, c(list(x, case$clusters), how)),
    search = do.call(neighbors_cuda, c(list(x, case$k, case$query), how)),
    within = do.call(neighbors_within, c(list(x, case$radius, case$query), how)),
    prediction = do.call(predict, c(list(fit_of(case$centres, case$metric), x, case$type), where))
  ))
}

fit_of <- function(centres, metric) {
  model <- list(format = 1L, metric = metric)
  structure(list(centers = centres), model = model, class = "kmeans_cuda")
}

# Starts from a memory limit that is too small for the rows, so that they stream, and doubles it for
# as long as the call runs out of memory.
call_streaming <- function(case, backend, kernel) {
  gpu <- if (backend == "cuda") gpu_devices()$index[1] else 0
  before <- gpu_pool(gpu = gpu)$limit
  on.exit(gpu_pool(limit = before, gpu = gpu))
  least <- if (backend == "cuda") 2.5e6 * max(1, case$shards / 2) else 5e5
  for (limit in least * 2^(0:6)) {
    gpu_pool(limit = gpu_memory(gpu)$used + limit, gpu = gpu)
    result <- tryCatch(call_case(case, backend, kernel), cudakmeans_error_memory = identity)
    if (!inherits(result, "error")) {
      return(result)
    }
  }
  stop(result)
}

in_plain_form <- function(case) {
  case[c("sparse", "shards", "streams", "force_bounds")] <- list(FALSE, 0, FALSE, FALSE)
  if (case$call == "search") {
    case$options <- list()
  } else if (case$call == "fit") {
    case$options$yinyang_t <- 0
  }
  case
}

differing_fields <- function(found, expected) {
  if (is.list(found)) names(which(!mapply(identical, found, expected))) else "values"
}

# What is wrong with a case, as text.
case_mismatches <- function(case, backend, kernels) {
  judge <- list(
    fit = judge_fit, prediction = judge_prediction, search = judge_search, within = judge_pairs
  )[[case$call]]
  expected <- call_case(in_plain_form(case), "cpu", NULL)
  mismatches <- sprintf("%s differs between the CPU and the plain loop", judge(expected, case))
  in_batch <- replace(case, c("batch", "shards"), list(TRUE, 0))
  if (case$call == "fit" && !identical(call_case(in_batch, backend, kernels[[1]]), expected)) {
    mismatches <- c(mismatches, "a batch differs")
  }
  for (kernel in kernels) {
    found <- tryCatch(
      (if (case$streams) call_streaming else call_case)(case, backend, kernel),
      error = identity
    )
    if (inherits(found, "error")) {
      mismatches <- c(mismatches, paste0("kernel ", kernel, " fails: ", conditionMessage(found)))
    } else if (!identical(found, expected)) {
      fields <- toString(differing_fields(found, expected))
      mismatches <- c(mismatches, paste("kernel", kernel, "differs in", fields))
    }
  }
  mismatches
}

# What a case exercised. Predictions leave no profile.
case_traits <- function(case, kernels) {
  profile <- if (case$call != "prediction") cudakmeans:::last_profile()
  c(case$call, paste("kernel", kernels), names(which(c(
    cosine = case$metric == "cos", narrow = case$precision != "double", sparse = case$sparse,
    rescaled = abs(case$power) > 400, weights = !is.null(case$options$weights),
    `mini-batches` = !is.null(case$options$batch_size), shards = case$shards > 1,
    `streamed under a limit` = case$streams && isTRUE(profile$streamed > 0),
    `bounds skipped work` = isTRUE(profile$skipped > 0)
  ))))
}

# Returns a line for each case that has a mismatch, and the traits of all cases. Without
# `every_kernel`, each case runs on one kernel, chosen by its seed.
run_cases <- function(seeds, backend, every_kernel = TRUE, draw = draw_case) {
  withr::local_preserve_seed()
  all <- cudakmeans:::kernel_names(backend)
  outcomes <- lapply(seeds, function(seed) {
    case <- draw(seed)
    kernels <- if (every_kernel) all else all[seed %% length(all) + 1L]
    mismatches <- tryCatch(case_mismatches(case, backend, kernels), error = conditionMessage)
    list(
      mismatch = if (length(mismatches) > 0L) {
        paste0("Seed ", seed, ": ", paste(mismatches, collapse = "; "), "\n  ", describe_case(case))
      },
      traits = case_traits(case, kernels)
    )
  })
  list(
    mismatches = as.character(unlist(lapply(outcomes, `[[`, "mismatch"))),
    traits = unlist(lapply(outcomes, `[[`, "traits"))
  )
}
# nolint end
