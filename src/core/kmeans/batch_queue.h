// Gives the fits that a call asks for one after the other, and runs as many of them and of their
// starts in one batch as memory allows.
#ifndef CK_CORE_KMEANS_BATCH_QUEUE_H
#define CK_CORE_KMEANS_BATCH_QUEUE_H

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/distributed/resources.h"
#include "core/kmeans/batch.h"
#include "core/kmeans/params.h"

// One start of one request.
typedef struct {
  int32_t request;
  int32_t start;
} ck_queue_place;

typedef struct {
  const ck_resources *resources;
  const ck_kmeans_params *params;
  const ck_fit_request *requests;
  int32_t count;
  ck_profile *profile;
  ck_backend *backend; // NULL if no request can be batched
  double work;         // of all requests

  // The latest batch, the place of each of its problems, and the first that has not been taken.
  ck_scope memory;
  ck_batch batch;
  ck_queue_place *places;
  int32_t next;
} ck_batch_queue;

// The queue must not be moved, and must be closed even if this fails.
ck_status ck_batch_queue_open(ck_batch_queue *queue, const ck_resources *resources,
                              const ck_kmeans_params *params, const ck_fit_request *requests,
                              int32_t count, ck_profile *profile, ck_error *error);

// Fills the fit of one request and sets *done, unless that request needs shards. Requests must be
// taken in order.
ck_status ck_take_batched_fit(ck_batch_queue *queue, int32_t request, ck_fit *fit, bool *done);

// Returns `status`.
ck_status ck_batch_queue_close(ck_batch_queue *queue, ck_status status);

#endif
