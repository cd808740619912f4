// Each cluster's exact sums and weight in one flat buffer of limbs, and the steps on it that all
// back ends share. Two buffers of the same layout are merged by adding them cell by cell.
#ifndef CK_CORE_MATH_CLUSTER_SUMS_H
#define CK_CORE_MATH_CLUSTER_SUMS_H

#include "core/base/base.h"
#include "core/math/exact_sum.h"
#include "core/math/float_bits.h"

// `cells` holds k records of column sums, one for each cluster; then the k clusters' weights; then
// the total weight of the rows that changed cluster; and last the number of those rows.
typedef struct {
  int64_t *cells;
  int64_t size;  // of `cells`
  int64_t width; // cells in a record
  int32_t k;
  int32_t columns;
  const ck_limb_layout *layouts; // where each column's sum lies in a record
  ck_limb_layout weight;
} ck_cluster_sums;

CK_SHARED int64_t ck_weight_cell(const ck_cluster_sums *sums, int32_t cluster) {
  return sums->k * sums->width + (int64_t)cluster * sums->weight.limbs;
}

// A row's weight in binary form: 1 if `weights` is NULL. A weight of zero has `digits` 0.
CK_SHARED ck_binary ck_row_weight(const double *weights, int64_t row) {
  const ck_binary plain = {weights == NULL ? 1U : 0U, 0, false};
  return weights == NULL || weights[row] == 0 ? plain : ck_split(weights[row]);
}

CK_SHARED void ck_add_weight(const ck_cluster_sums *sums, int64_t *cells, int32_t cluster,
                             ck_binary weight, int64_t sign) {
  ck_add_digits(cells + ck_weight_cell(sums, cluster), sums->weight, weight.digits,
                weight.exponent - sums->weight.low, sign);
}

CK_SHARED ck_double_double ck_cluster_weight(const ck_cluster_sums *sums, int32_t cluster) {
  return ck_exact_read(sums->cells + ck_weight_cell(sums, cluster), sums->weight);
}

// `weights` are the cells from the first weight on, or a copy of them. A row that leaves a cluster
// subtracts from each limb exactly what it added, so all limbs of an empty cluster's weight are
// zero.
CK_SHARED bool ck_is_empty(const int64_t *weights, ck_limb_layout layout, int32_t cluster) {
  int64_t any = 0;
  for (int32_t i = 0; i < layout.limbs; i++)
    any |= weights[(int64_t)cluster * layout.limbs + i];
  return any == 0;
}

// One cell of the mean of a cluster whose weight is positive.
CK_SHARED double ck_mean(const ck_cluster_sums *sums, int32_t cluster, int32_t column,
                         ck_double_double weight) {
  return ck_quotient(ck_exact_read(sums->cells + cluster * sums->width, sums->layouts[column]),
                     weight);
}

#endif
