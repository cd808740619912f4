# Reads the log of R CMD check, and fails on each finding that the package could have avoided.
log <- commandArgs(TRUE)[1]
stopifnot(any(startsWith(readLines(log), "Status: ")))
findings <- tools::check_packages_in_dir_details(logs = log)

# A note is excused only if each of its lines is one of these.
excuses <- c(
  "CRAN incoming feasibility" = "^Maintainer: ",
  # No one source has every suggested package: see tools/setup.sh.
  "package dependencies" = "^Packages? suggested but not available|^[\u2018']",
  # Device code for a range of cards is large.
  "installed package size" = "^installed size is|^sub-directories of|^libs "
)

is_excused <- function(check, status, output) {
  lines <- trimws(strsplit(output, "\n")[[1]])
  status %in% c("OK", "INFO", "Note_to_CRAN_maintainers") ||
    status == "NOTE" && check %in% names(excuses) && all(grepl(excuses[check], lines[lines != ""]))
}

excused <- as.logical(Map(is_excused, findings$Check, findings$Status, findings$Output))
print(findings[!excused, ])
quit(status = !all(excused))
