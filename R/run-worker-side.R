# What runs on a worker. Its shards lie in `the$shards`, by the name of their crew. The rows of the
# next one gather in `the$pieces`.

# Left to the worker's own loop, an interrupt would end the task with no answer.
answering <- function(code) {
  problem <- function(kind, message) list(problem = list(kind = kind, message = message))
  tryCatch(list(value = code),
    error = function(error) {
      kind <- grep("^cudakmeans_error_", class(error), value = TRUE)
      problem(c(sub("cudakmeans_error_", "", kind), "worker")[1L], conditionMessage(error))
    },
    interrupt = function(condition) problem("worker", "The task was interrupted.")
  )
}

serve_shard <- function(shard, request, centres) {
  reply <- .Call(C_shard_serve, shard$handle, request, centres)
  if (failed(reply)) abort_failure(reply) else reply
}

worker_store <- function(crew, parts) {
  answering({
    the$pieces[[crew]] <- c(the$pieces[[crew]], parts)
    TRUE
  })
}

# Takes over a shard and brings it up to date. Returns the GPU that it is on, or 0.
worker_adopt <- function(crew, serial, number, input, wishes, journal) {
  answering({
    input$source$parts <- c(the$pieces[[crew]], input$source$parts)
    the$pieces[[crew]] <- NULL
    wishes$rows <- wishes$rows * rows_in_use(input$source) / wishes$all_rows
    choices <- wishes[!names(wishes) %in% c("all_rows", "streams")]
    engine <- do.call(choose_engine, c(choices, list(source = input$source)))
    engine$streams <- isTRUE(wishes$streams)
    shard <- list2env(list(handle = .Call(C_shard_new, input, engine), serial = serial))
    drop_shard(crew, number)
    the$shards[[crew]] <- c(the$shards[[crew]], stats::setNames(list(shard), number))
    for (work in journal) {
      serve_shard(shard, work[[1L]], work[[2L]])
    }
    engine$gpu
  })
}

# The replies of this worker's shards, by number. Each does a task once, and none after missing one.
worker_serve <- function(crew, serial, work) {
  answering({
    due <- Filter(function(shard) shard$serial == serial - 1, the$shards[[crew]])
    Map(due, as.integer(names(due)), f = function(shard, number) {
      shard$serial <- serial
      serve_shard(shard, work$requests[[number]], work$centres)
    })
  })
}

worker_drop <- function(crew) {
  answering({
    lapply(names(the$shards[[crew]]), drop_shard, crew = crew)
    the$shards[[crew]] <- the$pieces[[crew]] <- NULL
  })
}

drop_shard <- function(crew, number) {
  shard <- the$shards[[crew]][[as.character(number)]]
  if (!is.null(shard)) {
    .Call(C_shard_drop, shard$handle)
    the$shards[[crew]][[as.character(number)]] <- NULL
  }
}
