// Core's entry point for labelling rows by given centres.
#ifndef CK_CORE_KMEANS_PREDICT_H
#define CK_CORE_KMEANS_PREDICT_H

#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/distributed/resources.h"
#include "core/shard/workload.h"

CK_BEGIN_C

// Labels each row, from 1, by the nearest of `centres`. These are k x columns finite values by
// column, and are not normalised under cosine. `distances` is NULL, or receives the unsquared
// distances, in radians under cosine. If `labels` is NULL, it receives those to all centres, as a
// matrix of rows x k by column.
ck_status ck_predict(const ck_resources *resources, const ck_input *input, const double *centres,
                     int32_t k, int32_t *labels, double *distances, ck_error *error);

// What labelling by k centres asks of the shards.
ck_workload ck_predict_workload(int32_t k);

CK_END_C

#endif
