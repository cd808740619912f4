// The options (math/prices.h) that the searches of one pass have found, and what they show.
#ifndef CK_CORE_KMEANS_OPTIONS_H
#define CK_CORE_KMEANS_OPTIONS_H

#include "core/backend/backend.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/math/topk.h"

// Sorted by `query`, which is the row, and then by `id`. A zeroed list is empty. Releasing its
// memory frees it.
typedef struct {
  ck_arena memory;
  ck_pair *pairs;
  int32_t count;
} ck_option_list;

// Adds those of `count` pairs, in any order, that the list lacks. They are of `rows` rows and k
// clusters. The back end serves only for its hooks and its error.
ck_status ck_add_options(ck_backend *backend, const ck_pair *pairs, int64_t count, int64_t rows,
                         int32_t k, ck_option_list *options);

typedef struct {
  int64_t misplaced; // rows whose label is not their cheapest centre, by more than rounding
  int64_t near;      // options within the slack, apart from ties with the cheapest
  // No centre that the list lacks is within this of a row's cheapest. It is below the slack if some
  // row has more centres within that than a search lists.
  double covered;
} ck_option_summary;

// For a list that has the result of a search with these prices and this slack.
ck_option_summary ck_summarise_options(const ck_option_list *options, const int32_t *labels,
                                       const double *prices, double slack);

typedef struct {
  int64_t moved;
  bool lowers_inertia;     // by more than rounding
  double largest_distance; // from a listed row to its new centre
} ck_label_change;

// Each row that has two different labels must have both among its options.
ck_label_change ck_compare_labels(const ck_option_list *options, const int32_t *before,
                                  const int32_t *after);

#endif
