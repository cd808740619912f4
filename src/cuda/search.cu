// Sizes a search's spans and lists, and runs its stages.
#include "layout.cuh"
#include "search.cuh"

namespace ck {
namespace {

// The lists are sized for a span, so this also caps their memory.
constexpr int64_t most_span_rows = 1 << 21;

// The limits of `below` put every row in doubt.
__global__ void doubt_kernel(Operands in, Search search, double scale) {
  const ck_filter filter = filter_of(in);
  for (int64_t i = thread_index(); i < search.span.count; i += thread_count()) {
    const auto slot = static_cast<int32_t>(search.span.first + i);
    const float limit = ck_score_limit(&filter, in.rounded_rows[ck_span_row(search.span, slot)],
                                       ck_framed_distance(search.limits[slot], scale));
    const bool filtered = limit < CK_PADDING_SCORE / 2;
    least_of(search, slot) = unsettled;
    search.lists.doubts[i] = Doubt{slot, filtered ? limit : -INFINITY};
    if (!filtered)
      crowd(search, slot);
  }
  if (thread_index() == 0)
    search.lists.counts->doubts = static_cast<int32_t>(search.span.count);
}

// The host never runs more than about a span ahead, so that it notices an interrupt in time.
ck_status begin(Gpu &gpu, ck_span span, int32_t *nearest, Search *search) {
  if (gpu.unawaited_work > double_work(gpu) / 2)
    CK_TRY(wait(gpu));
  gpu.unawaited_work += 1.0 * span.count * gpu.operands.k * gpu.operands.steps * step_columns;
  *search = Search{gpu.matrix, gpu.centres, gpu.operands.k, span, gpu.lists, nearest, nullptr, {}};
  return fill(&gpu.base, gpu.lists.counts, 0, sizeof(Counts));
}

ck_status label(Gpu &gpu, ck_span span, const ck_bounds *bounds, int32_t *nearest) {
  Search search;
  CK_TRY(begin(gpu, span, nearest, &search));
  if (bounds != nullptr && bounds->primed)
    CK_TRY(fill_queue(gpu, search, *bounds));
  CK_TRY(screen(gpu, search, bounds));
  CK_TRY(collect(gpu, search));
  return settle(gpu, search);
}

} // namespace

// Wider rows have more survivors, and more memory to list them in.
ck_status open_lists(Gpu &gpu) {
  ck_scope *memory = &gpu.row_memory;
  Lists &lists = gpu.lists;
  gpu.span_rows = ck_clamp(gpu.matrix.rows, 1 << 14, most_span_rows);
  lists.pair_capacity =
      static_cast<int32_t>(ck_clamp(gpu.span_rows * gpu.matrix.columns / 128, 1 << 19, 1 << 24));
  lists.counts = CK_TAKE(memory, Counts, 1);
  lists.doubts = CK_TAKE(memory, Doubt, gpu.span_rows);
  lists.pairs = CK_TAKE(memory, ck_pair, lists.pair_capacity);
  lists.crowded = CK_TAKE(memory, int32_t, gpu.span_rows);
  lists.least = CK_TAKE(memory, uint64_t, gpu.span_rows);
  const int64_t partials = dense_blocks * dense_rows * gpu.multiprocessors();
  lists.partials = CK_TAKE(memory, ck_pair, partials);
  gpu.queue_centres = 0;
  return ck_scope_check(memory);
}

// A span takes about half a second if every row is crowded, and usually a fiftieth of that. It is
// a whole number of waves of the streamed kernel, or less than one only if that would take seconds.
// Spans that are only read take about 25 ms to upload.
int64_t block_rows(const ck_backend *backend, int32_t columns, int32_t k) {
  const Gpu &gpu = gpu_of(backend);
  if (k == 0)
    return ck_round_up((int64_t{1} << 27) / columns, 256);
  const int64_t wave = 256 * int64_t{gpu.multiprocessors()};
  const auto rows =
      static_cast<int64_t>(double_work(gpu) / k / (gpu.operands.steps * step_columns));
  return ck_clamp(rows > wave ? rows / wave * wave : ck_min(wave, 4 * rows), 1, gpu.span_rows);
}

ck_status assign(ck_backend *backend, ck_span span, int32_t *nearest) {
  return label(gpu_of(backend), span, nullptr, nearest);
}

ck_status reassign(ck_backend *backend, ck_span span, ck_bounds bounds, int32_t *nearest) {
  return label(gpu_of(backend), span, &bounds, nearest);
}

ck_status below(ck_backend *backend, ck_span span, const double *limits, ck_pairs found) {
  Gpu &gpu = gpu_of(backend);
  Search search;
  CK_TRY(begin(gpu, span, nullptr, &search));
  search.limits = limits;
  search.found = found;
  CK_TRY(
      launch(gpu, doubt_kernel, grid_for(gpu, span.count), gpu.operands, search, gpu.frame.scale));
  CK_TRY(collect(gpu, search));
  return settle(gpu, search);
}

} // namespace ck
