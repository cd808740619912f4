// What a fit, a prediction or a search may run on, in the form that core takes.
#ifndef CK_R_RESOURCES_H
#define CK_R_RESOURCES_H

#include "core/data/input.h"
#include "core/distributed/resources.h"
#include "r/hooks.h"
#include "r/r_api.h"

// `core.context` points back at this struct, so it must not be copied or moved.
typedef struct {
  ck_resources core;
  const int *gpus;  // for each of core's devices, R's index of the GPU
  SEXP exchange;    // the R function that sends tasks to the workers, or R's NULL
  ckr_guard *guard; // under which that function is called
} ckr_resources;

// `resources` is the list from choose_resources() in R/run-placement.R.
void ckr_read_resources(SEXP resources, ckr_guard *guard, ckr_resources *resolved);

// Stores how the rows were placed. `profile` must have the four names for it.
void ckr_set_placement_stats(SEXP profile, const ck_placement_stats *stats);

#endif
