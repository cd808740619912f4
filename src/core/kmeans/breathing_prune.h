// The step of breathing k-means that removes centres, and the samples that it uses.
#ifndef CK_CORE_KMEANS_BREATHING_PRUNE_H
#define CK_CORE_KMEANS_BREATHING_PRUNE_H

#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/kmeans/model.h"
#include "core/local/dataset.h"
#include "core/math/rng.h"
#include "core/math/topk.h"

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

#endif
