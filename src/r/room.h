// The entry point that says how much more of the host's memory this process can use.
#ifndef CK_R_ROOM_H
#define CK_R_ROOM_H

#include "r/glue.h"

SEXP ckr_host_free_bytes(void);

// NULL, or a list of the `gpu` (0 for the host) that lacks memory, and the bytes `needed` and
// `available`.
SEXP ckr_memory_shortfall(SEXP job, SEXP resources);

#endif
