// One set of centres with its labels and sums, and the algorithms that start, improve and score it.
#ifndef CK_MODEL_H
#define CK_MODEL_H

#include "pruning.h"

typedef struct {
  const ck_data *data;
  const ck_options *options;
  ck_profile *profile;
  int32_t k;
  double *centres;
  int32_t *labels;
  ck_stats stats; // of the rows as labelled
  int64_t *tail;  // the host's copy of the stats' weights and count
  int32_t passes;
  bool converged;
} ck_model;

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

// Moves the centres of empty clusters onto rows that lie far from their own.
ck_status ck_reseed(const ck_model *model);

// Sums weight times data->distances over each cluster, or over all rows if `labels` is NULL. The
// sums are as users see them, and `sums` may be NULL; the total is unscaled and cannot overflow.
ck_status ck_tally(const ck_data *data, const int32_t *labels, int32_t k, double *sums,
                   ck_wide *total);
double ck_reported_sum(const ck_data *data, ck_wide sum);

// The weighted sum of squares about the mean of all rows.
ck_status ck_total_squares(const ck_model *model, double *totss);

// The weighted mean of the unsquared data->distances.
ck_status ck_average_distance(const ck_data *data, double *average);

#endif
