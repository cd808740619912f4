// What a caller gives to k-means, and what it gets back.
#ifndef CK_CORE_KMEANS_PARAMS_H
#define CK_CORE_KMEANS_PARAMS_H

#include "core/data/input.h"
#include "core/data/view.h"
#include "core/math/fit_rules.h"

// Limits on the number of rows in a cluster. Equal sizes differ by at most one.
typedef enum { CK_SIZES_FREE, CK_SIZES_EQUAL, CK_SIZES_BETWEEN } ck_size_rule;

typedef struct {
  ck_init init;
  const double *start;    // CK_INIT_GIVEN: k x columns finite values, by column
  int32_t chain;          // CK_INIT_AFKMC2: the length of a chain
  int32_t n_local_trials; // CK_INIT_PLUSPLUS: candidates for each centre, or 0 for the usual number
  uint64_t seed;
  double tolerance;
  double yinyang_t;
  int32_t max_updates;
  int32_t n_init;     // starts; the fit of least inertia is kept, and the earliest among equals
  int32_t batch_size; // 0 for passes over all rows
  ck_finish_kind finish;
  bool refine;
  double
      effort; // with `refine`: above 1, a search goes on for this many times the work of refining
  // A fit with limits has no weights, mini-batches or refining, and makes no single moves.
  ck_size_rule size_rule;
  int32_t least_size; // this and the next are for CK_SIZES_BETWEEN
  int32_t most_size;
  bool average_distance;
  bool prints_passes; // the `pass` hook must hear of every pass, which rules out batches
} ck_kmeans_params;

// Whether a fit just labels the rows by a given start. Only then may it have empty clusters.
static inline bool ck_returns_given_start(const ck_kmeans_params *params, bool is_given) {
  return is_given && params->tolerance >= 1 && params->finish == CK_FINISH_NONE;
}

// One of several fits that differ in more than their k.
typedef struct {
  ck_input input;
  int32_t k;
  const double *start; // as in the parameters, or NULL to draw a start by their `init`
} ck_fit_request;

// The caller sets `k` and provides the arrays.
typedef struct {
  int32_t k;
  double *centres;  // k x columns, by column
  int32_t *labels;  // source->rows, from 1
  int32_t *sizes;   // k
  double *withinss; // k
  double *masses;   // NULL, or k: the weight of each cluster
  int32_t *moved;   // NULL, or CK_RECORDED_PASSES: rows, or -1 for a pass that was not counted
  int32_t *stages;  // the ck_stage of each of those passes; NULL if `moved` is
  double totss;
  double tot_withinss;
  double average_distance;
  int32_t passes;
  int32_t finishing_passes; // of `passes`, those in any stage but the first
  ck_ending ending;
  double moved_share; // of the rows' weight, in the last pass; 0 at a fixed point
  bool is_complete;   // a batch has filled it, so shards are to leave it out
  bool has_centres;   // if the call fails, `centres` holds the best or the latest

  // NULL, or arrays on the first GPU for the centres and the labels. They are filled only if the
  // rows are one resident shard there. `filled_out` is then set, and `labels` is not written.
  const ck_view *centres_out;
  const ck_view *labels_out;
  bool filled_out;
} ck_fit;

// What a call cost. It is no part of the result, which is the same on every machine.
typedef struct {
  double upload; // seconds, as are the next four
  double seeding;
  double first_pass;
  double later_passes;
  double summary;
  int64_t passes;
  int64_t batches; // their transfers count as the upload, and the rest as later passes
  ck_placement_stats placement;
} ck_profile;

#endif
