# Shares the groups of kmeans_by() among workers. They keep nothing between calls, so the groups of
# a worker that dies are just sent to another.

# Returns what fit_groups() does.
fit_groups_on_workers <- function(groups, input, options, resources) {
  session <- open_worker_session(resources$workers, input, resources$resource_args)
  on.exit(close_worker_session(session))
  check_nodes(session)
  session$serial <- 1
  shares <- share_groups(groups, options$k, length(session$nodes))
  results <- vector("list", length(shares))
  while (any(lengths(results) == 0L)) {
    nodes <- which(session$alive)
    due <- which(lengths(results) == 0L)
    nodes <- nodes[seq_len(min(length(nodes), length(due)))]
    answers <- ask_nodes(session, nodes, worker_fit_groups, function(node) {
      share <- due[match(node, nodes)]
      job <- job_for_share(groups, input, options, shares[[share]])
      c(list(share, resources$resource_args), job)
    })
    for (answer in answers) {
      if (failed(answer$result)) {
        return(failure_in_whole(answer$result, groups, shares[[answer$share]]))
      }
      results[[answer$share]] <- answer$result
    }
  }
  fields <- stats::setNames(nm = c("fits", "k", "endings"))
  merged <- lapply(fields, function(field) do.call(c, lapply(results, `[[`, field)))
  c(merged, results[[1L]]["profile"])
}

# Cuts the groups into runs of about equal work: one for each worker, or more if a run would have
# over 2^24 cells.
share_groups <- function(groups, k, workers) {
  cells <- as.double(groups$sizes) * groups$columns
  work <- cumsum(cells * (k + 8))
  count <- workers * ceiling(sum(cells) / workers / 2^24)
  middle <- work - cells * (k + 8) / 2
  unname(split(seq_along(work), ceiling(count * middle / work[length(work)])))
}

# The `groups`, `input` and `options` for a worker's share: the groups at `positions`. Each gets
# only its own rows in use, with their names unless some are left out.
job_for_share <- function(groups, input, options, positions) {
  elements <- lapply(positions, function(i) {
    if (groups$kind == "elements" && !is_described(groups$elements[[i]])) {
      return(groups$elements[[i]])
    }
    source <- group_source(groups, i)
    slice <- slice_source(source, 0, groups$sizes[i])
    slice$row_names <- if (groups$kind == "rows") {
      group_row_names(groups, source$kept + 1L)
    } else if (is.null(source$kept)) {
      source$row_names
    }
    slice
  })
  input$weights <- input$weights[unlist(lapply(positions, group_span, groups = groups))]
  input$print_passes <- FALSE
  options[c("k", "starts")] <- list(options$k[positions], options$starts[positions])
  own <- lapply(groups[c("names", "sizes", "columns")], `[`, positions)
  own$divisors <- groups$divisors[positions]
  own$described <- which(vapply(elements, is_described, NA))
  list(c(own, list(kind = "elements", elements = elements)), input, options)
}

# A worker numbers the groups of its share, and the rows that it was sent.
failure_in_whole <- function(failure, groups, positions) {
  i <- attr(failure, "group") <- positions[attr(failure, "group")]
  if (failure$data_error %in% c("not_finite", "overflow", "zero_row")) {
    failure$row <- kept_rows(group_source(groups, i))[failure$row] + 1L
  }
  failure
}

# Runs on a worker.
worker_fit_groups <- function(share, resource_args, groups, input, options) {
  value_or_problem({
    resources <- group_resources(resource_args, groups, options$k, options)
    result <- fit_groups(groups, input, options, resources)
    element <- if (failed(result)) groups$elements[[attr(result, "group")]]
    if (is_described(element) && !is.null(element$kept)) {
      result$row <- match(result$row - 1L, element$kept)
    }
    list(share = share, result = result)
  })
}
