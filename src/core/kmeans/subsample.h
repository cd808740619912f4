// Draws a limited number of rows from all over the input, with weights by which they stand for all
// rows. It runs on the host, so the draws are the same on every back end.
#ifndef CK_CORE_KMEANS_SUBSAMPLE_H
#define CK_CORE_KMEANS_SUBSAMPLE_H

#include "core/base/arena.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/math/float_bits.h"
#include "core/math/weighted_sample.h"

// What is common to all subsamples of one size.
typedef struct {
  int64_t count;    // the most rows in a subsample
  bool weighted;    // if not, the input's weights are all equal, and a subsample needs none
  ck_range range;   // of a subsample's weights
  int64_t n_heavy;  // rows that are in every subsample
  int32_t *heavy;   // ascending
  int64_t draws;    // among the other rows
  double per_draw;  // the weight that one draw gives its row
  ck_sampler light; // those other rows
  int32_t shift;    // with `running`, as ck_sampler_find() takes them
  int64_t *running;
} ck_subsampler;

// For subsamples of up to `count` rows, where count is at most the input's number of rows.
ck_status ck_subsampler_open(ck_arena *memory, const ck_input *input, int64_t count,
                             ck_subsampler *sampler, ck_error *error);

// Writes different rows in ascending order, and returns how many. If sampler->weighted, it writes
// their weights too. Those add up to more if `count` is larger: a draw weighs about 1 in a
// subsample of any size. One `salt` always gives the same subsample.
int64_t ck_subsample(const ck_subsampler *sampler, uint64_t salt, int32_t *rows, double *weights);

#endif
