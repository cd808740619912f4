// Core's entry points: fit k-means, and label rows by given centres.
#ifndef CK_KMEANS_H
#define CK_KMEANS_H

#include "core/data/source.h"

CK_BEGIN_C

#define CK_MAX_ROWS 2147483647
#define CK_MAX_COLUMNS 1048576
#define CK_MAX_CLUSTERS 16777216

// A fit records what its first passes moved.
enum { CK_RECORDED_PASSES = 1000 };

typedef struct ck_backend ck_backend;
typedef struct ck_resources ck_resources; // see engine.h

typedef enum { CK_METRIC_L2, CK_METRIC_COSINE } ck_metric;
typedef enum { CK_INIT_PLUSPLUS, CK_INIT_AFKMC2, CK_INIT_RANDOM, CK_INIT_GIVEN } ck_init;

// Core calls these between blocks of work, on the calling thread. They must return: a nonzero
// result makes core release what it holds and return CK_INTERRUPTED. Either may be NULL.
typedef struct {
  int (*poll)(void *context);
  int (*pass)(void *context, int32_t pass, int64_t moved_rows);
  void *context;
  // Runs `action` on the thread that called core, and waits for it. NULL on that thread.
  void (*on_caller)(void *context, void (*action)(void *data), void *data);
} ck_hooks;

typedef struct {
  const ck_source *source;
  const double *weights; // NULL, or source->rows finite values: none negative, one positive
  ck_metric metric;
  ck_dtype precision; // double, single or half: the rows are rounded to it, and held in it
  ck_hooks hooks;
} ck_input;

typedef struct {
  ck_init init;
  const double *start;    // CK_INIT_GIVEN: k x columns finite values, by column
  int32_t chain;          // CK_INIT_AFKMC2: the length of a chain
  int32_t n_local_trials; // CK_INIT_PLUSPLUS: candidates for each centre, or 0 for the usual number
  uint64_t seed;
  double tolerance;
  double yinyang_t;
  int32_t max_updates;
  int32_t n_init;     // the cheapest is kept, and the earliest among equals
  int32_t batch_size; // 0 for passes over all rows
  bool force_bounds;  // keeps them on even where they do not pay, as tests need
  bool refine;
  bool average_distance;
} ck_kmeans_params;

// The caller sets `k` and provides the arrays.
typedef struct {
  int32_t k;
  double *centres;  // k x columns, by column
  int32_t *labels;  // source->rows, from 1
  int32_t *sizes;   // k
  double *withinss; // k
  double *masses;   // NULL, or k: the weight of each cluster
  int32_t *moved;   // NULL, or CK_RECORDED_PASSES: rows, or -1 for a pass that was not counted
  double totss;
  double tot_withinss;
  double average_distance;
  int32_t passes;
  bool converged;
  bool has_centres; // if the call fails, `centres` holds the best or the latest

  // NULL, or arrays on the first card. If the rows are resident there in one shard they are
  // filled, and `labels` is not.
  const ck_view *centres_out;
  const ck_view *labels_out;
  bool filled_out;
} ck_fit;

// How the rows were held. The last three leave out those on workers.
typedef struct {
  int32_t shards;
  double streamed;       // the share of the rows that did not stay in a back end
  double skipped;        // passes' worth of rows and centres that bounds spared
  int64_t backend_bytes; // the most that the shards held
} ck_placement_stats;

// What a call cost. It is no part of the result, which is the same on every machine.
typedef struct {
  double upload; // seconds, as are the next four
  double seeding;
  double first_pass;
  double later_passes;
  double summary;
  int64_t passes;
  ck_placement_stats placement;
} ck_profile;

// Loads the rows once, and fills each of `fits`. A given start goes with one fit and one start.
ck_status ck_kmeans(const ck_resources *resources, const ck_input *input,
                    const ck_kmeans_params *params, ck_fit *fits, int32_t n_fits,
                    ck_profile *profile, ck_error *error);

// Labels each row, from 1, by its nearest of `centres` (k x columns, by column, finite, and used as
// they are). `distances` is NULL or receives the unsquared distances, in radians under cosine.
ck_status ck_predict(const ck_resources *resources, const ck_input *input, const double *centres,
                     int32_t k, int32_t *labels, double *distances, ck_error *error);

// Releases a back end and all that it holds. NULL is allowed.
void ck_backend_close(ck_backend *backend);

CK_END_C

#endif
