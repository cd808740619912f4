// The AFK-MC2 start (Bachem, Lucic, Hassani and Krause, 2016). Each centre is the end of a
// Metropolis-Hastings chain whose target is D^2. Half of the proposals follow the weights, and half
// follow D^2 from the first centre.
#include "core/kmeans/init_afkmc2.h"

#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/kmeans_args.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/distributed/collectives.h"
#include "core/distributed/sample.h"
#include "core/distributed/shard_set.h"
#include "core/io/distinct.h"
#include "core/kmeans/init.h"
#include "core/kmeans/model.h"
#include "core/local/dataset.h"
#include "core/math/rng.h"
#include "core/math/topk.h"
#include "core/shard/task.h"

// Chains are drawn, and compared with the centres of earlier batches, in batches of about this many
// rows, or fewer if the rows are wide.
enum { BATCH_ROWS = 16384, BATCH_CELLS = 1 << 25 };

typedef struct {
  const ck_model *model;
  ck_random *random;
  int64_t length; // of one chain
  int32_t *rows;  // on the host, as are the next four
  int32_t *others;
  double *densities; // of the proposal, for each unit of weight
  ck_pair *nearest;
  double *current;
  double *cells;     // at the root: the rows of all chains but the first
  double *distances; // at the root: their distances, counting the batch's new centres too
} chains;

static ck_status propose(const chains *batch, int64_t count) {
  ck_shard_set *shards = batch->model->shards;
  double cost = 0;
  double weight = 0;
  CK_TRY(
      ck_sample_weighted(shards, CK_SAMPLE_BY_DISTANCE, batch->random, count, batch->rows, &cost));
  if (cost == 0)
    return ck_fail_few_distinct(shards->reader, shards->input);
  CK_TRY(ck_sample_weighted(shards, CK_SAMPLE_BY_WEIGHT, batch->random, count, batch->others,
                            &weight));
  for (int64_t i = 0; i < count; i++)
    if (ck_random_bits(batch->random) >> 63 != 0)
      batch->rows[i] = batch->others[i];
  CK_TRY(ck_gather_distances(shards, batch->rows, count, batch->densities));
  for (int64_t i = 0; i < count; i++)
    batch->densities[i] = batch->densities[i] / cost + 1 / weight;
  return CK_OK;
}

// Runs the chain that starts at position `first` of the batch, and returns the position where it
// ends. If that row is a centre already, its cluster is empty, and the first pass relocates it.
static int64_t run_chain(const chains *batch, int64_t first) {
  int64_t at = 0;
  for (int64_t i = 1; i < batch->length; i++) {
    const double here = batch->current[at] / batch->densities[first + at];
    const double there = batch->current[i] / batch->densities[first + i];
    if (there > here * ck_random_uniform(batch->random))
      at = i;
  }
  return first + at;
}

static ck_status run_batch(const chains *batch, int32_t placed, int64_t n_chains) {
  const ck_model *model = batch->model;
  const ck_dataset *data = model->data;
  const int32_t columns = data->matrix.columns;
  const int64_t length = batch->length;
  const ck_matrix later = ck_doubles(batch->cells, (n_chains - 1) * length, columns);
  CK_TRY(propose(batch, length + later.rows));
  CK_TRY(ck_nearest_centres(model->shards, batch->rows, length + later.rows, model->centres, placed,
                            batch->nearest));
  for (int64_t i = 0; i < length + later.rows; i++)
    batch->current[i] = batch->nearest[i].distance;
  double *centre = model->centres + (int64_t)placed * columns;
  CK_TRY(ck_gather_rows(model->shards, batch->rows + run_chain(batch, 0), 1, centre));
  if (later.rows == 0)
    return CK_OK;
  CK_TRY(ck_gather_rows(model->shards, batch->rows + length, later.rows, batch->cells));
  CK_TRY(ck_upload(data, batch->distances, batch->current + length,
                   CK_BYTES(batch->current, later.rows)));
  for (int64_t first = 0; first < later.rows; first += length) {
    const ck_paired_args paired = {later, centre, NULL, batch->distances, true};
    CK_FOR_BLOCKS(data, ((ck_span){first, later.rows - first, NULL}), 0,
                  data->ops->kmeans.paired_distances(data->backend, paired, block.span))
    CK_TRY(ck_download(data, batch->current, batch->distances + first,
                       CK_BYTES(batch->current, length)));
    const double *end = later.values + (run_chain(batch, length + first) - length) * columns;
    centre += columns;
    CK_TRY(data->ops->matrix.gather(data->backend, ck_doubles(end, 1, columns),
                                    (ck_span){0, 1, NULL}, centre));
  }
  return CK_OK;
}

static ck_status init_afkmc2(ck_scope *scope, const ck_model *model, ck_random *random) {
  const int64_t length = model->params->chain;
  const int64_t columns = model->data->matrix.columns;
  const int64_t n_chains =
      ck_clamp(ck_min(BATCH_ROWS, BATCH_CELLS / columns) / length, 1, model->k);
  const int64_t count = n_chains * length;
  chains batch = {.model = model, .random = random, .length = length};
  batch.cells = CK_ALLOC(scope, double, (count - length) * columns);
  batch.distances = CK_ALLOC(scope, double, count - length);
  batch.nearest = CK_ALLOC_HOST(scope, ck_pair, count);
  batch.rows = CK_ALLOC_HOST(scope, int32_t, count);
  batch.others = CK_ALLOC_HOST(scope, int32_t, count);
  batch.densities = CK_ALLOC_HOST(scope, double, count);
  batch.current = CK_ALLOC_HOST(scope, double, count);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_init_first_centre(model, random));
  for (int32_t placed = 1; placed < model->k; placed += (int32_t)n_chains)
    CK_TRY(run_batch(&batch, placed, ck_min(n_chains, model->k - placed)));
  return CK_OK;
}

ck_status ck_init_afkmc2(const ck_model *model, ck_random *random) {
  ck_scope scope = ck_scope_open(model->data->backend);
  return ck_scope_close(&scope, init_afkmc2(&scope, model, random));
}
