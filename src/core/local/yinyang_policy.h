// Labels the rows pass after pass, with bounds while they save time.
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
  double skipped;  // passes' worth of rows and centres, over all runs
  ck_scope memory; // of the bounds
  ck_yinyang_bounds bounds;
  bool active;
  int32_t unreviewed; // passes with bounds
  int64_t passes;
  int64_t next_trial;
  double plain_seconds; // the last labelling without bounds
  double saved;         // by bounds lately, in such labellings
} ck_yinyang_policy;

// Forgets the bounds, for a new run. The owner closes `memory` in the end.
void ck_yinyang_restart(ck_yinyang_policy *policy, const ck_dataset *data, double yinyang_t,
                        bool forced);

// Fills data->nearest, which must be left as it is between calls. `moved` is the share of the rows
// that the last pass moved.
ck_status ck_yinyang_assign(ck_yinyang_policy *policy, const double *centres, int32_t k,
                            double moved);

#endif
