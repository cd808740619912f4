// Finds the rows of a dataset that have many duplicates.
#ifndef CK_CORE_LOCAL_DUPLICATES_H
#define CK_CORE_LOCAL_DUPLICATES_H

#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/local/dataset.h"

typedef struct {
  // On the host: for each row, how many earlier rows equal it. It may be 0 for a row that has few
  // duplicates, and the array is NULL if such rows are nearly all.
  const int32_t *earlier;
  int32_t most;     // equal rows that it has counted
  int64_t distinct; // rows with a count of 0
} ck_duplicates;

// The result is allocated in the scope.
ck_status ck_find_duplicates(ck_scope *scope, const ck_dataset *data, ck_duplicates *found);

#endif
