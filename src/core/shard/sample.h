// A shard's three tasks in weighted sampling. shard/task.h says what each does.
#ifndef CK_CORE_SHARD_SAMPLE_H
#define CK_CORE_SHARD_SAMPLE_H

#include "core/base/status.h"
#include "core/math/float_bits.h"
#include "core/math/weighted_sample.h"
#include "core/shard/task.h"
#include "core/shard/window.h"

ck_status ck_execute_max_weight(ck_task_context *context);
ck_status ck_execute_total_weight(ck_task_context *context);
ck_status ck_execute_find_sampled(ck_task_context *context);

// The sampler for `rows` rows with these distances and weights.
static inline ck_sampler ck_sampler_for(ck_sample_by by, int64_t rows, const double *distances,
                                        const double *weights, ck_range weight_range) {
  return (ck_sampler){.rows = rows,
                      .distances = by == CK_SAMPLE_BY_WEIGHT ? NULL : distances,
                      .weights = weights,
                      .weight_shift = -weight_range.high,
                      .ignores_distance = by == CK_SAMPLE_IF_DISTANT};
}

#endif
