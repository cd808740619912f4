// Decides when bounds are on. They never change a label, so the clock may decide.
//
// A trial costs the grouping of the centres and one slower pass. So it waits until few rows move,
// until the passes have cost more than the grouping will, and until a sample shows that most
// centres are far from a row. Failed trials are spaced ever wider, and bounds go off again once
// they have lost part of a pass.
#include "core/local/yinyang_policy.h"

enum {
  FIRST_TRIAL = 2,   // passes before it; the last of them is timed
  BLIND_TRIAL = 100, // passes after which a trial is cheap enough to need no sample
  TRIAL_SPACING = 4,
  REVIEW_SPACING = 8,
  SAMPLE_ROWS = 128,
  NEAR_SHARE = 8 // a sample passes if under one centre in this many is near
};

#define GROUPING_SECONDS 5e-7 // for each centre, roughly
#define MOST_MOVED 0.15
#define NEAR_FACTOR 1.3 // of a row's squared distance to its own centre
#define MOST_LOST 0.25
#define MOST_SAVED 2.0

void ck_pruner_restart(ck_pruner *pruner, const ck_data *data, double yinyang_t, bool forced) {
  (void)ck_scope_close(&pruner->memory, CK_OK);
  *pruner = (ck_pruner){.data = data,
                        .yinyang_t = yinyang_t,
                        .forced = forced,
                        .skipped = pruner->skipped,
                        .memory = ck_scope_open(data->backend),
                        .next_trial = forced ? 0 : FIRST_TRIAL};
}

static ck_status sample_contrast(ck_scope *scope, const ck_data *data, const double *centres,
                                 int32_t k, bool *has_contrast) {
  const int64_t count = ck_min(SAMPLE_ROWS, data->matrix.rows);
  const int64_t capacity = count * (1 + k / NEAR_SHARE);
  const ck_pairs near = {CK_TAKE(scope, ck_pair, capacity), CK_TAKE(scope, int64_t, 1), capacity};
  double *limits = CK_TAKE(scope, double, count);
  int32_t *labels = CK_TAKE(scope, int32_t, count);
  int32_t *list = CK_TAKE(scope, int32_t, count);
  CK_TRY(ck_scope_check(scope));
  int32_t rows[SAMPLE_ROWS];
  double distances[SAMPLE_ROWS];
  ck_sample_rows(data->matrix.rows, count, 0, rows);
  const ck_span sample = {0, count, list};
  CK_TRY(ck_put(data, list, rows, CK_BYTES(list, count)));
  CK_TRY(ck_assign(data, sample, centres, k, labels));
  const ck_gauge gauge = {data->matrix, centres, labels, limits, false};
  CK_TRY(data->ops->measure(data->backend, gauge, sample));
  CK_TRY(ck_get(data, distances, limits, CK_BYTES(limits, count)));
  for (int64_t i = 0; i < count; i++)
    distances[i] *= NEAR_FACTOR;
  CK_TRY(ck_put(data, limits, distances, CK_BYTES(limits, count)));
  int64_t found = 0;
  CK_TRY(ck_find_below(data, sample, centres, k, limits, near, &found));
  *has_contrast = found <= capacity;
  return CK_OK;
}

// There are as many groups as were asked for, or fewer: to fit the memory on offer, and to be whole
// tiles that are worth a bound.
static ck_status start_bounds(ck_pruner *pruner, ck_bounds_offer offer, const double *centres,
                              int32_t k) {
  const ck_data *data = pruner->data;
  const int64_t fitting = offer.bytes / (int64_t)sizeof(float) - 1;
  const int64_t asked = (int64_t)(pruner->yinyang_t * k);
  const int64_t groups = ck_clamp(asked, 1, ck_min(fitting, CK_MOST_GROUPS));
  const int64_t least = pruner->forced ? 1 : offer.least_group;
  const int64_t size = ck_round_up(ck_max(ck_ceil_div(k, groups), least), offer.tile);
  const int64_t cells = (int64_t)k * data->matrix.columns;
  ck_scope *memory = &pruner->memory;
  ck_bounds *bounds = &pruner->bounds;
  *bounds = (ck_bounds){.groups = (int32_t)ck_ceil_div(k, size), .group_size = (int32_t)size};
  int32_t *order = CK_TAKE(memory, int32_t, 2 * (int64_t)k);
  bounds->previous = CK_TAKE(memory, double, cells);
  bounds->drifts = CK_TAKE(memory, float, k);
  bounds->group_drifts = CK_TAKE(memory, float, bounds->groups);
  bounds->travelled = CK_TAKE(memory, float, bounds->groups);
  bounds->upper = CK_TAKE(memory, float, data->matrix.rows);
  bounds->lower = CK_TAKE(memory, float, data->matrix.rows * bounds->groups);
  bounds->examined = CK_TAKE(memory, int64_t, 1);
  CK_TRY(ck_scope_check(memory));
  const ck_ops *ops = data->ops;
  CK_TRY(
      ops->fill(data->backend, bounds->travelled, 0, CK_BYTES(bounds->travelled, bounds->groups)));
  CK_TRY(ops->fill(data->backend, bounds->examined, 0, sizeof *bounds->examined));
  const ck_matrix previous = ck_doubles(bounds->previous, k, data->matrix.columns);
  CK_TRY(ops->gather(data->backend, ck_doubles(centres, k, previous.columns), (ck_span){0, k, NULL},
                     bounds->previous));
  bounds->order = order;
  bounds->positions = order + k;
  return ck_group_centres(data, previous, bounds->group_size, order);
}

static ck_status try_bounds(ck_pruner *pruner, ck_bounds_offer offer, const double *centres,
                            int32_t k) {
  bool hopeful = pruner->forced || pruner->passes >= BLIND_TRIAL;
  ck_scope scope = ck_scope_open(pruner->data->backend);
  pruner->saved = 0;
  pruner->next_trial = TRIAL_SPACING * (pruner->passes + 1);
  if (!hopeful)
    CK_TRY(ck_scope_close(&scope, sample_contrast(&scope, pruner->data, centres, k, &hopeful)));
  pruner->active = hopeful;
  return hopeful ? start_bounds(pruner, offer, centres, k) : CK_OK;
}

// Waits for the pass that began at `started`, and turns bounds off if they have been losing.
static ck_status review(ck_pruner *pruner, double started) {
  const ck_data *data = pruner->data;
  const ck_bounds *bounds = &pruner->bounds;
  int64_t examined = 0;
  CK_TRY(ck_get(data, &examined, bounds->examined, sizeof examined));
  CK_TRY(data->ops->fill(data->backend, bounds->examined, 0, sizeof examined));
  pruner->skipped +=
      pruner->unreviewed - (double)examined / (double)data->matrix.rows / bounds->groups;
  pruner->unreviewed = 0;
  if (!bounds->primed || pruner->forced)
    return CK_OK;
  const double saved = 1 - (ck_seconds() - started) / pruner->plain_seconds;
  pruner->saved = fmin(pruner->saved + saved, MOST_SAVED);
  pruner->active = pruner->saved > -MOST_LOST;
  pruner->next_trial = ck_max(pruner->next_trial, 2 * pruner->passes);
  return pruner->active ? CK_OK : ck_scope_close(&pruner->memory, CK_OK);
}

static ck_status label_with_bounds(ck_pruner *pruner, ck_bounds_offer offer, const double *centres,
                                   int32_t k) {
  const ck_data *data = pruner->data;
  const ck_ops *ops = data->ops;
  ck_bounds *bounds = &pruner->bounds;
  const double started = ck_seconds();
  CK_TRY(ops->aim(data->backend, ck_doubles(centres, k, data->matrix.columns), bounds->order));
  CK_TRY(ops->drift(data->backend, *bounds));
  CK_SWEEP(data, ck_all_rows(data), bounds->primed ? 1 + k / offer.stretch : k,
           ops->reassign(data->backend, block.span, *bounds, data->nearest))
  // Waiting costs a GPU a tenth of a short pass, so bounds that pay well are seldom reviewed.
  if (++pruner->unreviewed == REVIEW_SPACING || pruner->saved < MOST_SAVED)
    CK_TRY(review(pruner, started));
  bounds->primed = true;
  return CK_OK;
}

ck_status ck_pruner_label(ck_pruner *pruner, const double *centres, int32_t k, double moved) {
  const ck_data *data = pruner->data;
  const bool forced = pruner->forced;
  const ck_bounds_offer offer = data->ops->offer(data->backend, k);
  const bool wanted = pruner->yinyang_t > 0 && (offer.promising || forced);
  if (!forced)
    pruner->next_trial = ck_max(pruner->next_trial, offer.patience);
  const double spent = (double)pruner->passes * pruner->plain_seconds;
  ck_status status = CK_OK;
  if (wanted && !pruner->active && pruner->passes >= pruner->next_trial &&
      (forced || (moved <= MOST_MOVED && spent >= 2 * GROUPING_SECONDS * k)))
    status = try_bounds(pruner, offer, centres, k);
  pruner->passes++;
  const bool bounded = status == CK_OK && pruner->active;
  if (bounded)
    status = label_with_bounds(pruner, offer, centres, k);
  if (status == CK_ERROR_MEMORY) { // the fit goes on without bounds where they find no room
    pruner->active = false;
    pruner->next_trial = INT64_MAX;
    (void)ck_scope_close(&pruner->memory, CK_OK);
  } else if (bounded || status != CK_OK) {
    return status;
  }
  double started = ck_seconds();
  CK_TRY(ck_assign(data, ck_all_rows(data), centres, k, data->nearest));
  pruner->plain_seconds = 0;
  const bool trial_is_due = wanted && pruner->passes >= pruner->next_trial;
  return trial_is_due ? ck_end_phase(data, &started, &pruner->plain_seconds) : CK_OK;
}
