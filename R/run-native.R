# Runs one fit, prediction or search: on this machine, with further tries if memory runs out or a
# GPU fails, or on workers.

# `call(input, resources)` runs an entry point, and may be repeated. Returns its result, with
# `backend` added.
run_native <- function(input, resources, call) {
  if (!is.null(resources$workers)) {
    input$source <- source_for(input$source, resources)
    return(run_on_workers(input, resources, call))
  }
  admitted <- resources$failed
  with_fallback(resources, function(resources) {
    if (!identical(resources$failed, admitted)) {
      check_resources(resources)
    }
    result <- run_here(input, resources, call)
    if (failed(result) && result$gpu > 0L) abort_failure(result) else result
  })
}

# Returns the first resources that have the memory for a job, from `resources` on.
# `require_memory(resources)` raises an error if they do not. It is kept for any later fallback.
admit_job <- function(resources, require_memory = function(resources) NULL) {
  resources$require_memory <- require_memory
  with_fallback(resources, function(resources) {
    check_resources(resources)
    resources
  })
}

check_resources <- function(resources) {
  require_spare_memory(resources)
  if (!is.null(resources$fallback$size)) {
    lapply(resources$gpus, require_fast_gpu, resources$fallback$size, resources$threads)
  }
  resources$require_memory(resources)
}

run_here <- function(input, resources, call) {
  input$source <- source_for(input$source, resources)
  lacks_memory <- function(result) failed(result) && result$kind == "memory"
  result <- call(input, resources)
  # First free any unused arrays. If that is not enough, the memory plan's estimate was too low, so
  # stream all rows.
  if (lacks_memory(result) && .Call(C_pool_reclaim)) {
    result <- call(input, resources)
  }
  if (lacks_memory(result)) {
    require_spare_memory(resources)
    resources$streams <- TRUE
    result <- call(input, resources)
  }
  result$backend <- backend_name(resources)
  result
}

backend_name <- function(resources) {
  if (resources$gpu > 0L) "cuda" else "cpu"
}

run_on_workers <- function(input, resources, call) {
  resource_args <- c(resources$resource_args, all_rows = rows_in_use(input$source))
  session <- open_worker_session(resources$workers, input, resource_args)
  on.exit(close_worker_session(session))
  resources$exchange <- function(work) exchange(session, work)
  result <- call(input, resources)
  result$backend <- if (session$on_gpu) "cuda" else "cpu"
  result
}

# The same source with its arrays moved to where the job runs. A job on several GPUs reads its rows
# from the host.
source_for <- function(source, resources) {
  source$parts <- lapply(source$parts, function(part) {
    if (!is.null(part$array) && length(resources$gpus) > 1L) {
      part <- as_part(to_base(part$array), part$arg)
    } else if (!is.null(part$array) && place_of(part$array) != resources$gpu) {
      part$array <- moved(part$array, resources$gpu)
    }
    part
  })
  source
}

# The input of an entry point that reads a source on the host: see src/r/host_pass.h.
host_pass_input <- function(source, threads) {
  gpu <- source_gpu(source)
  list(source = source_for(source, use_gpus(list(), gpu)), gpu = gpu, threads = threads)
}

# Prints a list of seconds from a profile.
print_phases <- function(phases) {
  cat(sprintf("%s: %.3f ms\n", chartr("_", " ", names(phases)), 1000 * unlist(phases)), sep = "")
}
