// Orders centres by recursive bisection: splits them in two along the direction in which they
// spread most, and each half again. That gives groups of equal size, as whole tiles need. Only the
// speed depends on the order, never a result.
//
// The host does not download the centres. It works on sketches: each centre's squared distances to
// a few others, the landmarks. With their mean subtracted, these are linear in the centre, so they
// serve as its coordinates.
//
// A sketch of many columns is noisy, so each split would cut through many sets of near centres.
// Where groups are large, only some centres are therefore bisected, the leaders. Every centre then
// goes with its nearest leader.
#include "core/local/group_centres.h"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/selection.h"
#include "core/base/status.h"
#include "core/data/kmeans_args.h"
#include "core/data/matrix.h"
#include "core/data/span.h"
#include "core/local/assign.h"
#include "core/local/dataset.h"

#include <math.h>

enum { LANDMARKS = 32, MIN_SPACING = 4, MIN_GROUP_LEADERS = 8 };

typedef struct {
  float cells[LANDMARKS];
} sketch;

typedef struct {
  float along;
  int32_t centre;
} projection;

static void add_scaled(sketch *restrict to, const sketch *restrict from, float factor) {
  for (int j = 0; j < LANDMARKS; j++)
    to->cells[j] += factor * from->cells[j];
}

// In eight sums, which a compiler can keep in vectors.
static float dot(const sketch *a, const sketch *b) {
  float sums[8] = {0};
  for (int j = 0; j < LANDMARKS; j += 8)
    for (int i = 0; i < 8; i++)
      sums[i] += a->cells[j + i] * b->cells[j + i];
  return ((sums[0] + sums[4]) + (sums[1] + sums[5])) + ((sums[2] + sums[6]) + (sums[3] + sums[7]));
}

// Projects the items on `direction`, and returns the mean of the projections.
static double project(const sketch *sketches, const sketch *direction, projection *items,
                      int32_t count) {
  double sum = 0;
  for (int32_t i = 0; i < count; i++) {
    items[i].along = dot(&sketches[items[i].centre], direction);
    sum += items[i].along;
  }
  return sum / count;
}

// Projects the items on a direction of large spread. It starts from the line through two centres,
// cuts the items at their mean on it, and takes the line through the means of the two sides.
static void project_across(const sketch *sketches, projection *items, int32_t count) {
  sketch direction = sketches[items[count / 3].centre];
  add_scaled(&direction, &sketches[items[count - 1].centre], -1);
  const double mean = project(sketches, &direction, items, count);
  int32_t above = 0;
  for (int32_t i = 0; i < count; i++)
    above += items[i].along > mean;
  direction = (sketch){{0}};
  for (int32_t i = 0; i < count; i++)
    add_scaled(&direction, &sketches[items[i].centre],
               1 / (float)(items[i].along > mean ? above : above - count));
  (void)project(sketches, &direction, items, count);
}

// Brings the `left` lowest items to the front. `scratch` has a value for each item.
static void partition(projection *items, int32_t count, int32_t left, double *scratch) {
  for (int32_t i = 0; i < count; i++)
    scratch[i] = items[i].along;
  const double pivot = ck_nth(scratch, count, left);
  int32_t front = 0;
  for (int ties = 0; ties < 2; ties++) {
    for (int32_t i = front; i < count && front < left; i++) {
      const projection item = items[i];
      items[i] = items[front];
      items[front] = item;
      front += ties ? item.along == pivot : item.along < pivot;
    }
  }
}

// NOLINTNEXTLINE(misc-no-recursion): each level halves the count.
static void halve(const sketch *sketches, projection *items, int32_t count, int32_t size,
                  double *scratch) {
  if (count <= size || size < 1)
    return;
  project_across(sketches, items, count);
  const int32_t left = (int32_t)(ck_ceil_div(count, size) / 2 * size);
  partition(items, count, left, scratch);
  halve(sketches, items, left, size, scratch);
  halve(sketches, items + left, count - left, size, scratch);
}

static ck_status sketch_centres(ck_scope *scope, const ck_dataset *data, ck_matrix centres,
                                sketch *sketches) {
  const int64_t k = centres.rows;
  const int64_t cells = LANDMARKS * k;
  double *in_backend = CK_ALLOC(scope, double, cells);
  double *distances = CK_ALLOC_HOST(scope, double, cells);
  int32_t *ends = CK_ALLOC(scope, int32_t, 2 * cells); // each pair's centre, then its landmark
  int32_t *host_ends = CK_ALLOC_HOST(scope, int32_t, 2 * cells);
  CK_TRY(ck_scope_check(scope));
  for (int64_t i = 0; i < cells; i++) {
    host_ends[i] = (int32_t)(i / LANDMARKS);
    host_ends[cells + i] = (int32_t)(i % LANDMARKS * k / LANDMARKS);
  }
  CK_TRY(ck_upload(data, ends, host_ends, CK_BYTES(ends, 2 * cells)));
  const ck_paired_args paired = {centres, centres.values, ends + cells, in_backend, false};
  CK_FOR_BLOCKS(data, ((ck_span){0, cells, ends}), 0,
                data->ops->kmeans.paired_distances(data->backend, paired, block.span))
  CK_TRY(ck_download(data, distances, in_backend, CK_BYTES(in_backend, cells)));
  const double scale = data->frame.scale;
  for (int64_t c = 0; c < k; c++) {
    double mean = 0;
    for (int64_t j = 0; j < LANDMARKS; j++)
      mean += distances[c * LANDMARKS + j] / LANDMARKS;
    for (int64_t j = 0; j < LANDMARKS; j++) {
      const double cell = (distances[c * LANDMARKS + j] - mean) * scale * scale;
      sketches[c].cells[j] = fabs(cell) < 0x1p40 ? (float)cell : 0x1p40F;
    }
  }
  return CK_OK;
}

// Writes the centre at each position to the host's `order`.
static ck_status bisect(ck_scope *scope, const ck_dataset *data, ck_matrix centres, int32_t size,
                        int32_t *order) {
  const int32_t k = (int32_t)centres.rows;
  sketch *sketches = CK_ALLOC_HOST(scope, sketch, k);
  projection *items = CK_ALLOC_HOST(scope, projection, k);
  double *scratch = CK_ALLOC_HOST(scope, double, k);
  CK_TRY(ck_scope_check(scope));
  if (k > size)
    CK_TRY(sketch_centres(scope, data, centres, sketches));
  for (int32_t c = 0; c < k; c++)
    items[c].centre = c;
  halve(sketches, items, k, size, scratch);
  for (int32_t position = 0; position < k; position++)
    order[position] = items[position].centre;
  return CK_OK;
}

// Writes each centre's nearest leader to the host.
static ck_status find_leaders(ck_scope *scope, const ck_dataset *data, ck_matrix centres,
                              ck_matrix leaders, int32_t *host_nearest) {
  int32_t *nearest = CK_ALLOC(scope, int32_t, centres.rows);
  CK_TRY(ck_scope_check(scope));
  ck_prepared prepared = ck_prepared_open(data->backend);
  ck_dataset as_rows = *data;
  as_rows.matrix = centres;
  as_rows.prepared = &prepared;
  ck_status status = ck_prepare_rows(&as_rows, (ck_planned_fit){0});
  if (status == CK_OK)
    status =
        ck_assign(&as_rows, ck_all_rows(&as_rows), leaders.values, (int32_t)leaders.rows, nearest);
  CK_TRY(ck_prepared_close(&prepared, status));
  return ck_download(data, host_nearest, nearest, CK_BYTES(nearest, centres.rows));
}

// As bisect(), but with one leader for every `spacing` centres.
static ck_status bisect_leaders(ck_scope *scope, const ck_dataset *data, ck_matrix centres,
                                int32_t spacing, int32_t *order) {
  const int32_t k = (int32_t)centres.rows;
  const int32_t count = k / spacing;
  const ck_matrix leaders =
      ck_doubles(CK_ALLOC(scope, double, (int64_t)count *centres.columns), count, centres.columns);
  int32_t *picks = CK_ALLOC_HOST(scope, int32_t, count);
  int32_t *leader_order = CK_ALLOC_HOST(scope, int32_t, count);
  int32_t *nearest = CK_ALLOC_HOST(scope, int32_t, k);
  int32_t *ends = ck_arena_zeros(&scope->host, count, sizeof *ends); // of each leader's positions
  CK_TRY(ck_scope_check(scope));
  ck_sample_rows(k, count, 0, picks);
  CK_TRY(ck_gather(data, centres, picks, count, leaders.values));
  CK_TRY(find_leaders(scope, data, centres, leaders, nearest));
  CK_TRY(bisect(scope, data, leaders, 1, leader_order));
  for (int32_t c = 0; c < k; c++)
    ends[nearest[c]]++;
  for (int32_t i = 1; i < count; i++)
    ends[leader_order[i]] += ends[leader_order[i - 1]];
  for (int32_t c = 0; c < k; c++)
    order[--ends[nearest[c]]] = c;
  return CK_OK;
}

// The centres for each leader. With too few leaders, a set of near centres often has none, and with
// too many it has several.
static int32_t leader_spacing(const ck_dataset *data, ck_matrix centres, int32_t size) {
  if (centres.columns <= LANDMARKS || centres.rows <= size || ck_is_compressed(&data->matrix))
    return 1;
  return (int32_t)ck_min((int64_t)sqrt((double)centres.rows) / 8, size / MIN_GROUP_LEADERS);
}

static ck_status group(ck_scope *scope, const ck_dataset *data, ck_matrix centres, int32_t size,
                       int32_t *order) {
  const int32_t k = (int32_t)centres.rows;
  const int32_t spacing = leader_spacing(data, centres, size);
  int32_t *both = CK_ALLOC_HOST(scope, int32_t, 2 * (int64_t)k);
  CK_TRY(ck_scope_check(scope));
  CK_TRY(spacing < MIN_SPACING ? bisect(scope, data, centres, size, both)
                               : bisect_leaders(scope, data, centres, spacing, both));
  for (int32_t position = 0; position < k; position++)
    both[k + both[position]] = position;
  return ck_upload(data, order, both, CK_BYTES(both, 2 * (int64_t)k));
}

ck_status ck_group_centres(const ck_dataset *data, ck_matrix centres, int32_t size,
                           int32_t *order) {
  ck_scope scope = ck_scope_open(data->backend);
  return ck_scope_close(&scope, group(&scope, data, centres, size, order));
}
