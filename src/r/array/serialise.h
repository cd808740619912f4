// Lets R save an array, and send it to another process.
#ifndef CK_R_ARRAY_SERIALISE_H
#define CK_R_ARRAY_SERIALISE_H

#include "core/base/base.h"

// Call it after ckr_register_handles().
void ckr_register_serialisation(void);

#endif
