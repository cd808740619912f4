// Makes the start of a trial from one or two solutions, on the host. Both operators change only a
// few centres, so that the trial converges soon.
#ifndef CK_CORE_KMEANS_OFFSPRING_H
#define CK_CORE_KMEANS_OFFSPRING_H

#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/selection.h"
#include "core/kmeans/model.h"
#include "core/kmeans/trials.h"
#include "core/math/rng.h"

// A mutation chooses the new place of a centre among this many rows.
enum { CK_MUTATION_ROWS = 8 };

typedef struct {
  int32_t k;
  int32_t columns;
  bool cosine;
  ck_random *random;
  ck_ranked *ranks; // scratch, as is the next
  bool *replaced;
} ck_breeder;

// The caller must check the scope.
ck_breeder ck_open_breeder(ck_scope *scope, const ck_model *model, ck_random *random);

// Gives the child the donor's centres in one region. Each replaces the nearest of the child's own.
void ck_cross(const ck_breeder *breeder, const ck_solution *child, const ck_solution *donor);

// Merges a cluster into its neighbour, and puts its centre on one of CK_MUTATION_ROWS rows.
void ck_mutate(const ck_breeder *breeder, const ck_solution *child, const double *rows);

#endif
