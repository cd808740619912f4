# What runs on a worker. Its shards lie in `the$shards`, by the name of their crew. The rows of the
# next one gather in `the$pieces`.

# Left to the worker's own loop, an interrupt would end the task with no answer.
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

worker_store <- function(session_id, parts) {
  value_or_problem({
    the$pieces[[session_id]] <- c(the$pieces[[session_id]], parts)
    TRUE
  })
}

# Takes over a shard and brings it up to date. Returns the GPU that it is on, or 0.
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

# The replies of this worker's shards, by number. Each does a task once, and none after missing one.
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
