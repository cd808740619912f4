// Cuts the starts of many requests into batches, and keeps the best start of each request.
#include "core/kmeans/batch_queue.h"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/source.h"
#include "core/distributed/resources.h"
#include "core/kmeans/batch.h"
#include "core/kmeans/batch_rows.h"
#include "core/kmeans/params.h"
#include "core/math/exact_sum.h"
#include "core/math/fit_rules.h"
#include "core/math/plusplus.h"
#include "core/math/problem.h"
#include "core/math/rng.h"

// A batch goes beyond its back end's ample bytes to have this many problems for each thread, so
// that the threads end at about the same time.
enum { PROBLEMS_PER_THREAD = 16 };

// If all starts of a request have fewer labels than this, its results are downloaded together with
// those of the next requests.
enum { FEW_LABELS = 1 << 17 };

static int32_t starts_of(const ck_batch_queue *queue, int32_t request) {
  return queue->requests[request].start != NULL ? 1 : queue->params->n_init;
}

static double work_of(const ck_fit_request *request) {
  const ck_source *source = request->input.source;
  return (double)source->rows * (source->columns + 2) * (request->k + 8);
}

static bool is_batched(const ck_batch_queue *queue, const ck_fit_request *request) {
  const ck_kmeans_params *params = queue->params;
  const bool draws = request->start == NULL;
  // Only the host computes the angles that are distances under cosine.
  const bool needs_angles = params->average_distance && request->input.metric == CK_METRIC_COSINE;
  const ck_problem_shape shape = {.rows = (int32_t)request->input.source->rows,
                                  .columns = request->input.source->columns,
                                  .k = request->k,
                                  .n_local_trials =
                                      draws && params->init == CK_INIT_PLUSPLUS
                                          ? ck_local_trials(params->n_local_trials, request->k)
                                          : 0,
                                  .count = queue->work / work_of(request)};
  return queue->backend != NULL && !needs_angles && !(draws && params->init == CK_INIT_AFKMC2) &&
         ck_should_batch(queue->resources, queue->backend, shape);
}

ck_status ck_batch_queue_open(ck_batch_queue *queue, const ck_resources *resources,
                              const ck_kmeans_params *params, const ck_fit_request *requests,
                              int32_t count, ck_profile *profile, ck_error *error) {
  *queue = (ck_batch_queue){resources, params, requests, count, profile, .backend = NULL};
  if (!ck_may_batch(resources) || params->refine || params->batch_size > 0 ||
      params->prints_passes || params->size_rule != CK_SIZES_FREE)
    return CK_OK;
  for (int32_t i = 0; i < count; i++)
    queue->work += work_of(requests + i) * starts_of(queue, i);
  CK_TRY(resources->open(resources, resources->devices > 0 ? 0 : CK_HOST, 0, resources->threads,
                         &queue->backend, error));
  queue->backend->hooks = &requests->input.hooks;
  queue->memory = ck_scope_open(queue->backend);
  return CK_OK;
}

ck_status ck_batch_queue_close(ck_batch_queue *queue, ck_status status) {
  (void)ck_scope_close(&queue->memory, CK_OK);
  ck_backend_close(queue->backend);
  return status;
}

// The size of a batch.
typedef struct {
  int32_t problems;
  int32_t sets;
  int64_t bytes;
} batch_plan;

// What a batch is made of. The arrays are NULL while it is only being planned.
typedef struct {
  ck_input *inputs;
  ck_loaded_set *sets;
  ck_problem_spec *specs;
  ck_queue_place *places;
} batch_lists;

// Takes problems from `first` on until they are enough, or until the next would exceed the budget.
// Consecutive requests with the same source share a row set.
static batch_plan list_problems(const ck_batch_queue *queue, ck_queue_place first, int64_t budget,
                                batch_lists lists) {
  const ck_backend *backend = queue->backend;
  const int32_t enough = backend->ops->array.on_host ? PROBLEMS_PER_THREAD * backend->threads : 1;
  batch_plan plan = {0};
  const ck_source *loaded = NULL;
  for (ck_queue_place at = first; at.request < queue->count; at.request++, at.start = 0) {
    const ck_fit_request *request = queue->requests + at.request;
    const ck_input *input = &request->input;
    if (!is_batched(queue, request))
      continue;
    const int64_t own =
        ck_problem_bytes(backend, queue->params, input->source, request->k, request->start != NULL);
    for (; at.start < starts_of(queue, at.request); at.start++, plan.problems++) {
      const int64_t more = own + (input->source == loaded ? 0 : ck_row_set_bytes(backend, input));
      if (plan.bytes + more > budget ||
          (plan.bytes >= backend->ops->batch.ample_bytes && plan.problems >= enough))
        return plan;
      plan.bytes += more;
      plan.sets += input->source != loaded;
      loaded = input->source;
      if (lists.specs == NULL)
        continue;
      lists.inputs[plan.sets - 1] = *input;
      lists.places[plan.problems] = at;
      lists.specs[plan.problems] =
          (ck_problem_spec){lists.sets + plan.sets - 1, request->k,
                            ck_random_stream(queue->params->seed, at.start), request->start, false};
    }
  }
  return plan;
}

// Replaces the latest batch by one that starts at `first`. It is empty if that problem is too large
// for memory.
static ck_status run_next_batch(ck_batch_queue *queue, ck_queue_place first) {
  ck_scope *memory = &queue->memory;
  ck_profile *profile = queue->profile;
  const double started = ck_seconds();
  (void)ck_scope_close(memory, CK_OK);
  queue->batch = (ck_batch){0};
  queue->next = 0;
  batch_plan plan = list_problems(queue, first, INT64_MAX, (batch_lists){0});
  int64_t budget = 0;
  CK_TRY(ck_batch_budget(queue->resources, queue->backend, plan.bytes, &budget));
  const batch_lists lists = {CK_ALLOC_HOST(memory, ck_input, plan.sets),
                             CK_ALLOC_HOST(memory, ck_loaded_set, plan.sets),
                             CK_ALLOC_HOST(memory, ck_problem_spec, plan.problems),
                             CK_ALLOC_HOST(memory, ck_queue_place, plan.problems)};
  CK_TRY(ck_scope_check(memory));
  plan = list_problems(queue, first, budget, lists);
  queue->places = lists.places;
  if (plan.problems == 0)
    return CK_OK;
  CK_TRY(ck_load_row_sets(memory, lists.inputs, plan.sets, lists.sets));
  CK_TRY(ck_run_batch(memory, queue->params, lists.specs, plan.problems, true, &queue->batch));
  profile->later_passes += queue->batch.seconds;
  profile->upload += ck_seconds() - started - queue->batch.seconds;
  profile->batches++;
  profile->placement =
      (ck_placement_stats){.shards = 1, .backend_bytes = queue->backend->peak_bytes};
  for (int32_t i = 0; i < plan.problems; i++)
    profile->passes += queue->batch.problems[i].state.passes;
  return CK_OK;
}

// The problem of the latest batch at this place, or NULL.
static const ck_problem *find_problem(ck_batch_queue *queue, ck_queue_place at) {
  const int32_t count = queue->batch.problems == NULL ? 0 : queue->batch.count;
  while (queue->next < count && queue->places[queue->next].request < at.request)
    queue->next++;
  return queue->next < count && queue->places[queue->next].request == at.request
             ? &queue->batch.problems[queue->next++]
             : NULL;
}

// The best start of a request so far.
typedef struct {
  const ck_problem *problem; // NULL unless it is in the latest batch
  ck_double_double inertia;
  bool exists;
} best_start;

static void keep_if_best(best_start *best, const ck_problem *problem) {
  if (!best->exists || ck_inertia_less(problem->state.inertia, best->inertia))
    *best = (best_start){problem, problem->state.inertia, true};
}

// After a batch has failed, gives the fit the centres of the best start that has ended, or else the
// latest of the first.
static void save_checkpoint(ck_batch_queue *queue, ck_queue_place at, best_start best,
                            ck_fit *fit) {
  const ck_problem *first = find_problem(queue, at);
  for (const ck_problem *problem = first; problem != NULL; problem = find_problem(queue, at))
    if (problem->state.phase == CK_PROBLEM_DONE)
      keep_if_best(&best, problem);
  if (!best.exists && first != NULL && first->state.placed == first->k)
    best.problem = first;
  if (best.problem != NULL)
    ck_copy_problem_centres(&queue->batch, best.problem, fit);
}

ck_status ck_take_batched_fit(ck_batch_queue *queue, int32_t request, ck_fit *fit, bool *done) {
  *done = false;
  if (!is_batched(queue, queue->requests + request))
    return CK_OK;
  const int32_t starts = starts_of(queue, request);
  best_start best = {0};
  for (ck_queue_place at = {request, 0}; at.start < starts; at.start++) {
    const ck_problem *problem = find_problem(queue, at);
    if (problem == NULL) {
      if (best.problem != NULL)
        CK_TRY(ck_copy_problem(&queue->batch, best.problem, false, fit));
      best.problem = NULL;
      const ck_status status = run_next_batch(queue, at);
      if (status != CK_OK) {
        save_checkpoint(queue, at, best, fit);
        return status;
      }
      problem = find_problem(queue, at);
    }
    if (problem == NULL || problem->state.phase == CK_PROBLEM_DECLINED)
      return CK_OK;
    keep_if_best(&best, problem);
  }
  *done = true;
  const bool reads_on = (int64_t)starts * queue->requests[request].input.source->rows < FEW_LABELS;
  return best.problem == NULL ? CK_OK : ck_copy_problem(&queue->batch, best.problem, reads_on, fit);
}
