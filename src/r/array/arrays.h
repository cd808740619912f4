// The glue for arrays. Unlike the other entry points, these raise their failures themselves, once
// the back end is closed.
#ifndef CK_R_ARRAY_ARRAYS_H
#define CK_R_ARRAY_ARRAYS_H

#include "core/backend/backend.h"
#include "core/backend/scope.h"
#include "core/base/arena.h"
#include "core/base/memory_pool.h"
#include "core/base/status.h"
#include "core/data/array_args.h"
#include "core/data/view.h"
#include "core/math/dtype.h"
#include "r/glue.h"

#include <R_ext/Rdynload.h>

// buffers.c

// The memory behind an array and its views.
typedef struct ckr_buffer {
  struct ckr_buffer *previous;
  struct ckr_buffer *next;
  char *data; // NULL until the job that fills it runs, and after a shutdown
  int64_t bytes;
  int32_t gpu;   // from 1, or 0 for the host
  ck_arena host; // holds the data there, so that freeing it needs no back end
  int32_t owners;
  bool borrowed; // allocated by other code, and never freed here
  bool shared;   // other code has the address, so work on it waits for the card before and after
} ckr_buffer;

// An external pointer that owns `buffer`, or if that is NULL a new one, and keeps `kept` alive.
SEXP ckr_owner(ckr_buffer *buffer, SEXP kept);
ckr_buffer *ckr_buffer_holding(const void *address);
ck_status ckr_buffer_allocate(ckr_buffer *buffer, ck_backend *backend);

// Runs R's collector when a place's arrays have grown by enough, since R cannot see their size.
void ckr_collect_before_alloc(int32_t gpu, int64_t bytes);

// For just before a wait: if much work is queued, a collection runs while the GPU is still busy.
void ckr_collect_early(int32_t gpu);

// Collects everything, if there is any array. Returns whether a job that lacked memory may now fit.
bool ckr_reclaim(void);

ck_pool *ckr_host_pool(void);

// Frees the memory of all arrays, and returns how many buffers R still has to finalise.
int64_t ckr_release_buffers(void);

// handles.c

typedef struct {
  ck_view view;
  bool is_view;
} ckr_layout;

// A constant has only its layout.
typedef struct {
  ckr_layout *layout;
  ckr_buffer *buffer;
  SEXP owner;
} ckr_array;

extern const char *const ckr_type_names[];

void ckr_register_handles(DllInfo *library);
bool ckr_is_array(SEXP x);
bool ckr_is_plain_array(SEXP x); // without labels
ck_status ckr_find_array(SEXP x, ckr_array *array, ck_error *error);
ckr_array ckr_array_of(SEXP x);
SEXP ckr_wrap(SEXP owner, const ck_view *view, bool is_view);

// A dense array whose memory the first job on it allocates.
SEXP ckr_unallocated_array(const ck_view *shape, ck_dtype type, int32_t gpu);

ck_dtype ckr_read_dtype(SEXP name);
ck_view ckr_read_shape(SEXP dim);
SEXP ckr_numbers(const int64_t *values, int32_t count);

// jobs.c

// Calls a function of the package's, with one argument or, for NULL, none.
SEXP ckr_call(const char *function, SEXP argument);
_Noreturn void ckr_raise(ck_status status, const ck_error *error);
void ckr_check(ck_status status, const ck_error *error);

// A job on arrays that all lie in one place. `views` is filled in when it runs.
enum { CKR_MAX_OPERANDS = 5 };

typedef struct ckr_operation {
  ck_status (*run)(ck_scope *scope, const struct ckr_operation *operation);
  void *context;
  int32_t count;
  ckr_array arrays[CKR_MAX_OPERANDS];
  ck_view views[CKR_MAX_OPERANDS];
} ckr_operation;

// Adds a gpu_array or a number. Returns its view, which a new array has no data in yet.
const ck_view *ckr_add_operand(ckr_operation *operation, SEXP x);
int32_t ckr_operation_place(const ckr_operation *operation);
void ckr_run_operation(ckr_operation *operation);

// The view of an array that a fit or a search is about to use, or NULL for R's NULL.
const ck_view *ckr_ready_view(SEXP x);

// arrays.c

void ckr_download(ckr_array array, ck_dtype type, void *host);
SEXP ckr_array_new(SEXP values, SEXP dim, SEXP type, SEXP gpu);
SEXP ckr_array_values(SEXP x);
SEXP ckr_array_alike(SEXP a, SEXP b);
SEXP ckr_array_map(SEXP op, SEXP a, SEXP b, SEXP out);
SEXP ckr_array_reduce(SEXP op, SEXP x, SEXP dim, SEXP skip_na, SEXP type);
SEXP ckr_array_gather_scatter(SEXP x, SEXP subscripts, SEXP value);
SEXP ckr_array_gemm(SEXP a, SEXP b, SEXP factors, SEXP out);
void ckr_blas(const ck_gemm_args *operation);

// views.c

SEXP ckr_array_layout(SEXP x);
SEXP ckr_array_permute(SEXP x, SEXP order);
SEXP ckr_array_slice(SEXP x, SEXP first, SEXP count, SEXP step);
SEXP ckr_array_reshape(SEXP x, SEXP dim);
SEXP ckr_array_pointer(SEXP x);
SEXP ckr_array_borrow(SEXP pointer, SEXP dim, SEXP strides, SEXP type, SEXP owner);

SEXP ckr_array_overlap(SEXP a, SEXP b);

// An array of other code's memory, which keeps `kept` alive. If `located`, the view must fit an
// allocation on a GPU or of the package's; otherwise it is taken to be the host's.
SEXP ckr_borrow(const ck_view *view, bool located, SEXP kept);

// interface.c

void ckr_register_c_api(void);

// pool.c

SEXP ckr_pool_counts(SEXP gpu);
SEXP ckr_pool_set(SEXP gpu, SEXP reserve, SEXP limit);
SEXP ckr_pool_reclaim(void);
SEXP ckr_pool_trim(SEXP gpu);
SEXP ckr_gpu_synchronize(SEXP gpu);
SEXP ckr_gpu_stop(void);

#endif
