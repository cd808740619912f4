# Times a job in the release and in today's build, by turns. Load it into the environment that has
# common.R.
#
# One process cannot load two builds of a package, so each build gets a process with its own copy of
# the data, and the two work by turns while the other waits. Each pair of consecutive calls gives a
# ratio, from which a slow change in the machine's speed cancels.
#
# One process can be steadily faster than another, through where its memory and threads happen to
# lie. So the work is done in rounds, each with two new processes. That hardly affects a GPU, so
# rounds on one may share their processes, which saves starting CUDA and sending the data again.
#
# A job is a list of:
# * `call`: timed_fit() or timed_search().
# * `workload`, `backend`: arguments of `call`.
# * `x`, the data, or else the `folder` with which each process calls workload_matrix(). With
#   neither, the processes keep the data of their previous job.

now <- function() {
  proc.time()[["elapsed"]]
}

# The next three functions run in a build's process, and keep their data in its global environment.
load_job <- function(library, job) {
  loadNamespace("cudakmeans", lib.loc = library)
  if (!is.null(job$folder)) {
    job$x <- workload_matrix(job$folder, job$workload) # nolint: object_usage_linter.
  } else if (is.null(job$x)) {
    job$x <- get("job", globalenv())$x
  }
  assign("job", job, globalenv())
  job$call(job$x, job$workload, job$backend, warm_up = TRUE)
  NULL
}

time_job <- function() {
  job <- get("job", globalenv())
  assign("latest", job$call(job$x, job$workload, job$backend), globalenv())$times
}

latest_result <- function() {
  get("latest", globalenv())$result
}

start_processes <- function() {
  parallel::makeCluster(2, useXDR = FALSE, methods = FALSE)
}

# Runs at least `pairs` pairs of calls, for at least `seconds`, in new processes unless they are
# given. The release goes first in the rounds with an odd `number`. Gives each build's times with a
# row for each pair, today's `result`, and whether the release's was the `same`.
run_round <- function(job, number, pairs, seconds, processes = NULL) {
  libraries <- c(
    release = Sys.getenv("CUDAKMEANS_RELEASE_LIBRARY"), today = Sys.getenv("CUDAKMEANS_LIBRARY")
  )
  order <- if (number %% 2 == 1) 1:2 else 2:1
  builds <- names(libraries)[order]
  if (is.null(processes)) {
    processes <- start_processes()
    on.exit(parallel::stopCluster(processes))
  } else {
    processes <- processes[order]
  }
  parallel::clusterApply(processes, libraries[builds], load_job, job)
  parallel::clusterExport(processes, "time_job", environment(time_job)) # so it is sent only once

  times <- list(release = NULL, today = NULL)
  started <- now()
  while (NROW(times$today) < pairs || now() - started < seconds) {
    for (i in 1:2) {
      turn <- parallel::clusterCall(processes[i], "time_job")[[1]]
      times[[builds[i]]] <- rbind(times[[builds[i]]], turn)
    }
  }
  results <- stats::setNames(parallel::clusterCall(processes, latest_result), builds)
  c(times, list(result = results$today, same = identical(results$today, results$release)))
}

# One build's times of one kind, "pass_ms" or "call_ms", from all of a list of rounds.
round_times <- function(rounds, build, kind) {
  unlist(lapply(rounds, function(round) round[[build]][, kind]), use.names = FALSE)
}

# Today's time divided by the release's, for each pair of calls.
pair_ratios <- function(rounds, kind) {
  round_times(rounds, "today", kind) / round_times(rounds, "release", kind)
}

same_results <- function(rounds) {
  all(vapply(rounds, function(round) round$same, NA))
}
