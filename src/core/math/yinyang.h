// Bounds that carry over from pass to pass, so that a row skips the groups of centres that cannot
// have come nearer than its own (Ding and others, "Yinyang K-Means", 2015).
//
// All are true distances in the frame's units, rounded outwards. A group is a run of positions in
// the order in which the filter holds the centres, so skipping one skips whole tiles.
#ifndef CK_CORE_MATH_YINYANG_H
#define CK_CORE_MATH_YINYANG_H

#include "core/base/base.h"
#include "core/math/error_bound.h"

enum { CK_MAX_GROUPS = 32 };

typedef struct {
  int32_t groups;
  int32_t group_size;
  const int32_t *order;     // the centre at each position
  const int32_t *positions; // and the reverse
  double *previous;         // the centres of the last pass
  float *drifts;            // how far each centre has moved since; 0 only if not at all
  float *group_drifts;      // the most in each group
  float *total_drifts;      // their sum over all passes
  float *upper;             // for each row, to its own centre
  // For each row and group, to the group's centres other than the row's own. It is stored with the
  // group's travel added, so that it ages without being written.
  float *lower;
  int64_t *examined; // counts pairs of a row and a group
  bool initialised;  // if not, every row examines every group
} ck_yinyang_bounds;

// What a back end can offer: groups of whole tiles, and memory for each row.
typedef struct {
  int32_t tile_centres;
  int32_t min_group_size; // that is worth a bound
  int64_t bytes_per_row;
  int32_t block_factor; // primed blocks are this much longer, so that their rows sort into runs
  int32_t min_passes;   // passes before a first trial, if a failed one costs several
  bool worthwhile;      // a pass of this size costs enough for bounds to save any of it
} ck_yinyang_config;

CK_SHARED int32_t ck_centre_at(const int32_t *order, int32_t position) {
  return order == NULL ? position : order[position];
}

CK_SHARED uint32_t ck_all_groups(const ck_yinyang_bounds *bounds) {
  return UINT32_MAX >> (CK_MAX_GROUPS - bounds->groups);
}

CK_SHARED float ck_add_drift(float distance, float drift) {
  return drift > 0 ? (distance + drift) * CK_REL_MARGIN : distance;
}

// Ages a row's upper bound, and returns a bit for each group that it must examine. If neither its
// centre nor a group has moved, the last pass settled that pair, however close it was.
CK_SHARED uint32_t ck_groups_to_examine(const ck_yinyang_bounds *bounds, int64_t row,
                                        int32_t label) {
  const float drift = bounds->drifts[label];
  const float upper = ck_add_drift(bounds->upper[row], drift);
  const float *lower = bounds->lower + row * bounds->groups;
  uint32_t groups = 0;
#ifdef __CUDA_ARCH__
#pragma unroll 8
#endif
  for (int32_t g = 0; g < bounds->groups; g++) {
    const uint32_t near = lower[g] <= (upper + bounds->total_drifts[g]) * CK_REL_MARGIN;
    const uint32_t moved = drift + bounds->group_drifts[g] > 0;
    groups |= (near & moved) << g;
  }
  bounds->upper[row] = upper;
  return groups == 0 ? 0 : groups | 1U << (bounds->positions[label] / bounds->group_size);
}

// How one row's scores become lower bounds. The allowance holds for the centres within `cap`, and
// the others are beyond the bound anyway.
typedef struct {
  float square; // less the noise
  float residuals;
  float cap;
} ck_lower_rule;

// A few times the row's norm is far enough, or for a row near the origin a few typical cells.
CK_SHARED ck_lower_rule ck_lower_rule_of(const ck_filter *filter, ck_rounded row) {
  const float cap = 4 * ck_sqrt(row.square) + 64;
  const ck_allowance allowance = ck_allowance_within(filter, row, cap);
  const ck_lower_rule rule = {row.square - allowance.noise, allowance.residuals, cap};
  return rule;
}

// Records that no centre of the group, the row's own apart, scores below `score`.
CK_SHARED void ck_set_lower(const ck_yinyang_bounds *bounds, int64_t row, ck_lower_rule rule,
                            int32_t group, float score) {
  const float lower =
      ck_least(ck_sqrt(rule.square + 2 * score) * (1 - 0x1p-20F) - rule.residuals, rule.cap);
  bounds->lower[row * bounds->groups + group] =
      ((lower > 0 ? lower : 0) + bounds->total_drifts[group]) * (1 - 0x1p-22F);
}

#endif
