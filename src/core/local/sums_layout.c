// Lays out exact sums: each column gets as many limbs as its range of bits needs.
#include "core/local/dataset.h"

// Neighbouring columns interleave their limbs, so that a warp's additions to one limb fill whole
// 32-byte sectors. A column of extreme range widens only its own group.
enum { GROUP = 4 };

static ck_field field_for(ck_range range, int32_t first, int32_t step) {
  if (range.low > range.high)
    return (ck_field){0, 1, first, step};
  return (ck_field){range.low, (int32_t)ck_ceil_div(range.high - range.low, 32), first, step};
}

ck_data ck_unweighted(const ck_data *data) {
  ck_data plain = *data;
  plain.weighted = false;
  plain.weights = NULL;
  plain.weight_range = ck_range_of(1);
  return plain;
}

ck_stats ck_lay_out_stats(const ck_data *data, const ck_range *ranges, int32_t columns, int32_t k,
                          ck_field *fields) {
  const ck_range factor = data->weighted ? data->weight_range : (ck_range){0, 0};
  int32_t width = 0;
  for (int32_t first = 0; first < columns; first += GROUP) {
    const int32_t group = (int32_t)ck_min(GROUP, columns - first);
    int32_t limbs = 0;
    for (int32_t j = first; j < first + group; j++) {
      const ck_range products = {ranges[j].low + factor.low, ranges[j].high + factor.high};
      fields[j] = field_for(products, width + j - first, group);
      limbs = (int32_t)ck_max(limbs, fields[j].limbs);
    }
    width += limbs * group;
  }
  ck_stats stats = {.width = ck_round_up(width, ck_min(GROUP, columns)),
                    .k = k,
                    .columns = columns,
                    .fields = fields,
                    .weight = field_for(data->weight_range, 0, 1)};
  stats.size = ck_weight_cell(&stats, k + 1) + 1;
  return stats;
}

ck_status ck_stats_reopen(ck_scope *scope, const ck_data *data, const ck_range *ranges,
                          int32_t columns, int32_t k, ck_stats *stats) {
  int64_t *cells = stats->cells;
  ck_field *host = CK_TAKE_HOST(scope, ck_field, columns);
  ck_field *fields = CK_TAKE(scope, ck_field, columns);
  CK_TRY(ck_scope_check(scope));
  *stats = ck_lay_out_stats(data, ranges, columns, k, host);
  stats->fields = fields;
  stats->cells = cells != NULL ? cells : CK_TAKE(scope, int64_t, stats->size);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(ck_put(data, fields, host, CK_BYTES(host, columns)));
  return data->ops->fill(data->backend, stats->cells, 0, CK_BYTES(stats->cells, stats->size));
}

ck_status ck_stats_open(ck_scope *scope, const ck_data *data, const ck_range *ranges,
                        int32_t columns, int32_t k, ck_stats *stats) {
  stats->cells = NULL;
  return ck_stats_reopen(scope, data, ranges, columns, k, stats);
}
