// Runs an operation on arrays. Unlike the other entry points, those for arrays raise their
// failures themselves, once the back end is closed.
#ifndef CK_R_ARRAY_RUN_H
#define CK_R_ARRAY_RUN_H

#include "core/backend/scope.h"
#include "core/base/status.h"
#include "core/data/view.h"
#include "r/array/handles.h"
#include "r/r_api.h"

// The most arrays and numbers that one operation takes: a scatter has its target, its value, and
// positions for each axis.
enum { CKR_MAX_OPERANDS = CK_MAX_RANK + 2 };

// When an operation reports the overflows that its place has recorded, its own included. To report
// them, it has to wait for the GPU.
typedef enum { CKR_REPORT_ON_HOST, CKR_REPORT_NOW, CKR_REPORT_LATER } ckr_report;

// An operation on arrays that all lie in one place. `views` is filled in before `run` is called.
typedef struct ckr_operation {
  ck_status (*run)(ck_scope *scope, const struct ckr_operation *operation);
  void *context;
  bool may_overflow; // whether to record values that are beyond the range of the result's type
  ckr_report report;
  int32_t count;
  ckr_array arrays[CKR_MAX_OPERANDS];
  ck_view views[CKR_MAX_OPERANDS];
} ckr_operation;

// Adds a gpu_array or a number, and returns its view. The view of a new array has no data yet.
const ck_view *ckr_add_operand(ckr_operation *operation, SEXP x);

// The GPU that holds the operands, or 0 for the host. Raises an error if they lie in two places.
int32_t ckr_operation_place(const ckr_operation *operation);

// Allocates any new array, and runs the operation. If memory runs out, it collects garbage and
// tries once more. An interrupt jumps out of this call, and so may the warning of an overflow.
void ckr_run_operation(ckr_operation *operation);

// Runs the operation with `out` as its last operand, and returns that. If `out` is the name of a
// type, a new array of that type and of `shape` takes its place.
SEXP ckr_run_into(ckr_operation *operation, SEXP out, const ck_view *shape);

// Whether `type` may be too narrow for the values in `from`.
bool ckr_narrows(ck_dtype from, ck_dtype type);

// Waits for the operations in a place, and reports their overflows.
void ckr_await_operations(int32_t gpu);

// Call it when the GPUs are shut down.
void ckr_forget_operations(void);

// Raises an error unless the host has this much free memory.
void ckr_require_host_memory(int64_t bytes);

// The view of an array that a fit or a search is about to use, or NULL for R's NULL. If other code
// shares the array's memory, it first waits for the GPU.
const ck_view *ckr_ready_view(SEXP x);

#endif
