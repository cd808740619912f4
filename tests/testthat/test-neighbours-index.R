# An index gives the results of its samples, whatever has happened to it between searches.

x <- blobs(2300, 6, 8)
query <- x[1:40, ] + 0.25
nearest <- reference_neighbours(x, 5, query, "L2", 1:40)

# nolint start: object_usage_linter. It does not see the helper files.
expect_usable <- function(index, ...) {
  expect_same_neighbours(neighbors_cuda(index, 5, query, ...), nearest)
}
# nolint end

# Failpoints see a back end's operations only if one was set when the back end was opened.
watched_index <- function(samples) {
  with_failpoint("launch", 0L, 0L, neighbors_index(samples))$value
}

is_prepared <- function(index) {
  !grepl("will prepare", utils::capture.output(print(index)))
}

test_backends("an index gives each search the result of its samples, on each kernel", {
  expect_same_from_index(search_calls(x, query), x)
  expect_same_neighbours(
    on_each_kernel(function(...) neighbors_cuda(neighbors_index(x, ...), 5, query)), nearest
  )
  expect_identical(knn_cuda(3, neighbors_index(x)), knn_cuda(3, x))
})

test_backends("a search of an index does not prepare the samples again", {
  index <- watched_index(x)
  launches <- function(samples) with_failpoint("launch", 0L, 0L, knn_cuda(5, samples))$seen
  expect_lt(launches(index), launches(x) / 2)
  expect_identical(neighbors_cuda(index, 5, query)$backend, backend)
})

test_backends("an index keeps its metric, its precision and the rows that it left out", {
  holes <- replace(x, c(3, 2400), NA)
  holes[9, ] <- 0
  for (metric in search_metrics) {
    index <- neighbors_index(holes, metric, precision = "half", na = "omit")
    for (asked in list(NULL, query)) {
      plain <- function(f, size) f(holes, size, asked, metric, precision = "half", na = "omit")
      nn <- plain(neighbors_cuda, 4)
      expect_identical(neighbors_cuda(index, 4, asked), nn)
      radius <- min(nn$distance[, 4], na.rm = TRUE)
      expect_identical(neighbors_within(index, radius, asked), plain(neighbors_within, radius))
    }
  }
  expect_refusal(neighbors_index(holes), "row 3")
  expect_refusal(neighbors_cuda(index, 4, metric = "L2"), "`metric`", "made with \"dot\"")
  expect_refusal(neighbors_within(index, 1, precision = "double"), "`precision`", "\"half\"")
})

test_backends("queries may need another scaling than the index has", {
  for (metric in search_metrics) {
    for (sizes in list(c(1e100, 1e160), c(1e160, 1e165), c(1e-170, 1e-100), c(1e-100, 1e-170))) {
      samples <- x[1:300, ] * sizes[1]
      index <- neighbors_index(samples, metric)
      for (asked in list(query * sizes[2], query * sizes[1])) {
        nn <- neighbors_cuda(samples, 5, asked, metric)
        expect_identical(neighbors_cuda(index, 5, asked), nn)
        expect_same_pairs(
          neighbors_within(index, nn$distance[1, 5], asked),
          neighbors_within(samples, nn$distance[1, 5], asked, metric)
        )
      }
    }
  }
  index <- neighbors_index(x * 2^480)
  expected <- reference_neighbours(x, 5, query * 2^40, "L2", 1:40)
  expected$distance <- expected$distance * 2^480
  expect_same_neighbours(neighbors_cuda(index, 5, query * 2^520), expected)
})

test_backends("an index is not affected by later changes to its input", {
  array <- gpu_array(x)
  copy <- x + 0
  indexes <- list(neighbors_index(array), neighbors_index(copy), neighbors_index(data.frame(x)))
  gpu_update(array, "*", 0)
  copy[] <- 0
  gpu_shutdown()
  lapply(indexes, expect_usable)
})

test_backends("an index takes queries from an array, and fills arrays", {
  out <- list(gpu_zeros(c(40, 5), "integer"), gpu_zeros(c(40, 5)))
  neighbors_cuda(neighbors_index(x), 5, gpu_array(query), out = out)
  expect_identical(lapply(out, as.matrix), unname(nearest))
})

test_backends("a query's columns are matched by name, and other columns are refused", {
  index <- neighbors_index(iris[1:4])
  expect_identical(neighbors_cuda(index, 3, iris[5:1]), neighbors_cuda(iris[1:4], 3, iris[1:4]))
  expect_refusal(neighbors_cuda(index, 3, iris[1:3]), "Petal.Width")
  index <- neighbors_index(x)
  expect_refusal(neighbors_within(index, 1, query[, 1:5]), "`query`", "5 columns")
  expect_refusal(neighbors_cuda(index, 5, replace(query, 7, NA)), "`query`", "row 7")
  expect_refusal(neighbors_cuda(index, 2301, query), "only 2300 rows")
  expect_true(is_prepared(index))
  expect_usable(index)
})

test_backends("a search may name another back end or number of threads", {
  index <- neighbors_index(x)
  expect_usable(index, threads = 1)
  expect_identical(neighbors_cuda(index, 5, query, backend = "cpu")$backend, "cpu")
  expect_usable(index, backend = "cpu")
  expect_identical(neighbors_cuda(index, 5, query)$backend, backend)
  expect_usable(index)
})

test_backends("a saved index is searched in another process", {
  path <- withr::local_tempfile()
  index <- neighbors_index(x)
  saveRDS(list(index, query), path)
  expect_lt(length(serialize(index, NULL)), 1.1 * 8 * length(x))
  start_r(bquote({
    options(cudakmeans.backend = .(backend))
    saved <- readRDS(.(path))
    saveRDS(neighbors_cuda(saved[[1]], 5, saved[[2]]), .(path))
  }))
  expect_identical(readRDS(path), neighbors_cuda(x, 5, query))
})

test_backends("an index is prepared again after gpu_shutdown()", {
  before <- live_blocks()
  index <- neighbors_index(x)
  gpu_shutdown()
  expect_true(all(live_blocks() <= before))
  expect_false(is_prepared(index))
  expect_usable(index)
  expect_true(is_prepared(index))
})

test_backends("an index outlives the package's namespace", {
  log <- start_r(bquote({
    options(cudakmeans.backend = .(backend))
    indexes <- list(neighbors_index(cars), neighbors_index(cars))
    unloadNamespace("cudakmeans")
    indexes[[2]] <- NULL
    invisible(gc())
    print(identical(cudakmeans::knn_cuda(3, indexes[[1]]), cudakmeans::knn_cuda(3, cars)))
  }))
  expect_identical(readLines(log), "[1] TRUE")
})

test_backends("forked children search the parent's index on the CPU, and may drop it", {
  skip_on_os("windows")
  for (shards in c(0, 2)) {
    withr::local_options(cudakmeans.shards = shards)
    index <- neighbors_index(x)
    children <- parallel::mclapply(1:2, mc.cores = 2, function(i) {
      options(cudakmeans.backend = NULL)
      nn <- neighbors_cuda(index, 5, query)
      index <<- NULL
      gc()
      nn
    })
    expect_identical(children, rep(list(neighbors_cuda(x, 5, query, backend = "cpu")), 2))
    expect_usable(index)
  }
})

test_backends("R's collector frees an index once its last copy has gone", {
  neighbors_cuda(x, 5, query)
  before <- live_blocks()
  index <- neighbors_index(x)
  copy <- index
  rm(index)
  gc()
  held <- live_blocks()
  expect_gt(sum(held), sum(before))
  expect_usable(copy)
  neighbors_within(copy, 1, query)
  expect_identical(live_blocks(), held)
  rm(copy)
  gc()
  expect_identical(live_blocks(), before)
})

test_backends("an edited index follows its new fields, and the original its own", {
  index <- neighbors_index(x)
  edits <- list(samples = x[1:99, ] + 1, metric = "dot", precision = "half", kept = 100:2299)
  for (field in names(edits)) {
    edited <- index
    edited[[field]] <- edits[[field]]
    rows <- if (field == "kept") replace(x, 1:100, NA) else edited$samples
    expect_identical(
      neighbors_cuda(edited, 5, query),
      neighbors_cuda(rows, 5, query, edited$metric, precision = edited$precision, na = "omit")
    )
    expect_usable(index)
  }
})

test_backends("a damaged index is refused", {
  index <- neighbors_index(x)
  damage <- list(
    format = NULL, format = "1", samples = NULL, samples = 1:9, samples = matrix("a"),
    samples = x[0, ], samples = replace(x, 5, NA), kept = 2300L, kept = -1L, kept = c(3L, 3L),
    kept = 1:9 + 0, kept = NA_integer_, kept = integer(), metric = "L1", metric = NULL,
    precision = 2, handle = NULL, handle = 1, settings = 1, settings = list(device = "a"),
    scaling = 1
  )
  for (i in seq_along(damage)) {
    damaged <- index
    damaged[[names(damage)[i]]] <- damage[[i]]
    expect_refusal(neighbors_cuda(damaged, 1, query))
    expect_usable(index)
  }
  expect_refusal(knn_cuda(1, structure(1, class = "neighbors_index")), "damaged")
})

test_backends("another external pointer is not taken for an index's handle", {
  index <- neighbors_index(x)
  array <- gpu_array(1:99)
  index$handle <- gpu_pointer(array)
  expect_refusal(neighbors_cuda(index, 5, query), "damaged")
  expect_refusal(print(index), "damaged")
})

test_that("an index of a later format is refused", {
  index <- neighbors_index(x)
  index$format <- 2L
  expect_failure_of(neighbors_cuda(index, 5), "unsupported", "format 2", "Update")
  expect_failure_of(print(index), "unsupported", "format 2")
})

test_backends("a search may start, and the GPU may not stop, during a search of the same index", {
  index <- neighbors_index(x)
  inner <- NULL
  # The progress bar is drawn from inside the native call.
  withr::local_options(cudakmeans.progress = 0)
  local_replacement("progress_line", function(...) {
    withr::local_options(cudakmeans.progress = FALSE)
    inner <<- list(
      nn = neighbors_cuda(index, 5, query), stopped = tryCatch(gpu_shutdown(), error = identity)
    )
    gc()
    ""
  })
  utils::capture.output(type = "message", pairs <- neighbors_within(index, 1, query))
  expect_same_pairs(pairs, reference_pairs(x, 1, query, "L2", 1:40))
  expect_same_neighbours(inner$nn, nearest)
  expect_refusal(stop(inner$stopped), "during a search")
})

test_backends("an interrupt at any poll leaves the index prepared", {
  skip_without_sigint()
  # With its duplicates, each of these searches prepares the samples anew.
  index <- neighbors_index(round(x[, 1:2] / 3))
  call <- function() list(knn_cuda(2, index), neighbors_within(index, 0, query[, 1:2]))
  expected <- call()
  plan <- fault_plans[["a poll"]]
  for (n in fault_points(plan, call, 12)) {
    expect_null(misjudged(fail_at(plan, n, call), plan, n, expected))
    expect_true(is_prepared(index))
    expect_identical(call(), expected)
  }
})

for (shards in 1:2) {
  test_backends(paste("an index in", shards, "shards survives each kind of failure"), {
    local_no_collections()
    withr::local_options(cudakmeans.shards = shards)
    rows <- round(x[, 1:3] / 3)
    search <- function(index) {
      list(neighbors_cuda(index, 2, query[, 1:3]), neighbors_within(index, 1, query[, 1:3]))
    }
    expected <- search(rows)
    before <- live_blocks()
    lapply(usable_plans(), function(plan) {
      for (call in list(function() search(index), function() search(neighbors_index(rows)))) {
        index <- watched_index(rows)
        for (n in fault_points(plan, call, c(cpu = 2, cuda = 1)[[backend]])) {
          index <- watched_index(rows)
          # A failed search prepares the index again and is repeated, so a fault may go unnoticed.
          expect_null(misjudged(replace(fail_at(plan, n, call), "seen", 0), plan, n, expected))
          expect_true(identical(search(index), expected))
        }
      }
    })
    gc()
    expect_identical(live_blocks(), before)
  })
}

test_backends("searches for a radius and for inner products survive each kind of failure", {
  local_no_collections()
  calls <- search_calls(x[1:150, ], query)[c("L2.within", "cos.around", "dot.queries")]
  expect_survival(calls, most = if (backend == "cuda") 1 else 4)
  withr::local_options(cudakmeans.shards = 2)
  expect_survival(calls[1], most = if (backend == "cuda") 1 else 3)
})

test_that("an index moves to the CPU when its GPU fails", {
  local_gpus(fake_device())
  local_worthwhile_gpus()
  index <- watched_index(x)
  expect_identical(neighbors_cuda(index, 5, query)$backend, "cuda")
  outcome <- with_reports(with_failpoint("launch", 1L, 2L, neighbors_cuda(index, 5, query))$value)
  expect_identical(outcome$value, neighbors_cuda(x, 5, query, backend = "cpu"))
  expect_match(outcome$said, "^GPU 1 failed, so this call will use the CPU")
  expect_usable(index)

  index <- with_failpoint("launch", 1L, 1L, neighbors_index(x))$value
  expect_output(print(index), "on the CPU")
  expect_usable(index)
})

test_that("an index prints, and has the size of its samples", {
  local_backend("cpu")
  index <- neighbors_index(x, "cos", precision = "single")
  expect_identical(dim(index), c(2300L, 6L))
  expect_output(
    expect_invisible(print(index)),
    "^An index of 2300 rows and 6 columns, by cosine, in single precision, on the CPU$"
  )
  expect_output(print(unserialize(serialize(index, NULL))), "which its next search will prepare$")
  expect_refusal(neighbors_index(index), "an index already")
  expect_refusal(neighbors_index(), "`samples` is missing")
  expect_refusal(kmeans_cuda(index, 2), "`samples`")
})

test_backends("a call that skips the usual checks gives the same result or error as any other", {
  x <- blobs(300, 3, 4)
  dimnames(x) <- list(NULL, c("a", "b", "c"))
  index <- neighbors_index(x)
  outcome <- function(...) tryCatch(neighbors_cuda(...), error = conditionMessage)
  named <- `rownames<-`(x[1:2, ] + 0.5, c("p", "q"))
  queries <- list(
    named, unname(named), named[, 3:1], named[0, ], named[1, ], named[1, 3:1], unname(named[1, ]),
    unname(named[, 1:2]), replace(named, 4, NA), named * 1e200, array(1, c(1, 3, 1)), matrix(1:3, 1)
  )
  for (query in queries) {
    for (k in list(1, 7L, 300, 301, 0, 2.5, NA_real_, c(1, 2), "3")) {
      expect_identical(outcome(index, k, query), outcome(x, k, query))
    }
  }
})

test_that("an index gives the names and the values of its samples", {
  index <- neighbors_index(mtcars)
  expect_identical(dimnames(index), dimnames(mtcars))
  expect_identical(as.matrix(index), as.matrix(mtcars))
})
