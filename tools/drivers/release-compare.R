# Rscript release-compare.R FOLDER: compares the outcomes that release-run.R saved in FOLDER for the
# release and for today's build. Prints each case that fails, and a count for each topic.

# Where `today` departs from `release`, as one line for each place. Lists may gain named fields and
# attributes at any depth, but keep their classes. Anything else must be identical, down to the sign
# of a zero.
differences <- function(release, today, path) {
  if (!is.list(release) || !is.list(today)) {
    return(if (!identical(release, today, num.eq = FALSE)) paste(path, "differs"))
  }
  kept <- setdiff(names(attributes(release)), c("names", "class"))
  c(
    differences(class(release), class(today), sprintf("class(%s)", path)),
    field_differences(unclass(release), unclass(today), path),
    unlist(lapply(kept, function(name) {
      place <- sprintf("attr(%s, \"%s\")", path, name)
      differences(attr(release, name, exact = TRUE), attr(today, name, exact = TRUE), place)
    }))
  )
}

# Fields are matched by name where each has its own, and otherwise by position.
field_differences <- function(release, today, path) {
  fields <- names(release)
  if (!is.null(fields) && all(nzchar(fields)) && !anyDuplicated(fields)) {
    places <- paste0(path, "$", fields)
    found <- fields %in% names(today)
    return(c(
      sprintf("%s is missing", places[!found]),
      unlist(Map(differences, release[found], today[fields[found]], places[found]))
    ))
  }
  if (length(release) != length(today) || !identical(fields, names(today))) {
    return(paste(path, "has another length or other names"))
  }
  unlist(Map(differences, release, today, sprintf("%s[[%d]]", path, seq_along(release))))
}

# A case that goes wrong in the same way in both builds has still failed: it compared nothing.
failures_of <- function(release, today) {
  problems <- c(sprintf("release: %s", release$problem), sprintf("today: %s", today$problem))
  if (length(problems) > 0L) {
    return(problems)
  }
  parts <- names(release$result)
  unlist(Map(differences, release$result, today$result[parts], parts))
}

folder <- commandArgs(TRUE)[1]
release <- readRDS(file.path(folder, "release.rds"))
today <- readRDS(file.path(folder, "today.rds"))
calls <- vapply(release, `[[`, "", "call")
stopifnot(length(calls) > 0L, identical(calls, vapply(today, `[[`, "", "call")))

failures <- Map(failures_of, release, today)
failed <- lengths(failures) > 0L
for (i in which(failed)) {
  writeLines(c(paste("FAILED:", calls[i]), paste(" ", utils::head(failures[[i]], 4L))))
}
topics <- vapply(release, `[[`, "", "topic")
print(rowsum(cbind(cases = 1L, failed = failed), topics, reorder = FALSE))
cat(sprintf(
  "%d of %d cases agree with the release, %s\n",
  sum(!failed), length(failed), Sys.getenv("CUDAKMEANS_RELEASE")
))
quit(status = any(failed))
