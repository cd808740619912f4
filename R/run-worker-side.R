# The functions that run on a worker: R/run-workers.R calls those named worker_*(). A worker keeps
# its shards in `the$shards`, under the ID of their session. Rows that arrive in pieces before their
# shard is opened collect in `the$pieces`.

# Returns the `value` of `code`, or a `problem` with the kind and message of its error. Interrupts
# are caught too, since the worker's own loop would drop the task without an answer. The message
# about a GPU that failed is returned as `fallback`, since nobody reads a worker's console.
value_or_problem <- function(code) {
  problem <- function(kind, message) list(problem = list(kind = kind, message = message))
  fallback <- NULL
  keep <- function(message) {
    fallback <<- trimws(conditionMessage(message))
    invokeRestart("muffleMessage")
  }
  answer <- tryCatch(list(value = withCallingHandlers(code, cudakmeans_message_fallback = keep)),
    error = function(error) {
      kind <- grep("^cudakmeans_error_", class(error), value = TRUE)
      problem(c(sub("cudakmeans_error_", "", kind), "worker")[1L], conditionMessage(error))
    },
    interrupt = function(condition) problem("worker", "The task was interrupted.")
  )
  c(answer, list(fallback = fallback))
}

execute_task <- function(shard, task) {
  reply <- .Call(C_shard_execute, shard$handle, task$request, task$centres)
  if (failed(reply)) abort_failure(reply) else reply
}

# Returns `run()` once the shard is built. If its GPU fails, the shard is built again on another or
# on the CPU, by repeating the tasks in its journal.
with_shard <- function(shard, run) {
  with_fallback(shard$resources, function(resources) {
    if (is.null(shard$handle) || resources$gpu != shard$resources$gpu) {
      drop_handle(shard)
      shard$resources <- resources
      shard$handle <- .Call(C_shard_new, shard$input, resources)
      lapply(shard$journal, execute_task, shard = shard)
    }
    run()
  })
}

shard_resources <- function(resource_args, source) {
  resource_args$rows <- resource_args$rows * rows_in_use(source) / resource_args$all_rows
  choices <- resource_args[!names(resource_args) %in% c("all_rows", "streams")]
  resources <- do.call(choose_resources, c(choices, list(source = source, most_gpus = 1)))
  resources <- admit_job(resources)
  resources$streams <- isTRUE(resource_args$streams)
  # A lack of memory is first left to exchange(), which has all shards stream their rows.
  if (can_fall_back(resources) && !resources$streams) {
    resources$fallback$helps <- function(error) !inherits(error, "cudakmeans_error_memory")
  }
  resources
}

# Keeps a piece of the next shard's rows: see send_ahead().
worker_store <- function(session_id, parts) {
  value_or_problem({
    the$pieces[[session_id]] <- c(the$pieces[[session_id]], parts)
    TRUE
  })
}

# Opens shard `number`, and repeats the tasks in `journal` to bring it up to task `serial`.
worker_open_shard <- function(session_id, serial, number, input, resource_args, journal) {
  value_or_problem({
    input$source$parts <- c(the$pieces[[session_id]], input$source$parts)
    the$pieces[[session_id]] <- NULL
    shard <- list2env(list(input = input, journal = journal, serial = serial))
    shard$resources <- shard_resources(resource_args, input$source)
    drop_shard(session_id, number)
    the$shards[[session_id]] <- c(the$shards[[session_id]], stats::setNames(list(shard), number))
    with_shard(shard, function() TRUE)
  })
}

# Runs task `serial` on this worker's shards, and returns their replies, named by shard number. A
# shard runs it only if its last task was the one before. So a repeated call does nothing, and a
# shard that has missed a task stays silent until it is rebuilt. A reply has the attribute `on_gpu`.
worker_execute <- function(session_id, serial, work) {
  value_or_problem({
    due <- Filter(function(shard) shard$serial == serial - 1, the$shards[[session_id]])
    Map(due, as.integer(names(due)), f = function(shard, number) {
      shard$serial <- serial
      task <- shard_task(work, number)
      reply <- with_shard(shard, function() execute_task(shard, task))
      shard$journal <- if (can_fall_back(shard$resources)) append_to_journal(shard$journal, task)
      attr(reply, "on_gpu") <- shard$resources$gpu > 0L
      reply
    })
  })
}

worker_drop <- function(session_id) {
  value_or_problem({
    lapply(names(the$shards[[session_id]]), drop_shard, session_id = session_id)
    the$shards[[session_id]] <- the$pieces[[session_id]] <- NULL
  })
}

drop_shard <- function(session_id, number) {
  shard <- the$shards[[session_id]][[as.character(number)]]
  if (!is.null(shard)) {
    drop_handle(shard)
    the$shards[[session_id]][[as.character(number)]] <- NULL
  }
}

drop_handle <- function(shard) {
  if (!is.null(shard$handle)) {
    .Call(C_shard_drop, shard$handle)
  }
}
