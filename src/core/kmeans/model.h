// One set of centres with its labels and sums, and the algorithms that start, improve and score it.
#ifndef CK_MODEL_H
#define CK_MODEL_H

#include "core/distributed/shard_set.h"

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
  int32_t *reseeded;     // on the host, with room for all
  int32_t passes;        // of the latest run
  int64_t earlier_passes;
  int32_t *moved; // as a fit's, for this start
  bool converged;
  bool measuring; // each pass leaves the rows' distances to their centres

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

// Each of these fills model->centres with rows of the data.
ck_status ck_init_random(const ck_model *model, ck_random *random);
ck_status ck_init_plusplus(const ck_model *model, ck_random *random);
ck_status ck_init_afkmc2(const ck_model *model, ck_random *random);

// Draws the first centre by weight, and sets the rows' distances from it.
ck_status ck_init_first_centre(const ck_model *model, ck_random *random);

// Lowers the rows' distances to the nearest of `count` new centres.
ck_status ck_min_distances(ck_shard_set *shards, const double *centres, int32_t count);

// Lloyd's iteration from model->centres.
ck_status ck_lloyd(ck_model *model);

// Updates model->centres from batches of rows, and then labels all rows once.
ck_status ck_minibatch(ck_model *model, ck_random *random);

// The rows of a first batch, which is larger than the rest, so that a start can be fitted to it.
int64_t ck_first_batch(const ck_kmeans_params *params, int64_t rows, int32_t k);

// Puts a start for mini-batches in fit->centres: the fit to a sample of the rows.
ck_status ck_fit_sample(const ck_resources *resources, const ck_input *input,
                        const ck_kmeans_params *params, ck_fit *fit, ck_error *error);

// ck_kmeans() once that is done.
ck_status ck_fit_rows(const ck_resources *resources, const ck_input *input,
                      const ck_kmeans_params *params, ck_fit *fits, int32_t n_fits,
                      ck_profile *profile, ck_error *error);

// From the host's copy. Cluster k stands for the rows that moved.
ck_double_double ck_model_weight(const ck_model *model, int32_t cluster);
ck_double_double ck_total_weight(const ck_model *model);

// Moves the centres of empty clusters onto rows that lie far from their own.
// The first *count of model->reseeded are those centres.
ck_status ck_relocate_empty_clusters(const ck_model *model, int32_t *count);

// Looks for cheaper centres than those of a model whose labels are nearest to them. If it has moved
// the centres, the labels and sums wait for another run of ck_lloyd.
ck_status ck_refine(ck_model *model, ck_random *random, bool *moved);

// Writes the `keep` centres whose loss would cost most to `centres`, and uses up the distances.
ck_status ck_prune_centres(const ck_model *model, ck_random *random, int32_t keep, double *centres);

// Some rows for each centre, with their nearest centres, on the host.
typedef struct {
  int64_t count;
  int32_t *rows;
  ck_pair *nearest;
} ck_sample;

ck_status ck_sample_open(ck_scope *scope, const ck_dataset *data, int32_t k, ck_sample *sample);

// Draws the rows by weight times distance.
ck_status ck_sample_draw(const ck_model *model, ck_random *random, const ck_sample *sample);

typedef struct {
  double score;
  int32_t index;
} ck_ranked;

// Sorts the highest score first, and the lowest index among equals.
void ck_rank(ck_ranked *items, int32_t count);

// The weighted sum of squares of each cluster and of all, unscaled, so that none can overflow.
// It reads the distances as ck_model_distances() leaves them.
ck_status ck_inertia(const ck_model *model, ck_double_double *sums, ck_double_double *cost);
bool ck_inertia_less(ck_double_double a, ck_double_double b);

// A sum as users see it.
double ck_reported_sum(const ck_dataset *data, ck_double_double sum);

// The weighted sum of squares about the mean of all rows.
ck_status ck_total_squares(const ck_model *model, double *totss);

// The same without reading the rows, from the model's cost and sums. Its last digits differ.
ck_status ck_total_from_sums(const ck_model *model, ck_double_double cost, double *totss);

// The rows in each cluster, whatever their weights.
ck_status ck_count_sizes(const ck_model *model, int32_t *sizes);

// The weighted mean of the unsquared distances, which it uses up.
ck_status ck_average_distance(ck_shard_set *shards, double *average);

#endif
