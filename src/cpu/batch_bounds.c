// A clear row takes the allowance of the batch's worst row, which saves several square roots. That
// loses little, since it is less than the margin by which the row is clear.
#include "cpu/batch_bounds.h"

#include "core/base/base.h"
#include "core/math/error_bound.h"
#include "core/math/float_bits.h"
#include "core/math/yinyang.h"
#include "cpu/assign_args.h"
#include "cpu/batch.h"
#include "cpu/prepared.h"

#include <math.h>

void ck_set_batch_bounds(const ck_assign_args *args, const ck_batch *batch,
                         const ck_batch_scores *scores) {
  const ck_cpu_operands *operands = &args->operands;
  const ck_yinyang_bounds bounds = *args->bounds;
  const int32_t width = operands->kernel->panel_rows;
  const ck_allowance any = ck_allowance_within(&operands->centres.filter, batch->worst, INFINITY);
  for (int32_t p = 0, i = 0; p < batch->panels; p++)
    for (const int64_t end = ck_min(i + width, batch->count); i < end; i++) {
      const int32_t row = batch->rows[i];
      const ck_rounded own = operands->rows.rounded[row];
      ck_lower_rule rule = {own.square - any.noise, any.residuals, INFINITY};
      if (scores->clear[i])
        bounds.upper[row] = ck_upper_within(any, own.square, scores->best[i]);
      else
        rule = ck_lower_rule_of(&operands->centres.filter, own);
      for (uint32_t groups = batch->groups[p]; groups != 0; groups &= groups - 1) {
        const int32_t group = ck_trailing_zeros(groups);
        ck_set_lower(&bounds, row, rule, group, scores->rest[group][i]);
      }
    }
}
