// Has the shards check their rows, and settles what all must share: the scale, the ranges of the
// exact sums and the filter's frame.
#include "core/distributed/shard_set.h"

#include "core/distributed/frame.h"
#include "core/io/load.h"
#include "core/math/normalise.h"

static ck_range range_of_all(const ck_team *team, const double *values, int64_t count) {
  enum { PARTS = 64 };
  ck_range parts[PARTS];
  const int32_t threads = ck_threads_for(team->reader->threads, 4 * (double)count);
  CK_PARALLEL_FOR(threads)
  for (int64_t part = 0; part < PARTS; part++) {
    ck_range range = ck_range_empty();
    for (int64_t i = count * part / PARTS; i < count * (part + 1) / PARTS; i++)
      range = ck_range_join(range, ck_range_of(values[i]));
    parts[part] = range;
  }
  return ck_joined(parts, PARTS);
}

// A cell that is not finite is blamed before any row of zeros.
static ck_status survey(ck_team *team, const ck_needs *needs) {
  const ck_source *source = team->input->source;
  ck_data *home = &team->home;
  ck_task task = ck_task_of(team, CK_TASK_SURVEY, CK_NO_MODEL, NULL, 0);
  task.in = needs;
  task.order.in_bytes = sizeof *needs;
  task.order.shift = home->shift;
  task.order.out_bytes = ck_survey_bytes(source->columns);
  CK_TRY(ck_ask_all(team, task));
  int64_t zero_row = INT32_MAX;
  for (int32_t i = 0; i < team->count; i++) {
    const ck_survey_reply *reply = team->tasks[i].out;
    const int64_t first = team->starts[i];
    const ck_source slice = ck_source_slice(source, first, team->starts[i + 1] - first);
    if (!reply->finite)
      return ck_blame_cell(team->reader, &slice, team->input->precision);
    zero_row = ck_min(zero_row, first + reply->zero_row);
    for (int32_t j = 0; j < source->columns; j++)
      home->ranges[j] =
          i == 0 ? reply->ranges[j] : ck_range_join(home->ranges[j], reply->ranges[j]);
  }
  return zero_row == INT32_MAX ? CK_OK
                               : ck_no_direction(home->backend->error, CK_FAULT_ZERO_ROW,
                                                 ck_source_original_row(source, zero_row));
}

// Where squares might overflow or underflow, the largest value moves to the top of the safe range,
// which leaves the most room below it.
static ck_status rescale(ck_team *team, const ck_needs *needs, ck_range range) {
  if (range.low >= CK_SAFE_LOW && range.high <= CK_SAFE_HIGH)
    return CK_OK;
  // Narrow rows lie well inside it, and cannot be scaled for the sake of a centre.
  if (team->input->precision != CK_CELL_DOUBLE)
    return range.high <= CK_SAFE_HIGH ? CK_OK
                                      : ck_fail(team->reader->error, CK_ERROR_ARGUMENT,
                                                "The centres are too large for this `precision`.");
  team->home.shift = CK_SAFE_HIGH - range.high;
  return team->home.shift == 0 ? CK_OK : survey(team, needs);
}

ck_status ck_team_load(ck_team *team, const ck_needs *needs, const double *given, int32_t k) {
  const ck_input *input = team->input;
  const int32_t columns = input->source->columns;
  ck_data *home = &team->home;
  _Static_assert(sizeof(ck_range) == sizeof(double), "the origin follows the ranges");
  home->ranges = CK_TAKE_HOST(&team->memory, ck_range, 2 * (int64_t)columns);
  CK_TRY(ck_scope_check(&team->memory));
  CK_TRY(survey(team, needs));
  if (input->metric == CK_METRIC_L2) {
    const ck_range centres = range_of_all(team, given, given == NULL ? 0 : (int64_t)k * columns);
    CK_TRY(rescale(team, needs, ck_range_join(ck_joined(home->ranges, columns), centres)));
  }
  home->weighted = input->weights != NULL;
  home->weight_range =
      home->weighted ? range_of_all(team, input->weights, home->matrix.rows) : ck_range_of(1);
  CK_TRY(ck_choose_frame(team, (double *)(void *)(home->ranges + columns), &home->frame));

  ck_task task = ck_task_of(team, CK_TASK_PREPARE, CK_NO_MODEL, NULL, 0);
  task.in = home->ranges;
  task.order.in_bytes = CK_BYTES(home->ranges, 2 * (int64_t)columns);
  task.order.number = home->frame.scale;
  task.order.range = home->weight_range;
  CK_TRY(ck_ask_all(team, task));
  if (team->only.at_home)
    home->frame = team->only.data.frame;
  return CK_OK;
}
