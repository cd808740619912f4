// The memory behind arrays. It lies in one place: on a GPU, numbered from 1, or on the host, 0.
#ifndef CK_R_ARRAY_BUFFERS_H
#define CK_R_ARRAY_BUFFERS_H

#include "core/backend/backend.h"
#include "core/base/arena.h"
#include "core/base/memory_pool.h"
#include "core/base/status.h"
#include "r/r_api.h"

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

#endif
