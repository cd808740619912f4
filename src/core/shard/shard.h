// Consecutive rows in the care of one back end. If they fit they stay there. If not, the host keeps
// their labels and distances, and each task reads them again through a window.
#ifndef CK_CORE_SHARD_SHARD_H
#define CK_CORE_SHARD_SHARD_H

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/data/input.h"
#include "core/data/source.h"
#include "core/local/dataset.h"
#include "core/local/yinyang_policy.h"
#include "core/math/cluster_sums.h"
#include "core/math/dtype.h"
#include "core/shard/task.h"

CK_BEGIN_C

typedef struct {
  ck_scope memory;
  int32_t *labels; // on the host unless the shard is resident; NULL until first used
  ck_cluster_sums sums;
} ck_labelling;

typedef struct {
  ck_source source;
  const double *weights; // on the host
  ck_dtype precision;
  int64_t budget;   // bytes of the back end's memory
  bool shares_root; // it shares the algorithms' back end
  bool streams;     // whether or not the rows would fit

  ck_workload workload;
  ck_scope memory;
  ck_prepared prepared;
  ck_dataset data;     // all rows, or the window
  double *lengths;     // for narrow rows under cosine
  int64_t window_rows; // that it has room for, which may be more than it has
  int32_t *window_labels;
  double *host_distances;
  ck_labelling models[CK_MAX_MODELS];
  ck_yinyang_policy yinyang;
} ck_shard;

// Takes no memory: the first task does. The input must last as long as the shard.
void ck_shard_open(ck_shard *shard, ck_backend *backend, const ck_input *input, int64_t first,
                   int64_t rows, int64_t budget);
void ck_shard_close(ck_shard *shard);

CK_END_C

#endif
