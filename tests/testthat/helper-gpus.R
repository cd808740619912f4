# Made-up GPUs, with which any machine can test how one is chosen and what happens when it fails.

# An H100, apart from the fields in `...`.
fake_device <- function(...) {
  utils::modifyList(val = list(...), list(
    name = "NVIDIA H100", major = 9L, minor = 0L, multiprocessors = 132L, memory = 2^34,
    shared_memory = 232448, shared_memory_per_multiprocessor = 233472, registers = 65536L,
    warp_size = 32L, clock_rate = 1.98e9, memory_clock_rate = 2.619e9, memory_bus_width = 5120L,
    double_slowdown = 2L, compute_mode = "default", ecc = TRUE, watchdog = FALSE, has_code = TRUE
  ))
}

fake_discovery <- function(state, ..., driver = 13000L, detail = "") {
  list(
    state = state, runtime = 13000L, driver = driver, architectures = "sm_90", detail = detail,
    devices = list(...)
  )
}

# Replaces a function of the package until the calling test ends.
local_replacement <- function(name, value, env = parent.frame()) {
  assign("fit_settings", NULL, cudakmeans:::the)
  original <- utils::getFromNamespace(name, "cudakmeans")
  utils::assignInNamespace(name, value, "cudakmeans")
  withr::defer(utils::assignInNamespace(name, original, "cudakmeans"), envir = env)
}

# Has the package see the devices in `...`, with `spare` bytes each, in a process that has not yet
# reported a failure. The CPU back end does their jobs. Their self-test finds the error `rounding`.
local_gpus <- function(..., spare = 2^33, rounding = 2^-21, env = parent.frame()) {
  discovery <- fake_discovery("ready", ...)
  spare <- rep_len(spare, ...length())
  local_replacement("discover_gpus", function() discovery, env)
  local_replacement("spare_bytes", function(gpu) spare[gpu], env)
  self_test <- list(error = rounding, allowance = 2^-18, passed = rounding <= 2^-18)
  local_replacement("gpu_self_test", function(gpu) self_test, env)
  withr::local_options(list(cudakmeans.simulate_gpus = TRUE), .local_envir = env)
  forget_fallback()
  withr::defer(forget_fallback(), envir = env)
}

# Makes GPUs 30 and 31 seem usable. The machine lacks them, so they fail when they are started.
local_absent_gpus <- function(env = parent.frame()) {
  devices <- lapply(1:31, function(gpu) fake_device(has_code = gpu >= 30))
  do.call(local_gpus, c(devices, env = env))
}

forget_fallback <- function() {
  gpu_select(NULL)
  assign("fallback_reported_by", NULL, cudakmeans:::the)
}

# Has "auto" choose a GPU however small the job is.
local_worthwhile_gpus <- function(env = parent.frame()) {
  local_replacement("gpu_is_worthwhile", function(...) TRUE, env)
}

# The `value` of `code`, and what it `said` about GPUs that failed.
with_reports <- function(code) {
  said <- character()
  value <- withCallingHandlers(code, cudakmeans_message_fallback = function(message) {
    said <<- c(said, conditionMessage(message))
    invokeRestart("muffleMessage")
  })
  list(value = value, said = said)
}
