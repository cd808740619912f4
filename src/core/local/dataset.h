// A dataset: rows that one back end holds, with the operations that run over all of them.
#ifndef CK_CORE_LOCAL_DATASET_H
#define CK_CORE_LOCAL_DATASET_H

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/kmeans_args.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/math/cluster_sums.h"
#include "core/math/dtype.h"
#include "core/math/error_bound.h"
#include "core/math/float_bits.h"

// A dataset's rows as the filter reads them, and the centres that they were last compared with.
typedef struct {
  ck_scope row_memory;
  ck_prepared_rows *rows;
  ck_scope centre_memory;
  ck_prepared_centres *centres;
  int32_t capacity; // of `centres`
} ck_prepared;

typedef struct {
  ck_backend *backend;
  const ck_ops *ops;
  ck_metric metric;
  ck_matrix matrix; // unit rows under cosine, and otherwise the caller's times 2^shift
  int32_t shift;
  ck_frame frame;
  ck_prepared *prepared; // NULL if the rows are never labelled
  bool weighted;
  double *weights;
  ck_range weight_range;
  ck_range *ranges; // on the host, by column
  // Scratch arrays with an element for each row. `distances` holds the shard's distances.
  int32_t *nearest;
  double *distances;
} ck_dataset;

// Cuts a span into blocks that are short enough for an interrupt to be noticed between them.
typedef struct {
  ck_span span;
  int64_t end;
  int64_t step;
} ck_blocks;

ck_blocks ck_blocks_of(const ck_dataset *data, ck_span span, int32_t k);
bool ck_next_block(ck_blocks *blocks);
ck_status ck_poll(const ck_dataset *data);

// Runs `call` for each block of the span `whole`, and polls before each. `call` refers to the block
// as `block.span`. The rows are compared with k centres, or with none if k is 0.
#define CK_FOR_BLOCKS(data, whole, k, call)                                                        \
  for (ck_blocks block = ck_blocks_of((data), (whole), (k)); ck_next_block(&block);) {             \
    CK_TRY(ck_poll(data));                                                                         \
    CK_TRY(call);                                                                                  \
  }

ck_span ck_all_rows(const ck_dataset *data);

// data->distances as a matrix of one column.
ck_matrix ck_distances_of(const ck_dataset *data);

ck_status ck_upload(const ck_dataset *data, void *to, const void *host, int64_t bytes);
ck_status ck_download(const ck_dataset *data, void *host, const void *from, int64_t bytes);

// Waits for the back end, and adds the time since *mark to a phase.
ck_status ck_end_phase(const ck_dataset *data, double *mark, double *phase);

// Writes the range of bits of each column to the host. The matrix has as many rows as the dataset.
ck_status ck_column_ranges(const ck_dataset *data, ck_matrix matrix, ck_range *ranges);

// Multiplies the rows, which are not borrowed, by 2^shift.
ck_status ck_rescale_rows(const ck_dataset *data);

// Allocates a dense matrix in the scope, which the caller must check.
ck_matrix ck_alloc_matrix(ck_scope *scope, int64_t rows, int32_t columns, ck_dtype type);

// The scratch rows that a narrow or borrowed matrix needs.
double *ck_alloc_scratch_rows(ck_scope *scope, int64_t columns);

ck_range ck_range_union(const ck_range *ranges, int32_t count);

// Runs the back end's `accumulate` over all rows of update.matrix.
ck_status ck_accumulate(const ck_dataset *data, ck_update_args update, ck_cluster_sums sums);

// Copies rows of `matrix`, which the host lists, to consecutive rows at `to`.
ck_status ck_gather(const ck_dataset *data, ck_matrix matrix, const int32_t *rows, int64_t count,
                    double *to);

// Picks `count` ascending rows from all over `all`, where count <= all. One `salt` always gives the
// same rows.
void ck_sample_rows(int64_t all, int64_t count, uint64_t salt, int32_t *rows);

// Sets data->distances to the distance from each row to its centre: see ck_paired_args.
ck_status ck_paired_distances(const ck_dataset *data, const double *centres, const int32_t *labels,
                              bool keep_minimum);

#endif
