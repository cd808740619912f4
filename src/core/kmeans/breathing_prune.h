// The step of breathing k-means that removes centres, and the samples that it uses.
#ifndef CK_CORE_KMEANS_BREATHING_PRUNE_H
#define CK_CORE_KMEANS_BREATHING_PRUNE_H

#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/kmeans/model.h"
#include "core/local/dataset.h"
#include "core/math/rng.h"
#include "core/math/topk.h"

// Writes to `centres` the `keep` centres whose removal would raise the inertia most. It overwrites
// the rows' distances.
ck_status ck_prune_centres(const ck_model *model, ck_random *random, int32_t keep, double *centres);

// Sampled rows, about 16 for each centre, with their nearest centres. It is on the host.
typedef struct {
  int64_t count;
  int32_t *rows;
  ck_pair *nearest;
} ck_sample;

ck_status ck_sample_open(ck_scope *scope, const ck_dataset *data, int32_t k, ck_sample *sample);

// Draws the rows in proportion to weight times distance, and finds their nearest centres.
ck_status ck_sample_draw(const ck_model *model, ck_random *random, const ck_sample *sample);

#endif
