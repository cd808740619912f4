// Cuts a job's rows into shards, places them, and hands them their tasks.
#include "core/distributed/shard_set.h"

enum {
  // While one lane of a card waits for its kernels or for the host, the other uses the bus.
  STREAMING_LANES = 2,
  WINDOW_BYTES = 3 << 28, // for those lanes
  // Fewer resident rows than one in this many save less than larger windows do.
  LEAST_RESIDENT_SHARE = 8,
  // A job this small is not worth asking how much room there is.
  SMALL_BYTES = 1 << 24
};

typedef struct {
  const ck_team *team;
  const ck_needs *needs;
  int64_t divided; // a search's queries do not count, and go with the last shard
  ck_post *posts;
  int32_t count;
  bool fits; // the rows of the latest place
  int64_t window_rows;
} shard_plan;

static int64_t cut(int64_t rows, int64_t part, int64_t parts) {
  return rows * part / parts;
}

// Cuts rows into shards that share a budget. Lane 0 is the calling thread's, and the others are
// dealt across all cards, so that one card can stand in for several.
static void add_posts(shard_plan *plan, ck_post all, int32_t shards) {
  for (int32_t i = 0; i < shards; i++) {
    ck_post post = all;
    post.first += cut(all.rows, i, shards);
    post.rows = all.first + cut(all.rows, i + 1, shards) - post.first;
    post.lane = 1 + plan->count % CK_SHARD_LANES;
    post.budget /= shards;
    if (post.rows > 0)
      plan->posts[plan->count++] = post;
  }
}

// On a card the rows that fit stay, and the rest stream. The host streams all or none, since its
// memory is better left to the caller and to the cache of the files.
static ck_status plan_place(shard_plan *plan, ck_backend *backend, ck_post all) {
  const ck_engine *engine = plan->team->engine;
  const ck_needs *needs = plan->needs;
  const bool last = all.first + all.rows == plan->divided;
  ck_input input = *plan->team->input;
  const ck_source source =
      ck_source_slice(input.source, all.first, last ? input.source->rows - all.first : all.rows);
  input.source = &source;
  const int32_t shards = (int32_t)ck_max(engine->shards, 1);
  const double bytes = ck_resident_bytes(backend, &input, needs, source.rows);
  all.budget = SMALL_BYTES;
  if (bytes > SMALL_BYTES || engine->limit > 0 || engine->streams || shards > 1 ||
      engine->cards > 1)
    CK_TRY(ck_budget(backend, engine->limit, &all.budget));
  plan->fits = !engine->streams && bytes <= (double)all.budget;
  if (!plan->fits && !engine->streams && all.card != CK_HOST && needs->neighbours == 0) {
    const ck_post before = all;
    const int64_t spare = ck_min(all.budget / 2, WINDOW_BYTES);
    all.rows = ck_resident_rows(backend, &input, needs, all.budget - spare);
    all.rows = all.rows < before.rows / LEAST_RESIDENT_SHARE ? 0 : all.rows;
    all.budget -= spare;
    add_posts(plan, all, 1);
    all = (ck_post){all.first + all.rows,
                    before.rows - all.rows,
                    all.card,
                    0,
                    all.threads,
                    all.rows > 0 ? spare : before.budget,
                    true};
  }
  all.streams = !plan->fits;
  const int32_t lanes =
      all.card != CK_HOST && all.streams && engine->shards == 0 ? STREAMING_LANES : shards;
  all.threads = (int32_t)ck_max(1, all.threads / lanes);
  plan->window_rows =
      ck_min(plan->window_rows, ck_window_rows(backend, &input, needs, all.budget / lanes));
  add_posts(plan, all, lanes);
  return CK_OK;
}

static ck_status plan_places(shard_plan *plan) {
  const ck_team *team = plan->team;
  const ck_engine *engine = team->engine;
  const int32_t places = (int32_t)ck_clamp(engine->cards, 1, plan->divided);
  for (int32_t i = 0; i < places; i++) {
    const int64_t first = cut(plan->divided, i, places);
    const ck_post all = {.first = first,
                         .rows = cut(plan->divided, i + 1, places) - first,
                         .card = engine->cards == 0 ? CK_HOST : i,
                         .threads = (int32_t)ck_max(1, team->reader->threads / places)};
    ck_backend *other = NULL;
    if (i > 0)
      CK_TRY(engine->open(engine, i, 0, 1, &other, team->reader->error));
    const ck_status status = plan_place(plan, i > 0 ? other : team->reader, all);
    ck_backend_close(other);
    CK_TRY(status);
  }
  return CK_OK;
}

static ck_status place_shards(ck_team *team, const ck_needs *needs, ck_error *error) {
  const ck_engine *engine = team->engine;
  const int64_t rows = team->input->source->rows;
  const int64_t most = ck_max(engine->workers, ck_max(engine->cards, 1) * (CK_MOST_SHARDS + 1));
  shard_plan plan = {.team = team,
                     .needs = needs,
                     .divided = needs->neighbours > 0 ? needs->samples : rows,
                     .posts = CK_TAKE_HOST(&team->memory, ck_post, most),
                     .window_rows = rows};
  team->starts = CK_TAKE_HOST(&team->memory, int64_t, most + 1);
  team->tasks = CK_TAKE_HOST(&team->memory, ck_task, most);
  CK_TRY(ck_scope_check(&team->memory));
  if (engine->workers > 0)
    add_posts(&plan, (ck_post){.rows = plan.divided}, engine->workers);
  else
    CK_TRY(plan_places(&plan));
  plan.posts[plan.count - 1].rows += rows - plan.divided;
  for (int32_t i = 0; i < plan.count; i++)
    team->starts[i] = plan.posts[i].first;
  team->starts[plan.count] = rows;
  team->count = plan.count;
  team->window_rows = plan.window_rows;
  if (engine->workers > 0)
    return CK_OK;
  if (plan.count == 1) {
    ck_shard_open(&team->only, team->reader, team->input, 0, rows, plan.posts->budget);
    team->only.at_home = plan.fits;
    team->only.streams = !plan.fits;
  } else {
    CK_TRY(ck_crew_open(&team->memory, engine, team->input, plan.posts, plan.count, &team->crew));
  }
  if (!team->only.at_home)
    CK_TRY(engine->open(engine, CK_HOST, 0, engine->threads, &team->home.backend, error));
  return CK_OK;
}

ck_status ck_team_open(ck_team *team, const ck_engine *engine, const ck_input *input,
                       const ck_needs *needs, ck_error *error) {
  *team = (ck_team){.engine = engine, .input = input};
  const int32_t card = engine->cards > 0 && engine->workers == 0 ? 0 : CK_HOST;
  CK_TRY(engine->open(engine, card, 0, engine->threads, &team->reader, error));
  team->reader->hooks = &input->hooks;
  team->memory = ck_scope_open(team->reader);
  team->home = (ck_data){.backend = team->reader,
                         .matrix = ck_doubles(NULL, input->source->rows, input->source->columns),
                         .metric = input->metric};
  CK_TRY(place_shards(team, needs, error));
  team->home.backend->hooks = &input->hooks;
  team->home.ops = team->home.backend->ops;
  team->replies = ck_scope_open(team->home.backend);
  return CK_OK;
}

static void describe(const ck_team *team, ck_holding *holding) {
  const double rows = (double)team->home.matrix.rows;
  *holding = (ck_holding){.shards = team->count};
  for (int32_t i = 0; team->engine->workers == 0 && i < team->count; i++) {
    const ck_shard *shard = team->crew == NULL ? &team->only : ck_crew_shard(team->crew, i);
    if (shard == NULL)
      continue;
    holding->backend_bytes += shard->data.backend->peak_bytes;
    holding->streamed += shard->streams ? (double)shard->source.rows / rows : 0;
    holding->skipped += shard->pruner.skipped * (double)shard->source.rows / rows;
  }
}

ck_status ck_team_close(ck_team *team, ck_holding *holding, ck_status status) {
  if (holding != NULL && status == CK_OK)
    describe(team, holding);
  if (team->crew != NULL)
    ck_crew_close(team->crew);
  ck_shard_close(&team->only);
  (void)ck_scope_close(&team->replies, CK_OK);
  (void)ck_scope_close(&team->memory, CK_OK);
  if (team->home.backend != team->reader)
    ck_backend_close(team->home.backend);
  ck_backend_close(team->reader);
  return status;
}

ck_status ck_dispatch(ck_team *team) {
  const ck_engine *engine = team->engine;
  ck_error *error = team->reader->error;
  if (team->crew != NULL)
    return ck_crew_run(team->crew, team->tasks, error);
  CK_TRY(ck_poll(&team->home));
  if (engine->workers > 0)
    return engine->exchange(engine, team->starts, team->tasks, team->count, error);
  return ck_serve(&team->only, team->tasks);
}
