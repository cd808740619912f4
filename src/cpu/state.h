// The CPU back end's state, and its operations as backend.h describes them.
#ifndef CK_CPU_STATE_H
#define CK_CPU_STATE_H

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/arena.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/array_args.h"
#include "core/data/kmeans_args.h"
#include "core/data/matrix.h"
#include "core/data/source.h"
#include "core/data/span.h"
#include "core/math/cluster_sums.h"
#include "core/math/error_bound.h"
#include "core/math/float_bits.h"
#include "core/math/knn_args.h"
#include "core/math/rng.h"
#include "core/math/weighted_sample.h"
#include "core/math/yinyang.h"
#include "cpu/kernels/entries.h"
#include "cpu/kernels/kernel.h"

typedef struct {
  ck_backend base;
  ck_arena self;
  const ck_kernel *kernel;
  double queries_per_second; // in the last block of a search for neighbours
} ck_cpu;

// What a ck_prepared_rows points to. Compressed rows are not rounded, and have no arrays here.
typedef struct {
  ck_matrix matrix;
  ck_frame frame;
  int64_t cells; // the mean number that a row stores
  float *panels;
  ck_rounded *rounded;
} ck_cpu_rows;

// What a ck_prepared_centres points to.
typedef struct {
  ck_frame frame;
  int32_t columns;
  bool for_compressed; // rows
  const double *values;
  int32_t k;
  const int32_t *order;
  // For dense rows:
  float *tiles;
  ck_rounded *rounded; // by position
  ck_filter filter;
  // For compressed rows:
  double *exact_tiles;
  double *squares;
  ck_entries *lists;
} ck_cpu_centres;

// What one operation of the filter reads.
typedef struct {
  const ck_backend *backend;
  const ck_kernel *kernel;
  ck_cpu_rows rows;
  ck_cpu_centres centres;
} ck_cpu_operands;

static inline const ck_kernel *ck_cpu_kernel(const ck_backend *backend) {
  return ((const ck_cpu *)backend)->kernel;
}

static inline ck_cpu_operands ck_cpu_operands_of(const ck_backend *backend,
                                                 const ck_prepared_rows *rows,
                                                 const ck_prepared_centres *centres) {
  return (ck_cpu_operands){backend, ck_cpu_kernel(backend), *(const ck_cpu_rows *)rows,
                           *(const ck_cpu_centres *)centres};
}

// The threads for a span, where a cell costs about `work` simple operations.
static inline int32_t ck_cpu_threads(const ck_backend *backend, int64_t cells, double work) {
  return ck_threads_for(backend->threads, (double)cells * work);
}

// Part `index` of a span cut into `count`.
static inline ck_span ck_cpu_share(ck_span span, int64_t index, int64_t count) {
  const int64_t first = span.count * index / count;
  return (ck_span){span.first + first, span.count * (index + 1) / count - first, span.list};
}

static inline void ck_record_distance(const ck_paired_args *paired, int64_t slot, double distance) {
  double *out = paired->distances + slot;
  *out = paired->keep_minimum && *out < distance ? *out : distance;
}

ck_status ck_cpu_free_bytes(ck_backend *backend, int64_t *bytes);

ck_status ck_cpu_map(ck_backend *backend, const ck_map *job);
ck_status ck_cpu_reduce(ck_backend *backend, const ck_reduction *job);
ck_status ck_cpu_gather_scatter(ck_backend *backend, const ck_gather_args *job);
ck_status ck_cpu_gemm(ck_backend *backend, const ck_gemm_args *job);

ck_status ck_cpu_load(ck_backend *backend, const ck_source *source, ck_span span, ck_matrix matrix);
ck_status ck_cpu_column_ranges(ck_backend *backend, ck_matrix matrix, ck_span span,
                               ck_range *ranges);
ck_status ck_cpu_rescale(ck_backend *backend, ck_matrix matrix, ck_span span, int32_t shift);
ck_status ck_cpu_normalise(ck_backend *backend, ck_matrix matrix, ck_span span, int32_t *zero_row);
ck_status ck_cpu_gather(ck_backend *backend, ck_matrix matrix, ck_span span, double *to);
ck_status ck_cpu_transpose(ck_backend *backend, ck_matrix matrix, int32_t shift, double *to);
ck_status ck_cpu_farthest(ck_backend *backend, ck_farthest_args args);
ck_status ck_cpu_paired_distances(ck_backend *backend, ck_paired_args paired, ck_span span);

ck_status ck_cpu_open_rows(ck_backend *backend, ck_scope *scope, ck_matrix matrix, ck_frame frame,
                           ck_prepared_rows **prepared);
ck_status ck_cpu_set_rows(ck_backend *backend, ck_prepared_rows *prepared, ck_span span);
ck_status ck_cpu_open_centres(ck_backend *backend, ck_scope *scope, const ck_prepared_rows *like,
                              int32_t capacity, ck_prepared_centres **prepared);
ck_status ck_cpu_set_centres(ck_backend *backend, ck_prepared_centres *prepared, ck_matrix matrix,
                             const int32_t *order);

// Rounds the rows in up to a panel's worth of slots into `panel`, and zeros its other lanes.
void ck_pack_rounded(const ck_cpu_operands *operands, ck_span span, const int32_t *slots,
                     int32_t count, float *panel);

ck_status ck_cpu_assign(ck_backend *backend, const ck_prepared_rows *rows,
                        const ck_prepared_centres *centres, ck_span span, int32_t *nearest);
ck_status ck_cpu_range_search(ck_backend *backend, const ck_prepared_rows *rows,
                              const ck_prepared_centres *centres, ck_span span,
                              const double *limits, ck_pairs found);

ck_yinyang_config ck_cpu_yinyang_config(const ck_backend *backend, const ck_prepared_rows *rows,
                                        int32_t k);
ck_status ck_cpu_yinyang_drift(ck_backend *backend, const ck_prepared_centres *prepared,
                               ck_yinyang_bounds bounds);
ck_status ck_cpu_assign_yinyang(ck_backend *backend, const ck_prepared_rows *rows,
                                const ck_prepared_centres *centres, ck_span span,
                                ck_yinyang_bounds bounds, int32_t *nearest);

int64_t ck_cpu_block_queries(const ck_backend *backend, const ck_prepared_centres *prepared,
                             int32_t k);
ck_status ck_cpu_knn(ck_backend *backend, const ck_prepared_rows *queries,
                     const ck_prepared_centres *samples, ck_span span, ck_knn_args knn);

ck_status ck_cpu_accumulate(ck_backend *backend, ck_update_args update, ck_span span,
                            ck_cluster_sums sums);
ck_status ck_cpu_merge(ck_backend *backend, const int64_t *from, int64_t records, int64_t width,
                       int64_t *to);
ck_status ck_cpu_means(ck_backend *backend, ck_cluster_sums sums, double *centres);

ck_status ck_cpu_sample(ck_backend *backend, ck_sampler sampler, ck_random random, int64_t count,
                        int32_t *rows, double *total);

#endif
