// Labels a batch by the filter in single precision.
#ifndef CK_CPU_ASSIGN_SINGLE_H
#define CK_CPU_ASSIGN_SINGLE_H

#include "cpu/assign_args.h"
#include "cpu/batch.h"
#include "cpu/batch_bounds.h"
#include "cpu/kernels/kernel.h"
#include "cpu/recheck.h"

// Each row gets its label, or is queued for the recheck. `panels` has space for the whole batch.
void ck_assign_in_single(ck_recheck_queue *recheck, const ck_batch *batch, float *panels,
                         ck_batch_scores *scores);

// Only finds the two lowest scores, in one element of `lowest` for each panel. It takes no bounds.
void ck_find_lowest_scores(const ck_assign_args *args, const ck_batch *batch, float *panels,
                           ck_top2 *lowest);

#endif
