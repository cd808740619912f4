// What the algorithms ask of a shard. A task holds no pointer into the shard, so it can be handed
// to a thread or sent to another machine.
#ifndef CK_CORE_SHARD_TASK_H
#define CK_CORE_SHARD_TASK_H

#include "core/base/base.h"
#include "core/math/float_bits.h"
#include "core/math/topk.h"

CK_BEGIN_C

// A shard keeps a distance for each row, and labels for a few models. The comments give the reply.
typedef enum {
  CK_TASK_LOAD,    // a ck_load_reply for the rows times 2^shift; `in` is a ck_workload
  CK_TASK_PREPARE, // `in` has the columns' ranges and the frame's origin; `number` is its scale

  // For each listed row:
  CK_TASK_GATHER_ROWS,      // its cells
  CK_TASK_GATHER_DISTANCES, // its distance
  CK_TASK_NEAREST_CENTRES,  // a ck_pair with its nearest centre
  // For all listed rows:
  CK_TASK_RANGE_SEARCH, // a count, and the pairs of a slot and a centre nearer than the row's
                        // distance
  CK_TASK_BATCH_SUMS,   // their stats by nearest centre

  // These set the distances:
  CK_TASK_PAIRED_DISTANCES,   // to the model's centres, or without a model to the one centre
  CK_TASK_DISTANCES_BY_LABEL, // to the value that `in` has for the row's label
  CK_TASK_MIN_DISTANCES,      // to that of the nearest centre, where it is less
  CK_TASK_SQRT_DISTANCES,     // to their roots, or under cosine to angles

  // If `in` lists centres, they alone have moved since the last one, and the distances are
  // measured.
  CK_TASK_LLOYD_STEP, // labels the rows, and replies with their stats; `number` moved in the last
                      // pass
  CK_TASK_ASSIGN,     // only labels them

  CK_TASK_MAX_WEIGHT,      // the largest mass in the urn
  CK_TASK_TOTAL_WEIGHT,    // their total, at this `shift`
  CK_TASK_FIND_SAMPLED,    // the row that holds each ticket in `in`
  CK_TASK_FARTHEST,        // a ck_pair for each cluster
  CK_TASK_DISTANCE_RANGE,  // of the distances
  CK_TASK_SUM_DISTANCES,   // the stats of the distances, whose `range` is given
  CK_TASK_FETCH_LABELS,    // of all rows
  CK_TASK_FETCH_DISTANCES, // of all rows
  CK_TASK_KNN              // a ck_knn_reply for the queries in `centres`
} ck_task_kind;

enum {
  CK_RESTART = 1,    // PARTIAL: no row has a label yet
  CK_MEASURING = 2,  // PARTIAL, ASSIGN: and set the distances, while the rows are at hand
  CK_FLAT = 4,       // the urn counts a positive distance as 1
  CK_BY_WEIGHT = 8,  // the urn ignores the distances
  CK_UNWEIGHTED = 16 // TALLY: every row counts once
};

enum { CK_NO_MODEL = -1, CK_MAX_MODELS = 3 };

// The part of a task that travels as it is.
typedef struct {
  ck_task_kind kind;
  uint32_t flags;
  int32_t model;
  int32_t k; // rows of `centres`, or clusters
  int32_t shift;
  ck_range range;
  double number;
  int64_t samples; // SEARCH: the rows from here on are queries
  int64_t count;   // of `rows`
  int64_t cells;   // of `centres`
  int64_t in_bytes;
  int64_t out_bytes; // a shard lowers it if the reply is shorter
} ck_task_header;

// Arrays are the host's. But a shard that shares the algorithms' own back end finds `centres`
// there, and leaves there the replies to GATHER and PARTIAL.
typedef struct {
  ck_task_header header;
  const int32_t *rows; // counted from the shard's first; ascending unless the shard is resident
  const double *centres;
  const void *in;
  void *out;
} ck_task;

typedef struct {
  int64_t zero_row; // the first without a direction, or INT32_MAX
  int64_t finite;   // if 0, the rest means nothing
  ck_range ranges[];
} ck_load_reply;

static inline int64_t ck_load_reply_bytes(int32_t columns) {
  return (int64_t)(sizeof(ck_load_reply) + (size_t)columns * sizeof(ck_range));
}

typedef struct {
  int64_t count; // if above the room for pairs, it says only that there are too many
  ck_pair pairs[];
} ck_range_search_reply;

typedef struct {
  double examined; // pairs of a query and a sample
  ck_pair lists[]; // for each query in turn its nearest, in order, and then ck_no_pair()
} ck_knn_reply;

// Keeps each cluster's farthest row, given those of later rows, which are counted from `first`.
static inline void ck_merge_farthest(ck_pair *all, const ck_pair *later, int32_t k, int64_t first) {
  for (int32_t c = 0; c < k; c++)
    if (later[c].distance > all[c].distance)
      all[c] = (ck_pair){later[c].query + (int32_t)first, c, later[c].distance};
}

// What a job will ask of its shards, so that each can tell how many rows it has room for.
typedef struct {
  int32_t k;          // the most centres
  int32_t models;     // that have labels at once
  int32_t neighbours; // for each query, or 0 if the job is no search
  bool force_bounds;
  double yinyang_t;
  int64_t samples; // of a search; the rows after them are its queries
} ck_workload;

// A shard's state follows from its tasks, so a lost one is rebuilt by repeating some of them. A
// task bears on one topic; if it `replaces`, earlier ones on that topic need no repeating.
// Distances are never read after new labels until they have been replaced.
typedef enum { CK_NO_TOPIC, CK_TOPIC_ROWS, CK_TOPIC_DISTANCES, CK_TOPIC_LABELS } ck_topic;

static inline int32_t ck_topic_of(const ck_task_header *header, bool *replaces) {
  *replaces = header->kind != CK_TASK_MIN_DISTANCES && header->kind != CK_TASK_SQRT_DISTANCES &&
              header->kind > CK_TASK_PREPARE;
  if (header->kind <= CK_TASK_PREPARE)
    return CK_TOPIC_ROWS;
  if (header->kind == CK_TASK_LLOYD_STEP || header->kind == CK_TASK_ASSIGN)
    return CK_TOPIC_LABELS + header->model;
  return header->kind >= CK_TASK_PAIRED_DISTANCES && header->kind <= CK_TASK_SQRT_DISTANCES
             ? CK_TOPIC_DISTANCES
             : CK_NO_TOPIC;
}

CK_END_C

#endif
