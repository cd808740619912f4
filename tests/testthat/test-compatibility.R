# Calls, compiled clients and saved objects from earlier releases keep working: see docs/formats.md.

# What stops a call written for `old` from meaning the same to `new`. Arguments may be added after
# the dots, or at the end where there are none.
broken_arguments <- function(old, new) {
  old <- as.list(formals(old))
  new <- as.list(formals(new))
  placed <- seq_len(match("...", names(old), length(old)))
  moved <- names(old)[placed][!mapply(identical, names(old)[placed], names(new)[placed])]
  changed <- names(old)[!vapply(names(old), function(arg) identical(old[arg], new[arg]), NA)]
  required <- names(new)[!nzchar(vapply(new, deparse1, ""))]
  as.character(unique(c(moved, changed, setdiff(required, c(names(old), "...")))))
}

public_function <- function(name) {
  registered <- getNamespaceInfo("cudakmeans", "S3methods")
  method <- match(name, paste(registered[, 1], registered[, 2], sep = "."))
  if (is.na(method)) getExportedValue("cudakmeans", name) else get(registered[[method, 3]])
}

test_that("a change of a signature is noticed, and an addition is not", {
  old <- function(a, b = 1, ..., c = 2) NULL
  broken <- function(new) broken_arguments(old, new)
  expect_identical(broken(function(a, b = 1, ..., d = 3, c = 2) NULL), character())
  expect_identical(broken(function(b = 1, a, ..., c = 2) NULL), c("a", "b"))
  expect_identical(broken(function(a, b = 1, d = 3, ..., c = 2) NULL), "...")
  expect_identical(broken(function(a, b = 2, ...) NULL), c("b", "c"))
  expect_identical(broken(function(a, b = 1, ..., c = 2, d) NULL), "d")
})

test_that("the C interface has the layout that clients were built with", {
  skip_if_not(.Machine$sizeof.pointer == 8L, "The layout is pinned for 64 bits")
  table <- normalizePath(test_path("stored", "table.c"))
  installed <- system.file("include", package = "cudakmeans")
  expect_true(file.exists(build_c(table, paste0("-I", shQuote(installed)))))

  changed <- withr::local_tempdir()
  header <- readLines(file.path(installed, "cudakmeans.h"))
  writeLines(sub("int version;", "int version[3];", header), file.path(changed, "cudakmeans.h"))
  expect_error(build_c(table, paste0("-I", shQuote(changed))), "has changed")
})

releases <- list.dirs(test_path("stored"), recursive = FALSE)

test_that("there are stored releases", {
  expect_gte(length(releases), 4)
})

for (folder in releases) {
  release <- paste("release", basename(folder))
  stored <- function() readRDS(file.path(folder, "objects.rds"))

  test_that(paste("the functions of", release, "keep their arguments"), {
    old <- new.env()
    sys.source(file.path(folder, "signatures.txt"), old, keep.source = FALSE)
    broken <- lapply(names(old), function(name) {
      sprintf("%s(%s)", name, broken_arguments(old[[name]], public_function(name)))
    })
    expect_gt(length(broken), 60)
    # NULL gives that plot the label that was the default.
    expect_identical(setdiff(unlist(broken), "plot.kmeans_path(ylab)"), character())
  })

  test_backends(paste("the fits of", release, "predict, print and plot"), {
    withr::local_pdf(NULL)
    x <- iris_rows()
    objects <- stored()
    for (name in c("fit", "cosine", "filled")) {
      fit <- objects[[name]]
      nearest <- reference_nearest(if (name == "cosine") unit_rows(x) else x, to_base(fit$centers))
      expect_identical(predict(fit, iris[5:1]), nearest$label)
      expect_identical(as.vector(fit$cluster), nearest$label)
      expect_output(print(fit), "3 clusters")
      expect_output(print(summary(fit)), as.character(max(fit$size)))
      expect_silent(plot(fit, x))
    }
    lloyd <- stats::kmeans(x, x[c(1, 51, 101), ], algorithm = "Lloyd")
    expect_equal(fitted(objects$fit), fitted(lloyd))
    expect_close(predict(objects$fit, x, "distance"), unname(sqrt(rowSums((x - fitted(lloyd))^2))))
  })

  test_backends(paste("the path and the neighbours of", release, "open"), {
    withr::local_pdf(NULL)
    x <- iris_rows()
    path <- stored()$path
    costs <- vapply(path$fits, function(fit) sum(reference_nearest(x, fit$centers)$squared), 0)
    expect_identical(as.data.frame(path)$k, 1:3)
    expect_close(as.data.frame(path)$tot.withinss, unname(costs))
    expect_identical(predict(path$fits[["2"]], x), path$fits[["2"]]$cluster)
    expect_output(print(path), "3 k-means fits")
    expect_silent(plot(path))

    nn <- stored()$neighbours
    expected <- reference_neighbours(x, 3, NULL, "L2", 1:150)
    expect_identical(as_neighbors(nn, "BiocNeighbors"), expected)
    expect_identical(as_neighbors(nn, "uwot")$idx, cbind(1:150, expected$index))
    expect_output(print(nn), "3 nearest neighbours of 150 rows")
  })

  if (!is.null(stored()[["scaled"]])) {
    test_backends(paste("the scaled fit of", release, "takes unscaled rows"), {
      x <- iris_rows()
      fit <- stored()$scaled
      nearest <- reference_nearest(scale(x), scale(fit$centers, colMeans(x), apply(x, 2, sd)))
      expect_identical(attr(fit, "model")$format, 2L)
      expect_identical(predict(fit, iris[5:1]), nearest$label)
      expect_identical(fit$cluster, nearest$label)
      expect_close(predict(fit, x, "distance"), sqrt(nearest$squared))
      expect_output(print(summary(fit)), "4 scaled columns")
    })
  }

  if (!is.null(stored()[["index"]])) {
    test_backends(paste("the index and the pairs of", release, "open"), {
      x <- iris_rows()
      index <- stored()$index
      rounded <- rounded_to(x, "single")
      expected <- reference_neighbours(replace(rounded, 7, NA), 3, rounded, "cos")
      expect_output(print(index), "150 rows and 4 columns, by cosine, in single precision")
      expect_same_neighbours(neighbors_cuda(index, 3, iris[5:1]), expected)

      pairs <- stored()$pairs
      expect_identical(as.list(as.data.frame(pairs)), reference_pairs(x, 0.3, NULL, "L2"))
      expect_output(print(pairs), "pairs within 0.3 of 150 rows")
    })
  }

  test_arrays(paste("the arrays of", release, "have their values"), {
    objects <- stored()
    cells <- matrix(c(1, 0, NA, 1, 1, 0), 2, dimnames = list(c("a", "b"), NULL))
    for (type in c("double", "single", "half", "integer", "logical")) {
      x <- objects$arrays[[type]]
      storage.mode(cells) <- if (type %in% c("integer", "logical")) type else "double"
      expect_identical(as.matrix(x), cells)
      expect_identical(gpu_layout(x)[c("type", "gpu")], list(type = type, gpu = gpu_active()))
      expect_equal(sum(x * 2, na.rm = TRUE), 6)
    }
    for (x in objects$special) {
      expect_true(identical(as.vector(x), c(-0.375, NaN, NA, Inf, 2^-20)))
    }
    expect_identical(as.array(objects$view), aperm(array(1:24, 2:4), 3:1)[c(4, 2), , ])
  })
}
