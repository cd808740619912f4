// Core's entry point for fitting k-means.
#ifndef CK_CORE_KMEANS_KMEANS_H
#define CK_CORE_KMEANS_KMEANS_H

#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/distributed/resources.h"
#include "core/kmeans/params.h"
#include "core/shard/workload.h"

CK_BEGIN_C

// Loads the rows once, and fills each of `fits`. With CK_INIT_GIVEN, `n_fits` and `n_init` must be
// 1.
ck_status ck_kmeans(const ck_resources *resources, const ck_input *input,
                    const ck_kmeans_params *params, ck_fit *fits, int32_t n_fits,
                    ck_profile *profile, ck_error *error);

// The same without batches. It leaves out the fits that are complete, and adds to the profile.
ck_status ck_kmeans_on_shards(const ck_resources *resources, const ck_input *input,
                              const ck_kmeans_params *params, ck_fit *fits, int32_t n_fits,
                              ck_profile *profile, ck_error *error);

// What a call whose largest fit has k clusters asks of its shards.
ck_workload ck_kmeans_workload(const ck_kmeans_params *params, int32_t k);

CK_END_C

#endif
