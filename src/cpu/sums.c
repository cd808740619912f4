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
#include "cpu/kernels/row_kernel.h"
#include "cpu/row_access.h"
#include "cpu/row_run.h"
#include "cpu/state.h"

// Sums of up to this many cells are copied for each thread, and the threads divide the rows. Larger
// sums are shared, and the threads divide their cells: see sums_share.
enum { PRIVATE_CELLS = 16384 };

// A mask has a bit for each of this many rows, which is set if the row changed cluster.
enum { MASK_ROWS = 32 };

// A row in row-major order is prefetched this many rows before it is used.
enum { AHEAD = 4 };

typedef struct {
  ck_update_args update;
  ck_span span;
  ck_cluster_sums sums;
  const ck_row_kernel *kernel;
  // For the kernel's `move_row` and `move_columns`. `constants` is NULL where rows must take the
  // general path, ck_exact_add(): for weighted or compressed rows, and where ck_make_extractors()
  // gives none.
  ck_extractors extractors;
  bool by_column;  // whether each column of the rows is contiguous
  uint32_t *masks; // for the rows of the span
} update_job;

// The cells that one thread updates: some groups of columns of some clusters. The share with the
// first group has those clusters' weights too.
typedef struct {
  int64_t *cells;
  ck_span clusters;
  ck_span groups;
} sums_share;

// Rows that each leave one cluster and join another. Either is -1 if there is none, or if it is in
// another thread's share.
typedef struct {
  int64_t count;
  int32_t rows[CK_RUN_ROWS];
  int32_t from[CK_RUN_ROWS];
  int32_t to[CK_RUN_ROWS];
} move_list;

// Fills in the extractors of kernels/row_kernel.h. Gives none if the sums are not interleaved as
// the kernel expects, or if the values are so large that a constant could overflow. Where a column
// has fewer limbs than its group, the constants for the extra limbs are so large that they extract
// 0.
ck_extractors ck_make_extractors(const ck_cluster_sums *sums, double *constants, int32_t *limbs) {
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

static int64_t *record_of(const update_job *job, int64_t *cells, int32_t cluster) {
  return cluster < 0 ? NULL : cells + cluster * job->sums.width;
}

// Adds sign * weight * row to a cluster's record, unless that is NULL. A dense row has an entry for
// each column, and its `columns` is NULL.
static void add_row(const ck_limb_layout *layouts, int64_t *record, ck_entries row,
                    ck_binary weight, int64_t sign) {
  if (record == NULL || weight.digits == 0)
    return;
  for (int32_t i = 0; i < row.count; i++)
    ck_exact_add(record, layouts[row.columns == NULL ? i : row.columns[i]], row.values[i], weight,
                 sign);
}

static void move_by_row(const update_job *job, int64_t *cells, const move_list *moves) {
  const ck_matrix *matrix = &job->update.matrix;
  for (int64_t i = 0; i < moves->count; i++) {
    if (i + AHEAD < moves->count && !ck_is_compressed(matrix))
      ck_prefetch_row(*matrix, moves->rows[i + AHEAD]);
    const ck_entries row = ck_is_compressed(matrix)
                               ? ck_entries_of(matrix, moves->rows[i])
                               : (ck_entries){matrix->columns, NULL,
                                              (double *)ck_dense_row(matrix, moves->rows[i], 0)};
    int64_t *from = record_of(job, cells, moves->from[i]);
    int64_t *to = record_of(job, cells, moves->to[i]);
    if (job->extractors.constants != NULL) {
      job->kernel->move_row(&job->extractors, row.values, from, to);
      continue;
    }
    const ck_binary weight = ck_row_weight(job->update.weights, moves->rows[i]);
    add_row(job->sums.layouts, from, row, weight, -1);
    add_row(job->sums.layouts, to, row, weight, 1);
  }
}

// The general path for the group of columns that starts at `column`.
static void move_weighted(const update_job *job, int32_t column, const ck_column_group *group,
                          const ck_moves *moves, const ck_binary *weights) {
  const ck_limb_layout *layouts = job->sums.layouts + column;
  for (int64_t i = 0; i < group->rows; i++) {
    double cells[CK_LIMB_GROUP];
    for (int32_t j = 0; j < group->count; j++)
      cells[j] = group->cells[j][i];
    const ck_entries row = {group->count, NULL, cells};
    add_row(layouts, record_of(job, moves->cells, moves->from[i]), row, weights[i], -1);
    add_row(layouts, record_of(job, moves->cells, moves->to[i]), row, weights[i], 1);
  }
}

static void move_by_column(const update_job *job, sums_share share, const move_list *list) {
  const double *constants = job->extractors.constants;
  const int32_t *rows = list->rows;
  const bool consecutive = rows[list->count - 1] - rows[0] == list->count - 1;
  const ck_span span = {consecutive ? rows[0] : 0, list->count, consecutive ? NULL : rows};
  ck_binary weights[CK_RUN_ROWS];
  for (int64_t i = 0; constants == NULL && i < list->count; i++)
    weights[i] = ck_row_weight(job->update.weights, rows[i]);
  ck_row_run run;
  double buffers[CK_LIMB_GROUP][CK_RUN_ROWS];
  CK_FOR_RUNS(&job->update.matrix, span, &run) {
    const int64_t done = run.span.first - span.first;
    ck_moves moves = {.from = list->from + done,
                      .to = list->to + done,
                      .cells = share.cells,
                      .width = job->sums.width};
    for (int64_t g = share.groups.first; g < share.groups.first + share.groups.count; g++) {
      const int32_t column = (int32_t)g * CK_LIMB_GROUP;
      const ck_column_group group = ck_run_group(&run, column, buffers);
      if (constants == NULL) {
        move_weighted(job, column, &group, &moves, weights + done);
      } else {
        moves.next = ck_scattered_group(&run, column + CK_LIMB_GROUP);
        job->kernel->move_columns(constants, job->sums.layouts[column].first,
                                  job->extractors.limbs[g], &group, &moves);
      }
    }
  }
}

// Adds `sign` times each row's weight to that of its cluster, unless that is -1. Without weights a
// cluster's weight is a count in one limb.
static void add_weights(const update_job *job, int64_t *cells, const move_list *moves,
                        const int32_t *clusters, int64_t sign) {
  const double *weights = job->update.weights;
  const int64_t count = moves->count;
  int64_t *counts = cells + ck_weight_cell(&job->sums, 0);
  for (int64_t i = 0; i < count; i++) {
    if (clusters[i] < 0)
      continue;
    if (weights == NULL)
      counts[clusters[i]] += sign;
    else if (weights[moves->rows[i]] > 0)
      ck_add_weight(&job->sums, cells, clusters[i], ck_split(weights[moves->rows[i]]), sign);
  }
}

// Adds to the number and the total weight of the rows that moved.
static void count_moves(const update_job *job, int64_t *cells, const move_list *moves) {
  const ck_cluster_sums *sums = &job->sums;
  const double *weights = job->update.weights;
  cells[sums->size - 1] += moves->count;
  if (weights == NULL)
    cells[ck_weight_cell(sums, sums->k)] += moves->count;
  for (int64_t i = 0; weights != NULL && i < moves->count; i++)
    if (weights[moves->rows[i]] > 0)
      ck_add_weight(sums, cells, sums->k, ck_split(weights[moves->rows[i]]), 1);
}

// The rows of one mask.
static ck_span rows_of_mask(const update_job *job, int64_t mask) {
  const int64_t done = mask * MASK_ROWS;
  return (ck_span){job->span.first + done, ck_min(MASK_ROWS, job->span.count - done), NULL};
}

// A bit for each of `count` labels that differs.
static uint32_t differences(const int32_t *from, const int32_t *to, int64_t count) {
  typedef uint32_t labels __attribute__((vector_size(16)));
  enum { LANES = sizeof(labels) / sizeof(uint32_t) };
  labels found = {0};
  labels bits = {1, 2, 4, 8};
  int64_t i = 0;
  for (; i + LANES <= count; i += LANES, bits <<= LANES) {
    labels old;
    labels now;
    memcpy(&old, from + i, sizeof old);
    memcpy(&now, to + i, sizeof now);
    found |= (labels)(old != now) & bits;
  }
  uint32_t mask = found[0] | found[1] | found[2] | found[3];
  for (; i < count; i++)
    mask |= (uint32_t)(from[i] != to[i]) << i;
  return mask;
}

static void mark_moves(const update_job *job, ck_span masks) {
  const ck_update_args *update = &job->update;
  for (int64_t m = masks.first; m < masks.first + masks.count; m++) {
    const ck_span rows = rows_of_mask(job, m);
    job->masks[m] = update->from == NULL ? (uint32_t)(((uint64_t)1 << rows.count) - 1)
                                         : differences(update->from + rows.first,
                                                       update->to + rows.first, rows.count);
  }
}

static void record_moves(const update_job *job, ck_span masks) {
  const ck_update_args *update = &job->update;
  for (int64_t m = masks.first; update->from != NULL && m < masks.first + masks.count; m++) {
    const ck_span rows = rows_of_mask(job, m);
    if (job->masks[m] != 0)
      memcpy(update->from + rows.first, update->to + rows.first,
             (size_t)rows.count * sizeof *update->to);
  }
}

// Lists the moves of as many masks as are sure to fit, and returns the number of those masks.
static int64_t list_moves(const update_job *job, ck_span masks, move_list *moves) {
  const ck_update_args *update = &job->update;
  int64_t count = 0;
  int64_t used = 0;
  for (; used < masks.count && count + MASK_ROWS <= CK_RUN_ROWS; used++) {
    const int64_t first = rows_of_mask(job, masks.first + used).first;
    for (uint32_t mask = job->masks[masks.first + used]; mask != 0; mask &= mask - 1)
      moves->rows[count++] = (int32_t)(first + ck_trailing_zeros(mask));
  }
  for (int64_t i = 0; i < count; i++) {
    moves->from[i] = update->from == NULL ? -1 : update->from[moves->rows[i]];
    moves->to[i] = update->to == NULL ? 0 : update->to[moves->rows[i]];
  }
  moves->count = count;
  return used;
}

static int32_t if_owned(int32_t cluster, ck_span owned) {
  return cluster >= owned.first && cluster < owned.first + owned.count ? cluster : -1;
}

static void keep_owned(move_list *moves, ck_span clusters) {
  int64_t kept = 0;
  for (int64_t i = 0; i < moves->count; i++) {
    moves->rows[kept] = moves->rows[i];
    moves->from[kept] = if_owned(moves->from[i], clusters);
    moves->to[kept] = if_owned(moves->to[i], clusters);
    kept += moves->from[kept] >= 0 || moves->to[kept] >= 0;
  }
  moves->count = kept;
}

// Applies the moves that the masks mark to one share of the sums. Where several threads see the
// same rows, `counts` is true for only one of them.
static void apply_moves(const update_job *job, ck_span masks, sums_share share, bool counts) {
  move_list moves;
  while (masks.count > 0) {
    const int64_t used = list_moves(job, masks, &moves);
    masks.first += used;
    masks.count -= used;
    if (counts)
      count_moves(job, share.cells, &moves);
    if (share.clusters.count < job->sums.k)
      keep_owned(&moves, share.clusters);
    if (moves.count == 0)
      continue;
    if (share.groups.first == 0) {
      add_weights(job, share.cells, &moves, moves.from, -1);
      add_weights(job, share.cells, &moves, moves.to, 1);
    }
    if (job->by_column)
      move_by_column(job, share, &moves);
    else
      move_by_row(job, share.cells, &moves);
  }
}

static sums_share whole_sums(const update_job *job, int64_t *cells) {
  return (sums_share){
      cells, {0, job->sums.k, NULL}, {0, ck_ceil_div(job->sums.columns, CK_LIMB_GROUP), NULL}};
}

// Threads that divide the clusters of rows that lie by column would all read the same cache lines,
// so they divide the columns as far as they can do so evenly. Each takes at least MIN_GROUPS
// groups, since the limbs of adjacent groups can share a cache line.
static int32_t column_shares(const update_job *job, int32_t threads) {
  enum { MIN_GROUPS = 2 };
  const int64_t most = job->by_column ? job->sums.columns / CK_LIMB_GROUP / MIN_GROUPS : 1;
  int32_t shares = (int32_t)ck_clamp(most, 1, threads);
  while (threads % shares != 0)
    shares--;
  return shares;
}

static void update_shared(const update_job *job, ck_span masks, int32_t threads) {
  const sums_share all = whole_sums(job, job->sums.cells);
  const int32_t across = column_shares(job, threads);
  CK_OMP(parallel num_threads(threads))
  {
    CK_OMP(for schedule(static))
    for (int32_t t = 0; t < threads; t++)
      mark_moves(job, ck_cpu_share(masks, t, threads));
    CK_OMP(for schedule(static))
    for (int32_t t = 0; t < threads; t++) {
      const sums_share share = {all.cells, ck_cpu_share(all.clusters, t / across, threads / across),
                                ck_cpu_share(all.groups, t % across, across)};
      apply_moves(job, masks, share, t == 0);
    }
    CK_OMP(for schedule(static) nowait)
    for (int32_t t = 0; t < threads; t++)
      record_moves(job, ck_cpu_share(masks, t, threads));
  }
}

// One thread's rows go through all three steps a part at a time, so that their labels are read from
// memory only once.
static void update_alone(const update_job *job, ck_span masks, int64_t *cells) {
  enum { PART = 1024 };
  const int64_t end = masks.first + masks.count;
  for (int64_t first = masks.first; first < end; first += PART) {
    const ck_span part = {first, ck_min(PART, end - first), NULL};
    mark_moves(job, part);
    apply_moves(job, part, whole_sums(job, cells), true);
    record_moves(job, part);
  }
}

static void update_copies(const update_job *job, ck_span masks, int32_t threads, int64_t *copies,
                          int64_t stride) {
  CK_PARALLEL_FOR(threads)
  for (int32_t t = 0; t < threads; t++) {
    memset(copies + t * stride, 0, (size_t)stride * sizeof *copies);
    update_alone(job, ck_cpu_share(masks, t, threads), copies + t * stride);
  }
  for (int32_t t = 0; t < threads; t++)
    (void)ck_cpu_merge(NULL, copies + t * stride, 1, job->sums.size, job->sums.cells);
}

ck_status ck_cpu_accumulate(ck_backend *backend, ck_update_args update, ck_span span,
                            ck_cluster_sums sums) {
  const ck_matrix *matrix = &update.matrix;
  const int32_t threads = ck_cpu_threads(backend, span.count * (ck_mean_row_cells(matrix) + 2), 1);
  const bool copied = threads > 1 && sums.size <= PRIVATE_CELLS;
  const int64_t stride = ck_round_up(sums.size, 16);
  const bool has_extractors = update.weights == NULL && !ck_is_compressed(matrix);
  const ck_span masks = {0, ck_ceil_div(span.count, MASK_ROWS), NULL};
  ck_arena arena = {0};
  int64_t *copies = ck_arena_alloc(&arena, copied ? threads * stride : 0, sizeof *copies);
  double *constants = ck_arena_alloc(&arena, has_extractors ? sums.width : 0, sizeof *constants);
  int32_t *limbs = ck_arena_alloc(&arena, ck_ceil_div(sums.columns, CK_LIMB_GROUP), sizeof *limbs);
  update_job job = {.update = update,
                    .span = span,
                    .sums = sums,
                    .kernel = ck_cpu_kernel(backend)->rows,
                    .by_column = ck_is_borrowed(matrix) ||
                                 (matrix->columns == 1 && !ck_is_compressed(matrix)),
                    .masks = ck_arena_alloc(&arena, masks.count, sizeof *job.masks)};
  const ck_status status = ck_arena_check(&arena, backend->error);
  if (status == CK_OK) {
    if (has_extractors)
      job.extractors = ck_make_extractors(&sums, constants, limbs);
    if (threads == 1)
      update_alone(&job, masks, sums.cells);
    else if (copied)
      update_copies(&job, masks, threads, copies, stride);
    else
      update_shared(&job, masks, threads);
  }
  ck_arena_release(&arena);
  return status;
}

ck_status ck_cpu_merge(ck_backend *backend, const int64_t *from, int64_t records, int64_t width,
                       int64_t *to) {
  (void)backend;
  for (int64_t r = 0; r < records; r++)
    for (int64_t i = 0; i < width; i++)
      ck_limb_add(&to[i], from[r * width + i]);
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
