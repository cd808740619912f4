// Brings the caller's rows and centres into a back end: checked, and normalised or scaled.
#include "data.h"

#include "resident.h"
#include "unit.h"

static ck_range range_of_all(const double *values, int64_t count) {
  ck_range range = ck_range_empty();
  for (int64_t i = 0; i < count; i++)
    range = ck_range_join(range, ck_range_of(values[i]));
  return range;
}

static ck_range range_of_columns(const ck_data *data) {
  ck_range range = ck_range_empty();
  for (int32_t j = 0; j < data->matrix.columns; j++)
    range = ck_range_join(range, data->ranges[j]);
  return range;
}

static ck_status no_direction(ck_error *error, ck_fault fault, int64_t row) {
  (void)ck_fail(error, CK_ERROR_ARGUMENT, "%s %.0f is all zeros, so it has no direction.",
                fault == CK_FAULT_ZERO_ROW ? "Row" : "Centre", (double)row + 1);
  error->fault = fault;
  error->row = row;
  return CK_ERROR_ARGUMENT;
}

// Lowers *zero_row to the first row that has no direction.
static ck_status make_units(ck_scope *scope, const ck_data *data, ck_matrix matrix,
                            int32_t *zero_row) {
  int32_t *found = CK_TAKE(scope, int32_t, 1);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_put(data, found, zero_row, sizeof *found));
  CK_SWEEP(data, ((ck_span){0, matrix.rows, NULL}), 0,
           data->ops->normalise(data->backend, matrix, block.span, found))
  return ck_get(data, zero_row, found, sizeof *found);
}

static ck_status normalise_rows(ck_scope *scope, ck_data *data) {
  if (ck_is_narrow(&data->matrix))
    data->matrix.lengths = CK_TAKE(scope, double, data->matrix.rows);
  int32_t zero_row = INT32_MAX;
  CK_TRY(make_units(scope, data, data->matrix, &zero_row));
  if (zero_row != INT32_MAX)
    return no_direction(data->backend->error, CK_FAULT_ZERO_ROW,
                        ck_source_original_row(data->input->source, zero_row));
  return ck_survey(data, data->matrix, data->ranges);
}

// Where squares might overflow or underflow, the largest value moves to the top of the safe range,
// which leaves the most room below it.
static ck_status rescale_rows(ck_data *data, ck_range range) {
  if (range.low >= CK_SAFE_LOW && range.high <= CK_SAFE_HIGH)
    return CK_OK;
  // Narrow rows lie well inside it, and cannot be scaled for the sake of a centre.
  if (ck_is_narrow(&data->matrix))
    return range.high <= CK_SAFE_HIGH ? CK_OK
                                      : ck_fail(data->backend->error, CK_ERROR_ARGUMENT,
                                                "The centres are too large for this `precision`.");
  data->shift = CK_SAFE_HIGH - range.high;
  CK_SWEEP(data, ck_all_rows(data), 0,
           data->ops->rescale(data->backend, data->matrix, block.span, data->shift))
  return ck_survey(data, data->matrix, data->ranges);
}

static ck_status load_weights(ck_scope *scope, ck_data *data) {
  const double *host = data->input->weights;
  data->weight_range = host == NULL ? ck_range_of(1) : range_of_all(host, data->matrix.rows);
  if (host == NULL)
    return CK_OK;
  double *weights = CK_TAKE(scope, double, data->matrix.rows);
  CK_TRY(ck_scope_check(scope));
  data->weights = weights;
  return ck_put(data, weights, host, CK_BYTES(host, data->matrix.rows));
}

static ck_matrix take_rows(ck_scope *scope, const ck_input *input) {
  const int64_t columns = input->source->columns;
  ck_matrix matrix = {
      .rows = input->source->rows, .columns = input->source->columns, .type = input->precision};
  matrix.cells = ck_scope_take(scope, matrix.rows * columns, (size_t)ck_cell_size(matrix.type));
  if (ck_is_narrow(&matrix))
    matrix.spare = CK_TAKE(scope, double, (columns * CK_SPARE_ROWS) * scope->backend->threads);
  else
    matrix.values = matrix.cells;
  return matrix;
}

ck_status ck_data_load(ck_scope *scope, const ck_input *input, const double *given, int32_t k,
                       ck_data *data) {
  const ck_source *source = input->source;
  ck_backend *backend = scope->backend;
  backend->hooks = &input->hooks;
  *data = (ck_data){.backend = backend, .ops = backend->ops, .input = input};
  data->matrix = take_rows(scope, input);
  data->nearest = CK_TAKE(scope, int32_t, source->rows);
  data->distances = CK_TAKE(scope, double, source->rows);
  data->ranges = CK_TAKE_HOST(scope, ck_range, source->columns);
  CK_TRY(ck_scope_check(scope));

  CK_TRY(ck_load_rows(backend, source, data->matrix));
  CK_TRY(ck_survey(data, data->matrix, data->ranges));
  const ck_range range = range_of_columns(data);
  if (range.high > CK_FINITE_HIGH)
    return ck_blame_cell(backend, source, data->matrix.type);
  if (input->metric == CK_METRIC_COSINE) {
    CK_TRY(normalise_rows(scope, data));
  } else {
    const int64_t cells = given == NULL ? 0 : (int64_t)k * source->columns;
    CK_TRY(rescale_rows(data, ck_range_join(range, range_of_all(given, cells))));
  }
  CK_TRY(load_weights(scope, data));
  CK_TRY(ck_choose_frame(scope, data));
  CK_SWEEP(data, ck_all_rows(data), 0,
           data->ops->prepare(backend, data->matrix, data->frame, block.span))
  return CK_OK;
}

// R's k x d matrix lies in memory as d rows of k.
static ck_status put_centres(ck_scope *scope, const ck_data *data, const double *host, int32_t k,
                             bool normalise, double *centres) {
  const int32_t columns = data->matrix.columns;
  const int64_t cells = (int64_t)k * columns;
  const ck_matrix by_column = ck_doubles(CK_TAKE(scope, double, cells), columns, k);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_put(data, by_column.values, host, CK_BYTES(host, cells)));
  CK_TRY(data->ops->transpose(data->backend, by_column, data->shift, centres));
  int32_t zero = INT32_MAX;
  if (normalise)
    CK_TRY(make_units(scope, data, ck_doubles(centres, k, columns), &zero));
  return zero == INT32_MAX ? CK_OK : no_direction(data->backend->error, CK_FAULT_ZERO_CENTRE, zero);
}

ck_status ck_put_centres(const ck_data *data, const double *host, int32_t k, bool normalise,
                         double *centres) {
  ck_scope scope = ck_scope_open(data->backend);
  return ck_scope_close(&scope, put_centres(&scope, data, host, k, normalise, centres));
}

static ck_status get_centres(ck_scope *scope, const ck_data *data, const double *centres, int32_t k,
                             double *host) {
  const ck_matrix by_row = ck_doubles(centres, k, data->matrix.columns);
  double *by_column = CK_TAKE(scope, double, (by_row.rows * by_row.columns));
  CK_TRY(ck_scope_check(scope));
  CK_TRY(data->ops->transpose(data->backend, by_row, -data->shift, by_column));
  return ck_get(data, host, by_column, CK_BYTES(host, (int64_t)k * by_row.columns));
}

ck_status ck_get_centres(const ck_data *data, const double *centres, int32_t k, double *host) {
  ck_scope scope = ck_scope_open(data->backend);
  return ck_scope_close(&scope, get_centres(&scope, data, centres, k, host));
}

double ck_unsquared(const ck_data *data, double distance) {
  if (data->input->metric == CK_METRIC_COSINE)
    return ck_angle(sqrt(distance));
  return ck_scale(sqrt(distance), -data->shift);
}
