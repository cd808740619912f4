// Orders centres so that neighbours share a group: halves them across their widest direction, and
// each half again. Groups come out equal in size, which whole tiles need. Only speed depends on it.
#include "pruning.h"

#include <stdlib.h>

enum { LANES = 8 }; // partial sums, which the compiler turns into vectors

typedef struct {
  float along;
  int32_t centre;
} projection;

typedef struct {
  const ck_data *data;
  const float *centres; // about the first, in the frame's units
  int64_t width;        // a whole number of lanes
  int32_t size;
  float *direction;
} grouping;

static int by_projection(const void *left, const void *right) {
  const float a = ((const projection *)left)->along;
  const float b = ((const projection *)right)->along;
  return (a > b) - (a < b);
}

static float dot(const float *a, const float *b, int64_t width) {
  float sums[LANES] = {0};
  for (int64_t j = 0; j < width; j += LANES)
    for (int i = 0; i < LANES; i++)
      sums[i] += a[j + i] * b[j + i];
  return ((sums[0] + sums[1]) + (sums[2] + sums[3])) + ((sums[4] + sums[5]) + (sums[6] + sums[7]));
}

static void add_scaled(float *restrict to, const float *restrict from, float factor,
                       int64_t width) {
  for (int64_t j = 0; j < width; j += LANES)
    for (int i = 0; i < LANES; i++)
      to[j + i] += factor * from[j + i];
}

static void project(const grouping *state, projection *items, int32_t count) {
  for (int32_t i = 0; i < count; i++)
    items[i].along =
        dot(state->centres + items[i].centre * state->width, state->direction, state->width);
}

// Starts from the line through two centres, then takes the line through the means of its two sides.
static void sort_across(const grouping *state, projection *items, int32_t count) {
  const int64_t width = state->width;
  memset(state->direction, 0, (size_t)width * sizeof *state->direction);
  add_scaled(state->direction, state->centres + items[count / 3].centre * width, 1, width);
  add_scaled(state->direction, state->centres + items[count - 1].centre * width, -1, width);
  project(state, items, count);
  double mean = 0;
  int32_t above = 0;
  for (int32_t i = 0; i < count; i++)
    mean += (double)items[i].along / count;
  for (int32_t i = 0; i < count; i++)
    above += items[i].along > mean;
  memset(state->direction, 0, (size_t)width * sizeof *state->direction);
  for (int32_t i = 0; i < count; i++)
    add_scaled(state->direction, state->centres + items[i].centre * width,
               1 / (float)(items[i].along > mean ? above : above - count), width);
  project(state, items, count);
  qsort(items, (size_t)count, sizeof *items, by_projection);
}

// NOLINTNEXTLINE(misc-no-recursion): five levels make CK_MOST_GROUPS.
static ck_status halve(const grouping *state, projection *items, int32_t count) {
  if (count <= state->size)
    return CK_OK;
  CK_TRY(ck_poll(state->data));
  sort_across(state, items, count);
  const int32_t left = (int32_t)(ck_ceil_div(count, state->size) / 2 * state->size);
  CK_TRY(halve(state, items, left));
  return halve(state, items + left, count - left);
}

static ck_status group(ck_scope *scope, const ck_data *data, const double *centres, int32_t k,
                       int32_t size, int32_t *order) {
  const int64_t columns = k > size ? data->matrix.columns : 0;
  const int64_t width = ck_round_up(columns, LANES);
  float *rounded = ck_arena_zeros(&scope->host, k * width, sizeof *rounded);
  float *direction = CK_TAKE_HOST(scope, float, width);
  projection *items = CK_TAKE_HOST(scope, projection, k);
  CK_TRY(ck_scope_check(scope));
  for (int32_t c = 0; c < k; c++) {
    items[c].centre = c;
    for (int64_t j = 0; j < columns; j++) {
      const double framed = (centres[c * columns + j] - centres[j]) * data->frame.scale;
      rounded[c * width + j] = fabs(framed) < 0x1p40 ? (float)framed : 0x1p40F;
    }
  }
  const grouping state = {data, rounded, width, size, direction};
  CK_TRY(halve(&state, items, k));
  for (int32_t position = 0; position < k; position++)
    order[position] = items[position].centre;
  return CK_OK;
}

ck_status ck_group_centres(const ck_data *data, const double *centres, int32_t k, int32_t size,
                           int32_t *order) {
  ck_scope scope = ck_scope_open(data->backend);
  return ck_scope_close(&scope, group(&scope, data, centres, k, size, order));
}
