// Breathing k-means, which is what `refine = TRUE` runs.
#ifndef CK_CORE_KMEANS_BREATHING_H
#define CK_CORE_KMEANS_BREATHING_H

#include "core/base/status.h"
#include "core/kmeans/model.h"
#include "core/math/rng.h"

// Looks for cheaper centres than those of a model whose labels are nearest to them. If it has moved
// the centres, the labels and sums wait for another run of ck_lloyd.
ck_status ck_refine(ck_model *model, ck_random *random, bool *moved);

#endif
