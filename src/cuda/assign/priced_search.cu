// The filter takes no prices, so a priced search makes a table of all reference distances for some
// rows at a time, and lists their options from that.
#include "cuda/assign/priced_search.cuh"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/math/prices.h"
#include "core/math/topk.h"
#include "cuda/assign/total_distances.cuh"
#include "cuda/common/global_memory.cuh"
#include "cuda/common/launch.cuh"
#include "cuda/common/rates.cuh"
#include "cuda/common/state.cuh"
#include "cuda/common/transfer.cuh"
#include "cuda/filter/prepared.cuh"

namespace ck {

namespace {

// A thread owns one row, so that a warp reads adjacent distances to one centre.
__global__ void list_options_kernel(const double *table, ck_span span, int32_t k,
                                    ck_priced_args args) {
  const int64_t i = thread_index();
  if (i >= span.count)
    return;
  ck_row_options row;
  ck_start_options(&args, static_cast<int32_t>(span.first + i), &row);
  for (int32_t c = 0; c < k; c++)
    ck_show_centre(&args, c, table[c * span.count + i], &row);
  const int32_t count = ck_end_options(&args, &row);
  if (count == 0)
    return;
  ck_pair *to = args.found.pairs + atomicAdd(as_atomic(args.found.count), count);
  for (int32_t j = 0; j < count; j++)
    to[j] = row.pairs[j];
}

ck_status search(ck_scope *scope, ck_matrix matrix, ck_matrix centres, ck_span span,
                 ck_priced_args args) {
  constexpr int threads = 128;
  ck_backend *backend = scope->backend;
  Gpu &gpu = gpu_of(backend);
  const auto k = static_cast<int32_t>(centres.rows);
  const int64_t most = ck_table_rows(span.count, matrix.columns, k);
  double *by_row = CK_ALLOC(scope, double, (most * matrix.columns));
  double *by_column = CK_ALLOC(scope, double, (most * matrix.columns));
  double *table = CK_ALLOC(scope, double, (most * k));
  CK_TRY(ck_scope_check(scope));
  return for_each_batch(span, most, [&](ck_span part) {
    if (part.first > span.first)
      CK_TRY(wait_and_poll(gpu));
    const bool is_listed = part.list != nullptr;
    const ck_matrix from = is_listed ? matrix : ck_rows_from(matrix, part.first);
    const bool copies = is_listed || ck_is_narrow(&matrix);
    if (copies)
      CK_TRY(backend->ops->matrix.gather(
          backend, from, ck_span{0, part.count, is_listed ? part.list + part.first : nullptr},
          by_row));
    const ck_matrix rows = ck_doubles(copies ? by_row : from.values, part.count, matrix.columns);
    CK_TRY(transpose(backend, rows, 0, by_column));
    CK_TRY(all_distances(gpu, by_column, part.count, centres, table));
    return launch(gpu, list_options_kernel, Grid{ck_ceil_div(part.count, threads), threads}, table,
                  part, k, args);
  });
}

} // namespace

ck_status priced_search(ck_backend *backend, const ck_prepared_rows *rows,
                        const ck_prepared_centres *centres, ck_span span, ck_priced_args args) {
  ck_scope scope = ck_scope_open(backend);
  return ck_scope_close(
      &scope, search(&scope, rows_of(rows).matrix, centres_of(centres).matrix, span, args));
}

} // namespace ck
