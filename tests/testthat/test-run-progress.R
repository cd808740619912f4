# Knitted reports, and the progress bar that they must not show.

chunk <- function(header, ...) {
  c(paste0("```{r ", header, "}"), ..., "```", "")
}

test_backends("a cached report with a fit, a plot and an array knits twice to the same page", {
  skip_on_cran()
  skip_if_not_installed("rmarkdown")
  skip_if_not(rmarkdown::pandoc_available(), "pandoc is not installed")
  folder <- withr::local_tempdir()
  report <- file.path(folder, "report.Rmd")
  writeLines(con = report, c(
    "---", "title: Iris", "output: {html_document: {theme: null, mathjax: null}}", "---",
    chunk(
      "made, cache = TRUE", "cat('ran\\n', file = 'runs', append = TRUE)",
      "x <- scale(gpu_array(iris[1:4]))", "rows <- t(t(x)[4:1, ])",
      "(fit <- kmeans_cuda(x, 3, seed = 1))", "plot(fit, x)"
    ),
    chunk(
      "used", "summary(fit)", "plot(fit, rows)", "x[1:2, ] * 2", "round(sum(x^2))",
      "identical(predict(fit, rows), fit$cluster)"
    )
  ))
  pages <- lapply(1:2, function(run) {
    log <- start_r(bquote({
      options(cudakmeans.backend = .(backend), cudakmeans.progress = 0)
      rmarkdown::render(.(report), quiet = TRUE)
    }))
    expect_identical(readLines(log), character())
    page <- file.path(folder, "report.html")
    on.exit(unlink(page))
    readLines(page)
  })
  expect_identical(pages[[2]], pages[[1]])
  expect_identical(readLines(file.path(folder, "runs")), "ran")
  expect_length(grep("data:image/png", pages[[2]]), 2)
  expect_match(pages[[2]], "## [1] 596", fixed = TRUE, all = FALSE)
  expect_match(pages[[2]], "## [1] TRUE", fixed = TRUE, all = FALSE)
})

test_that("a report for stats::kmeans() knits to the same text with the name replaced", {
  skip_if_not_installed("knitr")
  withr::local_preserve_seed()
  report <- chunk(
    "echo = FALSE, error = FALSE", "set.seed(1)",
    "x <- scale(subset(faithful, abs(eruptions - 3) > 0.6))",
    "km <- kmeans(x, centers = 2, nstart = 25, iter.max = 20)",
    "first <- km$cluster[1]", "km$centers[first, ]", "km$size[first]", "km$withinss[first]",
    "km$betweenss / km$totss", "head(km$cluster == first)", "colSums((x - fitted(km))^2)",
    "sapply(1:2, function(k) kmeans(x = x, k, nstart = 10)$tot.withinss)"
  )
  knit <- function(text) knitr::knit(text = text, quiet = TRUE, envir = new.env())
  expect_identical(knit(gsub("kmeans(", "kmeans_cuda(", report, fixed = TRUE)), knit(report))
})

# What `code` writes to standard error.
console_of <- function(code, progress = 0) {
  withr::local_options(cudakmeans.progress = progress)
  paste(capture.output(invisible(code), type = "message"), collapse = "\n")
}

test_that("a long call shows a bar, and wipes it even when it is stopped", {
  local_backend("cpu")
  x <- noise(5000, 8)
  wiped <- "^(\r\\[ *=== *\\] \\d+:\\d\\d[^\r]*)+\r +\r$"
  expect_match(console_of(fit <- kmeans_cuda(x, 20, seed = 1)), wiped)
  expect_identical(fit, kmeans_cuda(x, 20, seed = 1))
  expect_match(console_of(predict(fit, x)), wiped)
  expect_match(console_of(neighbors_cuda(x, 2)), wiped)

  endless <- function() {
    on.exit(setTimeLimit())
    setTimeLimit(elapsed = 0.5)
    kmeans_cuda(x, 20, tolerance = 0, nstart = 1e6, seed = 1)
  }
  expect_match(console_of(expect_error(endless())), wiped)
  expect_match(progress_line(61, 7L, 1234), "] 1:01  pass 7 moved 1234 rows", fixed = TRUE)
})

test_that("no bar shows early, in a script, a report or a fork, or beside printed passes", {
  skip_if_not_installed("knitr")
  fit <- function(...) kmeans_cuda(cars, 3, seed = 1, ...)
  expect_identical(console_of(fit(), progress = 3600), "")
  expect_identical(console_of(fit(), progress = FALSE), "")
  expect_identical(console_of(capture.output(fit(verbosity = 1))), "")
  expect_identical(withr::with_options(list(knitr.in.progress = TRUE), console_of(fit())), "")
  expect_refusal(console_of(fit(), progress = "yes"), "`options(cudakmeans.progress)`")

  skip_on_os("windows")
  forked <- parallel::mclapply(1:2, function(i) console_of(fit()), mc.cores = 2)
  expect_identical(forked, list("", ""))
  delay <- function(...) {
    code <- "cat('\\ndelay', cudakmeans:::progress_delay(), '\\n')"
    libraries <- paste(.libPaths(), collapse = .Platform$path.sep)
    withr::local_envvar(R_LIBS = libraries, R_TESTS = "")
    r <- file.path(R.home("bin"), "R")
    grep("^delay", system2(r, c("--vanilla", ...), input = code, stdout = TRUE), value = TRUE)
  }
  expect_identical(c(delay(), delay("--interactive")), c("delay Inf ", "delay 2 "))
})
