// Chooses the origin and the scale that give the filter's rounded rows the most precision.
#include "core/distributed/frame.h"

#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/selection.h"
#include "core/base/status.h"
#include "core/distributed/collectives.h"
#include "core/distributed/shard_set.h"
#include "core/local/dataset.h"
#include "core/math/error_bound.h"
#include "core/math/float_bits.h"
#include "core/math/normalise.h"
#include "core/shard/workload.h"

// The origin is the median of this many rows, which outliers do not affect. Its sampling error adds
// about 2.5% to a row's squared norm.
enum { SAMPLE = 63 };

// The scale takes a typical row's largest cell to just below 2^4, which leaves half precision 11
// powers of two above and 18 below. It is at most 2^LARGEST_SHIFT, so that what underflows in a
// reference distance stays negligible in the frame's units.
enum { TYPICAL_HIGH = 4, LARGEST_SHIFT = 400 };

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
  double extents[SAMPLE] = {0};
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

// Copies up to SAMPLE of the first `all` rows to the host, and gives their number.
static ck_status sample_rows(ck_scope *scope, ck_shard_set *shards, int64_t all, double *sample,
                             int32_t *count) {
  *count = (int32_t)ck_min(SAMPLE, all);
  const int64_t cells = (int64_t)*count * shards->root.matrix.columns;
  double *gathered = CK_ALLOC(scope, double, cells);
  CK_TRY(ck_scope_check(scope));
  int32_t rows[SAMPLE] = {0};
  ck_sample_rows(all, *count, 0, rows);
  CK_TRY(ck_gather_rows(shards, rows, *count, gathered));
  return ck_download(&shards->root, sample, gathered, CK_BYTES(sample, cells));
}

static int32_t sample_centres(const ck_dataset *data, const double *by_column, int64_t k,
                              double *sample) {
  const int32_t count = (int32_t)ck_min(SAMPLE, k);
  const int64_t columns = data->matrix.columns;
  int32_t picks[SAMPLE] = {0};
  ck_sample_rows(k, count, 0, picks);
  for (int32_t i = 0; i < count; i++)
    for (int64_t j = 0; j < columns; j++)
      sample[i * columns + j] = ck_scale(by_column[j * k + picks[i]], data->shift);
  return count;
}

static bool too_small(int32_t typical) {
  return typical < MIN_TYPICAL_HIGH && typical > -CK_NO_BITS;
}

// Called if the rows lie too close together. That does no harm if they are compared only with fixed
// centres, or with a search's samples, and those lie farther from them.
static ck_status check_targets(ck_scope *scope, ck_shard_set *shards, const ck_workload *workload,
                               const double *given, const double *origin) {
  const ck_dataset *data = &shards->root;
  if (workload->fits)
    return too_wide(data);
  double *sample = CK_ALLOC_HOST(scope, double, (int64_t)SAMPLE * data->matrix.columns);
  CK_TRY(ck_scope_check(scope));
  int32_t count = 0;
  if (given != NULL)
    count = sample_centres(data, given, workload->k, sample);
  else
    CK_TRY(sample_rows(scope, shards, workload->samples, sample, &count));
  return too_small(typical_high(data, sample, count, origin)) ? too_wide(data) : CK_OK;
}

static ck_status choose(ck_scope *scope, ck_shard_set *shards, const ck_workload *workload,
                        const double *given, double *medians, ck_frame *frame) {
  const ck_dataset *data = &shards->root;
  const int64_t columns = data->matrix.columns;
  double *sample = CK_ALLOC_HOST(scope, double, ck_min(SAMPLE, data->matrix.rows) * columns);
  CK_TRY(ck_scope_check(scope));
  int32_t count = 0;
  CK_TRY(sample_rows(scope, shards, data->matrix.rows, sample, &count));
  for (int64_t j = 0; j < columns; j++) {
    double column[SAMPLE] = {0};
    for (int32_t i = 0; i < count; i++)
      column[i] = sample[i * columns + j];
    medians[j] = median(column, count);
  }
  const int32_t typical = typical_high(data, sample, count, medians);
  if (data->shift != 0 && too_small(typical))
    CK_TRY(check_targets(scope, shards, workload, given, medians));
  const int32_t shift = TYPICAL_HIGH - typical;
  *frame = (ck_frame){medians, ck_scale(1, (int32_t)ck_min(shift, LARGEST_SHIFT))};
  return CK_OK;
}

ck_status ck_choose_frame(ck_shard_set *shards, const ck_workload *workload, const double *given,
                          double *origin, ck_frame *frame) {
  ck_scope scope = ck_scope_open(shards->root.backend);
  return ck_scope_close(&scope, choose(&scope, shards, workload, given, origin, frame));
}
