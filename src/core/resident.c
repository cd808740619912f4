// Loads rows from arrays in the back end, with no trip through the host.
#include "resident.h"

#include "array.h"

static ck_status copy_part(ck_scope *scope, const ck_source *source, const ck_part *part,
                           ck_span span, ck_matrix matrix) {
  const ck_view to = ck_view_matrix(ck_cell_address(&matrix, span.first, 0), matrix.type,
                                    span.count, matrix.columns, true);
  if (source->kept == NULL)
    return ck_array_copy(scope, part->view, &to);
  int64_t *offsets = CK_TAKE_HOST(scope, int64_t, span.count);
  CK_TRY(ck_scope_check(scope));
  for (int64_t i = 0; i < span.count; i++)
    offsets[i] = (source->kept[span.first + i] - part->first) * part->view->stride[0];
  ck_selection rows = {.shape = *part->view, .lists = {offsets}, .whole = part->view};
  rows.shape.dim[0] = span.count;
  return ck_array_gather(scope, &rows, &to);
}

// The rows in use, from `first` on, that come from `part`.
static ck_span span_of(const ck_source *source, const ck_part *part, int64_t first) {
  return (ck_span){first, ck_source_run(source, part, first, source->rows - first), NULL};
}

ck_status ck_load_rows(const ck_data *data) {
  const ck_source *source = data->input->source;
  ck_span from_host = {0, 0, NULL};
  for (int32_t i = 0; i <= source->n_parts; i++) {
    const ck_part *part = source->parts + i;
    const bool last = i == source->n_parts;
    const ck_span span =
        last ? from_host : span_of(source, part, from_host.first + from_host.count);
    if (!last && part->view == NULL) {
      from_host.count += span.count;
      continue;
    }
    CK_SWEEP(data, from_host, 0, data->ops->load(data->backend, source, block.span, data->matrix))
    ck_scope scope = ck_scope_open(data->backend);
    if (!last)
      CK_TRY(ck_scope_close(&scope, copy_part(&scope, source, part, span, data->matrix)));
    from_host = (ck_span){span.first + span.count, 0, NULL};
  }
  return CK_OK;
}

ck_status ck_source_on_host(ck_scope *scope, const ck_source *source, ck_source *copy) {
  ck_part *parts = CK_TAKE_HOST(scope, ck_part, source->n_parts);
  *copy = *source;
  copy->parts = parts;
  CK_TRY(ck_scope_check(scope));
  for (int32_t i = 0; i < source->n_parts; i++) {
    const ck_part part = parts[i] = source->parts[i];
    if (part.view == NULL)
      continue;
    double *cells = CK_TAKE_HOST(scope, double, part.rows * source->columns);
    ck_column *columns = CK_TAKE_HOST(scope, ck_column, source->columns);
    CK_TRY(ck_scope_check(scope));
    for (int32_t j = 0; j < source->columns; j++)
      columns[j] = (ck_column){cells + j * part.rows, CK_DOUBLE};
    parts[i] = (ck_part){.first = part.first, .rows = part.rows, .columns = columns};
    CK_TRY(ck_array_get(scope, part.view, CK_CELL_DOUBLE, cells));
  }
  return CK_OK;
}
