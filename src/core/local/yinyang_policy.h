// Labels the rows in pass after pass, using Yinyang bounds for as long as they save time.
#ifndef CK_CORE_LOCAL_YINYANG_POLICY_H
#define CK_CORE_LOCAL_YINYANG_POLICY_H

#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/local/dataset.h"
#include "core/math/yinyang.h"

typedef struct {
  const ck_dataset *data;
  double yinyang_t;
  bool forced;
  double skipped;  // the work that bounds have spared, in passes, over all runs
  ck_scope memory; // of the bounds
  ck_yinyang_bounds bounds;
  bool active;
  bool nearly_converged;
  double moved_at_trial; // the share of moving rows that led to the latest trial since then
  int32_t unreviewed;    // passes with bounds since the last review
  int64_t passes;
  int64_t next_trial;
  double plain_seconds; // of the last labelling without bounds
  double saved;         // the time that bounds have saved lately, as a multiple of that
} ck_yinyang_policy;

// Drops the bounds, for a new run of Lloyd's iteration. `forced` keeps them on from the first pass.
// The owner of the policy closes `memory` in the end.
void ck_yinyang_restart(ck_yinyang_policy *policy, const ck_dataset *data, double yinyang_t,
                        bool forced);

// Fills data->nearest, which nothing else may write between calls. `moved` is the share of the rows
// that the previous pass moved.
ck_status ck_yinyang_assign(ck_yinyang_policy *policy, const double *centres, int32_t k,
                            double moved);

#endif
