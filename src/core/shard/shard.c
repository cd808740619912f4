// Opens and closes a shard.
#include "core/shard/shard.h"

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/source.h"
#include "core/local/assign.h"
#include "core/local/ball_cover.h"
#include "core/shard/memory_plan.h"
#include "core/shard/workload.h"

void ck_shard_open(ck_shard *shard, ck_backend *backend, const ck_input *input,
                   ck_shard_plan plan) {
  *shard = (ck_shard){.source = ck_source_slice(input->source, plan.first, plan.rows),
                      .weights = input->weights == NULL ? NULL : input->weights + plan.first,
                      .precision = input->precision,
                      .streams = plan.streams,
                      .window_rows = plan.window_rows,
                      .spare_bytes = plan.spare_bytes,
                      .memory = ck_scope_open(backend),
                      .data = {.backend = backend, .ops = backend->ops, .metric = input->metric},
                      .yinyang = {.memory = ck_scope_open(backend)}};
  shard->prepared = ck_prepared_open(backend);
  shard->data.prepared = &shard->prepared;
  for (int32_t i = 0; i < CK_MAX_MODELS; i++)
    shard->models[i].memory = ck_scope_open(backend);
}

void ck_shard_close(ck_shard *shard) {
  (void)ck_ball_cover_close(&shard->cover, CK_OK);
  (void)ck_scope_close(&shard->yinyang.memory, CK_OK);
  for (int32_t i = 0; i < CK_MAX_MODELS; i++)
    (void)ck_scope_close(&shard->models[i].memory, CK_OK);
  (void)ck_prepared_close(&shard->prepared, CK_OK);
  (void)ck_scope_close(&shard->memory, CK_OK);
}
