// Shards in this process that work at once, each on a thread of its own.
#ifndef CK_CREW_H
#define CK_CREW_H

#include "core/distributed/resources.h"
#include "core/shard/shard.h"

// Where one shard goes.
typedef struct {
  int64_t first;
  int64_t rows;
  int32_t card;
  int32_t lane;
  int32_t threads;
  int64_t budget;
  bool streams;
} ck_post;

typedef struct ck_crew ck_crew;

// The crew lives in the scope, and must be closed before it if *crew is not NULL.
ck_status ck_crew_open(ck_scope *scope, const ck_engine *engine, const ck_input *input,
                       const ck_post *posts, int32_t count, ck_crew **crew);
void ck_crew_close(ck_crew *crew);

// Gives each shard its task, and polls the input's hooks until all are done.
ck_status ck_crew_run(ck_crew *crew, ck_task *tasks, ck_error *error);

// For reading between tasks. NULL if its back end did not open.
const ck_shard *ck_crew_shard(const ck_crew *crew, int32_t index);

#endif
