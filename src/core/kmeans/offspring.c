// The crossover and the mutation of the search.
#include "core/kmeans/offspring.h"

#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/selection.h"
#include "core/data/input.h"
#include "core/kmeans/model.h"
#include "core/kmeans/trials.h"
#include "core/math/normalise.h"
#include "core/math/rng.h"
#include "core/math/topk.h"
#include "core/math/transfer.h"

#include <float.h>
#include <string.h>

enum {
  MAX_REGION = 64, // centres, and at most half of all
  // A mutation merges the cheapest of this many random clusters. Always taking the cheapest of all
  // would repeat the same move.
  MERGE_TRIES = 3
};

ck_breeder ck_open_breeder(ck_scope *scope, const ck_model *model, ck_random *random) {
  return (ck_breeder){.k = model->k,
                      .columns = model->data->matrix.columns,
                      .cosine = model->data->metric == CK_METRIC_COSINE,
                      .random = random,
                      .ranks = CK_ALLOC_HOST(scope, ck_ranked, model->k),
                      .replaced = CK_ALLOC_HOST(scope, bool, model->k)};
}

static double *centre_of(const ck_breeder *breeder, const ck_solution *solution, int32_t cluster) {
  return solution->centres + (int64_t)cluster * breeder->columns;
}

static double distance_to(const ck_breeder *breeder, const double *point,
                          const ck_solution *solution, int32_t cluster) {
  return ck_transfer_distance(point, centre_of(breeder, solution, cluster), breeder->columns);
}

// The nearest centre among those that are not `skipped`, which may be NULL.
static ck_pair nearest_centre(const ck_breeder *breeder, const double *point,
                              const ck_solution *solution, const bool *skipped) {
  ck_pair nearest = ck_no_pair();
  for (int32_t c = 0; c < breeder->k; c++) {
    if (skipped != NULL && skipped[c])
      continue;
    const ck_pair pair = {0, c, distance_to(breeder, point, solution, c)};
    nearest = ck_precedes(pair, nearest) ? pair : nearest;
  }
  return nearest;
}

static void set_centre(const ck_breeder *breeder, const ck_solution *child, int32_t cluster,
                       const double *point) {
  memcpy(centre_of(breeder, child, cluster), point, (size_t)breeder->columns * sizeof *point);
}

// The region is a random centre of the donor, with a random number of its nearest others.
void ck_cross(const ck_breeder *breeder, const ck_solution *child, const ck_solution *donor) {
  const int32_t k = breeder->k;
  const double *middle = centre_of(breeder, donor, ck_random_below(breeder->random, k));
  for (int32_t c = 0; c < k; c++) {
    breeder->ranks[c] = (ck_ranked){-distance_to(breeder, middle, donor, c), c};
    breeder->replaced[c] = false;
  }
  ck_rank(breeder->ranks, k);
  const int32_t count = 1 + ck_random_below(breeder->random, (int32_t)ck_min(k / 2, MAX_REGION));
  for (int32_t i = 0; i < count; i++) {
    const int32_t from = breeder->ranks[i].index;
    const double *centre = centre_of(breeder, donor, from);
    const int32_t to = nearest_centre(breeder, centre, child, breeder->replaced).id;
    breeder->replaced[to] = true;
    set_centre(breeder, child, to, centre);
    child->shares[to] = donor->shares[from];
  }
}

// The share of two clusters' weight that the first has.
static double share_of_pair(const ck_solution *child, int32_t first, int32_t second) {
  return child->shares[first] / (child->shares[first] + child->shares[second] + DBL_MIN);
}

// Returns the cluster whose centre is now free. Merging two clusters raises the inertia by Ward's
// criterion.
static int32_t merge_cheaply(const ck_breeder *breeder, const ck_solution *child) {
  ck_pair cheapest = ck_no_pair();
  for (int32_t i = 0; i < MERGE_TRIES; i++) {
    const int32_t own = ck_random_below(breeder->random, breeder->k);
    for (int32_t c = 0; c < breeder->k; c++) {
      const ck_pair pair = {own, c,
                            share_of_pair(child, own, c) * child->shares[c] *
                                distance_to(breeder, centre_of(breeder, child, own), child, c)};
      cheapest = c != own && ck_precedes(pair, cheapest) ? pair : cheapest;
    }
  }
  const double share = share_of_pair(child, cheapest.query, cheapest.id);
  const double *from = centre_of(breeder, child, cheapest.query);
  double *into = centre_of(breeder, child, cheapest.id);
  for (int32_t j = 0; j < breeder->columns; j++)
    into[j] += share * (from[j] - into[j]);
  if (breeder->cosine)
    (void)ck_make_unit(into, breeder->columns, true);
  child->shares[cheapest.id] += child->shares[cheapest.query];
  return cheapest.query;
}

// As in k-means++, a row is chosen in proportion to its squared distance from the nearest centre.
void ck_mutate(const ck_breeder *breeder, const ck_solution *child, const double *rows) {
  const double *chosen = rows;
  double total = 0;
  for (int64_t i = 0; i < CK_MUTATION_ROWS; i++) {
    const double *row = rows + i * breeder->columns;
    const double distance = nearest_centre(breeder, row, child, NULL).distance;
    total += distance;
    chosen = ck_random_uniform(breeder->random) * total < distance ? row : chosen;
  }
  set_centre(breeder, child, merge_cheaply(breeder, child), chosen);
}
