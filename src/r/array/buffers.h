// The memory behind arrays. It lies in one place: on a GPU, numbered from 1, or on the host, 0.
#ifndef CK_R_ARRAY_BUFFERS_H
#define CK_R_ARRAY_BUFFERS_H

#include "core/backend/backend.h"
#include "core/base/arena.h"
#include "core/base/memory_pool.h"
#include "core/base/status.h"
#include "r/r_api.h"

enum { CKR_PLACES = 33 }; // the host, and the GPUs that a mask can name

// The memory behind an array and its views.
typedef struct ckr_buffer {
  struct ckr_buffer *previous;
  struct ckr_buffer *next;
  char *data; // NULL until the operation that fills it runs, and after a shutdown
  int64_t bytes;
  int32_t gpu;   // from 1, or 0 for the host
  ck_arena host; // holds the data if it is on the host, so that freeing it needs no back end
  int32_t owners;
  bool borrowed; // allocated by other code, and never freed here
  bool shared;   // other code has the address, so each operation synchronises before and after
} ckr_buffer;

// A new owner of `buffer`: an external pointer that also keeps `kept` alive. If `buffer` is NULL, a
// new one is made. A buffer is freed when R has collected its last owner.
SEXP ckr_owner(ckr_buffer *buffer, SEXP kept);

// The package's own buffer that contains the address, or NULL.
ckr_buffer *ckr_buffer_holding(const void *address);
ck_status ckr_buffer_allocate(ckr_buffer *buffer, ck_backend *backend);

// Call it before allocating `bytes` in a place. R cannot see the size of arrays, so this runs R's
// garbage collector once they have grown by enough.
void ckr_collect_before_alloc(int32_t gpu, int64_t bytes);

// Call it just before waiting for a GPU. If much work is queued, it runs a collection that would
// soon be due, while the GPU is still busy.
void ckr_collect_early(int32_t gpu);

// Runs a full garbage collection if any array exists. Returns whether it did, and so
// whether a job that lacked memory is worth another try.
bool ckr_reclaim(void);

// The counts and the limit for arrays in the host's memory.
ck_pool *ckr_host_pool(void);

// Whether any array has memory in a place.
bool ckr_holds_arrays(int32_t gpu);

// Frees the memory of all arrays.
void ckr_release_buffers(void);

#endif
