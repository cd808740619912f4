# Makes chosen events in the native code fail, for the tests: see src/core/base/failpoint.h.

failpoint_events <- c(host = 1L, alloc = 2L, copy = 4L, launch = 8L, poll = 16L)

# Evaluates `code` while the events numbered `first` to `last` fail. A poll fails by a real SIGINT.
# Returns the `value`, which may be an error or an interrupt, and how many events were `seen`.
with_failpoint <- function(events, first, last, code) {
  clear <- function() .Call(C_failpoint_set, 0L, 0L, 0L)
  on.exit(clear())
  .Call(C_failpoint_set, sum(failpoint_events[events]), first, last)
  value <- tryCatch(code, error = identity, interrupt = identity)
  list(value = value, seen = clear())
}
