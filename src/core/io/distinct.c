// Says how many distinct rows there are when more clusters than that were asked for.
#include "core/io/distinct.h"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/matrix.h"
#include "core/data/source.h"
#include "core/io/load.h"
#include "core/math/dtype.h"
#include "core/math/float_bits.h"
#include "core/math/normalise.h"
#include "core/math/rng.h"

ck_status ck_fail_few_rows(ck_error *error, int64_t count) {
  (void)ck_fail(error, CK_ERROR_ARGUMENT, "There are more clusters than the %.0f distinct rows.",
                (double)count);
  error->data_error = CK_DATA_FEW_ROWS;
  error->count = count;
  return CK_ERROR_ARGUMENT;
}

static uint64_t hash_row(const double *row, int32_t columns) {
  uint64_t hash = 1;
  for (int32_t j = 0; j < columns; j++)
    if (row[j] != 0)
      hash = ck_mix(ck_mix(hash + (uint64_t)j) + ck_bits(row[j])) + 1;
  return hash | 1U; // 0 marks an empty bucket
}

// A set of hashes with linear probing. It stays small, since the distinct rows are fewer than the
// clusters.
typedef struct {
  ck_arena memory;
  uint64_t *buckets;
  int64_t capacity;
  int64_t count;
} hash_set;

static void insert(hash_set *set, uint64_t hash) {
  int64_t bucket = (int64_t)ck_mulhi(hash, (uint64_t)set->capacity);
  while (set->buckets[bucket] != 0 && set->buckets[bucket] != hash)
    bucket = (bucket + 1) % set->capacity;
  set->count += set->buckets[bucket] == 0;
  set->buckets[bucket] = hash;
}

static ck_status grow_if_full(hash_set *set, ck_error *error) {
  if (3 * set->count < 2 * set->capacity)
    return CK_OK;
  hash_set larger = {.capacity = ck_max(1024, 2 * set->capacity)};
  larger.buckets = ck_arena_zeros(&larger.memory, larger.capacity, sizeof *larger.buckets);
  CK_TRY(ck_arena_check(&larger.memory, error));
  for (int64_t bucket = 0; bucket < set->capacity; bucket++)
    if (set->buckets[bucket] != 0)
      insert(&larger, set->buckets[bucket]);
  ck_arena_release(&set->memory);
  *set = larger;
  return CK_OK;
}

// Counts the distinct rows and fails with that count. It only goes into a message, so telling rows
// apart by 63-bit hashes is enough.
static ck_status count_rows(ck_scope *scope, const ck_input *input, hash_set *seen) {
  const ck_source *source = input->source;
  ck_matrix staging;
  CK_TRY(ck_alloc_staging(scope, source, CK_DTYPE_DOUBLE, &staging));
  for (int64_t first = 0; first < source->rows; first += staging.rows) {
    const ck_source block =
        ck_source_slice(source, first, ck_min(staging.rows, source->rows - first));
    CK_TRY(ck_read_rows(scope->backend, &block, staging));
    for (int64_t i = 0; i < block.rows; i++) {
      if (input->weights != NULL && input->weights[first + i] == 0)
        continue;
      double *row = staging.values + i * staging.columns;
      for (int32_t j = 0; j < staging.columns; j++)
        row[j] = ck_as_held(input->precision, row[j]);
      if (input->metric == CK_METRIC_COSINE)
        (void)ck_make_unit(row, staging.columns, false);
      CK_TRY(grow_if_full(seen, scope->backend->error));
      insert(seen, hash_row(row, staging.columns));
    }
  }
  return ck_fail_few_rows(scope->backend->error, seen->count);
}

ck_status ck_fail_few_distinct(ck_backend *backend, const ck_input *input) {
  ck_scope scope = ck_scope_open(backend);
  hash_set seen = {0};
  const ck_status status = count_rows(&scope, input, &seen);
  ck_arena_release(&seen.memory);
  return ck_scope_close(&scope, status);
}
