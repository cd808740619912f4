// The host's steps in drawing from an urn, for the CPU back end and for shards.
#ifndef CK_URN_H
#define CK_URN_H

#include "core/math/rng.h"

double ck_largest_mass(const ck_urn *urn, int32_t threads);

// Fills `running` as ck_ticket_holder() reads it, and returns the total.
int64_t ck_count_tickets(const ck_urn *urn, int32_t shift, int32_t threads, int64_t *running);

#endif
