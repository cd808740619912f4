// Keeps the labels and the prices between passes, since the work of an assignment grows with the
// change in the prices. While many rows move, it first estimates that change from samples of the
// rows, from the smallest to the largest.
#include "core/kmeans/size_limits.h"

#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/distributed/collectives.h"
#include "core/distributed/shard_set.h"
#include "core/kmeans/column_generation.h"
#include "core/kmeans/options.h"
#include "core/kmeans/params.h"
#include "core/kmeans/transport.h"
#include "core/shard/task.h"

#include <math.h>
#include <string.h>

enum {
  // A sample takes one in this many rows of each cluster of the next larger level. It takes the
  // square of that if the clusters still get LARGE_SAMPLE rows each.
  SAMPLE_STEP = 6,
  LARGE_SAMPLE = 64,
  MAX_LEVELS = 12,
  // Samples are used if the last pass moved more than one row in this many.
  MANY_MOVED = 10
};

// A price this many times the distances has too few bits left to tell those apart.
#define LARGEST_PRICE_RATIO 0x1p20

struct ck_size_limits {
  ck_shard_set *shards;
  int32_t k;
  double *prices;
  ck_assignment levels[MAX_LEVELS]; // all rows, and then ever smaller samples
  int32_t steps[MAX_LEVELS];        // of each sample
  int32_t n_levels;
  int32_t *seen;  // scratch, for each cluster
  int64_t moved;  // rows, in the last pass
  int32_t passes; // since the last restart, up to 2
};

static ck_size_range range_for(const ck_kmeans_params *params, int64_t rows, int32_t k) {
  if (params->size_rule == CK_SIZES_EQUAL)
    return (ck_size_range){(int32_t)(rows / k), (int32_t)ck_ceil_div(rows, k)};
  return (ck_size_range){params->least_size, (int32_t)ck_min(params->most_size, rows)};
}

ck_status ck_check_size_limits(const ck_kmeans_params *params, int64_t rows, int32_t k,
                               ck_error *error) {
  const ck_size_range range = range_for(params, rows, k);
  const bool too_few = (int64_t)range.least * k > rows;
  if (params->size_rule == CK_SIZES_FREE || (!too_few && (int64_t)range.most * k >= rows))
    return CK_OK;
  const double limit = too_few ? range.least : range.most;
  return ck_fail(error, CK_ERROR_ARGUMENT,
                 "`size` cannot be met. The number of rows, %.0f, is %s the number of clusters "
                 "times their %s size: %.0f * %.0f = %.0f.",
                 (double)rows, too_few ? "below" : "above", too_few ? "least" : "greatest",
                 (double)k, limit, k * limit);
}

static int32_t sample_step(int64_t rows, int32_t k) {
  const int32_t square = SAMPLE_STEP * SAMPLE_STEP;
  return rows / square / k >= LARGE_SAMPLE ? square : SAMPLE_STEP;
}

static void open_level(ck_scope *scope, int64_t rows, ck_size_limits *self) {
  ck_assignment *level = &self->levels[self->n_levels];
  level->rows = self->n_levels++ == 0 ? NULL : CK_ALLOC_HOST(scope, int32_t, rows);
  level->count = rows;
  level->limits = CK_ALLOC_HOST(scope, ck_size_range, self->k);
  level->labels = CK_ALLOC_HOST(scope, int32_t, rows);
  level->sizes = CK_ALLOC_HOST(scope, int32_t, self->k);
}

// The smallest sample has at least one row for each cluster, on average.
ck_status ck_size_limits_open(ck_scope *scope, ck_shard_set *shards, const ck_kmeans_params *params,
                              int32_t k, bool may_be_empty, ck_size_limits **opened) {
  int64_t rows = shards->root.matrix.rows;
  ck_size_range range = range_for(params, rows, k);
  range.least = (int32_t)ck_max(range.least, !may_be_empty);
  ck_size_limits *self = *opened = CK_ALLOC_HOST(scope, ck_size_limits, 1);
  CK_TRY(ck_scope_check(scope));
  *self = (ck_size_limits){.shards = shards, .k = k};
  self->prices = CK_ALLOC_HOST(scope, double, k);
  self->seen = CK_ALLOC_HOST(scope, int32_t, k);
  open_level(scope, rows, self);
  while (self->n_levels < MAX_LEVELS && rows / SAMPLE_STEP >= k) {
    self->steps[self->n_levels] = sample_step(rows, k);
    rows /= self->steps[self->n_levels];
    open_level(scope, rows + 2 * (int64_t)k, self); // rounding in the clusters adds fewer than 2 k
  }
  CK_TRY(ck_scope_check(scope));
  for (int32_t c = 0; c < k; c++)
    self->levels->limits[c] = range;
  return CK_OK;
}

// Any labels within the limits will do as a start. Those of equal sizes always are.
static void start_again(ck_size_limits *self) {
  ck_assignment *all = self->levels;
  memset(self->prices, 0, (size_t)CK_BYTES(self->prices, self->k));
  memset(all->sizes, 0, (size_t)CK_BYTES(all->sizes, self->k));
  for (int64_t i = 0; i < all->count; i++) {
    all->labels[i] = (int32_t)(i % self->k);
    all->sizes[all->labels[i]]++;
  }
  for (ck_assignment *level = all; level < all + self->n_levels; level++) {
    level->wanted_slack = 0;
    level->most_slack = INFINITY;
  }
  self->moved = all->count;
  self->passes = 0;
}

// A systematic sample from each cluster. Its rows keep their labels, and each cluster may grow or
// shrink by the same share as in the larger level. So the sample's prices change only as far as the
// centres' moves call for, and not by the chance of which rows it has.
static void draw_sample(ck_size_limits *self, int32_t level) {
  const ck_assignment *from = &self->levels[level - 1];
  ck_assignment *sample = &self->levels[level];
  const int32_t step = self->steps[level];
  for (int32_t c = 0; c < self->k; c++) {
    self->seen[c] = c % step;
    sample->sizes[c] = 0;
  }
  sample->count = 0;
  for (int64_t i = 0; i < from->count; i++) {
    const int32_t c = from->labels[i];
    if (++self->seen[c] < step)
      continue;
    self->seen[c] = 0;
    sample->sizes[c]++;
    sample->rows[sample->count] = from->rows == NULL ? (int32_t)i : from->rows[i];
    sample->labels[sample->count++] = c;
  }
  for (int32_t c = 0; c < self->k; c++) {
    const int32_t size = sample->sizes[c];
    sample->limits[c] = (ck_size_range){size - (from->sizes[c] - from->limits[c].least) / step,
                                        size + (from->limits[c].most - from->sizes[c]) / step};
  }
}

// In the first two passes a level has no slack of its own to go by, and takes it from its sample.
static ck_status estimate_prices(ck_size_limits *self, ck_task_centres centres) {
  for (int32_t level = 1; level < self->n_levels; level++)
    draw_sample(self, level);
  for (ck_assignment *sample = self->levels + self->n_levels - 1; sample > self->levels; sample--) {
    ck_label_change unused;
    CK_TRY(ck_optimise_labels(self->shards, centres, self->prices, sample, &unused));
    if (self->passes < 2) {
      sample[-1].wanted_slack = sample->wanted_slack / 2;
      sample[-1].most_slack = sample->most_slack;
    }
  }
  return CK_OK;
}

static double largest_price(const ck_size_limits *self) {
  double largest = 0;
  for (int32_t c = 0; c < self->k; c++)
    largest = fmax(largest, fabs(self->prices[c]));
  return largest;
}

// Between groups of rows that lie far apart, prices may stay far larger than they need be. From 0
// they grow only as far as they must.
ck_status ck_assign_within_limits(ck_size_limits *self, const double *centres, bool restart,
                                  const int32_t **labels) {
  const ck_task_centres at_root = ck_root_centres(self->shards, centres, self->k);
  ck_assignment *all = self->levels;
  if (restart)
    start_again(self);
  if (self->moved * MANY_MOVED > all->count)
    CK_TRY(estimate_prices(self, at_root));
  ck_label_change change;
  CK_TRY(ck_optimise_labels(self->shards, at_root, self->prices, all, &change));
  self->moved = change.moved;
  self->passes += self->passes < 2;
  *labels = all->labels;
  if (largest_price(self) <= LARGEST_PRICE_RATIO * change.largest_distance)
    return CK_OK;
  memset(self->prices, 0, (size_t)CK_BYTES(self->prices, self->k));
  return ck_optimise_labels(self->shards, at_root, self->prices, all, &change);
}
