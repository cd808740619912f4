// The AFK-MC2 start (Bachem, Lucic, Hassani and Krause, 2016). Each centre is the end of a
// Metropolis-Hastings chain whose target is D^2. Half of the proposals follow the weights, and half
// follow D^2 from the first centre.
#include "model.h"

// Chains are drawn and measured against the older centres in batches of about this many rows.
enum { BATCH_ROWS = 16384 };

typedef struct {
  const ck_model *model;
  ck_random *random;
  int64_t length; // of one chain
  int32_t *drawn; // in the back end, as are the next two
  int32_t *nearest;
  double *distances;
  int32_t *rows; // on the host, as are the next three
  int32_t *others;
  double *densities; // of the proposal, for each unit of weight
  double *current;
} chains;

static ck_status propose(const chains *batch, int64_t count) {
  const ck_data *data = batch->model->data;
  double cost = 0;
  double weight = 0;
  CK_TRY(ck_draw(data, data->distances, false, batch->random, count, batch->drawn, &cost));
  if (cost == 0)
    return ck_blame_clusters(data->backend, data->input);
  CK_TRY(ck_get(data, batch->rows, batch->drawn, CK_BYTES(batch->rows, count)));
  CK_TRY(ck_draw(data, NULL, true, batch->random, count, batch->drawn, &weight));
  CK_TRY(ck_get(data, batch->others, batch->drawn, CK_BYTES(batch->rows, count)));
  for (int64_t i = 0; i < count; i++)
    if (ck_random_bits(batch->random) >> 63 != 0)
      batch->rows[i] = batch->others[i];
  CK_TRY(ck_put(data, batch->drawn, batch->rows, CK_BYTES(batch->rows, count)));

  const ck_matrix from_first = ck_doubles(data->distances, data->matrix.rows, 1);
  const ck_span span = {0, count, batch->drawn};
  CK_TRY(data->ops->gather(data->backend, from_first, span, batch->distances));
  CK_TRY(ck_get(data, batch->densities, batch->distances, CK_BYTES(batch->densities, count)));
  for (int64_t i = 0; i < count; i++)
    batch->densities[i] = batch->densities[i] / cost + 1 / weight;
  return CK_OK;
}

// The slot on which the chain from `first` ends. If that row is a centre already, its cluster
// stays empty and the first pass reseeds it.
static int64_t walk(const chains *batch, int64_t first) {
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
  const ck_data *data = model->data;
  ck_span rest = {0, n_chains * batch->length, batch->drawn};
  CK_TRY(propose(batch, rest.count));
  CK_TRY(ck_assign(data, rest, model->centres, placed, batch->nearest));
  ck_gauge gauge = {data->matrix, model->centres, batch->nearest, batch->distances, false};
  for (int64_t c = placed; rest.count > 0; c++) {
    CK_SWEEP(data, rest, 0, data->ops->measure(data->backend, gauge, block.span))
    CK_TRY(ck_get(data, batch->current, batch->distances + rest.first,
                  CK_BYTES(batch->current, batch->length)));
    double *centre = model->centres + c * data->matrix.columns;
    const ck_span end = {0, 1, batch->drawn + walk(batch, rest.first)};
    CK_TRY(data->ops->gather(data->backend, data->matrix, end, centre));
    gauge = (ck_gauge){data->matrix, centre, NULL, batch->distances, true};
    rest.first += batch->length;
    rest.count -= batch->length;
  }
  return CK_OK;
}

static ck_status seed(ck_scope *scope, const ck_model *model, ck_random *random) {
  const int64_t length = model->options->chain;
  const int64_t n_chains = ck_clamp(BATCH_ROWS / length, 1, model->k);
  const int64_t count = n_chains * length;
  chains batch = {.model = model, .random = random, .length = length};
  batch.drawn = CK_TAKE(scope, int32_t, count);
  batch.nearest = CK_TAKE(scope, int32_t, count);
  batch.distances = CK_TAKE(scope, double, count);
  batch.rows = CK_TAKE_HOST(scope, int32_t, count);
  batch.others = CK_TAKE_HOST(scope, int32_t, count);
  batch.densities = CK_TAKE_HOST(scope, double, count);
  batch.current = CK_TAKE_HOST(scope, double, length);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_seed_first(model, random));
  for (int32_t placed = 1; placed < model->k; placed += (int32_t)n_chains)
    CK_TRY(run_batch(&batch, placed, ck_min(n_chains, model->k - placed)));
  return CK_OK;
}

ck_status ck_seed_afkmc2(const ck_model *model, ck_random *random) {
  ck_scope scope = ck_scope_open(model->data->backend);
  return ck_scope_close(&scope, seed(&scope, model, random));
}
