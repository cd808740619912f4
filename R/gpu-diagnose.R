# Says what was built, what was found, and what to do when no GPU is usable. The wording depends
# only on the results of discover_gpus() and try_gpus(), so tests can make up any machine.

#' Find out why a GPU is or is not used
#'
#' Prints which GPUs this build of the package was compiled for, and which driver and GPUs it finds
#' on this machine. It then runs a kernel on each usable GPU in turn, until one works and has memory
#' to spare. If none does, it says why and what to do. Include its output in a bug report.
#'
#' For the GPU that is ready, it also prints the outcome of a self-test of how the tensor cores
#' round. A GPU that fails it gives the same results, but more slowly, since it then computes every
#' distance in double precision. `backend = "auto"` then uses the CPU where that should be faster.
#'
#' @return Invisibly, a list:
#'   * `available`: as [gpu_available()].
#'   * `problem`: why no GPU is ready and what to do, or `NULL`. A GPU that is full or busy is
#'     available, but not ready.
#'   * `devices`: as [gpu_devices()].
#'   * `report`: the lines that were printed.
#' @examples
#' gpu_diagnose()
#' @export
gpu_diagnose <- function() {
  trial <- try_gpus(usable_gpus(discover_gpus()))
  discovery <- discover_gpus() # the trial may have found a GPU to be unusable
  report <- c(
    paste("cudakmeans", getNamespaceVersion("cudakmeans"), "on R", getRversion()),
    host_line(.Call(C_host_info, check_threads(NULL))),
    discovery_lines(discovery, trial)
  )
  writeLines(report)
  invisible(list(
    available = first_usable_gpu(discovery) > 0L, problem = trial_problem(discovery, trial),
    devices = device_table(discovery), report = report
  ))
}

# Tries `gpus` in turn, and stops at the first that works, since starting a GPU takes some of its
# memory. Returns that one as `ready`, or 0, with its self-test as `rounding`, and the `errors` of
# those before it.
try_gpus <- function(gpus) {
  errors <- character()
  for (gpu in gpus) {
    outcome <- tryCatch(try_gpu(gpu), cudakmeans_error = conditionMessage)
    if (is.list(outcome)) {
      return(list(ready = gpu, rounding = outcome, errors = errors))
    }
    errors <- c(errors, paste0("GPU ", gpu, " is not ready. ", outcome))
  }
  list(ready = 0L, errors = errors)
}

try_gpu <- function(gpu) {
  require_spare_gpu(gpu)
  if (!identical(multiply_on_gpu(gpu, c(1, 2, 3), 2.5), c(2.5, 5, 7.5))) {
    abort("runtime", "A test kernel gave a wrong result. Check the GPU and its driver.")
  }
  gpu_self_test(gpu)
}

# Why no GPU is ready, or NULL if one is.
trial_problem <- function(discovery, trial) {
  if (trial$ready == 0L) {
    c(gpu_problem(discovery), paste(trial$errors, collapse = " "))[1L]
  }
}

# The largest rounding `error` of a GPU's tensor cores in the self-test, the error bound's
# `allowance` for it, and whether the GPU has `passed`.
gpu_self_test <- function(gpu) {
  .Call(C_gpu_self_test, gpu, test_settings())
}

self_test_lines <- function(gpu, rounding) {
  c(
    sprintf(
      "Check:  GPU %d %s the self-test of rounding (error %.2g, allowed %.2g)",
      gpu, if (rounding$passed) "passed" else "failed", rounding$error, rounding$allowance
    ),
    if (!rounding$passed) "        Results stay exact, but all distances take double precision."
  )
}

host_line <- function(host) {
  paste0(
    "CPU:    up to ", counted(host$threads, "thread"), if (!host$openmp) " (built without OpenMP)",
    ", kernel ", host$kernel
  )
}

discovery_lines <- function(discovery, trial) {
  devices <- device_table(discovery)
  problem <- trial_problem(discovery, trial)
  has_code <- device_field(discovery, "has_code", NA)
  c(
    if (discovery$state == "not_built") {
      "Build:  without CUDA"
    } else {
      paste0("Build:  CUDA ", cuda_version(discovery$runtime), ", for ", discovery$architectures)
    },
    if (discovery$driver > 0L) paste("Driver: runs CUDA up to", cuda_version(discovery$driver)),
    sprintf(
      "GPU %d:  %s, compute capability %s, %.1f GiB%s",
      devices$index, devices$name, devices$capability,
      devices$memory / 2^30, ifelse(has_code, "", " (no code in this build)")
    ),
    if (!is.null(trial$rounding)) self_test_lines(trial$ready, trial$rounding),
    "",
    if (is.null(problem)) {
      c(strwrap(trial$errors, width = 80L), paste0("GPU ", trial$ready, " is ready."))
    } else {
      strwrap(paste(problem, "The CPU back end gives the same results."), width = 80L)
    }
  )
}

# Text that says why a GPU is not usable and what to do. NULL if all of `gpus` are usable or, where
# none is named, if any GPU is.
gpu_problem <- function(discovery, gpus = integer()) {
  switch(discovery$state,
    ready = device_problem(discovery, gpus),
    not_built = paste(
      "This build of cudakmeans has no CUDA. Install the CUDA toolkit (12 or later) and reinstall",
      "the package; if nvcc is not on the PATH, pass",
      "`configure.args=\"--with-cuda=/path/to/cuda\"`."
    ),
    no_driver = paste0(
      "No NVIDIA driver is loaded. Install one that runs CUDA ", cuda_version(discovery$runtime),
      " and check it with `nvidia-smi`; start a container with `--gpus all`."
    ),
    old_driver = paste0(
      "The NVIDIA driver runs CUDA up to ", cuda_version(discovery$driver), ", but this build ",
      "needs CUDA ", cuda_version(discovery$runtime), ". Update the driver, or reinstall the ",
      "package with an older toolkit: `configure.args=\"--with-cuda=/path/to/cuda\"`."
    ),
    none_found = paste(
      "The NVIDIA driver shows no GPU. Check `nvidia-smi`, and that CUDA_VISIBLE_DEVICES does not",
      "hide the GPU."
    ),
    forked = paste(
      "This process was forked after its parent had started CUDA, which does not survive a fork.",
      "Use `backend = \"cpu\"` here, or start workers with `parallel::makeCluster()`."
    ),
    lost = paste0(
      "The GPU is lost to this process, with its arrays: ", discovery$detail, ". Restart R to use ",
      "it again."
    ),
    failed = paste0(
      "CUDA did not start: ", discovery$detail, ". Check `nvidia-smi`, and restart R."
    )
  )
}

device_problem <- function(discovery, gpus) {
  if (length(gpus) == 0L) {
    gpus <- max(first_usable_gpu(discovery), 1L)
  }
  gpu <- setdiff(gpus, usable_gpus(discovery))[1L]
  if (is.na(gpu)) {
    return(NULL)
  }
  device <- discovery$devices[[gpu]]
  paste0("GPU ", gpu, " (", device$name, ") ", why_unusable(device, discovery$architectures))
}

why_unusable <- function(device, architectures) {
  capability <- 10L * device$major + device$minor
  option <- paste0("`configure.args=\"--with-cuda-arch=", capability, "\"`.")
  if (!device$has_code) {
    paste0(
      "is an sm_", capability, " GPU, but this build holds code for ", architectures, ". ",
      if (capability < 75L) {
        "cudakmeans needs sm_75 (Turing) or later: use a newer GPU."
      } else {
        paste("Reinstall the package with", option)
      }
    )
  } else if (!is.null(device$rejection)) {
    paste0(
      "cannot load this build's code: ", sub("[.]$", "", device$rejection), ". Update the driver, ",
      "or reinstall the package with ", option
    )
  } else {
    "is in the compute mode \"prohibited\". Ask the machine's administrator."
  }
}

cuda_version <- function(code) {
  paste0(code %/% 1000L, ".", code %% 1000L %/% 10L)
}
