// Mini-batch k-means.
#ifndef CK_CORE_KMEANS_MINIBATCH_H
#define CK_CORE_KMEANS_MINIBATCH_H

#include "core/base/status.h"
#include "core/kmeans/model.h"
#include "core/kmeans/params.h"
#include "core/math/rng.h"

// Updates model->centres from batches of rows, and then labels all rows once.
ck_status ck_minibatch(ck_model *model, ck_random *random);

// The rows of a first batch, which is larger than the rest, so that a start can be fitted to it.
int64_t ck_first_batch(const ck_kmeans_params *params, int64_t rows, int32_t k);

#endif
