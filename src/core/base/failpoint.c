// Counts the events that a test watches, and says which of them fail.
#include "core/base/failpoint.h"

static uint32_t watched;
static int64_t first_failing;
static int64_t last_failing;
static _Atomic int64_t seen;

int64_t ck_failpoint_set(uint32_t events, int64_t first, int64_t last) {
  const int64_t before = seen;
  watched = events;
  first_failing = first;
  last_failing = last;
  seen = 0;
  return before;
}

bool ck_failpoint_fires(ck_event event) {
  if ((watched & event) == 0)
    return false;
  const int64_t number = ++seen;
  return number >= first_failing && number <= last_failing;
}

bool ck_failpoint_watches(uint32_t events) {
  return (watched & events) != 0;
}
