// Gives each empty cluster a row that lies far from its centre.
#include "model.h"

// Each cluster offers its farthest row, so the rows on offer are distinct. If they are fewer than
// the empty clusters, the rest wait for the next call.
static ck_status reseed(ck_scope *scope, const ck_model *model) {
  const ck_data *data = model->data;
  const ck_outliers outliers = {data->matrix.rows, model->labels,
                                data->distances,   data->weights,
                                model->k,          CK_TAKE(scope, ck_pair, model->k)};
  ck_pair *farthest = CK_TAKE_HOST(scope, ck_pair, model->k);
  ck_ranked *offers = CK_TAKE_HOST(scope, ck_ranked, model->k);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_measure(data, model->centres, model->labels, false));
  CK_TRY(data->ops->farthest(data->backend, outliers));
  CK_TRY(ck_get(data, farthest, outliers.farthest, CK_BYTES(farthest, model->k)));
  for (int32_t c = 0; c < model->k; c++)
    offers[c] = (ck_ranked){farthest[c].distance, farthest[c].slot};
  ck_rank(offers, model->k);

  int32_t used = 0;
  int32_t filled = 0;
  for (int32_t c = 0; c < model->k; c++) {
    if (ck_model_weight(model, c).head != 0)
      filled++;
    else if (offers[used].score > 0)
      CK_TRY(ck_gather(data, &offers[used++].index, 1,
                       model->centres + (int64_t)c * data->matrix.columns));
  }
  // With nothing on offer every row lies on a centre, and each such centre is one distinct row.
  return used > 0 ? CK_OK : ck_few_rows(data->backend->error, filled);
}

ck_status ck_reseed(const ck_model *model) {
  ck_scope scope = ck_scope_open(model->data->backend);
  return ck_scope_close(&scope, reseed(&scope, model));
}
