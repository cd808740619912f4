# The groups (R/kmeans-by-groups.R) of a streamed table. Its rows can be read only once, so the
# columns that `by` names are collected in the same pass.

table_groups <- function(samples, by) {
  grouping <- if (inherits(samples, c("arrow_dplyr_query", "tbl_sql"))) dplyr::group_vars(samples)
  if (length(grouping) > 0L && !is.null(by)) {
    abort_grouped_and_by()
  }
  if (length(grouping) == 0L && is.null(by)) {
    abort_argument("`by` is needed, unless `samples` is grouped. For one fit, use `kmeans_cuda()`.")
  }
  by <- or_default(by, grouping)
  part <- table_part(samples, "samples")
  are_names <- names_columns(by, part$names, part$rows)
  key_positions <- if (are_names) match(by, part$names)
  selected <- setdiff(part$block, key_positions)
  loaded <- loaded_table(part, selected, key_positions)
  if (!are_names) {
    return(groups_by(loaded, by))
  }
  row_groups(loaded, c(check_samples(loaded), list(selected = selected)), loaded$part$keys)
}
