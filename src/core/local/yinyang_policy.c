// Decides when to use Yinyang bounds. They never change a label, so the decision may depend on
// timings.
//
// Trying bounds costs the grouping of the centres and one slower pass. So a trial waits until few
// enough rows move for the back end, the passes so far have taken longer than the grouping will,
// and a sample of rows shows that most centres are far from each. In many columns no centre is far,
// but once a fit has nearly converged (see ck_yinyang_config) the centres move so little that
// bounds still rule them out. The gaps between trials grow. Bounds are dropped again once they have
// lost a quarter of the time of a pass.
#include "core/local/yinyang_policy.h"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/kmeans_args.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/local/assign.h"
#include "core/local/dataset.h"
#include "core/local/group_centres.h"
#include "core/math/topk.h"
#include "core/math/yinyang.h"

enum {
  UNSAMPLED_TRIAL = 100, // passes after which a trial is cheap enough to need no sample
  TRIAL_SPACING = 4,
  REVIEW_SPACING = 4, // passes between reviews, for each pass that bounds have saved
  SAMPLE_ROWS = 128,
  NEAR_SHARE = 8 // bounds are tried if fewer than one centre in this many is near a row
};

#define GROUPING_SECONDS                                                                           \
  5e-7 // for each centre, roughly, and for each GROUPING_COLUMNS of a wide one
#define GROUPING_COLUMNS 1024.0
#define NEAR_FACTOR 1.3 // of a row's squared distance to its own centre
#define LEAST_COST 0.13 // of keeping bounds, as a share of a pass
#define LONG_PASS 5e-3  // seconds
#define MAX_LOST 0.25
#define MAX_SAVED 2.0

void ck_yinyang_restart(ck_yinyang_policy *policy, const ck_dataset *data, double yinyang_t,
                        bool forced) {
  (void)ck_scope_close(&policy->memory, CK_OK);
  *policy = (ck_yinyang_policy){.data = data,
                                .yinyang_t = yinyang_t,
                                .forced = forced,
                                .skipped = policy->skipped,
                                .memory = ck_scope_open(data->backend)};
}

static ck_status sample_has_few_near(ck_scope *scope, const ck_dataset *data, const double *centres,
                                     int32_t k, bool *few_near) {
  const int64_t count = ck_min(SAMPLE_ROWS, data->matrix.rows);
  const int64_t capacity = count * (1 + k / NEAR_SHARE);
  const ck_pairs near = {CK_ALLOC(scope, ck_pair, capacity), CK_ALLOC(scope, int64_t, 1), capacity};
  double *limits = CK_ALLOC(scope, double, count);
  int32_t *labels = CK_ALLOC(scope, int32_t, count);
  int32_t *list = CK_ALLOC(scope, int32_t, count);
  CK_TRY(ck_scope_check(scope));
  int32_t rows[SAMPLE_ROWS];
  double distances[SAMPLE_ROWS];
  ck_sample_rows(data->matrix.rows, count, 0, rows);
  const ck_span sample = {0, count, list};
  CK_TRY(ck_upload(data, list, rows, CK_BYTES(list, count)));
  CK_TRY(ck_assign(data, sample, centres, k, labels));
  const ck_paired_args paired = {data->matrix, centres, labels, limits, false};
  CK_TRY(data->ops->kmeans.paired_distances(data->backend, paired, sample));
  CK_TRY(ck_download(data, distances, limits, CK_BYTES(limits, count)));
  for (int64_t i = 0; i < count; i++)
    distances[i] *= NEAR_FACTOR;
  CK_TRY(ck_upload(data, limits, distances, CK_BYTES(limits, count)));
  int64_t found = 0;
  CK_TRY(ck_range_search(data, sample, centres, k, limits, near, &found));
  *few_near = found <= capacity;
  return CK_OK;
}

// Allocates the bounds and groups the centres. There are yinyang_t * k groups, or fewer: they must
// fit the memory that the back end allows, and each must be whole tiles and large enough to repay
// its bound.
static ck_status start_bounds(ck_yinyang_policy *policy, ck_yinyang_config config,
                              const double *centres, int32_t k) {
  const ck_dataset *data = policy->data;
  const int64_t fitting = config.bytes_per_row / (int64_t)sizeof(float) - 1;
  const int64_t asked = (int64_t)(policy->yinyang_t * k);
  const int64_t groups = ck_clamp(asked, 1, ck_min(fitting, config.max_groups));
  const int64_t least = policy->forced ? 1 : config.min_group_size;
  const int64_t size = ck_round_up(ck_max(ck_ceil_div(k, groups), least), config.tile_centres);
  const int64_t cells = (int64_t)k * data->matrix.columns;
  ck_scope *memory = &policy->memory;
  ck_yinyang_bounds *bounds = &policy->bounds;
  *bounds = (ck_yinyang_bounds){.rows = data->matrix.rows,
                                .groups = (int32_t)ck_ceil_div(k, size),
                                .group_size = (int32_t)size};
  int32_t *order = CK_ALLOC(memory, int32_t, 2 * (int64_t)k);
  bounds->previous = CK_ALLOC(memory, double, cells);
  bounds->drifts = CK_ALLOC(memory, float, k);
  bounds->group_drifts = CK_ALLOC(memory, float, bounds->groups);
  bounds->total_drifts = CK_ALLOC(memory, float, bounds->groups);
  bounds->upper = CK_ALLOC(memory, float, data->matrix.rows);
  bounds->lower = CK_ALLOC(memory, float, data->matrix.rows * bounds->groups);
  bounds->examined = CK_ALLOC(memory, int64_t, 1);
  CK_TRY(ck_scope_check(memory));
  const ck_ops *ops = data->ops;
  CK_TRY(ops->memory.fill(data->backend, bounds->total_drifts, 0,
                          CK_BYTES(bounds->total_drifts, bounds->groups)));
  CK_TRY(ops->memory.fill(data->backend, bounds->examined, 0, sizeof *bounds->examined));
  const ck_matrix previous = ck_doubles(bounds->previous, k, data->matrix.columns);
  CK_TRY(ops->matrix.gather(data->backend, ck_doubles(centres, k, previous.columns),
                            (ck_span){0, k, NULL}, bounds->previous));
  bounds->order = order;
  bounds->positions = order + k;
  return ck_group_centres(data, previous, bounds->group_size, order);
}

static ck_status try_bounds(ck_yinyang_policy *policy, ck_yinyang_config config,
                            const double *centres, int32_t k) {
  bool worthwhile = policy->forced || policy->nearly_converged || policy->passes >= UNSAMPLED_TRIAL;
  ck_scope scope = ck_scope_open(policy->data->backend);
  policy->saved = 0;
  policy->next_trial = TRIAL_SPACING * (policy->passes + 1);
  if (!worthwhile)
    CK_TRY(
        ck_scope_close(&scope, sample_has_few_near(&scope, policy->data, centres, k, &worthwhile)));
  policy->active = worthwhile;
  return worthwhile ? start_bounds(policy, config, centres, k) : CK_OK;
}

// Waits first, since the previous pass may still be running.
static ck_status start_timing(const ck_dataset *data, double *started) {
  CK_TRY(data->ops->synchronize(data->backend));
  *started = ck_seconds();
  return CK_OK;
}

// Waits for the pass that began at `started`, and drops the bounds if they have been costing time.
static ck_status review(ck_yinyang_policy *policy, double started) {
  const ck_dataset *data = policy->data;
  const ck_yinyang_bounds *bounds = &policy->bounds;
  int64_t examined = 0;
  CK_TRY(ck_download(data, &examined, bounds->examined, sizeof examined));
  CK_TRY(data->ops->memory.fill(data->backend, bounds->examined, 0, sizeof examined));
  const double passes = policy->unreviewed;
  const double skipped = passes - (double)examined / (double)data->matrix.rows / bounds->groups;
  policy->skipped += skipped;
  policy->unreviewed = 0;
  if (!bounds->initialised || policy->forced)
    return CK_OK;
  // The pass without bounds may have been a process's first, which also loads the kernels. So the
  // work that was skipped caps the time that counts as saved.
  const double saved =
      fmin(1 - (ck_seconds() - started) / policy->plain_seconds, skipped / passes - LEAST_COST);
  policy->saved = fmin(policy->saved + passes * saved, MAX_SAVED);
  policy->active = policy->saved > -MAX_LOST;
  policy->next_trial = ck_max(policy->next_trial, 2 * policy->passes);
  return policy->active ? CK_OK : ck_scope_close(&policy->memory, CK_OK);
}

static ck_status label_with_bounds(ck_yinyang_policy *policy, ck_yinyang_config config,
                                   const double *centres, int32_t k) {
  const ck_dataset *data = policy->data;
  const ck_ops *ops = data->ops;
  const ck_prepared *prepared = data->prepared;
  ck_yinyang_bounds *bounds = &policy->bounds;
  // The waits cost a GPU a tenth of a short pass, so bounds that have saved more are then reviewed
  // less often.
  const bool is_reviewed =
      ++policy->unreviewed > REVIEW_SPACING * policy->saved || policy->plain_seconds > LONG_PASS;
  double started = 0;
  if (is_reviewed)
    CK_TRY(start_timing(data, &started));
  CK_TRY(ck_prepare_centres(data, centres, k, bounds->order));
  CK_TRY(ops->kmeans.yinyang_drift(data->backend, prepared->centres, *bounds));
  CK_FOR_BLOCKS(data, ck_all_rows(data), bounds->initialised ? 1 + k / config.block_factor : k,
                ops->kmeans.assign_yinyang(data->backend, prepared->rows, prepared->centres,
                                           block.span, *bounds, data->nearest))
  if (is_reviewed)
    CK_TRY(review(policy, started));
  bounds->initialised = true;
  return CK_OK;
}

// A fit that has nearly converged gets a trial after one more pass, which is timed. It gets another
// whenever the share of rows that move has fallen by a further factor of TRIAL_SPACING.
static void schedule_trial(ck_yinyang_policy *policy, ck_yinyang_config config, double moved) {
  const double threshold = policy->nearly_converged ? policy->moved_at_trial / TRIAL_SPACING
                                                    : config.nearly_converged_share;
  if (!policy->active && policy->passes > 0 && moved < threshold) {
    policy->nearly_converged = true;
    policy->moved_at_trial = moved;
    policy->next_trial = policy->passes + 1;
  } else if (!policy->nearly_converged) {
    policy->next_trial = ck_max(policy->next_trial, config.min_passes);
  }
}

ck_status ck_yinyang_assign(ck_yinyang_policy *policy, const double *centres, int32_t k,
                            double moved) {
  const ck_dataset *data = policy->data;
  const bool forced = policy->forced;
  const ck_yinyang_config config =
      data->ops->kmeans.yinyang_config(data->backend, data->prepared->rows, k);
  const bool wanted = policy->yinyang_t > 0 && (config.worthwhile || forced);
  if (!forced)
    schedule_trial(policy, config, moved);
  const double spent = (double)policy->passes * policy->plain_seconds;
  const double grouping = GROUPING_SECONDS * k * fmax(1, data->matrix.columns / GROUPING_COLUMNS);
  ck_status status = CK_OK;
  if (wanted && !policy->active && policy->passes >= policy->next_trial &&
      (forced || (moved <= config.max_moved && spent >= 2 * grouping)))
    status = try_bounds(policy, config, centres, k);
  policy->passes++;
  const bool bounded = status == CK_OK && policy->active;
  if (bounded)
    status = label_with_bounds(policy, config, centres, k);
  if (status == CK_ERROR_MEMORY) { // without memory for bounds, the fit goes on without them
    policy->active = false;
    policy->yinyang_t = 0;
    (void)ck_scope_close(&policy->memory, CK_OK);
  } else if (bounded || status != CK_OK) {
    return status;
  }
  const bool trial_is_due = wanted && policy->passes >= policy->next_trial;
  double started = 0;
  if (trial_is_due)
    CK_TRY(start_timing(data, &started));
  CK_TRY(ck_assign(data, ck_all_rows(data), centres, k, data->nearest));
  policy->plain_seconds = 0;
  return trial_is_due ? ck_end_phase(data, &started, &policy->plain_seconds) : CK_OK;
}
