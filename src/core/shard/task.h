// What the algorithms ask of a shard: the kinds of task, each with its own arguments.
//
// A task holds no pointer into the shard, so it can be handed to a thread or sent to another
// machine. Its arrays are on the host unless a flag beside the pointer says otherwise. Those that
// are not const receive the reply. Between tasks a shard keeps one distance for each row, and the
// labels of a few models.
#ifndef CK_CORE_SHARD_TASK_H
#define CK_CORE_SHARD_TASK_H

#include "core/base/base.h"
#include "core/math/error_bound.h"
#include "core/math/float_bits.h"
#include "core/math/hartigan.h"
#include "core/math/topk.h"
#include "core/shard/workload.h"

CK_BEGIN_C

// Rows counted from the shard's first. They must ascend if the shard streams.
typedef struct {
  const int32_t *rows;
  int64_t count;
} ck_row_list;

typedef struct {
  const double *values; // k rows, one after the other
  int32_t k;
  bool in_backend; // `values` is in the shard's own back end, and needs no upload
} ck_task_centres;

// The `cells` of a ck_cluster_sums.
typedef struct {
  int64_t *cells;
  int64_t size;
} ck_task_sums;

// ---- Starting a job (shard/load.h) ----

typedef struct {
  int64_t zero_row;  // under cosine, the first row that is all zeros; otherwise INT32_MAX
  int64_t finite;    // 0 if some cell is not, and then the other members mean nothing
  ck_range ranges[]; // of each column
} ck_load_reply;

static inline int64_t ck_load_reply_bytes(int32_t columns) {
  return (int64_t)(sizeof(ck_load_reply) + (size_t)columns * sizeof(ck_range));
}

// Loads and checks the rows. It may be sent a second time, with a `shift` other than 0.
typedef struct {
  ck_workload workload;
  int32_t shift; // the rows are multiplied by 2^shift
  ck_load_reply *reply;
} ck_load_task;

// Gives the shard what all shards must agree on, and has it round its rows for the filter.
typedef struct {
  const ck_range *ranges; // of each column, over all shards
  ck_range weight_range;
  ck_frame frame;
} ck_prepare_task;

// ---- Listed rows (shard/listed_rows.h) ----

typedef struct {
  ck_row_list list;
  double *cells; // the listed rows, one after the other
  bool cells_in_backend;
} ck_gather_rows_task;

typedef struct {
  ck_row_list list;
  double *distances;
} ck_gather_distances_task;

typedef struct {
  ck_row_list list;
  ck_task_centres centres;
  ck_pair *nearest; // for each listed row, its nearest centre as `id`, and the distance
} ck_nearest_centres_task;

typedef struct {
  int64_t count;   // if above the capacity, it means only that there are too many
  ck_pair pairs[]; // `query` is a position in the list, and `id` a centre
} ck_pairs_reply;

// Finds the centres that are nearer to a listed row than that row's distance.
typedef struct {
  ck_row_list list;
  ck_task_centres centres;
  int64_t capacity; // of the reply, in pairs
  ck_pairs_reply *reply;
} ck_range_search_task;

// Sums the listed rows by nearest centre.
typedef struct {
  ck_row_list list;
  const double *weights; // for each listed row, in place of its own; read only if `weighted`
  bool weighted;
  ck_range weight_range;
  ck_task_centres centres;
  ck_task_sums sums;
} ck_batch_sums_task;

// ---- Labels (shard/labels.h) ----

// Labels all rows, and brings the model's sums up to date.
typedef struct {
  int32_t model;
  ck_task_centres centres;
  bool restart;       // forgets the model's labels first
  bool set_distances; // also sets each row's distance to that from its new centre
  double moved_share; // of the rows, in the previous step
  // If n_relocated > 0, only these centres have moved since the previous step, and the rows'
  // distances are those to their centres before that move.
  const int32_t *relocated;
  int32_t n_relocated;
  // `n_given` is 0, or the number of the shard's rows, which then get these labels.
  const int32_t *given;
  int64_t n_given;
  ck_task_sums sums;
  // The shard updates `sums` where they lie. They must then be the same cells in every step since
  // the last restart, and nothing else may write them.
  bool sums_in_backend;
} ck_lloyd_step_task;

// Labels all rows, and keeps no sums.
typedef struct {
  int32_t model;
  ck_task_centres centres;
  bool set_distances;
} ck_assign_task;

typedef struct {
  int32_t model;
  int64_t rows;    // all of the shard's
  int32_t *labels; // from 0
} ck_fetch_labels_task;

// ---- Distances (shard/distances.h). CK_TASK_SQRT_DISTANCES has no arguments. ----

// Sets each row's distance to that from its centre, or under CK_NO_MODEL from the first centre.
typedef struct {
  int32_t model;
  ck_task_centres centres;
} ck_paired_distances_task;

// Sets each row's distance to values[its label].
typedef struct {
  int32_t model;
  int32_t k;
  const double *values;
} ck_distances_by_label_task;

// Lowers each row's distance to that from the nearest centre.
typedef struct {
  ck_task_centres centres;
} ck_min_distances_task;

typedef struct {
  int32_t model;
  int32_t k;
  ck_pair *rows; // for each cluster, as ck_farthest_args describes
} ck_farthest_task;

typedef struct {
  ck_range *range;
} ck_distance_range_task;

// Sums the distances by label, or under CK_NO_MODEL as one cluster.
typedef struct {
  int32_t model;
  int32_t k;
  ck_range range;  // of the distances, over all shards
  bool unweighted; // every row counts once
  ck_task_sums sums;
} ck_sum_distances_task;

typedef struct {
  int64_t rows; // all of the shard's
  double *distances;
} ck_fetch_distances_task;

// ---- Distances to many targets (shard/total_distances.h) ----

// As ck_totals_args describes, for all of the shard's rows.
typedef struct {
  ck_task_centres centres; // the targets
  const int32_t *ends;
  int32_t segments;
  bool angles;
  bool weighted;
  const double *weights;
  int64_t rows;
  double *totals;
} ck_total_distances_task;

// ---- Single moves (shard/moves.h) ----

typedef struct {
  int64_t count;
  ck_move moves[]; // in the order of ck_compare_moves()
} ck_find_moves_reply;

// Finds the `capacity` rows of lowest ratio (math/hartigan.h) among those below `max_ratio`. It
// leaves the rows' distances undefined.
typedef struct {
  int32_t model;
  ck_task_centres centres;       // the means of the model's clusters
  const double *cluster_weights; // times 2^weight_shift
  int32_t weight_shift;
  double max_ratio;
  int64_t capacity;
  ck_find_moves_reply *reply;
} ck_find_moves_task;

// ---- Limits on sizes (shard/priced_search.h) ----

// Lists the options of rows, as math/prices.h describes. A pair's `query` is a position in the
// list.
typedef struct {
  ck_row_list list; // ascending; for all rows only its count is set
  bool all_rows;
  const int32_t *labels; // for each listed row
  ck_task_centres centres;
  const double *prices;
  double slack;
  // How many searches of the same rows and centres came directly before. If any did, it draws
  // centres, by this number and each row's position in the whole job's list.
  int32_t earlier_searches;
  int64_t first_position;
  ck_pairs_reply *reply;
} ck_priced_search_task;

// ---- Weighted sampling (shard/sample.h) ----

// What a row's chance of being drawn is proportional to.
typedef enum {
  CK_SAMPLE_BY_WEIGHT,
  CK_SAMPLE_BY_DISTANCE, // times its weight
  CK_SAMPLE_IF_DISTANT   // its weight if its distance is positive, and otherwise 0
} ck_sample_by;

typedef struct {
  ck_sample_by by;
  double *largest; // sampling weight
} ck_max_weight_task;

typedef struct {
  ck_sample_by by;
  int32_t shift;  // see ck_int_weight_shift()
  int64_t *total; // of the integer weights
} ck_total_weight_task;

// Finds the row at which the running total of the integer weights passes each target.
typedef struct {
  ck_sample_by by;
  int32_t shift;
  int64_t count;
  const int64_t *targets;
  int32_t *rows;
} ck_find_sampled_task;

// ---- Neighbours (shard/knn.h) ----

// `id` counts from the shard's first row.
typedef struct {
  double examined; // pairs of a query and a sample
  int64_t count;   // if above the capacity, it means only that there are too many
  // The k nearest of each query in turn, in order and padded with ck_no_pair(). Or those within the
  // radius, in no order.
  ck_pair pairs[];
} ck_knn_reply;

// Searches the shard's rows. With no queries, it only has a resident shard build its ball cover.
typedef struct {
  // The queries' `cells` values, one row after the other. If they are compressed, `starts` and
  // `indices` are as in a ck_matrix.
  const double *values;
  int64_t cells;
  bool compressed;
  const int64_t *starts;
  const int32_t *indices;
  int32_t count;
  double scale; // as in ck_queries

  // As in ck_knn_args.
  int32_t k;
  double cutoff;
  int64_t own_offset;

  int64_t capacity; // of the reply, in pairs
  ck_knn_reply *reply;
} ck_knn_task;

// ---- A task of any kind ----

typedef enum {
  CK_TASK_LOAD,
  CK_TASK_PREPARE,
  CK_TASK_GATHER_ROWS,
  CK_TASK_GATHER_DISTANCES,
  CK_TASK_NEAREST_CENTRES,
  CK_TASK_RANGE_SEARCH,
  CK_TASK_BATCH_SUMS,
  CK_TASK_LLOYD_STEP,
  CK_TASK_ASSIGN,
  CK_TASK_FETCH_LABELS,
  CK_TASK_PAIRED_DISTANCES,
  CK_TASK_DISTANCES_BY_LABEL,
  CK_TASK_MIN_DISTANCES,
  CK_TASK_SQRT_DISTANCES,
  CK_TASK_FARTHEST,
  CK_TASK_DISTANCE_RANGE,
  CK_TASK_SUM_DISTANCES,
  CK_TASK_FETCH_DISTANCES,
  CK_TASK_FIND_MOVES,
  CK_TASK_MAX_WEIGHT,
  CK_TASK_TOTAL_WEIGHT,
  CK_TASK_FIND_SAMPLED,
  CK_TASK_KNN,
  CK_TASK_TOTAL_DISTANCES,
  CK_TASK_PRICED_SEARCH
} ck_task_kind;

typedef struct {
  ck_task_kind kind;
  int32_t columns; // of the job's rows, which gives the sizes of some arrays
  // The member that has the name of the kind.
  union {
    ck_load_task load;
    ck_prepare_task prepare;
    ck_gather_rows_task gather_rows;
    ck_gather_distances_task gather_distances;
    ck_nearest_centres_task nearest_centres;
    ck_range_search_task range_search;
    ck_batch_sums_task batch_sums;
    ck_lloyd_step_task lloyd_step;
    ck_assign_task assign;
    ck_fetch_labels_task fetch_labels;
    ck_paired_distances_task paired_distances;
    ck_distances_by_label_task distances_by_label;
    ck_min_distances_task min_distances;
    ck_farthest_task farthest;
    ck_distance_range_task distance_range;
    ck_sum_distances_task sum_distances;
    ck_fetch_distances_task fetch_distances;
    ck_find_moves_task find_moves;
    ck_max_weight_task max_weight;
    ck_total_weight_task total_weight;
    ck_find_sampled_task find_sampled;
    ck_knn_task knn;
    ck_total_distances_task total_distances;
    ck_priced_search_task priced_search;
  };
} ck_task;

// The task's list of rows, or NULL if it works on all rows.
static inline ck_row_list *ck_task_list(ck_task *task) {
  switch (task->kind) {
  case CK_TASK_GATHER_ROWS:
    return &task->gather_rows.list;
  case CK_TASK_GATHER_DISTANCES:
    return &task->gather_distances.list;
  case CK_TASK_NEAREST_CENTRES:
    return &task->nearest_centres.list;
  case CK_TASK_RANGE_SEARCH:
    return &task->range_search.list;
  case CK_TASK_BATCH_SUMS:
    return &task->batch_sums.list;
  case CK_TASK_PRICED_SEARCH:
    return task->priced_search.all_rows ? NULL : &task->priced_search.list;
  default:
    return NULL;
  }
}

CK_END_C

#endif
