// The arguments of one assignment or range search, which all of its threads read. The two differ
// only in what they keep of a row's candidates, so they share their code.
#ifndef CK_CPU_ASSIGN_ARGS_H
#define CK_CPU_ASSIGN_ARGS_H

#include "core/data/kmeans_args.h"
#include "core/data/span.h"
#include "core/math/yinyang.h"
#include "cpu/prepared.h"

typedef struct {
  ck_cpu_operands operands;
  ck_span span;
  // For an assignment:
  int32_t *nearest;                // each slot's label; NULL marks a range search
  const ck_yinyang_bounds *bounds; // or NULL
  // For a range search:
  const double *limits; // for each slot, the reference distance that a pair must be below
  ck_pairs found;
} ck_assign_args;

#endif
