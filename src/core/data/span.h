// A range of rows, given by their numbers or through a list.
#ifndef CK_CORE_DATA_SPAN_H
#define CK_CORE_DATA_SPAN_H

#include "core/base/base.h"

// The slots first, ..., first + count - 1. Slot s stands for the row list[s], or for the row s if
// `list` is NULL. An array that goes with a span is indexed by slot.
typedef struct {
  int64_t first;
  int64_t count;
  const int32_t *list;
} ck_span;

CK_SHARED int64_t ck_span_row(ck_span span, int64_t slot) {
  return span.list == NULL ? slot : span.list[slot];
}

#endif
