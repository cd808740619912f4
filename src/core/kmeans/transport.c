// Successive shortest paths in the graph of clusters.
//
// Each row starts at its cheapest option. Each cluster sends a *flow* within its limits to one more
// vertex, the sink, which takes as many as there are rows. A vertex's *excess* is what it receives
// less what it should pass on. The arc from one cluster to another stands for the row that can move
// between them at the least extra distance, and its length is that plus the difference in price.
// No length is negative. Dijkstra's algorithm finds paths from the vertices with an excess to those
// with a deficit, and the prices change so that those paths have length 0. Moving rows along them
// then leaves every row at a cheapest option.
#include "core/kmeans/transport.h"

#include "core/backend/backend.h"
#include "core/base/arena.h"
#include "core/base/base.h"
#include "core/base/hooks.h"
#include "core/base/pairing_heap.h"
#include "core/base/selection.h"
#include "core/base/status.h"
#include "core/math/prices.h"
#include "core/math/topk.h"

#include <math.h>

enum { NO_ARC = -1, NO_VERTEX = -1 };

// The arcs that are examined between two polls.
#define WORK_PER_POLL 2e6

typedef struct {
  int32_t from; // NO_VERTEX while the arc is not in use
  int32_t to;
  int32_t next; // from the same cluster, or among those not in use
  int32_t heap; // of the options for `to` of the rows in `from`, keyed by their extra distance
  int32_t
      far; // while the graph is built, a second heap for the options that are unlikely to be used
  double extra; // the lowest of those keys
} arc;

typedef enum { UNREACHED, QUEUED, SETTLED } search_state;

typedef struct {
  double price;
  int64_t excess;
  int32_t flow;
  int32_t first_arc;
  int32_t arc_in; // scratch: the arc to here from the cluster last given to index_arcs(), if any
  // The latest shortest path to here. Its length is the vertex's key in the queue.
  search_state state;
  int32_t parent;
  int32_t parent_arc; // NO_ARC if this vertex or its parent is the sink
  double parent_extra;
} vertex;

// A row that has options: those from `first` to before the next row's `first`.
typedef struct {
  int32_t first;
  int32_t chosen;
  int32_t next; // in the same cluster, while the graph is built
} listed_row;

typedef struct {
  const ck_transport *problem;
  int32_t sink; // which is k
  vertex *vertices;
  arc *arcs;
  int32_t used_arcs;
  int32_t free_arc;
  listed_row *rows;
  int32_t n_rows;
  int32_t *row_of;       // for each option
  ck_heap_node *options; // for each option
  ck_heap_node *queue;   // for each vertex
  int32_t queue_root;
  int32_t *settled; // vertices, in the order of their distance
  int32_t n_settled;
  double work; // since the last poll
} graph;

static int32_t cluster_of(const graph *g, const listed_row *row) {
  return g->problem->options[row->chosen].id;
}

// Lets arc_between() find the arcs from one cluster without a search.
static void index_arcs(graph *g, int32_t cluster) {
  for (int32_t i = g->vertices[cluster].first_arc; i != NO_ARC; i = g->arcs[i].next, g->work++)
    g->vertices[g->arcs[i].to].arc_in = i;
}

static bool joins(const graph *g, int32_t index, int32_t from, int32_t to) {
  return index != NO_ARC && g->arcs[index].from == from && g->arcs[index].to == to;
}

// Adds the arc if there is none. The arcs of `from` must be indexed.
static arc *arc_between(graph *g, int32_t from, int32_t to) {
  int32_t *index = &g->vertices[to].arc_in;
  if (joins(g, *index, from, to))
    return &g->arcs[*index];
  *index = g->free_arc != NO_ARC ? g->free_arc : g->used_arcs++;
  arc *added = &g->arcs[*index];
  g->free_arc = g->free_arc != NO_ARC ? added->next : NO_ARC;
  *added = (arc){from, to, g->vertices[from].first_arc, CK_NO_NODE, CK_NO_NODE, INFINITY};
  g->vertices[from].first_arc = *index;
  return added;
}

static void drop_empty_arcs(graph *g, int32_t cluster) {
  for (int32_t *link = &g->vertices[cluster].first_arc; *link != NO_ARC;) {
    const int32_t index = *link;
    arc *own = &g->arcs[index];
    if (own->heap != CK_NO_NODE) {
      link = &own->next;
      continue;
    }
    *link = own->next;
    *own = (arc){.from = NO_VERTEX, .next = g->free_arc};
    g->free_arc = index;
  }
}

// Adds a row's other options to the arcs of its cluster, which must be indexed. Those whose arc
// would be longer than `near` go to the far heaps.
static void link_row(graph *g, const listed_row *row, double near) {
  const ck_pair *options = g->problem->options;
  const int32_t from = cluster_of(g, row);
  for (int32_t i = row->first; i < row[1].first; i++, g->work++) {
    if (i == row->chosen)
      continue;
    arc *own = arc_between(g, from, options[i].id);
    const double extra = g->options[i].key = options[i].distance - options[row->chosen].distance;
    const double length = extra + (g->vertices[own->to].price - g->vertices[from].price);
    int32_t *heap = length > near ? &own->far : &own->heap;
    *heap = ck_heap_insert(g->options, *heap, i);
    own->extra = extra < own->extra ? extra : own->extra;
  }
}

// Removes a row's other options from the arcs of its cluster, which must be indexed.
static void unlink_row(graph *g, const listed_row *row) {
  bool emptied = false;
  for (int32_t i = row->first; i < row[1].first; i++) {
    if (i == row->chosen)
      continue;
    arc *own = arc_between(g, cluster_of(g, row), g->problem->options[i].id);
    own->heap = ck_heap_remove(g->options, own->heap, i);
    if (own->heap == CK_NO_NODE)
      emptied = true;
    else
      own->extra = g->options[own->heap].key;
  }
  if (emptied)
    drop_empty_arcs(g, cluster_of(g, row));
}

static void move_row(graph *g, int32_t option) {
  listed_row *row = &g->rows[g->row_of[option]];
  index_arcs(g, cluster_of(g, row));
  unlink_row(g, row);
  row->chosen = option;
  index_arcs(g, cluster_of(g, row));
  link_row(g, row, INFINITY);
}

// Puts each listed row at its cheapest option, or at its label if that is as cheap. Sets each
// cluster's excess to its size.
static void choose_cheapest(graph *g) {
  const ck_transport *problem = g->problem;
  const ck_pair *options = problem->options;
  for (int32_t c = 0; c < problem->k; c++)
    g->vertices[c].excess = problem->sizes[c];
  for (int32_t i = 0; i < problem->count; g->n_rows++) {
    listed_row *row = &g->rows[g->n_rows];
    double lowest = INFINITY;
    const int32_t label = problem->labels[options[i].query];
    int32_t labelled = i;
    row->first = row->chosen = i;
    for (; i < problem->count && options[i].query == options[row->first].query; i++) {
      const double priced = options[i].distance + problem->prices[options[i].id];
      row->chosen = priced < lowest ? i : row->chosen;
      lowest = priced < lowest ? priced : lowest;
      labelled = options[i].id == label ? i : labelled;
      g->row_of[i] = g->n_rows;
    }
    if (!ck_costs_more(options[labelled], options[row->chosen], problem->prices))
      row->chosen = labelled;
    g->vertices[label].excess--;
    g->vertices[cluster_of(g, row)].excess++;
  }
  g->rows[g->n_rows].first = problem->count;
}

// A cluster with a price other than 0 must be at the limit that its sign gives.
static void choose_flows(graph *g) {
  const ck_transport *problem = g->problem;
  for (int32_t c = 0; c < problem->k; c++) {
    vertex *own = &g->vertices[c];
    const ck_size_range limits = problem->limits[c];
    own->price = problem->prices[c];
    own->flow = own->price > 0   ? limits.most
                : own->price < 0 ? limits.least
                                 : (int32_t)ck_clamp(own->excess, limits.least, limits.most);
    own->excess -= own->flow;
    g->vertices[g->sink].excess -= own->excess;
  }
}

static ck_status poll_after_work(ck_backend *backend, graph *g) {
  if (g->work < WORK_PER_POLL)
    return CK_OK;
  g->work = 0;
  return ck_poll_hooks(backend->hooks, backend->error);
}

// Links the rows from `first` to before `end`, cluster by cluster.
static void link_rows(graph *g, int32_t first, int32_t end) {
  int32_t *last_rows = g->settled; // which is not yet in use
  for (int32_t c = 0; c < g->sink; c++)
    last_rows[c] = -1;
  for (int32_t i = first; i < end; i++) {
    int32_t *last = &last_rows[cluster_of(g, &g->rows[i])];
    g->rows[i].next = *last;
    *last = i;
  }
  for (int32_t c = 0; c < g->sink; c++) {
    index_arcs(g, c);
    for (int32_t i = last_rows[c]; i >= 0; i = g->rows[i].next)
      link_row(g, &g->rows[i], g->problem->likely_change);
  }
}

// A block of rows stays in the cache, unless the clusters are many. A pairing heap sorts a node's
// children only when that node is removed, so the far options cost nothing more until one is
// needed.
static ck_status link_all_rows(ck_backend *backend, graph *g) {
  const int64_t block = (int64_t)64 * ck_max(g->sink, 64);
  for (int64_t first = 0; first < g->n_rows; first += block) {
    link_rows(g, (int32_t)first, (int32_t)ck_min(first + block, g->n_rows));
    CK_TRY(poll_after_work(backend, g));
  }
  for (arc *own = g->arcs; own < g->arcs + g->used_arcs; own++)
    own->heap = ck_heap_meld(g->options, own->heap, own->far);
  return CK_OK;
}

// Whether one more unit can pass between a cluster and the sink, in the given direction.
static bool has_capacity(const graph *g, int32_t from, int32_t to) {
  return to == g->sink ? g->vertices[from].flow < g->problem->limits[from].most
                       : g->vertices[to].flow > g->problem->limits[to].least;
}

// A length that rounding has made negative counts as 0.
static inline void relax(graph *g, int32_t from, int32_t to, int32_t via, double extra) {
  vertex *own = &g->vertices[to];
  const double length = extra + (own->price - g->vertices[from].price);
  const double distance = g->queue[from].key + (length > 0 ? length : 0);
  if (distance >= g->queue[to].key)
    return;
  if (own->state == QUEUED)
    g->queue_root = ck_heap_remove(g->queue, g->queue_root, to);
  g->queue[to].key = distance;
  g->queue_root = ck_heap_insert(g->queue, g->queue_root, to);
  own->state = QUEUED;
  own->parent = from;
  own->parent_arc = via;
  own->parent_extra = extra;
}

static void relax_arcs(graph *g, int32_t from) {
  for (int32_t c = 0; from == g->sink && c < g->sink; c++)
    if (has_capacity(g, from, c))
      relax(g, from, c, NO_ARC, 0);
  if (from != g->sink && has_capacity(g, from, g->sink))
    relax(g, from, g->sink, NO_ARC, 0);
  for (int32_t i = g->vertices[from].first_arc; i != NO_ARC; i = g->arcs[i].next, g->work++)
    relax(g, from, g->arcs[i].to, i, g->arcs[i].extra);
}

// Searches from all vertices with an excess at once, until it has reached all with a deficit. It
// can reach them, since the labels as given are within the limits.
static void find_paths(graph *g) {
  int32_t deficits = 0;
  g->queue_root = CK_NO_NODE;
  g->n_settled = 0;
  g->work += g->sink;
  for (int32_t v = 0; v <= g->sink; v++) {
    vertex *own = &g->vertices[v];
    deficits += own->excess < 0;
    own->parent = NO_VERTEX;
    own->state = own->excess > 0 ? QUEUED : UNREACHED;
    g->queue[v].key = own->excess > 0 ? 0 : INFINITY;
    if (own->excess > 0)
      g->queue_root = ck_heap_insert(g->queue, g->queue_root, v);
  }
  while (deficits > 0 && g->queue_root != CK_NO_NODE) {
    const int32_t v = g->settled[g->n_settled++] = g->queue_root;
    g->queue_root = ck_heap_remove(g->queue, v, v);
    g->vertices[v].state = SETTLED;
    deficits -= g->vertices[v].excess < 0;
    relax_arcs(g, v);
  }
}

// Only differences of prices count. The vertex at the median distance keeps its price, so that a
// few clusters that lie far out do not cost the others' prices their precision.
static void update_prices(const graph *g) {
  const double farthest = g->queue[g->settled[g->n_settled - 1]].key;
  const double median = g->queue[g->settled[ck_min(g->sink / 2, g->n_settled - 1)]].key;
  for (int32_t v = 0; v <= g->sink; v++)
    g->vertices[v].price += median - (g->vertices[v].state == SETTLED ? g->queue[v].key : farthest);
}

// Whether the path to a vertex still has length 0, and starts at an excess.
static bool is_open(graph *g, int32_t to) {
  for (; g->vertices[to].parent != NO_VERTEX; to = g->vertices[to].parent, g->work++) {
    const vertex *own = &g->vertices[to];
    const bool passes = own->parent_arc == NO_ARC
                            ? has_capacity(g, own->parent, to)
                            : joins(g, own->parent_arc, own->parent, to) &&
                                  g->arcs[own->parent_arc].extra <= own->parent_extra;
    if (!passes)
      return false;
  }
  return g->vertices[to].excess > 0;
}

// It goes from the path's end to its start, so that no move changes an arc that is still to come.
static void augment(graph *g, int32_t to) {
  g->vertices[to].excess++;
  for (; g->vertices[to].parent != NO_VERTEX; to = g->vertices[to].parent) {
    vertex *own = &g->vertices[to];
    if (own->parent_arc != NO_ARC)
      move_row(g, g->arcs[own->parent_arc].heap);
    else if (to == g->sink)
      g->vertices[own->parent].flow++;
    else
      own->flow--;
  }
  g->vertices[to].excess--;
}

// A path stays open for several rows if they are duplicates.
static ck_status remove_excess(ck_backend *backend, graph *g) {
  for (bool moved = true; moved;) {
    moved = false;
    find_paths(g);
    if (g->n_settled > 0)
      update_prices(g);
    for (const int32_t *v = g->settled; v < g->settled + g->n_settled; v++)
      while (g->vertices[*v].excess < 0 && is_open(g, *v)) {
        augment(g, *v);
        moved = true;
        CK_TRY(poll_after_work(backend, g));
      }
  }
  return CK_OK;
}

// Prices are measured from the sink's. If no size may vary, they do not depend on it, and are
// measured from their median.
static void write_solution(const graph *g) {
  const ck_transport *problem = g->problem;
  bool may_vary = false;
  for (int32_t c = 0; c < problem->k; c++) {
    may_vary = may_vary || problem->limits[c].least < problem->limits[c].most;
    problem->prices[c] = g->vertices[c].price;
  }
  const double origin =
      may_vary ? g->vertices[g->sink].price : ck_nth(problem->prices, problem->k, problem->k / 2);
  for (int32_t c = 0; c < problem->k; c++) {
    const double price = g->vertices[c].price - origin;
    const bool is_rounding_error =
        price > 0 ? has_capacity(g, c, g->sink) : has_capacity(g, g->sink, c);
    problem->prices[c] = is_rounding_error ? 0 : price;
    problem->sizes[c] = g->vertices[c].flow;
  }
  for (const listed_row *row = g->rows; row < g->rows + g->n_rows; row++)
    problem->labels[problem->options[row->chosen].query] = cluster_of(g, row);
}

static ck_status solve(ck_arena *memory, ck_backend *backend, const ck_transport *problem) {
  const int64_t k = problem->k;
  graph g = {.problem = problem, .sink = problem->k, .free_arc = NO_ARC};
  g.vertices = ck_arena_alloc(memory, k + 1, sizeof *g.vertices);
  g.queue = ck_arena_alloc(memory, k + 1, sizeof *g.queue);
  g.settled = ck_arena_alloc(memory, k + 1, sizeof *g.settled);
  g.arcs = ck_arena_alloc(memory, ck_min(k * k, problem->count), sizeof *g.arcs);
  g.rows = ck_arena_alloc(memory, problem->count / 2 + 1, sizeof *g.rows);
  g.row_of = ck_arena_alloc(memory, problem->count, sizeof *g.row_of);
  g.options = ck_arena_alloc(memory, problem->count, sizeof *g.options);
  CK_TRY(ck_arena_check(memory, backend->error));
  for (int32_t v = 0; v <= k; v++)
    g.vertices[v] = (vertex){.first_arc = NO_ARC, .arc_in = NO_ARC};
  choose_cheapest(&g);
  choose_flows(&g);
  CK_TRY(link_all_rows(backend, &g));
  CK_TRY(remove_excess(backend, &g));
  write_solution(&g);
  return CK_OK;
}

ck_status ck_solve_transport(ck_backend *backend, const ck_transport *problem) {
  ck_arena memory = {0};
  const ck_status status = solve(&memory, backend, problem);
  ck_arena_release(&memory);
  return status;
}
