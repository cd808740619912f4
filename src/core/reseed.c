// Gives each empty cluster a row that lies far from its centre.
#include "model.h"

#include <stdlib.h>

typedef struct {
  double distance;
  int32_t row;
} outlier;

static int farthest_first(const void *left, const void *right) {
  const outlier *a = left;
  const outlier *b = right;
  if (a->distance != b->distance)
    return a->distance > b->distance ? -1 : 1;
  return (a->row > b->row) - (a->row < b->row);
}

// Each cluster offers its farthest row, so the rows on offer are distinct. If they are fewer than
// the empty clusters, the rest wait for the next call.
static ck_status reseed(ck_scope *scope, const ck_model *model) {
  const ck_data *data = model->data;
  const int64_t rows = data->matrix.rows;
  const double *weights = data->input->weights;
  double *distances = CK_TAKE_HOST(scope, double, rows);
  int32_t *labels = CK_TAKE_HOST(scope, int32_t, rows);
  outlier *offers = ck_arena_zeros(&scope->host, model->k, sizeof *offers);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_measure(data, model->centres, model->labels, false));
  CK_TRY(ck_get(data, distances, data->distances, CK_BYTES(distances, rows)));
  CK_TRY(ck_get(data, labels, model->labels, CK_BYTES(labels, rows)));
  for (int64_t i = 0; i < rows; i++)
    if (distances[i] > offers[labels[i]].distance && (weights == NULL || weights[i] > 0))
      offers[labels[i]] = (outlier){distances[i], (int32_t)i};
  qsort(offers, (size_t)model->k, sizeof *offers, farthest_first);

  int32_t used = 0;
  int32_t filled = 0;
  for (int32_t c = 0; c < model->k; c++) {
    if (ck_model_weight(model, c).head != 0)
      filled++;
    else if (offers[used].distance > 0)
      CK_TRY(ck_gather(data, &offers[used++].row, 1,
                       model->centres + (int64_t)c * data->matrix.columns));
  }
  // With nothing on offer every row lies on a centre, and each such centre is one distinct row.
  return used > 0 ? CK_OK : ck_few_rows(data->backend->error, filled);
}

ck_status ck_reseed(const ck_model *model) {
  ck_scope scope = ck_scope_open(model->data->backend);
  return ck_scope_close(&scope, reseed(&scope, model));
}
