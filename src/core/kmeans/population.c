// A genetic search, in the manner of HG-means (Gribel and Vidal, 2019). It keeps a few solutions,
// which but for the first are fitted and finished as the call asks. A *generation* is a set of
// trials that start from crossovers and mutations of those (kmeans/offspring.h). A trial replaces
// its own parent if it is better, which keeps the solutions different from each other.
//
// The population starts with one solution, and grows by new starts as the search goes on, and so do
// the generations. So a short search improves what it was given, and a long one looks further.
// Nothing depends on how long it may run, apart from where it stops.
#include "core/kmeans/population.h"

#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/hooks.h"
#include "core/base/status.h"
#include "core/distributed/collectives.h"
#include "core/distributed/sample.h"
#include "core/kmeans/model.h"
#include "core/kmeans/offspring.h"
#include "core/kmeans/trials.h"
#include "core/local/dataset.h"
#include "core/math/exact_sum.h"
#include "core/math/fit_rules.h"
#include "core/math/rng.h"
#include "core/shard/task.h"

#include <string.h>

enum {
  MAX_MEMBERS = 12,
  // A generation has one trial for every so many that have run, within these limits. Its centres
  // may have GENERATION_CELLS cells in all.
  EARLIER_TRIALS_EACH = 8,
  MIN_GENERATION = 8,
  MAX_GENERATION = 128,
  GENERATION_CELLS = 1 << 22,
  // A child may have one more mutation for every so many centres, up to a limit.
  CENTRES_PER_MUTATION = 128,
  MAX_MUTATIONS = 16
};

// The share of children that are crossed, and the share of those that are mutated too. The others
// are only mutated.
#define CROSSED 0.7
#define CROSSED_AND_MUTATED 0.3

enum { NO_PARENT = -1 };

typedef struct {
  ck_model *model;
  ck_best_keeper keeper;
  ck_trial_runner runner;
  ck_breeder breeder;
  ck_scope *memory;
  int64_t cells; // of one solution's centres

  ck_solution members[MAX_MEMBERS];
  int32_t size;
  ck_double_double lowest;

  int64_t trials_run;
  int64_t passes_run;
  double passes_allowed;

  ck_trial trials[MAX_GENERATION]; // their arrays are allocated when they are first used
  int32_t parents[MAX_GENERATION];
} population;

static void copy_solution(const population *search, ck_solution *to, const ck_solution *from) {
  memcpy(to->centres, from->centres, (size_t)CK_BYTES(to->centres, search->cells));
  memcpy(to->shares, from->shares, (size_t)CK_BYTES(to->shares, search->model->k));
  to->inertia = from->inertia;
}

static ck_status allocate_once(const population *search, ck_solution *solution) {
  if (solution->centres == NULL)
    *solution = ck_allocate_solution(search->memory, search->model);
  return ck_scope_check(search->memory);
}

// Makes a trial's start from the better of two random members, and returns that member. `rows` are
// enough for `mutations`.
static int32_t breed(const population *search, ck_solution *child, const double *rows,
                     int32_t mutations) {
  const ck_breeder *breeder = &search->breeder;
  const ck_solution *members = search->members;
  const int32_t first = ck_random_below(breeder->random, search->size);
  const int32_t second = ck_random_below(breeder->random, search->size);
  const int32_t donor = ck_random_below(breeder->random, search->size);
  const int32_t parent =
      ck_inertia_less(members[second].inertia, members[first].inertia) ? second : first;
  copy_solution(search, child, members + parent);
  if (donor != parent && ck_random_uniform(breeder->random) < CROSSED) {
    ck_cross(breeder, child, members + donor);
    if (ck_random_uniform(breeder->random) >= CROSSED_AND_MUTATED)
      return parent;
  }
  for (int64_t i = ck_random_below(breeder->random, mutations); i >= 0; i--)
    ck_mutate(breeder, child, rows + i * CK_MUTATION_ROWS * breeder->columns);
  return parent;
}

// Draws `count` rows by their weights, to the host.
static ck_status draw_rows(ck_scope *scope, const population *search, int64_t count,
                           double **rows) {
  const ck_model *model = search->model;
  const int64_t cells = count * model->data->matrix.columns;
  int32_t *numbers = CK_ALLOC_HOST(scope, int32_t, count);
  double *at_root = CK_ALLOC(scope, double, cells);
  *rows = CK_ALLOC_HOST(scope, double, cells);
  CK_TRY(ck_scope_check(scope));
  double total = 0;
  CK_TRY(ck_sample_weighted(model->shards, CK_SAMPLE_BY_WEIGHT, search->breeder.random, count,
                            numbers, &total));
  CK_TRY(ck_gather_rows(model->shards, numbers, count, at_root));
  return ck_download(model->data, *rows, at_root, CK_BYTES(at_root, cells));
}

// The population is to have one more member than half the root of the number of trials.
static ck_status make_generation(ck_scope *scope, population *search, int32_t count) {
  const ck_model *model = search->model;
  const int32_t mutations = (int32_t)ck_min(1 + model->k / CENTRES_PER_MUTATION, MAX_MUTATIONS);
  const int64_t rows_each = (int64_t)mutations * CK_MUTATION_ROWS;
  double *rows = NULL;
  CK_TRY(draw_rows(scope, search, count * rows_each, &rows));
  int64_t members = search->size;
  for (int32_t i = 0; i < count; i++) {
    ck_trial *trial = &search->trials[i];
    CK_TRY(ck_poll(model->data));
    CK_TRY(allocate_once(search, &trial->solution));
    trial->draws =
        members < MAX_MEMBERS && 4 * (members - 1) * (members - 1) < search->trials_run + i;
    trial->random = (ck_random){ck_random_bits(search->breeder.random)};
    members += trial->draws;
    search->parents[i] = trial->draws
                             ? NO_PARENT
                             : breed(search, &trial->solution,
                                     rows + i * rows_each * search->breeder.columns, mutations);
  }
  return CK_OK;
}

// A solution with the inertia of a member is taken to be that member.
static bool is_new(const population *search, ck_double_double inertia) {
  for (int32_t i = 0; i < search->size; i++)
    if (!ck_inertia_less(inertia, search->members[i].inertia) &&
        !ck_inertia_less(search->members[i].inertia, inertia))
      return false;
  return true;
}

static ck_status judge_trial(population *search, const ck_trial *trial, int32_t parent) {
  ck_model *model = search->model;
  const ck_solution *solution = &trial->solution;
  search->trials_run++;
  search->passes_run += trial->passes;
  model->earlier_passes += trial->passes;
  if (!is_new(search, solution->inertia) ||
      (parent != NO_PARENT && !ck_inertia_less(solution->inertia, search->members[parent].inertia)))
    return CK_OK;
  ck_solution *member = &search->members[parent == NO_PARENT ? search->size++ : parent];
  CK_TRY(allocate_once(search, member));
  copy_solution(search, member, solution);
  if (!ck_inertia_less(solution->inertia, search->lowest))
    return CK_OK;
  search->lowest = solution->inertia;
  CK_TRY(ck_upload(model->data, model->centres, solution->centres,
                   CK_BYTES(model->centres, search->cells)));
  return search->keeper.keep(search->keeper.context);
}

static bool goes_on(const population *search) {
  return (double)search->passes_run < search->passes_allowed && search->lowest.head != 0;
}

// Trials are judged in order, and those after the last allowed pass are ignored.
static ck_status run_generation(population *search, int32_t count) {
  const ck_dataset *data = search->model->data;
  for (int32_t next = 0; next < count && goes_on(search);) {
    int32_t run = count - next;
    CK_TRY(ck_run_trials(&search->runner, search->trials + next, &run));
    for (const int32_t end = next + run; next < end && goes_on(search); next++)
      CK_TRY(judge_trial(search, &search->trials[next], search->parents[next]));
    const double share = (double)search->passes_run / search->passes_allowed;
    CK_TRY(ck_report_progress(data->backend->hooks,
                              (search->keeper.start + (share < 1 ? share : 1)) /
                                  search->model->params->n_init,
                              *search->keeper.lowest_inertia, data->backend->error));
  }
  return CK_OK;
}

static ck_status search_population(ck_scope *batch_memory, population *search) {
  const ck_model *model = search->model;
  CK_TRY(allocate_once(search, search->members));
  CK_TRY(ck_read_solution(model, search->members));
  CK_TRY(ck_open_trial_runner(batch_memory, model, &search->runner));
  search->size = 1;
  search->lowest = search->members->inertia;
  const int64_t most = ck_clamp(GENERATION_CELLS / search->cells, 1, MAX_GENERATION);
  while (goes_on(search)) {
    const int32_t count =
        (int32_t)ck_min(ck_max(search->trials_run / EARLIER_TRIALS_EACH, MIN_GENERATION), most);
    ck_scope scope = ck_scope_open(model->data->backend);
    CK_TRY(ck_scope_close(&scope, make_generation(&scope, search, count)));
    CK_TRY(run_generation(search, count));
  }
  return CK_OK;
}

ck_status ck_search_population(ck_model *model, ck_random *random, double passes,
                               ck_best_keeper keeper) {
  ck_scope memory = ck_scope_open(model->data->backend);
  ck_scope batch_memory = ck_scope_open(model->shards->reader);
  population search = {.model = model,
                       .keeper = keeper,
                       .breeder = ck_open_breeder(&memory, model, random),
                       .memory = &memory,
                       .cells = (int64_t)model->k * model->data->matrix.columns,
                       .passes_allowed = passes};
  const ck_status status = search_population(&batch_memory, &search);
  return ck_scope_close(&memory, ck_scope_close(&batch_memory, status));
}
