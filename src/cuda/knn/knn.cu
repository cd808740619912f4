// Runs the stages of a search for neighbours (knn.cuh), and sizes their lists.
#include "cuda/knn/knn.cuh"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/span.h"
#include "core/math/knn_args.h"
#include "cuda/common/launch.cuh"
#include "cuda/common/state.cuh"
#include "cuda/common/transfer.cuh"
#include "cuda/common/warp.cuh"
#include "cuda/filter/dispatch.cuh"
#include "cuda/filter/layout.cuh"
#include "cuda/filter/prepared.cuh"
#include "cuda/knn/batch.cuh"
#include "cuda/knn/brute_force.cuh"
#include "cuda/knn/rank.cuh"
#include "cuda/knn/split_filter.cuh"
#include "cuda/knn/topk_filter.cuh"

namespace ck {
namespace {

// The split filter gives few queries longer lists than they need, but only up to this length.
constexpr int64_t max_spare_length = 1 << 14;

// A query that overflows is tried again with a list that is so many times as long.
constexpr int64_t retry_factor = 8;

// A list holds k candidates, as many again that arrive between compactions, near-ties, and one
// tile.
int64_t list_capacity(int32_t k) {
  return 3 * int64_t{k} + 384;
}

// The candidates that a batch may list in all, however few its queries are. They take less memory
// than the rounded samples.
int64_t spare_candidates(const KnnBatch &batch) {
  return ck_min(int64_t{batch.positions} * ck_max(2, batch.samples.columns / 8), 1 << 23);
}

struct Search {
  FilterInput input;
  KnnBatch batch;
  bool skips_clusters;
  int64_t *examined; // on the host
};

// Waits for the batch's counts, and adds to what has been examined.
ck_status read_counts(ck_backend *backend, const Search &search, KnnCounts *counts) {
  CK_TRY(download(backend, counts, search.batch.counts, sizeof *counts));
  *search.examined += static_cast<int64_t>(counts->examined);
  return CK_OK;
}

// The lengths follow the counts in memory, so that one call zeroes both.
ck_status zero_counts(ck_scope *scope, int64_t items, KnnBatch *batch, int32_t **lengths) {
  const int64_t bytes = sizeof(KnnCounts) + items * sizeof(int32_t);
  batch->counts = static_cast<KnnCounts *>(ck_scope_alloc(scope, bytes, 1));
  CK_TRY(ck_scope_check(scope));
  *lengths = reinterpret_cast<int32_t *>(batch->counts + 1);
  return fill(scope->backend, batch->counts, 0, bytes);
}

// The largest growth (split_filter.cuh) that leaves half of a list spare. The longest list sets the
// time of a round's compaction, so it is lower unless the queries are very few.
int32_t growth_for(const KnnBatch &batch, const CandidateLists &lists) {
  const int32_t most =
      min((lists.capacity - 256) / (2 * batch.needed()), batch.count() > 8 ? 16 : 64);
  int32_t growth = 2;
  while (2 * growth <= most)
    growth *= 2;
  return growth;
}

// The split filter's lists are longer than `longest` if the queries are few. It can then take fewer
// rounds, except in a retry, whose queries have ties that need the space.
ck_status filter_and_rank(ck_scope *scope, Search search, int32_t longest, int32_t *overflow,
                          int32_t *overflowed) {
  KnnBatch &batch = search.batch;
  CandidateLists lists = {};
  lists.overflow = overflow;
  lists.capacity = search.skips_clusters
                       ? longest
                       : static_cast<int32_t>(ck_clamp(spare_candidates(batch) / batch.count(),
                                                       longest, max_spare_length));
  lists.candidates = CK_ALLOC(scope, Candidate, int64_t{batch.count()} * lists.capacity);
  CK_TRY(zero_counts(scope, batch.count(), &batch, &lists.lengths));
  if (search.skips_clusters) {
    CK_TRY(topk_filter(scope, search.input, batch, lists));
  } else {
    const int32_t growth = longest == list_capacity(batch.knn.k) ? growth_for(batch, lists) : 2;
    CK_TRY(split_filter_nearest(scope, search.input, batch, lists, longest, growth));
    *search.examined += int64_t{batch.count()} * batch.positions;
  }
  CK_TRY(rank_candidates(scope, batch, lists, longest));
  KnnCounts counts = {};
  CK_TRY(read_counts(scope->backend, search, &counts));
  *overflowed += counts.overflowed;
  return CK_OK;
}

// Runs the filter and the ranking on at most `step` queries at a time. On return, the batch has
// only the queries that overflowed, whose list is in `scope`.
ck_status try_lists(ck_scope *scope, Search *search, int64_t longest, int64_t step) {
  int32_t *overflow = CK_ALLOC(scope, int32_t, search->batch.count());
  CK_TRY(ck_scope_check(scope));
  int32_t overflowed = 0;
  CK_TRY(for_each_batch(search->batch.span, step, [&](ck_span span) {
    Search part = *search;
    part.batch.span = span;
    ck_scope lists = ck_scope_open(scope->backend);
    return ck_scope_close(&lists, filter_and_rank(&lists, part, static_cast<int32_t>(longest),
                                                  overflow + overflowed, &overflowed));
  }));
  search->batch.span = ck_span{0, overflowed, overflow};
  return CK_OK;
}

// A retry examines all samples. So there is none if brute force would skip most of them, and no
// second one unless the first has served most of its queries, or those left are few.
ck_status find_nearest(ck_scope *scope, Search search) {
  KnnBatch &batch = search.batch;
  const bool may_retry = !search.skips_clusters || batch.samples.columns > max_query_test_columns;
  const int64_t first_length = list_capacity(batch.knn.k);
  const int64_t candidates = ck_max(batch.count() * first_length, spare_candidates(batch));
  const int64_t max_length = max_ranked_length(gpu_of(scope->backend), batch);
  for (int64_t longest = first_length; longest <= max_length && batch.count() > 0;
       longest *= retry_factor) {
    const int32_t before = batch.count();
    CK_TRY(try_lists(scope, &search, longest, ck_max(1, candidates / longest)));
    search.skips_clusters = false;
    const bool many_left = batch.count() > warp_size;
    if (!may_retry || longest > 2 * int64_t{batch.positions} ||
        (longest > first_length && many_left && 2 * batch.count() > before))
      break;
  }
  if (batch.count() == 0)
    return CK_OK;
  int32_t *no_lengths = nullptr;
  CK_TRY(zero_counts(scope, 0, &batch, &no_lengths));
  CK_TRY(brute_force(scope, batch));
  KnnCounts counts = {};
  return read_counts(scope->backend, search, &counts);
}

ck_status find_within(ck_scope *scope, Search search) {
  KnnBatch &batch = search.batch;
  CandidateLists lists = {};
  lists.pairs = CK_ALLOC(scope, CandidatePair, batch.knn.found.capacity);
  CK_TRY(zero_counts(scope, 0, &batch, &lists.lengths));
  CK_TRY(search.skips_clusters ? topk_filter(scope, search.input, batch, lists)
                               : split_filter_within(scope->backend, search.input, batch, lists));
  CK_TRY(keep_within_radius(scope, batch, lists.pairs));
  KnnCounts counts = {};
  if (search.skips_clusters)
    return read_counts(scope->backend, search, &counts);
  *search.examined += int64_t{batch.count()} * batch.positions;
  return CK_OK;
}

} // namespace

// A block of topk_filter scans its clusters alone, so the queries must fill much of the GPU, or the
// samples be few beside them. With few columns it skips so much that fewer queries will do. With
// wide rows a multiprocessor has one block, so the tensor cores wait for each compaction, and only
// skipping can repay that.
bool uses_clusters(const ck_backend *backend, ck_search_shape shape) {
  const Gpu &gpu = gpu_of(backend);
  const Variant variant = choose_variant(gpu, steps_for(shape.columns, gpu.force_wide_rows));
  if (shape.overlap && variant == Variant::wide_rows && !gpu.force_wide_rows)
    return false;
  return 8 * shape.queries >= shape.samples ||
         (shape.columns <= max_query_test_columns ? 8 : 2) * shape.queries >=
             wave_rows(gpu, variant);
}

// A batch is one wave of the topk_filter kernel, so that the lists of candidates take the same
// memory however many queries there are. With a large k it is smaller, to save memory.
int64_t block_queries(const ck_backend *backend, const ck_prepared_centres *samples, int32_t k) {
  const int64_t wave = wave_rows(gpu_of(backend), centres_of(samples).variant);
  return ck_clamp(max_batch_pairs / ck_max(k, 1), warp_size, wave);
}

ck_status knn(ck_backend *backend, const ck_prepared_rows *queries,
              const ck_prepared_centres *samples, ck_span span, ck_knn_args args,
              int64_t *examined) {
  const FilterInput input = filter_input(queries, samples);
  const Operands &operands = input.operands;
  const KnnBatch batch = {
      args, input.matrix, centres_of(samples).matrix, operands.order, operands.k, span, nullptr};
  // Core has asked about all queries together, and the last batch may be much shorter.
  const ck_search_shape shape = {span.count, operands.k, input.matrix.columns, false};
  const Search search = {input, batch, args.clusters > 0 && uses_clusters(backend, shape),
                         examined};
  ck_scope scope = ck_scope_open(backend);
  return ck_scope_close(&scope,
                        args.k > 0 ? find_nearest(&scope, search) : find_within(&scope, search));
}

} // namespace ck
