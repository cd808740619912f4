// Works out how many rows a back end has room for.
#include "core/shard/memory_plan.h"

#include "core/backend/backend.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/source.h"
#include "core/math/dtype.h"
#include "core/shard/task.h"

enum {
  LEAST_WINDOW = 64,
  WINDOW_CELLS = 1 << 25, // uploading them takes milliseconds, which hides a window's waits
  SEARCH_CELLS = 1 << 27, // a search prunes better among more samples
  SEARCH_ROWS = 1 << 22,
  QUERIES_IN_FLIGHT = 1 << 16
};

ck_status ck_budget(ck_backend *backend, int64_t limit, int64_t *budget) {
  CK_TRY(backend->ops->memory.free_bytes(backend, budget));
  *budget = ck_min(*budget / 8 * 7, limit > 0 ? limit : INT64_MAX);
  return CK_OK;
}

bool ck_compresses(const ck_backend *backend, const ck_source *source,
                   const ck_workload *workload) {
  return workload->neighbours == 0 && backend->ops->matrix.compress != NULL &&
         backend->ops->matrix.compressed_bytes(backend, source, workload->k) > 0;
}

// Each model has centres, and sums of a few limbs. Seeding has a pool of rows with their pairs.
static double centre_bytes(const ck_workload *workload, int64_t rows, double columns) {
  const double pool = fmin(fmax(1024, 8.0 * workload->k), fmax(128, (double)rows / 2));
  return 48.0 * workload->k * columns * workload->models + pool * (1100 + 8 * columns);
}

static double search_bytes(const ck_workload *workload, int64_t queries) {
  const double k = workload->neighbours;
  return (double)queries * (12 * k + 4) +
         (double)ck_min(queries, QUERIES_IN_FLIGHT) * (24 * k + 3072);
}

static double bytes_for(const ck_backend *backend, const ck_input *input,
                        const ck_workload *workload, int64_t rows, bool resident) {
  const ck_source source = ck_source_slice(input->source, 0, rows);
  const int32_t columns = source.columns;
  const double state = (double)rows * (28 + 4 * workload->models);
  const double cells = (double)rows * columns * (double)ck_dtype_size(input->precision);
  if (workload->neighbours > 0 && resident)
    return state + cells +
           search_bytes(workload, rows > workload->samples ? rows - workload->samples : rows) +
           (double)backend->ops->filter.footprint(backend, rows, columns,
                                                  (int32_t)workload->samples);
  // A window of samples is stacked on as many queries.
  if (workload->neighbours > 0)
    return 3 * state + cells + 16.0 * (double)rows * columns + search_bytes(workload, rows) +
           (double)backend->ops->filter.footprint(backend, 2 * rows, columns, (int32_t)rows);
  const double fixed = state + centre_bytes(workload, input->source->rows, columns);
  if (resident && ck_compresses(backend, &source, workload))
    return fixed + (double)backend->ops->matrix.compressed_bytes(backend, &source, workload->k);
  return fixed + cells +
         (double)backend->ops->filter.footprint(backend, rows, columns, workload->k);
}

double ck_resident_bytes(const ck_backend *backend, const ck_input *input,
                         const ck_workload *workload, int64_t rows) {
  return bytes_for(backend, input, workload, rows, true);
}

static int64_t most_rows(const ck_backend *backend, const ck_input *input,
                         const ck_workload *workload, int64_t budget, int64_t rows, bool resident) {
  while (rows > 0 && bytes_for(backend, input, workload, rows, resident) > (double)budget)
    rows -= ck_ceil_div(rows, 16);
  return rows;
}

int64_t ck_resident_rows(const ck_backend *backend, const ck_input *input,
                         const ck_workload *workload, int64_t budget) {
  return most_rows(backend, input, workload, budget, input->source->rows, true);
}

// The estimates err on the high side, so a least window is worth a try where none seems to fit.
int64_t ck_window_rows(const ck_backend *backend, const ck_input *input,
                       const ck_workload *workload, int64_t budget) {
  const bool search = workload->neighbours > 0;
  const int64_t wanted = search
                             ? ck_min(SEARCH_CELLS / input->source->columns, SEARCH_ROWS)
                             : ck_min(WINDOW_CELLS / input->source->columns, input->source->rows);
  return ck_max(LEAST_WINDOW, most_rows(backend, input, workload, budget, wanted, false));
}
