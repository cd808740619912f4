// Keeps a dataset's prepared rows and centres, and runs the back end's filter on them.
#include "core/local/assign.h"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/data/kmeans_args.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/local/dataset.h"
#include "core/math/prices.h"

ck_prepared ck_prepared_open(ck_backend *backend) {
  return (ck_prepared){.row_memory = ck_scope_open(backend),
                       .centre_memory = ck_scope_open(backend)};
}

void ck_free_prepared_centres(ck_prepared *prepared) {
  (void)ck_scope_close(&prepared->centre_memory, CK_OK);
  prepared->centres = NULL;
  prepared->capacity = 0;
}

ck_status ck_prepared_close(ck_prepared *prepared, ck_status status) {
  ck_free_prepared_centres(prepared);
  prepared->rows = NULL;
  return ck_scope_close(&prepared->row_memory, status);
}

ck_status ck_prepare_rows(const ck_dataset *data, ck_planned_fit fit) {
  const ck_filter_ops *filter = &data->ops->filter;
  ck_prepared *prepared = data->prepared;
  (void)ck_prepared_close(prepared, CK_OK);
  CK_TRY(filter->open_rows(data->backend, &prepared->row_memory, data->matrix, data->frame, fit,
                           &prepared->rows));
  CK_FOR_BLOCKS(data, ck_all_rows(data), 0,
                filter->set_rows(data->backend, prepared->rows, block.span))
  return CK_OK;
}

ck_status ck_prepare_centres(const ck_dataset *data, const double *centres, int32_t k,
                             const int32_t *order) {
  const ck_filter_ops *filter = &data->ops->filter;
  ck_prepared *prepared = data->prepared;
  if (k > prepared->capacity) {
    ck_free_prepared_centres(prepared);
    CK_TRY(filter->open_centres(data->backend, &prepared->centre_memory, prepared->rows, k,
                                &prepared->centres));
    prepared->capacity = k;
  }
  return filter->set_centres(data->backend, prepared->centres,
                             ck_doubles(centres, k, data->matrix.columns), order);
}

ck_status ck_assign(const ck_dataset *data, ck_span span, const double *centres, int32_t k,
                    int32_t *nearest) {
  const ck_prepared *prepared = data->prepared;
  CK_TRY(ck_prepare_centres(data, centres, k, NULL));
  CK_FOR_BLOCKS(data, span, k,
                data->ops->kmeans.assign(data->backend, prepared->rows, prepared->centres,
                                         block.span, nearest))
  return CK_OK;
}

ck_status ck_range_search(const ck_dataset *data, ck_span span, const double *centres, int32_t k,
                          const double *limits, ck_pairs found, int64_t *count) {
  const ck_prepared *prepared = data->prepared;
  CK_TRY(data->ops->memory.fill(data->backend, found.count, 0, sizeof *count));
  CK_TRY(ck_prepare_centres(data, centres, k, NULL));
  CK_FOR_BLOCKS(data, span, k,
                data->ops->kmeans.range_search(data->backend, prepared->rows, prepared->centres,
                                               block.span, limits, found))
  return ck_download(data, count, found.count, sizeof *count);
}

ck_status ck_priced_search(const ck_dataset *data, ck_span span, const double *centres, int32_t k,
                           ck_priced_args args, int64_t *count) {
  const ck_prepared *prepared = data->prepared;
  CK_TRY(data->ops->memory.fill(data->backend, args.found.count, 0, sizeof *count));
  CK_TRY(ck_prepare_centres(data, centres, k, NULL));
  CK_FOR_BLOCKS(data, span, k,
                data->ops->kmeans.priced_search(data->backend, prepared->rows, prepared->centres,
                                                block.span, args))
  return ck_download(data, count, args.found.count, sizeof *count);
}
