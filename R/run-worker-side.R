# The functions that run on a worker: R/run-workers.R calls those named worker_*(). A worker keeps
# its shards in `the$shards`, under the ID of their session. Rows that arrive in pieces before their
# shard is opened collect in `the$pieces`.

# Returns the `value` of `code`, or a `problem` with the kind and message of its error. Interrupts
# are caught too, since the worker's own loop would drop the task without an answer.
value_or_problem <- function(code) {
  problem <- function(kind, message) list(problem = list(kind = kind, message = message))
  tryCatch(list(value = code),
    error = function(error) {
      kind <- grep("^cudakmeans_error_", class(error), value = TRUE)
      problem(c(sub("cudakmeans_error_", "", kind), "worker")[1L], conditionMessage(error))
    },
    interrupt = function(condition) problem("worker", "The task was interrupted.")
  )
}

execute_task <- function(shard, request, centres) {
  reply <- .Call(C_shard_execute, shard$handle, request, centres)
  if (failed(reply)) abort_failure(reply) else reply
}

# Keeps a piece of the next shard's rows: see send_ahead().
worker_store <- function(session_id, parts) {
  value_or_problem({
    the$pieces[[session_id]] <- c(the$pieces[[session_id]], parts)
    TRUE
  })
}

# Opens shard `number`, and repeats the tasks in `journal` to bring it up to task `serial`. Returns
# the GPU that it is on, or 0.
worker_open_shard <- function(session_id, serial, number, input, resource_args, journal) {
  value_or_problem({
    input$source$parts <- c(the$pieces[[session_id]], input$source$parts)
    the$pieces[[session_id]] <- NULL
    resource_args$rows <- resource_args$rows * rows_in_use(input$source) / resource_args$all_rows
    choices <- resource_args[!names(resource_args) %in% c("all_rows", "streams")]
    resources <- do.call(choose_resources, c(choices, list(source = input$source)))
    resources$streams <- isTRUE(resource_args$streams)
    shard <- list2env(list(handle = .Call(C_shard_new, input, resources), serial = serial))
    drop_shard(session_id, number)
    the$shards[[session_id]] <- c(the$shards[[session_id]], stats::setNames(list(shard), number))
    for (work in journal) {
      execute_task(shard, work[[1L]], work[[2L]])
    }
    resources$gpu
  })
}

# Runs task `serial` on this worker's shards, and returns their replies, named by shard number. A
# shard runs it only if its last task was the one before. So a repeated call does nothing, and a
# shard that has missed a task stays silent until it is rebuilt.
worker_execute <- function(session_id, serial, work) {
  value_or_problem({
    due <- Filter(function(shard) shard$serial == serial - 1, the$shards[[session_id]])
    Map(due, as.integer(names(due)), f = function(shard, number) {
      shard$serial <- serial
      execute_task(shard, work$requests[[number]], work$centres)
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
    .Call(C_shard_drop, shard$handle)
    the$shards[[session_id]][[as.character(number)]] <- NULL
  }
}
