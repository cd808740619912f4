// The CPU's weighted sampling of rows, as ck_kmeans_ops describes it.
#ifndef CK_CPU_SAMPLE_H
#define CK_CPU_SAMPLE_H

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/math/rng.h"
#include "core/math/weighted_sample.h"

ck_status ck_cpu_sample(ck_backend *backend, ck_sampler sampler, ck_random random, int64_t count,
                        int32_t *rows, double *total);

#endif
