// Updates the Yinyang bounds (math/yinyang.h) as the centres move, and filters only the rows and
// groups that they do not rule out.
#include "cpu/yinyang.h"

#include "core/backend/backend.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/math/error_bound.h"
#include "core/math/yinyang.h"
#include "cpu/assign.h"
#include "cpu/assign_args.h"
#include "cpu/batch.h"
#include "cpu/kernels/kernel.h"
#include "cpu/panels.h"
#include "cpu/prepared.h"
#include "cpu/state.h"
#include "cpu/yinyang_sizes.h"

#include <math.h>

// A chunk's unpruned rows are sorted into BUCKETS ranges of their centres' positions. Rows of one
// centre need much the same groups, so a panel then examines few more groups than each of its rows
// needs.
enum { CHUNK_ROWS = 16384, BUCKETS = 1024 };

enum { CHEAP_PASS_CELLS = 8192, MIN_PASSES = 60, ROW_OVERHEAD_CENTRES = 16 };

// Where a row's whole pass is under CHEAP_PASS_CELLS, a failed trial of bounds costs about three
// passes, so the first trial waits for MIN_PASSES.
//
// Reading and packing a row cost about as much as filtering it against ROW_OVERHEAD_CENTRES more
// centres. A costlier row repays bounds sooner, so the share of moving rows at which they are tried
// rises with that cost. It falls with k, since each bound falls by the largest drift in its group.
// The constants are fitted to timings from 2 to 3,072 columns.
//
// Compressed rows keep no bounds: if a test forces them, every row examines every group.
ck_yinyang_config ck_cpu_yinyang_config(const ck_backend *backend, const ck_prepared_rows *rows,
                                        int32_t k) {
  const ck_cpu_rows *own = (const ck_cpu_rows *)rows;
  const ck_matrix *matrix = &own->matrix;
  const ck_kernel *kernel = ck_cpu_kernel(backend);
  const int64_t columns = matrix->columns;
  const double row_terms = (double)(k + ROW_OVERHEAD_CENTRES) * (double)(columns + 8);
  return (ck_yinyang_config){
      .tile_centres = kernel->tile_centres,
      .min_group_size = ck_min_group_size(kernel, matrix->columns),
      .max_groups = CK_CPU_MAX_GROUPS,
      .block_factor = 8,
      .bytes_per_row = own->bounds_bytes,
      .min_passes = k * (columns + 8) < CHEAP_PASS_CELLS ? MIN_PASSES : 2,
      .max_moved = 0.15,
      .nearly_converged_share = fmin(2e-5 * row_terms, 0.05) * fmin(32.0 / k, 1),
      .worthwhile = k > 1 && (double)matrix->rows * row_terms > 2e7 && !ck_is_compressed(matrix)};
}

ck_status ck_cpu_yinyang_drift(ck_backend *backend, const ck_prepared_centres *prepared,
                               ck_yinyang_bounds bounds) {
  const ck_cpu_centres *centres = (const ck_cpu_centres *)prepared;
  const int64_t columns = centres->columns;
  (void)backend;
  memset(bounds.group_drifts, 0, (size_t)bounds.groups * sizeof *bounds.group_drifts);
  for (int64_t c = 0; c < centres->k; c++) {
    double square = 0;
    bool moved = false;
    for (int64_t i = c * columns; i < (c + 1) * columns; i++) {
      const double gap = centres->matrix.values[i] - bounds.previous[i];
      bounds.previous[i] = centres->matrix.values[i];
      square += gap * gap;
      moved |= gap != 0;
    }
    bounds.drifts[c] = moved ? ck_framed_distance(square, centres->frame.scale) : 0;
    float *most = &bounds.group_drifts[bounds.positions[c] / bounds.group_size];
    *most = fmaxf(*most, bounds.drifts[c]);
  }
  for (int32_t g = 0; g < bounds.groups; g++)
    bounds.total_drifts[g] = ck_add_drift(bounds.total_drifts[g], bounds.group_drifts[g]);
  return CK_OK;
}

// Assigns the listed rows in batches. A panel examines every group that any of its rows needs.
static void assign_queue(ck_assign_thread *self, const ck_unpruned_row *queue, int32_t count) {
  const int32_t width = self->args->operands.kernel->panel_rows;
  for (int32_t done = 0; done < count; done += CK_BATCH_ROWS) {
    ck_batch batch;
    batch.count = (int32_t)ck_min(CK_BATCH_ROWS, count - done);
    batch.consecutive = false;
    memset(batch.groups, 0, sizeof batch.groups);
    for (int32_t p = 0, i = 0; i < batch.count; p++)
      for (const int64_t end = ck_min(i + width, batch.count); i < end; i++) {
        batch.slots[i] = queue[done + i].row;
        batch.groups[p] |= queue[done + i].groups;
      }
    ck_assign_batch(self, &batch);
  }
}

// Lists the rows for which ck_unpruned_groups() would give a group, and returns their number. This
// is for bounds with one group, so there are none unless a centre has moved.
static int32_t list_unpruned_rows(const ck_kernel *kernel, ck_yinyang_bounds bounds,
                                  const int32_t *labels, ck_span rows, ck_unpruned_row *list) {
  const int64_t end = rows.first + rows.count;
  int32_t found = 0;
  int64_t row = rows.first;
  if (bounds.group_drifts[0] == 0)
    return 0;
  for (; row + CK_MAX_PANEL_ROWS <= end; row += CK_MAX_PANEL_ROWS)
    for (uint32_t near = kernel->near_rows(&bounds, labels, row); near != 0; near &= near - 1)
      list[found++] = (ck_unpruned_row){(int32_t)row + ck_trailing_zeros(near), 1};
  for (; row < end; row++)
    if (ck_unpruned_groups(&bounds, row, labels[row]) != 0)
      list[found++] = (ck_unpruned_row){(int32_t)row, 1};
  return found;
}

// The same for several groups. Whether a row has an unpruned one cannot be predicted, so the loop
// has no branch on it.
static int32_t list_unpruned_groups(const ck_kernel *kernel, ck_yinyang_bounds bounds,
                                    const int32_t *labels, ck_span rows, ck_unpruned_row *list) {
  // The groups that a row must test: if its own centre has not moved, and if it has.
  uint32_t moved[2] = {0, (uint32_t)ck_all_groups(&bounds)};
  for (int32_t g = 0; g < bounds.groups; g++)
    moved[0] |= (uint32_t)(bounds.group_drifts[g] > 0) << g;
  int32_t found = 0;
  for (int64_t row = rows.first; row < rows.first + rows.count; row++) {
    const float drift = bounds.drifts[labels[row]];
    const float upper = bounds.upper[row] = ck_add_drift(bounds.upper[row], drift);
    const uint32_t unpruned =
        moved[drift > 0] & kernel->near_groups(bounds.lower + row * bounds.groups,
                                               bounds.total_drifts, bounds.groups, upper);
    list[found] = (ck_unpruned_row){(int32_t)row, unpruned};
    found += unpruned != 0;
  }
  return found;
}

// Lists the rows that have a group to examine, orders them by a counting sort, and assigns them.
// The other rows keep their labels.
static void assign_unpruned_chunk(ck_assign_thread *self, int64_t first, int64_t count) {
  const ck_kernel *kernel = self->args->operands.kernel;
  const ck_yinyang_bounds bounds = *self->args->bounds;
  const int32_t *labels = self->args->nearest;
  const ck_span rows = {first, count, NULL};
  ck_unpruned_row *unpruned = self->unpruned;
  if (bounds.groups == 1) {
    assign_queue(self, unpruned, list_unpruned_rows(kernel, bounds, labels, rows, unpruned));
    return;
  }
  const int32_t found = list_unpruned_groups(kernel, bounds, labels, rows, unpruned);
  for (int32_t i = 0; i < found; i++)
    unpruned[i].groups =
        (uint32_t)ck_with_own_group(&bounds, unpruned[i].groups, labels[unpruned[i].row]);
  int32_t shift = 0;
  while ((self->args->operands.centres.k - 1) >> shift >= BUCKETS)
    shift++;
  int32_t starts[BUCKETS + 1] = {0};
  for (int32_t i = 0; i < found; i++)
    starts[(bounds.positions[labels[unpruned[i].row]] >> shift) + 1]++;
  for (int32_t bucket = 0; bucket < BUCKETS; bucket++)
    starts[bucket + 1] += starts[bucket];
  ck_unpruned_row *queue = unpruned + count;
  for (int32_t i = 0; i < found; i++)
    queue[starts[bounds.positions[labels[unpruned[i].row]] >> shift]++] = unpruned[i];
  assign_queue(self, queue, found);
}

ck_status ck_cpu_assign_yinyang(ck_backend *backend, const ck_prepared_rows *rows,
                                const ck_prepared_centres *centres, ck_span span,
                                ck_yinyang_bounds bounds, int32_t *nearest) {
  ck_assign_args args = {
      .operands = ck_cpu_operands_of(backend, rows, centres), .span = span, .bounds = &bounds};
  args.nearest = nearest;
  if (ck_is_compressed(&args.operands.rows.matrix))
    *bounds.examined += span.count * bounds.groups;
  return bounds.initialised ? ck_assign_in_chunks(backend, &args, assign_unpruned_chunk, CHUNK_ROWS)
                            : ck_assign_in_chunks(backend, &args, ck_assign_chunk, CK_BATCH_ROWS);
}
