// Bounds that carry over from pass to pass, so that a row skips the groups of centres that cannot
// have come nearer than its own (Ding and others, "Yinyang K-Means", 2015).
//
// All bounds and drifts are distances, not squared, in the frame's units, and are rounded in the
// safe direction. A centre's position is its place in the order in which the filter holds the
// centres. A group is a range of positions, so skipping a group skips whole tiles.
#ifndef CK_CORE_MATH_YINYANG_H
#define CK_CORE_MATH_YINYANG_H

#include "core/base/base.h"
#include "core/math/error_bound.h"

enum { CK_MAX_GROUPS = 64 };

typedef struct {
  int64_t rows;
  int32_t groups;
  int32_t group_size;
  const int32_t *order;     // the centre at each position
  const int32_t *positions; // the position of each centre
  double *previous;         // the centres of the last pass
  float *drifts;            // how far each centre has moved since; 0 only if not at all
  float *group_drifts;      // the largest drift in each group
  float *total_drifts;      // each group's sum of those over all passes
  float *upper;             // for each row, a bound on the distance to its own centre
  // For each row and group, a bound on the distance to the group's centres other than the row's
  // own. It is stored with the group's total drift at that time added. The current bound is the
  // stored value less the current total, so it needs no write in a pass that skips the group.
  float *lower;
  int64_t *examined; // counts pairs of a row and a group
  bool initialised;  // by an earlier pass; if not, every row examines every group
} ck_yinyang_bounds;

// How bounds should be set up on one back end, for given rows and k.
typedef struct {
  int32_t tile_centres;   // a group's size must be a multiple of this
  int32_t min_group_size; // a smaller group saves less than its bound costs
  int32_t max_groups;     // at most CK_MAX_GROUPS
  int64_t bytes_per_row;  // the most that a row's bounds may take
  // Once bounds are initialised, a block is sized as if for 1 / block_factor of the centres. The
  // longer block has more unpruned rows with the same centre, which can then share their groups.
  int32_t block_factor;
  int32_t min_passes; // before the first trial; the last of them is timed
  double max_moved;   // a trial waits until a pass has moved at most this share of the rows
  // A fit has nearly converged once a pass moves less than this share of the rows. Bounds are then
  // tried, whatever `min_passes` and a sample of the rows say. 0 turns that rule off.
  double nearly_converged_share;
  bool worthwhile; // whether a pass is long enough for bounds to save any time
} ck_yinyang_config;

CK_SHARED int32_t ck_centre_at(const int32_t *order, int32_t position) {
  return order == NULL ? position : order[position];
}

// A GPU stores the lower bounds group by group, so that neighbouring threads read adjacent ones.
// The CPU stores them row by row.
CK_SHARED float *ck_lower_at(const ck_yinyang_bounds *bounds, int64_t row, int32_t group) {
#ifdef __CUDA_ARCH__
  return bounds->lower + group * bounds->rows + row;
#else
  return bounds->lower + row * bounds->groups + group;
#endif
}

CK_SHARED uint64_t ck_all_groups(const ck_yinyang_bounds *bounds) {
  return UINT64_MAX >> (CK_MAX_GROUPS - bounds->groups);
}

// distance + drift, rounded up, for floats or for vectors of them. A group may hold a nearer centre
// only if its stored lower bound is at most this sum of the upper bound and its total drift.
#define CK_PLUS_DRIFT(distance, drift) (((distance) + (drift)) * CK_REL_MARGIN)

// The same, but a drift of 0 leaves the distance as it is.
CK_SHARED float ck_add_drift(float distance, float drift) {
  return drift > 0 ? CK_PLUS_DRIFT(distance, drift) : distance;
}

// Adds its centre's drift to a row's upper bound, and returns a bit for each group that may hold a
// nearer centre. A group is skipped if neither it nor the row's centre has moved: the last pass
// decided between them, however close they were.
CK_SHARED uint64_t ck_unpruned_groups(const ck_yinyang_bounds *bounds, int64_t row, int32_t label) {
  const float drift = bounds->drifts[label];
  const float upper = ck_add_drift(bounds->upper[row], drift);
  uint64_t groups = 0;
#ifdef __CUDA_ARCH__
#pragma unroll 8
#endif
  for (int32_t g = 0; g < bounds->groups; g++) {
    const uint32_t near =
        *ck_lower_at(bounds, row, g) <= CK_PLUS_DRIFT(upper, bounds->total_drifts[g]);
    const uint32_t moved = drift + bounds->group_drifts[g] > 0;
    groups |= (uint64_t)(near & moved) << g;
  }
  bounds->upper[row] = upper;
  return groups;
}

// A row that has any unpruned group must examine its own centre's group too.
CK_SHARED uint64_t ck_with_own_group(const ck_yinyang_bounds *bounds, uint64_t unpruned,
                                     int32_t label) {
  return unpruned == 0 ? 0
                       : unpruned | (uint64_t)1 << (bounds->positions[label] / bounds->group_size);
}

CK_SHARED uint64_t ck_groups_to_examine(const ck_yinyang_bounds *bounds, int64_t row,
                                        int32_t label) {
  return ck_with_own_group(bounds, ck_unpruned_groups(bounds, row, label), label);
}

// Turns one row's scores into lower bounds on distances, by steps 1 and 2 of math/error_bound.h.
// The allowance for error holds only for centres within `cap` of the row. A bound is never above
// `cap`, so it holds for the other centres too.
typedef struct {
  float square; // the row's squared norm, less the allowance for arithmetic
  float residuals;
  float cap;
} ck_lower_rule;

// A cap of a few times the row's norm loses little. For a row near the origin, the 64 adds a few
// typical cells.
CK_SHARED ck_lower_rule ck_lower_rule_of(const ck_filter *filter, ck_rounded row) {
  const float cap = 4 * ck_sqrt(row.square) + 64;
  const ck_allowance allowance = ck_allowance_within(filter, row, cap);
  const ck_lower_rule rule = {row.square - allowance.noise, allowance.residuals, cap};
  return rule;
}

// Sets a row's lower bound for a group, given that no centre of it scores below `score`, except
// perhaps the row's own.
CK_SHARED void ck_set_lower(const ck_yinyang_bounds *bounds, int64_t row, ck_lower_rule rule,
                            int32_t group, float score) {
  const float lower =
      ck_least(ck_sqrt(rule.square + 2 * score) * (1 - 0x1p-20F) - rule.residuals, rule.cap);
  *ck_lower_at(bounds, row, group) =
      ((lower > 0 ? lower : 0) + bounds->total_drifts[group]) * (1 - 0x1p-22F);
}

#endif
