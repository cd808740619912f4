// Runs a function over a shard's rows: once if they are resident, and otherwise for each window.
#ifndef CK_CORE_SHARD_WINDOW_H
#define CK_CORE_SHARD_WINDOW_H

#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/span.h"
#include "core/local/dataset.h"
#include "core/math/cluster_sums.h"
#include "core/shard/shard.h"
#include "core/shard/task.h"

CK_BEGIN_C

// What the function reads and writes, so that a streamed shard copies only that.
enum {
  CK_READS_ROWS = 1,
  CK_READS_PREPARED = 2 | CK_READS_ROWS, // it runs the filter
  CK_READS_WEIGHTS = 4,
  CK_READS_LABELS = 8,
  CK_WRITES_LABELS = 16,
  CK_READS_DISTANCES = 32,
  CK_WRITES_DISTANCES = 64
};

// One task while it runs.
typedef struct {
  ck_shard *shard;
  const ck_task *task;
  ck_scope *scope; // lasts for the whole task

  // Set by the task before it calls ck_for_each_window(), if its function needs them.
  const ck_row_list *list;     // the rows to work on; NULL for all
  const ck_shard_model *model; // whose labels to read or write; NULL for none
  const double *centres;       // in the back end
  int32_t k;
  ck_cluster_sums sums; // in the back end

  // The current window.
  const ck_dataset *data;
  ck_span span;    // of the rows to work on, in `data`
  int64_t done;    // how many of the task's rows came before these
  int32_t *labels; // the model's for this window, in the back end; NULL without a model
} ck_task_context;

// These set the context's model from its number or CK_NO_MODEL, and its centres.
void ck_use_model(ck_task_context *context, int32_t model);
ck_status ck_use_centres(ck_task_context *context, ck_task_centres centres);

// `scope` lasts at least for the window.
typedef ck_status (*ck_window_fn)(ck_scope *scope, const ck_task_context *context);

ck_status ck_for_each_window(ck_task_context *context, uint32_t access, ck_window_fn function);

// Copies the context's sums to a task's reply.
ck_status ck_download_sums(const ck_task_context *context, ck_task_sums to);

// Copies one value for each of the shard's rows to the host, from wherever the shard keeps them.
ck_status ck_copy_to_host(const ck_shard *shard, void *host, const void *values, int64_t bytes);

// Turns rows as they were loaded into those that the job works on: unit vectors under cosine, and
// otherwise the rows times 2^shift. It sets the reply's ranges to theirs, and updates its other
// members. `done` is the number of the shard's rows before these.
ck_status ck_transform_rows(ck_shard *shard, ck_dataset *data, int64_t done, ck_load_reply *reply);

CK_END_C

#endif
