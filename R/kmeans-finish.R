# How a fit is to be finished, and the words for how it ended.

# The name of core's ck_finish_kind. `algorithm` is NULL unless the call gave one.
choose_finish <- function(finish, algorithm, metric, options) {
  finish <- check_flag(finish, "finish") && options$batch_size == 0
  if (identical(algorithm, "MacQueen")) {
    message("`kmeans_cuda()` runs Lloyd's algorithm, not MacQueen's.")
  } else if (identical(algorithm, "Hartigan-Wong")) {
    note_no_single_moves(finish, metric, options)
  }
  if (!finish) "none" else if (identical(algorithm, "Lloyd")) "lloyd" else "hartigan"
}

note_no_single_moves <- function(finish, metric, options) {
  reason <- if (options$batch_size > 0) {
    "in mini-batches."
  } else if (metric == "cos") {
    "under the cosine metric."
  } else if (limits_sizes(options)) {
    "if `size` is given."
  } else if (!finish) {
    "unless `finish = TRUE`."
  }
  if (!is.null(reason)) {
    message("`kmeans_cuda()` runs Lloyd's algorithm without Hartigan-Wong's single moves ", reason)
  }
}

# How a fit ended, as one of core's ck_ending. A fit from version 0.1.0 records only `ifault`.
fit_ending <- function(fit) {
  ending <- fit_model(fit)$ending
  if (!is.null(ending)) ending else if (fit$ifault == 0L) "unrecorded" else "iter_max"
}

# The line that says how the fit ended, and after how many passes.
outcome_line <- function(fit) {
  model <- fit_model(fit)
  outcome <- switch(fit_ending(fit),
    start = "Returned the starting centres",
    tolerance = "Stopped at the tolerance",
    fixed_point = ,
    no_move = "Converged to a fixed point",
    iter_max = "Did not converge: stopped by `iter.max`",
    finish_iter_max = ,
    finish_work_limit = {
      if (model$moved_share == 0) "Converged to a fixed point" else "Stopped at a limit"
    },
    "Met its tolerance"
  )
  passes <- if (isTRUE(model$batched)) {
    paste(counted(fit$iter - 1L, "mini-batch", "mini-batches"), "and a pass")
  } else {
    counted(fit$iter, "pass", "passes")
  }
  paste(outcome, "after", passes)
}

# What the outcome means for the result and how to go on, or NULL if there is nothing to add.
outcome_detail <- function(fit) {
  model <- fit_model(fit)
  ending <- fit_ending(fit)
  if (ending == "no_move") {
    return("No move of a single row lowers the sum of squares.")
  }
  if (ending %in% c("start", "fixed_point") || is.null(model$moved_share)) {
    return(NULL)
  }
  if (isTRUE(model$batched)) {
    return(batches_detail(ending, model$moved_share))
  }
  if (model$moved_share == 0) {
    return(switch(ending,
      finish_iter_max = "`iter.max` ended the search for moves of single rows. To go on, raise it.",
      "The limit on work ended the search for moves of single rows."
    ))
  }
  moved <- paste0(
    "The last pass moved ", small_percent(model$moved_share), " of the ",
    if (is.null(model$masses)) "rows." else "weight."
  )
  advice <- switch(ending,
    tolerance = "To go on, set `finish = TRUE`.",
    finish_work_limit = "Large jobs have a limit on finishing. To go on, set `tolerance = 0`.",
    "To go on, raise `iter.max`."
  )
  paste(moved, advice)
}

batches_detail <- function(ending, moved_share) {
  if (ending == "iter_max") {
    return("To go on, raise `iter.max`.")
  }
  paste0(
    "The last ten batches moved ", small_percent(moved_share), " of a sample. To go on, start ",
    "from these centres without `batch_size`."
  )
}

# With two significant digits, so that no share above 0 is shown as 0%.
small_percent <- function(share) {
  paste0(format(signif(100 * share, 2), scientific = share > 0 && share < 1e-8), "%")
}

# How many passes came before the tolerance was met, and how many after.
passes_by_stage <- function(fit) {
  finishing <- sum(fit_model(fit)$finishing_passes, 0L)
  c(fitting = fit$iter - finishing, finishing = finishing)
}
