// What a caller gives to k-means, and what it gets back.
#ifndef CK_CORE_KMEANS_PARAMS_H
#define CK_CORE_KMEANS_PARAMS_H

#include "core/data/input.h"
#include "core/data/view.h"

// A fit records how many rows were moved by each of its first passes.
enum { CK_RECORDED_PASSES = 1000 };

typedef enum { CK_INIT_PLUSPLUS, CK_INIT_AFKMC2, CK_INIT_RANDOM, CK_INIT_GIVEN } ck_init;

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
  bool refine;
  bool average_distance;
} ck_kmeans_params;

// The caller sets `k` and provides the arrays.
typedef struct {
  int32_t k;
  double *centres;  // k x columns, by column
  int32_t *labels;  // source->rows, from 1
  int32_t *sizes;   // k
  double *withinss; // k
  double *masses;   // NULL, or k: the weight of each cluster
  int32_t *moved;   // NULL, or CK_RECORDED_PASSES: rows, or -1 for a pass that was not counted
  double totss;
  double tot_withinss;
  double average_distance;
  int32_t passes;
  bool converged;
  bool has_centres; // if the call fails, `centres` holds the best or the latest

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
  ck_placement_stats placement;
} ck_profile;

#endif
