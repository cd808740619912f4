// The choice of the filter's frame.
#ifndef CK_CORE_DISTRIBUTED_FRAME_H
#define CK_CORE_DISTRIBUTED_FRAME_H

#include "core/base/status.h"
#include "core/distributed/shard_set.h"
#include "core/math/error_bound.h"
#include "core/math/float_bits.h"
#include "core/shard/workload.h"

// What the rows will be compared with, besides each other: given centres, or a sample of a search's
// queries. The scaling of the rows must keep these in range too.
typedef struct {
  const double *by_column; // NULL if `count` is 0
  int32_t count;
  const ck_range *range; // NULL, or that of all queries
} ck_targets;

// The origin is the median of this many rows, which outliers do not affect. Its sampling error adds
// about 2.5% to a row's squared norm.
enum { CK_FRAME_SAMPLE = 63 };

// Chooses it from a sample of the rows. The frame's origin is written to `origin`, on the host.
// It refuses rows that scaling has left too close together.
ck_status ck_choose_frame(ck_shard_set *shards, const ck_workload *workload, ck_targets targets,
                          double *origin, ck_frame *frame);

// The scale of a frame whose origin is 0, with which no value below 2^high is clamped.
double ck_scale_for_largest(int32_t high);

#endif
