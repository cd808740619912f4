// Uploads centres, normalises rows, and converts distances for the caller.
#include "core/local/centres.h"

#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/local/dataset.h"
#include "core/math/knn_args.h"
#include "core/math/normalise.h"

ck_status ck_fail_zero_vector(ck_error *error, ck_data_error kind, int64_t row) {
  (void)ck_fail(error, CK_ERROR_ARGUMENT, "%s %.0f is all zeros, so it has no direction.",
                kind == CK_DATA_ZERO_ROW ? "Row" : "Centre", (double)row + 1);
  error->data_error = kind;
  error->row = row;
  return CK_ERROR_ARGUMENT;
}

static ck_status normalise_rows(ck_scope *scope, const ck_dataset *data, ck_matrix matrix,
                                int32_t *zero_row) {
  int32_t *found = CK_ALLOC(scope, int32_t, 1);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_upload(data, found, zero_row, sizeof *found));
  CK_FOR_BLOCKS(data, ((ck_span){0, matrix.rows, NULL}), 0,
                data->ops->matrix.normalise(data->backend, matrix, block.span, found))
  return ck_download(data, zero_row, found, sizeof *found);
}

ck_status ck_normalise_rows(const ck_dataset *data, ck_matrix matrix, int32_t *zero_row) {
  ck_scope scope = ck_scope_open(data->backend);
  return ck_scope_close(&scope, normalise_rows(&scope, data, matrix, zero_row));
}

// A k x d matrix by column is a d x k matrix by row, so one transposition converts it.
static ck_status upload_centres(ck_scope *scope, const ck_dataset *data, const double *host,
                                int32_t k, bool normalise, double *centres) {
  const int32_t columns = data->matrix.columns;
  const int64_t cells = (int64_t)k * columns;
  const ck_matrix by_column = ck_doubles(CK_ALLOC(scope, double, cells), columns, k);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_upload(data, by_column.values, host, CK_BYTES(host, cells)));
  CK_TRY(data->ops->matrix.transpose(data->backend, by_column, data->shift, centres));
  int32_t zero = INT32_MAX;
  if (normalise)
    CK_TRY(normalise_rows(scope, data, ck_doubles(centres, k, columns), &zero));
  return zero == INT32_MAX ? CK_OK
                           : ck_fail_zero_vector(data->backend->error, CK_DATA_ZERO_CENTRE, zero);
}

ck_status ck_upload_centres(const ck_dataset *data, const double *host, int32_t k, bool normalise,
                            double *centres) {
  ck_scope scope = ck_scope_open(data->backend);
  return ck_scope_close(&scope, upload_centres(&scope, data, host, k, normalise, centres));
}

double ck_reported_distance(const ck_dataset *data, double distance) {
  const double unscaled =
      ck_unscaled_distance(data->metric == CK_METRIC_DOT, distance, data->shift);
  return data->metric == CK_METRIC_COSINE ? ck_angle(unscaled) : unscaled;
}
