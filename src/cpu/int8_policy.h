// Decides when the 8-bit filter goes before the one in single precision. That never changes a
// result.
//
// Shapes decide what is quantised at all. The data decides the rest: each pair that 8 bits do not
// rule out needs a score in single precision, and with heavy tails or columns of mixed scales those
// can cost more than the filter saves. So each thread counts the work saved, and leaves the 8-bit
// filter while that is negative. It tries again when the loss is a small share of the work since.
//
// Work is counted in terms: one is a column of one pair of a row and a centre, in single precision.
// The constants are fitted to timings of the kernels for AVX2 and AVX-512 VNNI, on AMD's Zen 4.
// ck_cpu_int8() in state.h decides which 8-bit kernel is used.
#ifndef CK_CPU_INT8_POLICY_H
#define CK_CPU_INT8_POLICY_H

#include "core/base/base.h"
#include "core/base/host.h"
#include "core/math/int8_bound.h"
#include "cpu/prepared.h"
#include "cpu/state.h"
#include "cpu/yinyang_sizes.h"

enum {
  CK_INT8_MIN_COLUMNS = 12,
  CK_INT8_MIN_ROWS = 512, // fewer do not repay quantising the centres
  CK_INT8_MIN_CENTRES = 32,
  CK_STORED_MAX_CENTRES = 256, // with more, packing is a small share of a pass
  CK_STORED_MAX_COLUMNS = 512, // so that a panel can be packed on the stack
  CK_INT8_FIRST_SAVINGS = 1 << 20,
  CK_INT8_MAX_SAVINGS = 1 << 26,
  CK_INT8_RETRY_SHARE = 64
};

// The work of one pair's score in single precision, apart from a tile.
static inline int64_t ck_pair_terms(int32_t columns) {
  return 3 * (int64_t)columns + 800;
}

// What 8 bits add to the work of labelling a row, from a stored panel or from one that is packed.
static inline int64_t ck_int8_row_terms(int32_t columns, bool stored) {
  return stored ? 8 * (int64_t)columns : 16 * (int64_t)columns + 200;
}

// What 8 bits save in comparing a row with one centre, before any such pair.
static inline int64_t ck_int8_saving(const ck_int8_kernel *int8, int32_t columns) {
  return columns - (int64_t)ck_int8_steps(columns) * CK_STEP_COLUMNS / int8->speedup -
         (int8->short_sums ? 6 : 3);
}

static inline bool ck_int8_suits_rows(const ck_cpu *cpu, int32_t columns, int64_t rows) {
  return cpu->int8 != NULL && columns <= CK_INT8_MAX_COLUMNS &&
         (cpu->forces_int8 || (columns >= CK_INT8_MIN_COLUMNS && rows >= CK_INT8_MIN_ROWS));
}

// Whether labelling a row saves more work than it adds, if every other row needs a pair.
static inline bool ck_int8_suits_centres(const ck_cpu *cpu, int32_t columns, int32_t k,
                                         bool stored) {
  return cpu->forces_int8 || (k >= CK_INT8_MIN_CENTRES &&
                              k * ck_int8_saving(ck_cpu_int8(cpu, columns), columns) >
                                  ck_int8_row_terms(columns, stored) + ck_pair_terms(columns) / 2);
}

// The bytes that stored panels take for each row.
static inline int64_t ck_stored_row_bytes(int32_t columns) {
  return (int64_t)ck_int8_steps(columns) * CK_STEP_COLUMNS;
}

// Whether a fit keeps its rows' 8-bit panels, rather than packing them again in each pass. They
// must leave enough of a row's `optional_bytes` for bounds.
static inline bool ck_int8_stores_panels(const ck_cpu *cpu, int32_t columns, int32_t k,
                                         int64_t optional_bytes) {
  return cpu->int8 != NULL && k > 0 && k <= CK_STORED_MAX_CENTRES &&
         columns <= CK_STORED_MAX_COLUMNS && ck_int8_suits_centres(cpu, columns, k, true) &&
         ck_stored_row_bytes(columns) + ck_full_bounds_bytes(cpu->kernel, columns, k) <=
             optional_bytes;
}

// Whether this thread should use 8 bits for so many pairs of a row and a centre.
static inline bool ck_int8_is_wanted(const ck_cpu_operands *operands, int64_t pairs) {
  if (operands->int8 == NULL || operands->forces_int8)
    return operands->int8 != NULL;
  int64_t *saved = &operands->centres.int8_savings[ck_thread_index()].terms;
  if (*saved >= 0)
    return true;
  *saved += pairs * operands->columns / CK_INT8_RETRY_SHARE;
  return false;
}

// Adds to the work that this thread has saved. A loss is negative.
static inline void ck_int8_record(const ck_cpu_operands *operands, int64_t terms) {
  int64_t *saved = &operands->centres.int8_savings[ck_thread_index()].terms;
  *saved = ck_min(*saved + terms, CK_INT8_MAX_SAVINGS);
}

#endif
