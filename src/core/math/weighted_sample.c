// The host's loops over all sampling weights, for the CPU back end and for shards.
#include "core/math/weighted_sample.h"

#include "core/base/base.h"
#include "core/base/host.h"

double ck_max_sampling_weight(const ck_sampler *sampler, int32_t threads) {
  double largest = 0;
  (void)threads;
  CK_OMP(parallel for reduction(max : largest) num_threads(threads))
  for (int64_t row = 0; row < sampler->rows; row++) {
    const double weight = ck_sampling_weight(sampler, row);
    largest = weight > largest ? weight : largest;
  }
  return largest;
}

int64_t ck_sampler_totals(const ck_sampler *sampler, int32_t shift, int32_t threads,
                          int64_t *running) {
  const int64_t blocks = ck_ceil_div(sampler->rows, CK_SAMPLER_BLOCK);
  CK_PARALLEL_FOR(threads)
  for (int64_t block = 0; block < blocks; block++) {
    int64_t total = 0;
    for (int64_t row = block * CK_SAMPLER_BLOCK;
         row < ck_min((block + 1) * CK_SAMPLER_BLOCK, sampler->rows); row++)
      total += ck_int_weight(sampler, shift, row);
    running[block] = total;
  }
  for (int64_t block = 1; block < blocks; block++)
    running[block] += running[block - 1];
  return running[blocks - 1];
}
