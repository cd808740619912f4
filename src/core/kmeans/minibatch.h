// Mini-batch k-means.
#ifndef CK_CORE_KMEANS_MINIBATCH_H
#define CK_CORE_KMEANS_MINIBATCH_H

#include "core/base/status.h"
#include "core/kmeans/model.h"
#include "core/kmeans/params.h"
#include "core/math/rng.h"

// Updates model->centres from batches of rows, and then labels all rows once.
ck_status ck_minibatch(ck_model *model, ck_random *random);

// The size of the first batch. It is larger than the others, and is also the size of the sample
// that the start is fitted to.
int64_t ck_first_batch(const ck_kmeans_params *params, int64_t rows, int32_t k);

#endif
