// Core's entry point for the distances that silhouettes are made of.
#ifndef CK_CORE_KMEANS_SILHOUETTE_H
#define CK_CORE_KMEANS_SILHOUETTE_H

#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/distributed/resources.h"

CK_BEGIN_C

// The caller provides the arrays, with an element for each row.
typedef struct {
  double *within;     // the weighted sum of the distances to the rows of its own cluster
  double *between;    // the least weighted mean of those to another cluster
  int32_t *neighbour; // that cluster, and the lowest among equals
} ck_silhouettes;

// Labels are from 1 to k, and each cluster must have a positive weight. Distances are unsquared, or
// under cosine angles. They are all scaled by one power of two, which is not reported.
ck_status ck_find_silhouettes(const ck_resources *resources, const ck_input *input,
                              const int32_t *labels, int32_t k, ck_silhouettes found,
                              ck_error *error);

CK_END_C

#endif
