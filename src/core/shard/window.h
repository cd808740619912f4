// Runs one step of a task over a shard's rows, window by window.
#ifndef CK_CORE_SHARD_WINDOW_H
#define CK_CORE_SHARD_WINDOW_H

#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/data/span.h"
#include "core/local/dataset.h"
#include "core/math/cluster_sums.h"
#include "core/shard/shard.h"
#include "core/shard/task.h"

// What a step reads and writes.
enum {
  CK_ROWS = 1,
  CK_FILTER = 2 | CK_ROWS,
  CK_WEIGHTS = 4,
  CK_LABELS = 8,
  CK_NEW_LABELS = 16,
  CK_DISTANCES = 32,
  CK_NEW_DISTANCES = 64,
  CK_LISTED = 128 // only the task's rows
};

// One task on its way through the windows.
typedef struct {
  ck_shard *shard;
  ck_task *task;
  ck_scope *scope;       // lasts for the task
  const double *centres; // in the back end, as are the stats
  ck_cluster_sums sums;

  // The window.
  const ck_dataset *data;
  ck_span span;
  int64_t done;    // rows before it
  int32_t *labels; // of the task's model, or NULL
} ck_task_context;

// `scope` lasts for one window.
typedef ck_status (*ck_window_fn)(ck_scope *scope, const ck_task_context *context);

ck_status ck_for_each_window(ck_task_context *context, uint32_t uses, ck_window_fn step);

// Scales or normalises the rows.
ck_status ck_condition_rows(const ck_shard *shard, ck_dataset *data, int64_t done,
                            ck_load_reply *reply);

#endif
