# Makes each allocation, copy, launch or poll of a call fail in turn, and checks the outcome.

# Each plan has the kinds of event that fail, whether all later ones fail too, and the kinds of
# error that may result. A call may recover from a failed allocation, but from no other fault.
fault_plans <- list(
  "one block of the host's" = list(events = "host", lasting = FALSE, kinds = "memory"),
  "one block of the back end's" = list(events = "alloc", lasting = FALSE, kinds = "memory"),
  "all further memory" = list(events = c("host", "alloc"), lasting = TRUE, kinds = "memory"),
  "a copy" = list(events = "copy", lasting = FALSE, kinds = "copy"),
  "a launch" = list(events = "launch", lasting = FALSE, kinds = "runtime"),
  "all further work" = list(
    events = c("copy", "launch"), lasting = TRUE, kinds = c("copy", "runtime")
  ),
  "a poll" = list(events = "poll", lasting = FALSE)
)

# Windows does not turn the signal into an interrupt, and a newer R that was started with it
# ignored, as a background job is, goes on ignoring it.
heeds_sigint <- function() {
  .Platform$OS.type == "unix" && tryCatch(
    {
      tools::pskill(Sys.getpid(), tools::SIGINT)
      Sys.sleep(0.01)
      FALSE
    },
    interrupt = function(condition) TRUE
  )
}

skip_without_sigint <- function() {
  testthat::skip_if_not(heeds_sigint(), "This process ignores SIGINT")
}

usable_plans <- function() {
  fault_plans[heeds_sigint() | names(fault_plans) != "a poll"]
}

# The numbers of up to `most` of a call's events, chosen at random. The environment variable
# CUDAKMEANS_FAULT_POINTS raises that limit, and with Inf every event is tried.
fault_points <- function(plan, call, most) {
  total <- with_failpoint(plan$events, 0L, 0L, call())$seen
  most <- max(most, as.double(Sys.getenv("CUDAKMEANS_FAULT_POINTS", "0")))
  sort(withr::with_seed(total, sample.int(total, min(total, most))))
}

fail_at <- function(plan, n, call) {
  with_failpoint(plan$events, n, if (plan$lasting) .Machine$integer.max else n, call())
}

# What is wrong with the outcome of failing the nth event, or NULL. With threads the number of polls
# varies, so the nth event may never have come.
misjudged <- function(outcome, plan, n, expected) {
  value <- outcome$value
  if (inherits(value, "condition")) {
    classes <- if ("poll" %in% plan$events) "interrupt" else paste0("cudakmeans_error_", plan$kinds)
    if (!inherits(value, classes)) paste(class(value)[1], conditionMessage(value))
  } else if (!identical(value, expected)) {
    "the result differs"
  } else if (outcome$seen >= n && !identical(plan$kinds, "memory")) {
    "the failure went unnoticed"
  }
}

# Expects each call to survive up to `most` faults of every plan: with the right error or the right
# result, without a leak, and with the next call right. `held()` measures the memory in use.
expect_survival <- function(calls, most, held = live_blocks) {
  for (name in names(calls)) {
    call <- calls[[name]]
    expected <- call()
    before <- held()
    complaints <- character()
    conditions <- 0
    for (title in names(usable_plans())) {
      plan <- fault_plans[[title]]
      for (n in fault_points(plan, call, most)) {
        outcome <- fail_at(plan, n, call)
        raised <- inherits(outcome$value, "condition")
        conditions <- conditions + raised
        found <- c(
          misjudged(outcome, plan, n, expected),
          if (!identical(held(), before)) "memory leaked",
          if (raised && !identical(call(), expected)) "the next result differs"
        )
        complaints <- c(complaints, sprintf("%s, from %s, number %d: %s", name, title, n, found))
      }
    }
    testthat::expect_identical(utils::head(complaints), character())
    testthat::expect_gt(conditions, 0)
  }
}

# Turns off the package's garbage collections. Each failed allocation would start a full one, which
# takes a hundred times longer than a call.
local_no_collections <- function(env = parent.frame()) {
  gc()
  collect <- collect_garbage
  utils::assignInNamespace("collect_garbage", function(full) NULL, "cudakmeans")
  withr::defer(utils::assignInNamespace("collect_garbage", collect, "cudakmeans"), envir = env)
}

# Blocks on the host besides those of arrays, which last until R collects them.
scratch_blocks <- function() {
  live_blocks()[["host"]] - gpu_memory(0)$allocations
}
