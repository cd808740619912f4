// Sizes a search's spans and lists, and runs its stages.
#include "layout.cuh"
#include "search.cuh"

namespace ck {
namespace {

// The lists are sized for a span, so this also caps their memory.
constexpr int64_t most_span_rows = 1 << 21;

// Wider rows have more survivors, and more memory to list them in.
struct ListSizes {
  int64_t rows;
  int64_t pairs;
  int64_t partials;

  ListSizes(const Gpu &gpu, int64_t matrix_rows, int32_t columns)
      : rows(ck_clamp(matrix_rows, 1 << 10, most_span_rows)),
        pairs(ck_clamp(rows * columns / 128, ck_min(8 * rows, 1 << 19), 1 << 24)),
        partials(dense_blocks * dense_rows * gpu.multiprocessors()) {}
};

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

ck_status open_lists(Gpu &gpu) {
  ck_scope *memory = &gpu.row_memory;
  Lists &lists = gpu.lists;
  const ListSizes sizes(gpu, gpu.matrix.rows, gpu.matrix.columns);
  gpu.span_rows = sizes.rows;
  lists.pair_capacity = static_cast<int32_t>(sizes.pairs);
  lists.counts = CK_TAKE(memory, Counts, 1);
  lists.doubts = CK_TAKE(memory, Doubt, sizes.rows);
  lists.pairs = CK_TAKE(memory, ck_pair, sizes.pairs);
  lists.crowded = CK_TAKE(memory, int32_t, sizes.rows);
  lists.least = CK_TAKE(memory, uint64_t, sizes.rows);
  lists.partials = CK_TAKE(memory, ck_pair, sizes.partials);
  gpu.queue_centres = 0;
  return ck_scope_check(memory);
}

int64_t footprint(const ck_backend *backend, int64_t rows, int32_t columns, int32_t k) {
  constexpr int64_t widest_tile = 128;
  constexpr int64_t copies_of_sums = 1 << 21; // which `accumulate` takes for 512 rows or more
  const Gpu &gpu = gpu_of(backend);
  const ListSizes sizes(gpu, rows, columns);
  const size_t rounded =
      sizeof(__half) * step_columns * steps_for(columns, gpu.force_streamed) + sizeof(ck_rounded);
  const size_t prepared = rounded * ck_round_up(rows + 1, 8);
  const size_t aimed = (rounded + 2 * sizeof(float)) * ck_round_up(k, widest_tile);
  const size_t lists = sizeof(Counts) + sizeof(ck_pair) * (sizes.pairs + sizes.partials) +
                       (sizeof(Doubt) + sizeof(int32_t) + sizeof(uint64_t)) * sizes.rows;
  const size_t queue = 2 * sizeof(Queue::Entry) * sizes.rows + sizeof(int32_t) * Queue::spacing * k;
  return static_cast<int64_t>(prepared + aimed + lists + queue) + (rows < 512 ? 0 : copies_of_sums);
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
