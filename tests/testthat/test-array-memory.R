# The pool, the collector, pointers, and arrays that leave their process.

test_arrays("the pool counts, and a limit is met by collecting before it is an error", {
  before <- gpu_memory()
  x <- gpu_zeros(1e5)
  expect_identical(gpu_memory()$used - before$used, 8e5)
  previous <- gpu_pool(limit = before$used + 3e6)
  withr::defer(do.call(gpu_pool, previous))
  for (i in 1:6) x <- x + 1
  expect_identical(x[[7]], 6)
  expect_failure_of(gpu_zeros(1e6), "memory", "8.0 MB", "2.2 MB")
  gpu_pool(limit = Inf)
  expect_failure_of(gpu_zeros(2^47), "memory", "too little memory")
  expect_refusal(gpu_pool(reserve = -1), "`reserve`")
})

test_arrays("dropped arrays do not pile up", {
  previous <- gpu_pool(reserve = 0)
  withr::defer(do.call(gpu_pool, previous))
  used <- replicate(14, {
    gpu_zeros(2^23)
    gpu_memory()$used
  })
  expect_lt(max(used), 2^29)
})

test_that("a reserve is cached until it is trimmed", {
  local_backend("cuda")
  previous <- gpu_pool(reserve = 0)
  withr::defer(do.call(gpu_pool, previous))
  gpu_pool(reserve = 2^28)
  gpu_synchronize()
  expect_gte(gpu_memory()$cached, 2^27)
  expect_lt(gpu_trim()$cached, 2^27)
})

test_arrays("pointers share memory, keep their owner and must fit", {
  x <- gpu_array(as.double(1:6))
  freed <- FALSE
  owner <- new.env()
  reg.finalizer(owner, function(owner) freed <<- TRUE)
  y <- gpu_from_pointer(gpu_pointer(x), c(2, 3), c(3, 1), owner = owner)[2, ]
  rm(owner)
  gpu_trim()
  gpu_update(y, "*", 10)
  expect_same(x, c(1, 2, 3, 40, 50, 60))
  expect_false(freed)
  expect_refusal(gpu_from_pointer(gpu_pointer(y), 4), "does not fit")
  expect_refusal(gpu_from_pointer(gpu_pointer(x), 2, -1), "does not fit")
  expect_refusal(gpu_from_pointer(4096, 1), "not the address")
  expect_refusal(gpu_update(gpu_from_pointer(gpu_pointer(x), 3, 0), "+", 1), "overlap")
})

test_arrays("a stored array has the values that it showed", {
  m <- matrix(c(1:5, NA), 2, dimnames = list(c("a", "b"), NULL))
  file <- withr::local_tempfile()
  for (type in cell_types) {
    x <- t(gpu_array(m, type))[3:2, ]
    saveRDS(x, file)
    twice <- unserialize(serialize(readRDS(file), NULL))
    expect_same(twice, as.matrix(x))
    expect_identical(gpu_layout(twice)$type, type)
  }
  expect_refusal(as.vector(unserialize(serialize(x, NULL, version = 2))), "version 3")
  expect_failure_of(read_stored_form(list(format = 2L)), "unsupported", "format 2")
})

test_arrays("an array survives a worker", {
  tryCatch(close(serverSocket(0)), condition = function(condition) skip("R has no sockets"))
  cluster <- parallel::makeCluster(1)
  withr::defer(parallel::stopCluster(cluster))
  parallel::clusterCall(cluster, eval, bquote(.libPaths(.(.libPaths()))))
  expect_same(parallel::clusterCall(cluster, `*`, gpu_array(1:3), 2L)[[1]], 2L * 1:3)
})

test_arrays("an array survives knitr's cache, in this process and the next", {
  # knitr's cache is a lazy-load database.
  base <- file.path(withr::local_tempdir(), "cache")
  utils::getFromNamespace("makeLazyLoadDB", "tools")(list2env(list(kept = gpu_array(1:3))), base)
  cache <- new.env()
  lazyLoad(base, cache)
  expect_same(cache$kept, 1:3)
  log <- start_r(bquote({
    lazyLoad(.(base))
    cat("sum", sum(kept), "\n")
  }))
  expect_match(await_line(log, "^sum"), "sum 6")
})

test_arrays("an array that was shut down is an error, and new ones work", {
  x <- gpu_array(diag(2)) %*% diag(2)
  gpu_shutdown()
  expect_failure_of(x + 1, "no_device", "gpu_shutdown()")
  expect_failure_of(sum(unserialize(serialize(x, NULL))), "no_device", "gpu_shutdown()")
  expect_same(crossprod(gpu_array(1:2)), matrix(5))
})

test_that("the selected GPU comes first, and must exist", {
  devices <- list(devices = rep(list(list(has_code = TRUE)), 3))
  previous <- the$gpu
  withr::defer(assign("gpu", previous, the))
  assign("gpu", 2L, the)
  expect_identical(first_usable_gpu(devices), 2L)
  expect_failure_of(gpu_select(99), "no_device")
  expect_refusal(gpu_select(0), "`gpu`")
  expect_identical(gpu_select(NULL), 2L)
})

test_that("arrays in two places do not mix, and a fork cannot use the GPU's", {
  local_backend("cuda")
  x <- gpu_array(1:3)
  expect_refusal(x + gpu_array(x, gpu = 0), "on GPU", "host's memory")
  child <- parallel::mcparallel(tryCatch(sum(x), error = class))
  expect_identical(parallel::mccollect(child)[[1]][1], "cudakmeans_error_no_device")
  rm(x)
  gpu_trim()
})

test_that("a missing cuBLAS is named", {
  skip_without_gpu()
  withr::local_envvar(CUDAKMEANS_CUBLAS = tempfile())
  log <- start_r(quote(cat(tryCatch(crossprod(gpu_array(1)), error = class), "\n")))
  expect_match(await_line(log, "error"), "cudakmeans_error_missing_function")
})

test_arrays("views that share a cell always count as overlapping", {
  withr::local_seed(1)
  cells <- array(1:120, 4:6)
  x <- gpu_array(cells)
  run <- function(extent) {
    ends <- sample.int(extent, 2, replace = TRUE)
    seq(ends[1], ends[2], by = sample(3, 1) * if (ends[1] > ends[2]) -1 else 1)
  }
  cases <- replicate(300, {
    subscripts <- replicate(2, lapply(4:6, run), simplify = FALSE)
    slices <- function(of) lapply(subscripts, function(at) do.call(`[`, c(list(of), at)))
    c(
      shared = any(do.call(`%in%`, slices(cells))),
      found = do.call(.Call, c(list(C_array_overlap), slices(x)))
    )
  })
  expect_gt(sum(cases["shared", ]), 10)
  expect_true(all(cases["found", cases["shared", ]]))
})

test_that("reused small blocks hold one array each, and do not count as used once free", {
  local_backend("cuda")
  before <- gpu_trim()
  sizes <- rep(c(1:3, 1:20), 20)
  kept <- lapply(seq_along(sizes), function(i) {
    if (i %% 40 == 0) collect_garbage(FALSE)
    gpu_zeros(sizes[i]) + i
  })
  expect_identical(lapply(kept, as.vector), Map(rep, seq_along(sizes) + 0, sizes))
  rm(kept)
  gc()
  expect_identical(gpu_memory()[c("used", "allocations")], before[c("used", "allocations")])
})
