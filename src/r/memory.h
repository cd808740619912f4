// The entry point that asks core's memory plan whether a job must be refused.
#ifndef CK_R_MEMORY_H
#define CK_R_MEMORY_H

#include "r/r_api.h"

// NULL, or a list of the `gpu` (0 for the host) that lacks memory, and the bytes `needed` and
// `available`. `job` comes from R/run-memory.R.
SEXP ckr_memory_shortfall(SEXP job, SEXP resources);

#endif
