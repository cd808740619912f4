// Makes the nth allocation, copy, launch or poll of this process fail, for the tests of what
// follows. While no trap is set, no back end is wrapped.
#ifndef CK_CORE_BASE_FAILPOINT_H
#define CK_CORE_BASE_FAILPOINT_H

#include "core/base/base.h"

typedef enum {
  CK_EVENT_HOST = 1,  // a block of an arena, or a thread
  CK_EVENT_ALLOC = 2, // memory in a back end
  CK_EVENT_COPY = 4,
  CK_EVENT_LAUNCH = 8, // any other operation of a back end's
  CK_EVENT_POLL = 16   // the caller's hooks have to ask about this one
} ck_event;

// Of the events in the mask, those numbered `first` to `last` fail, counting from 1. An empty mask
// clears the trap. Returns how many events the previous trap saw. No job may be running.
int64_t ck_failpoint_set(uint32_t events, int64_t first, int64_t last);

// Counts an event, on any thread, and returns whether it is to fail.
bool ck_failpoint_fires(ck_event event);

// Whether any event in the mask is being counted.
bool ck_failpoint_watches(uint32_t events);

#endif
