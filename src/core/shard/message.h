// A task as bytes, for a shard in another process. Both ends must run the same version on the same
// kind of processor.
//
// A request is the ck_task itself followed by its input arrays. The centres or queries travel apart
// from it, since all shards get the same ones. The reply is the task's one output array.
#ifndef CK_CORE_SHARD_MESSAGE_H
#define CK_CORE_SHARD_MESSAGE_H

#include "core/base/base.h"
#include "core/shard/task.h"

CK_BEGIN_C

// An array that a task points to. Both members are 0 if the task has none.
typedef struct {
  void *values;
  int64_t bytes;
} ck_task_array;

// The centres or the queries.
ck_task_array ck_task_common(const ck_task *task);

// Where the reply goes, and its greatest length.
ck_task_array ck_task_reply(const ck_task *task);
void ck_task_set_reply(ck_task *task, void *reply);

// The length of the reply once the task has run. A list of pairs or moves may leave its end unused.
int64_t ck_reply_used_bytes(const ck_task *task);

int64_t ck_request_bytes(const ck_task *task);
void ck_write_request(const ck_task *task, void *request);

// The task points into `request`, which must be aligned for a double, and into `common`. It has no
// place for its reply until ck_task_set_reply().
ck_task ck_read_request(const void *request, const double *common);

// A shard's state follows from its tasks, so a lost shard is rebuilt by running some of them again.
// A task writes at most one part of the state. CK_STATE_LABELS + m stands for the labels of model
// m. After new labels, no task reads the distances until one has replaced them.
typedef enum { CK_STATE_NONE, CK_STATE_ROWS, CK_STATE_DISTANCES, CK_STATE_LABELS } ck_state_part;

typedef struct {
  int32_t part;
  bool replaces; // the earlier tasks that wrote this part need not be run again
} ck_task_effect;

ck_task_effect ck_effect_of(const ck_task *task);

CK_END_C

#endif
