// Opens, builds and closes an index.
#include "core/neighbours/index.h"

#include "core/backend/backend.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/distributed/collectives.h"
#include "core/distributed/frame.h"
#include "core/distributed/load.h"
#include "core/distributed/resources.h"
#include "core/distributed/shard_set.h"
#include "core/local/ball_cover.h"
#include "core/shard/knn.h"
#include "core/shard/task.h"
#include "core/shard/workload.h"

ck_status ck_index_open(ck_index *index, const ck_resources *resources, const ck_input *input,
                        int64_t queries, int32_t k, ck_targets targets, ck_error *error) {
  const ck_workload workload = {.queries = queries, .neighbours = k};
  ck_shard_set *shards = &index->shards;
  index->host = NULL;
  CK_TRY(ck_shard_set_open(shards, resources, input, &workload, error));
  if (shards->root.ops->array.on_host)
    index->host = shards->root.backend;
  else
    CK_TRY(resources->open(resources, CK_HOST, 0, resources->threads, &index->host, error));
  index->host->hooks = &input->hooks;
  return ck_shard_set_load(shards, &workload, targets);
}

ck_status ck_index_build(ck_index *index, ck_given_clusters given) {
  ck_shard_set *shards = &index->shards;
  if (shards->shares_root)
    return ck_build_shard_cover(&shards->single, given);
  return ck_broadcast_task(shards, (ck_task){.kind = CK_TASK_KNN, .knn.count = 0});
}

void ck_index_suspend(ck_index *index) {
  ck_backend *reader = index->shards.reader;
  if (reader->ops->suspend != NULL)
    reader->ops->suspend(reader);
}

ck_status ck_index_resume(ck_index *index) {
  ck_backend *reader = index->shards.reader;
  return reader->ops->resume(reader);
}

ck_status ck_index_close(ck_index *index, ck_placement_stats *placement, ck_status status) {
  if (index->host != index->shards.root.backend)
    ck_backend_close(index->host);
  return ck_shard_set_close(&index->shards, placement, status);
}
