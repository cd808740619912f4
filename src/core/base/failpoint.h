// Makes the nth allocation, copy, launch or poll of this process fail, so that tests can check the
// error paths. While no failpoint is set, no back end is wrapped by backend/fault_injection.h.
#ifndef CK_CORE_BASE_FAILPOINT_H
#define CK_CORE_BASE_FAILPOINT_H

#include "core/base/base.h"

typedef enum {
  CK_EVENT_HOST = 1,  // allocating a block of an arena, or starting a thread
  CK_EVENT_ALLOC = 2, // allocating in a back end
  CK_EVENT_COPY = 4,
  CK_EVENT_LAUNCH = 8, // any other operation of a back end
  CK_EVENT_POLL = 16   // a poll; the caller's own hook must count it
} ck_event;

// Of the events in the mask, those numbered `first` to `last` fail, counting from 1. An empty mask
// clears the failpoint. Returns how many events the previous one counted. No job may be running.
int64_t ck_failpoint_set(uint32_t events, int64_t first, int64_t last);

// Counts an event, on any thread, and returns whether it is to fail.
bool ck_failpoint_fires(ck_event event);

// Whether any event in the mask is being counted.
bool ck_failpoint_watches(uint32_t events);

#endif
