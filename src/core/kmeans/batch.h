// Runs a batch: many small fits at once, each as a problem (math/problem.h).
#ifndef CK_CORE_KMEANS_BATCH_H
#define CK_CORE_KMEANS_BATCH_H

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/backend/slab.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/distributed/resources.h"
#include "core/kmeans/batch_rows.h"
#include "core/kmeans/params.h"
#include "core/math/problem.h"
#include "core/math/rng.h"

// Whether a call with these resources may use batches at all. It must have just one device.
bool ck_may_batch(const ck_resources *resources);

// Whether a fit should be a problem of a batch.
bool ck_should_batch(const ck_resources *resources, const ck_backend *backend,
                     ck_problem_shape shape);

// The most bytes that one batch should take with its row sets, out of those that are `wanted`.
ck_status ck_batch_budget(const ck_resources *resources, ck_backend *backend, int64_t wanted,
                          int64_t *bytes);

// What tells one problem from the others of its batch.
typedef struct {
  const ck_loaded_set *rows;
  int32_t k;
  ck_random random;
  const double *start; // on the host, or NULL to draw one by the method of the batch's parameters
  // Whether `start` is as core keeps centres: by row, and ready for use. Otherwise it is by column,
  // as a caller gives it.
  bool is_internal;
} ck_problem_spec;

// The most bytes that a problem takes.
int64_t ck_problem_bytes(const ck_backend *backend, const ck_kmeans_params *params,
                         const ck_source *source, int32_t k, bool is_given);

typedef struct {
  ck_scope *scope;
  ck_problem *problems; // the host's copies, whose pointers are to the back end's memory
  int32_t count;
  double seconds;  // that the back end took to run them
  ck_slab results; // the problems, and all their results but the labels
  ck_slab labels;
  // The labels that were downloaded last, and which bytes of the slab they are.
  char *fetched;
  int64_t fetched_first;
  int64_t fetched_end;
} ck_batch;

// Runs the problems, and downloads all their results but the labels. With `reports`, it computes
// what only a ck_fit needs too. After an interrupt, the results are those so far if `problems` is
// set.
ck_status ck_run_batch(ck_scope *scope, const ck_kmeans_params *params,
                       const ck_problem_spec *specs, int32_t count, bool reports, ck_batch *batch);

// The host's copy of one of a problem's arrays of results.
static inline const void *ck_batch_result(const ck_batch *batch, const void *array) {
  return ck_slab_on_host(&batch->results, array);
}

// Copies only a problem's centres to a fit, or all its results. `reads_on` says that the next
// problems' will be wanted too.
void ck_copy_problem_centres(const ck_batch *batch, const ck_problem *problem, ck_fit *fit);
ck_status ck_copy_problem(ck_batch *batch, const ck_problem *problem, bool reads_on, ck_fit *fit);

#endif
