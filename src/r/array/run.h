// Runs an operation on arrays. Unlike the other entry points, those for arrays raise their
// failures themselves, once the back end is closed.
#ifndef CK_R_ARRAY_RUN_H
#define CK_R_ARRAY_RUN_H

#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/data/view.h"
#include "r/array/handles.h"
#include "r/r_api.h"

// The most arrays and numbers that one operation takes.
enum { CKR_MAX_OPERANDS = 5 };

// An operation on arrays that all lie in one place. `views` is filled in before `run` is called.
typedef struct ckr_operation {
  ck_status (*run)(ck_scope *scope, const struct ckr_operation *operation);
  void *context;
  int32_t count;
  ckr_array arrays[CKR_MAX_OPERANDS];
  ck_view views[CKR_MAX_OPERANDS];
} ckr_operation;

// Adds a gpu_array or a number, and returns its view. The view of a new array has no data yet.
const ck_view *ckr_add_operand(ckr_operation *operation, SEXP x);

// The GPU that holds the operands, or 0 for the host. Raises an error if they lie in two places.
int32_t ckr_operation_place(const ckr_operation *operation);

// Allocates any new array, and runs the operation. If memory runs out, it collects garbage and
// tries once more.
void ckr_run_operation(ckr_operation *operation);

// The view of an array that a fit or a search is about to use, or NULL for R's NULL. If other code
// shares the array's memory, it first waits for the GPU.
const ck_view *ckr_ready_view(SEXP x);

#endif
