// Keeps an index of core open behind a handle, together with everything that it points to.
#include "r/index.h"

#include "core/base/arena.h"
#include "core/base/host.h"
#include "core/base/status.h"
#include "core/data/input.h"
#include "core/data/source.h"
#include "core/distributed/frame.h"
#include "core/local/ball_cover.h"
#include "core/neighbours/index.h"
#include "core/neighbours/neighbours.h"
#include "core/neighbours/params.h"
#include "r/conditions.h"
#include "r/hooks.h"
#include "r/lists.h"
#include "r/r_api.h"
#include "r/resources.h"
#include "r/source.h"

#include <string.h>

// The samples are prepared for this many neighbours until a search asks for another number.
enum { EXPECTED_NEIGHBOURS = 15 };

typedef struct kept_index {
  struct kept_index *next;
  SEXP reference; // a weak one, from the handle to a list of its state
  int64_t process;
  bool is_open;
  bool is_busy;
  ck_arena memory; // of the source
  ck_source source;
  ck_input input;
  ckr_resources resources;
  ck_error error;
  ck_index index;
} kept_index;

static kept_index *all_indexes;

// A fork has neither the parent's threads nor its GPUs, so it can neither use nor free those.
static bool is_usable(const kept_index *kept) {
  return kept->process == ck_process_id() ||
         (kept->resources.core.devices == 0 && kept->index.shards.threads == NULL);
}

// The index must have been resumed, if it is open.
static void close_resumed(kept_index *kept) {
  kept->input.hooks = (ck_hooks){0};
  if (kept->is_open)
    (void)ck_index_close(&kept->index, NULL, CK_OK);
  kept->is_open = false;
  ck_arena_release(&kept->memory);
}

static void close_index(kept_index *kept) {
  kept->is_open = kept->is_open && is_usable(kept);
  if (kept->is_open)
    (void)ck_index_resume(&kept->index);
  close_resumed(kept);
}

static void finalise(SEXP handle) {
  kept_index *kept = R_ExternalPtrAddr(handle);
  R_ClearExternalPtr(handle);
  if (kept == NULL)
    return;
  close_index(kept);
  kept_index **link = &all_indexes;
  while (*link != kept)
    link = &(*link)->next;
  *link = kept->next;
  R_Free(kept);
}

// The tag tells a handle from other external pointers. It is part of a stored index.
static SEXP handle_tag(void) {
  return Rf_install("cudakmeans_index");
}

SEXP ckr_index_handle(void) {
  return R_MakeExternalPtr(NULL, handle_tag(), R_NilValue);
}

static kept_index *attach(SEXP handle, SEXP state) {
  const kept_index *earlier = R_ExternalPtrAddr(handle);
  if (earlier != NULL)
    R_RunWeakRefFinalizer(earlier->reference);
  // R copies a value that anything else refers to, and the index points into this one.
  SEXP reference = PROTECT(R_MakeWeakRefC(handle, Rf_list1(state), finalise, FALSE));
  kept_index *kept = R_Calloc(1, kept_index);
  kept->next = all_indexes;
  kept->reference = reference;
  kept->process = ck_process_id();
  all_indexes = kept;
  R_SetExternalPtrAddr(handle, kept);
  UNPROTECT(1);
  return kept;
}

static void *copy_of(ck_arena *arena, const void *items, int64_t count, size_t size) {
  void *copy = items == NULL ? NULL : ck_arena_alloc(arena, count, size);
  return copy == NULL ? NULL : memcpy(copy, items, (size_t)count * size);
}

// What ckr_source() has allocated lasts only until the entry point returns.
static ck_status keep_source(kept_index *kept) {
  ck_source *source = &kept->source;
  ck_part *parts = copy_of(&kept->memory, source->parts, source->n_parts, sizeof *parts);
  CK_TRY(ck_arena_check(&kept->memory, &kept->error));
  for (ck_part *part = parts; part < parts + source->n_parts; part++) {
    part->columns = copy_of(&kept->memory, part->columns, source->columns, sizeof *part->columns);
    part->compressed = copy_of(&kept->memory, part->compressed, 1, sizeof *part->compressed);
  }
  source->parts = parts;
  return ck_arena_check(&kept->memory, &kept->error);
}

static ck_status open_index(kept_index *kept) {
  CK_TRY(keep_source(kept));
  kept->is_open = true;
  CK_TRY(ck_index_open(&kept->index, &kept->resources.core, &kept->input, INT32_MAX,
                       EXPECTED_NEIGHBOURS, (ck_targets){0}, &kept->error));
  CK_TRY(ck_index_build(&kept->index, (ck_given_clusters){0}));
  return kept->index.shards.reader->ops->synchronize(kept->index.shards.reader);
}

static void end_use(kept_index *kept, bool is_sound) {
  kept->is_busy = false;
  if (is_sound)
    ck_index_suspend(&kept->index);
  else
    close_resumed(kept);
}

SEXP ckr_index_open(SEXP handle, SEXP state) {
  ckr_guard guard = {.jump = PROTECT(R_MakeUnwindCont())};
  SEXP input = ckr_field(state, "input");
  kept_index *kept = attach(handle, state);
  kept->source = ckr_source(ckr_field(input, "source"));
  kept->input = ckr_read_input(input, &kept->source, &guard);
  ckr_read_resources(ckr_field(state, "resources"), NULL, &kept->resources);
  kept->is_busy = true;
  const ck_status status = open_index(kept);
  end_use(kept, status == CK_OK);
  ckr_resume(&guard);
  UNPROTECT(1);
  return status == CK_OK ? R_NilValue : ckr_failure(status, &kept->error);
}

SEXP ckr_index_state(SEXP handle) {
  if (TYPEOF(handle) != EXTPTRSXP || R_ExternalPtrTag(handle) != handle_tag())
    return Rf_ScalarLogical(NA_LOGICAL);
  const kept_index *kept = R_ExternalPtrAddr(handle);
  if (kept == NULL || !kept->is_open || !is_usable(kept))
    return R_NilValue;
  return kept->is_busy ? Rf_ScalarLogical(FALSE) : CAR(R_WeakRefValue(kept->reference));
}

ck_status ckr_index_search(SEXP handle, ckr_guard *guard, const ck_knn_params *params,
                           ck_knn_profile *profile, ck_error *error) {
  kept_index *kept = R_ExternalPtrAddr(handle);
  if (kept == NULL || !kept->is_open || kept->is_busy)
    return ck_fail(error, CK_ERROR_RUNTIME, "The index was closed just before its search.");
  kept->input.hooks = ckr_hooks(guard, false);
  kept->error = (ck_error){0};
  kept->is_busy = true;
  ck_status status = ck_index_resume(&kept->index);
  if (status == CK_OK)
    status = ck_search_index(&kept->index, params, profile);
  *error = kept->error;
  end_use(kept, status == CK_OK || status == CK_INTERRUPTED || error->data_error != CK_DATA_OK);
  return status;
}

bool ckr_has_open_index(void) {
  for (const kept_index *kept = all_indexes; kept != NULL; kept = kept->next)
    if (kept->is_open)
      return true;
  return false;
}

bool ckr_close_indexes(void) {
  bool all = true;
  for (kept_index *kept = all_indexes; kept != NULL; kept = kept->next) {
    all = all && !kept->is_busy;
    if (!kept->is_busy)
      close_index(kept);
  }
  return all;
}
