# Reads the log of R CMD check, and fails on each finding that the package could have avoided.
log <- commandArgs(TRUE)[1]
stopifnot(any(startsWith(readLines(log), "Status: ")))
findings <- tools::check_packages_in_dir_details(logs = log)
findings <- findings[!findings$Status %in% c("OK", "INFO", "SKIPPED", "Note_to_CRAN_maintainers"), ]

words <- function(text) unlist(strsplit(gsub("[\u2018\u2019',]", " ", text), "[[:space:]]+"))
r_flags <- words(system2(file.path(R.home("bin"), "R"), "CMD config CFLAGS", stdout = TRUE))
suggested <- words(read.dcf(file.path(dirname(log), "cudakmeans", "DESCRIPTION"), "Suggests"))

# Whether the text is the heading followed by some of the allowed words.
lists_only <- function(heading, allowed) {
  function(text) grepl(heading, text) && all(words(sub(heading, "", text)) %in% c("", allowed))
}

has_only_lines <- function(pattern) {
  function(text) all(grepl(paste0("^$|", pattern), trimws(strsplit(text, "\n")[[1]])))
}

excuses <- list(
  "CRAN incoming feasibility" = has_only_lines("^Maintainer: "),
  # No one source has every suggested package: see tools/lib/setup.sh.
  "package dependencies" = lists_only("^Packages? suggested but not available[^:]*:", suggested),
  # conda-forge's R names a processor in its own flags.
  "compilation flags used" = lists_only("^Compilation used the following [^:]*:", r_flags),
  # Device code for a range of GPUs is large.
  "installed package size" = has_only_lines("^installed size is|^sub-directories of|^libs ")
)

is_excused <- function(check, status, output) {
  status == "NOTE" && check %in% names(excuses) && excuses[[check]](output)
}

excused <- as.logical(Map(is_excused, findings$Check, findings$Status, findings$Output))
cat("Excused: ", toString(findings$Check[excused]), "\n", sep = "")
if (!all(excused)) {
  print(findings[!excused, ])
  quit(status = 1)
}
