// Keeps the clusters' exact sums, and takes their means.
#include "state.h"

// Stats up to this size are copied for each thread, which then takes a share of the rows. Larger
// stats are shared, and each thread takes a share of the clusters.
enum { PRIVATE_CELLS = 16384 };

static void add_row(const ck_stats *stats, int64_t *cells, const double *row, int32_t cluster,
                    ck_binary weight, int64_t sign) {
  int64_t *record = cells + cluster * stats->width;
  const ck_field *fields = stats->fields;
  const int32_t columns = stats->columns;
  for (int32_t j = 0; j < columns; j++)
    ck_exact_add(record, fields[j], row[j], weight, sign);
  ck_add_weight(stats, cells, cluster, weight, sign);
}

// Handles the clusters that are `owner` modulo `owners`. The first owner counts the moves.
static void move_rows(const ck_moves *moves, ck_span span, const ck_stats *stats, int64_t *cells,
                      int32_t owner, int32_t owners) {
  for (int64_t i = span.first; i < span.first + span.count; i++) {
    const int32_t from = moves->from == NULL ? -1 : moves->from[i];
    const int32_t to = moves->to == NULL ? 0 : moves->to[i];
    if (from == to)
      continue;
    const double *row = moves->matrix.values + i * stats->columns;
    const ck_binary weight = ck_row_weight(moves->weights, i);
    if (owner == 0)
      cells[stats->size - 1]++;
    if (weight.digits == 0)
      continue;
    if (owner == 0)
      ck_add_weight(stats, cells, stats->k, weight, 1);
    if (from >= 0 && from % owners == owner)
      add_row(stats, cells, row, from, weight, -1);
    if (to % owners == owner)
      add_row(stats, cells, row, to, weight, 1);
  }
}

ck_status ck_cpu_accumulate(ck_backend *backend, ck_moves moves, ck_span span, ck_stats stats) {
  const int32_t threads = ck_cpu_threads(backend, span.count * stats.columns, 2);
  if (threads == 1 || stats.size > PRIVATE_CELLS) {
    CK_PARALLEL_FOR(threads)
    for (int32_t owner = 0; owner < threads; owner++)
      move_rows(&moves, span, &stats, stats.cells, owner, threads);
  } else {
    const int64_t stride = ck_round_up(stats.size, 16);
    ck_arena arena = {0};
    int64_t *copies = ck_arena_zeros(&arena, threads * stride, sizeof *copies);
    CK_TRY(ck_arena_check(&arena, backend->error));
    CK_PARALLEL_FOR(threads)
    for (int32_t part = 0; part < threads; part++)
      move_rows(&moves, ck_cpu_share(span, part, threads), &stats, copies + part * stride, 0, 1);
    for (int32_t part = 0; part < threads; part++)
      (void)ck_cpu_merge(backend, copies + part * stride, 1, stats.size, stats.cells);
    ck_arena_release(&arena);
  }
  if (moves.from != NULL)
    memcpy(moves.from + span.first, moves.to + span.first, (size_t)span.count * sizeof *moves.to);
  return CK_OK;
}

ck_status ck_cpu_merge(ck_backend *backend, const int64_t *from, int64_t records, int64_t width,
                       int64_t *to) {
  (void)backend;
  for (int64_t r = 0; r < records; r++)
    for (int64_t i = 0; i < width; i++)
      to[i] += from[r * width + i];
  return CK_OK;
}

ck_status ck_cpu_means(ck_backend *backend, ck_stats stats, double *centres) {
  const int32_t threads = ck_cpu_threads(backend, (int64_t)stats.k * stats.columns, 60);
  CK_PARALLEL_FOR(threads)
  for (int32_t c = 0; c < stats.k; c++) {
    const ck_wide weight = ck_cluster_weight(&stats, c);
    for (int32_t j = 0; weight.head != 0 && j < stats.columns; j++)
      centres[(int64_t)c * stats.columns + j] = ck_mean(&stats, c, j, weight);
  }
  return CK_OK;
}
