// The entry points for a place's memory and queued work as a whole. GPU 0 stands for the host.
#ifndef CK_R_ARRAY_POOL_H
#define CK_R_ARRAY_POOL_H

#include "r/r_api.h"

SEXP ckr_pool_counts(SEXP gpu);
SEXP ckr_pool_set(SEXP gpu, SEXP reserve, SEXP limit);
SEXP ckr_pool_reclaim(void);
SEXP ckr_pool_trim(SEXP gpu);
SEXP ckr_gpu_synchronize(SEXP gpu);
SEXP ckr_gpu_stop(void);
SEXP ckr_pool_unload(void);

#endif
