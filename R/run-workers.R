# Runs a job's tasks on a cluster of the parallel package, and rebuilds the shards of dead workers.
#
# A mirai cluster hands a call to any of its processes. So every call carries the requests of all
# shards, and a worker answers for those that it holds.

check_workers <- function(workers) {
  if (!inherits(workers, "cluster") || length(workers) == 0L) {
    abort_value("workers", "NULL or a cluster, such as `parallel::makeCluster()` makes", workers)
  }
  workers
}

# `wishes` has the arguments of choose_engine(), which each worker applies to its own machine.
open_crew <- function(workers, input, wishes) {
  the$crews <- sum(the$crews, 1)
  list2env(list(
    nodes = lapply(seq_along(workers), function(i) workers[[i]]),
    cluster = workers,
    alive = rep(TRUE, length(workers)),
    awaited = logical(length(workers)),
    name = paste(Sys.getpid(), the$crews, as.double(Sys.time())),
    input = input,
    wishes = wishes,
    holders = integer(),
    journal = list(),
    serial = 0,
    calls = 0,
    on_gpu = FALSE
  ))
}

# Leaves nothing on its way, so that the user's next call gets its own answer. A worker that was
# interrupted along with this process may never answer its task, but it does answer the next call.
close_crew <- function(crew) {
  if (is_pooled(crew) || crew$serial == 0) {
    lapply(which(crew$awaited), receive, crew = crew)
  }
  if (crew$serial > 0) {
    call_nodes(crew, which(crew$alive), worker_drop, function(node) list(crew$name))
  }
  if (!is_pooled(crew) && any(crew$alive) && !all(crew$alive)) {
    warning(warningCondition(
      paste0(
        "The cluster has lost worker ", listed(which(!crew$alive)), ". ",
        "Make a new cluster before you use it for anything else."
      ),
      class = c("cudakmeans_warning_worker", "cudakmeans_warning")
    ))
  }
}

# What the native code calls: returns each shard's reply to `work`.
exchange <- function(crew, work) {
  if (crew$serial == 0) {
    check_nodes(crew)
  }
  crew$serial <- crew$serial + 1
  tryCatch(gather(crew, work, crew$serial == 1), cudakmeans_error_memory = function(error) {
    if (isTRUE(crew$wishes$streams)) {
      stop(error)
    }
    # Workers that share a machine or a GPU have each counted on the same free memory.
    crew$wishes$streams <- TRUE
    ask_nodes(crew, which(crew$alive), worker_drop, function(node) list(crew$name))
    gather(crew, work, TRUE)
  })
}

gather <- function(crew, work, afresh) {
  replies <- vector("list", length(work$requests))
  if (afresh) {
    crew$holders <- integer()
    place_shards(crew, seq_along(replies), work$starts)
  }
  tries <- if (is_pooled(crew)) 2L else 1L
  for (attempt in seq_len(tries * (2L * length(crew$nodes) + 2L))) {
    args <- list(crew$name, crew$serial, work[c("requests", "centres")])
    for (answer in ask_nodes(crew, which(crew$alive), worker_serve, function(node) args)) {
      replies[as.integer(names(answer))] <- answer
    }
    lost <- which(vapply(replies, is.null, NA))
    if (length(lost) == 0L) {
      crew$journal <- note_work(crew$journal, work)
      return(replies)
    }
    if (attempt %% tries == 0L) {
      place_shards(crew, lost, work$starts)
    }
  }
  abort("worker", "The workers keep losing their rows. Make a new cluster.")
}

# The tasks that a lost shard must repeat: see ck_effect_of().
note_work <- function(journal, work) {
  if (work$topic == 0L) {
    return(journal)
  }
  distances <- 2L
  outdated <- c(if (work$replaces) work$topic, if (work$topic > distances) distances)
  c(Filter(function(earlier) !earlier$topic %in% outdated, journal), list(work))
}

# Each goes to the worker that has the fewest.
place_shards <- function(crew, shards, starts) {
  while (length(shards) > 0L) {
    nodes <- which(crew$alive)
    nodes <- nodes[order(tabulate(crew$holders, length(crew$nodes))[nodes])]
    nodes <- nodes[seq_len(min(length(nodes), length(shards)))]
    now <- shards[seq_along(nodes)]
    crew$holders[now] <- nodes
    sent <- send_ahead(crew, nodes, starts[now], diff(starts)[now])
    gpus <- ask_nodes(crew, nodes[crew$alive[nodes]], worker_adopt, function(node) {
      shard <- now[match(node, nodes)]
      input <- slice_input(crew$input, starts[shard], diff(starts)[shard], sent)
      journal <- lapply(crew$journal, function(work) list(work$requests[[shard]], work$centres))
      list(crew$name, crew$serial - 1, shard, input, crew$wishes, journal)
    })
    crew$on_gpu <- crew$on_gpu || any(unlist(gpus) > 0L)
    shards <- setdiff(shards, now)
  }
}

# A worker reads more slowly than this process writes. So rows in memory go out in pieces, by turns,
# and all workers read at once. Returns how many rows each has had.
send_ahead <- function(crew, nodes, firsts, rows) {
  source <- crew$input$source
  elsewhere <- vapply(source$parts, function(part) is.null(part$blocks), NA)
  if (is_pooled(crew) || length(nodes) == 1L || any(elsewhere)) {
    return(0)
  }
  piece <- ceiling(max(2^18 / source$columns, min(rows) / 128))
  pieces <- (min(rows) - 1) %/% piece
  for (turn in seq_len(pieces)) {
    # Reusing the memory of earlier pieces costs less than touching more.
    if (turn %% 4L == 0L) {
      collect_garbage(FALSE)
    }
    done <- (turn - 1) * piece
    ask_nodes(crew, nodes[crew$alive[nodes]], worker_store, function(node) {
      list(crew$name, slice_source(source, firsts[match(node, nodes)] + done, piece)$parts)
    })
  }
  pieces * piece
}

# The worker has the first `sent` of the rows already.
slice_input <- function(input, first, rows, sent = 0) {
  input$source <- slice_source(input$source, first + sent, rows - sent)
  input$source$rows <- input$source$rows + sent
  input$weights <- input$weights[first + seq_len(rows)]
  input$print_passes <- FALSE
  input
}

# Tasks travel as bytes, so all must run the same version on the same kind of processor.
check_nodes <- function(crew) {
  build <- function() {
    if (requireNamespace("cudakmeans", quietly = TRUE)) {
      list(value = paste0(getNamespaceVersion("cudakmeans"), " (", .Platform$endian, "-endian)"))
    } else {
      list(value = "none")
    }
  }
  environment(build) <- baseenv()
  found <- unlist(ask_nodes(crew, which(crew$alive), build, function(node) list()))
  other <- setdiff(found, build()$value)
  if (length(other) > 0L) {
    abort(
      "worker", "Each worker needs cudakmeans ", build()$value, ", but one has ", other[1L],
      ". Install this version where the workers find it: see `.libPaths()` there."
    )
  }
  # With one byte order, rows need not be sent in R's portable form, which is several times slower.
  crew$nodes <- lapply(crew$nodes, function(node) {
    if (identical(class(node), "SOCKnode")) structure(node, class = "SOCK0node") else node
  })
}

# The values that the living workers returned. A worker's own error ends the job.
ask_nodes <- function(crew, nodes, fun, args_for) {
  answers <- call_nodes(crew, nodes, fun, args_for)
  if (!any(crew$alive)) {
    abort("worker", "No worker is left: all have died, or the cluster was stopped.")
  }
  for (i in which(lengths(answers) > 0L)) {
    problem <- answers[[i]]$problem
    if (!is.null(problem)) {
      abort(problem$kind, "On worker ", nodes[i], ": ", problem$message)
    }
  }
  lapply(Filter(Negate(is.null), answers), `[[`, "value")
}

# clusterApply() would stop at a dead worker and leave the others' answers unread. These are the two
# halves of it, which every kind of cluster implements.
from_parallel <- function(name) {
  get(name, envir = environment(parallel::clusterCall))
}

call_nodes <- function(crew, nodes, fun, args_for) {
  crew$calls <- crew$calls + 1
  for (node in nodes) {
    args <- args_for(node)
    suspendInterrupts({
      write_off(crew, node)
      crew$alive[node] <- crew$awaited[node] <- has_processes(crew) && succeeds(
        from_parallel("sendCall")(crew$nodes[[node]], fun, args, tag = call_tag(crew))
      )
    })
  }
  lapply(nodes, function(node) if (crew$awaited[node]) receive(crew, node))
}

# Tells the answer to the latest call from those that an interrupted call, ours or the user's, left
# unread. A mirai cluster keeps only the latest.
call_tag <- function(crew) {
  if (!is_pooled(crew)) paste(crew$name, crew$calls)
}

# R's sockets heed an interrupt even while interrupts are suspended, and half a message spoils a
# connection. So a worker counts as lost until its message is whole.
write_off <- function(crew, node) {
  crew$alive[node] <- crew$awaited[node] <- FALSE
}

receive <- function(crew, node) {
  while (crew$awaited[node]) {
    arrived <- await_node(crew, crew$nodes[[node]])
    suspendInterrupts({
      write_off(crew, node)
      post <- NULL
      read <- arrived && succeeds(post <- from_parallel("recvData")(crew$nodes[[node]]))
      crew$awaited[node] <- read && !is_pooled(crew) && !identical(post$tag, call_tag(crew))
      crew$alive[node] <- read
    })
  }
  answer <- post$value
  if (inherits(answer, "snow-try-error")) {
    answer <- list(problem = list(kind = "worker", message = as.vector(answer)))
  }
  crew$alive[node] <- is.list(answer)
  if (is.list(answer)) answer
}

await_node <- function(crew, node) {
  pause <- 1e-4
  while (is_pooled(crew) && mirai::unresolved(node[["mirai"]])) {
    if (!has_processes(crew)) {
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

is_pooled <- function(crew) {
  inherits(crew$cluster, "miraiCluster")
}

# A call to a mirai cluster without processes would wait for ever.
has_processes <- function(crew) {
  !is_pooled(crew) || mirai::status(crew$cluster)$connections > 0L
}

# The end of a limit from setTimeLimit() says nothing about a worker, and has no class of its own.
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
