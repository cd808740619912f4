// Says how many distinct rows there are when more clusters than that were asked for.
#include "data.h"

#include "resident.h"
#include "unit.h"

ck_status ck_few_rows(ck_error *error, int64_t count) {
  (void)ck_fail(error, CK_ERROR_ARGUMENT, "There are more clusters than the %.0f distinct rows.",
                (double)count);
  error->fault = CK_FAULT_FEW_ROWS;
  error->count = count;
  return CK_ERROR_ARGUMENT;
}

static uint64_t hash_row(const double *row, int32_t columns) {
  uint64_t hash = 1;
  for (int32_t j = 0; j < columns; j++)
    hash = ck_mix(hash + ck_bits(row[j] == 0 ? 0 : row[j])) + 1;
  return hash | 1U; // 0 marks a free slot
}

// The count only words an error, so rows are told apart by 63-bit hashes.
static ck_status count_rows(ck_scope *scope, const ck_data *data) {
  const ck_input *input = data->input;
  ck_source on_host;
  CK_TRY(ck_source_on_host(scope, input->source, &on_host));
  const ck_source *source = &on_host;
  const int32_t columns = source->columns;
  const int64_t step = ck_max(1, 65536 / columns);
  const int64_t slots = source->rows + source->rows / 2 + 1;
  uint64_t *seen = ck_arena_zeros(&scope->host, slots, sizeof *seen);
  const int64_t cells = step * columns;
  double *values = CK_TAKE_HOST(scope, double, cells);
  CK_TRY(ck_scope_check(scope));
  int64_t count = 0;
  for (int64_t first = 0; first < source->rows; first += step) {
    CK_TRY(ck_poll(data));
    const int64_t rows = ck_min(step, source->rows - first);
    ck_source_read(source, first, rows, 0, columns, values, columns, 1);
    for (int64_t i = 0; i < rows * columns; i++)
      values[i] = ck_as_held(input->precision, values[i]);
    for (int64_t i = 0; i < rows; i++) {
      if (input->weights != NULL && input->weights[first + i] == 0)
        continue;
      if (input->metric == CK_METRIC_COSINE)
        (void)ck_make_unit(values + i * columns, columns, false);
      const uint64_t hash = hash_row(values + i * columns, columns);
      int64_t slot = (int64_t)ck_product_high(hash, (uint64_t)slots);
      while (seen[slot] != 0 && seen[slot] != hash)
        slot = (slot + 1) % slots;
      count += seen[slot] == 0;
      seen[slot] = hash;
    }
  }
  return ck_few_rows(data->backend->error, count);
}

ck_status ck_blame_clusters(const ck_data *data) {
  ck_scope scope = ck_scope_open(data->backend);
  return ck_scope_close(&scope, count_rows(&scope, data));
}
