// The host's steps in drawing from an urn, for the CPU back end and for shards.
#ifndef CK_URN_H
#define CK_URN_H

#include "core/math/rng.h"

double ck_max_sampling_weight(const ck_sampler *sampler, int32_t threads);

// Fills `running` as ck_sampler_draw() reads it, and returns the total.
int64_t ck_sampler_totals(const ck_sampler *sampler, int32_t shift, int32_t threads,
                          int64_t *running);

#endif
