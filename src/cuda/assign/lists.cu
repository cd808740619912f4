// Keeps one set of lists for each back end, which grows to suit the largest rows that it has met.
#include "cuda/assign/lists.cuh"

#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/math/topk.h"
#include "cuda/assign/batch.cuh"
#include "cuda/common/scratch.cuh"
#include "cuda/common/state.cuh"
#include "cuda/common/transfer.cuh"

namespace ck {
namespace {

// The lengths of the lists. Rows with more columns get more pairs: they have more survivors, and
// the list is still small beside the rows themselves.
struct ListSizes {
  int64_t rows;
  int64_t pairs;
  int64_t partials;

  ListSizes(const Gpu &gpu, int64_t matrix_rows, int32_t columns)
      : rows(ck_clamp(matrix_rows, 1 << 10, max_batch_rows)),
        pairs(ck_clamp(rows * columns / 128, ck_min(8 * rows, 1 << 19), 1 << 24)),
        partials(dense_blocks * dense_rows * gpu.multiprocessors()) {}
};

} // namespace

ck_status reserve_lists(Gpu &gpu, const ck_matrix &matrix) {
  ck_scope *memory = &gpu.list_memory;
  Lists &lists = gpu.lists;
  ListSizes sizes(gpu, matrix.rows, matrix.columns);
  if (sizes.rows <= gpu.list_rows && sizes.pairs <= lists.pair_capacity)
    return CK_OK;
  sizes.rows = ck_max(sizes.rows, gpu.list_rows);
  sizes.pairs = ck_max(sizes.pairs, lists.pair_capacity);
  (void)ck_scope_close(memory, CK_OK);
  gpu.list_rows = 0;
  lists.pair_capacity = 0;
  lists.counts = CK_ALLOC(memory, Counts, 2);
  lists.pairs = CK_ALLOC(memory, ck_pair, sizes.pairs);
  lists.min_distance =
      reinterpret_cast<uint64_t *>(CK_ALLOC(memory, int32_t, row_words * sizes.rows));
  lists.partials = CK_ALLOC(memory, ck_pair, sizes.partials);
  // The queue was in the same scope. reserve_queue() allocates it again if it is needed.
  gpu.queue = Queue{};
  CK_TRY(ck_scope_check(memory));
  lists.ambiguous = reinterpret_cast<Ambiguous *>(lists.min_distance + sizes.rows);
  lists.overflow = reinterpret_cast<int32_t *>(lists.ambiguous + sizes.rows);
  lists.next_counts = lists.counts + 1;
  CK_TRY(fill(&gpu.base, lists.counts, 0, sizeof(Counts)));
  gpu.list_rows = sizes.rows;
  lists.pair_capacity = static_cast<int32_t>(sizes.pairs);
  return CK_OK;
}

ck_status reserve_queue(Gpu &gpu) {
  Queue &queue = gpu.queue;
  if (queue.slots != nullptr)
    return CK_OK;
  ck_scope *memory = &gpu.list_memory;
  queue.groups = CK_ALLOC(memory, uint64_t, gpu.list_rows);
  queue.ranks = CK_ALLOC(memory, int32_t, gpu.list_rows);
  queue.slots = CK_ALLOC(memory, int32_t, gpu.list_rows);
  return ck_scope_check(memory);
}

int64_t list_bytes(const Gpu &gpu, int64_t rows, int32_t columns) {
  const ListSizes sizes(gpu, rows, columns);
  const size_t per_row = row_words * sizeof(int32_t) + 2 * sizeof(int32_t) + sizeof(uint64_t);
  return static_cast<int64_t>(
      2 * sizeof(Counts) + sizeof(ck_pair) * (sizes.pairs + sizes.partials) + per_row * sizes.rows);
}

} // namespace ck
