# Runs a job's tasks on a cluster of the parallel package, and rebuilds the shards of dead workers.
#
# A socket or fork cluster sends a call to the node that it names. A mirai cluster is "pooled": it
# sends a call to any of its processes. So every call carries the requests of all shards, and a
# worker answers for those that it holds.

check_workers <- function(workers) {
  if (!inherits(workers, "cluster") || length(workers) == 0L) {
    abort_value("workers", "NULL or a cluster, such as `parallel::makeCluster()` makes", workers)
  }
  workers
}

# The state of one job on a cluster.
#
# * `resource_args`: the arguments of choose_resources(), which each worker applies to its own
#   machine.
# * `alive`, `awaited`: for each node, whether it works, and whether an answer from it is unread.
# * `id`: the name under which the workers keep this job's shards.
# * `shard_nodes`: for each shard, the node that it was sent to.
# * `journal`: the tasks that rebuild a lost shard.
# * `serial`, `calls`: how many tasks, and how many calls of any kind, have been sent.
open_worker_session <- function(workers, input, resource_args) {
  the$worker_sessions <- sum(the$worker_sessions, 1)
  list2env(list(
    nodes = lapply(seq_along(workers), function(i) workers[[i]]),
    cluster = workers,
    alive = rep(TRUE, length(workers)),
    awaited = logical(length(workers)),
    id = paste(Sys.getpid(), the$worker_sessions, as.double(Sys.time())),
    input = input,
    resource_args = resource_args,
    shard_nodes = integer(),
    journal = list(),
    serial = 0,
    calls = 0,
    on_gpu = FALSE
  ))
}

# Frees the workers' shards and leaves no answer unread, so that the user's next call on the cluster
# gets its own answer. A worker that was interrupted along with this process may never answer its
# task, so it is not waited for. It does answer the next call.
close_worker_session <- function(session) {
  if (is_pooled(session) || session$serial == 0) {
    lapply(which(session$awaited), receive, session = session)
  }
  if (session$serial > 0) {
    call_nodes(session, which(session$alive), worker_drop, function(node) list(session$id))
  }
  if (!is_pooled(session) && any(session$alive) && !all(session$alive)) {
    warn(
      "worker",
      "The cluster has lost worker ", listed(which(!session$alive)), ". ",
      "Make a new cluster before you use it for anything else."
    )
  }
}

# Called from src/r/workers.c for each task. Returns each shard's reply to `work`. If a worker runs
# out of memory, all shards are rebuilt once with their rows streamed.
exchange <- function(session, work) {
  if (session$serial == 0) {
    check_nodes(session)
  }
  session$serial <- session$serial + 1
  is_first <- session$serial == 1
  tryCatch(collect_replies(session, work, is_first), cudakmeans_error_memory = function(error) {
    if (isTRUE(session$resource_args$streams)) {
      stop(error)
    }
    # Workers that share a machine or a GPU have each counted on the same free memory.
    session$resource_args$streams <- TRUE
    ask_nodes(session, which(session$alive), worker_drop, function(node) list(session$id))
    collect_replies(session, work, TRUE)
  })
}

# Sends `work` until every shard has replied, and rebuilds those that do not on living workers. With
# `afresh`, all shards are placed first. A pooled cluster gets two tries before a shard counts as
# lost, since a call may not have reached the process that holds it.
collect_replies <- function(session, work, afresh) {
  replies <- vector("list", length(work$requests))
  if (afresh) {
    session$shard_nodes <- integer()
    place_shards(session, seq_along(replies), work$starts)
  }
  tries <- if (is_pooled(session)) 2L else 1L
  for (attempt in seq_len(tries * (2L * length(session$nodes) + 2L))) {
    args <- list(session$id, session$serial, work[names(work) != "starts"])
    for (answer in ask_nodes(session, which(session$alive), worker_execute, function(node) args)) {
      replies[as.integer(names(answer))] <- answer
    }
    lost <- which(vapply(replies, is.null, NA))
    if (length(lost) == 0L) {
      session$journal <- append_to_journal(session$journal, work)
      session$on_gpu <- any(vapply(replies, attr, NA, "on_gpu"))
      return(replies)
    }
    if (attempt %% tries == 0L) {
      place_shards(session, lost, work$starts)
    }
  }
  abort("worker", "The workers keep losing their rows. Make a new cluster.")
}

# The journal lists the tasks that rebuild a lost shard. Each writes one part of the shard's state,
# and makes some earlier tasks unnecessary: see ck_state_part in src/core/shard/message.h. Part 0 is
# none, 2 the distances, and those above are labels.
append_to_journal <- function(journal, work) {
  if (work$state_part == 0L) {
    return(journal)
  }
  distances <- 2L
  outdated <- c(if (work$replaces) work$state_part, if (work$state_part > distances) distances)
  c(Filter(function(earlier) !earlier$state_part %in% outdated, journal), list(work))
}

# One shard's part of `work`.
shard_task <- function(work, shard) {
  c(list(request = work$requests[[shard]]), work[c("centres", "state_part", "replaces")])
}

# Opens each of `shards` on the living worker that has the fewest. `starts` has the first row of
# every shard, followed by the number of rows.
place_shards <- function(session, shards, starts) {
  while (length(shards) > 0L) {
    nodes <- which(session$alive)
    nodes <- nodes[order(tabulate(session$shard_nodes, length(session$nodes))[nodes])]
    nodes <- nodes[seq_len(min(length(nodes), length(shards)))]
    now <- shards[seq_along(nodes)]
    session$shard_nodes[now] <- nodes
    sent <- send_ahead(session, nodes, starts[now], diff(starts)[now])
    ask_nodes(session, nodes[session$alive[nodes]], worker_open_shard, function(node) {
      shard <- now[match(node, nodes)]
      input <- slice_input(session$input, starts[shard], diff(starts)[shard], sent)
      journal <- lapply(session$journal, shard_task, shard)
      list(session$id, session$serial - 1, shard, input, session$resource_args, journal)
    })
    shards <- setdiff(shards, now)
  }
}

# A worker reads more slowly than this process writes. So rows in memory are sent in pieces, to each
# worker in turn, and all workers read at once. Returns how many rows each has been sent. The rest
# go with the call that opens the shard.
send_ahead <- function(session, nodes, firsts, rows) {
  source <- session$input$source
  elsewhere <- vapply(source$parts, function(part) is.null(part$blocks), NA)
  if (is_pooled(session) || length(nodes) == 1L || any(elsewhere)) {
    return(0)
  }
  piece <- ceiling(max(2^18 / source$columns, min(rows) / 128))
  pieces <- (min(rows) - 1) %/% piece
  for (turn in seq_len(pieces)) {
    # Collecting lets R reuse the memory of earlier pieces, which is quicker than touching new
    # pages.
    if (turn %% 4L == 0L) {
      collect_garbage(FALSE)
    }
    done <- (turn - 1) * piece
    ask_nodes(session, nodes[session$alive[nodes]], worker_store, function(node) {
      list(session$id, slice_source(source, firsts[match(node, nodes)] + done, piece)$parts)
    })
  }
  pieces * piece
}

# The input for a shard of `rows` rows from `first` on. The worker already has the first `sent` of
# them.
slice_input <- function(input, first, rows, sent = 0) {
  input$source <- slice_source(input$source, first + sent, rows - sent)
  input$source$rows <- input$source$rows + sent
  input$weights <- input$weights[first + seq_len(rows)]
  input$print_passes <- FALSE
  input
}

# Tasks travel as bytes, so all must run the same version on the same kind of processor.
check_nodes <- function(session) {
  build <- function() {
    if (requireNamespace("cudakmeans", quietly = TRUE)) {
      list(value = paste0(getNamespaceVersion("cudakmeans"), " (", .Platform$endian, "-endian)"))
    } else {
      list(value = "none")
    }
  }
  environment(build) <- baseenv()
  found <- unlist(ask_nodes(session, which(session$alive), build, function(node) list()))
  other <- setdiff(found, build()$value)
  if (length(other) > 0L) {
    abort(
      "worker", "Each worker needs cudakmeans ", build()$value, ", but one has ", other[1L],
      ". Install this version where the workers find it: see `.libPaths()` there."
    )
  }
  # With one byte order, rows need not be sent in R's portable form, which is several times slower.
  session$nodes <- lapply(session$nodes, function(node) {
    if (identical(class(node), "SOCKnode")) structure(node, class = "SOCK0node") else node
  })
}

# The values that the living workers returned. A worker's own error ends the job.
ask_nodes <- function(session, nodes, fun, args_for) {
  answers <- call_nodes(session, nodes, fun, args_for)
  if (!any(session$alive)) {
    abort("worker", "No worker is left: all have died, or the cluster was stopped.")
  }
  for (i in which(lengths(answers) > 0L)) {
    if (!is.null(answers[[i]]$fallback)) {
      report_fallback(paste0("On worker ", nodes[i], ": ", answers[[i]]$fallback))
    }
    problem <- answers[[i]]$problem
    if (!is.null(problem)) {
      abort(problem$kind, "On worker ", nodes[i], ": ", problem$message)
    }
  }
  lapply(Filter(Negate(is.null), answers), `[[`, "value")
}

# Finds sendData() or recvData(), the generics that every kind of cluster implements. The parallel
# package exports them from R 4.4 on, and has them as internal functions before that. clusterApply()
# cannot be used: it would stop at a dead worker, and leave the others' answers unread.
from_parallel <- function(name) {
  if (getRversion() >= "4.4.0") {
    getExportedValue("parallel", name)
  } else {
    get(name, envir = environment(parallel::clusterCall))
  }
}

# Has a node call `fun`, without waiting for its answer. The message is that of ?parallel::sendData.
send_call <- function(node, fun, args, tag = NULL) {
  call <- list(fun = fun, args = args, return = TRUE, tag = tag)
  from_parallel("sendData")(node, list(type = "EXEC", data = call, tag = NULL))
}

call_nodes <- function(session, nodes, fun, args_for) {
  session$calls <- session$calls + 1
  for (node in nodes) {
    args <- args_for(node)
    suspendInterrupts({
      mark_lost(session, node)
      session$alive[node] <- session$awaited[node] <- has_processes(session) && succeeds(
        send_call(session$nodes[[node]], fun, args, call_tag(session))
      )
    })
  }
  lapply(nodes, function(node) if (session$awaited[node]) receive(session, node))
}

# A tag that tells the answer to the latest call from answers that an interrupted call, ours or the
# user's, left unread. A mirai cluster needs none, since it keeps only the latest answer.
call_tag <- function(session) {
  if (!is_pooled(session)) paste(session$id, session$calls)
}

# R's sockets react to an interrupt even while interrupts are suspended, and half a message ruins a
# connection. So a worker is marked as lost before each message, and as alive once it is complete.
mark_lost <- function(session, node) {
  session$alive[node] <- session$awaited[node] <- FALSE
}

receive <- function(session, node) {
  while (session$awaited[node]) {
    arrived <- await_node(session, session$nodes[[node]])
    suspendInterrupts({
      mark_lost(session, node)
      received <- NULL
      read <- arrived && succeeds(received <- from_parallel("recvData")(session$nodes[[node]]))
      is_stale <- read && !is_pooled(session) && !identical(received$tag, call_tag(session))
      session$awaited[node] <- is_stale
      session$alive[node] <- read
    })
  }
  answer <- received$value
  if (inherits(answer, "snow-try-error")) {
    answer <- list(problem = list(kind = "worker", message = as.vector(answer)))
  }
  session$alive[node] <- is.list(answer)
  if (is.list(answer)) answer
}

await_node <- function(session, node) {
  pause <- 1e-4
  while (is_pooled(session) && mirai::unresolved(node[["mirai"]])) {
    if (!has_processes(session)) {
      return(FALSE)
    }
    Sys.sleep(pause)
    pause <- min(1.5 * pause, 0.01)
  }
  while (inherits(node, c("SOCKnode", "SOCK0node")) && !socketSelect(list(node$con), timeout = 1)) {
    next
  }
  TRUE
}

is_pooled <- function(session) {
  inherits(session$cluster, "miraiCluster")
}

# A call to a mirai cluster without processes would wait for ever.
has_processes <- function(session) {
  !is_pooled(session) || mirai::status(session$cluster)$connections > 0L
}

# Whether `code` runs without an error. The error from setTimeLimit() is passed on, since it does
# not mean that a worker died. It has no class, so it is recognised by its message.
succeeds <- function(code) {
  limits <- paste("reached", c("elapsed", "CPU", "session elapsed", "session CPU"), "time limit")
  tryCatch(
    {
      code
      TRUE
    },
    error = function(error) {
      if (conditionMessage(error) %in% gettext(limits, domain = "R")) stop(error) else FALSE
    }
  )
}
