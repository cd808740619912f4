// A trial is a whole fit that a search runs to judge one set of starting centres. Trials run in a
// batch where that is faster, and otherwise on the shards, with the same results.
#ifndef CK_CORE_KMEANS_TRIALS_H
#define CK_CORE_KMEANS_TRIALS_H

#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/kmeans/batch_rows.h"
#include "core/kmeans/model.h"
#include "core/kmeans/params.h"
#include "core/math/exact_sum.h"
#include "core/math/rng.h"

// The result of a trial, on the host.
typedef struct {
  double *centres;
  double *shares; // of the total weight, for each cluster
  ck_double_double inertia;
} ck_solution;

typedef struct {
  ck_solution solution; // on entry, its centres are the start, unless `draws`
  bool draws;           // whether to draw the start by k-means++
  ck_random random;     // for that
  int32_t passes;
} ck_trial;

typedef struct {
  const ck_model *model; // whose rows and k the trials have
  ck_kmeans_params params;
  ck_loaded_set rows;
  int32_t most_at_once; // trials in a batch, or 0 if they run on the shards
} ck_trial_runner;

// The runner lasts as long as the scope, which must be in the back end of the shards' reader.
ck_status ck_open_trial_runner(ck_scope *scope, const ck_model *model, ck_trial_runner *runner);

// Runs the first of the trials, and as many of the others as are best run with it. It sets *count
// to their number.
ck_status ck_run_trials(const ck_trial_runner *runner, ck_trial *trials, int32_t *count);

// Allocates a solution's arrays. The caller must check the scope.
ck_solution ck_allocate_solution(ck_scope *scope, const ck_model *model);

// Copies a model's centres, weights and inertia. Its labels must be those of its centres.
ck_status ck_read_solution(const ck_model *model, ck_solution *solution);

#endif
