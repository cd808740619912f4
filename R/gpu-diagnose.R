# Says what was built, what was found, and what to do when no GPU is usable. The wording depends
# only on the result of discover_gpus(), so tests can make up any machine.

#' Find out why a GPU is or is not used
#'
#' Prints which GPUs this build of the package was compiled for, and which driver and GPUs it finds
#' on this machine. If no GPU is usable, it says why and what to do. Include its output in a bug
#' report.
#'
#' @return Invisibly, a list:
#'   * `available`: as [gpu_available()].
#'   * `problem`: why no GPU is usable and what to do, or `NULL`.
#'   * `devices`: as [gpu_devices()].
#'   * `report`: the lines that were printed.
#' @examples
#' gpu_diagnose()
#' @export
gpu_diagnose <- function() {
  discovery <- discover_gpus()
  problem <- gpu_problem(discovery)
  report <- c(
    paste("cudakmeans", getNamespaceVersion("cudakmeans"), "on R", getRversion()),
    host_line(.Call(C_host_info, check_threads(NULL))),
    discovery_lines(discovery)
  )
  writeLines(report)
  invisible(list(
    available = is.null(problem), problem = problem, devices = device_table(discovery),
    report = report
  ))
}

host_line <- function(host) {
  paste0(
    "CPU:    up to ", counted(host$threads, "thread"), if (!host$openmp) " (built without OpenMP)",
    ", kernel ", host$kernel
  )
}

discovery_lines <- function(discovery) {
  devices <- device_table(discovery)
  problem <- gpu_problem(discovery)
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
      devices$memory / 2^30, ifelse(devices$usable, "", " (no code in this build)")
    ),
    "",
    if (is.null(problem)) {
      paste0("GPU ", first_usable_gpu(discovery), " is ready.")
    } else {
      strwrap(paste(problem, "The CPU back end gives the same results."), width = 80L)
    }
  )
}

# Text that says why a GPU is not usable and what to do. NULL if all of `gpus` are usable or, where
# none is named, if any GPU is.
gpu_problem <- function(discovery, gpus = integer()) {
  switch(discovery$state,
    ready = missing_code(discovery, gpus),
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

missing_code <- function(discovery, gpus) {
  if (length(gpus) == 0L) {
    gpus <- max(first_usable_gpu(discovery), 1L)
  }
  gpu <- gpus[!device_field(discovery, "has_code", NA)[gpus]][1L]
  if (is.na(gpu)) {
    return(NULL)
  }
  device <- discovery$devices[[gpu]]
  capability <- 10L * device$major + device$minor
  paste0(
    "GPU ", gpu, " (", device$name, ") is an sm_", capability, " GPU, but this build holds code ",
    "for ", discovery$architectures, ". ",
    if (capability < 75L) {
      "cudakmeans needs sm_75 (Turing) or later: use a newer GPU."
    } else {
      paste0("Reinstall the package with `configure.args=\"--with-cuda-arch=", capability, "\"`.")
    }
  )
}

cuda_version <- function(code) {
  paste0(code %/% 1000L, ".", code %% 1000L %/% 10L)
}
