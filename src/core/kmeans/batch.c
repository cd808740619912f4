// Lays out the problems of a batch, has the back end run them, and reads their results.
#include "core/kmeans/batch.h"

#include "core/array/array.h"
#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/backend/slab.h"
#include "core/base/base.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/base/test_settings.h"
#include "core/data/input.h"
#include "core/data/source.h"
#include "core/distributed/resources.h"
#include "core/kmeans/batch_rows.h"
#include "core/kmeans/params.h"
#include "core/math/cluster_sums.h"
#include "core/math/exact_sum.h"
#include "core/math/fit_rules.h"
#include "core/math/float_bits.h"
#include "core/math/hartigan.h"
#include "core/math/normalise.h"
#include "core/math/plusplus.h"
#include "core/math/problem.h"
#include "core/math/problem_init.h"

#include <string.h>

// Labels are downloaded up to this many bytes at a time, which is at least one problem's.
enum { FETCHED_BYTES = 4 << 20 };

bool ck_may_batch(const ck_resources *resources) {
  const ck_test_settings *testing = &resources->testing;
  const bool wants_shards = testing->kernel != NULL || testing->shards > 0 || testing->force_bounds;
  return resources->workers == 0 && resources->devices <= 1 && !resources->streams &&
         (testing->batching == CK_BATCH_ALWAYS ||
          (testing->batching == CK_BATCH_IF_FASTER && !wants_shards));
}

bool ck_should_batch(const ck_resources *resources, const ck_backend *backend,
                     ck_problem_shape shape) {
  if (shape.k > shape.rows || shape.k > CK_MAX_PROBLEM_K || shape.rows > CK_MAX_PROBLEM_ROWS ||
      shape.columns > CK_MAX_PROBLEM_COLUMNS ||
      (int64_t)shape.rows * shape.columns > CK_MAX_PROBLEM_CELLS)
    return false;
  return resources->testing.batching == CK_BATCH_ALWAYS ||
         backend->ops->batch.suits(backend, shape);
}

ck_status ck_batch_budget(const ck_resources *resources, ck_backend *backend, int64_t wanted,
                          int64_t *bytes) {
  int64_t available = INT64_MAX;
  if (!backend->ops->array.on_host || wanted >= CK_LEAST_CHECKED_BYTES)
    CK_TRY(backend->ops->memory.free_bytes(backend, &available));
  *bytes =
      ck_min(wanted, ck_min(available, resources->limit > 0 ? resources->limit : INT64_MAX) / 2);
  return CK_OK;
}

typedef struct {
  ck_slab *results;
  ck_slab *labels;
  ck_slab zeros;
  ck_slab scratch;
} problem_slabs;

// Sets all of a problem but its rows, its state and its arrays.
static void configure(ck_problem *problem, const ck_kmeans_params *params, int32_t k, bool is_given,
                      bool reports) {
  problem->k = k;
  problem->init = is_given ? CK_INIT_GIVEN : params->init;
  problem->n_local_trials =
      problem->init == CK_INIT_PLUSPLUS ? ck_local_trials(params->n_local_trials, k) : 0;
  problem->max_updates = params->max_updates;
  problem->recorded =
      reports ? (int32_t)ck_min((int64_t)params->max_updates + 1, CK_RECORDED_PASSES) : 0;
  problem->tolerance = params->tolerance;
  problem->finish = params->finish;
  problem->may_be_empty = ck_returns_given_start(params, is_given);
  problem->wants_totss = reports;
  problem->wants_average = reports && params->average_distance;
  problem->sums.k = k;
  problem->sums.size = ck_weight_cell(&problem->sums, k + 1) + 1;
}

static void lay_out_pool(ck_problem *problem, ck_slab *scratch) {
  const ck_row_set *set = &problem->set;
  ck_problem_pool *pool = &problem->pool;
  const int32_t draws =
      ck_most_draws(problem->init, set->rows, problem->k, problem->n_local_trials);
  pool->capacity = problem->init == CK_INIT_PLUSPLUS
                       ? (int32_t)ck_round_up(ck_min(draws, set->rows), CK_POOL_LANES)
                       : 0;
  pool->draws = CK_SLAB_TAKE(scratch, int32_t, draws);
  pool->cells = CK_SLAB_TAKE(scratch, double, (int64_t)pool->capacity * set->columns);
  pool->distances = CK_SLAB_TAKE(scratch, double, pool->capacity);
  pool->shares = CK_SLAB_TAKE(scratch, uint32_t, pool->capacity);
  pool->counts = CK_SLAB_TAKE(scratch, int32_t, pool->capacity);
}

static void lay_out(const ck_backend *backend, ck_problem *problem, problem_slabs *slabs) {
  const int32_t rows = problem->set.rows;
  const int32_t columns = problem->set.columns;
  const int32_t k = problem->k;
  const int64_t cells = (int64_t)k * columns;
  const bool moves_rows = problem->finish == CK_FINISH_HARTIGAN;
  ck_slab *scratch = &slabs->scratch;
  problem->labels = CK_SLAB_TAKE(slabs->labels, int32_t, rows);
  problem->centres = CK_SLAB_TAKE(slabs->results, double, cells);
  problem->inertias = CK_SLAB_TAKE(slabs->results, ck_double_double, k);
  problem->masses = CK_SLAB_TAKE(slabs->results, ck_double_double, k);
  problem->sizes = CK_SLAB_TAKE(slabs->results, int64_t, k);
  problem->record = CK_SLAB_TAKE(slabs->results, int32_t, problem->recorded);
  problem->sums.cells = CK_SLAB_TAKE(&slabs->zeros, int64_t, problem->sums.size);
  problem->stale = CK_SLAB_TAKE(&slabs->zeros, int32_t, k);
  problem->signals = CK_SLAB_TAKE(&slabs->zeros, uint32_t, CK_PROBLEM_SIGNALS);
  problem->distances = CK_SLAB_TAKE(scratch, double, rows);
  problem->by_row =
      CK_SLAB_TAKE(scratch, int64_t, moves_rows || problem->init != CK_INIT_GIVEN ? rows : 0);
  problem->tallies = CK_SLAB_TAKE(
      scratch, int64_t, ck_max(((int64_t)k + 1) * CK_DISTANCE_LIMBS, problem->sums.width));
  problem->saved_centres = CK_SLAB_TAKE(scratch, double, moves_rows ? cells : columns);
  lay_out_pool(problem, scratch);
  problem->targets = CK_SLAB_TAKE(scratch, int32_t, moves_rows ? rows : 0);
  problem->moves =
      CK_SLAB_TAKE(scratch, ck_move, moves_rows ? ck_move_capacity(rows, columns, k) : 0);
  problem->cluster_weights = CK_SLAB_TAKE(scratch, double, k);
  problem->peak_weights = CK_SLAB_TAKE(scratch, double, k);
  problem->prepared =
      CK_SLAB_TAKE(scratch, char, backend->ops->batch.problem_bytes(backend, rows, k, columns));
}

int64_t ck_problem_bytes(const ck_backend *backend, const ck_kmeans_params *params,
                         const ck_source *source, int32_t k, bool is_given) {
  ck_problem problem = {
      .set = {.rows = (int32_t)source->rows, .columns = source->columns},
      .sums = {.width = CK_BATCH_LIMBS * (int64_t)source->columns, .weight.limbs = CK_BATCH_LIMBS}};
  ck_slab all = {.used = sizeof problem};
  problem_slabs slabs = {.results = &all, .labels = &all};
  configure(&problem, params, k, is_given, true);
  lay_out(backend, &problem, &slabs);
  return all.used + slabs.zeros.used + slabs.scratch.used;
}

// Returns false if the start has no direction, or would need the rows to be scaled.
static bool copy_start(const ck_problem_spec *spec, double *centres) {
  const ck_row_set *set = &spec->rows->set;
  const int64_t columns = set->columns;
  if (spec->is_internal) {
    memcpy(centres, spec->start, (size_t)CK_BYTES(centres, spec->k * columns));
    return true;
  }
  ck_range range = spec->rows->range;
  for (int64_t c = 0; c < spec->k; c++) {
    double *centre = centres + c * columns;
    for (int64_t j = 0; j < columns; j++) {
      centre[j] = spec->start[j * spec->k + c];
      range = ck_range_join(range, ck_range_of(centre[j]));
    }
    if (set->cosine && !ck_make_unit(centre, set->columns, false))
      return false;
  }
  return set->cosine || ck_is_safe(range);
}

// The sums of a set that is not usable may be far wider than was planned for, so they get no cells.
static void open_problem(const ck_backend *backend, const ck_kmeans_params *params,
                         const ck_problem_spec *spec, bool reports, problem_slabs *slabs,
                         ck_problem *problem) {
  problem->set = spec->rows->set;
  if (spec->rows->usable)
    problem->sums = spec->rows->sums;
  configure(problem, params, spec->k, spec->start != NULL, reports);
  lay_out(backend, problem, slabs);
}

static void set_first_state(const ck_batch *batch, const ck_problem_spec *spec,
                            ck_problem *problem) {
  const bool is_given = spec->start != NULL;
  const bool usable =
      spec->rows->usable &&
      (!is_given || copy_start(spec, ck_slab_on_host(&batch->results, problem->centres)));
  problem->state.phase = usable ? CK_PROBLEM_SEEDING : CK_PROBLEM_DECLINED;
  problem->state.placed = is_given && usable ? spec->k : 0;
  problem->state.random = spec->random;
  problem->state.margin = CK_FIRST_MOVE_MARGIN;
}

ck_status ck_run_batch(ck_scope *scope, const ck_kmeans_params *params,
                       const ck_problem_spec *specs, int32_t count, bool reports, ck_batch *batch) {
  ck_backend *backend = scope->backend;
  *batch = (ck_batch){.scope = scope, .count = count};
  problem_slabs slabs = {.results = &batch->results, .labels = &batch->labels};
  (void)CK_SLAB_TAKE(slabs.results, ck_problem, count);
  for (int32_t i = 0; i < count; i++)
    open_problem(backend, params, specs + i, reports, &slabs, &(ck_problem){0});
  CK_TRY(ck_slab_alloc_with_copy(scope, slabs.results));
  CK_TRY(ck_slab_alloc(scope, slabs.labels, 0xff));
  CK_TRY(ck_slab_alloc(scope, &slabs.zeros, 0));
  CK_TRY(ck_slab_alloc(scope, &slabs.scratch, CK_UNFILLED));
  ck_problem *problems = CK_SLAB_TAKE(slabs.results, ck_problem, count);
  ck_problem *host = ck_slab_on_host(slabs.results, problems);
  double start_cells = 0;
  for (int32_t i = 0; i < count; i++) {
    open_problem(backend, params, specs + i, reports, &slabs, host + i);
    start_cells += specs[i].start == NULL ? 0 : (double)specs[i].k * host[i].set.columns;
  }
  const int32_t threads = ck_threads_for(backend->threads, start_cells);
  CK_PARALLEL_FOR(threads)
  for (int32_t i = 0; i < count; i++)
    set_first_state(batch, specs + i, host + i);
  batch->problems = host;
  CK_TRY(ck_slab_upload(backend, slabs.results));
  const double started = ck_seconds();
  const ck_status status = backend->ops->batch.run_problems(backend, host, problems, count);
  batch->seconds = ck_seconds() - started;
  if (status != CK_OK && status != CK_INTERRUPTED)
    return status;
  CK_TRY(ck_slab_download(backend, slabs.results));
  return status;
}

void ck_copy_problem_centres(const ck_batch *batch, const ck_problem *problem, ck_fit *fit) {
  const double *centres = ck_batch_result(batch, problem->centres);
  const int64_t columns = problem->set.columns;
  for (int64_t j = 0; j < columns; j++)
    for (int64_t c = 0; c < problem->k; c++)
      fit->centres[j * problem->k + c] = centres[c * columns + j];
  fit->has_centres = true;
}

// Gives a problem's labels on the host.
static ck_status fetch_labels(ck_batch *batch, const ck_problem *problem, bool reads_on,
                              const int32_t **labels) {
  ck_backend *backend = batch->scope->backend;
  *labels = problem->labels;
  if (backend->ops->array.on_host)
    return CK_OK;
  const int64_t first = (const char *)problem->labels - batch->labels.memory;
  const int64_t end = first + CK_BYTES(problem->labels, problem->set.rows);
  if (first < batch->fetched_first || end > batch->fetched_end) {
    if (batch->fetched == NULL)
      batch->fetched = CK_ALLOC_HOST(batch->scope, char, ck_min(FETCHED_BYTES, batch->labels.used));
    CK_TRY(ck_scope_check(batch->scope));
    batch->fetched_first = first;
    batch->fetched_end = reads_on ? ck_min(first + FETCHED_BYTES, batch->labels.used) : end;
    CK_TRY(backend->ops->memory.download(backend, batch->fetched, problem->labels,
                                         batch->fetched_end - first));
  }
  *labels = (const int32_t *)(batch->fetched + (first - batch->fetched_first));
  return CK_OK;
}

ck_status ck_copy_problem(ck_batch *batch, const ck_problem *problem, bool reads_on, ck_fit *fit) {
  const ck_problem_state *state = &problem->state;
  const ck_double_double *inertias = ck_batch_result(batch, problem->inertias);
  const ck_double_double *masses = ck_batch_result(batch, problem->masses);
  const int64_t *sizes = ck_batch_result(batch, problem->sizes);
  const int32_t *record = ck_batch_result(batch, problem->record);
  ck_copy_problem_centres(batch, problem, fit);
  for (int32_t c = 0; c < problem->k; c++) {
    fit->withinss[c] = ck_as_double(inertias[c]);
    fit->sizes[c] = (int32_t)sizes[c];
    if (fit->masses != NULL)
      fit->masses[c] = ck_as_double(masses[c]);
  }
  for (int32_t i = 0; fit->moved != NULL && i < ck_min(state->passes, problem->recorded); i++) {
    fit->moved[i] = record[i] / 4;
    fit->stages[i] = record[i] % 4;
  }
  fit->totss = state->totss;
  fit->tot_withinss = ck_as_double(state->inertia);
  fit->average_distance = state->average_distance;
  fit->passes = state->passes;
  fit->finishing_passes = state->finishing.passes;
  fit->ending = state->ending;
  fit->moved_share = state->moved_share;
  const int32_t *labels = NULL;
  CK_TRY(fetch_labels(batch, problem, reads_on, &labels));
  int32_t *from_one = fit->labels;
  const int32_t rows = problem->set.rows;
  CK_OMP(simd)
  for (int32_t row = 0; row < rows; row++)
    from_one[row] = labels[row] + 1;
  return CK_OK;
}
