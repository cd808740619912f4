// The search that `refine = N` runs after breathing k-means.
#ifndef CK_CORE_KMEANS_POPULATION_H
#define CK_CORE_KMEANS_POPULATION_H

#include "core/base/status.h"
#include "core/kmeans/model.h"
#include "core/math/rng.h"

// `keep` is called whenever the search has put a new best solution into model->centres.
typedef struct {
  ck_status (*keep)(void *context);
  void *context;
  const double *lowest_inertia; // of the whole fit, for reports of progress
  int32_t start;                // likewise, which of the fit's starts this is, from 0
} ck_best_keeper;

// Searches from the model's solution, whose labels must be those of its centres, until its trials
// have run `passes` passes. It adds those to the model's. A search with more passes goes through
// the same solutions first.
ck_status ck_search_population(ck_model *model, ck_random *random, double passes,
                               ck_best_keeper keeper);

#endif
