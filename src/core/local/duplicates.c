// Puts a sample of the rows into a hash table, and looks every row up in it. A row with many
// duplicates is almost certain to have one in the sample. Compressed rows are on the host, and all
// go into the table.
#include "core/local/duplicates.h"

#include "core/backend/scope.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/local/dataset.h"
#include "core/math/float_bits.h"
#include "core/math/row_hash.h"

#include <math.h>
#include <string.h>

enum {
  // A first sample of 2 sqrt(n) rows has two pairs of equal rows for each duplicate of the average
  // row. With fewer pairs than this, the rows are not looked up.
  MIN_EQUAL_PAIRS = 16,
  ROWS_PER_SAMPLED = 16,
  SAMPLED_CELLS = 1 << 23,
  BLOCK_CELLS = 1 << 21,
  ROWS_PER_POLL = 1 << 16
};

// A hash table with linear probing. A bucket has the number of a sampled row, or -1.
typedef struct {
  const double *rows;
  int32_t columns;
  int32_t *buckets;
  int64_t capacity;
} row_table;

// The bucket that has this row, or the empty one where it belongs.
static int32_t *bucket_of(const row_table *table, const double *row) {
  const int64_t columns = table->columns;
  const uint64_t hash = ck_hash_row(row, NULL, table->columns);
  int64_t at = (int64_t)ck_mulhi(hash, (uint64_t)table->capacity);
  while (table->buckets[at] >= 0 && memcmp(table->rows + table->buckets[at] * columns, row,
                                           (size_t)CK_BYTES(row, columns)) != 0)
    at = (at + 1) % table->capacity;
  return table->buckets + at;
}

// Fills a table from `count` sampled rows, and counts the pairs of equal rows among them.
static ck_status fill_table(ck_scope *scope, const ck_dataset *data, int64_t count,
                            row_table *table, int64_t *equal_pairs) {
  const int64_t columns = data->matrix.columns;
  int32_t *sampled = CK_ALLOC_HOST(scope, int32_t, count);
  int32_t *seen = ck_arena_zeros(&scope->host, count, sizeof *seen);
  double *gathered = CK_ALLOC(scope, double, (count * columns));
  double *rows = CK_ALLOC_HOST(scope, double, (count * columns));
  *table =
      (row_table){rows, data->matrix.columns, CK_ALLOC_HOST(scope, int32_t, 3 * count), 3 * count};
  CK_TRY(ck_scope_check(scope));
  ck_sample_rows(data->matrix.rows, count, 0, sampled);
  CK_TRY(ck_gather(data, data->matrix, sampled, count, gathered));
  CK_TRY(ck_download(data, rows, gathered, CK_BYTES(rows, count * columns)));
  memset(table->buckets, -1, (size_t)CK_BYTES(table->buckets, table->capacity));
  *equal_pairs = 0;
  for (int32_t i = 0; i < count; i++) {
    int32_t *bucket = bucket_of(table, rows + i * columns);
    *bucket = *bucket < 0 ? i : *bucket;
    *equal_pairs += seen[*bucket]++;
  }
  return CK_OK;
}

// Turns each of some rows' group, or -1 for none, into the number of earlier rows in that group.
static void count_groups(int32_t *groups, int64_t count, int32_t *seen, ck_duplicates *found) {
  for (int64_t i = 0; i < count; i++) {
    groups[i] = groups[i] < 0 ? 0 : seen[groups[i]]++;
    found->most = (int32_t)ck_max(found->most, groups[i] + 1);
    found->distinct -= groups[i] > 0;
  }
}

static bool have_equal_entries(const ck_matrix *matrix, int64_t row, int64_t other) {
  const int64_t first = matrix->starts[row];
  const int64_t second = matrix->starts[other];
  const size_t count = (size_t)(matrix->starts[row + 1] - first);
  return (size_t)(matrix->starts[other + 1] - second) == count &&
         memcmp(matrix->indices + first, matrix->indices + second, count * sizeof(int32_t)) == 0 &&
         memcmp(matrix->values + first, matrix->values + second, count * sizeof(double)) == 0;
}

static ck_status count_compressed(ck_scope *scope, const ck_dataset *data, int32_t *earlier,
                                  ck_duplicates *found) {
  const ck_matrix *matrix = &data->matrix;
  const int64_t capacity = 2 * matrix->rows;
  int32_t *buckets = CK_ALLOC_HOST(scope, int32_t, capacity);
  int32_t *seen = ck_arena_zeros(&scope->host, matrix->rows, sizeof *seen);
  CK_TRY(ck_scope_check(scope));
  memset(buckets, -1, (size_t)CK_BYTES(buckets, capacity));
  for (int32_t row = 0; row < matrix->rows; row++) {
    const int64_t first = matrix->starts[row];
    const int32_t count = (int32_t)(matrix->starts[row + 1] - first);
    const uint64_t hash = ck_hash_row(matrix->values + first, matrix->indices + first, count);
    int64_t at = (int64_t)ck_mulhi(hash, (uint64_t)capacity);
    while (buckets[at] >= 0 && !have_equal_entries(matrix, row, buckets[at]))
      at = (at + 1) % capacity;
    earlier[row] = buckets[at] = buckets[at] < 0 ? row : buckets[at];
    if (row % ROWS_PER_POLL == ROWS_PER_POLL - 1)
      CK_TRY(ck_poll(data));
  }
  count_groups(earlier, matrix->rows, seen, found);
  return CK_OK;
}

static ck_status count_dense(ck_scope *scope, const ck_dataset *data, int32_t *earlier,
                             ck_duplicates *found) {
  const int64_t rows = data->matrix.rows;
  const int64_t columns = data->matrix.columns;
  const int64_t sampled = ck_clamp(rows / ROWS_PER_SAMPLED, 1, SAMPLED_CELLS / columns);
  const int64_t step = ck_clamp(BLOCK_CELLS / columns, 1, ck_ceil_div(rows, ROWS_PER_SAMPLED));
  row_table table;
  int64_t equal_pairs = 0;
  CK_TRY(fill_table(scope, data, sampled, &table, &equal_pairs));
  int32_t *seen = ck_arena_zeros(&scope->host, sampled, sizeof *seen);
  int32_t *listed = CK_ALLOC_HOST(scope, int32_t, step);
  double *gathered = CK_ALLOC(scope, double, (step * columns));
  double *block = CK_ALLOC_HOST(scope, double, (step * columns));
  CK_TRY(ck_scope_check(scope));
  for (int64_t first = 0; first < rows; first += step) {
    const int64_t count = ck_min(step, rows - first);
    int32_t *own = earlier + first;
    CK_TRY(ck_poll(data));
    for (int64_t i = 0; i < count; i++)
      listed[i] = (int32_t)(first + i);
    CK_TRY(ck_gather(data, data->matrix, listed, count, gathered));
    CK_TRY(ck_download(data, block, gathered, CK_BYTES(block, count * columns)));
    const int32_t threads = ck_threads_for(data->backend->threads, 8.0 * (double)(count * columns));
    CK_PARALLEL_FOR(threads)
    for (int64_t i = 0; i < count; i++)
      own[i] = *bucket_of(&table, block + i * columns);
    count_groups(own, count, seen, found);
  }
  return CK_OK;
}

ck_status ck_find_duplicates(ck_scope *scope, const ck_dataset *data, ck_duplicates *found) {
  const int64_t rows = data->matrix.rows;
  const int64_t count = ck_min(rows, 2 * (int64_t)sqrt((double)rows));
  *found = (ck_duplicates){NULL, 1, rows};
  row_table table;
  int64_t equal_pairs = 0;
  ck_scope step = ck_scope_open(data->backend);
  const bool compressed = ck_is_compressed(&data->matrix);
  if (!compressed) {
    CK_TRY(ck_scope_close(&step, fill_table(&step, data, count, &table, &equal_pairs)));
    if (equal_pairs < MIN_EQUAL_PAIRS)
      return CK_OK;
  }
  int32_t *earlier = CK_ALLOC_HOST(scope, int32_t, rows);
  CK_TRY(ck_scope_check(scope));
  found->earlier = earlier;
  return ck_scope_close(&step,
                        (compressed ? count_compressed : count_dense)(&step, data, earlier, found));
}
