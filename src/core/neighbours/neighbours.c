// Runs a search on an index. Samples and queries must be scaled by one power of two, which depends
// on both. That is nearly always 1, so the samples are loaded first, and loaded again in the rare
// case that the queries need another.
#include "core/neighbours/neighbours.h"

#include "core/backend/scope.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/source.h"
#include "core/distributed/frame.h"
#include "core/distributed/resources.h"
#include "core/distributed/shard_set.h"
#include "core/io/load.h"
#include "core/local/dataset.h"
#include "core/math/float_bits.h"
#include "core/neighbours/index.h"
#include "core/neighbours/nearest.h"
#include "core/neighbours/params.h"
#include "core/neighbours/queries.h"
#include "core/neighbours/within.h"

#include <math.h>

static const ck_source *queries_of(const ck_input *input, const ck_knn_params *params) {
  return params->queries == NULL ? input->source : params->queries;
}

// What the scaling of the samples must allow for. `targets.count` is 0 if there is nothing.
typedef struct {
  ck_arena memory;
  ck_range range;
  ck_targets targets;
} rescaling;

static ck_status plan_rescaling(const ck_search *search, rescaling *needed) {
  ck_backend *reader = search->index->shards.reader;
  ck_source sampled = *search->source;
  sampled.rows = ck_min(CK_FRAME_SAMPLE, sampled.rows);
  int32_t *rows = ck_arena_alloc(&needed->memory, sampled.rows, sizeof *rows);
  double *cells = ck_arena_alloc(&needed->memory, sampled.rows * sampled.columns, sizeof *cells);
  CK_TRY(ck_arena_check(&needed->memory, reader->error));
  ck_sample_rows(search->source->rows, sampled.rows, 0, rows);
  for (int64_t i = 0; i < sampled.rows; i++)
    rows[i] = (int32_t)ck_source_original_row(search->source, rows[i]);
  sampled.kept = rows;
  needed->range = search->range;
  needed->targets = (ck_targets){cells, (int32_t)sampled.rows, &needed->range};
  return ck_read_by_column(reader, &sampled, cells);
}

// If the queries need another scaling, it fills `needed` and finds nothing.
static ck_status try_search(ck_index *index, const ck_knn_params *params, ck_knn_profile *profile,
                            rescaling *needed) {
  const ck_input *input = index->shards.input;
  ck_search search = {.index = index,
                      .params = params,
                      .profile = profile,
                      .source = queries_of(input, params),
                      .range = ck_range_empty(),
                      .mark = ck_seconds()};
  profile->examined = 0;
  CK_TRY(params->k > 0 ? ck_search_nearest(&search) : ck_search_within(&search));
  profile->examined =
      fmin(1, profile->examined / (double)search.source->rows / (double)input->source->rows);
  if (search.needs_rescaling && needed->targets.count > 0)
    return ck_fail_rows_changed(index->host->error);
  return search.needs_rescaling ? plan_rescaling(&search, needed) : CK_OK;
}

static ck_status try_own_index(const ck_resources *resources, const ck_input *input,
                               const ck_knn_params *params, ck_knn_profile *profile,
                               rescaling *needed, ck_error *error) {
  double mark = ck_seconds();
  ck_index index;
  ck_status status = ck_index_open(&index, resources, input, queries_of(input, params)->rows,
                                   params->k, needed->targets, error);
  if (status == CK_OK)
    status = ck_end_phase(&index.shards.root, &mark, &profile->upload);
  if (status == CK_OK)
    status = try_search(&index, params, profile, needed);
  return ck_index_close(&index, &profile->placement, status);
}

// `index` may be NULL.
static ck_status find(ck_index *index, const ck_resources *resources, const ck_input *input,
                      const ck_knn_params *params, ck_knn_profile *profile, ck_error *error) {
  rescaling needed = {0};
  *profile = (ck_knn_profile){0};
  ck_status status = index == NULL
                         ? try_own_index(resources, input, params, profile, &needed, error)
                         : try_search(index, params, profile, &needed);
  if (index != NULL)
    ck_describe_placement(&index->shards, &profile->placement);
  if (status == CK_OK && needed.targets.count > 0)
    status = try_own_index(resources, input, params, profile, &needed, error);
  ck_arena_release(&needed.memory);
  return status;
}

ck_status ck_search_index(ck_index *index, const ck_knn_params *params, ck_knn_profile *profile) {
  const ck_shard_set *shards = &index->shards;
  return find(index, shards->resources, shards->input, params, profile, index->host->error);
}

ck_status ck_find_neighbours(const ck_resources *resources, const ck_input *input,
                             const ck_knn_params *params, ck_knn_profile *profile,
                             ck_error *error) {
  return find(NULL, resources, input, params, profile, error);
}
