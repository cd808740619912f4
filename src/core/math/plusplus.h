// Greedy k-means++ in a few rounds, each of which reads the rows once and places many centres. D^2
// is a row's squared distance to its nearest centre so far.
//
// A round draws a pool of rows in proportion to D^2 as it was when the round began. The first rows
// of the pool are the proposals for new centres. A proposal is accepted with the probability (its
// D^2 now) / (its D^2 then). This is rejection sampling, so accepted proposals follow the current
// D^2 exactly.
//
// Of every `n_local_trials` accepted proposals, the one that would lower the inertia most becomes a
// centre. That gain is estimated on the pool, as the sum over its rows of the share of D^2 that the
// proposal would remove.
// The proposal's own row is left out of that sum. It is in the pool only because it was proposed,
// so it would bias the estimate.
#ifndef CK_CORE_MATH_PLUSPLUS_H
#define CK_CORE_MATH_PLUSPLUS_H

#include "core/base/base.h"
#include "core/math/float_bits.h"
#include "core/math/rng.h"

// Shares of a pool row's D^2 are integers, out of this whole, so that a gain does not depend on the
// order in which pairs are added.
#define CK_WHOLE_SHARE UINT32_MAX

// The share of a pool row's D^2 that is left if a new centre is at a smaller `distance` from it.
CK_SHARED uint32_t ck_share_left(double distance, double old_distance) {
  return (uint32_t)(distance / old_distance * CK_WHOLE_SHARE);
}

// The candidates for each centre, where `asked` is 0 for the usual number. That is 2 + ln k, as in
// Arthur and Vassilvitskii's own code, but at least 8. With few centres more candidates take almost
// no time, and one misplaced centre raises the inertia much.
CK_SHARED int32_t ck_local_trials(int32_t asked, int32_t k) {
  int32_t n_local_trials = 2;
  for (int64_t power = 2718; power <= 1000 * (int64_t)k; power = power * 2718 / 1000)
    n_local_trials++;
  return asked > 0 ? asked : (int32_t)ck_max(n_local_trials, 8);
}

typedef struct {
  int32_t proposals;
  int32_t pool;
} ck_pool_size;

// For a round that seeks `sought` centres, which would make `total`. Both sizes are limited by the
// number of rows, so that a round needs no more time and memory than a pass, roughly.
CK_SHARED ck_pool_size ck_size_pool(int64_t rows, int64_t sought, int64_t total,
                                    int64_t n_local_trials) {
  enum { POOL_PER_CENTRE = 8, LEAST_POOL = 1024 }; // so that a new cluster holds several pool rows
  const int64_t wanted = (3 * sought + 1) / 2 * n_local_trials;
  const int64_t proposals = ck_min(wanted, ck_max(4 * n_local_trials, rows / 16));
  const int64_t pool =
      ck_min(ck_max(LEAST_POOL, POOL_PER_CENTRE * total), ck_max(LEAST_POOL / 8, rows / 2));
  const ck_pool_size size = {(int32_t)proposals, (int32_t)ck_max(proposals, pool)};
  return size;
}

// The first round seeks eight centres, and later ones double those that have been placed.
CK_SHARED ck_pool_size ck_size_round(int64_t rows, int32_t k, int32_t placed,
                                     int32_t n_local_trials) {
  const int64_t sought = ck_min(k - placed, ck_max(placed, 8));
  return ck_size_pool(rows, sought, placed + sought, n_local_trials);
}

// The most terms that a round takes if it compares every proposal with every row of its pool.
CK_SHARED double ck_round_terms(int32_t rows, int32_t columns, int32_t k, int32_t n_local_trials) {
  const ck_pool_size size = ck_size_pool(rows, ck_min(k, ck_max(k / 2, 8)), k, n_local_trials);
  return (double)size.proposals * (double)ck_min(size.pool, rows) * (columns + 8);
}

// A round may have this many pairs for each pool row, in which a proposal is nearer to the row than
// its centre is. A tight cluster that holds much of the inertia gives more. The round then takes
// fewer proposals, until their pairs fit, as those of `n_local_trials` proposals always do.
CK_SHARED int32_t ck_pairs_per_pool_row(int32_t n_local_trials) {
  return (int32_t)ck_max(64, n_local_trials);
}

CK_SHARED int32_t ck_fewer_proposals(int32_t proposals, int32_t n_local_trials) {
  return (int32_t)ck_max(n_local_trials, proposals / 4);
}

// `share` is what is left of the proposal's own D^2.
CK_SHARED bool ck_accepts_proposal(ck_random *random, uint32_t share) {
  return ck_mulhi(ck_random_bits(random), CK_WHOLE_SHARE) < share;
}

// The choice of one centre among accepted proposals.
typedef struct {
  int32_t trials_left;
  int32_t best;
  uint64_t gain;
} ck_choice;

CK_SHARED ck_choice ck_start_choice(int32_t n_local_trials) {
  const ck_choice choice = {n_local_trials, -1, 0};
  return choice;
}

CK_SHARED void ck_consider_proposal(ck_choice *choice, int32_t proposal, uint64_t gain) {
  choice->trials_left--;
  if (choice->best < 0 || gain > choice->gain) {
    choice->best = proposal;
    choice->gain = gain;
  }
}

// -1 if the round's proposals ran out first.
CK_SHARED int32_t ck_chosen_proposal(const ck_choice *choice) {
  return choice->trials_left == 0 ? choice->best : -1;
}

#endif
