// The C interface for other packages, inst/include/cudakmeans.h.
#ifndef CK_R_C_API_H
#define CK_R_C_API_H

#include "core/base/base.h"

// Lets R_GetCCallable() find the interface's table.
void ckr_register_c_api(void);

#endif
