// Sorts and merges lists of options, and reads them row by row.
#include "core/kmeans/options.h"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/hooks.h"
#include "core/base/status.h"
#include "core/math/prices.h"
#include "core/math/topk.h"

#include <math.h>
#include <string.h>

// One pass of a counting sort, by row or by cluster, which keeps the order of equal keys.
static void sort_pairs(const ck_pair *from, int64_t count, bool by_row, int64_t keys,
                       int32_t *starts, ck_pair *to) {
  memset(starts, 0, (size_t)CK_BYTES(starts, keys + 1));
  for (int64_t i = 0; i < count; i++)
    starts[(by_row ? from[i].query : from[i].id) + 1]++;
  for (int64_t key = 0; key < keys; key++)
    starts[key + 1] += starts[key];
  for (int64_t i = 0; i < count; i++)
    to[starts[by_row ? from[i].query : from[i].id]++] = from[i];
}

static int64_t sort_key(const ck_pair *pairs, int64_t i, int64_t count) {
  return i == count ? INT64_MAX : (int64_t)pairs[i].query << 32 | pairs[i].id;
}

static void merge(const ck_option_list *old, const ck_pair *added, int64_t count,
                  ck_option_list *merged) {
  for (int64_t i = 0, j = 0; i < old->count || j < count;) {
    const int64_t old_key = sort_key(old->pairs, i, old->count);
    const int64_t added_key = sort_key(added, j, count);
    merged->pairs[merged->count++] = old_key <= added_key ? old->pairs[i] : added[j];
    i += old_key <= added_key;
    j += added_key <= old_key;
  }
}

// `old` also owns the scratch arrays.
static ck_status add_options(ck_backend *backend, const ck_pair *pairs, int64_t count, int64_t rows,
                             int32_t k, ck_option_list *old, ck_option_list *merged) {
  if (old->count + count > INT32_MAX)
    return ck_fail(backend->error, CK_ERROR_UNSUPPORTED,
                   "With `size`, these rows need too long a list of distances. Use fewer rows.");
  ck_pair *sorted = ck_arena_alloc(&old->memory, count, sizeof *sorted);
  int32_t *starts = ck_arena_alloc(&old->memory, ck_max(rows, k) + 1, sizeof *starts);
  merged->pairs = ck_arena_alloc(&merged->memory, old->count + count, sizeof *merged->pairs);
  CK_TRY(ck_arena_check(&old->memory, backend->error));
  CK_TRY(ck_arena_check(&merged->memory, backend->error));
  sort_pairs(pairs, count, false, k, starts, merged->pairs);
  CK_TRY(ck_poll_hooks(backend->hooks, backend->error));
  sort_pairs(merged->pairs, count, true, rows, starts, sorted);
  CK_TRY(ck_poll_hooks(backend->hooks, backend->error));
  merge(old, sorted, count, merged);
  return CK_OK;
}

ck_status ck_add_options(ck_backend *backend, const ck_pair *pairs, int64_t count, int64_t rows,
                         int32_t k, ck_option_list *options) {
  ck_option_list old = *options;
  *options = (ck_option_list){0};
  const ck_status status = add_options(backend, pairs, count, rows, k, &old, options);
  ck_arena_release(&old.memory);
  return status;
}

static void summarise_row(const ck_priced_args *args, const ck_row_options *row,
                          ck_option_summary *summary) {
  const double lowest = row->priced[0];
  summary->misplaced += ck_costs_more(row->own, row->pairs[0], args->prices);
  for (int32_t i = 1; i < row->count && row->priced[i] < lowest + args->slack; i++)
    summary->near += ck_costs_more(row->pairs[i], row->pairs[0], args->prices);
  if (row->count == CK_NEAR_OPTIONS)
    summary->covered = fmin(summary->covered, row->priced[CK_NEAR_OPTIONS - 1] - lowest);
}

ck_option_summary ck_summarise_options(const ck_option_list *options, const int32_t *labels,
                                       const double *prices, double slack) {
  const ck_priced_args args = {.prices = prices, .slack = slack, .labels = labels};
  const ck_pair *pairs = options->pairs;
  ck_option_summary summary = {.covered = slack};
  for (int32_t i = 0; i < options->count;) {
    ck_row_options row;
    ck_start_options(&args, pairs[i].query, &row);
    do
      ck_show_centre(&args, pairs[i].id, pairs[i].distance, &row);
    while (++i < options->count && pairs[i].query == row.own.query);
    summarise_row(&args, &row, &summary);
  }
  return summary;
}

ck_label_change ck_compare_labels(const ck_option_list *options, const int32_t *before,
                                  const int32_t *after) {
  ck_label_change change = {0};
  double saved = 0;
  double total = 0;
  for (int32_t i = 0; i < options->count; i++) {
    const ck_pair pair = options->pairs[i];
    const bool was_label = pair.id == before[pair.query];
    const bool is_label = pair.id == after[pair.query];
    if (is_label && pair.distance > change.largest_distance)
      change.largest_distance = pair.distance;
    if (was_label == is_label)
      continue;
    change.moved += is_label;
    saved += was_label ? pair.distance : -pair.distance;
    total += pair.distance;
  }
  change.lowers_inertia = saved > 0x1p-46 * total;
  return change;
}
