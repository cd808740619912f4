// One set of centres with its labels and sums, and the algorithms that start, improve and score it.
#ifndef CK_MODEL_H
#define CK_MODEL_H

#include "pruning.h"

typedef struct {
  const ck_data *data;
  const ck_options *options;
  ck_profile *profile;
  int32_t k;
  double tolerance;
  int32_t max_updates;
  bool may_be_empty; // a cluster that empties keeps its centre
  double *centres;
  int32_t *labels;
  ck_stats stats; // of the rows as labelled
  int64_t *tail;  // the host's copy of the stats' weights and count
  int32_t passes; // of the latest run
  int64_t earlier_passes;
  bool converged;
} ck_model;

// Takes the arrays for model->k centres.
ck_status ck_model_open(ck_scope *scope, ck_model *model);
ck_matrix ck_centres_of(const ck_model *model);
int32_t ck_all_passes(const ck_model *model);

// Copies the centres that the host lists to consecutive rows at `to`.
ck_status ck_pick_centres(const ck_model *model, const int32_t *picks, int32_t count, double *to);

// Each of these fills model->centres with rows of the data.
ck_status ck_seed_random(const ck_model *model, ck_random *random);
ck_status ck_seed_plusplus(const ck_model *model, ck_random *random);
ck_status ck_seed_afkmc2(const ck_model *model, ck_random *random);

// Draws rows with replacement, by weight times `distances`, and advances `random`.
ck_status ck_draw(const ck_data *data, const double *distances, bool flat, ck_random *random,
                  int64_t count, int32_t *rows, double *total);

// Draws the first centre by weight, and fills data->distances from it.
ck_status ck_seed_first(const ck_model *model, ck_random *random);

// Lowers data->distances to the nearest of `count` new centres.
ck_status ck_cover(const ck_data *data, const double *centres, int32_t count);

// Lloyd's iteration from model->centres.
ck_status ck_lloyd(ck_model *model);

// From the host's copy. Cluster k stands for the rows that moved.
ck_wide ck_model_weight(const ck_model *model, int32_t cluster);
ck_wide ck_total_weight(const ck_model *model);

// Moves the centres of empty clusters onto rows that lie far from their own.
ck_status ck_reseed(const ck_model *model);

// Looks for cheaper centres than those of a model whose labels are nearest to them. If it has moved
// the centres, the labels and sums wait for another run of ck_lloyd.
ck_status ck_refine(ck_model *model, ck_random *random, bool *moved);

// Writes the `keep` centres whose loss would cost most to `centres`, and uses up data->distances.
ck_status ck_most_useful(const ck_model *model, ck_random *random, int32_t keep, double *centres);

// Some rows for each centre, with their labels and distances, on the host.
typedef struct {
  int64_t count;
  int32_t *rows;
  int32_t *labels;
  double *distances;
  int32_t *list; // in the back end, as is the next: the rows, then their labels
  double *measured;
} ck_sample;

ck_status ck_sample_open(ck_scope *scope, const ck_data *data, int32_t k, ck_sample *sample);

// Draws the rows by weight times data->distances.
ck_status ck_sample_draw(const ck_model *model, ck_random *random, const ck_sample *sample);

typedef struct {
  double score;
  int32_t index;
} ck_ranked;

// Sorts the highest score first, and the lowest index among equals.
void ck_rank(ck_ranked *items, int32_t count);

// The weighted sum of squares of each cluster and of all, unscaled, so that none can overflow.
// Leaves each row's distance to its centre in data->distances.
ck_status ck_score(const ck_model *model, ck_wide *sums, ck_wide *cost);
bool ck_cheaper(ck_wide a, ck_wide b);

// A sum as users see it.
double ck_reported_sum(const ck_data *data, ck_wide sum);

// The weighted sum of squares about the mean of all rows.
ck_status ck_total_squares(const ck_model *model, double *totss);

// The weighted mean of the unsquared data->distances.
ck_status ck_average_distance(const ck_data *data, double *average);

#endif
