// The rule of a priced search, which both back ends follow. With limits on the clusters' sizes,
// each cluster has a *price*. A row's *priced distance* from a centre is the reference distance
// plus that price, and its *cheapest* centre is the first of those with the lowest priced distance.
#ifndef CK_CORE_MATH_PRICES_H
#define CK_CORE_MATH_PRICES_H

#include "core/base/base.h"
#include "core/math/rng.h"
#include "core/math/topk.h"

#include <math.h>

enum { CK_NEAR_OPTIONS = 8, CK_MAX_OPTIONS = CK_NEAR_OPTIONS + 2 };

// A row's *options* are its label, its cheapest centre, and those of its CK_NEAR_OPTIONS cheapest
// centres whose priced distance is less than `slack` above the lowest. A search lists the options
// of each row that has several.
//
// It may also draw one centre for each row, which is an option if it is cheaper than the label.
// Without that, thousands of equal rows would all list the same few centres in each search.
typedef struct {
  const double *prices;
  double slack;          // 0 or more, and possibly infinite
  const int32_t *labels; // for each slot
  // The draw for a slot is ck_random_at(random, first_draw + slot). There is none if `draw_among`,
  // which is otherwise the number of centres, is 0.
  int32_t draw_among;
  ck_random random;
  int64_t first_draw;
  // `query` is the slot, and `distance` is without the price. There is room for all pairs.
  ck_pairs found;
  // NULL, or a lower bound for each slot on its *gap*: how far the priced distance from any other
  // centre is above that from its label. A back end may ignore them. Otherwise it writes them if
  // `skip_above` is negative, and if not skips the slots whose bound is above that. It sets the
  // bound to 0 for each slot that it lists, since that label may change.
  double *gaps;
  double skip_above;
} ck_priced_args;

// The most that the difference between two of k prices has changed.
static inline double ck_price_change(const double *before, const double *after, int32_t k) {
  double lowest = INFINITY;
  double highest = -INFINITY;
  for (int32_t c = 0; c < k; c++) {
    lowest = fmin(lowest, after[c] - before[c]);
    highest = fmax(highest, after[c] - before[c]);
  }
  return highest - lowest;
}

// What is known of one row's options. It must be shown all of them, and may be shown other centres.
typedef struct {
  ck_pair own;   // with its label
  ck_pair drawn; // with the drawn centre, or else its label
  int32_t count;
  ck_pair pairs[CK_MAX_OPTIONS]; // the cheapest so far, in order
  double priced[CK_MAX_OPTIONS]; // their priced distances
} ck_row_options;

CK_SHARED void ck_start_options(const ck_priced_args *args, int32_t slot, ck_row_options *row) {
  const ck_pair own = {slot, args->labels[slot], INFINITY};
  row->own = row->drawn = own;
  if (args->draw_among > 0)
    row->drawn.id = (int32_t)ck_mulhi(ck_random_at(args->random, args->first_draw + slot),
                                      (uint64_t)args->draw_among);
  row->count = 0;
}

CK_SHARED void ck_show_centre(const ck_priced_args *args, int32_t centre, double distance,
                              ck_row_options *row) {
  const ck_pair pair = {row->own.query, centre, distance};
  const double priced = distance + args->prices[centre];
  if (centre == row->own.id)
    row->own = pair;
  if (centre == row->drawn.id)
    row->drawn = pair;
  if (row->count > 0 && priced > row->priced[0] + args->slack)
    return;
  int32_t at = row->count;
  for (; at > 0 && (priced < row->priced[at - 1] ||
                    (priced == row->priced[at - 1] && centre < row->pairs[at - 1].id));
       at--) {
    row->pairs[at] = row->pairs[at - 1];
    row->priced[at] = row->priced[at - 1];
  }
  row->pairs[at] = pair;
  row->priced[at] = priced;
  row->count += row->count < CK_NEAR_OPTIONS;
}

// Appends a pair to the first `count`, unless they have its centre. Returns their number.
CK_SHARED int32_t ck_include_pair(ck_pair *pairs, int32_t count, ck_pair pair) {
  for (int32_t i = 0; i < count; i++)
    if (pairs[i].id == pair.id)
      return count;
  pairs[count] = pair;
  return count + 1;
}

// Leaves the pairs to list at the start of row->pairs, and returns their number.
CK_SHARED int32_t ck_end_options(const ck_priced_args *args, ck_row_options *row) {
  int32_t count = 1;
  while (count < row->count && row->priced[count] < row->priced[0] + args->slack)
    count++;
  count = ck_include_pair(row->pairs, count, row->own);
  if (row->drawn.distance + args->prices[row->drawn.id] <
      row->own.distance + args->prices[row->own.id])
    count = ck_include_pair(row->pairs, count, row->drawn);
  return count > 1 ? count : 0;
}

// Whether a row's priced distance in `pair` is above that in `other` by more than the rounding
// errors that prices gather.
static inline bool ck_costs_more(ck_pair pair, ck_pair other, const double *prices) {
  const double rounding =
      0x1p-46 * (pair.distance + other.distance + fabs(prices[pair.id]) + fabs(prices[other.id]));
  return (pair.distance - other.distance) + (prices[pair.id] - prices[other.id]) > rounding;
}

// A GPU takes a few rows at a time, and has two copies of each and its distances to all k centres.
CK_SHARED int64_t ck_table_row_bytes(int32_t columns, int32_t k) {
  return (2 * (int64_t)columns + k) * (int64_t)sizeof(double);
}

// How many of `rows` those are.
CK_SHARED int64_t ck_table_rows(int64_t rows, int32_t columns, int32_t k) {
  const int64_t most_bytes = 1 << 27;
  return ck_clamp(most_bytes / ck_table_row_bytes(columns, k), 1, rows);
}

#endif
