// Says how many distinct rows there are when more clusters than that were asked for.
#include "core/io/distinct.h"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/hooks.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/matrix.h"
#include "core/data/source.h"
#include "core/io/csc.h"
#include "core/io/load.h"
#include "core/io/reader.h"
#include "core/math/dtype.h"
#include "core/math/float_bits.h"
#include "core/math/normalise.h"
#include "core/math/row_hash.h"

ck_status ck_fail_few_rows(ck_error *error, int64_t count) {
  (void)ck_fail(error, CK_ERROR_ARGUMENT, "There are more clusters than the %.0f distinct rows.",
                (double)count);
  error->data_error = CK_DATA_FEW_ROWS;
  error->count = count;
  return CK_ERROR_ARGUMENT;
}

// A set of hashes with linear probing, where 0 marks an empty bucket. It stays small, since the
// distinct rows are fewer than the clusters.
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

typedef struct {
  const ck_input *input;
  hash_set *seen;
  ck_error *error;
} row_count;

// Adds the source's row number `row`, given as for ck_hash_row(). It overwrites `values`.
static ck_status add_row(const row_count *job, int64_t row, double *values, const int32_t *columns,
                         int32_t count) {
  const ck_input *input = job->input;
  if (input->weights != NULL && input->weights[row] == 0)
    return CK_OK;
  for (int32_t j = 0; j < count; j++)
    values[j] = ck_as_held(input->precision, values[j]);
  if (input->metric == CK_METRIC_COSINE && !ck_make_unit(values, count, false))
    return CK_OK;
  CK_TRY(grow_if_full(job->seen, job->error));
  insert(job->seen, ck_hash_row(values, columns, count));
  return CK_OK;
}

static ck_status add_sparse_rows(ck_scope *scope, const row_count *job, const ck_piece *piece,
                                 int64_t first) {
  ck_csr csr;
  CK_TRY(ck_poll_hooks(scope->backend->hooks, job->error));
  CK_TRY(ck_csc_by_row(scope, piece, &csr));
  for (int64_t i = 0; i < piece->source.rows; i++)
    CK_TRY(add_row(job, first + i, csr.values + csr.starts[i], csr.columns + csr.starts[i],
                   (int32_t)(csr.starts[i + 1] - csr.starts[i])));
  return CK_OK;
}

static ck_status add_dense_rows(ck_backend *backend, const row_count *job, const ck_piece *piece,
                                int64_t first, ck_matrix staging) {
  CK_TRY(ck_read_rows(backend, &piece->source, staging));
  for (int64_t i = 0; i < piece->source.rows; i++)
    CK_TRY(add_row(job, first + i, staging.values + i * staging.columns, NULL, staging.columns));
  return CK_OK;
}

// Counts the distinct rows and fails with that count. It only goes into a message, so telling rows
// apart by 63-bit hashes is enough.
static ck_status count_rows(ck_scope *scope, const ck_input *input, hash_set *seen) {
  const ck_source *source = input->source;
  const row_count job = {input, seen, scope->backend->error};
  ck_matrix staging;
  CK_TRY(ck_alloc_staging(scope, source, CK_DTYPE_DOUBLE, &staging));
  for (int64_t first = 0; first < source->rows;) {
    const ck_part *part = ck_source_part(source, first);
    const bool sparse = part->compressed != NULL;
    const ck_piece piece = ck_piece_at(
        source, first, sparse ? ck_csc_block_rows(part, source->columns) : staging.rows);
    ck_scope block = ck_scope_open(scope->backend);
    CK_TRY(ck_scope_close(&block,
                          sparse ? add_sparse_rows(&block, &job, &piece, first)
                                 : add_dense_rows(scope->backend, &job, &piece, first, staging)));
    first += piece.source.rows;
  }
  return ck_fail_few_rows(job.error, seen->count);
}

ck_status ck_fail_few_distinct(ck_backend *backend, const ck_input *input) {
  ck_scope scope = ck_scope_open(backend);
  hash_set seen = {0};
  const ck_status status = count_rows(&scope, input, &seen);
  ck_arena_release(&seen.memory);
  return ck_scope_close(&scope, status);
}
