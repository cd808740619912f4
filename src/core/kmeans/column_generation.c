// Column generation for the transportation problem. A priced search (math/prices.h) adds to the
// rows' options, transport.c finds the best labels and prices for those options alone, and that
// repeats. A row's label is always among its options, so there is always a solution.
//
// The labels are optimal once every row is at its cheapest centre. The next search shows that, but
// is not needed if the prices have changed by less than the last one covered. The slack affects
// only the work, and which of several optima is found. Every decision depends only on reference
// distances, so it is the same for all back ends and shards.
#include "core/kmeans/column_generation.h"

#include "core/backend/scope.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/distributed/collectives.h"
#include "core/distributed/shard_set.h"
#include "core/kmeans/options.h"
#include "core/kmeans/tied_cycles.h"
#include "core/kmeans/transport.h"
#include "core/math/prices.h"
#include "core/math/topk.h"
#include "core/shard/task.h"

#include <math.h>
#include <string.h>

// With up to FEW_ROWS rows the slack is infinite. With more, the slack may still be large enough
// for FEW_OPTIONS near options.
enum { FEW_ROWS = 2000, FEW_OPTIONS = 4096 };

// One call's state.
typedef struct {
  ck_shard_set *shards;
  ck_task_centres centres;
  double *prices;
  ck_assignment *assignment;
  ck_option_list options;
} optimisation;

// The number of near options grows about in proportion to the slack. A search should list as many
// of them as there are misplaced rows, and one more for every 16 rows.
static double most_slack_after(const ck_assignment *assignment, double slack,
                               ck_option_summary summary) {
  const double wanted = (double)summary.misplaced + (double)assignment->count / 16 + FEW_OPTIONS;
  return summary.near == 0 ? INFINITY : slack * fmax(wanted / (double)summary.near, 0.25);
}

static ck_status search(optimisation *self, int32_t earlier_searches, ck_option_summary *summary) {
  ck_assignment *own = self->assignment;
  const double slack = own->count <= FEW_ROWS ? INFINITY : fmin(own->wanted_slack, own->most_slack);
  const ck_priced_search_task task = {.list = {own->rows, own->count},
                                      .all_rows = own->rows == NULL,
                                      .labels = own->labels,
                                      .centres = self->centres,
                                      .prices = self->prices,
                                      .slack = slack,
                                      .earlier_searches = earlier_searches};
  const ck_pair *found = NULL;
  int64_t count = 0;
  CK_TRY(ck_find_options(self->shards, task, &found, &count));
  CK_TRY(ck_add_options(self->shards->root.backend, found, count, own->count, self->centres.k,
                        &self->options));
  *summary = ck_summarise_options(&self->options, own->labels, self->prices, slack);
  own->most_slack = most_slack_after(own, slack, *summary);
  return CK_OK;
}

// Prices that change by much more than the distances lose the bits that tell those apart. Some rows
// are then left misplaced, and solving again from the new prices mends that.
static ck_status solve(const optimisation *self, double likely_change) {
  enum { MOST_TRIES = 4 };
  const ck_assignment *own = self->assignment;
  const ck_option_list *options = &self->options;
  const ck_transport problem = {self->centres.k, own->limits, options->pairs, options->count,
                                own->labels,     own->sizes,  self->prices,   likely_change};
  for (int32_t tries = 0; tries < MOST_TRIES; tries++) {
    CK_TRY(ck_solve_transport(self->shards->root.backend, &problem));
    if (ck_summarise_options(options, own->labels, self->prices, 0).misplaced == 0)
      break;
  }
  return CK_OK;
}

// `searched` is scratch for the prices. The loop ends, since there are only so many options.
static ck_status search_and_solve(optimisation *self, double *searched) {
  const int32_t k = self->centres.k;
  for (int32_t searches = 0;; searches++) {
    const int32_t known = self->options.count;
    ck_option_summary summary;
    CK_TRY(search(self, searches, &summary));
    if (searches > 0 && (summary.misplaced == 0 || self->options.count == known))
      return CK_OK;
    memcpy(searched, self->prices, (size_t)CK_BYTES(searched, k));
    CK_TRY(solve(self, summary.covered));
    const double change = ck_price_change(searched, self->prices, k);
    if (change <= summary.covered)
      return CK_OK;
    self->assignment->wanted_slack = change / 2;
  }
}

static void *copy_of(ck_scope *scope, const void *values, int64_t bytes) {
  void *copy = ck_arena_alloc(&scope->host, bytes, 1);
  return copy == NULL ? NULL : memcpy(copy, values, (size_t)bytes);
}

// A fit can end only if rows stop moving, so it undoes moves that gain nothing.
static ck_status optimise(ck_scope *scope, optimisation *self, ck_label_change *change) {
  ck_assignment *own = self->assignment;
  const int32_t k = self->centres.k;
  const int32_t *labels = copy_of(scope, own->labels, CK_BYTES(labels, own->count));
  const int32_t *sizes = copy_of(scope, own->sizes, CK_BYTES(sizes, k));
  const double *prices = copy_of(scope, self->prices, CK_BYTES(prices, k));
  double *searched = CK_ALLOC_HOST(scope, double, k);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(search_and_solve(self, searched));
  own->wanted_slack = 1.5 * ck_price_change(prices, self->prices, k);
  CK_TRY(ck_undo_tied_cycles(scope, &self->options, self->prices, k, labels, own->labels));
  *change = ck_compare_labels(&self->options, labels, own->labels);
  if (change->lowers_inertia)
    return CK_OK;
  change->moved = 0;
  memcpy(own->labels, labels, (size_t)CK_BYTES(labels, own->count));
  memcpy(own->sizes, sizes, (size_t)CK_BYTES(sizes, k));
  return CK_OK;
}

ck_status ck_optimise_labels(ck_shard_set *shards, ck_task_centres centres, double *prices,
                             ck_assignment *assignment, ck_label_change *change) {
  ck_scope scope = ck_scope_open(shards->root.backend);
  optimisation self = {.shards = shards, .centres = centres, .assignment = assignment};
  self.prices = prices;
  const ck_status status = optimise(&scope, &self, change);
  ck_arena_release(&self.options.memory);
  return ck_scope_close(&scope, status);
}
