// A shard is a range of rows that one back end works on. A resident shard keeps them in the back
// end, or lets it borrow them. A streamed shard keeps only their labels and distances, on the host,
// and each task loads the rows again, one window at a time.
#ifndef CK_CORE_SHARD_SHARD_H
#define CK_CORE_SHARD_SHARD_H

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/data/borrowed.h"
#include "core/data/input.h"
#include "core/data/source.h"
#include "core/local/ball_cover.h"
#include "core/local/dataset.h"
#include "core/local/yinyang_policy.h"
#include "core/math/cluster_sums.h"
#include "core/math/dtype.h"
#include "core/shard/memory_plan.h"
#include "core/shard/workload.h"

CK_BEGIN_C

// What a shard keeps for one model.
typedef struct {
  ck_scope memory;
  int32_t *labels; // on the host if the shard streams; NULL until first used
  ck_cluster_sums sums;
  bool stepped; // a step of Lloyd's iteration has run since the last restart
} ck_shard_model;

typedef struct {
  ck_source source;
  const double *weights; // on the host
  ck_dtype precision;
  bool streams;
  int64_t window_rows; // as in its ck_shard_plan
  int64_t spare_bytes; // as in its ck_shard_plan

  // The load task sets the rest.
  ck_workload workload;
  ck_scope memory;
  ck_dataset data; // all rows, or the memory of the window
  ck_prepared prepared;
  ck_borrowed borrowed;   // if the matrix is
  double *lengths;        // of narrow or borrowed rows under cosine
  int32_t *window_labels; // in the back end
  // A streamed shard's distances. For a resident one it is NULL or a copy that sampling made, which
  // is out of date unless `host_distances_current` is set.
  double *host_distances;
  bool host_distances_current;
  // The prices of the priced search that wrote the rows' gaps (math/prices.h), or NULL if none has.
  // The gaps are kept in data.distances.
  double *gap_prices;
  ck_shard_model models[CK_MAX_MODELS];
  ck_yinyang_policy yinyang;
  ck_ball_cover cover; // of a resident shard, from the first task of a search on
} ck_shard;

// Allocates nothing: the load task does. The input must last as long as the shard, which must not
// be moved. A zeroed shard can be closed too.
void ck_shard_open(ck_shard *shard, ck_backend *backend, const ck_input *input, ck_shard_plan plan);
void ck_shard_close(ck_shard *shard);

CK_END_C

#endif
