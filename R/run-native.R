# Runs one native job: on this machine, with a second try if memory runs out, or on workers.

# `call` takes the input and the engine, and runs an entry point. The result gains `backend`.
run_native <- function(input, engine, call) {
  input$source <- source_for(input$source, engine)
  if (!is.null(engine$workers)) {
    return(run_on_workers(input, engine, call))
  }
  lacks_memory <- function(result) failed(result) && result$kind == "memory"
  result <- call(input, engine)
  # Unused arrays may hold the memory, or the rows may only have seemed to fit.
  if (lacks_memory(result) && .Call(C_pool_reclaim)) {
    result <- call(input, engine)
  }
  if (lacks_memory(result)) {
    engine$streams <- TRUE
    result <- call(input, engine)
  }
  result$backend <- if (engine$gpu > 0L) "cuda" else "cpu"
  result
}

run_on_workers <- function(input, engine, call) {
  crew <- open_crew(engine$workers, input, c(engine$wishes, all_rows = rows_in_use(input$source)))
  on.exit(close_crew(crew))
  engine$exchange <- function(work) exchange(crew, work)
  result <- call(input, engine)
  result$backend <- if (crew$on_gpu) "cuda" else "cpu"
  result
}

# The same source with its arrays where the engine can read them. Several GPUs read the host.
source_for <- function(source, engine) {
  source$parts <- lapply(source$parts, function(part) {
    if (!is.null(part$array) && length(engine$gpus) > 1L) {
      part <- as_part(to_base(part$array), part$arg)
    } else if (!is.null(part$array) && place_of(part$array) != engine$gpu) {
      part$array <- moved(part$array, engine$gpu)
    }
    part
  })
  source
}
