// Cuts a span into batches, chooses the stages of assign.cuh for each, and runs them.
#include "cuda/assign/assign.cuh"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/kmeans_args.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/math/error_bound.h"
#include "core/math/yinyang.h"
#include "cuda/assign/batch.cuh"
#include "cuda/assign/collect.cuh"
#include "cuda/assign/int8_filter.cuh"
#include "cuda/assign/int8_lists.cuh"
#include "cuda/assign/int8_policy.cuh"
#include "cuda/assign/lists.cuh"
#include "cuda/assign/pair_scores.cuh"
#include "cuda/assign/recheck.cuh"
#include "cuda/assign/small_k.cuh"
#include "cuda/assign/top2.cuh"
#include "cuda/assign/yinyang.cuh"
#include "cuda/common/launch.cuh"
#include "cuda/common/rates.cuh"
#include "cuda/common/scratch.cuh"
#include "cuda/common/state.cuh"
#include "cuda/common/transfer.cuh"
#include "cuda/filter/layout.cuh"
#include "cuda/filter/prepared.cuh"
#include "cuda/filter/quantise.cuh"

namespace ck {
namespace {

// The first stage of a range search. A thread owns one row at a time, turns its limit on the
// distance into a limit on the score, and lists it as ambiguous.
__global__ void range_limits_kernel(Operands in, AssignBatch batch, double scale) {
  grid_dependency_sync();
  const ck_filter filter = filter_of(in);
  for (int64_t i = thread_index(); i < batch.span.count; i += thread_count()) {
    const auto slot = static_cast<int32_t>(batch.span.first + i);
    const float limit = ck_score_limit(&filter, in.rounded_rows[ck_span_row(batch.span, slot)],
                                       ck_framed_distance(batch.limits[slot], scale));
    const bool filtered = is_usable(limit);
    min_distance_of(batch, slot) = no_distance;
    batch.lists.ambiguous[i] = Ambiguous{slot, filtered ? limit : -INFINITY};
    if (!filtered)
      mark_overflow(batch, slot);
  }
  if (thread_index() == 0)
    batch.lists.counts->ambiguous = static_cast<int32_t>(batch.span.count);
}

// Waits if much work is queued. The host then stays at most about one span ahead of the device, and
// notices an interrupt in time. The batch gets no more pairs than one launch can recheck.
ck_status begin_batch(Gpu &gpu, const FilterInput &input, ck_span span, int32_t *nearest,
                      AssignBatch *batch) {
  if (gpu.queued_work > double_budget(gpu) / 2)
    CK_TRY(wait_and_poll(gpu));
  gpu.queued_work += 1.0 * span.count * input.operands.k * input.operands.steps * step_columns;
  *batch = AssignBatch{input.matrix,   input.centres, input.operands.k,
                       pair_cost(gpu), span,          gpu.lists,
                       nearest,        nullptr,       {}};
  const double max_pairs = double_budget(gpu) / pair_cost(gpu) / input.matrix.columns;
  batch->lists.pair_capacity = static_cast<int32_t>(fmin(gpu.lists.pair_capacity, max_pairs));
  return CK_OK;
}

// `start` runs the stages before `collect`.
template <class Start>
ck_status run_stages(Gpu &gpu, const FilterInput &input, ck_span span, int32_t *nearest,
                     Start start, const ck_yinyang_bounds *bounds = nullptr) {
  CK_TRY(reserve_lists(gpu, input.matrix));
  return for_each_batch(span, gpu.list_rows, [&](ck_span batch_span) {
    AssignBatch batch;
    CK_TRY(begin_batch(gpu, input, batch_span, nearest, &batch));
    CK_TRY(start(batch));
    CK_TRY(collect(gpu, input, batch, bounds));
    return recheck_and_select(gpu, batch);
  });
}

ck_status assign_half(Gpu &gpu, const FilterInput &input, ck_span span, int32_t *nearest) {
  if (!is_small_k(gpu, input, span))
    return run_stages(gpu, input, span, nearest, [&](const AssignBatch &batch) {
      return top2(gpu, input, batch, nullptr, false);
    });
  CK_TRY(reserve_lists(gpu, input.matrix));
  const int64_t batch_rows = ck_min(row_words * gpu.list_rows, small_k_rows(gpu, input));
  return for_each_batch(span, batch_rows, [&](ck_span batch_span) {
    AssignBatch batch;
    CK_TRY(begin_batch(gpu, input, batch_span, nearest, &batch));
    // This path needs only the overflow list, which can therefore have the memory of all three.
    batch.lists.overflow = reinterpret_cast<int32_t *>(batch.lists.min_distance);
    batch.lists.partials = nullptr;
    CK_TRY(assign_small_k(gpu, input, batch));
    return recheck_overflow(gpu, batch);
  });
}

// Allocates all that the 8-bit stages need for batches of up to `most` rows.
ck_status prepare_int8(ck_scope *scope, const PreparedRows &rows, const FilterInput &input,
                       int64_t most, Int8Input *int8, Int8Lists *lists) {
  CK_TRY(reserve_queue(gpu_of(scope->backend)));
  CK_TRY(reserve_int8_rows(rows));
  *lists = {CK_ALLOC(scope, PreviousCentre, most),
            CK_ALLOC(scope, int32_t, (most * max_candidates)), CK_ALLOC(scope, int32_t, most)};
  return quantise_centres(scope, input, *rows.int8, int8);
}

// Labels the first rows of `span` for as long as the 8-bit filter pays, and leaves `span` as the
// rest. If there is no memory for the filter, the fit goes on without it.
ck_status assign_int8(ck_scope *scope, const PreparedRows &rows, const FilterInput &input,
                      ck_span &span, int32_t *nearest) {
  Gpu &gpu = gpu_of(scope->backend);
  const int32_t k = input.operands.k;
  CK_TRY(reserve_lists(gpu, input.matrix));
  const int64_t most = ck_min(ck_min(span.count, gpu.list_rows),
                              int8_max_rows(gpu, rows.matrix.rows, rows.matrix.columns));
  Int8Input int8;
  Int8Lists lists;
  const ck_status prepared = prepare_int8(scope, rows, input, most, &int8, &lists);
  if (prepared == CK_ERROR_MEMORY) {
    rows.int8->saved_terms = -INFINITY;
    return CK_OK;
  }
  CK_TRY(prepared);
  const PairOperands pairs = {input.operands, int8.half_centres,
                              input.variant == Variant::wide_rows};
  const auto start = [&](const AssignBatch &batch) {
    CK_TRY(score_previous_centres(gpu, pairs, batch, lists, rows.int8->labels));
    CK_TRY(int8_filter(gpu, int8, batch, lists));
    CK_TRY(rescore(gpu, pairs, batch, lists));
    return top2(gpu, input, batch, nullptr, true);
  };
  while (const int64_t count = ck_min(most, int8_batch_rows(gpu, rows, k, span))) {
    const Counts *on_device = gpu.lists.counts;
    Counts counts = {};
    CK_TRY(quantise_rows(gpu, rows, span.list == nullptr ? span.first + count : rows.matrix.rows));
    CK_TRY(run_stages(gpu, input, ck_span{span.first, count, span.list}, nearest, start));
    CK_TRY(download(&gpu.base, &counts, on_device, sizeof counts));
    record_int8_batch(gpu, rows, k, count, counts);
    span = ck_span{span.first + count, span.count - count, span.list};
  }
  return CK_OK;
}

// Uses the 8-bit filter where it pays, and keeps the labels for the next pass.
ck_status assign_with_previous_centres(Gpu &gpu, const PreparedRows &rows, const FilterInput &input,
                                       ck_span span, int32_t *nearest) {
  ck_span rest = span;
  if (int8_batch_rows(gpu, rows, input.operands.k, span) > 0) {
    ck_scope scope = ck_scope_open(&gpu.base);
    CK_TRY(ck_scope_close(&scope, assign_int8(&scope, rows, input, rest, nearest)));
  }
  CK_TRY(assign_half(gpu, input, rest, nearest));
  record_half_rows(rows, input.operands.k, rest.count);
  if (span.list != nullptr)
    return CK_OK;
  Int8Rows &int8 = *rows.int8;
  int8.labelled_rows = ck_max(int8.labelled_rows, span.first + span.count);
  return copy(gpu, int8.labels + span.first, nearest + span.first, CK_BYTES(nearest, span.count));
}

} // namespace

// With fast double precision, one launch of the dense kernel can take all rows of a span. Other
// GPUs get as long a span if their filter is fast enough, and may need several launches for the
// rows that overflow. A span is a whole number of waves of the WideRows kernel, which has 256 rows
// on each multiprocessor, since fewer rows would take as long.
//
// With k = 0, a span takes about 25 ms to upload. It is shorter if rounding so many rows would take
// too long.
int64_t block_rows(const ck_backend *backend, const ck_matrix *matrix, int32_t k) {
  const Gpu &gpu = gpu_of(backend);
  const int32_t columns = matrix->columns;
  if (k == 0) {
    const auto rounded_rows = static_cast<int64_t>(double_budget(gpu) / (256 + 16 * columns));
    return ck_round_up(ck_clamp(rounded_rows, 1, (int64_t{1} << 27) / columns), 256);
  }
  constexpr double fast_double_rate = 64.0 / 3;
  const double terms = launch_budget(gpu) * fmin(filter_rate(gpu), fast_double_rate);
  const int64_t wave = 256 * int64_t{gpu.multiprocessors()};
  const int32_t steps = steps_for(columns, gpu.force_wide_rows);
  const auto rows = static_cast<int64_t>(terms / k / (steps * step_columns));
  return ck_clamp(rows / wave * wave, wave, row_words * max_batch_rows);
}

ck_status assign(ck_backend *backend, const ck_prepared_rows *rows,
                 const ck_prepared_centres *centres, ck_span span, int32_t *nearest) {
  Gpu &gpu = gpu_of(backend);
  const FilterInput input = filter_input(rows, centres);
  const PreparedRows &own = rows_of(rows);
  return own.int8 != nullptr &&
                 int8_suits_shape(gpu, span.count, own.matrix.columns, input.operands.k)
             ? assign_with_previous_centres(gpu, own, input, span, nearest)
             : assign_half(gpu, input, span, nearest);
}

ck_status assign_yinyang(ck_backend *backend, const ck_prepared_rows *rows,
                         const ck_prepared_centres *centres, ck_span span, ck_yinyang_bounds bounds,
                         int32_t *nearest) {
  Gpu &gpu = gpu_of(backend);
  const FilterInput input = filter_input(rows, centres);
  const auto start = [&](const AssignBatch &batch) {
    if (bounds.initialised)
      CK_TRY(fill_queue(gpu, batch, bounds));
    return top2(gpu, input, batch, &bounds, bounds.initialised);
  };
  return run_stages(gpu, input, span, nearest, start, &bounds);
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
