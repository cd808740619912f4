// The .Call entry points and what they share. R code has checked every argument by now, and it
// turns the failures returned from here into conditions.
#ifndef CK_R_GLUE_H
#define CK_R_GLUE_H

#include "core/backend/backend.h"
#include "core/base/hooks.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/source.h"
#include "core/distributed/resources.h"
#include "core/shard/task.h"

#define R_NO_REMAP
#define STRICT_R_HEADERS
#include <R.h>
#include <Rinternals.h>

// lists.c

// The element called `name`, or R's NULL.
SEXP ckr_field(SEXP list, const char *name);
int32_t ckr_int_field(SEXP list, const char *name);
double ckr_double_field(SEXP list, const char *name);
bool ckr_flag_field(SEXP list, const char *name);

// These two give NULL for R's NULL.
const char *ckr_string_field(SEXP list, const char *name);
const double *ckr_doubles_field(SEXP list, const char *name);

// The position of a string in `choices`, which ends with NULL.
int32_t ckr_choice(SEXP string, const char *const *choices);
int32_t ckr_choice_field(SEXP list, const char *name, const char *const *choices);

// Stores `value` under a name that `list` has already, and returns it, protected by the list.
SEXP ckr_set(SEXP list, const char *name, SEXP value);

// A list of class "native_failure", with rows and columns counted from 1.
SEXP ckr_failure(ck_status status, const ck_error *error);

// The status and message of one of the package's conditions.
ck_status ckr_read_condition(SEXP condition, ck_error *error);

// source.c

// Points into the vectors that `source` describes. Valid until the entry point returns.
ck_source ckr_source(SEXP source);
SEXP ckr_complete_rows(SEXP source);
SEXP ckr_read_cells(SEXP source);

// hooks.c

// Holds back a jump of R's (an interrupt, a time limit, a failed write) while core cleans up.
typedef struct {
  SEXP jump; // from R_MakeUnwindCont, protected by the caller
  bool jumped;
} ckr_guard;

// Returns nonzero if R tried to jump, now or before.
int ckr_guarded(ckr_guard *guard, SEXP (*action)(void *), void *data);

ck_hooks ckr_hooks(ckr_guard *guard, bool print_passes);

// Does not return if a jump was held back. Call it once the back end is closed.
void ckr_resume(const ckr_guard *guard);

// job.c

typedef struct {
  int32_t gpu; // from 1, or 0 for the CPU
  int32_t threads;
  const char *kernel;
} ckr_device;

ck_input ckr_read_input(SEXP input, const ck_source *source, ckr_guard *guard);

// What choose_resources() chose. The engine points back here, so this stays where it is.
typedef struct {
  ck_resources core;
  const int *gpus;
  SEXP exchange;
  ckr_guard *guard;
} ckr_resources;

void ckr_read_resources(SEXP resources, ckr_guard *guard, ckr_resources *places);

// Stores how the rows were held in a profile that has the names for it.
void ckr_set_placement_stats(SEXP profile, const ck_placement_stats *stats);

// Does not call R.
ck_status ckr_open_backend(ckr_device device, ck_backend **backend, ck_error *error);

SEXP ckr_failpoint_set(SEXP events, SEXP first, SEXP last);

// kmeans.c

SEXP ckr_kmeans(SEXP input, SEXP options, SEXP resources);
SEXP ckr_predict(SEXP input, SEXP options, SEXP resources);
SEXP ckr_thread_count(SEXP threads, SEXP work);

// neighbours.c

SEXP ckr_neighbours(SEXP input, SEXP options, SEXP resources);

// workers.c

ck_status ckr_exchange(const ck_resources *resources, const int64_t *starts, const ck_task *tasks,
                       int32_t count, ck_error *error);
SEXP ckr_shard_new(SEXP input, SEXP resources);
SEXP ckr_shard_execute(SEXP handle, SEXP request, SEXP centres);
SEXP ckr_shard_drop(SEXP handle);

// machine.c

SEXP ckr_gpu_discover(void);
SEXP ckr_gpu_multiply(SEXP gpu, SEXP x, SEXP scalar);
SEXP ckr_host_info(SEXP threads);
SEXP ckr_limits(void);
SEXP ckr_kernel_names(SEXP on_gpu);
SEXP ckr_gpu_started(void);
SEXP ckr_live_blocks(void);

#endif
