// A row that has moved is *tied* if its earlier cluster is as cheap as its new one. Tied rows are
// arcs from their new clusters to their earlier ones. A depth-first search removes all cycles of
// those arcs, and each row of a cycle goes back.
#include "core/kmeans/tied_cycles.h"

#include "core/backend/scope.h"
#include "core/base/base.h"
#include "core/base/status.h"
#include "core/kmeans/options.h"
#include "core/math/prices.h"
#include "core/math/topk.h"

enum { NONE = -1 };

typedef struct {
  int32_t row;
  int32_t next; // in the same new cluster
} tied_row;

typedef struct {
  const int32_t *before;
  int32_t *after;
  tied_row *tied;
  int32_t *first_tied; // for each cluster, its first tied row that the search has not used up
  int32_t *path;       // of clusters, each of which leads on by its first tied row
  int32_t *depths;     // of each cluster on the path, or NONE
} cycle_search;

static void list_tied_rows(const cycle_search *search, const ck_option_list *options,
                           const double *prices) {
  int32_t count = 0;
  for (int32_t i = 0; i < options->count;) {
    const int32_t row = options->pairs[i].query;
    ck_pair earlier = options->pairs[i];
    ck_pair now = earlier;
    for (; i < options->count && options->pairs[i].query == row; i++) {
      earlier = options->pairs[i].id == search->before[row] ? options->pairs[i] : earlier;
      now = options->pairs[i].id == search->after[row] ? options->pairs[i] : now;
    }
    if (earlier.id == now.id || ck_costs_more(earlier, now, prices))
      continue;
    search->tied[count] = (tied_row){row, search->first_tied[now.id]};
    search->first_tied[now.id] = count++;
  }
}

// Uses up a cluster's first tied row, and returns it.
static int32_t take_row(const cycle_search *search, int32_t cluster) {
  const tied_row taken = search->tied[search->first_tied[cluster]];
  search->first_tied[cluster] = taken.next;
  return taken.row;
}

static void search_from(const cycle_search *search, int32_t start) {
  search->path[0] = start;
  search->depths[start] = 0;
  for (int32_t depth = 0; depth >= 0;) {
    const int32_t cluster = search->path[depth];
    if (search->first_tied[cluster] == NONE) { // so no cycle passes through it
      search->depths[cluster] = NONE;
      if (--depth >= 0)
        (void)take_row(search, search->path[depth]);
      continue;
    }
    const int32_t next = search->before[search->tied[search->first_tied[cluster]].row];
    const int32_t cycle_start = search->depths[next];
    for (; cycle_start != NONE && depth >= cycle_start; depth--) {
      const int32_t row = take_row(search, search->path[depth]);
      search->after[row] = search->before[row];
      search->depths[search->path[depth]] = NONE;
    }
    search->path[++depth] = next;
    search->depths[next] = depth;
  }
}

ck_status ck_undo_tied_cycles(ck_scope *scope, const ck_option_list *options, const double *prices,
                              int32_t k, const int32_t *before, int32_t *after) {
  cycle_search search = {.before = before};
  search.after = after;
  search.tied = CK_ALLOC_HOST(scope, tied_row, options->count / 2);
  search.first_tied = CK_ALLOC_HOST(scope, int32_t, k);
  search.path = CK_ALLOC_HOST(scope, int32_t, k);
  search.depths = CK_ALLOC_HOST(scope, int32_t, k);
  CK_TRY(ck_scope_check(scope));
  for (int32_t c = 0; c < k; c++)
    search.first_tied[c] = search.depths[c] = NONE;
  list_tied_rows(&search, options, prices);
  for (int32_t c = 0; c < k; c++)
    search_from(&search, c);
  return CK_OK;
}
