// Chooses the origin and the scale that give the filter's rounded rows the most precision.
#include "core/distributed/frame.h"

#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/selection.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/distributed/collectives.h"
#include "core/distributed/shard_set.h"
#include "core/local/dataset.h"
#include "core/math/error_bound.h"
#include "core/math/float_bits.h"
#include "core/math/normalise.h"
#include "core/shard/workload.h"

#include <string.h>

// The scale takes a typical row's largest cell to just below 2^4, which leaves half precision 11
// powers of two above and 18 below. It is at most 2^LARGEST_SHIFT, so that what underflows in a
// reference distance stays negligible in the frame's units.
enum { TYPICAL_HIGH = 4, LARGEST_SHIFT = 400 };

// A frame that is not chosen from a sample takes the largest cell to just below this power of two.
enum { LARGEST_HIGH = 10 };

// Scaling for one huge value can leave the differences that a job compares below this power of
// two. Their squares would then keep too few bits, so such input is refused.
enum { MIN_TYPICAL_HIGH = -520 };

static double median(double *values, int32_t count) {
  return ck_nth(values, count, count / 2);
}

// The power of two above a typical row's largest distance from the origin in any one column.
static int32_t typical_high(const ck_dataset *data, const double *sample, int32_t count,
                            const double *origin) {
  const int64_t columns = data->matrix.columns;
  double extents[CK_FRAME_SAMPLE] = {0};
  int32_t off_origin = 0;
  for (int32_t i = 0; i < count; i++) {
    for (int64_t j = 0; j < columns; j++) {
      const double offset = fabs(sample[i * columns + j] - origin[j]);
      extents[off_origin] = offset > extents[off_origin] ? offset : extents[off_origin];
    }
    off_origin += extents[off_origin] > 0;
  }
  if (off_origin > 0)
    return ck_range_of(median(extents, off_origin)).high;
  int32_t high = -CK_NO_BITS;
  for (int64_t j = 0; j < columns; j++)
    high = (int32_t)ck_max(high, data->ranges[j].high);
  return high;
}

static ck_status too_wide(const ck_dataset *data) {
  return ck_fail(
      data->backend->error, CK_ERROR_ARGUMENT,
      "A value near 1e%+.0f, in the rows or the centres, is so far from the others that no "
      "scaling keeps all squared distances in a double. If it stands for missing data, "
      "replace it with NA.",
      floor((CK_SAFE_HIGH - data->shift) * 0.30103));
}

// Copies a sample of the rows to the host, and gives their number.
static ck_status sample_rows(ck_scope *scope, ck_shard_set *shards, double *sample,
                             int32_t *count) {
  const int64_t all = shards->root.matrix.rows;
  *count = (int32_t)ck_min(CK_FRAME_SAMPLE, all);
  const int64_t cells = (int64_t)*count * shards->root.matrix.columns;
  double *gathered = CK_ALLOC(scope, double, cells);
  CK_TRY(ck_scope_check(scope));
  int32_t rows[CK_FRAME_SAMPLE] = {0};
  ck_sample_rows(all, *count, 0, rows);
  CK_TRY(ck_gather_rows(shards, rows, *count, gathered));
  return ck_download(&shards->root, sample, gathered, CK_BYTES(sample, cells));
}

static int32_t sample_targets(const ck_dataset *data, const double *by_column, int64_t k,
                              double *sample) {
  const int32_t count = (int32_t)ck_min(CK_FRAME_SAMPLE, k);
  const int64_t columns = data->matrix.columns;
  int32_t picks[CK_FRAME_SAMPLE] = {0};
  ck_sample_rows(k, count, 0, picks);
  for (int32_t i = 0; i < count; i++)
    for (int64_t j = 0; j < columns; j++)
      sample[i * columns + j] = ck_scale(by_column[j * k + picks[i]], data->shift);
  return count;
}

static bool too_small(int32_t typical) {
  return typical < MIN_TYPICAL_HIGH && typical > -CK_NO_BITS;
}

// Called if the rows lie too close together. That does no harm if they are compared only with
// targets that stay fixed, and those lie farther from them.
static ck_status check_targets(ck_scope *scope, const ck_dataset *data, const ck_workload *workload,
                               ck_targets targets, const double *origin) {
  if (workload->fits || targets.count == 0)
    return too_wide(data);
  double *sample = CK_ALLOC_HOST(scope, double, (int64_t)CK_FRAME_SAMPLE * data->matrix.columns);
  CK_TRY(ck_scope_check(scope));
  const int32_t count = sample_targets(data, targets.by_column, targets.count, sample);
  return too_small(typical_high(data, sample, count, origin)) ? too_wide(data) : CK_OK;
}

static ck_status choose(ck_scope *scope, ck_shard_set *shards, const ck_workload *workload,
                        ck_targets targets, double *medians, ck_frame *frame) {
  const ck_dataset *data = &shards->root;
  const int64_t columns = data->matrix.columns;
  double *sample =
      CK_ALLOC_HOST(scope, double, ck_min(CK_FRAME_SAMPLE, data->matrix.rows) * columns);
  CK_TRY(ck_scope_check(scope));
  int32_t count = 0;
  CK_TRY(sample_rows(scope, shards, sample, &count));
  for (int64_t j = 0; j < columns; j++) {
    double column[CK_FRAME_SAMPLE] = {0};
    for (int32_t i = 0; i < count; i++)
      column[i] = sample[i * columns + j];
    medians[j] = median(column, count);
  }
  const int32_t typical = typical_high(data, sample, count, medians);
  if (data->shift != 0 && too_small(typical))
    CK_TRY(check_targets(scope, data, workload, targets, medians));
  const int32_t shift = TYPICAL_HIGH - typical;
  *frame = (ck_frame){medians, ck_scale(1, (int32_t)ck_min(shift, LARGEST_SHIFT))};
  return CK_OK;
}

double ck_scale_for_largest(int32_t high) {
  return ck_scale(1, (int32_t)ck_min(LARGEST_HIGH - high, LARGEST_SHIFT));
}

// Inner products need the origin 0. Compressed samples are not rounded, so any frame does for them.
// Neither needs a sample of the rows, except to check their scaling.
ck_status ck_choose_frame(ck_shard_set *shards, const ck_workload *workload, ck_targets targets,
                          double *origin, ck_frame *frame) {
  const ck_dataset *root = &shards->root;
  const int32_t columns = root->matrix.columns;
  const bool at_zero = root->metric == CK_METRIC_DOT || shards->compresses;
  ck_scope scope = ck_scope_open(root->backend);
  if (!at_zero || root->shift != 0)
    CK_TRY(ck_scope_close(&scope, choose(&scope, shards, workload, targets, origin, frame)));
  if (at_zero) {
    memset(origin, 0, (size_t)columns * sizeof *origin);
    *frame = (ck_frame){origin, ck_scale_for_largest(ck_range_union(root->ranges, columns).high)};
  }
  return CK_OK;
}
