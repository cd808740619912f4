// Breathing k-means, which is what `refine = TRUE` runs.
#ifndef CK_CORE_KMEANS_BREATHING_H
#define CK_CORE_KMEANS_BREATHING_H

#include "core/base/status.h"
#include "core/kmeans/model.h"
#include "core/math/rng.h"

// Looks for centres with a lower inertia. The model's labels must be those of its nearest centres.
// If it sets *moved, it has replaced the centres, and ck_lloyd() must run again to bring the labels
// and sums up to date.
ck_status ck_refine(ck_model *model, ck_random *random, bool *moved);

#endif
