// Fits each group: in a batch if it suits one, and otherwise alone.
#include "core/kmeans/groups.h"

#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/hooks.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/source.h"
#include "core/distributed/resources.h"
#include "core/kmeans/batch_queue.h"
#include "core/kmeans/kmeans.h"
#include "core/kmeans/params.h"
#include "core/math/fit_rules.h"

#include <math.h>

// A fit whose arrays are large enough for every group.
static ck_fit allocate_fit(ck_arena *memory, const ck_fit_request *groups, int32_t count) {
  int64_t rows = 0;
  int64_t k = 0;
  int64_t cells = 0;
  for (int32_t i = 0; i < count; i++) {
    const ck_source *source = groups[i].input.source;
    const int64_t own_k = ck_min(groups[i].k, source->rows);
    rows = ck_max(rows, source->rows);
    k = ck_max(k, own_k);
    cells = ck_max(cells, own_k * source->columns);
  }
  return (ck_fit){.centres = ck_arena_alloc(memory, cells, sizeof(double)),
                  .labels = ck_arena_alloc(memory, rows, sizeof(int32_t)),
                  .sizes = ck_arena_alloc(memory, k, sizeof(int32_t)),
                  .withinss = ck_arena_alloc(memory, k, sizeof(double)),
                  .masses = ck_arena_alloc(memory, k, sizeof(double)),
                  .moved = ck_arena_alloc(memory, CK_RECORDED_PASSES, sizeof(int32_t)),
                  .stages = ck_arena_alloc(memory, CK_RECORDED_PASSES, sizeof(int32_t))};
}

static ck_status fit_alone(const ck_batch_queue *queue, const ck_fit_request *group, ck_fit *fit,
                           ck_error *error) {
  ck_kmeans_params params = *queue->params;
  ck_input input = group->input;
  if (!params.prints_passes)
    input.hooks.progress = NULL; // the progress that is shown is that of all groups
  if (group->start != NULL) {
    params.init = CK_INIT_GIVEN;
    params.start = group->start;
    params.n_init = 1;
  }
  const ck_status status =
      ck_kmeans_on_shards(queue->resources, &input, &params, fit, 1, queue->profile, error);
  if (status != CK_ERROR_ARGUMENT || error->data_error != CK_DATA_FEW_ROWS ||
      error->count >= fit->k || error->count == 0)
    return status;
  fit->k = (int32_t)error->count;
  *error = (ck_error){0};
  ck_profile unused;
  return ck_kmeans(queue->resources, &input, queue->params, fit, 1, &unused, error);
}

static ck_status fit_groups(ck_arena *memory, ck_batch_queue *queue, ck_fit_sink sink,
                            int32_t *group, ck_error *error) {
  enum { GROUPS_PER_POLL = 4096 };
  const ck_fit blank = allocate_fit(memory, queue->requests, queue->count);
  CK_TRY(ck_arena_check(memory, error));
  for (*group = 0; *group < queue->count; (*group)++) {
    const ck_fit_request *request = queue->requests + *group;
    ck_fit fit = blank;
    fit.k = request->k;
    bool done = false;
    CK_TRY(ck_take_batched_fit(queue, *group, &fit, &done));
    if (!done)
      CK_TRY(fit_alone(queue, request, &fit, error));
    if (sink.take(sink.context, *group, &fit) != 0)
      return ck_fail(error, CK_INTERRUPTED, "Interrupted.");
    if (*group % GROUPS_PER_POLL == GROUPS_PER_POLL - 1)
      CK_TRY(ck_poll_hooks(&request->input.hooks, error));
    CK_TRY(ck_report_progress(&request->input.hooks, (*group + 1.0) / queue->count, NAN, error));
  }
  return CK_OK;
}

ck_status ck_kmeans_by_group(const ck_resources *resources, const ck_kmeans_params *params,
                             const ck_fit_request *groups, int32_t count, ck_fit_sink sink,
                             ck_profile *profile, int32_t *failed_group, ck_error *error) {
  *profile = (ck_profile){0};
  *failed_group = 0;
  ck_arena memory = {0};
  ck_batch_queue queue;
  ck_status status = ck_batch_queue_open(&queue, resources, params, groups, count, profile, error);
  if (status == CK_OK)
    status = fit_groups(&memory, &queue, sink, failed_group, error);
  ck_arena_release(&memory);
  return ck_batch_queue_close(&queue, status);
}
