// Labels a batch by the filter in single precision.
#ifndef CK_CPU_ASSIGN_SINGLE_H
#define CK_CPU_ASSIGN_SINGLE_H

#include "cpu/batch.h"
#include "cpu/batch_bounds.h"
#include "cpu/recheck.h"

// Each row gets its label, or is queued for the recheck. `panels` has space for the whole batch.
void ck_assign_in_single(ck_recheck_queue *recheck, const ck_batch *batch, float *panels,
                         ck_batch_scores *scores);

#endif
