// Pairing heaps whose nodes lie in one array. A heap is known by the index of its root, which has
// the lowest key, or by CK_NO_NODE if it is empty. A node is in at most one heap.
#ifndef CK_CORE_BASE_PAIRING_HEAP_H
#define CK_CORE_BASE_PAIRING_HEAP_H

#include "core/base/base.h"

enum { CK_NO_NODE = -1 };

typedef struct {
  double key; // set by the caller before it inserts the node
  int32_t child;
  int32_t next;     // sibling
  int32_t previous; // sibling, or the parent of a first child
} ck_heap_node;

// These return the new root. If two roots have equal keys, `first` stays the root.
int32_t ck_heap_meld(ck_heap_node *nodes, int32_t first, int32_t second);
int32_t ck_heap_insert(ck_heap_node *nodes, int32_t root, int32_t node);
int32_t ck_heap_remove(ck_heap_node *nodes, int32_t root, int32_t node);

#endif
