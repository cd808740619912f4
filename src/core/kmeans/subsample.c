// Subsamples by a threshold on the weights. Every row whose weight reaches the threshold is heavy,
// and is taken with its own weight. The remaining places go to draws among the light rows, in
// proportion to their weights, and share the light rows' total weight equally. So weighted sums
// over a subsample are unbiased, no heavy row is missed, and no places are spent on repeating one.
//
// The threshold is a power of two, and the weights of a subsample are in units of it.
#include "core/kmeans/subsample.h"

#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/hooks.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/local/dataset.h"
#include "core/math/float_bits.h"
#include "core/math/rng.h"
#include "core/math/weighted_sample.h"

#include <float.h>
#include <math.h>

enum {
  // ck_range_of(weight).high is between these two for a positive weight.
  MIN_HIGH = -1073,
  BINS = CK_FINITE_HIGH - MIN_HIGH + 1,
  // The threshold is at most this many powers of two below the largest weight, so that a
  // subsample's weights are finite.
  MAX_SPREAD = 900,
  ROWS_PER_POLL = 1 << 22
};

// The positive weights by their power of two: bin b has those below 2^(MIN_HIGH + b), down to half
// of that.
typedef struct {
  int64_t counts[BINS];
  double sums[BINS]; // in units of the bin's upper limit
  int64_t positive;
  ck_range range;
  bool all_equal;
} histogram;

static ck_status count_weights(const ck_input *input, histogram *bins, ck_error *error) {
  const double *weights = input->weights;
  bins->range = ck_range_empty();
  bins->all_equal = true;
  for (int64_t row = 0; row < input->source->rows; row++) {
    if (row % ROWS_PER_POLL == 0)
      CK_TRY(ck_poll_hooks(&input->hooks, error));
    bins->all_equal = bins->all_equal && weights[row] == weights[0];
    if (weights[row] == 0)
      continue;
    const ck_range range = ck_range_of(weights[row]);
    bins->counts[range.high - MIN_HIGH]++;
    bins->sums[range.high - MIN_HIGH] += ck_scale(weights[row], -range.high);
    bins->positive++;
    bins->range = ck_range_join(bins->range, range);
  }
  return CK_OK;
}

// The exponent of the least threshold that is worth trying. A lower one would make no more rows
// heavy, and would let a subsample of all rows outweigh `count` draws without limit.
static int32_t least_exponent(const histogram *bins, int64_t count) {
  int32_t below_all = MIN_HIGH - 1;
  while (below_all < bins->range.high && bins->counts[below_all + 1 - MIN_HIGH] == 0)
    below_all++;
  double total = 0; // in units of 2^range.high
  for (int32_t high = below_all + 1; high <= bins->range.high; high++)
    total = total / 2 + bins->sums[high - MIN_HIGH];
  const int32_t per_draw = bins->range.high + ck_range_of(total / (double)count).high - 1;
  return (int32_t)ck_max(ck_min(below_all, per_draw), bins->range.high - MAX_SPREAD);
}

// Finds the lowest threshold 2^*exponent at which the heavy rows, and one draw for each threshold's
// worth of the light rows' weight, fit into `count`. It returns the light rows' weight in units of
// the threshold. If no threshold fits, no row is heavy.
static double choose_threshold(const histogram *bins, int64_t count, int32_t *exponent,
                               int64_t *n_heavy) {
  const int32_t least = least_exponent(bins, count);
  double light = 0;
  *n_heavy = bins->positive;
  for (*exponent = MIN_HIGH - 1; *exponent < bins->range.high;) {
    const bool fits = (double)*n_heavy + ceil(light) <= (double)count;
    if (fits && *exponent >= least)
      break;
    const int32_t bin = ++*exponent - MIN_HIGH;
    light = light / 2 + bins->sums[bin];
    *n_heavy -= bins->counts[bin];
  }
  return light;
}

static ck_status split_rows(ck_arena *memory, const ck_input *input, const histogram *bins,
                            ck_subsampler *sampler, ck_error *error) {
  int32_t exponent = 0;
  const double light = choose_threshold(bins, sampler->count, &exponent, &sampler->n_heavy);
  ck_sampler *rows = &sampler->light;
  rows->weights = input->weights;
  rows->weight_shift = -exponent;
  rows->skips_heavy = true;
  sampler->heavy = ck_arena_alloc(memory, sampler->n_heavy, sizeof *sampler->heavy);
  sampler->running =
      ck_arena_alloc(memory, ck_ceil_div(rows->rows, CK_SAMPLER_BLOCK), sizeof *sampler->running);
  CK_TRY(ck_arena_check(memory, error));
  for (int64_t row = 0, found = 0; found < sampler->n_heavy; row++)
    if (ck_scale(rows->weights[row], -exponent) >= 1)
      sampler->heavy[found++] = (int32_t)row;
  CK_TRY(ck_poll_hooks(&input->hooks, error));
  sampler->shift = ck_int_weight_shift(rows, fmin(light, 1));
  const bool any_light =
      light > 0 && ck_sampler_totals(rows, sampler->shift, 1, sampler->running) > 0;
  sampler->draws = any_light ? sampler->count - sampler->n_heavy : 0;
  sampler->per_draw = sampler->n_heavy > 0 && any_light ? light / (double)sampler->draws : 1;
  const ck_range heavy = {(int32_t)ck_max(bins->range.low - exponent, 1 - DBL_MANT_DIG),
                          bins->range.high - exponent};
  sampler->range = ck_range_join(ck_range_of(sampler->per_draw),
                                 ck_range_of(sampler->per_draw * (double)sampler->draws));
  if (sampler->n_heavy > 0)
    sampler->range = ck_range_join(sampler->range, heavy);
  return CK_OK;
}

ck_status ck_subsampler_open(ck_arena *memory, const ck_input *input, int64_t count,
                             ck_subsampler *sampler, ck_error *error) {
  *sampler =
      (ck_subsampler){.count = count, .range = ck_range_of(1), .light.rows = input->source->rows};
  if (input->weights == NULL)
    return CK_OK;
  histogram *bins = ck_arena_zeros(memory, 1, sizeof *bins);
  CK_TRY(ck_arena_check(memory, error));
  CK_TRY(count_weights(input, bins, error));
  sampler->weighted = !bins->all_equal;
  return sampler->weighted ? split_rows(memory, input, bins, sampler, error) : CK_OK;
}

// The light rows' running total is cut into one equal range for each draw, and a draw falls at a
// random place in its range, since data is often periodic.
static int32_t draw_light_row(const ck_subsampler *sampler, uint64_t salt, int64_t draw) {
  const int64_t total = sampler->running[ck_ceil_div(sampler->light.rows, CK_SAMPLER_BLOCK) - 1];
  const int64_t width = total / sampler->draws;
  const int64_t first = draw * width + draw * (total % sampler->draws) / sampler->draws;
  const int64_t offset = (int64_t)ck_mulhi(ck_mix(salt + (uint64_t)draw), (uint64_t)width);
  return ck_sampler_find(&sampler->light, sampler->shift, sampler->running, first + offset);
}

int64_t ck_subsample(const ck_subsampler *sampler, uint64_t salt, int32_t *rows, double *weights) {
  const ck_sampler *light = &sampler->light;
  if (!sampler->weighted) {
    ck_sample_rows(light->rows, sampler->count, salt, rows);
    return sampler->count;
  }
  int64_t count = 0;
  int64_t repeats = 0; // of the latest light row
  const int32_t *heavy = sampler->heavy;
  for (int64_t draw = 0; draw <= sampler->draws; draw++) {
    const int32_t row = draw < sampler->draws ? draw_light_row(sampler, salt, draw) : INT32_MAX;
    for (; heavy < sampler->heavy + sampler->n_heavy && *heavy < row; heavy++) {
      rows[count] = *heavy;
      weights[count++] = ck_scale(light->weights[*heavy], light->weight_shift);
    }
    if (draw == sampler->draws)
      break;
    repeats = count > 0 && rows[count - 1] == row ? repeats + 1 : 1;
    count += repeats == 1;
    rows[count - 1] = row;
    weights[count - 1] = sampler->per_draw * (double)repeats;
  }
  return count;
}
