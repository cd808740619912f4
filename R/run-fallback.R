# Moves work from a GPU that fails to another GPU or to the CPU, where the choice was automatic.
#
# An error that a GPU caused has the field `gpu`. Where the choice was automatic, `resources` has a
# `fallback`, which is a list of:
# * `choose(failed)`: the best GPUs apart from those in `failed`, or none for the CPU.
# * `helps(error)`: whether the work can go on elsewhere after this error of a GPU.
# * `subject`: the words for the work in the message.
# * `size`: the size of the job (R/run-cost.R), if the GPUs were chosen for their speed.

# Returns `run(resources)`. For as long as that raises an error that a GPU caused, it is called
# again with other resources.
with_fallback <- function(resources, run) {
  while (can_fall_back(resources)) {
    error <- tryCatch(return(run(resources)), cudakmeans_error = identity)
    resources <- fall_back(resources, error)
  }
  run(resources)
}

can_fall_back <- function(resources) {
  resources$gpu > 0L && !is.null(resources$fallback)
}

# The resources to try after `error`. Raises the error if other resources would not help.
fall_back <- function(resources, error) {
  fallback <- resources$fallback
  gpu <- error[["gpu"]]
  if (is.null(gpu) || gpu %in% resources$failed || !fallback$helps(error)) {
    stop(error)
  }
  resources$failed <- c(resources$failed, gpu)
  resources <- use_gpus(resources, fallback$choose(resources$failed))
  report_fallback(paste0(
    "GPU ", gpu, " failed, so ", fallback$subject, " will use ",
    if (resources$gpu == 0L) "the CPU" else paste("GPU", listed(resources$gpus)),
    " instead. This is reported once in each R process. The error was:\n", conditionMessage(error)
  ))
  resources
}

# This is a message and not a warning, which options(warn = 2) would turn back into an error.
report_fallback <- function(text) {
  if (!identical(the$fallback_reported_by, Sys.getpid())) {
    the$fallback_reported_by <- Sys.getpid()
    message(structure(
      list(message = paste0(text, "\n"), call = NULL),
      class = c("cudakmeans_message_fallback", "message", "condition")
    ))
  }
}

# Returns `make(gpu)`, which creates arrays in the place that gpu_active() gives. If that GPU fails,
# another place becomes the active one, so that later arrays can be combined with these.
in_active_place <- function(make) {
  gpu <- gpu_active()
  if (gpu == 0L || check_backend(NULL, 0) != "auto") {
    return(make(gpu))
  }
  fallback <- list(
    choose = function(failed) utils::head(setdiff(usable_gpus(discover_gpus()), failed), 1L),
    helps = Negate(exceeds_capacity), subject = "new arrays"
  )
  with_fallback(list(gpu = gpu, fallback = fallback), function(resources) {
    made <- make(resources$gpu)
    if (resources$gpu != gpu) {
      the$fallback_place <- resources$gpu
    }
    made
  })
}

# Whether a GPU refused memory because this process wants more than the pool's limit, or than the
# GPU has. The caller must then hold fewer arrays, and the error says so. A tenth of the GPU's
# memory is counted as CUDA's and the display's.
exceeds_capacity <- function(error) {
  if (is.null(error[["bytes"]])) {
    return(FALSE)
  }
  pool <- .Call(C_pool_counts, error[["gpu"]])
  pool$used + error[["bytes"]] > min(pool$limit, 0.9 * pool$total)
}
