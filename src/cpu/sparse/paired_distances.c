// Reference distances from compressed rows to their centres. A sparse centre's entries are merged
// with each row's. A dense centre adds a rounded term in every column, so no column can be skipped:
// the rows that share it are scattered into a dense panel, and go through the columns together.
#include "cpu/sparse/paired_distances.h"

#include "core/backend/backend.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/kmeans_args.h"
#include "core/data/span.h"
#include "cpu/kernels/entries.h"
#include "cpu/kernels/kernel.h"
#include "cpu/state.h"

// The panel holds this many columns at a time, so that it stays in the second-level cache.
enum { STRIP = 1024 };

typedef struct {
  const ck_kernel *kernel;
  ck_paired_args paired;
  ck_span span;
  double *panel;   // zero between uses
  ck_entries list; // the current centre's non-zeros
} distance_thread;

static ck_entries row_at(const distance_thread *self, int32_t slot) {
  return ck_entries_of(&self->paired.matrix, ck_span_row(self->span, slot));
}

static int32_t label_at(const ck_paired_args *paired, int64_t slot) {
  return paired->labels == NULL ? 0 : paired->labels[slot];
}

// For each strip of columns, writes the rows' entries into the panel, adds to the distances, and
// zeros those entries again.
static void measure_panel(const distance_thread *self, const double *centre, const int32_t *slots,
                          int64_t count) {
  const int32_t columns = self->paired.matrix.columns;
  const int64_t width = self->kernel->panel_rows;
  double sums[CK_MAX_PANEL_ROWS] = {0};
  int32_t done[CK_MAX_PANEL_ROWS] = {0};
  int32_t written[CK_MAX_PANEL_ROWS];
  for (int32_t first = 0; first < columns; first += STRIP) {
    for (int64_t lane = 0; lane < count; lane++) {
      const ck_entries row = row_at(self, slots[lane]);
      int32_t i = done[lane];
      for (; i < row.count && row.columns[i] < first + STRIP; i++)
        self->panel[(row.columns[i] - first) * width + lane] = row.values[i];
      written[lane] = i;
    }
    self->kernel->add_distances(self->panel, centre + first,
                                (int32_t)ck_min(STRIP, columns - first), sums);
    for (int64_t lane = 0; lane < count; lane++) {
      const int32_t *indices = row_at(self, slots[lane]).columns;
      for (; done[lane] < written[lane]; done[lane]++)
        self->panel[(indices[done[lane]] - first) * width + lane] = 0;
    }
  }
  for (int64_t lane = 0; lane < count; lane++)
    ck_record_distance(&self->paired, slots[lane], sums[lane]);
}

// Measures slots that all have the same label, by whichever method is faster.
static void measure_run(distance_thread *self, const int32_t *slots, int64_t count) {
  const int32_t columns = self->paired.matrix.columns;
  const int64_t width = self->kernel->panel_rows;
  const double *centre = self->paired.centres + (int64_t)label_at(&self->paired, *slots) * columns;
  ck_list_entries(centre, columns, &self->list);
  const int64_t merged = count * (self->list.count + ck_mean_row_cells(&self->paired.matrix));
  if (ck_merging_is_faster(merged, ck_ceil_div(count, width), columns)) {
    for (int64_t i = 0; i < count; i++)
      ck_record_distance(&self->paired, slots[i],
                         ck_merged_distance(row_at(self, slots[i]), self->list));
    return;
  }
  for (int64_t done = 0; done < count; done += width)
    measure_panel(self, centre, slots + done, ck_min(width, count - done));
}

static void measure_share(distance_thread *self, const int32_t *slots, int64_t count) {
  for (int64_t first = 0, end = 0; first < count; first = end) {
    while (end < count &&
           label_at(&self->paired, slots[end]) == label_at(&self->paired, slots[first]))
      end++;
    measure_run(self, slots + first, end - first);
  }
}

// The span's slots, sorted by label with a counting sort, or NULL if memory ran out.
static const int32_t *sort_slots(ck_arena *arena, const ck_paired_args *paired, ck_span span) {
  const int64_t end = span.first + span.count;
  int64_t last = 0;
  for (int64_t slot = span.first; slot < end; slot++)
    last = ck_max(last, label_at(paired, slot));
  int32_t *starts = ck_arena_zeros(arena, last + 2, sizeof *starts);
  int32_t *slots = ck_arena_alloc(arena, span.count, sizeof *slots);
  if (slots == NULL)
    return NULL;
  for (int64_t slot = span.first; slot < end; slot++)
    starts[label_at(paired, slot) + 1]++;
  for (int64_t label = 0; label < last; label++)
    starts[label + 1] += starts[label];
  for (int64_t slot = span.first; slot < end; slot++)
    slots[starts[label_at(paired, slot)]++] = (int32_t)slot;
  return slots;
}

ck_status ck_sparse_paired_distances(const ck_backend *backend, ck_paired_args paired,
                                     ck_span span) {
  const ck_kernel *kernel = ck_cpu_kernel(backend);
  const int64_t columns = paired.matrix.columns;
  const int32_t threads = ck_cpu_threads(backend, span.count * columns, 0.5);
  const int64_t cells = ck_min(STRIP, columns) * kernel->panel_rows;
  const int64_t listed = columns / CK_CELLS_PER_LISTED;
  ck_arena arena = {0};
  const int32_t *slots = sort_slots(&arena, &paired, span);
  double *panels = ck_arena_zeros(&arena, threads * cells, sizeof *panels);
  int32_t *indices = ck_arena_alloc(&arena, threads * listed, sizeof *indices);
  double *values = ck_arena_alloc(&arena, threads * listed, sizeof *values);
  const ck_status status = ck_arena_check(&arena, backend->error);
  if (status == CK_OK) {
    CK_PARALLEL_FOR(threads)
    for (int32_t t = 0; t < threads; t++) {
      const ck_span share = ck_cpu_share((ck_span){0, span.count, NULL}, t, threads);
      const ck_entries list = {0, indices + t * listed, values + t * listed};
      distance_thread self = {kernel, paired, span, panels + t * cells, list};
      measure_share(&self, slots + share.first, share.count);
    }
  }
  ck_arena_release(&arena);
  return status;
}
