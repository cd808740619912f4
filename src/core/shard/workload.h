// What a job will ask of its shards.
#ifndef CK_CORE_SHARD_WORKLOAD_H
#define CK_CORE_SHARD_WORKLOAD_H

#include "core/base/base.h"

CK_BEGIN_C

// A model is one set of centres, for which a shard keeps labels and sums under a number.
enum { CK_NO_MODEL = -1, CK_MAX_MODELS = 3 };

// The memory plan is made from this.
typedef struct {
  int32_t k;              // the most centres in a model
  int32_t models;         // that have labels at once
  bool fits;              // the job moves its centres, so it keeps sums; otherwise it only labels
  bool moves_single_rows; // by Hartigan's rule
  bool limits_sizes;      // so it labels by priced searches, which need dense rows
  double yinyang_t;       // the share of k that gives the number of Yinyang groups; 0 for no bounds
  bool force_bounds;

  int64_t queries;    // that a search expects in all, or 0 if the job is not a search
  int32_t neighbours; // for each of them, or 0 for a radius search
} ck_workload;

static inline bool ck_is_search(const ck_workload *workload) {
  return workload->queries > 0;
}

CK_END_C

#endif
