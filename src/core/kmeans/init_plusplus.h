// The k-means++ start.
#ifndef CK_CORE_KMEANS_INIT_PLUSPLUS_H
#define CK_CORE_KMEANS_INIT_PLUSPLUS_H

#include "core/base/status.h"
#include "core/kmeans/model.h"
#include "core/math/rng.h"

// Fills model->centres with rows of the data.
ck_status ck_init_plusplus(const ck_model *model, ck_random *random);

#endif
