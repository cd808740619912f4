// The steps that all starts share, and the random start.
#include "model.h"

ck_status ck_draw(const ck_data *data, const double *distances, bool flat, ck_random *random,
                  int64_t count, int32_t *rows, double *total) {
  const ck_urn urn = {data->matrix.rows, distances, data->weights, -data->weight_range.high, flat};
  const ck_random draws = {ck_random_bits(random)};
  CK_TRY(ck_poll(data));
  return data->ops->draw(data->backend, urn, draws, count, rows, total);
}

ck_status ck_seed_first(const ck_model *model, ck_random *random) {
  const ck_data *data = model->data;
  double total = 0;
  CK_TRY(ck_draw(data, NULL, true, random, 1, data->nearest, &total));
  const ck_span drawn = {0, 1, data->nearest};
  CK_TRY(data->ops->gather(data->backend, data->matrix, drawn, model->centres));
  return ck_measure(data, model->centres, NULL, false);
}

ck_status ck_cover(const ck_data *data, const double *centres, int32_t count) {
  CK_TRY(ck_assign(data, ck_all_rows(data), centres, count, data->nearest));
  return ck_measure(data, centres, data->nearest, true);
}

// Draws by weight among the rows that are no centre yet, in rounds. Equal rows drawn in one round
// leave a cluster empty, which the first pass reseeds.
static ck_status seed_random(ck_scope *scope, const ck_model *model, ck_random *random) {
  const ck_data *data = model->data;
  const int64_t most = 2 * (int64_t)model->k;
  int32_t *drawn = CK_TAKE(scope, int32_t, most);
  int32_t *rows = CK_TAKE_HOST(scope, int32_t, most);
  uint8_t *taken = ck_arena_zeros(&scope->host, ck_ceil_div(data->matrix.rows, 8), 1);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_seed_first(model, random));
  for (int32_t placed = 1; placed < model->k;) {
    double total = 0;
    CK_TRY(ck_draw(data, data->distances, true, random, most, drawn, &total));
    if (total == 0)
      return ck_blame_clusters(data->backend, data->input);
    CK_TRY(ck_get(data, rows, drawn, CK_BYTES(rows, most)));
    int32_t added = 0;
    for (int64_t i = 0; i < most && placed + added < model->k; i++) {
      const int32_t row = rows[i];
      const uint8_t bit = (uint8_t)(1U << (row % 8));
      if ((taken[row / 8] & bit) == 0)
        rows[added++] = row;
      taken[row / 8] |= bit;
    }
    double *centres = model->centres + (int64_t)placed * data->matrix.columns;
    CK_TRY(ck_gather(data, rows, added, centres));
    placed += added;
    if (placed < model->k)
      CK_TRY(ck_cover(data, centres, added));
  }
  return CK_OK;
}

ck_status ck_seed_random(const ck_model *model, ck_random *random) {
  ck_scope scope = ck_scope_open(model->data->backend);
  return ck_scope_close(&scope, seed_random(&scope, model, random));
}
