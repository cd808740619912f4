// The sizes of Yinyang bounds on the CPU. They share one budget with the stored 8-bit panels.
#ifndef CK_CPU_YINYANG_SIZES_H
#define CK_CPU_YINYANG_SIZES_H

#include "core/base/base.h"
#include "core/math/yinyang.h"
#include "cpu/kernels/kernel.h"

enum { CK_CPU_MAX_GROUPS = 32 }; // a set of groups fits one lane of a vector

// The bytes that a row may take for its bounds and its share of a stored panel, out of the `spare`
// bytes that the memory plan leaves it. From 32 columns on, this keeps all that the back end adds
// within 0.8 times the bytes of the row's doubles. The plan's estimate for a row is high enough to
// cover bounds with one group.
static inline int64_t ck_optional_row_bytes(int32_t columns, int64_t spare) {
  return ck_clamp(spare, 2 * sizeof(float), ck_max(36, 2 * (int64_t)columns - 32));
}

// Updating a row's bound for one group costs about as much as filtering 1,024 cells of centres, so
// a group has at least twice that many.
static inline int32_t ck_min_group_size(const ck_kernel *kernel, int32_t columns) {
  return (int32_t)ck_round_up(ck_ceil_div(2048, (int64_t)columns + 8), kernel->tile_centres);
}

// The bytes of a row's bounds, if they have as many groups as are worth having.
static inline int64_t ck_full_bounds_bytes(const ck_kernel *kernel, int32_t columns, int32_t k) {
  const int64_t groups =
      ck_min(ck_ceil_div(k, ck_min_group_size(kernel, columns)), CK_CPU_MAX_GROUPS);
  return (1 + groups) * (int64_t)sizeof(float);
}

#endif
