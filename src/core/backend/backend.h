// What core asks of a back end. Pointers are to the back end's memory unless named as the host's.
// Operations run in order, and may finish later than they return unless they write to the host.
#ifndef CK_CORE_BACKEND_BACKEND_H
#define CK_CORE_BACKEND_BACKEND_H

#include "core/base/base.h"
#include "core/base/hooks.h"
#include "core/base/status.h"
#include "core/data/array_args.h"
#include "core/data/matrix.h"
#include "core/data/source.h"
#include "core/math/cluster_sums.h"
#include "core/math/dtype.h"
#include "core/math/error_bound.h"
#include "core/math/float_bits.h"
#include "core/math/knn_args.h"
#include "core/math/rng.h"
#include "core/math/topk.h"
#include "core/math/weighted_sample.h"
#include "core/math/yinyang.h"

CK_BEGIN_C

// The slots first, ..., first + count - 1. A slot stands for the row list[slot], or without a list
// for the row of its own number. Arrays that go with a span are indexed by slot.
typedef struct {
  int64_t first;
  int64_t count;
  const int32_t *list;
} ck_span;

CK_SHARED int64_t ck_span_row(ck_span span, int64_t slot) {
  return span.list == NULL ? slot : span.list[slot];
}

// An unordered list. `count` goes on counting past the capacity, though not to the true total.
typedef struct {
  ck_pair *pairs;
  int64_t *count;
  int64_t capacity;
} ck_pairs;

// Takes each row that has changed its cluster out of the old sums and adds it to the new ones.
typedef struct {
  ck_matrix matrix;
  const double *weights;
  int32_t *from;     // -1 for no cluster, and set to `to`; NULL if no row has a cluster
  const int32_t *to; // NULL for cluster 0
} ck_update_args;

// Reference distances from rows to one centre each.
typedef struct {
  ck_matrix matrix;
  const double *centres;
  const int32_t *labels; // NULL for the first centre
  double *distances;
  bool keep_minimum; // leaves a smaller distance in place
} ck_paired_args;

// Each cluster's farthest row: the lowest among equals, and only of those with a weight.
typedef struct {
  int64_t rows;
  const int32_t *labels;
  const double *distances;
  const double *weights;
  int32_t k;
  ck_pair *farthest; // with the row as its slot, and a distance of 0 if there is none
} ck_farthest_args;

struct ck_scope;

typedef struct ck_backend ck_backend;

typedef struct {
  void (*close)(ck_backend *backend);

  ck_status (*take)(ck_backend *backend, int64_t bytes, void **memory);
  void (*release)(ck_backend *backend, void *memory, int64_t bytes);
  ck_status (*put)(ck_backend *backend, void *to, const void *host, int64_t bytes);
  ck_status (*get)(ck_backend *backend, void *host, const void *from, int64_t bytes);
  ck_status (*fill)(ck_backend *backend, void *to, int byte, int64_t bytes);
  // The bytes that `take` could still give, within the user's limit.
  ck_status (*room)(ck_backend *backend, int64_t *bytes);
  // The most bytes that the back end takes for itself to label so many rows by k centres.
  int64_t (*footprint)(const ck_backend *backend, int64_t rows, int32_t columns, int32_t k);

  ck_status (*map)(ck_backend *backend, const ck_map *job);
  ck_status (*reduce)(ck_backend *backend, const ck_reduction *job);
  ck_status (*pick)(ck_backend *backend, const ck_gather_args *job);
  ck_status (*product)(ck_backend *backend, const ck_gemm_args *job);
  bool gemm_takes_narrow; // whether `product` takes singles and halves as well as doubles

  // The longest span for one operation against k centres; k is 0 where rows are only read.
  int64_t (*block_rows)(const ck_backend *backend, int32_t columns, int32_t k);

  ck_status (*load)(ck_backend *backend, const ck_source *host, ck_span span, ck_matrix matrix);
  // Optional. The most bytes that the back end holds for these rows once compressed, with what it
  // takes to label them by k centres; or 0 if it would not compress them.
  int64_t (*compressed_bytes)(const ck_backend *backend, const ck_source *host, int32_t k);
  // Makes and loads a matrix of such rows, which only this back end's operations can read.
  ck_status (*compress)(ck_backend *backend, struct ck_scope *scope, const ck_source *host,
                        ck_dtype precision, ck_matrix *matrix);
  // Widens each column's range to hold the span's values.
  ck_status (*survey)(ck_backend *backend, ck_matrix matrix, ck_span span, ck_range *ranges);
  ck_status (*rescale)(ck_backend *backend, ck_matrix matrix, ck_span span, int32_t shift);
  // Makes unit vectors, and lowers *zero_row to the first that was zero. NULL marks them as means.
  // Narrow rows get their lengths instead.
  ck_status (*normalise)(ck_backend *backend, ck_matrix matrix, ck_span span, int32_t *zero_row);
  ck_status (*gather)(ck_backend *backend, ck_matrix matrix, ck_span span, double *to);

  // Writes the rows, times 2^shift, as columns of `to`.
  ck_status (*transpose)(ck_backend *backend, ck_matrix matrix, int32_t shift, double *to);

  // The filter. `prepare` keeps rounded copies of one matrix's rows, whose spans come in order;
  // `aim` keeps those of the centres, which must stay as they are until the next `aim`. `order` is
  // NULL, or that of the bounds.
  ck_status (*prepare)(ck_backend *backend, ck_matrix matrix, ck_frame frame, ck_span span);
  ck_status (*aim)(ck_backend *backend, ck_matrix centres, const int32_t *order);
  // Each row's nearest centre by the reference distance, and the lowest among equals.
  ck_status (*assign)(ck_backend *backend, ck_span span, int32_t *nearest);
  // Appends every pair whose reference distance is below the row's limit.
  ck_status (*below)(ck_backend *backend, ck_span span, const double *limits, ck_pairs found);

  // Bounds. `drift` compares the aimed centres with the previous ones. `reassign` is `assign` for
  // a span without a list, where `nearest` holds the last pass's labels if the bounds are primed.
  ck_yinyang_config (*offer)(const ck_backend *backend, int32_t k);
  ck_status (*drift)(ck_backend *backend, ck_yinyang_bounds bounds);
  ck_status (*reassign)(ck_backend *backend, ck_span span, ck_yinyang_bounds bounds,
                        int32_t *nearest);

  // Neighbours among the aimed samples, for a span of at most the latest `block_queries`.
  int64_t (*block_queries)(const ck_backend *backend, int32_t k);
  ck_status (*neighbours)(ck_backend *backend, ck_span span, ck_knn_args knn);

  ck_status (*measure)(ck_backend *backend, ck_paired_args paired, ck_span span);
  ck_status (*accumulate)(ck_backend *backend, ck_update_args update, ck_span span,
                          ck_cluster_sums sums);
  // Adds `records` consecutive records of `width` cells to the one at `to`.
  ck_status (*merge)(ck_backend *backend, const int64_t *from, int64_t records, int64_t width,
                     int64_t *to);
  ck_status (*means)(ck_backend *backend, ck_cluster_sums sums, double *centres);

  ck_status (*farthest)(ck_backend *backend, ck_farthest_args outliers);

  // Draws rows by ck_random_at(random, i). The total mass goes to the host; if it is 0, no row
  // does.
  ck_status (*draw)(ck_backend *backend, ck_sampler sampler, ck_random random, int64_t count,
                    int32_t *rows, double *host_total);
} ck_ops;

// The first member of every back end's own state.
struct ck_backend {
  const ck_ops *ops;
  ck_error *error;       // where a failing operation says why
  const ck_hooks *hooks; // for an operation whose length core cannot foresee
  int64_t bytes;         // held through scopes
  int64_t peak_bytes;
  int32_t threads; // that the host may use
};

// Releases a back end and all that it holds. NULL is allowed.
void ck_backend_close(ck_backend *backend);

CK_END_C

#endif
