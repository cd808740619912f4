// Lays out exact sums: each column gets as many limbs as its range of bits needs.
#include "data.h"

// Neighbouring columns interleave their limbs, so that a warp's additions to one limb fill whole
// 32-byte sectors. A column of extreme range widens only its own group.
enum { GROUP = 4 };

static ck_field field_for(ck_range range, int32_t first, int32_t step) {
  if (range.low > range.high)
    return (ck_field){0, 1, first, step};
  return (ck_field){range.low, (int32_t)ck_ceil_div(range.high - range.low, 32), first, step};
}

ck_status ck_stats_open(ck_scope *scope, const ck_data *data, const ck_range *ranges,
                        int32_t columns, int32_t k, ck_stats *stats) {
  ck_field *host = CK_TAKE_HOST(scope, ck_field, columns);
  ck_field *fields = CK_TAKE(scope, ck_field, columns);
  CK_TRY(ck_scope_check(scope));
  const ck_range factor = data->weights == NULL ? (ck_range){0, 0} : data->weight_range;
  int32_t width = 0;
  for (int32_t first = 0; first < columns; first += GROUP) {
    const int32_t group = (int32_t)ck_min(GROUP, columns - first);
    int32_t limbs = 0;
    for (int32_t j = first; j < first + group; j++) {
      const ck_range products = {ranges[j].low + factor.low, ranges[j].high + factor.high};
      host[j] = field_for(products, width + j - first, group);
      limbs = (int32_t)ck_max(limbs, host[j].limbs);
    }
    width += limbs * group;
  }
  *stats = (ck_stats){.width = ck_round_up(width, ck_min(GROUP, columns)),
                      .k = k,
                      .columns = columns,
                      .fields = fields,
                      .weight = field_for(data->weight_range, 0, 1)};
  stats->size = ck_weight_cell(stats, k + 1) + 1;
  stats->cells = CK_TAKE(scope, int64_t, stats->size);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_put(data, fields, host, CK_BYTES(host, columns)));
  return data->ops->fill(data->backend, stats->cells, 0, CK_BYTES(stats->cells, stats->size));
}
