// Core's entry point for fitting k-means to each of many groups of rows.
#ifndef CK_CORE_KMEANS_GROUPS_H
#define CK_CORE_KMEANS_GROUPS_H

#include "core/base/base.h"
#include "core/base/status.h"
#include "core/distributed/resources.h"
#include "core/kmeans/params.h"

CK_BEGIN_C

// Gets each group's fit, in order, on the calling thread. The fit's arrays last only for the call.
// A nonzero result stops the work as a hook's does.
typedef struct {
  int (*take)(void *context, int32_t group, const ck_fit *fit);
  void *context;
} ck_fit_sink;

// Each fit is the one that ck_kmeans() gives. A group with fewer distinct rows than its k gets one
// cluster for each, from a drawn start. `params->init` must not be CK_INIT_GIVEN, and all
// groups have the same hooks. On failure, *failed_group is the group that was being fitted.
ck_status ck_kmeans_by_group(const ck_resources *resources, const ck_kmeans_params *params,
                             const ck_fit_request *groups, int32_t count, ck_fit_sink sink,
                             ck_profile *profile, int32_t *failed_group, ck_error *error);

CK_END_C

#endif
