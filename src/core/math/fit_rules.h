// The stages and endings of a fit, and the rules of Lloyd's iteration that do not depend on where
// the rows are.
#ifndef CK_CORE_MATH_FIT_RULES_H
#define CK_CORE_MATH_FIT_RULES_H

#include "core/base/base.h"
#include "core/math/exact_sum.h"
#include "core/math/float_bits.h"

#include <math.h>

// A fit records how many rows were moved by each of its first passes.
enum { CK_RECORDED_PASSES = 1000 };

typedef enum { CK_INIT_PLUSPLUS, CK_INIT_AFKMC2, CK_INIT_RANDOM, CK_INIT_GIVEN } ck_init;

// What follows once the tolerance has stopped Lloyd's iteration. Mini-batches ignore it.
typedef enum {
  CK_FINISH_NONE,
  CK_FINISH_HARTIGAN,       // passes to a fixed point, then single moves; large jobs have a limit
  CK_FINISH_LLOYD_UNLIMITED // passes to a fixed point, however large the job
} ck_finish_kind;

typedef enum {
  CK_ENDED_AT_START,     // a tolerance of 1 returned the start
  CK_ENDED_AT_TOLERANCE, // although the last pass moved some rows
  CK_ENDED_AT_FIXED_POINT,
  CK_ENDED_WITHOUT_MOVES,  // at a fixed point where no single move lowers the inertia
  CK_ENDED_AT_MAX_UPDATES, // before the tolerance was met: the fit has not converged
  // A limit stopped the finishing. The fit is at a fixed point if `moved_share` is 0.
  CK_ENDED_FINISHING_AT_MAX_UPDATES,
  CK_ENDED_FINISHING_AT_WORK_LIMIT
} ck_ending;

// What a pass was run for.
typedef enum {
  CK_STAGE_FITTING,     // up to the tolerance, or in refining
  CK_STAGE_FINISHING,   // towards a fixed point
  CK_STAGE_SINGLE_MOVES // after a round of single moves
} ck_stage;

// How many times in one pass empty clusters get the farthest rows of other clusters.
enum { CK_FARTHEST_ATTEMPTS = 3 };

// The share of the total weight that a pass moved. One too small for a double still counts as more
// than none.
CK_SHARED double ck_share_moved(ck_double_double moved, ck_double_double total) {
  return moved.head == 0 ? 0 : fmax(ck_quotient(moved, total), 0x1p-1074);
}

// How Lloyd's iteration would end after a pass. It goes on only after CK_ENDED_AT_MAX_UPDATES.
CK_SHARED ck_ending ck_lloyd_ending(double moved_share, double tolerance) {
  return tolerance >= 1             ? CK_ENDED_AT_START
         : moved_share == 0         ? CK_ENDED_AT_FIXED_POINT
         : moved_share <= tolerance ? CK_ENDED_AT_TOLERANCE
                                    : CK_ENDED_AT_MAX_UPDATES;
}

CK_SHARED bool ck_is_to_finish(ck_finish_kind finish, ck_ending ending) {
  return finish != CK_FINISH_NONE && ending != CK_ENDED_AT_MAX_UPDATES;
}

CK_SHARED bool ck_inertia_less(ck_double_double a, ck_double_double b) {
  return a.head == 0 || b.head == 0 ? a.head < b.head
                                    : ck_scale(a.head, a.exponent - b.exponent) < b.head;
}

#endif
