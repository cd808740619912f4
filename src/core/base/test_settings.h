// Settings with which a test reaches code that its machine or its small data would not. None
// changes a result. Core's only other code for tests is base/failpoint.h and
// backend/fault_injection.h.
#ifndef CK_CORE_BASE_TEST_SETTINGS_H
#define CK_CORE_BASE_TEST_SETTINGS_H

#include "core/base/base.h"

// By default, fits run in batches where that is faster, unless another setting asks for something
// that only shards have.
typedef enum { CK_BATCH_IF_FASTER, CK_BATCH_NEVER, CK_BATCH_ALWAYS } ck_batching;

typedef struct {
  ck_batching batching;
  const char *kernel;  // the name of the kernel to use, or NULL for the best
  int32_t shards;      // for each device, up to CK_MAX_SHARDS; 0 for as few as will do
  bool force_bounds;   // keeps Yinyang bounds on from the first pass, even where they cost time
  bool simulates_gpus; // the glue opens the CPU back end in place of each GPU

  // For a GPU. Each is 0 for the device's own value.
  int32_t double_slowdown; // how many times slower double precision is taken to be than single
  int32_t launch_cycles;   // the longest that a launch may take
  double allowance_share;  // scales the error bound's allowance for the tensor cores' rounding
} ck_test_settings;

#endif
