// A model: one set of centres with its labels and sums, which the algorithms of this folder work
// on.
#ifndef CK_CORE_KMEANS_MODEL_H
#define CK_CORE_KMEANS_MODEL_H

#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/distributed/shard_set.h"
#include "core/kmeans/params.h"
#include "core/kmeans/size_limits.h"
#include "core/local/dataset.h"
#include "core/math/cluster_sums.h"
#include "core/math/exact_sum.h"

// The most limbs that a sum of weights has.
enum { CK_WEIGHT_LIMBS = 2098 / 32 + 1 };

// The numbers of the models that refining keeps beside the fit's own, which is 0.
enum { CK_TRIAL_MODEL = 1, CK_GROWN_MODEL };

typedef struct {
  ck_shard_set *shards;
  const ck_dataset *data; // the root of the shards
  int32_t number;         // under which the shards keep its labels
  const ck_kmeans_params *params;
  ck_profile *profile;
  int32_t k;
  double tolerance;
  int32_t max_updates;
  bool may_be_empty; // if set, a cluster that empties keeps its centre and is not relocated
  ck_size_limits *size_limits; // or NULL
  double *centres;
  ck_cluster_sums sums;  // of the rows as labelled
  int64_t *host_weights; // a copy of the end of `sums`: the weights, and the count that moved
  int32_t *relocated;    // on the host, with capacity for k
  int32_t passes;        // of the latest run of ck_lloyd()
  int64_t earlier_passes;
  // These five are as in a ck_fit. The arrays are for this start. A model without them does not
  // report its passes.
  int32_t *moved;
  int32_t *stages;
  int32_t finishing_passes;
  ck_ending ending;
  double moved_share;
  bool keeps_distances; // each pass also sets the rows' distances to their centres

  // NULL, or the fit that gets a copy of these centres in case the call fails.
  ck_fit *checkpoint;
  double checkpoint_time; // when it last got one
  double *by_column; // in the back end, and allocated early, since allocations may be what fails
} ck_model;

// Allocates the arrays for model->k centres.
ck_status ck_model_open(ck_scope *scope, ck_model *model);
ck_matrix ck_centres_of(const ck_model *model);

// The passes of all runs since the model's start was drawn.
int32_t ck_all_passes(const ck_model *model);

// Moves the centres to the means that the sums give.
ck_status ck_move_centres(const ck_model *model);

// Copies the centres to the fit in the caller's form: by column, and unscaled. They are left in
// model->by_column too.
ck_status ck_download_centres(const ck_model *model, ck_fit *fit);

// Counts a pass and reports it to the caller. Every two seconds it also saves a checkpoint, since a
// GPU that fails loses its memory.
ck_status ck_report_pass(ck_model *model, ck_stage stage, int64_t moved_rows);
ck_status ck_save_checkpoint(ck_model *model);

// Sets each row's distance to that from its centre.
ck_status ck_model_distances(const ck_model *model);

// Copies model->k centres within the root.
ck_status ck_copy_centres(const ck_model *model, const double *from, double *to);

// Copies the centres that the host lists to consecutive rows at `to`.
ck_status ck_gather_centres(const ck_model *model, const int32_t *picks, int32_t count, double *to);

// The weight of a cluster, or of all, as of the latest pass. "Cluster" k gives the weight of the
// rows that this pass moved.
ck_double_double ck_model_weight(const ck_model *model, int32_t cluster);
ck_double_double ck_total_weight(const ck_model *model);

#endif
