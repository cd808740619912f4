// Labels a batch by a cascade that starts with the 8-bit filter.
#ifndef CK_CPU_ASSIGN_INT8_H
#define CK_CPU_ASSIGN_INT8_H

#include "core/base/arena.h"
#include "cpu/assign_args.h"
#include "cpu/batch.h"
#include "cpu/batch_bounds.h"
#include "cpu/near_pairs.h"

// One thread's buffers.
typedef struct ck_int8_labeller ck_int8_labeller;

// Allocates for batches of up to `rows` rows. The caller checks the arena.
ck_int8_labeller *ck_int8_labeller_open(ck_arena *arena, const ck_assign_args *args, int64_t rows,
                                        ck_batch_scores *for_bounds);

// Labels all rows of the batch and returns true. If the 8-bit filter is not wanted, or leaves too
// many survivors, it returns false instead, and has changed no Yinyang bound.
bool ck_assign_in_int8(ck_int8_labeller *self, ck_pair_finder *finder, const ck_batch *batch);

#endif
