// Settings with which a test reaches code that its machine or its small data would not. None
// changes a result. Core's only other code for tests is base/failpoint.h and
// backend/fault_injection.h.
#ifndef CK_CORE_BASE_TEST_SETTINGS_H
#define CK_CORE_BASE_TEST_SETTINGS_H

#include "core/base/base.h"

typedef struct {
  const char *kernel;  // the name of the kernel to use, or NULL for the best
  int32_t shards;      // for each device, up to CK_MAX_SHARDS; 0 for as few as will do
  bool force_bounds;   // keeps Yinyang bounds on from the first pass, even where they cost time
  bool simulates_gpus; // the glue opens the CPU back end in place of each GPU
} ck_test_settings;

#endif
