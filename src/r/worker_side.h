// The entry points that R/run-worker-side.R calls on a worker.
#ifndef CK_R_WORKER_SIDE_H
#define CK_R_WORKER_SIDE_H

#include "r/r_api.h"

// A handle for a new shard, which keeps `input` and `resources` alive. The shard's first task opens
// its back end.
SEXP ckr_shard_new(SEXP input, SEXP resources);

// Runs the task in the raw vector `request`. Returns the reply as a raw vector, or a failure.
SEXP ckr_shard_execute(SEXP handle, SEXP request, SEXP centres);

// Frees the shard now, without waiting for R's garbage collector.
SEXP ckr_shard_drop(SEXP handle);

#endif
