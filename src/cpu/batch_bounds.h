// Sets the Yinyang bounds of a batch's rows from their scores.
#ifndef CK_CPU_BATCH_BOUNDS_H
#define CK_CPU_BATCH_BOUNDS_H

#include "core/base/base.h"
#include "cpu/assign_args.h"
#include "cpu/batch.h"

// What a filter leaves for the bounds.
typedef struct {
  // Whether a row's best score is below its others by the batch's margin, and not that of a clamped
  // centre. If not, the filter has set the row's upper bound itself.
  bool clear[CK_BATCH_ROWS];
  float best[CK_BATCH_ROWS];
  // For each group that a row has examined, a lower bound on the scores of all centres but its own.
  float rest[][CK_BATCH_ROWS];
} ck_batch_scores;

void ck_set_batch_bounds(const ck_assign_args *args, const ck_batch *batch,
                         const ck_batch_scores *scores);

#endif
