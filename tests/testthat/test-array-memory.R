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

test_backends("arrays keep their values when the package is unloaded", {
  skip_on_covr() # each load would instrument the instrumented code again
  file <- withr::local_tempfile()
  saveRDS(gpu_array(c(1, 2, 4)), file)
  log <- start_r(bquote({
    options(cudakmeans.backend = .(backend))
    reloaded <- function(names) {
      unloadNamespace("cudakmeans")
      save(list = names, file = .(paste0(file, ".RData")), envir = globalenv())
      loaded <- new.env()
      load(.(paste0(file, ".RData")), loaded)
      loadNamespace("cudakmeans")
      cat(vapply(c(mget(names, loaded), mget(names, globalenv())), sum, 0), "")
    }
    unused <- readRDS(.(file))
    reloaded("unused")
    used <- readRDS(.(file))
    view <- (used * 2)[2:3]
    reloaded(c("used", "view"))
    rm(unused, used, view)
    unloadNamespace("cudakmeans")
    late <- readRDS(.(file))
    loadNamespace("cudakmeans")
    cat(sum(late), fill = TRUE)
  }))
  expect_match(readLines(log), "7 7 .*7 12 7 12 .*7$")
})

test_arrays("a call that cannot succeed is refused before it allocates", {
  x <- gpu_zeros(c(1000, 100))
  column <- gpu_zeros(c(1e5, 1))
  local_no_collections()
  before <- gpu_memory()$allocations
  bytes <- r_bytes({
    expect_refusal(column %*% x, "do not conform")
    expect_refusal(x[1:1e12, ], "out of bounds")
    expect_refusal(x[1e12:1] <- 0, "out of bounds")
    expect_refusal(x[[1:1e12]], "out of bounds")
    expect_refusal(x[1, ] <- 1:1e9, "do not broadcast")
    expect_refusal(scale(x, scale = 1:3), "`scale`")
    expect_failure_of(x[1:1e13], "memory")
    expect_failure_of(gpu_array(1:1e13, "half"), "memory")
  })
  expect_identical(gpu_memory()$allocations, before)
  expect_lt(bytes, 2e7)
})

test_arrays("values that main memory cannot hold are refused, and a part of them is not", {
  skip_if(host_free_bytes() > 2^45, "This system does not say how much memory is free")
  one <- gpu_array(7)
  vast <- gpu_from_pointer(gpu_pointer(one), 2^44, strides = 0)
  expect_failure_of(as.vector(vast), "memory", "The host", "a part of the array")
  expect_failure_of(serialize(vast, NULL), "memory", "The host")
  expect_failure_of(gpu_zeros(2^44, gpu = 0), "memory", "The host")
  expect_identical(as.vector(vast[1:3]), c(7, 7, 7))
})

test_arrays("a sequence is uploaded without being stored", {
  count <- 5e6
  expect_lt(r_bytes(x <- gpu_array(seq_len(count), "double")), 8e6)
  expect_identical(as.vector(x), as.double(seq_len(count)))
  expect_identical(gpu_array(2^40 + 0:1)[[2]], gpu_array(2^40:(2^40 + 2^21))[[2]])
  expect_overflow(gpu_array(seq_len(count), "half"), "half")
})

test_arrays("the advice in an error about an array works", {
  cube <- gpu_array(array(1:8, c(2, 2, 2)))
  expect_refusal(t(cube), "aperm()")
  expect_same(aperm(cube), aperm(array(1:8, c(2, 2, 2))))
  expect_refusal(names(cube) <- c("a", "b"), "dimnames()")
  dimnames(cube) <- list(c("a", "b"))
  expect_identical(rownames(cube), c("a", "b"))

  expect_refusal(gpu_array(iris), "Leave it out", "model.matrix()")
  expect_identical(dim(gpu_array(iris[-5])), c(150L, 4L))
  expect_identical(dim(gpu_array(stats::model.matrix(~ . - 1, iris))), c(150L, 7L))

  repeating <- gpu_from_pointer(gpu_pointer(gpu_array(1)), 3, 0)
  expect_refusal(gpu_update(repeating, "+", 1:3), "Write to a copy")
  expect_same(gpu_update(gpu_copy(repeating), "+", 1:3), c(2, 3, 4))

  previous <- gpu_pool(limit = gpu_trim()$used + 1000)
  withr::defer(do.call(gpu_pool, previous))
  expect_failure_of(gpu_zeros(1000), "memory", "gpu_pool(")
  gpu_pool(limit = Inf)
  expect_length(gpu_zeros(1000), 1000)
})

test_that("the advice for arrays in two places works", {
  local_backend("cuda")
  x <- gpu_array(1:3)
  on_host <- gpu_array(c(3L, 1L, 1L), gpu = 0)
  expect_refusal(x + on_host, "gpu_array(x, gpu = )")
  expect_same(x + gpu_array(on_host, gpu = gpu_active()), c(4L, 3L, 4L))
  expect_same(x[on_host], c(3L, 1L, 1L))
  expect_same(replace(on_host, x > 2, 0L), c(3L, 1L, 0L))
})
