// The steps that all starts share, and the random start.
#include "core/kmeans/model.h"

ck_status ck_seed_first(const ck_model *model, ck_random *random) {
  ck_team *team = model->team;
  double total = 0;
  int32_t row = 0;
  CK_TRY(ck_draw(team, CK_BY_WEIGHT, random, 1, &row, &total));
  CK_TRY(ck_fetch_rows(team, &row, 1, model->centres));
  return ck_ask_all(team, ck_task_of(team, CK_TASK_MEASURE, CK_NO_MODEL, model->centres, 1));
}

ck_status ck_cover(ck_team *team, const double *centres, int32_t count) {
  return ck_ask_all(team, ck_task_of(team, CK_TASK_COVER, CK_NO_MODEL, centres, count));
}

// Draws by weight among the rows that are no centre yet, in rounds. Equal rows drawn in one round
// leave a cluster empty, which the first pass reseeds.
static ck_status seed_random(ck_scope *scope, const ck_model *model, ck_random *random) {
  const ck_data *data = model->data;
  const int64_t most = 2 * (int64_t)model->k;
  ck_team *team = model->team;
  int32_t *rows = CK_TAKE_HOST(scope, int32_t, most);
  uint8_t *taken = ck_arena_zeros(&scope->host, ck_ceil_div(data->matrix.rows, 8), 1);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_seed_first(model, random));
  for (int32_t placed = 1; placed < model->k;) {
    double total = 0;
    CK_TRY(ck_draw(team, CK_FLAT, random, most, rows, &total));
    if (total == 0)
      return ck_blame_clusters(team->reader, team->input);
    int32_t added = 0;
    for (int64_t i = 0; i < most && placed + added < model->k; i++) {
      const int32_t row = rows[i];
      const uint8_t bit = (uint8_t)(1U << (row % 8));
      if ((taken[row / 8] & bit) == 0)
        rows[added++] = row;
      taken[row / 8] |= bit;
    }
    double *centres = model->centres + (int64_t)placed * data->matrix.columns;
    CK_TRY(ck_fetch_rows(team, rows, added, centres));
    placed += added;
    if (placed < model->k)
      CK_TRY(ck_cover(team, centres, added));
  }
  return CK_OK;
}

ck_status ck_seed_random(const ck_model *model, ck_random *random) {
  ck_scope scope = ck_scope_open(model->data->backend);
  return ck_scope_close(&scope, seed_random(&scope, model, random));
}
