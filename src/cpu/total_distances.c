// A thread packs a panel of rows, and compares it with one target after the other.
#include "cpu/total_distances.h"

#include "core/backend/backend.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/kmeans_args.h"
#include "core/math/normalise.h"
#include "cpu/kernels/kernel.h"
#include "cpu/state.h"

#include <math.h>
#include <string.h>

static void total_for_panel(const ck_kernel *kernel, const ck_totals_args *args, int64_t first,
                            double *panel) {
  const int32_t columns = args->targets.columns;
  const int64_t count = ck_min(kernel->panel_rows, args->rows - first);
  for (int64_t j = 0; j < columns; j++)
    for (int64_t i = 0; i < kernel->panel_rows; i++)
      panel[j * kernel->panel_rows + i] =
          args->by_column[j * args->rows + first + ck_min(i, count - 1)];
  for (int64_t target = 0, segment = 0; target < args->targets.rows; segment++) {
    double totals[CK_MAX_PANEL_ROWS] = {0};
    for (; target < args->ends[segment]; target++) {
      double squares[CK_MAX_PANEL_ROWS];
      kernel->distances(panel, args->targets.values + target * columns, columns, squares);
      const double weight = args->weights == NULL ? 1 : args->weights[target];
      for (int64_t i = 0; i < count; i++)
        totals[i] +=
            weight * (args->angles ? ck_portable_angle(sqrt(squares[i])) : sqrt(squares[i]));
    }
    memcpy(args->totals + segment * args->rows + first, totals, (size_t)count * sizeof *totals);
  }
}

ck_status ck_cpu_total_distances(ck_backend *backend, ck_totals_args args) {
  const ck_kernel *kernel = ck_cpu_kernel(backend);
  const int64_t cells = (int64_t)kernel->panel_rows * args.targets.columns;
  const int32_t threads =
      ck_cpu_threads(backend, args.rows * args.targets.rows, 4 + args.targets.columns / 4.0);
  ck_arena memory = {0};
  double *panels = ck_arena_alloc(&memory, threads * cells, sizeof *panels);
  CK_TRY(ck_arena_check(&memory, backend->error));
  CK_PARALLEL_DYNAMIC(threads)
  for (int64_t first = 0; first < args.rows; first += kernel->panel_rows)
    total_for_panel(kernel, &args, first, panels + ck_thread_index() * cells);
  ck_arena_release(&memory);
  return CK_OK;
}
