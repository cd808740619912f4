// Consecutive rows in the care of one back end. If they fit they stay there. If not, the host keeps
// their labels and distances, and each task reads them again through a window.
#ifndef CK_SHARD_H
#define CK_SHARD_H

#include "core/local/yinyang_policy.h"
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

ck_status ck_shard_execute(ck_shard *shard, ck_task *task);

// plan.c

// The bytes that a job may use, given the user's limit or 0.
ck_status ck_budget(ck_backend *backend, int64_t limit, int64_t *budget);

// The bytes that the first `rows` rows of the input need in order to stay in the back end.
double ck_resident_bytes(const ck_backend *backend, const ck_input *input,
                         const ck_workload *workload, int64_t rows);
int64_t ck_resident_rows(const ck_backend *backend, const ck_input *input,
                         const ck_workload *workload, int64_t budget);
int64_t ck_window_rows(const ck_backend *backend, const ck_input *input,
                       const ck_workload *workload, int64_t budget);

// Whether the back end holds these rows compressed.
bool ck_compresses(const ck_backend *backend, const ck_source *source, const ck_workload *workload);

// window.c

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

ck_status ck_execute_load(ck_task_context *context);
ck_status ck_execute_prepare(ck_task_context *context);

// relabel.c

// Brings data->nearest up to date for a PARTIAL that lists reseeded centres, if that is quicker
// than labelling all rows.
ck_status ck_relabel(const ck_task_context *context, bool *done);

// urn.c and tiles.c

ck_status ck_execute_sample(ck_task_context *context);
ck_status ck_execute_knn(ck_task_context *context);

CK_END_C

#endif
