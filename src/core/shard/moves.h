// The task that finds the rows which single moves may take to another cluster. shard/task.h says
// what it does.
#ifndef CK_CORE_SHARD_MOVES_H
#define CK_CORE_SHARD_MOVES_H

#include "core/base/base.h"
#include "core/base/status.h"
#include "core/shard/window.h"

// It searches up to this many rows at a time, with a list of this many pairs for each.
enum { CK_MOVE_BLOCK_ROWS = 1 << 17, CK_MOVE_PAIRS_PER_ROW = 3 };

ck_status ck_execute_find_moves(ck_task_context *context);

// The `capacity` that k-means gives the task. It is an eighth of the rows, but at least 256, and
// the rows' cells are limited too, since the caller copies them.
static inline int64_t ck_move_capacity(int64_t rows, int64_t columns) {
  enum { MAX_CELLS = 1 << 21 };
  return ck_min(ck_max(256, rows / 8), MAX_CELLS / columns);
}

#endif
