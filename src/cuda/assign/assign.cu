// Sizes a search's spans and lists, and runs its stages.
#include "cuda/assign/assign.cuh"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/kmeans_args.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/math/error_bound.h"
#include "core/math/topk.h"
#include "core/math/yinyang.h"
#include "cuda/filter/layout.cuh"

namespace ck {
namespace {

// `min_distance`, `ambiguous` and `overflowed` lie in one piece of so many words a row. Among few
// centres, all of it lists crowded rows.
constexpr int64_t row_words = (sizeof(uint64_t) + sizeof(Ambiguous)) / sizeof(int32_t) + 1;

// Wider rows have more survivors, and more memory to list them in.
struct ListSizes {
  int64_t rows;
  int64_t pairs;
  int64_t partials;

  ListSizes(const Gpu &gpu, int64_t matrix_rows, int32_t columns)
      : rows(ck_clamp(matrix_rows, 1 << 10, max_batch_rows)),
        pairs(ck_clamp(rows * columns / 128, ck_min(8 * rows, 1 << 19), 1 << 24)),
        partials(dense_blocks * dense_rows * gpu.multiprocessors()) {}
};

// The limits of `below` put every row in doubt.
__global__ void range_limits_kernel(Operands in, AssignBatch batch, double scale) {
  grid_dependency_sync();
  const ck_filter filter = filter_of(in);
  for (int64_t i = thread_index(); i < batch.span.count; i += thread_count()) {
    const auto slot = static_cast<int32_t>(batch.span.first + i);
    const float limit = ck_score_limit(&filter, in.rounded_rows[ck_span_row(batch.span, slot)],
                                       ck_framed_distance(batch.limits[slot], scale));
    const bool filtered = limit < CK_PADDING_SCORE / 2;
    min_distance_of(batch, slot) = no_distance;
    batch.lists.ambiguous[i] = Ambiguous{slot, filtered ? limit : -INFINITY};
    if (!filtered)
      mark_overflow(batch, slot);
  }
  if (thread_index() == 0)
    batch.lists.counts->ambiguous = static_cast<int32_t>(batch.span.count);
}

// The host never runs more than about a span ahead, so that it notices an interrupt in time.
ck_status begin_batch(Gpu &gpu, const FilterInput &input, ck_span span, int32_t *nearest,
                      AssignBatch *batch) {
  if (gpu.queued_work > work_budget(gpu) / 2)
    CK_TRY(wait(gpu));
  gpu.queued_work += 1.0 * span.count * input.operands.k * input.operands.steps * step_columns;
  *batch = AssignBatch{input.matrix, input.centres, input.operands.k, span,
                       gpu.lists,    nearest,       nullptr,          {}};
  return CK_OK;
}

// `start` runs the first stage.
template <class Start>
ck_status run_stages(Gpu &gpu, const FilterInput &input, ck_span span, int32_t *nearest,
                     Start start) {
  CK_TRY(reserve_lists(gpu, input.matrix));
  return for_each_batch(span, gpu.list_rows, [&](ck_span part) {
    AssignBatch batch;
    CK_TRY(begin_batch(gpu, input, part, nearest, &batch));
    CK_TRY(start(batch));
    CK_TRY(collect(gpu, input, batch));
    return recheck_and_select(gpu, batch);
  });
}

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
  lists.pair_capacity = static_cast<int32_t>(sizes.pairs);
  lists.counts = CK_ALLOC(memory, Counts, 2);
  lists.pairs = CK_ALLOC(memory, ck_pair, sizes.pairs);
  lists.min_distance =
      reinterpret_cast<uint64_t *>(CK_ALLOC(memory, int32_t, row_words * sizes.rows));
  lists.partials = CK_ALLOC(memory, ck_pair, sizes.partials);
  gpu.queue = Queue{};
  CK_TRY(ck_scope_check(memory));
  lists.ambiguous = reinterpret_cast<Ambiguous *>(lists.min_distance + sizes.rows);
  lists.overflow = reinterpret_cast<int32_t *>(lists.ambiguous + sizes.rows);
  lists.next_counts = lists.counts + 1;
  CK_TRY(fill(&gpu.base, lists.counts, 0, sizeof(Counts)));
  gpu.list_rows = sizes.rows;
  return CK_OK;
}

int64_t footprint(const ck_backend *backend, int64_t rows, int32_t columns, int32_t k) {
  constexpr int64_t widest_tile = 128;
  const Gpu &gpu = gpu_of(backend);
  const ListSizes sizes(gpu, rows, columns);
  const size_t rounded =
      sizeof(__half) * step_columns * steps_for(columns, gpu.force_wide_rows) + sizeof(ck_rounded);
  const size_t prepared = rounded * ck_round_up(rows + 2, 8);
  const size_t centres = (rounded + 2 * sizeof(float)) * ck_round_up(k, widest_tile);
  const size_t lists = 2 * sizeof(Counts) + sizeof(ck_pair) * (sizes.pairs + sizes.partials) +
                       row_words * sizeof(int32_t) * sizes.rows;
  const size_t queue = 2 * sizeof(Queue::Entry) * sizes.rows + sizeof(Bin) * (k + 1);
  const size_t copies = rows < copy_cells ? 0 : sizeof(int64_t) * copy_cells;
  return static_cast<int64_t>(prepared + centres + lists + queue + copies);
}

// A span takes about half a second if every row is crowded, and usually a fiftieth of that. It is
// a whole number of waves of the streamed kernel, or less than one only if that would take seconds.
// Spans that are only read take about 25 ms to upload.
int64_t block_rows(const ck_backend *backend, const ck_matrix *matrix, int32_t k) {
  const Gpu &gpu = gpu_of(backend);
  const int32_t columns = matrix->columns;
  if (k == 0)
    return ck_round_up((int64_t{1} << 27) / columns, 256);
  const int64_t wave = 256 * int64_t{gpu.multiprocessors()};
  const int32_t steps = steps_for(columns, gpu.force_wide_rows);
  const auto rows = static_cast<int64_t>(work_budget(gpu) / k / (steps * step_columns));
  return ck_clamp(rows > wave ? rows / wave * wave : ck_min(wave, 4 * rows), 1,
                  row_words * max_batch_rows);
}

ck_status assign(ck_backend *backend, const ck_prepared_rows *rows,
                 const ck_prepared_centres *centres, ck_span span, int32_t *nearest) {
  Gpu &gpu = gpu_of(backend);
  const FilterInput input = filter_input(rows, centres);
  if (!is_small_k(input, span))
    return run_stages(gpu, input, span, nearest,
                      [&](const AssignBatch &batch) { return top2(gpu, input, batch, nullptr); });
  CK_TRY(reserve_lists(gpu, input.matrix));
  return for_each_batch(span, row_words * gpu.list_rows, [&](ck_span part) {
    AssignBatch batch;
    CK_TRY(begin_batch(gpu, input, part, nearest, &batch));
    batch.lists.overflow = reinterpret_cast<int32_t *>(batch.lists.min_distance);
    batch.lists.partials = nullptr;
    CK_TRY(assign_small_k(gpu, input, batch));
    return recheck_overflow(gpu, batch);
  });
}

ck_status assign_yinyang(ck_backend *backend, const ck_prepared_rows *rows,
                         const ck_prepared_centres *centres, ck_span span, ck_yinyang_bounds bounds,
                         int32_t *nearest) {
  Gpu &gpu = gpu_of(backend);
  const FilterInput input = filter_input(rows, centres);
  return run_stages(gpu, input, span, nearest, [&](const AssignBatch &batch) {
    if (bounds.initialised)
      CK_TRY(fill_queue(gpu, batch, bounds));
    return top2(gpu, input, batch, &bounds);
  });
}

ck_status range_search(ck_backend *backend, const ck_prepared_rows *rows,
                       const ck_prepared_centres *centres, ck_span span, const double *limits,
                       ck_pairs found) {
  Gpu &gpu = gpu_of(backend);
  const FilterInput input = filter_input(rows, centres);
  return run_stages(gpu, input, span, nullptr, [&](AssignBatch &batch) {
    batch.limits = limits;
    batch.found = found;
    return launch_dependent(gpu, range_limits_kernel, grid_for(gpu, batch.span.count),
                            input.operands, batch, input.frame.scale);
  });
}

} // namespace ck
