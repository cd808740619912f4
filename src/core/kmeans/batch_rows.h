// Loads the row sets of a batch (math/problem.h).
#ifndef CK_CORE_KMEANS_BATCH_ROWS_H
#define CK_CORE_KMEANS_BATCH_ROWS_H

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/math/cluster_sums.h"
#include "core/math/float_bits.h"
#include "core/math/problem.h"

// A batch takes rows whose exact sums need at most this many limbs for each column, on average, and
// for the weights.
enum { CK_BATCH_LIMBS = 8 };

// What the host knows of a loaded row set.
typedef struct {
  ck_row_set set;
  ck_cluster_sums sums; // their layout, without `k`, `size` and `cells`
  ck_range range;       // of all cells
  bool usable;          // false if a cell is not finite, or if the rows need scaling or more limbs
} ck_loaded_set;

// The most bytes that an input takes as a row set.
int64_t ck_row_set_bytes(const ck_backend *backend, const ck_input *input);

// Fills one of `loaded` for each input. The rows last as long as the scope.
ck_status ck_load_row_sets(ck_scope *scope, const ck_input *inputs, int32_t count,
                           ck_loaded_set *loaded);

#endif
