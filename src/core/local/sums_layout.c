// Lays out exact sums: each column gets as many limbs as its range of bits needs.
#include "core/local/sums_layout.h"

#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/local/dataset.h"
#include "core/math/cluster_sums.h"
#include "core/math/exact_sum.h"
#include "core/math/float_bits.h"

// Neighbouring columns interleave their limbs, so that a warp's additions to one limb fill whole
// 32-byte sectors. A column of extreme range widens only its own group.
enum { GROUP = 4 };

ck_dataset ck_reweighted(const ck_dataset *data, bool weighted, ck_range weight_range) {
  ck_dataset other = *data;
  other.weighted = weighted;
  other.weights = NULL;
  other.weight_range = weight_range;
  return other;
}

ck_dataset ck_unweighted(const ck_dataset *data) {
  return ck_reweighted(data, false, ck_range_of(1));
}

ck_cluster_sums ck_lay_out_sums(const ck_dataset *data, const ck_range *ranges, int32_t columns,
                                int32_t k, ck_limb_layout *fields) {
  const ck_range factor = data->weighted ? data->weight_range : (ck_range){0, 0};
  int32_t width = 0;
  for (int32_t first = 0; first < columns; first += GROUP) {
    const int32_t group = (int32_t)ck_min(GROUP, columns - first);
    int32_t limbs = 0;
    for (int32_t j = first; j < first + group; j++) {
      const ck_range products = {ranges[j].low + factor.low, ranges[j].high + factor.high};
      fields[j] = ck_limbs_for(products, width + j - first, group);
      limbs = (int32_t)ck_max(limbs, fields[j].limbs);
    }
    width += limbs * group;
  }
  ck_cluster_sums sums = {.width = ck_round_up(width, ck_min(GROUP, columns)),
                          .k = k,
                          .columns = columns,
                          .layouts = fields,
                          .weight = ck_limbs_for(data->weight_range, 0, 1)};
  sums.size = ck_weight_cell(&sums, k + 1) + 1;
  return sums;
}

ck_status ck_sums_reopen(ck_scope *scope, const ck_dataset *data, const ck_range *ranges,
                         int32_t columns, int32_t k, ck_cluster_sums *sums) {
  int64_t *cells = sums->cells;
  ck_limb_layout *host = CK_ALLOC_HOST(scope, ck_limb_layout, columns);
  ck_limb_layout *fields = CK_ALLOC(scope, ck_limb_layout, columns);
  CK_TRY(ck_scope_check(scope));
  *sums = ck_lay_out_sums(data, ranges, columns, k, host);
  sums->layouts = fields;
  sums->cells = cells != NULL ? cells : CK_ALLOC(scope, int64_t, sums->size);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_upload(data, fields, host, CK_BYTES(host, columns)));
  return data->ops->memory.fill(data->backend, sums->cells, 0, CK_BYTES(sums->cells, sums->size));
}

ck_status ck_sums_open(ck_scope *scope, const ck_dataset *data, const ck_range *ranges,
                       int32_t columns, int32_t k, ck_cluster_sums *sums) {
  sums->cells = NULL;
  return ck_sums_reopen(scope, data, ranges, columns, k, sums);
}
