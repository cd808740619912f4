// What a caller gives to k-means, and what it gets back.
#ifndef CK_CORE_KMEANS_PARAMS_H
#define CK_CORE_KMEANS_PARAMS_H

#include "core/data/input.h"
#include "core/data/view.h"

// A fit records how many rows were moved by each of its first passes.
enum { CK_RECORDED_PASSES = 1000 };

typedef enum { CK_INIT_PLUSPLUS, CK_INIT_AFKMC2, CK_INIT_RANDOM, CK_INIT_GIVEN } ck_init;

// What follows once the tolerance has stopped Lloyd's iteration. Mini-batches ignore it.
typedef enum {
  CK_FINISH_NONE,
  CK_FINISH_HARTIGAN,       // passes to a fixed point, then single moves; large jobs have a limit
  CK_FINISH_LLOYD_UNLIMITED // passes to a fixed point, however large the job
} ck_finish_kind;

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
  bool average_distance;
} ck_kmeans_params;

typedef enum {
  CK_ENDED_AT_START,     // a tolerance of 1 returned the start
  CK_ENDED_AT_TOLERANCE, // although the last pass moved some rows
  CK_ENDED_AT_FIXED_POINT,
  CK_ENDED_WITHOUT_MOVES,  // at a fixed point where no single move lowers the inertia
  CK_ENDED_AT_MAX_UPDATES, // before the tolerance was met: the fit has not converged
  // A limit stopped the finishing. The fit is at a fixed point if `moved_share` is 0.
  CK_ENDED_FINISHING_AT_MAX_UPDATES,
  CK_ENDED_FINISHING_AT_WORK_LIMIT
} ck_ending;

// What a pass was run for.
typedef enum {
  CK_STAGE_FITTING,     // up to the tolerance, or in refining
  CK_STAGE_FINISHING,   // towards a fixed point
  CK_STAGE_SINGLE_MOVES // after a round of single moves
} ck_stage;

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
  ck_placement_stats placement;
} ck_profile;

#endif
