// The two-pass pairing heap of Fredman, Sedgewick, Sleator and Tarjan.
#include "core/base/pairing_heap.h"

// Makes the root of higher key the first child of the other.
int32_t ck_heap_meld(ck_heap_node *nodes, int32_t first, int32_t second) {
  if (first == CK_NO_NODE || second == CK_NO_NODE)
    return first == CK_NO_NODE ? second : first;
  const bool swaps = nodes[second].key < nodes[first].key;
  const int32_t parent = swaps ? second : first;
  const int32_t child = swaps ? first : second;
  const int32_t sibling = nodes[parent].child;
  nodes[child].next = sibling;
  nodes[child].previous = parent;
  if (sibling != CK_NO_NODE)
    nodes[sibling].previous = child;
  nodes[parent].child = child;
  return parent;
}

// Melds a list of siblings in pairs from the first on, and then those pairs from the last on.
static int32_t meld_siblings(ck_heap_node *nodes, int32_t first) {
  int32_t last_pair = CK_NO_NODE;
  while (first != CK_NO_NODE) {
    const int32_t second = nodes[first].next;
    const int32_t rest = second == CK_NO_NODE ? CK_NO_NODE : nodes[second].next;
    const int32_t pair = ck_heap_meld(nodes, first, second);
    nodes[pair].next = last_pair;
    last_pair = pair;
    first = rest;
  }
  int32_t root = CK_NO_NODE;
  while (last_pair != CK_NO_NODE) {
    const int32_t earlier = nodes[last_pair].next;
    root = ck_heap_meld(nodes, root, last_pair);
    last_pair = earlier;
  }
  return root;
}

int32_t ck_heap_insert(ck_heap_node *nodes, int32_t root, int32_t node) {
  nodes[node].child = CK_NO_NODE;
  return ck_heap_meld(nodes, root, node);
}

int32_t ck_heap_remove(ck_heap_node *nodes, int32_t root, int32_t node) {
  const int32_t children = meld_siblings(nodes, nodes[node].child);
  if (node == root)
    return children;
  const int32_t next = nodes[node].next;
  ck_heap_node *previous = &nodes[nodes[node].previous];
  *(previous->child == node ? &previous->child : &previous->next) = next;
  if (next != CK_NO_NODE)
    nodes[next].previous = nodes[node].previous;
  return ck_heap_meld(nodes, root, children);
}
