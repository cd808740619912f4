# Says what was built, what was found, and what to do when no GPU is usable. The wording is a
# function of the survey alone.

#' Find out why a GPU is or is not used
#'
#' Prints what this build of the package holds, what it finds on this machine and, if no GPU is
#' usable, the cause and the cure. Include its output in a bug report.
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
  survey <- gpu_survey()
  problem <- gpu_problem(survey)
  report <- c(
    paste("cudakmeans", getNamespaceVersion("cudakmeans"), "on R", getRversion()),
    host_line(.Call(C_host_survey, check_threads(NULL))),
    survey_lines(survey)
  )
  writeLines(report)
  invisible(list(
    available = is.null(problem), problem = problem, devices = device_table(survey), report = report
  ))
}

host_line <- function(host) {
  paste0(
    "CPU:    up to ", counted(host$threads, "thread"), if (!host$openmp) " (built without OpenMP)",
    ", kernel ", kernel_names("cpu")[1L]
  )
}

survey_lines <- function(survey) {
  cards <- device_table(survey)
  problem <- gpu_problem(survey)
  c(
    if (survey$state == "not_built") {
      "Build:  without CUDA"
    } else {
      paste0("Build:  CUDA ", cuda_version(survey$runtime), ", for ", survey$architectures)
    },
    if (survey$driver > 0L) paste("Driver: runs CUDA up to", cuda_version(survey$driver)),
    sprintf(
      "GPU %d:  %s, compute capability %s, %.1f GiB%s", cards$index, cards$name, cards$capability,
      cards$memory / 2^30, ifelse(cards$usable, "", " (no code in this build)")
    ),
    "",
    if (is.null(problem)) {
      paste0("GPU ", first_usable_gpu(survey), " is ready.")
    } else {
      strwrap(paste(problem, "The CPU back end gives the same results."), width = 80L)
    }
  )
}

# NULL if all of `gpus` are usable or, where none is named, if any is. Else the cause and the cure.
gpu_problem <- function(survey, gpus = integer()) {
  switch(survey$state,
    ready = missing_code(survey, gpus),
    not_built = paste(
      "This build of cudakmeans has no CUDA. Install the CUDA toolkit (12 or later) and reinstall",
      "the package; if nvcc is not on the PATH, pass",
      "`configure.args=\"--with-cuda=/path/to/cuda\"`."
    ),
    no_driver = paste0(
      "No NVIDIA driver is loaded. Install one that runs CUDA ", cuda_version(survey$runtime),
      " and check it with `nvidia-smi`; start a container with `--gpus all`."
    ),
    old_driver = paste0(
      "The NVIDIA driver runs CUDA up to ", cuda_version(survey$driver), ", but this build needs ",
      "CUDA ", cuda_version(survey$runtime), ". Update the driver, or reinstall the package with ",
      "an older toolkit: `configure.args=\"--with-cuda=/path/to/cuda\"`."
    ),
    no_card = paste(
      "The NVIDIA driver shows no GPU. Check `nvidia-smi`, and that CUDA_VISIBLE_DEVICES does not",
      "hide the card."
    ),
    forked = paste(
      "This process was forked after its parent had started CUDA, which does not survive a fork.",
      "Use `backend = \"cpu\"` here, or start workers with `parallel::makeCluster()`."
    ),
    lost = paste0(
      "The GPU is lost to this process, with its arrays: ", survey$detail, ". Restart R to use it ",
      "again."
    ),
    failed = paste0("CUDA did not start: ", survey$detail, ". Check `nvidia-smi`, and restart R.")
  )
}

missing_code <- function(survey, gpus) {
  if (length(gpus) == 0L) {
    gpus <- max(first_usable_gpu(survey), 1L)
  }
  gpu <- gpus[!card_field(survey, "has_code", NA)[gpus]][1L]
  if (is.na(gpu)) {
    return(NULL)
  }
  card <- survey$cards[[gpu]]
  capability <- 10L * card$major + card$minor
  paste0(
    "GPU ", gpu, " (", card$name, ") is an sm_", capability, " card, but this build holds code ",
    "for ", survey$architectures, ". ",
    if (capability < 75L) {
      "cudakmeans needs sm_75 (Turing) or later: use a newer card."
    } else {
      paste0("Reinstall the package with `configure.args=\"--with-cuda-arch=", capability, "\"`.")
    }
  )
}

cuda_version <- function(code) {
  paste0(code %/% 1000L, ".", code %% 1000L %/% 10L)
}
