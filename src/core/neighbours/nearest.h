// The search for each query's k nearest samples.
#ifndef CK_CORE_NEIGHBOURS_NEAREST_H
#define CK_CORE_NEIGHBOURS_NEAREST_H

#include "core/base/status.h"
#include "core/neighbours/queries.h"

ck_status ck_search_nearest(ck_search *search);

#endif
