// Keeps the clusters' exact sums, and takes their means.
#include "cpu/sums.h"

#include "core/backend/backend.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/kmeans_args.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/math/cluster_sums.h"
#include "core/math/exact_sum.h"
#include "core/math/float_bits.h"
#include "cpu/kernels/entries.h"
#include "cpu/kernels/kernel.h"
#include "cpu/row_access.h"
#include "cpu/state.h"

// Sums of up to this many cells are copied for each thread, and the threads divide the rows. Larger
// sums are shared, and the threads divide the clusters.
enum { PRIVATE_CELLS = 16384 };

// The rows that changed cluster are listed LIST_ROWS slots at a time, and prefetched AHEAD rows
// before they are used.
enum { LIST_ROWS = 1024, AHEAD = 4 };

typedef struct {
  ck_update_args update;
  ck_cluster_sums sums;
  const ck_kernel *kernel;
  // For the kernel's `move_row`. `constants` is NULL where rows must take the general path,
  // ck_exact_add(): for weighted or compressed rows, and where make_extractors() gives none.
  ck_extractors extractors;
} update_job;

// A row that leaves one cluster and joins another. Either may be -1, for none.
typedef struct {
  int32_t row;
  int32_t from;
  int32_t to;
} row_move;

// Fills in the extractors of kernels/kernel.h. Gives none if the sums are not interleaved as the
// kernel expects, or if the values are so large that a constant could overflow. Where a column has
// fewer limbs than its group, the constants for the extra limbs are so large that they extract 0.
static ck_extractors make_extractors(const ck_cluster_sums *sums, double *constants,
                                     int32_t *limbs) {
  const ck_extractors none = {0};
  for (int32_t first = 0; first < sums->columns; first += CK_LIMB_GROUP) {
    const ck_limb_layout *layouts = sums->layouts + first;
    const int32_t count = (int32_t)ck_min(CK_LIMB_GROUP, sums->columns - first);
    int32_t most = 0;
    for (int32_t j = 0; j < count; j++)
      most = (int32_t)ck_max(most, layouts[j].limbs);
    limbs[first / CK_LIMB_GROUP] = most;
    for (int32_t j = 0; j < count; j++) {
      const ck_limb_layout layout = layouts[j];
      if (layout.step != count || layout.low + 32 * layout.limbs > 900)
        return none;
      for (int32_t i = 0; i < most; i++)
        constants[layout.first + i * count] =
            ck_scale(1.5, 52 + layout.low + 32 * (i < layout.limbs ? i : layout.limbs + 1));
    }
  }
  return (ck_extractors){constants, limbs, sums->columns};
}

// Adds sign * weight * row to a cluster. A dense row has an entry for each column, and its
// `columns` is NULL.
static void add_row(const ck_cluster_sums *sums, int64_t *cells, ck_entries row, int32_t cluster,
                    ck_binary weight, int64_t sign) {
  int64_t *record = cells + cluster * sums->width;
  const ck_limb_layout *layouts = sums->layouts;
  for (int32_t i = 0; i < row.count; i++)
    ck_exact_add(record, layouts[row.columns == NULL ? i : row.columns[i]], row.values[i], weight,
                 sign);
  ck_add_weight(sums, cells, cluster, weight, sign);
}

// Without weights a cluster's weight is a count in one limb, so the kernel's path just steps it.
static void apply_move(const update_job *job, int64_t *cells, row_move move) {
  const int32_t from = move.from;
  const int32_t to = move.to;
  const ck_cluster_sums *sums = &job->sums;
  const ck_matrix *matrix = &job->update.matrix;
  const ck_entries row =
      ck_is_compressed(matrix)
          ? ck_entries_of(matrix, move.row)
          : (ck_entries){sums->columns, NULL, (double *)ck_dense_row(matrix, move.row, 0)};
  if (job->extractors.constants != NULL) {
    job->kernel->rows->move_row(&job->extractors, row.values,
                                from < 0 ? NULL : cells + from * sums->width,
                                to < 0 ? NULL : cells + to * sums->width);
    if (from >= 0)
      cells[ck_weight_cell(sums, from)]--;
    if (to >= 0)
      cells[ck_weight_cell(sums, to)]++;
    return;
  }
  const ck_binary weight = ck_row_weight(job->update.weights, move.row);
  if (from >= 0 && weight.digits != 0)
    add_row(sums, cells, row, from, weight, -1);
  if (to >= 0 && weight.digits != 0)
    add_row(sums, cells, row, to, weight, 1);
}

static int32_t list_moved(const ck_update_args *update, int64_t first, int64_t end, int32_t *rows) {
  int32_t count = 0;
  for (int64_t i = first; i < end; i++) {
    rows[count] = (int32_t)i;
    count += update->from == NULL || update->from[i] != update->to[i];
  }
  return count;
}

static int32_t if_owned(int32_t cluster, ck_span owned) {
  return cluster >= owned.first && cluster < owned.first + owned.count ? cluster : -1;
}

// Adds to the number and the total weight of the rows that moved.
static void count_moves(const update_job *job, int64_t *cells, const int32_t *rows, int32_t count) {
  const ck_cluster_sums *sums = &job->sums;
  const double *weights = job->update.weights;
  cells[sums->size - 1] += count;
  if (weights == NULL)
    cells[ck_weight_cell(sums, sums->k)] += count;
  for (int32_t i = 0; weights != NULL && i < count; i++)
    if (weights[rows[i]] > 0)
      ck_add_weight(sums, cells, sums->k, ck_split(weights[rows[i]]), 1);
}

// Applies the span's moves to the clusters in `owned`. Where several threads see the same rows,
// `counts` is true for only one of them.
static void move_rows(const update_job *job, ck_span span, int64_t *cells, ck_span owned,
                      bool counts) {
  const ck_update_args *update = &job->update;
  const int64_t end = span.first + span.count;
  int32_t rows[LIST_ROWS] = {0};
  for (int64_t first = span.first; first < end; first += LIST_ROWS) {
    const int32_t moved = list_moved(update, first, ck_min(first + LIST_ROWS, end), rows);
    if (counts)
      count_moves(job, cells, rows, moved);
    row_move moves[LIST_ROWS];
    int32_t count = 0;
    for (int32_t i = 0; i < moved; i++) {
      moves[count] =
          (row_move){rows[i], update->from == NULL ? -1 : if_owned(update->from[rows[i]], owned),
                     if_owned(update->to == NULL ? 0 : update->to[rows[i]], owned)};
      count += moves[count].from >= 0 || moves[count].to >= 0;
    }
    for (int32_t i = 0; i < count; i++) {
      if (i + AHEAD < count && !ck_is_compressed(&update->matrix))
        ck_prefetch_row(update->matrix, moves[i + AHEAD].row);
      apply_move(job, cells, moves[i]);
    }
  }
}

static void record_moves(const ck_update_args *update, ck_span span) {
  if (update->from != NULL)
    memcpy(update->from + span.first, update->to + span.first,
           (size_t)span.count * sizeof *update->to);
}

static void update_by_clusters(const update_job *job, ck_span span, int32_t threads) {
  const ck_span clusters = {0, job->sums.k, NULL};
  CK_OMP(parallel num_threads(threads))
  {
    CK_OMP(for schedule(static))
    for (int32_t t = 0; t < threads; t++)
      move_rows(job, span, job->sums.cells, ck_cpu_share(clusters, t, threads), t == 0);
    CK_OMP(for schedule(static) nowait)
    for (int32_t t = 0; t < threads; t++)
      record_moves(&job->update, ck_cpu_share(span, t, threads));
  }
}

static void update_by_rows(const update_job *job, ck_span span, int32_t threads, int64_t *copies,
                           int64_t stride) {
  const ck_cluster_sums *sums = &job->sums;
  CK_PARALLEL_FOR(threads)
  for (int32_t t = 0; t < threads; t++) {
    const ck_span share = ck_cpu_share(span, t, threads);
    memset(copies + t * stride, 0, (size_t)stride * sizeof *copies);
    move_rows(job, share, copies + t * stride, (ck_span){0, sums->k, NULL}, true);
    record_moves(&job->update, share);
  }
  for (int32_t t = 0; t < threads; t++)
    (void)ck_cpu_merge(NULL, copies + t * stride, 1, sums->size, sums->cells);
}

ck_status ck_cpu_accumulate(ck_backend *backend, ck_update_args update, ck_span span,
                            ck_cluster_sums sums) {
  const int32_t threads =
      ck_cpu_threads(backend, span.count * (ck_mean_row_cells(&update.matrix) + 2), 1);
  const bool copied = threads > 1 && sums.size <= PRIVATE_CELLS;
  const int64_t stride = ck_round_up(sums.size, 16);
  const bool has_extractors = update.weights == NULL && !ck_is_compressed(&update.matrix);
  ck_arena arena = {0};
  int64_t *copies = ck_arena_alloc(&arena, copied ? threads * stride : 0, sizeof *copies);
  double *constants = ck_arena_alloc(&arena, has_extractors ? sums.width : 0, sizeof *constants);
  int32_t *limbs = ck_arena_alloc(&arena, ck_ceil_div(sums.columns, CK_LIMB_GROUP), sizeof *limbs);
  const ck_status status = ck_arena_check(&arena, backend->error);
  update_job job = {.update = update, .sums = sums, .kernel = ck_cpu_kernel(backend)};
  if (status == CK_OK && has_extractors)
    job.extractors = make_extractors(&sums, constants, limbs);
  if (status == CK_OK && copied)
    update_by_rows(&job, span, threads, copies, stride);
  else if (status == CK_OK)
    update_by_clusters(&job, span, threads);
  ck_arena_release(&arena);
  return status;
}

ck_status ck_cpu_merge(ck_backend *backend, const int64_t *from, int64_t records, int64_t width,
                       int64_t *to) {
  (void)backend;
  for (int64_t r = 0; r < records; r++)
    for (int64_t i = 0; i < width; i++)
      to[i] += from[r * width + i];
  return CK_OK;
}

ck_status ck_cpu_means(ck_backend *backend, ck_cluster_sums sums, double *centres) {
  const int32_t threads = ck_cpu_threads(backend, (int64_t)sums.k * sums.columns, 60);
  CK_PARALLEL_FOR(threads)
  for (int32_t c = 0; c < sums.k; c++) {
    const ck_double_double weight = ck_cluster_weight(&sums, c);
    for (int32_t j = 0; weight.head != 0 && j < sums.columns; j++)
      centres[(int64_t)c * sums.columns + j] = ck_mean(&sums, c, j, weight);
  }
  return CK_OK;
}
