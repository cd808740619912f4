// The search for all pairs of a query and a sample within a radius.
#ifndef CK_CORE_NEIGHBOURS_WITHIN_H
#define CK_CORE_NEIGHBOURS_WITHIN_H

#include "core/base/status.h"
#include "core/neighbours/queries.h"

// It fails with CK_DATA_MANY_PAIRS as soon as the pairs are more than the host's memory holds.
ck_status ck_search_within(ck_search *search);

ck_status ck_fail_many_pairs(ck_error *error, double pairs);

#endif
