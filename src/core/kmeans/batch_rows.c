// Copies the rows of many inputs to the back end in few transfers, has it check and prepare them,
// and lays out their sums.
#include "core/kmeans/batch_rows.h"

#include "core/array/array.h"
#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/backend/slab.h"
#include "core/base/base.h"
#include "core/base/hooks.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/matrix.h"
#include "core/data/source.h"
#include "core/data/view.h"
#include "core/io/load.h"
#include "core/local/dataset.h"
#include "core/local/sums_layout.h"
#include "core/math/cluster_sums.h"
#include "core/math/dtype.h"
#include "core/math/exact_sum.h"
#include "core/math/float_bits.h"
#include "core/math/normalise.h"
#include "core/math/problem.h"

#include <math.h>

#include <string.h>

// The host reads about this many cells between two polls, and uploads them together.
enum { STAGED_CELLS = 1 << 21 };

static int64_t cells_of(const ck_input *input) {
  return input->source->rows * input->source->columns;
}

int64_t ck_row_set_bytes(const ck_backend *backend, const ck_input *input) {
  const ck_source *source = input->source;
  return (cells_of(input) + source->rows + 8 * (int64_t)source->columns + 64) *
             (int64_t)sizeof(double) +
         backend->ops->batch.set_bytes(backend, (int32_t)source->rows, source->columns);
}

// Whether the back end can copy the rows from its own memory.
static bool is_resident(const ck_input *input) {
  return input->source->n_parts == 1 && input->source->parts->view != NULL &&
         input->precision == CK_DTYPE_DOUBLE;
}

// The first cell of an input that is a whole array, with its cells as they are stored, or NULL.
static const char *whole_array(const ck_input *input) {
  const ck_source *source = input->source;
  const bool is_whole = source->kept == NULL && source->rows == source->parts->rows;
  return is_resident(input) && is_whole && source->divisors == NULL ? source->parts->view->data
                                                                    : NULL;
}

static bool have_same_form(const ck_view *a, const ck_view *b) {
  return a->type == b->type && memcmp(a->dim, b->dim, 2 * sizeof *a->dim) == 0 &&
         memcmp(a->stride, b->stride, 2 * sizeof *a->stride) == 0;
}

// Copies the first input, with all that follow it as equally spaced slices of one array. It sets
// *count to their number.
static ck_status copy_resident(ck_scope *scope, const ck_input *inputs, const ck_loaded_set *loaded,
                               int32_t *count) {
  const ck_source *source = inputs->source;
  const ck_view *view = source->parts->view;
  const uintptr_t first = (uintptr_t)whole_array(inputs);
  const int64_t step = *count > 1 ? (int64_t)((uintptr_t)whole_array(inputs + 1) - first) : 0;
  int32_t slices = 1;
  while (first != 0 && slices < *count && whole_array(inputs + slices) != NULL &&
         (uintptr_t)whole_array(inputs + slices) == first + (uintptr_t)(slices * step) &&
         have_same_form(view, inputs[slices].source->parts->view))
    slices++;
  *count = slices;
  if (slices == 1)
    return ck_load_rows(scope->backend, source,
                        ck_doubles(loaded->set.cells, source->rows, source->columns));
  ck_view from = *view;
  ck_view to =
      ck_view_matrix(loaded->set.cells, CK_DTYPE_DOUBLE, source->rows, source->columns, true);
  from.rank = to.rank = 3;
  from.dim[2] = to.dim[2] = slices;
  from.stride[2] = step / ck_dtype_size(view->type);
  to.stride[2] = loaded[1].set.cells - loaded->set.cells;
  return ck_array_copy(scope, &from, &to);
}

// Rows that cannot be read become NaN, so that their problems decline. Their own fit then fails on
// shards, and the error is not taken for that of the batch's first fit.
static ck_status read_or_decline(ck_backend *backend, const ck_source *source, double *cells) {
  const ck_status status =
      ck_read_rows(backend, source, ck_doubles(cells, source->rows, source->columns));
  if (status != CK_ERROR_ARGUMENT)
    return status;
  *backend->error = (ck_error){0};
  for (int64_t i = 0; i < source->rows * source->columns; i++)
    cells[i] = NAN;
  return CK_OK;
}

// Reads inputs on the host, each to the place after `cells` that its set has after the first.
static ck_status read_inputs(ck_backend *backend, const ck_input *inputs,
                             const ck_loaded_set *loaded, int32_t count, double *cells) {
  CK_TRY(ck_poll_hooks(backend->hooks, backend->error));
  for (int32_t i = 0; i < count; i++) {
    const ck_source *source = inputs[i].source;
    if (!ck_is_in_columns(source))
      CK_TRY(read_or_decline(backend, source, cells + (loaded[i].set.cells - loaded->set.cells)));
  }
  const int32_t threads = ck_threads_for(
      backend->threads, 2 * (double)(loaded[count - 1].set.cells - loaded->set.cells));
  CK_PARALLEL_FOR(threads)
  for (int32_t i = 0; i < count; i++) {
    enum { ROWS = 256 }; // at a time, so that they stay in the cache
    const ck_source *source = inputs[i].source;
    const int32_t columns = source->columns;
    double *to = cells + (loaded[i].set.cells - loaded->set.cells);
    for (int64_t first = 0; first < source->rows && ck_is_in_columns(source); first += ROWS)
      ck_source_read(source, first, ck_min(ROWS, source->rows - first), 0, columns,
                     to + first * columns, columns, 1);
    for (int64_t at = 0; inputs[i].precision != CK_DTYPE_DOUBLE && at < cells_of(inputs + i); at++)
      to[at] = ck_as_held(inputs[i].precision, to[at]);
  }
  return CK_OK;
}

// Loads the first input and some that follow it through the host, and sets *count to their number.
static ck_status load_through_host(ck_scope *scope, const ck_input *inputs,
                                   const ck_loaded_set *loaded, int32_t *count) {
  ck_backend *backend = scope->backend;
  int64_t cells = 0;
  int32_t staged = 0;
  for (; staged < *count && cells < STAGED_CELLS && !is_resident(inputs + staged); staged++)
    cells += cells_of(inputs + staged);
  *count = staged;
  if (backend->ops->array.on_host)
    return read_inputs(backend, inputs, loaded, staged, loaded->set.cells);
  double *host = CK_ALLOC_HOST(scope, double, cells);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(read_inputs(backend, inputs, loaded, staged, host));
  return backend->ops->memory.upload(backend, loaded->set.cells, host, CK_BYTES(host, cells));
}

// The sets' cells follow each other without gaps.
static ck_status load_cells(ck_scope *scope, const ck_input *inputs, int32_t count,
                            ck_loaded_set *loaded) {
  int64_t cells = 0;
  for (int32_t i = 0; i < count; i++)
    cells += cells_of(inputs + i);
  double *next = CK_ALLOC(scope, double, cells);
  CK_TRY(ck_scope_check(scope));
  for (int32_t i = 0; i < count; next += cells_of(inputs + i++))
    loaded[i].set.cells = next;
  for (int32_t done = 0, taken = 0; done < count; done += taken) {
    ck_scope step = ck_scope_open(scope->backend);
    taken = count - done;
    CK_TRY(ck_scope_close(&step, (is_resident(inputs + done) ? copy_resident : load_through_host)(
                                     &step, inputs + done, loaded + done, &taken)));
  }
  return CK_OK;
}

// Returns false if the weights need too many limbs.
static bool sum_weights(const double *weights, ck_row_set *set) {
  set->weight_range = weights == NULL ? ck_range_of(1) : ck_range_empty();
  for (int32_t row = 0; weights != NULL && row < set->rows; row++)
    set->weight_range = ck_range_join(set->weight_range, ck_range_of(weights[row]));
  const ck_limb_layout layout = ck_limbs_for(set->weight_range, 0, 1);
  if (layout.limbs > CK_BATCH_LIMBS)
    return false;
  int64_t limbs[CK_BATCH_LIMBS] = {weights == NULL ? set->rows : 0};
  for (int32_t row = 0; weights != NULL && row < set->rows; row++)
    ck_exact_add(limbs, layout, weights[row], ck_row_weight(NULL, 0), 1);
  set->total_weight = ck_exact_read(limbs, layout);
  return set->total_weight.head > 0;
}

typedef struct {
  ck_slab given; // the sets and their weights
  ck_slab ranges;
  ck_slab layouts;
  ck_slab prepared;
} set_slabs;

// Returns the array of the sets in the back end.
static ck_row_set *lay_out(const ck_backend *backend, const ck_input *inputs, int32_t count,
                           ck_loaded_set *loaded, set_slabs *slabs) {
  for (int32_t i = 0; i < count; i++) {
    ck_row_set *set = &loaded[i].set;
    set->weights =
        inputs[i].weights == NULL ? NULL : CK_SLAB_TAKE(&slabs->given, double, set->rows);
    set->ranges = CK_SLAB_TAKE(&slabs->ranges, int64_t, 2 * (int64_t)set->columns);
    set->prepared = CK_SLAB_TAKE(&slabs->prepared, char,
                                 backend->ops->batch.set_bytes(backend, set->rows, set->columns));
    loaded[i].sums.layouts = CK_SLAB_TAKE(&slabs->layouts, ck_limb_layout, set->columns);
  }
  return CK_SLAB_TAKE(&slabs->given, ck_row_set, count);
}

static void describe_set(const ck_input *input, const set_slabs *slabs, ck_loaded_set *loaded) {
  ck_row_set *set = &loaded->set;
  loaded->usable = sum_weights(input->weights, set);
  if (input->weights != NULL)
    memcpy(ck_slab_on_host(&slabs->given, set->weights), input->weights,
           (size_t)CK_BYTES(input->weights, set->rows));
  int64_t *ranges = ck_slab_on_host(&slabs->ranges, set->ranges);
  for (int32_t j = 0; j < 2 * set->columns; j++)
    ranges[j] = -CK_NO_BITS;
}

// `ranges` is scratch memory, with one for each column.
static void lay_out_sums(const set_slabs *slabs, ck_loaded_set *loaded, ck_range *ranges) {
  const ck_row_set *set = &loaded->set;
  const int64_t *found = ck_slab_on_host(&slabs->ranges, set->ranges);
  for (int64_t j = 0; j < set->columns; j++)
    ranges[j] = (ck_range){(int32_t)-found[2 * j], (int32_t)found[2 * j + 1]};
  loaded->range = ck_range_union(ranges, set->columns);
  const ck_dataset weights = {.weighted = set->weights != NULL, .weight_range = set->weight_range};
  const ck_limb_layout *layouts = loaded->sums.layouts;
  loaded->sums =
      ck_lay_out_sums(&weights, ranges, set->columns, 0, ck_slab_on_host(&slabs->layouts, layouts));
  loaded->sums.layouts = layouts;
  loaded->usable = loaded->usable && loaded->sums.width <= CK_BATCH_LIMBS * (int64_t)set->columns &&
                   (set->cosine ? loaded->range.high <= CK_FINITE_HIGH : ck_is_safe(loaded->range));
}

ck_status ck_load_row_sets(ck_scope *scope, const ck_input *inputs, int32_t count,
                           ck_loaded_set *loaded) {
  ck_backend *backend = scope->backend;
  int32_t widest = 0;
  for (int32_t i = 0; i < count; i++) {
    memset(&loaded[i], 0, sizeof *loaded); // padding too, since it is uploaded
    loaded[i].set.rows = (int32_t)inputs[i].source->rows;
    loaded[i].set.columns = inputs[i].source->columns;
    loaded[i].set.cosine = inputs[i].metric == CK_METRIC_COSINE;
    widest = (int32_t)ck_max(widest, inputs[i].source->columns);
  }
  CK_TRY(load_cells(scope, inputs, count, loaded));
  ck_range *ranges = CK_ALLOC_HOST(scope, ck_range, widest);
  set_slabs slabs = {0};
  (void)lay_out(backend, inputs, count, loaded, &slabs);
  CK_TRY(ck_slab_alloc_with_copy(scope, &slabs.given));
  CK_TRY(ck_slab_alloc_with_copy(scope, &slabs.ranges));
  CK_TRY(ck_slab_alloc_with_copy(scope, &slabs.layouts));
  CK_TRY(ck_slab_alloc(scope, &slabs.prepared, CK_UNFILLED));
  const ck_row_set *sets = lay_out(backend, inputs, count, loaded, &slabs);
  ck_row_set *host = ck_slab_on_host(&slabs.given, sets);
  for (int32_t i = 0; i < count; i++) {
    describe_set(inputs + i, &slabs, loaded + i);
    host[i] = loaded[i].set;
  }
  CK_TRY(ck_slab_upload(backend, &slabs.given));
  CK_TRY(ck_slab_upload(backend, &slabs.ranges));
  CK_TRY(backend->ops->batch.prepare_sets(backend, host, sets, count));
  CK_TRY(ck_slab_download(backend, &slabs.ranges));
  for (int32_t i = 0; i < count; i++)
    lay_out_sums(&slabs, loaded + i, ranges);
  return ck_slab_upload(backend, &slabs.layouts);
}
