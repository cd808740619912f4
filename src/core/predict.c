// Labels rows by their nearest among given centres.
#include "data.h"

static ck_status predict(ck_scope *scope, const ck_input *input, const double *given, int32_t k,
                         int32_t *labels, double *distances) {
  const int64_t rows = input->source->rows;
  ck_data data = {0};
  double *centres = CK_TAKE(scope, double, (int64_t)k * input->source->columns);
  CK_TRY(ck_data_load(scope, input, given, k, &data));
  CK_TRY(ck_put_centres(&data, given, k, false, centres));
  CK_TRY(ck_assign(&data, ck_all_rows(&data), centres, k, data.nearest));
  CK_TRY(ck_get(&data, labels, data.nearest, CK_BYTES(labels, rows)));
  for (int64_t i = 0; i < rows; i++)
    labels[i]++;
  if (distances == NULL)
    return CK_OK;
  CK_TRY(ck_measure(&data, centres, data.nearest, false));
  CK_TRY(ck_get(&data, distances, data.distances, CK_BYTES(distances, rows)));
  for (int64_t i = 0; i < rows; i++)
    distances[i] = ck_unsquared(&data, distances[i]);
  return CK_OK;
}

ck_status ck_predict(ck_backend *backend, const ck_input *input, const double *centres, int32_t k,
                     int32_t *labels, double *distances, ck_error *error) {
  backend->error = error;
  if (input->source->rows == 0)
    return CK_OK;
  ck_scope scope = ck_scope_open(backend);
  return ck_scope_close(&scope, predict(&scope, input, centres, k, labels, distances));
}
