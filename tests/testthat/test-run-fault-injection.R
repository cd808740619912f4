# Whatever fails, the call gives the right condition or the right result, nothing leaks, and the
# next call works. Most of these tests fail a random sample of a call's events, and tools/sanitize
# fails every one.

# Small calls that between them reach every start, task and kind of search.
fault_calls <- function(x) {
  weights <- rep_len(c(0, 1, 2.5), nrow(x))
  holes <- replace(x, c(5, 300), NA)
  fit <- kmeans_cuda(x, 4, seed = 1, backend = "cpu")
  few <- x[1:100, ]
  brief <- function(...) suppressWarnings(kmeans_cuda(..., iter.max = 2, seed = 1))
  list(
    plusplus = function() brief(x, 4, nstart = 2, average_distance = TRUE),
    random = function() brief(holes * 1e170, 3, init = "random", na = "omit"),
    chains = function() brief(x, 3, init = list("afkmc2", 10), weights = weights),
    emptied = function() brief(x, rbind(x[1:2, ], 90), metric = "cos", precision = "half"),
    refined = function() brief(x, 2, refine = TRUE),
    finished = function() kmeans_cuda(few, 9, weights = weights[1:100], refine = TRUE, seed = 1),
    bounds = function() {
      withr::with_options(list(cudakmeans.force_bounds = TRUE), brief(x, x[1:70, ]))
    },
    batches = function() brief(x, 3, batch_size = 20, weights = weights),
    distances = function() predict(fit, holes, "distance", na = "omit"),
    neighbours = function() neighbors_cuda(few, 3),
    queries = function() neighbors_cuda(x, 2, few[1:9, ] + 1, "cos")
  )
}

x <- blobs(150, 7, 5)

test_backends("resident calls survive each kind of failure", {
  local_no_collections()
  expect_survival(fault_calls(x), most = 6)
})

test_backends("calls in several shards survive each kind of failure", {
  local_no_collections()
  withr::local_options(list(cudakmeans.shards = 2))
  expect_survival(fault_calls(x), most = if (backend == "cuda") 1 else 2)
  expect_identical(last_profile()$shards, 2L)
})

test_backends("streamed calls survive each kind of failure", {
  local_no_collections()
  calls <- fault_calls(x)
  if (backend == "cuda") {
    calls <- fault_calls(blobs(60000, 7, 5))[c("plusplus", "queries")]
  }
  local_limit(if (backend == "cuda") 8e6 else 1)
  expect_survival(calls, most = if (backend == "cuda") 1 else 3)
  calls$plusplus()
  expect_gt(last_profile()$streamed, 0.5)
})

test_backends("reading a file or a sparse matrix survives each kind of failure", {
  skip_if_not_installed("Matrix")
  local_no_collections()
  sparse <- Matrix::Matrix(noise(100, 40) * (noise(100, 40, 2) > 1.5), sparse = TRUE)
  path <- withr::local_tempfile(fileext = ".bvecs")
  writeBin(as.raw(rbind(2, 0, 0, 0, 1:90, 1:90 %% 7)), path)
  expect_survival(most = 5, list(
    sparse = function() kmeans_quietly(sparse, 3, iter.max = 2, seed = 1),
    file = function() kmeans_quietly(matrix_file(path), 3, iter.max = 2, seed = 1, na = "omit")
  ))
})

test_backends("shards that have R read their rows survive each kind of failure", {
  skip_if_not_installed("bigmemory")
  local_no_collections()
  big <- bigmemory::as.big.matrix(x)
  expected <- neighbors_cuda(x, 2)
  withr::local_options(list(cudakmeans.shards = 3))
  expect_identical(neighbors_cuda(big, 2), expected)
  expect_survival(list(search = function() neighbors_cuda(big, 2)), most = 3)
})

test_arrays("operations on arrays survive each kind of failure", {
  local_no_collections()
  x <- noise(6, 6)
  a <- gpu_array(x)
  half <- gpu_array(x, "half")
  mask <- gpu_array(c(TRUE, FALSE, TRUE, TRUE))
  dropped <- gpu_array(c(-2, -5))
  changed <- function(change) {
    own <- gpu_copy(a)
    change(own)
    as.matrix(own)
  }
  expect_survival(most = if (backend == "cuda") 10 else Inf, held = scratch_blocks, list(
    new = function() as.matrix(gpu_array(x, "single") + gpu_zeros(c(6, 1))),
    reduce = function() list(sum(t(a)), as.vector(rowSums(half))),
    gather = function() as.matrix(cbind(a[c(3, 1, 1), ], 1)),
    select = function() as.matrix(a[mask, dropped]),
    narrow = function() as.matrix(crossprod(half) * 2),
    gemm = function() as.matrix(a[6:1, ] %*% half),
    overlap = function() changed(function(own) gpu_update(own, "+", t(own))),
    scatter = function() changed(function(own) gpu_set(own, c(2, 1, 2), 1:6, value = own[1:3, ])),
    gemm = function() changed(function(own) gpu_gemm(own, own, beta = 2, out = own)),
    stored = function() as.matrix(unserialize(serialize(t(a), NULL)))
  ))
})

test_arrays("fits and searches from and into arrays survive each kind of failure", {
  local_no_collections()
  rows <- gpu_array(blobs(100, 3, 4))
  fit <- list(gpu_zeros(c(4, 3)), gpu_zeros(100, "integer"))
  nearest <- list(gpu_zeros(c(100, 2), "integer"), gpu_zeros(c(100, 2)))
  filled <- function(out, fill, ...) {
    lapply(out, gpu_update, "*", 0L)
    fill(rows, ..., out = out)
    lapply(out, as.vector)
  }
  expect_survival(most = 5, held = scratch_blocks, list(
    fit = function() filled(fit, kmeans_quietly, 4, iter.max = 2, seed = 1),
    search = function() filled(nearest, neighbors_cuda, 2, metric = "cos")
  ))
})

test_backends("a fit keeps its latest centres, whatever stops it", {
  local_no_collections()
  x <- round(8 * blobs(120, 2, 3))
  colnames(x) <- c("east", "north")
  start <- x[c(1, 4, 7), ]
  call <- function(from = start) kmeans_cuda(x, from, tolerance = 0)
  fit <- call()
  expect_null(latest_centers())
  steps <- c(list(start), lapply(seq_len(fit$iter - 1), function(updates) {
    suppressWarnings(stats::kmeans(x, start, updates, algorithm = "Lloyd"))$centers
  }))
  expect_gt(length(steps), 2)
  step_reached <- function(n, plan) {
    condition <- fail_at(plan, n, call)$value
    centres <- latest_centers()
    carried <- !inherits(condition, "error") || identical(condition$centers, centres)
    step <- Position(function(step) identical(c(step), c(centres)), steps)
    if (!carried) NA else if (is.null(centres)) 0L else step
  }
  for (plan in usable_plans()[-(1:2)]) {
    reached <- vapply(fault_points(plan, call, Inf), step_reached, 0L, plan)
    expect_false(anyNA(reached) || is.unsorted(reached))
    # A pass may allocate nothing, and centres cannot be fetched from a back end that fails for
    # good.
    wanted <- if (plan$lasting) c(0:1, length(steps)) else 0:length(steps)
    expect_identical(intersect(wanted, reached), wanted)
  }
  plan <- fault_plans[["a launch"]]
  error <- fail_at(plan, max(fault_points(plan, call, Inf)) %/% 2, call)$value
  expect_identical(dimnames(error$centers), dimnames(fit$centers))
  expect_identical(call(error$centers)[c("centers", "cluster")], fit[c("centers", "cluster")])
})

test_arrays("after the first start, the centres that are kept are the best so far", {
  x <- blobs(100, 3, 6)
  first <- kmeans_cuda(x, 4, seed = 1)
  plan <- fault_plans[["a launch"]]
  for (out in list(NULL, list(gpu_zeros(c(4, 3)), gpu_zeros(100, "integer")))) {
    call <- function(nstart = 1) kmeans_cuda(x, 4, seed = 1, nstart = nstart, out = out)
    error <- fail_at(plan, max(fault_points(plan, call, Inf)) + 1, function() call(2))$value
    expect_identical(error$centers, first$centers)
  }
})

test_that("an array on the host is freed even when the host has no memory to give", {
  gc()
  before <- live_blocks()
  doomed <- gpu_array(1:10, gpu = 0)
  rm(doomed)
  with_failpoint("host", 1L, .Machine$integer.max, gc())
  expect_identical(live_blocks(), before)
})
