// One set of centres with its labels and sums, and the algorithms that start, improve and score it.
#ifndef CK_CORE_KMEANS_MODEL_H
#define CK_CORE_KMEANS_MODEL_H

#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/distributed/shard_set.h"
#include "core/kmeans/params.h"
#include "core/local/dataset.h"
#include "core/math/cluster_sums.h"
#include "core/math/exact_sum.h"

// The most limbs that a sum of weights has.
enum { CK_WEIGHT_LIMBS = 2098 / 32 + 1 };

typedef struct {
  ck_shard_set *shards;
  const ck_dataset *data; // the team's home
  int32_t number;         // under which the shards keep its labels
  const ck_kmeans_params *params;
  ck_profile *profile;
  int32_t k;
  double tolerance;
  int32_t max_updates;
  bool may_be_empty; // a cluster that empties keeps its centre
  double *centres;
  ck_cluster_sums sums;  // of the rows as labelled
  int64_t *host_weights; // the host's copy of the stats' weights and count
  int32_t *relocated;    // on the host, with room for all
  int32_t passes;        // of the latest run
  int64_t earlier_passes;
  int32_t *moved; // as a fit's, for this start
  bool converged;
  bool keeps_distances; // each pass leaves the rows' distances to their centres

  // NULL, or the fit that is to have these centres should the call fail.
  ck_fit *checkpoint;
  double checkpoint_time; // when it last got them
  double *by_column;      // room for the centres on their way, since a failed call may get no more
} ck_model;

// Takes the arrays for model->k centres.
ck_status ck_model_open(ck_scope *scope, ck_model *model);
ck_matrix ck_centres_of(const ck_model *model);
int32_t ck_all_passes(const ck_model *model);

// Moves the centres to the means of the stats.
ck_status ck_move_centres(const ck_model *model);

// Copies the centres to the fit, and leaves them in the caller's form in model->by_column too.
ck_status ck_download_centres(const ck_model *model, ck_fit *fit);

// Tells the caller of a pass, and every so often copies the centres to the heir, since a card that
// fails takes its memory with it.
ck_status ck_report_pass(ck_model *model, int64_t moved_rows);
ck_status ck_save_checkpoint(ck_model *model);

// Sets each row's distance to that from its centre.
ck_status ck_model_distances(const ck_model *model);

// Copies the centres that the host lists to consecutive rows at `to`.
ck_status ck_gather_centres(const ck_model *model, const int32_t *picks, int32_t count, double *to);

// From the host's copy. Cluster k stands for the rows that moved.
ck_double_double ck_model_weight(const ck_model *model, int32_t cluster);
ck_double_double ck_total_weight(const ck_model *model);

#endif
