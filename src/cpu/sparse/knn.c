// Searches compressed samples through an inverted index, which lists the entries of each column. A
// query's inner products are summed from the lists of its own columns, and give the scores of
// bound.h. The samples that share no column with it have their bias for a score, so they are tried
// in ascending order of that, and only while it is within the limit.
//
// The sums follow the order of the columns, so in a search by inner products they are the reference
// distances already.
#include "cpu/sparse/knn.h"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/hooks.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/math/knn_args.h"
#include "core/math/topk.h"
#include "core/math/yinyang.h"
#include "cpu/kernels/entries.h"
#include "cpu/pairs.h"
#include "cpu/prepared.h"
#include "cpu/sparse/bound.h"
#include "cpu/state.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { ENTRIES_PER_POLL = 1 << 26 };

// Each array has an element for each sample. `sums` and `seen` are zero between queries.
typedef struct {
  double *sums;
  bool *seen;
  int32_t *listed; // the samples that share a column with the query, and a place to spare
} accumulator;

struct ck_inverted_index {
  // Column j has the entries from starts[j] to before starts[j + 1].
  int64_t *starts;
  int32_t *samples;
  double *values;
  double *biases;
  // The samples as `id`s, with their biases as `distance`s, in order. `query` is the end of the run
  // of equal biases.
  ck_pair *by_bias;
  bool is_whole;             // see are_whole()
  accumulator *accumulators; // for each thread
};

static int compare_pairs(const void *left, const void *right) {
  return ck_precedes(*(const ck_pair *)right, *(const ck_pair *)left) -
         ck_precedes(*(const ck_pair *)left, *(const ck_pair *)right);
}

// Whether the values are whole numbers, and so small that no distance between such rows is rounded.
static bool are_whole(ck_entries entries) {
  for (int32_t i = 0; i < entries.count; i++)
    if (!(fabs(entries.values[i]) <= 1024) || entries.values[i] != (int32_t)entries.values[i])
      return false;
  return true;
}

static ck_entries entries_at(const ck_cpu_centres *samples, int32_t position) {
  return ck_entries_of(&samples->matrix, ck_centre_at(samples->order, position));
}

// A counting sort of the entries by column. `starts` has two places more than there are columns.
static ck_status invert(const ck_backend *backend, const ck_cpu_centres *samples,
                        const struct ck_inverted_index *index) {
  int64_t *starts = index->starts;
  for (int32_t position = 0; position < samples->k; position++) {
    const ck_entries entries = entries_at(samples, position);
    for (int32_t i = 0; i < entries.count; i++)
      starts[entries.columns[i] + 2]++;
  }
  for (int32_t j = 0; j < samples->columns; j++)
    starts[j + 2] += starts[j + 1];
  int64_t done = 0;
  for (int32_t position = 0; position < samples->k; position++) {
    const ck_entries entries = entries_at(samples, position);
    for (int32_t i = 0; i < entries.count; i++) {
      const int64_t at = starts[entries.columns[i] + 1]++;
      index->samples[at] = ck_centre_at(samples->order, position);
      index->values[at] = entries.values[i];
      if (done++ % (ENTRIES_PER_POLL / 16) == 0)
        CK_TRY(ck_poll_hooks(backend->hooks, backend->error));
    }
  }
  return CK_OK;
}

static void sort_by_bias(const ck_cpu_centres *samples, struct ck_inverted_index *index) {
  ck_pair *sorted = index->by_bias;
  index->is_whole = true;
  for (int32_t position = 0; position < samples->k; position++) {
    const int32_t sample = ck_centre_at(samples->order, position);
    const ck_entries entries = entries_at(samples, position);
    index->biases[sample] =
        samples->dot ? 0 : ck_sparse_bias(samples->columns, ck_square_of(entries));
    index->is_whole = index->is_whole && are_whole(entries);
    sorted[position] = (ck_pair){0, sample, index->biases[sample]};
  }
  qsort(sorted, (size_t)samples->k, sizeof *sorted, compare_pairs);
  for (int32_t i = samples->k - 1; i >= 0; i--)
    sorted[i].query = i + 1 < samples->k && sorted[i + 1].distance == sorted[i].distance
                          ? sorted[i + 1].query
                          : i + 1;
}

ck_status ck_sparse_open_samples(ck_scope *scope, ck_cpu_centres *samples) {
  const ck_matrix *matrix = &samples->matrix;
  const int64_t rows = matrix->rows;
  const int32_t threads = scope->backend->threads;
  struct ck_inverted_index *index = CK_ALLOC_HOST(scope, struct ck_inverted_index, 1);
  CK_TRY(ck_scope_check(scope));
  *index = (struct ck_inverted_index){0};
  index->starts = CK_ALLOC(scope, int64_t, (int64_t)matrix->columns + 2);
  index->samples = CK_ALLOC(scope, int32_t, matrix->starts[rows]);
  index->values = CK_ALLOC(scope, double, matrix->starts[rows]);
  index->biases = CK_ALLOC(scope, double, rows);
  index->by_bias = CK_ALLOC(scope, ck_pair, rows);
  index->accumulators = CK_ALLOC_HOST(scope, accumulator, threads);
  CK_TRY(ck_scope_check(scope));
  for (accumulator *own = index->accumulators; own < index->accumulators + threads; own++) {
    own->sums = ck_arena_zeros(&scope->host, rows, sizeof *own->sums);
    own->seen = ck_arena_zeros(&scope->host, rows, sizeof *own->seen);
    own->listed = CK_ALLOC_HOST(scope, int32_t, rows + 1);
  }
  CK_TRY(ck_scope_check(scope));
  memset(index->starts, 0, (size_t)CK_BYTES(index->starts, (int64_t)matrix->columns + 2));
  CK_TRY(invert(scope->backend, samples, index));
  sort_by_bias(samples, index);
  samples->inverted = index;
  return CK_OK;
}

// At worst a query is merged with every sample.
int64_t ck_sparse_block_queries(const ck_backend *backend, const ck_cpu_centres *samples) {
  const int64_t entries = samples->matrix.rows * 2 * ck_mean_row_cells(&samples->matrix);
  return backend->threads * ck_max(1, ENTRIES_PER_POLL / entries);
}

// The search for one query.
typedef struct {
  const ck_cpu_centres *samples;
  const ck_knn_args *knn;
  int32_t row;
  ck_entries entries;
  double square;
  double limit; // on a score
  ck_pair *heap;
  ck_pair_buffer within;
} query_search;

static void set_limit(query_search *self, double distance) {
  self->limit =
      self->knn->dot ? distance : ck_sparse_limit(self->samples->columns, self->square, distance);
}

// Measures a sample whose score is within the limit. Returns whether it is near enough, even if it
// is left out as the query's own.
static bool try_sample(query_search *self, int32_t sample, double score) {
  const ck_knn_args *knn = self->knn;
  const ck_pair pair = {
      self->row, sample,
      knn->dot ? score
               : ck_merged_distance(self->entries, ck_entries_of(&self->samples->matrix, sample))};
  if (knn->k == 0 ? pair.distance > knn->cutoff : !ck_precedes(pair, self->heap[0]))
    return false;
  if (ck_is_own_sample(knn, self->row, sample))
    return true;
  if (knn->k == 0) {
    ck_buffer_pair(&self->within, knn->found, pair);
    return true;
  }
  ck_heap_replace(self->heap, knn->k, pair);
  set_limit(self, self->heap[0].distance);
  return true;
}

// Returns the number of samples that it has listed.
static int64_t accumulate(const struct ck_inverted_index *index, ck_entries query,
                          accumulator own) {
  int64_t count = 0;
  for (int32_t j = 0; j < query.count; j++) {
    const int64_t *starts = index->starts + query.columns[j];
    for (int64_t i = starts[0]; i < starts[1]; i++) {
      const int32_t sample = index->samples[i];
      own.sums[sample] += ck_term(true, query.values[j], index->values[i]);
      own.listed[count] = sample;
      count += !own.seen[sample];
      own.seen[sample] = true;
    }
  }
  return count;
}

// Samples of equal bias that share no column with the query are equally far from it, if no distance
// is rounded or they are inner products. They are in order, so after one that is too far, all are.
// Returns the number of samples that it has tried.
static int64_t try_unlisted(query_search *self, const bool *seen) {
  const struct ck_inverted_index *index = self->samples->inverted;
  const bool runs_tie = self->knn->dot || (index->is_whole && are_whole(self->entries));
  int64_t tried = 0;
  for (int32_t i = 0; i < self->samples->k && index->by_bias[i].distance <= self->limit; i++) {
    const ck_pair sample = index->by_bias[i];
    if (seen[sample.id])
      continue;
    tried++;
    if (!try_sample(self, sample.id, sample.distance) && runs_tie)
      i = sample.query - 1;
  }
  return tried;
}

// Returns the number of samples that it has examined.
static int64_t search(query_search *self) {
  const struct ck_inverted_index *index = self->samples->inverted;
  const ck_knn_args *knn = self->knn;
  const accumulator own = index->accumulators[ck_thread_index()];
  self->square = ck_square_of(self->entries);
  set_limit(self, knn->k == 0 ? knn->cutoff : INFINITY);
  for (int32_t i = 0; i < knn->k; i++)
    self->heap[i] = ck_no_pair();
  const int64_t listed = accumulate(index, self->entries, own);
  for (int64_t i = 0; i < listed; i++) {
    const int32_t sample = own.listed[i];
    const double score = index->biases[sample] + own.sums[sample];
    if (score <= self->limit)
      (void)try_sample(self, sample, score);
  }
  const int64_t unlisted = try_unlisted(self, own.seen);
  for (int64_t i = 0; i < listed; i++) {
    own.sums[own.listed[i]] = 0;
    own.seen[own.listed[i]] = false;
  }
  ck_flush_buffer(&self->within, knn->found);
  ck_drain_heap(knn, self->row, self->heap, knn->k, 0);
  return listed + unlisted;
}

// A dense query's entries go to `list`.
static ck_entries entries_of_query(const ck_matrix *queries, int64_t row, ck_entries list) {
  if (ck_is_compressed(queries))
    return ck_entries_of(queries, row);
  const double *cells = queries->values + row * queries->columns;
  for (int32_t j = 0; j < queries->columns; j++) {
    list.columns[list.count] = j;
    list.values[list.count] = cells[j];
    list.count += cells[j] != 0;
  }
  return list;
}

ck_status ck_sparse_knn(ck_backend *backend, const ck_cpu_operands *operands, ck_span span,
                        const ck_knn_args *knn, int64_t *examined) {
  const ck_matrix *queries = &operands->rows.matrix;
  const int32_t threads = ck_cpu_threads(backend, span.count, (double)operands->centres.k);
  const int64_t listed = ck_is_compressed(queries) ? 0 : queries->columns;
  const int64_t heap_pairs = ck_round_up(knn->k, CK_CACHE_LINE / sizeof(ck_pair));
  ck_arena arena = {0};
  ck_pair *heaps = ck_arena_alloc(&arena, threads * heap_pairs, sizeof *heaps);
  int32_t *columns = ck_arena_alloc(&arena, threads * listed, sizeof *columns);
  double *values = ck_arena_alloc(&arena, threads * listed, sizeof *values);
  const ck_status status = ck_arena_check(&arena, backend->error);
  const int64_t end = status == CK_OK ? span.first + span.count : 0;
  CK_PARALLEL_DYNAMIC(threads)
  for (int64_t row = span.first; row < end; row++) {
    if (knn->k == 0 && ck_pairs_overflow(knn->found))
      continue;
    const int64_t t = ck_thread_index();
    const ck_entries list = {0, columns + t * listed, values + t * listed};
    query_search self = {.samples = &operands->centres,
                         .knn = knn,
                         .row = (int32_t)row,
                         .entries = entries_of_query(queries, row, list),
                         .heap = heaps + t * heap_pairs};
    const int64_t count = search(&self);
    CK_OMP(atomic)
    *examined += count;
  }
  ck_arena_release(&arena);
  return status;
}
